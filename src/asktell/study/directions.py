"""Which way is better, for one objective."""

from typing import Any

import attrs

from asktell.values import finite

SIGNS = {"minimize": -1.0, "maximize": 1.0}


def _aim(value: float) -> float:
    return finite(value, "A Target")


@attrs.frozen
class Target:
    """A direction in which results nearer to `value` are better."""

    value: float = attrs.field(converter=_aim)

    def __str__(self) -> str:
        return f"target {self.value:.15g}"


Way = str | Target  # no `type` statement, so that `isinstance` takes it


def merit(way: Way, values: Any) -> Any:
    """A result, or an array of them, on a scale where higher is better."""
    return -abs(values - way.value) if isinstance(way, Target) else SIGNS[way] * values


def result_with(way: Way, merits: Any, side: Any = 1) -> Any:
    """The inverse of `merit`. With a target, the result lies above it if `side` is 1, and below if -1."""
    return way.value - side * merits if isinstance(way, Target) else SIGNS[way] * merits
