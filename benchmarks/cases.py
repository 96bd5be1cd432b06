"""A problem with the rest of its protocol."""

from collections.abc import Callable

import attrs
import numpy as np

from asktell import Real
from asktell.problems import Problem


@attrs.frozen
class Case:
    """One instance of a problem. Its runs are compared by log(min(regret, worst) + floor).

    Attributes:
        floor: The regret below which gains hardly count, on the problem's own scale.
        worst: The regret while nothing is feasible, and the most that any counts for.
        wrap: Is given each optimizer, and returns the one to run.
    """

    problem: Problem
    budget: int
    floor: float
    worst: float = np.inf
    batch: int = 1
    wrap: Callable = lambda optimizer: optimizer


def box(bounds):
    return {f"x{i}": Real(low, high) for i, (low, high) in enumerate(bounds)}


def vector(params):
    return np.array([params[f"x{i}"] for i in range(len(params))], dtype=float)
