"""How many times fewer training steps stopping early needs: python -m benchmarks.stopping

Real learning curves are replayed from the nearest untried row. Each run has the steps of 20 full trainings, and
its regret is that of its best finished trial.
"""

import argparse
import math
from functools import cache, partial

import numpy as np
import optuna
import pandas as pd

from asktell import Optimizer
from benchmarks import tables
from benchmarks.curves import Store, one_thread
from benchmarks.peers import distribution
from benchmarks.quality import FIRST_SEED, interleaved, print_tables

TRAININGS = 20
RESOLUTION = 200  # points at which a run's regret is kept
RUNS = 16  # per family
SAMPLERS = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}
PRUNERS = {
    "median": optuna.pruners.MedianPruner,
    "halving": optuna.pruners.SuccessiveHalvingPruner,
    "hyperband": optuna.pruners.HyperbandPruner,
}


class Curves:
    """A table with a loss curve for each row; as running minima, if `smoothed`. NaN ends a curve that diverged."""

    def __init__(self, settings, curves, log, smoothed):
        first = ~settings.duplicated().to_numpy()
        curves = [curve for curve, keep in zip(curves, first, strict=True) if keep]
        self.curves = [np.fmin.accumulate(curve) for curve in curves] if smoothed else curves
        settings = settings[first].reset_index(drop=True)
        self.table = tables.Table(settings, pd.Series([curve[-1] for curve in self.curves]), log)
        self.budget = round(TRAININGS * np.mean([len(curve) for curve in self.curves]))


def _steps(rows, count):
    return rows[[f"y{step}" for step in range(1, count + 1)]].to_numpy()


@cache
def taskset(name, smoothed):
    rows = tables.read(f"curves/taskset_{name}.csv")
    settings = tables.taskset_settings(rows)
    return Curves(settings, list(_steps(rows, 50)), list(settings), smoothed)


@cache
def lcbench(smoothed):
    rows = tables.read("curves/lcbench_blood.csv")
    return Curves(rows.iloc[:, :7], list(-_steps(rows, 50)), tables.LCBENCH_LOG, smoothed)


@cache
def translation(name, smoothed):
    rows = tables.read(f"curves/nmt_{name}.csv")
    settings = rows.loc[:, :"length"].iloc[:, :-1]
    curves = [curve[:length] for curve, length in zip(_steps(rows, rows["length"].max()), rows["length"], strict=True)]
    return Curves(settings, curves, list(settings), smoothed)


@cache
def reversing(seed, smoothed):
    """Made-up curves whose order at first is the reverse of that at the end."""
    rng = np.random.default_rng(seed)
    X = rng.random((1000, 5))
    quality = ((X - rng.uniform(0.2, 0.8, 5)) ** 2).sum(1, keepdims=True)
    time = np.linspace(0, 1, 50)
    curves = 3 * (1 - time) + quality * np.tanh(6 * (time - rng.uniform(0.3, 0.7))) + rng.normal(0, 0.003, (1000, 50))
    return Curves(pd.DataFrame(X, columns=list("abcde")), list(curves), (), smoothed)


TASKS = {  # part -> family -> name -> a function of `smoothed`
    "tune": {
        "taskset": {name: partial(taskset, name) for name in tables.TASKSETS["tune"]},
        "others": {"so-en": partial(translation, "scratch_so-en"), "en-ja": partial(translation, "scratch_en-ja")},
        "misleading": {"reversing-0": partial(reversing, 0)},
    },
    "report": {
        "taskset": {name: partial(taskset, name) for name in tables.TASKSETS["report"]},
        "others": {"lcbench": lcbench, "ru-en": partial(translation, "scratch_ru-en")},
        "misleading": {"fine-tuning": partial(translation, "finetune_zh-en"), "reversing-1": partial(reversing, 1)},
    },
}


class Ours:
    """`auto`, which stops trials only if it is given reports."""

    def __init__(self, space, seed, reports):
        self.optimizer = Optimizer(space, seed=seed)
        self.reports = reports

    def ask(self):
        self.trial = self.optimizer.ask()
        return self.trial.params

    def report(self, loss, step):
        return self.reports and self.optimizer.report(self.trial, loss, step)

    def finish(self, params, curve, stopped):
        self.optimizer.tell(self.trial, curve[-1], params=params)


class Optuna:
    def __init__(self, space, seed, sampler, pruner):
        self.distributions = {name: distribution(parameter) for name, parameter in space.items()}
        self.study = optuna.create_study(sampler=SAMPLERS[sampler](seed=seed), pruner=PRUNERS[pruner](), study_name="s")
        self.study.enqueue_trial(dict(Optimizer(space, seed=seed).ask().params))  # the centre, as for `auto`

    def ask(self):
        self.trial = self.study.ask(self.distributions)
        return self.trial.params

    def report(self, loss, step):
        self.trial.report(loss, step)
        return math.isnan(loss) or self.trial.should_prune()

    def finish(self, params, curve, stopped):
        # The record is given what was really run in place, since a trial's number decides its Hyperband bracket.
        self.study._storage.get_trial(self.trial._trial_id).params.update(params)
        if stopped:
            self.study.tell(self.trial, state=optuna.trial.TrialState.PRUNED)
        else:
            self.study.tell(self.trial, curve[-1])


def loss_curve(name, make, seed):
    """log(regret + floor) over the steps spent. `name` is "auto", "auto-whole" or "optuna-SAMPLER-PRUNER"."""
    one_thread()
    task = make()
    table = task.table
    if name.startswith("optuna"):
        optimizer = Optuna(table.space, seed, *name.split("-")[1:])
    else:
        optimizer = Ours(table.space, seed, reports=name == "auto")
    tried = np.zeros(len(table.points), bool)
    best = np.full(task.budget, np.inf)
    spent = 0
    while spent < task.budget and not tried.all():
        row = table.nearest(optimizer.ask(), tried)
        tried[row] = True
        curve = task.curves[row].tolist()
        stop = next((step for step, loss in enumerate(curve, 1) if optimizer.report(loss, step)), None)
        optimizer.finish(table.points[row], curve[:stop], stopped=stop is not None)
        spent += stop or len(curve)
        if stop is None:
            best[spent - 1 :] = np.fmin(best[spent - 1 :], curve[-1])
    regret = np.minimum((best - table.best) / table.span, 1)
    return np.log(regret / tables.FLOOR + 1)[np.linspace(0, task.budget - 1, RESOLUTION + 1).astype(int)[1:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="by default, all")
    parser.add_argument("--tune", action="store_true", help="use the curves and seeds that are for tuning")
    parser.add_argument("--strategy", default="auto", help="auto, auto-whole or optuna-SAMPLER-PRUNER")
    parser.add_argument("--label", help="keep our curves under this name, as for a variant")
    parser.add_argument("--against", nargs="*", default=["auto-whole", "optuna-tpe-halving"])
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    part = "tune" if options.tune else "report"
    ours = Store(options.strategy, options.label)
    for kind in ("raw", "minima"):
        families = {
            family: {
                (f"{kind} curves {name}", FIRST_SEED[part] + i): partial(make, smoothed=kind == "minima")
                for i in range(math.ceil(options.runs / len(tasks)))
                for name, make in tasks.items()
            }
            for family, tasks in TASKS[part].items()
            if not options.families or family in options.families
        }
        others = {name: Store(name) for name in options.against}
        for store in (ours, *others.values()):
            store.complete(interleaved(families), options.workers, measure=loss_curve)
        print(f"\n{kind.capitalize()}:")
        print_tables(families, ours, others, "steps")


if __name__ == "__main__":
    main()
