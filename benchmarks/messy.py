"""Intervals on real tables, borders of failure, and Branin: python -m benchmarks.messy"""

from functools import partial

import attrs
import numpy as np

from asktell import compare
from asktell.comparison.runs import new_optimizer, run
from asktell.problems import BUILT_IN
from benchmarks import functions, tables
from benchmarks.curves import losses_of, one_thread, trials_of

SEEDS = range(100, 116)
EARLY = 10  # trials that do not count as later ones


def coverage(make, seed):
    """The share of a table's other rows that the 90% intervals hold, after 40 trials."""
    table = make()
    problem = tables.replayed(make, seed).problem
    replay = tables.Replay(table, new_optimizer(problem, "auto", seed))
    run(problem, replay, 40, 1, seed)
    rows = np.flatnonzero(~replay.tried & np.isfinite(table.losses))[:1000]
    estimates = replay.optimizer.model().predict(replay.optimizer.space.encode([table.points[row] for row in rows]))
    return np.mean((estimates.low <= table.losses[rows]) & (table.losses[rows] <= estimates.high))


def intervals():
    for family, tasks in tables.TABLES["report"].items():
        makers = list(tasks.values())
        shares = [coverage(makers[seed % len(makers)], seed) for seed in SEEDS]
        print(f"{family}: the 90% intervals hold {np.mean(shares):.0%}", flush=True)


def borders():
    cases = functions.FAMILIES["border"]
    for name, make in cases.items():
        runs = [(case := make(seed), trials_of("auto", case, seed)) for seed in SEEDS[: 16 if name == "cliff" else 4]]
        failing = np.mean([trial.status == "failed" for _, trials in runs for trial in trials[EARLY:]])
        loss = np.mean([losses_of(case, trials)[-1] for case, trials in runs])
        print(f"{name}: {failing:.0%} of later trials fail; log(regret / floor + 1) ends at {loss:.2f}", flush=True)


def branin():
    protocol = partial(compare, strategies=["lcb", "ei", "random"], progress=False)
    print(protocol("branin").summary["median regret"])
    print(protocol(attrs.evolve(BUILT_IN["branin"], first=None), seeds=40).summary["median regret"])


if __name__ == "__main__":
    one_thread()
    intervals()
    borders()
    branin()
