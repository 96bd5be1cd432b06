"""Evaluations that `auto` saves over each peer: python -m benchmarks.quality [--quick] [--fresh]

Each finished run is saved at once, so an interrupted benchmark goes on where it stopped.
"""

import argparse
import os
import shutil
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from benchmarks import curves
from benchmarks.measures import Paired
from benchmarks.problems import FAMILIES

FIRST_SEED = 100  # lower ones are for tuning
SEEDS = dict.fromkeys(FAMILIES, 10) | {"bbob2": 4, "bbob5": 6, "bbob10": 1, "high-dimensional": 3, "batched": 8}
CHEAP = SEEDS | {"batched": 3}
PLAN = {  # peer -> family -> seeds
    "optuna-gp": SEEDS,
    "optuna-tpe": CHEAP,
    "random-search": CHEAP,
    "botorch": {"bbob5": 2, "classics": 3},
    "ax": {"bbob5": 1, "classics": 3},
    "hebo": {"bbob5": 1, "classics": 1},
}
FEATURES = [
    "noisy-hartmann6",
    "hartmann6-by-8",
    "ackley20-by-4",
    "model-choice",
    *(name for family in ("constrained", "objectives", "tables") for name in FAMILIES[family]),
]


def make_missing(runs):
    known = {name: curves.load(name) for name in {name for name, _, _ in runs}}
    missing = [run for run in runs if run[1:] not in known[run[0]]]
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        started = {pool.submit(curves.regret_curve, *run): run for run in missing}
        try:
            for future in tqdm(as_completed(started), total=len(started), disable=None):
                curves.save(*started[future], future.result())
        finally:
            pool.shutdown(cancel_futures=True)


def ratio(estimate):
    return "{:.3g}x ({:.3g}-{:.3g})".format(*np.exp(estimate)).replace("e+0", "e")


def print_tables(pairs):
    print("| family | peer | problems x seeds | fewer evaluations | lower final regret |\n|---|---|---|---|---|")
    for (family, peer), paired in pairs.items():
        regret, evaluations = paired.advantage()
        print(f"| {family} | {peer} | {paired.shape} | {ratio(evaluations)} | {ratio(regret)} |")
    versus = [paired for (_, peer), paired in pairs.items() if peer == "optuna-gp"]
    losses = {name: loss for paired in versus for name, loss in paired.losses().items()}
    total = sum(len(paired.ours) for paired in versus)
    print(f"\nClearly worse than optuna-gp on {len(losses)} of {total} problems (times its final regret):")
    print(", ".join(f"{name} ({np.exp(loss):.1f})" for name, loss in losses.items()))
    print("\n| median final regret | ours | optuna-gp |\n|---|---|---|")
    for paired in versus:
        for name in filter(FEATURES.__contains__, paired.ours):
            ours, theirs = (np.median(np.exp(side[name][:, -1])) for side in (paired.ours, paired.theirs))
            print(f"| {name} | {ours:.3g} | {theirs:.3g} |")


def plot(pairs, strategy, path):
    """Each peer's regret over ours, so that every line compares runs on the same seeds."""
    families = list(dict.fromkeys(family for family, _ in pairs))
    figure = Figure(figsize=(12, 2.5 * -(-len(families) // 4) + 0.5), layout="constrained")
    lines, progress = {}, np.linspace(0, 1, 101)
    for i, family in enumerate(families, 1):
        ax = figure.add_subplot(-(-len(families) // 4), 4, i, title=family, yscale="log")
        ax.axhline(1, color="black", lw=0.8)
        for color, peer in enumerate(PLAN):
            if paired := pairs.get((family, peer)):
                gaps = [(paired.theirs[name] - ours).mean(0) for name, ours in paired.ours.items()]
                mean = np.mean([np.interp(progress, np.linspace(0, 1, len(gap)), gap) for gap in gaps], axis=0)
                (lines[peer],) = ax.plot(progress, np.exp(mean), color=f"C{color}")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines), frameon=False)
    figure.supxlabel("share of the budget spent")
    figure.supylabel(f"peer's regret / {strategy}'s (above 1: {strategy} leads)")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"some of {', '.join(FAMILIES)}")
    parser.add_argument("--quick", action="store_true", help="one seed of bbob5 and the classics")
    parser.add_argument("--fresh", action="store_true", help="forget our own curves, as after a change")
    parser.add_argument("--tuning", action="store_true", help="use the seeds for tuning, against optuna-gp")
    parser.add_argument("--hebo", action="store_true", help="also make the curves that HEBO lacks (slow)")
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--plot", help="a .png to write")
    options = parser.parse_args()
    if options.fresh:
        shutil.rmtree(curves.HERE / "scratch", ignore_errors=True)
    usual = [family for family in FAMILIES if family != "tables" or "ASKTELL_TABLES" in os.environ]
    first, most = (0, 2) if options.tuning else (FIRST_SEED, 100)
    plan = {
        (family, peer): range(first, first + min(PLAN[peer][family], 1 if options.quick else most))
        for family in options.families or (["bbob5", "classics"] if options.quick else usual)
        for peer in (["optuna-gp"] if options.tuning else PLAN)
        if family in PLAN[peer]
    }
    runs = {
        (name, problem, seed): None
        for (family, peer), seeds in plan.items()
        for name in (options.strategy, peer)
        for problem in FAMILIES[family]
        for seed in seeds
    }
    make_missing([run for run in runs if run[0] != "hebo" or options.hebo])
    ours, theirs = curves.load(options.strategy), {peer: curves.load(peer) for peer in PLAN}
    pairs = {(f, peer): Paired(ours, theirs[peer], FAMILIES[f], seeds) for (f, peer), seeds in plan.items()}
    pairs = {key: paired for key, paired in pairs.items() if paired.ours}
    print_tables(pairs)
    if options.plot:
        plot(pairs, options.strategy, options.plot)


if __name__ == "__main__":
    main()
