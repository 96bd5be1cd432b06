"""What `compare` runs on: a built-in name, a BoTorch test function, or a user's function and space."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.space.parameters import Choice, Integer, Parameter, Real


@attrs.frozen
class Problem:
    name: str
    f: Callable[..., Any]
    space: Any
    direction: Any = "minimize"
    optimum: float | None = None
    first: Sequence[Mapping[str, Any]] | None = None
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


def _from_botorch(function: Any) -> Problem:
    import torch

    if getattr(function, "num_objectives", 1) > 1 or getattr(function, "num_constraints", 0):
        raise InvalidValue("compare takes BoTorch test functions with one objective and no constraints.")
    space: dict[str, Parameter] = {}
    for i, (low, high) in enumerate(function.bounds.T.tolist()):
        kind = Integer if i in function.discrete_inds else Real
        space[f"x{i + 1}"] = (
            Choice(range(int(low), int(high) + 1)) if i in function.categorical_inds else kind(low, high)
        )

    def evaluate(noise: bool) -> Callable[..., float]:
        return lambda **params: function(torch.tensor([[*params.values()]], dtype=torch.float64), noise).item()

    try:
        optimum = function.optimal_value
    except (AttributeError, NotImplementedError):
        optimum = None
    direction = "minimize" if function.is_minimization_problem else "maximize"
    noiseless = evaluate(False) if function.noise_std else None
    return Problem(type(function).__name__, evaluate(True), space, direction, optimum, noiseless=noiseless)


def as_problem(problem: Any, space: Any) -> Problem:
    if isinstance(problem, str):
        if problem not in BUILT_IN:
            raise unknown("problem", problem, BUILT_IN)
        return BUILT_IN[problem]
    if hasattr(problem, "evaluate_true"):
        return _from_botorch(problem)
    if isinstance(problem, tuple) and len(problem) == 2 and space is None:
        problem, space = problem
    if not callable(problem) or space is None:
        raise InvalidType("problem must be 'branin', a BoTorch test function, or your function with space=.")
    return Problem(getattr(problem, "__name__", "f"), problem, space)
