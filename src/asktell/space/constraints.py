"""The three kinds of constraint."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue
from asktell.values import finite


def _bound(value: float | None) -> float | None:
    return None if value is None else finite(value, "A constraint's bound")


def _weights(weights: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise InvalidType(f"Linear takes a dict of parameter names and weights, not {weights!r}.")
    checked = {name: finite(weight, f"The weight of {name!r}") for name, weight in weights.items()}
    if not any(checked.values()):
        raise InvalidValue("Linear needs at least one weight that is not zero.")
    return checked


class Constraint:
    """The type of `Linear`, `Allowed` and `Limit`, for annotations such as `list[Constraint]`."""


class _Bounded(Constraint):
    """What `Linear` and `Limit` share: a lower bound, an upper bound or both."""

    low: float | None
    high: float | None

    def __attrs_post_init__(self) -> None:
        if self.low is None and self.high is None:
            raise InvalidValue(f"{self} bounds nothing. Give low=, high= or both.")
        low, high = self.interval
        if low > high:
            raise InvalidValue(f"{self} has low above high. Swap them.")

    @property
    def interval(self) -> tuple[float, float]:
        """The bounds, with an infinite one for any that is missing."""
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return low, high


@attrs.frozen
class Linear(_Bounded):
    """`low <= sum(weight * parameter) <= high` at every suggested point. An absent parameter counts as 0."""

    weights: dict[str, float] = attrs.field(converter=_weights)
    low: float | None = attrs.field(default=None, converter=_bound)
    high: float | None = attrs.field(default=None, converter=_bound)


@attrs.frozen
class Allowed(Constraint):
    """Only points for which `rule(params)` is true are suggested."""

    rule: Callable[[dict[str, Any]], bool]

    def __attrs_post_init__(self) -> None:
        if not callable(self.rule):
            raise InvalidType(f"Allowed takes a function of the parameter dict, not {self.rule!r}.")


@attrs.frozen
class Limit(_Bounded):
    """`low <= outcome <= high` for a measured outcome. Where that holds is learnt from the results."""

    outcome: str
    low: float | None = attrs.field(default=None, converter=_bound)
    high: float | None = attrs.field(default=None, converter=_bound)

    def met_by(self, outcomes: Mapping[str, float | None]) -> bool:
        """Whether the outcome was measured, and lies within the bounds."""
        value = outcomes.get(self.outcome)
        low, high = self.interval
        return value is not None and low <= value <= high
