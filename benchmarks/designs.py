"""What `Target`, `AtMost` and `shared` save over the ways round them: python -m benchmarks.designs SUITE"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import numpy as np

from asktell import Allowed, AtMost, Choice, Linear, Optimizer, Real, SpaceExhausted, Target
from benchmarks.curves import one_thread
from benchmarks.quality import FIRST_SEED, pooled_saving, ratio

TARGET_BUDGET = 60
TOLERANCE = 0.01  # of the outcome's range
INGREDIENT_BUDGET = {8: 40, 20: 60}
PLATE = 8
PLATES = 5
FLOOR = 0.02  # of the way from the best to the median, as on the tables


@cache
def landscape(dim, seed):
    """A random smooth function on the unit cube, from 0 to 1 over a large sample."""
    rng = np.random.default_rng([seed, 1])
    frequencies = rng.normal(0, 6 / dim**0.5, (dim, 30))
    phases = rng.uniform(0, 2 * np.pi, 30)
    weights = rng.normal(size=30)

    def raw(X):
        return np.cos(X @ frequencies + phases) @ weights

    sample = raw(rng.random((50_000, dim)))
    return lambda X: (raw(X) - sample.min()) / np.ptp(sample)


def cube(dim):
    return {f"x{i}": Real(0, 1) for i in range(dim)}


def values(trial):
    return np.array(list(trial.params.values()))


def evaluations_to_target(way, dim, seed):
    one_thread()
    rng = np.random.default_rng(seed)
    f = landscape(dim, seed)
    aim = rng.uniform(0.1, 0.9)
    optimizer = Optimizer(cube(dim), direction=Target(aim) if way == "Target" else "minimize", seed=seed)
    for count in range(1, TARGET_BUDGET):
        trial = optimizer.ask()
        result = f(values(trial))
        if abs(result - aim) < TOLERANCE:
            return count
        optimizer.tell(trial, result if way == "Target" else abs(result - aim))
    return TARGET_BUDGET


def blend(count, rng):
    """A loss on mixtures: each ingredient has a worth that saturates, and pairs help or hinder each other."""
    worth = rng.normal(size=count)
    synergy = np.triu(rng.normal(0, 0.7, (count, count)), 1)

    def loss(X):
        effect = 1 - np.exp(-3 * X)
        return -(effect @ worth + ((effect @ synergy) * effect).sum(-1))

    X = np.zeros((300_000, count))
    np.put_along_axis(X, rng.random(X.shape).argsort(1)[:, :3], rng.dirichlet([1, 1, 1], len(X)), 1)
    sample = loss(X)
    return lambda x: (loss(x) - sample.min()) / (np.median(sample) - sample.min())


def _formulation(way, names):
    """The space and the constraints of a mixture of at most three, stated in one of three ways."""
    total = Linear(dict.fromkeys(names, 1), low=1, high=1)
    if way == "switches":
        switches = {f"use {name}": Choice([0, 1], ordered=True) for name in names}
        amounts = {name: Real(0, 1, when={f"use {name}": 1}) for name in names}
        return switches | amounts, [total, Linear(dict.fromkeys(switches, 1), low=1, high=3)]
    few = AtMost(3, names) if way == "AtMost" else Allowed(lambda params: np.count_nonzero(list(params.values())) <= 3)
    return dict.fromkeys(names, Real(0, 1)), [total, few]


def ingredient_curve(way, count, seed):
    one_thread()
    regret = blend(count, np.random.default_rng(seed))
    names = list(cube(count))
    space, constraints = _formulation(way, names)
    regrets = np.ones(INGREDIENT_BUDGET[count])
    try:
        optimizer = Optimizer(space, constraints=constraints, seed=seed)
        for step in range(len(regrets)):
            trial = optimizer.ask()
            regrets[step] = regret(np.array([trial.params.get(name, 0) for name in names]))
            optimizer.tell(trial, regrets[step])
    except SpaceExhausted, ValueError:
        pass  # rejection has found no more points
    return _losses(regrets)


def _losses(regrets):
    return np.log(np.minimum.accumulate(regrets).clip(0, 1) / FLOOR + 1)


def _plate(optimizer, way):
    if way == "shared":
        return optimizer.ask(PLATE, shared=["x0"])
    if way == "first suggestion":
        first = optimizer.ask()
        return [first, *optimizer.ask(PLATE - 1, fixed={"x0": first.params["x0"]})]
    free = [optimizer.discard(trial) for trial in optimizer.ask(PLATE)]
    return optimizer.ask(PLATE, fixed={"x0": np.median([trial.params["x0"] for trial in free])})


def plate_curve(way, dim, seed):
    one_thread()
    f = landscape(dim, seed)
    optimizer = Optimizer(cube(dim), seed=seed)
    told = [optimizer.tell(trial, f(values(trial))) for _ in range(PLATES) for trial in _plate(optimizer, way)]
    return _losses(2 * np.array([trial.value for trial in told]))


SUITES = {  # the measure, the sizes, the runs of each, and the ways with ours first
    "target": (evaluations_to_target, [2, 5, 10], 60, ["Target", "distance"]),
    "ingredients": (ingredient_curve, [8, 20], 10, ["AtMost", "switches", "Allowed"]),
    "plates": (plate_curve, [3, 5], 96, ["shared", "first suggestion", "median of a free batch"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--tune", action="store_true", help="use the seeds that are for tuning")
    parser.add_argument("--runs", type=int, help="per size")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    measure, sizes, count, (ours, *others) = SUITES[options.suite]
    seeds = 1000 * FIRST_SEED["tune" if options.tune else "report"] + np.arange(options.runs or count)
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for size in sizes:
            runs = {
                way: np.array(list(pool.map(partial(measure, way, size), seeds.tolist()))) for way in (ours, *others)
            }
            for way in others:
                if options.suite == "target":
                    print(
                        f"{size} parameters: {runs[ours].mean():.1f} evaluations, and {runs[way].mean():.1f} by {way}"
                    )
                else:
                    saving = ratio(pooled_saving([(runs[ours], runs[way])]))
                    ends = [FLOOR * np.expm1(runs[each][:, -1].mean()) for each in (ours, way)]
                    print(f"{size} parameters, against {way}: {saving}; final regret {ends[0]:.3f} and {ends[1]:.3f}")


if __name__ == "__main__":
    main()
