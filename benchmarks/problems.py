"""The problems of the quality benchmark. A seed picks the instance as well as the optimizer's randomness."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import attrs
import cocoex
import moocore
import numpy as np
import pandas as pd
import torch
from botorch import test_functions
from botorch.test_functions import synthetic
from sklearn import datasets, ensemble, model_selection, neighbors, svm, tree

from asktell import Choice, Integer, Real


@attrs.frozen
class Problem:
    """`f(params)` gives the objectives, all minimized, and then the limited outcomes, feasible at <= 0."""

    space: dict
    f: Callable
    budget: int
    optimum: float = 0.0  # the least value, or minus the greatest hypervolume
    noise: float = 0.0
    batch: int = 1
    limits: int = 0
    reference: tuple | None = None  # of the hypervolume
    worst: float = math.inf  # the regret while nothing is feasible

    @property
    def objectives(self):
        return len(self.reference) if self.reference else 1


def box(bounds):
    return {f"x{i}": Real(low, high) for i, (low, high) in enumerate(bounds)}


def vector(params):
    return np.array([params[f"x{i}"] for i in range(len(params))], dtype=float)


def bbob(function, dim, seed, **changes):
    f = cocoex.BareProblem("bbob", function, dim, seed + 1)
    return Problem(box([(-5, 5)] * dim), lambda p: f(vector(p)), 20 * dim, f.best_value(), **changes)


CLASSICS = {
    "branin": (test_functions.Branin, 40),
    "camel": (test_functions.SixHumpCamel, 40),
    "hartmann3": (partial(test_functions.Hartmann, 3), 40),
    "hartmann6": (partial(test_functions.Hartmann, 6), 80),
    "rosenbrock4": (partial(test_functions.Rosenbrock, 4), 80),
    "ackley5": (partial(test_functions.Ackley, 5), 80),
    "levy8": (partial(test_functions.Levy, 8), 80),
    "styblinski4": (partial(test_functions.StyblinskiTang, 4), 60),
    "griewank6": (partial(test_functions.Griewank, 6), 80),
    "michalewicz5": (partial(test_functions.Michalewicz, 5), 80),
}


def shifted(make, budget, seed, shift=0.2, **changes):
    """A BoTorch function whose box is moved by up to `shift` of its width, with an optimum kept inside."""
    f = make()
    low, high = f.bounds.numpy()
    offset = np.random.default_rng(seed).uniform(-shift, shift, f.dim) * (high - low)
    if isinstance(f, test_functions.Michalewicz):  # it has lower values outside its box
        offset *= 0
    else:
        best, margin = f.optimizers[0].numpy(), 0.02 * (high - low)
        offset = np.clip(offset, best - high + margin, best - low - margin)
    space = box(zip(low + offset, high + offset, strict=True))
    return Problem(
        space, lambda p: f._evaluate_true(torch.tensor(vector(p))).item(), budget, f.optimal_value, **changes
    )


def classic(name, seed, budget=None, **changes):
    make, usual = CLASSICS[name]
    return shifted(make, budget or usual, seed, **changes)


def embedded(name, dim, seed):
    """A classic among parameters that do nothing."""
    inner = classic(name, seed, 100)
    space = inner.space | {f"idle{i}": Real(0, 1) for i in range(dim - len(inner.space))}
    return attrs.evolve(inner, space=space, f=lambda p: inner.f({name: p[name] for name in inner.space}))


def terraced(name, height, seed):
    inner = classic(name, seed)
    return attrs.evolve(inner, f=lambda p: (inner.f(p) - inner.optimum) // height * height, optimum=0)


def mixed(function, seed):
    """A 6-D BBOB function with two real, two integer and two shuffled categorical parameters."""
    f = cocoex.BareProblem("bbob", function, 6, seed + 1)
    rng, best = np.random.default_rng(seed), f.best_parameter()
    levels = {i: dict(zip("abcde", rng.permutation(5) * 2.0 - 4, strict=True)) for i in (4, 5)}
    space = box([(-5, 5)] * 2) | {"x2": Integer(-5, 5), "x3": Integer(-5, 5)}
    space |= {f"x{i}": Choice(list(levels[i])) for i in levels}
    offset = best - np.r_[best[:2], np.rint(best[2:4]), np.rint(best[4:] / 2) * 2]

    def evaluate(p):
        return f(vector(p | {f"x{i}": levels[i][p[f"x{i}"]] for i in levels}) + offset)

    return Problem(space, evaluate, 60, f.best_value())


def branches(seed):
    """Four bowls behind two nested choices, after Jenatton et al. (2017)."""
    rng = np.random.default_rng(seed)
    centres, floors = rng.uniform(0.1, 0.9, 6), rng.permutation(4) / 10
    space = {"top": Choice([0, 1])}
    for top in (0, 1):
        space[f"side{top}"] = Choice([0, 1], when={"top": [top]})
        space[f"x{4 + top}"] = Real(0, 1, when={"top": [top]})
        space |= {f"x{2 * top + side}": Real(0, 1, when={f"side{top}": [side]}) for side in (0, 1)}

    def evaluate(p):
        leaf = 2 * p["top"] + p[f"side{p['top']}"]
        return floors[leaf] + sum((p[f"x{i}"] - centres[i]) ** 2 for i in (leaf, 4 + p["top"]))

    return Problem(space, evaluate, 40)


def tuning(space, build, load, scoring, seed):
    X, y = (part[:600] for part in load(return_X_y=True))
    folds = model_selection.KFold(3, shuffle=True, random_state=seed)
    return Problem(
        space, lambda p: 1 - model_selection.cross_val_score(build(**p), X, y, cv=folds, scoring=scoring).mean(), 40
    )


def svc(seed):
    space = {"C": Real(1e-3, 1e4, log=True), "gamma": Real(1e-7, 1, log=True)}
    return tuning(space, svm.SVC, datasets.load_digits, "accuracy", seed)


def boosting(seed):
    space = {
        "learning_rate": Real(1e-3, 1, log=True),
        "max_depth": Integer(1, 8),
        "min_samples_leaf": Integer(1, 100, log=True),
        "subsample": Real(0.2, 1),
        "max_features": Real(0.1, 1),
    }
    build = partial(ensemble.GradientBoostingRegressor, n_estimators=30, random_state=0)
    return tuning(space, build, datasets.load_diabetes, "r2", seed)


def model_choice(seed):
    space = {
        "model": Choice(["svc", "knn", "tree"]),
        "C": Real(1e-3, 1e3, log=True, when={"model": ["svc"]}),
        "kernel": Choice(["linear", "rbf", "poly"], when={"model": ["svc"]}),
        "gamma": Real(1e-6, 1, log=True, when={"kernel": ["rbf", "poly"]}),
        "degree": Integer(2, 5, when={"kernel": ["poly"]}),
        "n_neighbors": Integer(1, 50, log=True, when={"model": ["knn"]}),
        "weights": Choice(["uniform", "distance"], when={"model": ["knn"]}),
        "max_depth": Integer(1, 20, when={"model": ["tree"]}),
    }
    models = {
        "svc": svm.SVC,
        "knn": neighbors.KNeighborsClassifier,
        "tree": partial(tree.DecisionTreeClassifier, random_state=0),
    }
    return tuning(space, lambda model, **p: models[model](**p), datasets.load_digits, "accuracy", seed)


def constrained(make, budget, worst, seed):
    f = make()

    def evaluate(p):
        x = torch.tensor(vector(p))
        return [f.evaluate_true(x).item(), *(-f.evaluate_slack_true(x)).flatten().tolist()]

    space = box(f.bounds.T.tolist())
    return Problem(space, evaluate, budget, f.optimal_value, limits=f.num_constraints, worst=worst)


def front(make, budget, seed):
    f = make()
    return Problem(
        box(f.bounds.T.tolist()),
        lambda p: f.evaluate_true(torch.tensor(vector(p))).tolist(),
        budget,
        -f.max_hv,
        reference=tuple(f.ref_point.tolist()),
    )


def table(name):
    if "ASKTELL_TABLES" not in os.environ:
        raise SystemExit("Set ASKTELL_TABLES to the folder with the tables (see docs/benchmarks.md).")
    return pd.read_csv(Path(os.environ["ASKTELL_TABLES"]) / name)


def arylation(seed, cost=False):
    rows = table("edboplus_arylation_yield_cost.csv")
    space = {name: Choice(sorted(set(rows[name]))) for name in ("base", "ligand", "solvent")}
    space |= {name: Choice(sorted(set(rows[name])), ordered=True) for name in ("concentration", "temperature")}
    outcomes = np.c_[-rows["yield"], rows["cost"]]
    lookup = dict(zip(rows[list(space)].itertuples(index=False, name=None), outcomes.tolist(), strict=True))

    def evaluate(p):
        return lookup[tuple(p[name] for name in space)][: 1 + cost]

    if not cost:
        return Problem(space, evaluate, 50, -100, batch=5)
    reference = tuple(outcomes.max(0))
    return Problem(space, evaluate, 60, -moocore.hypervolume(outcomes, ref=reference), reference=reference)


def ackley20(seed):
    make = partial(test_functions.Ackley, 20, bounds=[(-5, 10)] * 20)
    return shifted(make, 200, seed, shift=0, batch=4)


def _bbob_family(dim):
    # f19 is left out: it only rewards starting at the centre.
    return {f"bbob{dim}-f{i}": partial(bbob, i, dim) for i in range(1, 25) if i != 19}


FAMILIES = {
    "bbob2": _bbob_family(2),
    "bbob5": _bbob_family(5),
    "bbob10": _bbob_family(10),
    "classics": {name: partial(classic, name) for name in CLASSICS},
    "noisy": {
        f"noisy-{name}": partial(classic, name, noise=noise)
        for name, noise in {"branin": 2, "hartmann3": 0.1, "hartmann6": 0.1, "styblinski4": 5}.items()
    },
    "plateaued": {
        f"terraced-{name}": partial(terraced, name, height)
        for name, height in {"hartmann6": 0.1, "levy8": 1, "rosenbrock4": 20}.items()
    },
    "mixed": {f"mixed-f{i}": partial(mixed, i) for i in (1, 8, 14, 17)} | {"branches": branches},
    "high-dimensional": {
        "hartmann6-in-50": partial(embedded, "hartmann6", 50),
        "branin-in-100": partial(embedded, "branin", 100),
        "levy20": partial(shifted, partial(test_functions.Levy, 20), 150),
        "rosenbrock40": partial(shifted, partial(test_functions.Rosenbrock, 40), 150),
    },
    "batched": {
        "hartmann6-by-8": partial(classic, "hartmann6", budget=96, batch=8),
        "rosenbrock4-by-4": partial(classic, "rosenbrock4", batch=4),
        "ackley20-by-4": ackley20,
    },
    "tuning": {"svc": svc, "boosting": boosting, "model-choice": model_choice},
    "constrained": {
        "gramacy": partial(constrained, synthetic.ConstrainedGramacy, 40, 2),
        "limited-hartmann6": partial(constrained, partial(synthetic.ConstrainedHartmann, 6), 60, 4),
    },
    "objectives": {
        "branin-currin": partial(front, test_functions.BraninCurrin, 50),
        "dtlz2": partial(front, partial(test_functions.DTLZ2, 6, 3), 60),
    },
    "tables": {"arylation": arylation, "arylation-cost": partial(arylation, cost=True)},
}
PROBLEMS = {name: make for family in FAMILIES.values() for name, make in family.items()}
