"""The kinds of constraint."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue
from asktell.values import finite, whole


def _bound(value: float | None) -> float | None:
    return None if value is None else finite(value, "A constraint's bound")


def _weights(weights: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise InvalidType(f"Linear takes a dict of parameter names and weights, not {weights!r}.")
    checked = {name: finite(weight, f"The weight of {name!r}") for name, weight in weights.items()}
    if not any(checked.values()):
        raise InvalidValue("Linear needs at least one weight that is not zero.")
    return checked


def _count(count: int) -> int:
    return whole(count, "AtMost's count", least=0)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    listed = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else ()
    if not listed or not all(isinstance(name, str) for name in listed):
        raise InvalidType(
            f"AtMost takes a count and a list of parameter names, like AtMost(1, ['a', 'b']), not {names!r}."
        )
    if len(set(listed)) < len(listed):
        raise InvalidValue(f"AtMost has a name twice in {list(listed)}. List each once.")
    return tuple(sorted(listed)) if isinstance(names, set) else listed


class Constraint:
    """The type of `Linear`, `AtMost`, `Allowed` and `Limit`, for annotations such as `list[Constraint]`."""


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

    def _bounding(self, what: str) -> str:
        if self.low == self.high:
            return f"{what} = {self.low:.15g}"
        if self.high is None:
            return f"{what} >= {self.low:.15g}"
        return f"{what} <= {self.high:.15g}" if self.low is None else f"{self.low:.15g} <= {what} <= {self.high:.15g}"


@attrs.frozen
class Linear(_Bounded):
    """`low <= sum(weight * parameter) <= high` at every suggested point. An absent parameter counts as 0."""

    weights: dict[str, float] = attrs.field(converter=_weights)
    low: float | None = attrs.field(default=None, converter=_bound)
    high: float | None = attrs.field(default=None, converter=_bound)

    def in_words(self) -> str:
        """As in "a + 2 b <= 1"."""
        terms = [name if weight == 1 else f"{weight:.15g} {name}" for name, weight in self.weights.items()]
        return self._bounding(" + ".join(terms).replace("+ -1 ", "- ").replace("+ -", "- "))


@attrs.frozen
class AtMost(Constraint):
    """At most `count` of these parameters are not exactly 0 at a suggested point. An absent one counts as 0."""

    count: int = attrs.field(converter=_count)
    names: tuple[str, ...] = attrs.field(converter=_names)

    def met_by(self, params: Mapping[str, Any]) -> bool:
        """Whether a point has few enough of them."""
        return sum(params.get(name, 0) != 0 for name in self.names) <= self.count

    def in_words(self) -> str:
        """As in "at most 2 of a, b, c"."""
        return f"at most {self.count} of {', '.join(self.names)}"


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

    def in_words(self) -> str:
        """As in "cost <= 2"."""
        return self._bounding(self.outcome)
