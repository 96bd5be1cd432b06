"""Test functions. A seed picks the instance as well as the optimizer's randomness."""

from functools import partial

import attrs
import cocoex
import numpy as np
import torch
from botorch import test_functions
from botorch.test_functions import synthetic

from asktell import Choice, Integer, Optimizer, Real
from asktell.problems import Problem, from_botorch
from benchmarks.cases import Case, box, vector

PRECISION = 0.01  # the floor, as a share of the regret that random search typically ends with


def case(f, space, optimum, budget, noise=0, **protocol):
    """`f` takes a dict. The floor comes from the best of each of nine random searches."""
    points = Optimizer(space, strategy="random", seed=0).ask(9 * budget)
    finals = np.reshape([f(trial.params) for trial in points], (9, budget)).min(1)
    problem = Problem("f", lambda **params: f(params), space, optimum=optimum)
    if noise:
        problem = attrs.evolve(problem, noise={"value": noise}, noiseless=problem.f)
    return Case(problem, budget, PRECISION * (np.median(finals) - optimum), **protocol)


def bbob(function, dim, seed):
    f = cocoex.BareProblem("bbob", function, dim, seed + 1)
    return case(lambda p: f(vector(p)), box([(-5, 5)] * dim), f.best_value(), 20 * dim)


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


def shifted(make, budget, seed, shift=0.2, **protocol):
    """A BoTorch function whose box is moved by up to `shift` of its width, with an optimum kept inside."""
    f = make()
    low, high = f.bounds.numpy()
    offset = np.random.default_rng(seed).uniform(-shift, shift, f.dim) * (high - low)
    if isinstance(f, test_functions.Michalewicz):  # it has lower values outside its box
        offset *= 0
    else:
        best = f.optimizers[0].numpy()
        margin = 0.02 * (high - low)
        offset = np.clip(offset, best - high + margin, best - low - margin)
    space = box(zip(low + offset, high + offset, strict=True))
    return case(lambda p: f._evaluate_true(torch.tensor(vector(p))).item(), space, f.optimal_value, budget, **protocol)


def classic(name, seed, budget=None, **protocol):
    make, usual = CLASSICS[name]
    return shifted(make, budget or usual, seed, **protocol)


def embedded(name, dim, seed):
    """A classic among parameters that do nothing."""
    inner = classic(name, seed).problem
    space = inner.space | {f"idle{i}": Real(0, 1) for i in range(dim - len(inner.space))}
    return case(lambda p: inner.f(**{name: p[name] for name in inner.space}), space, inner.optimum, 100)


def terraced(name, height, seed):
    """A classic rounded down to steps. Reaching the lowest counts as having half a step left."""
    inner = classic(name, seed)
    smooth = inner.problem
    problem = attrs.evolve(smooth, f=lambda **p: (smooth.f(**p) - smooth.optimum) // height * height, optimum=0)
    return attrs.evolve(inner, problem=problem, floor=height / 2)


def mixed(function, seed):
    """A 6-D BBOB function with two real, two integer and two shuffled categorical parameters."""
    f = cocoex.BareProblem("bbob", function, 6, seed + 1)
    rng = np.random.default_rng(seed)
    levels = {i: dict(zip("abcde", rng.permutation(5) * 2.0 - 4, strict=True)) for i in (4, 5)}
    space = box([(-5, 5)] * 2) | {"x2": Integer(-5, 5), "x3": Integer(-5, 5)}
    space |= {f"x{i}": Choice(list(levels[i])) for i in levels}
    best = f.best_parameter()
    offset = best - np.r_[best[:2], np.rint(best[2:4]), np.rint(best[4:] / 2) * 2]

    def evaluate(p):
        return f(vector(p | {f"x{i}": levels[i][p[f"x{i}"]] for i in levels}) + offset)

    return case(evaluate, space, f.best_value(), 60)


def branches(seed):
    """Four bowls behind two nested choices, after Jenatton et al. (2017)."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0.1, 0.9, 6)
    floors = rng.permutation(4) / 10
    space = {"top": Choice([0, 1])}
    for top in (0, 1):
        space[f"side{top}"] = Choice([0, 1], when={"top": [top]})
        space[f"x{4 + top}"] = Real(0, 1, when={"top": [top]})
        space |= {f"x{2 * top + side}": Real(0, 1, when={f"side{top}": [side]}) for side in (0, 1)}

    def evaluate(p):
        leaf = 2 * p["top"] + p[f"side{p['top']}"]
        return floors[leaf] + sum((p[f"x{i}"] - centres[i]) ** 2 for i in (leaf, 4 + p["top"]))

    return case(evaluate, space, 0, 40)


def stock(make, budget, worst, seed):
    """A BoTorch problem with limits or several objectives. Its floor is a thousandth of its worst regret."""
    problem = from_botorch(make())
    worst = worst or problem.optimum
    return Case(problem, budget, worst / 1000, worst)


def border(name, seed):
    """A classic that fails beyond a random plane through its optimum."""
    inner = classic(name, seed)
    problem = inner.problem
    best = CLASSICS[name][0]().optimizers[0].numpy()
    widths = np.array([parameter.high - parameter.low for parameter in problem.space.values()])
    centre = np.array([parameter.low for parameter in problem.space.values()]) + widths / 2
    normal = np.random.default_rng([seed, 2]).standard_normal(len(best)) / widths
    normal *= np.sign(normal @ (best - centre))  # so that the centre works
    slope = 100 * inner.floor  # the function goes on falling toward the border, and so pulls the search across it

    def f(**params):
        beyond = normal @ (vector(params) - best)
        return None if beyond > 0 else problem.f(**params) - slope * beyond

    return attrs.evolve(inner, problem=attrs.evolve(problem, f=f), worst=1e4 * inner.floor)


def cliff(seed):
    """A slope that runs down to a straight border, at a random place, beyond which it fails."""
    edge, valley = np.random.default_rng(seed).uniform([0.55, 0.2], [0.8, 0.8])
    problem = Problem("cliff", lambda x0, x1: None if x0 > edge else (x1 - valley) ** 2 - x0, box([(0, 1)] * 2))
    return Case(attrs.evolve(problem, optimum=-edge), 40, floor=1e-4, worst=1)


def _bbob_family(dim):
    # f19 is left out: it only rewards starting at the centre.
    return {f"bbob{dim}-f{i}": partial(bbob, i, dim) for i in range(1, 25) if i != 19}


NOISE = {"branin": 2, "camel": 0.3, "hartmann3": 0.1, "hartmann6": 0.1, "styblinski4": 5, "rosenbrock4": 100}
BORDERED = ("camel", "hartmann3", "styblinski4", "rosenbrock4")
TERRACES = {"hartmann6": 0.1, "levy8": 1, "rosenbrock4": 20}
FAMILIES = {
    "bbob2": _bbob_family(2),
    "bbob5": _bbob_family(5),
    "classics": {name: partial(classic, name) for name in CLASSICS},
    "noisy": {f"noisy-{name}": partial(classic, name, noise=noise) for name, noise in NOISE.items()},
    "plateaued": {f"terraced-{name}": partial(terraced, name, height) for name, height in TERRACES.items()},
    "mixed": {f"mixed-f{i}": partial(mixed, i) for i in (1, 8, 14, 17)} | {"branches": branches},
    "high-dimensional": {
        "hartmann6-in-50": partial(embedded, "hartmann6", 50),
        "branin-in-100": partial(embedded, "branin", 100),
        "levy20": partial(shifted, partial(test_functions.Levy, 20), 150),
    },
    "batched": {
        "hartmann6-by-8": partial(classic, "hartmann6", budget=96, batch=8),
        "rosenbrock4-by-4": partial(classic, "rosenbrock4", batch=4),
    },
    "constrained": {
        "gramacy": partial(stock, synthetic.ConstrainedGramacy, 40, 2),
        "limited-hartmann6": partial(stock, partial(synthetic.ConstrainedHartmann, 6), 60, 4),
    },
    "objectives": {
        "branin-currin": partial(stock, test_functions.BraninCurrin, 50, None),
        "dtlz2": partial(stock, partial(test_functions.DTLZ2, 6, 3), 60, None),
    },
    "border": {"cliff": cliff} | {f"border-{name}": partial(border, name) for name in BORDERED},
}
