"""What `compare` runs on: a built-in name, a BoTorch test function, or a user's function and space."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.space.choice import Choice
from asktell.space.constraints import Constraint, Limit
from asktell.space.parameters import Integer, Parameter, Real


@attrs.frozen
class Problem:
    """A function to optimize, and what is known of it.

    Attributes:
        name: What to call it.
        f: Takes the parameters by name, and returns what `tell` takes as a result.
        space: As for `Optimizer`.
        direction: As for `Optimizer`.
        constraints: As for `Optimizer`.
        optimum: The best possible value; with several objectives, the greatest hypervolume.
        reference: With several objectives, the worst outcomes of interest, from which hypervolume is counted.
        first: The starting points.
        noise: By outcome, the standard deviation of normal noise to add to `f`, drawn from the run's seed.
        noiseless: The true function, by which results are judged.
    """

    name: str
    f: Callable[..., Any]
    space: Any
    direction: Any = "minimize"
    constraints: Sequence[Constraint] = ()
    optimum: float | None = None
    reference: Mapping[str, float] | None = None
    first: Sequence[Mapping[str, Any]] | None = None
    noise: Mapping[str, float] = attrs.Factory(dict)
    noiseless: Callable[..., Any] | None = None


def branin(x1: float, x2: float) -> float:
    """The Branin function. On [-5, 10] x [0, 15] it has three minima of 0.397887."""
    valley = x2 - 5.1 / (4 * math.pi**2) * x1**2 + 5 / math.pi * x1 - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x1) + 10


BUILT_IN = {
    "branin": Problem(
        "branin",
        branin,
        {"x1": Real(-5, 10), "x2": Real(0, 15)},
        optimum=5 / (4 * math.pi),
        first=({"x1": -3, "x2": 1}, {"x1": 2, "x2": 10}),
    )
}


def _botorch_space(function: Any) -> dict[str, Parameter]:
    space: dict[str, Parameter] = {}
    for i, (low, high) in enumerate(function.bounds.T.tolist()):
        if i in function.categorical_inds:
            space[f"x{i + 1}"] = Choice(range(int(low), int(high) + 1))
        else:
            space[f"x{i + 1}"] = (Integer if i in function.discrete_inds else Real)(low, high)
    return space


def _by_name(names: Sequence[str], deviations: float | Sequence[float] | None) -> dict[str, float]:
    if not deviations:
        return {}
    return dict(zip(names, deviations if isinstance(deviations, Sequence) else [deviations] * len(names), strict=True))


def from_botorch(function: Any) -> Problem:
    """A BoTorch test problem. Several objectives are called f1, f2, ...; constraints are slack1, ..., met at >= 0."""
    import torch

    count = getattr(function, "num_objectives", 1)
    objectives = ["value"] if count == 1 else [f"f{i + 1}" for i in range(count)]
    slacks = [f"slack{i + 1}" for i in range(getattr(function, "num_constraints", 0))]
    space = _botorch_space(function)

    def f(**params: float) -> dict[str, float]:
        x = function.bounds.new_tensor([[params[name] for name in space]], dtype=torch.float64)
        values = function(x, noise=False).flatten().tolist()
        if slacks:
            values += function.evaluate_slack(x, noise=False).flatten().tolist()
        return dict(zip([*objectives, *slacks], values, strict=True))

    try:
        optimum = function.optimal_value if count == 1 else function.max_hv
    except AttributeError, NotImplementedError:
        optimum = None
    noise = _by_name(objectives, function.noise_std) | _by_name(slacks, getattr(function, "constraint_noise_std", None))
    is_minimized = function.is_minimization_problem if count == 1 else not function.negate
    return Problem(
        name=type(function).__name__,
        f=f,
        space=space,
        direction=dict.fromkeys(objectives, "minimize" if is_minimized else "maximize"),
        constraints=[Limit(name, low=0) for name in slacks],
        optimum=optimum,
        reference=None if count == 1 else dict(zip(objectives, function.ref_point.tolist(), strict=True)),
        noise=noise,
        noiseless=f,
    )


def as_problem(problem: Any, space: Any) -> Problem:
    """Whatever `compare` was given."""
    if isinstance(problem, type) and hasattr(problem, "evaluate_true"):
        raise InvalidType(f"problem takes an instance, not a class: write {problem.__name__}().")
    has_space = isinstance(problem, Problem | str) or hasattr(problem, "evaluate_true")
    if has_space and space is not None:
        raise InvalidValue("This problem has a space of its own. Leave space= out, or pass your own function.")
    if isinstance(problem, Problem):
        return problem
    if isinstance(problem, str):
        if problem not in BUILT_IN:
            raise unknown("problem", problem, BUILT_IN)
        return BUILT_IN[problem]
    if hasattr(problem, "evaluate_true"):
        return from_botorch(problem)
    if isinstance(problem, tuple) and len(problem) == 2 and space is None:
        problem, space = problem
    if not callable(problem) or space is None:
        raise InvalidType("problem must be 'branin', a BoTorch test function, or your function with space=.")
    return Problem(getattr(problem, "__name__", "f"), problem, space)
