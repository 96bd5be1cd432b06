"""The three kinds of parameter.

Each maps a value to a *number* (itself, or a choice's position) and that number to the unit interval.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.values import Array, finite, is_number, plain, whole

Condition = Mapping[str, tuple[Any, ...]]


def _condition(when: Mapping[str, Any] | None) -> Condition:
    if when is None:
        return {}
    if not isinstance(when, Mapping):
        raise InvalidType(f"when= maps a parameter to its values, like {{'kernel': ['rbf']}}, not {when!r}.")
    return {
        name: tuple(values) if isinstance(values, list | tuple | set | range) else (values,)
        for name, values in when.items()
    }


def _finite(value: Any) -> float:
    return finite(value, "A Real's bound or step")


def _whole(value: Any) -> int:
    return whole(value, "An Integer's bound or step")


def _decimal(value: float) -> Decimal:
    return Decimal(repr(value))


class Parameter(ABC):
    """The type of `Real`, `Integer` and `Choice`, for annotations such as `dict[str, Parameter]`."""

    when: Condition
    ordered: bool
    log: bool = False

    @property
    @abstractmethod
    def numeric(self) -> bool:
        """Whether it is modelled by its values, rather than by their positions."""

    @property
    @abstractmethod
    def size(self) -> float:
        """How many values there are."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number."""

    @abstractmethod
    def levels(self) -> Array:
        """Every number, in ascending order."""

    @abstractmethod
    def to_unit(self, numbers: Array) -> Array:
        """Numbers as points of the unit interval."""

    @abstractmethod
    def from_unit(self, unit: Array) -> Array:
        """The allowed numbers nearest to points of the unit interval."""

    @abstractmethod
    def nearest(self, numbers: Array) -> Array:
        """The allowed numbers nearest to any."""

    @abstractmethod
    def quantile(self, uniform: Array) -> Array:
        """Uniform draws as allowed points of the unit interval."""

    @abstractmethod
    def value(self, number: float) -> Any:
        """The value that a number stands for."""

    @abstractmethod
    def number(self, value: Any) -> float:
        """The number that stands for a value."""

    @abstractmethod
    def accept(self, value: Any, name: str) -> tuple[Any, bool]:
        """A told value in its plain form, and whether it could have been suggested."""


@attrs.frozen(slots=False)
class Range(Parameter):
    """What `Real` and `Integer` share: an interval, perhaps on a grid or a log scale."""

    low: float
    high: float
    log: bool
    step: float | None
    when: Condition

    numeric = True
    ordered = True

    def __attrs_post_init__(self) -> None:
        if self.low > self.high:
            raise InvalidValue(f"low ({self.low}) is above high ({self.high}). Swap the bounds.")
        if not math.isfinite(self.high - self.low):
            raise InvalidValue(f"The range {self.low} to {self.high} is too wide for a float. Narrow it.")
        if not isinstance(plain(self.log), bool):
            raise InvalidType(f"log must be True or False, not {self.log!r}.")
        if self.log and self.low <= 0:
            raise InvalidValue(f"A log range must be above zero, but low is {self.low}. Raise it or drop log.")
        if self.step is not None and self.step <= 0:
            raise InvalidValue(f"step must be positive, not {self.step}.")

    @cached_property
    def size(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        steps = (_decimal(self.high) - _decimal(self.low)) / _decimal(self.step)
        return int(steps + Decimal("1e-9")) + 1

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number."""
        return self.low, self.value(self.low + (self.size - 1) * self.step) if self.step else self.high

    @cached_property
    def _span(self) -> tuple[float, float]:
        # Half a step of margin gives the end values as wide a cell as the others.
        margin = (self.step or 0) / 2
        start, end = self.low - margin, self.bounds[1] + margin
        if self.log:
            start, end = math.log(max(start, self.low / 2)), math.log(end)
        return (start, end - start) if end > start else (start - 0.5, 1.0)

    def to_unit(self, numbers: Array) -> Array:
        start, width = self._span
        return ((np.log(np.where(numbers > 0, numbers, np.nan)) if self.log else numbers) - start) / width

    def from_unit(self, unit: Array) -> Array:
        start, width = self._span
        numbers = np.exp(start + unit * width) if self.log else start + unit * width
        return self.nearest(np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, numbers)))

    def nearest(self, numbers: Array) -> Array:
        if self.step:
            numbers = self.low + np.rint((numbers - self.low) / self.step) * self.step
        return np.minimum(np.maximum(numbers, self.low), self.bounds[1])

    def quantile(self, uniform: Array) -> Array:
        return self.to_unit(self.from_unit(uniform)) if self.size < math.inf else uniform

    def levels(self) -> Array:
        return self.low + np.arange(self.size) * float(self.step or 0)

    def value(self, number: float) -> Any:
        if self.step is None:
            return float(number)
        # Decimal arithmetic gives 8.3 where floats give 8.299999999999999.
        exact = _decimal(self.low) + round((number - self.low) / self.step) * _decimal(self.step)
        return type(self.low)(min(exact, _decimal(self.high)))

    def number(self, value: Any) -> float:
        return float(value)

    def accept(self, value: Any, name: str) -> tuple[Any, bool]:
        """A told value in its plain form, and whether it could have been suggested."""
        told = finite(value, f"Parameter {name!r}")
        if self.log and told <= 0:
            raise InvalidValue(f"Parameter {name!r} is on a log scale and must be above zero, not {told}.")
        inside = self.low <= told <= self.high
        if self.step and inside:
            on_grid = self.value(told)
            inside = abs(on_grid - told) <= 1e-9 * self.step
            told = on_grid if inside else told
        return (type(self.low)(told) if told == int(told) else told), inside


@attrs.frozen(slots=False)
class Real(Range):
    """A real number from `low` to `high`, both included.

    Attributes:
        low: The least value.
        high: The greatest value.
        log: Search on a log scale.
        step: Allow only `low`, `low + step`, and so on.
        when: The values of other parameters under which this one exists.
    """

    low: float = attrs.field(converter=_finite)
    high: float = attrs.field(converter=_finite)
    log: bool = False
    step: float | None = attrs.field(default=None, converter=attrs.converters.optional(_finite))
    when: Condition = attrs.field(default=None, converter=_condition)


@attrs.frozen(slots=False)
class Integer(Range):
    """A whole number from `low` to `high`, both included. The arguments are those of `Real`."""

    low: int = attrs.field(converter=_whole)
    high: int = attrs.field(converter=_whole)
    log: bool = False
    step: int = attrs.field(default=1, converter=_whole)
    when: Condition = attrs.field(default=None, converter=_condition)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if max(-self.low, self.high) > 2**52:
            raise InvalidValue("An Integer's bounds must lie within 2**52 of zero. Use a Real beyond that.")


def _values(values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
        raise InvalidType(f"Choice takes a list of values, like ['a', 'b'], not {values!r}.")
    return tuple(map(plain, values))


def _identity(value: Any) -> Hashable:
    """Tells True from 1, which Python holds equal."""
    if isinstance(value, tuple | list):
        return type(value), *map(_identity, value)
    return isinstance(value, bool), value if isinstance(value, Hashable) else repr(value)


@attrs.frozen(slots=False)
class Choice(Parameter):
    """One of a list of values.

    Attributes:
        values: The values, which come back as given.
        ordered: Neighbours in the list are alike. Numbers are then modelled by their value.
        when: The values of other parameters under which this one exists.
    """

    values: tuple[Any, ...] = attrs.field(converter=_values)
    ordered: bool = False
    when: Condition = attrs.field(default=None, converter=_condition)

    def __attrs_post_init__(self) -> None:
        if not self.values:
            raise InvalidValue("A Choice cannot be empty. Give it at least one value.")
        if any(is_number(value) and not math.isfinite(value) for value in self.values):
            raise InvalidValue("A Choice cannot hold NaN or infinity. Use None or a name for it.")
        for position, value in enumerate(self.values):
            if self._positions[_identity(value)] != position:
                raise InvalidValue(f"The choice {value!r} is listed twice. List each value once.")

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {_identity(value): position for position, value in enumerate(self.values)}

    @cached_property
    def numeric(self) -> bool:
        return self.ordered and all(map(is_number, self.values))

    @property
    def size(self) -> int:
        return len(self.values)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(np.array(self.values if self.numeric else range(self.size), dtype=float))

    def levels(self) -> Array:
        return self._sorted

    @property
    def bounds(self) -> tuple[float, float]:
        return self._sorted[0], self._sorted[-1]

    @cached_property
    def _span(self) -> tuple[float, float]:
        low, high = self.bounds
        gap = (high - low) / (self.size - 1) if self.size > 1 else 1.0
        return low - gap / 2, high - low + gap

    def to_unit(self, numbers: Array) -> Array:
        return (numbers - self._span[0]) / self._span[1]

    def from_unit(self, unit: Array) -> Array:
        return self.nearest(self._span[0] + unit * self._span[1])

    def nearest(self, numbers: Array) -> Array:
        return self._sorted[np.searchsorted((self._sorted[1:] + self._sorted[:-1]) / 2, numbers)]

    def quantile(self, uniform: Array) -> Array:
        return self.to_unit(self._sorted[np.minimum(uniform * self.size, self.size - 1).astype(int)])

    def value(self, number: float) -> Any:
        return self.values[self._positions[_identity(float(number))] if self.numeric else int(number)]

    def number(self, value: Any) -> float:
        """NaN stands for a value that has since been taken off the list."""
        if self.numeric and is_number(value):
            return float(value)
        return self._positions.get(_identity(value), math.nan)

    def accept(self, value: Any, name: str) -> tuple[Any, bool]:
        value = plain(value)
        if (position := self._positions.get(_identity(value))) is not None:
            return self.values[position], True
        if self.numeric and is_number(value):
            return finite(value, f"Parameter {name!r}"), False
        raise unknown(f"{name!r} choice", value, self.values)
