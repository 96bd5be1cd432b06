"""What earlier studies and descriptors save: python -m benchmarks.transfer sources|functions|descriptors"""

import argparse
import math
from functools import cache

import attrs
import numpy as np
import pandas as pd

from asktell import Choice, Optimizer
from asktell.comparison.runs import new_optimizer, run
from benchmarks import functions, peers, tables
from benchmarks.curves import Store, losses_of, one_thread, trials_of
from benchmarks.quality import FIRST_SEED, interleaved, print_tables

BUDGET = 30
SOURCE_RESULTS = 50
FAMILIES = ("lcbench", "xgboost", "taskset", "oer")


def _tasks(part, family):
    return tables.TABLES[part][family]


@cache
def _source(family, name, kind, seed):
    """Some results of one task: at random rows, or at those that TPE tried; as they are, negated or shuffled."""
    make = (_tasks("tune", family) | _tasks("report", family))[name]
    table = make()
    rng = np.random.default_rng([seed, len(name)])
    if kind == "optimized":  # by a peer, so that the kept curves stay paired with ours when `auto` changes
        rows = [table.row(trial.params) for trial in trials_of("optuna-tpe", tables.replayed(make, seed), seed)]
    else:
        rows = rng.choice(len(table.points), SOURCE_RESULTS, replace=False)
    values = table.losses[rows]
    values = {"negated": -values, "unrelated": rng.permutation(values)}.get(kind, values)
    return table.settings.iloc[rows].assign(value=values)


def source_curve(name, task, seed):
    """`name` is "auto-cold", or "auto" or "optuna-gp", then the kind of the sources, and their number."""
    one_thread()
    part, family, target = task
    case = attrs.evolve(tables.replayed(_tasks(part, family)[target], seed), budget=BUDGET)
    if name == "auto-cold":
        return losses_of(case, trials_of("auto", case, seed))
    optimizer, kind, count = name.rsplit("-", 2)
    related = _tasks("tune", family) | (_tasks("report", family) if part == "report" else {})
    others = np.random.default_rng(seed).permutation([other for other in related if other != target])[: int(count)]
    sources = [_source(family, other, kind, seed) for other in others]
    problem = case.problem
    if optimizer == "auto":
        contestant = Optimizer(problem.space, seed=seed, learn_from=sources)
    else:
        bests = [source.drop(columns="value").loc[source["value"].idxmin()].to_dict() for source in sources]
        problem = attrs.evolve(problem, first=[peers.within(problem.space, best) for best in bests])
        contestant = peers.create(optimizer, problem, seed)
    return losses_of(case, run(problem, case.wrap(contestant), BUDGET, 1, seed))


def function_curve(name, function, seed):
    """100 evaluations of a classic, from a cold start or with five sources that are "negated" or "unrelated"."""
    one_thread()
    case = functions.classic(function, seed, budget=100)
    problem = case.problem
    if name == "auto-cold":
        return losses_of(case, trials_of("auto", case, seed))
    sampler = Optimizer(problem.space, strategy="random", seed=seed)
    sources = []
    for _ in range(5):
        points = [trial.params for trial in sampler.ask(SOURCE_RESULTS)]
        values = np.array([problem.f(**point) for point in points])
        values = -values if "negated" in name else np.random.default_rng(seed).permutation(values)
        sources.append(pd.DataFrame(points).assign(value=values))
    return losses_of(case, run(problem, Optimizer(problem.space, seed=seed, learn_from=sources), 100, 1, seed))


DESCRIBED = {
    "arylation": (
        tables.TABLES["tune"]["laboratory"]["arylation"],
        {name: f"descriptors/arylation_{name}_dft.csv" for name in ("base", "ligand", "solvent")},
    ),
    "perovskites": (
        tables.TABLES["report"]["laboratory"]["band-gaps"],
        {name: f"descriptors/perovskites_{name}.csv" for name in ("organic", "cation", "anion")},
    ),
}


@cache
def _described(task, kind, seed):
    make, files = DESCRIBED[task]
    space = dict(make().space)
    for name, file in files.items() if kind != "names" else ():
        table = tables.read(file)
        if kind == "noise":
            table = pd.concat([table["name"], pd.DataFrame(np.random.default_rng(seed).random(table.shape))], axis=1)
        space[name] = Choice(space[name].values, descriptors=table)
    return space


def descriptor_curve(name, task, seed):
    """`name` is "auto-names", "auto-descriptors" or "auto-noise"."""
    one_thread()
    kind = name.removeprefix("auto-")
    case = attrs.evolve(tables.replayed(DESCRIBED[task][0], seed), budget=BUDGET)
    problem = attrs.evolve(case.problem, space=_described(task, kind, seed if kind == "noise" else 0))
    return losses_of(case, run(problem, case.wrap(new_optimizer(problem, "auto", seed)), BUDGET, 1, seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["sources", "functions", "descriptors"])
    parser.add_argument("--tune", action="store_true", help="use the tasks and seeds that are for tuning")
    parser.add_argument("--ours", nargs="*", help="such as auto-random-5, auto-optimized-1 or auto-noise")
    parser.add_argument("--against", nargs="*", help="such as auto-cold, optuna-gp-random-5 or auto-names")
    parser.add_argument("--runs", type=int, default=48, help="per family")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    part = "tune" if options.tune else "report"
    if options.suite == "sources":
        tasks = {family: {name: (part, family, name) for name in _tasks(part, family)} for family in FAMILIES}
        measure, ours, against = source_curve, ["auto-random-5"], ["auto-cold", "optuna-gp-random-5"]
    elif options.suite == "functions":
        tasks = {"classics": {name: name for name in functions.CLASSICS}}
        measure, ours, against = function_curve, ["auto-negated-5", "auto-unrelated-5"], ["auto-cold"]
    else:
        tasks = {name: {name: name} for name in DESCRIBED}
        measure, ours, against = descriptor_curve, ["auto-descriptors", "auto-noise"], ["auto-names"]
    families = {
        family: {
            (f"{options.suite} {name}", FIRST_SEED[part] + i): task
            for i in range(math.ceil(options.runs / len(named)))
            for name, task in named.items()
        }
        for family, named in tasks.items()
    }
    others = {name: Store(name) for name in options.against or against}
    for name in options.ours or ours:
        store = Store(name)
        for each in (store, *others.values()):
            each.complete(interleaved(families), options.workers, measure=measure)
        print(f"\n{name}:")
        print_tables(families, store, others)
        for label, theirs in others.items():
            ends = [np.mean([each.curves[key][-1] for key in interleaved(families)]) for each in (store, theirs)]
            print(f"Final regret, with its floor: {np.exp(ends[0] - ends[1]):.2f} times that of {label}")


if __name__ == "__main__":
    main()
