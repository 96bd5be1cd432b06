"""What all parameters share, and those that are ranges of numbers.

Each maps a value to a *number* (itself, or a choice's position) and that number to the unit interval.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from asktell.errors import InvalidType, InvalidValue
from asktell.values import Array, finite, plain, whole

type Condition = Mapping[str, tuple[Any, ...]]
GRID_TOLERANCE = 1e-9  # of a step: above rounding error, and below any difference that is meant
ZERO_TOLERANCE = 2e-13  # of a range: a number that rounding has moved this far from 0 is given back as exactly 0
MAX_WHOLE = 2**52  # up to here, a float holds every whole number and the halves between


def as_condition(when: Mapping[str, Any] | None) -> Condition:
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


class Unset(Enum):
    """The `earlier` of a parameter that has none. None would not do, as it can be a choice."""

    UNSET = "unset"


class Parameter(ABC):
    """The type of `Real`, `Integer` and `Choice`, for annotations such as `dict[str, Parameter]`."""

    when: Condition
    earlier: Any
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

    @property
    def has_earlier(self) -> bool:
        """Whether it has been given the value that it had before it was a parameter."""
        return self.earlier is not Unset.UNSET

    def _accept_earlier(self) -> None:
        if self.has_earlier:
            object.__setattr__(self, "earlier", self.accept(self.earlier, "earlier")[0])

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
    earlier: Any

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
        self._accept_earlier()

    @cached_property
    def size(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        steps = (_decimal(self.high) - _decimal(self.low)) / _decimal(self.step)
        return int(steps + _decimal(GRID_TOLERANCE)) + 1

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number."""
        if not self.step:
            return self.low, self.high
        return self.low, self.value(self.low + (self.size - 1) * self.step)

    @cached_property
    def _span(self) -> tuple[float, float]:
        """Where the unit interval starts, and its width."""
        # Half a step of margin gives the end values as wide a cell as the others.
        margin = (self.step or 0) / 2
        start = self.low - margin
        end = self.bounds[1] + margin
        if self.log:
            start = math.log(max(start, self.low / 2))
            end = math.log(end)
        return (start, end - start) if end > start else (start - 0.5, 1.0)

    def to_unit(self, numbers: Array) -> Array:
        """Numbers in the unit interval. NaN marks one that a log scale has no place for."""
        start, width = self._span
        if self.log:
            numbers = np.log(np.where(numbers > 0, numbers, np.nan))
        return (numbers - start) / width

    def from_unit(self, unit: Array) -> Array:
        """The nearest numbers that the parameter can take."""
        start, width = self._span
        numbers = np.exp(start + unit * width) if self.log else start + unit * width
        if self.low <= 0 <= self.high:
            numbers = np.where(np.abs(numbers) > ZERO_TOLERANCE * width, numbers, 0.0)
        return self.nearest(np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, numbers)))

    def nearest(self, numbers: Array) -> Array:
        """The numbers moved onto the grid, and within the bounds."""
        if self.step:
            numbers = self.low + np.rint((numbers - self.low) / self.step) * self.step
        return np.minimum(np.maximum(numbers, self.low), self.bounds[1])

    def quantile(self, uniform: Array) -> Array:
        """Turns uniform numbers into unit values that the parameter can take."""
        return self.to_unit(self.from_unit(uniform)) if self.size < math.inf else uniform

    def levels(self) -> Array:
        """Every number, if there are finitely many."""
        return self.low + np.arange(self.size) * float(self.step or 0)

    def value(self, number: float) -> Any:
        """The value that users see for a number."""
        if self.step is None:
            return float(number)
        # Decimal arithmetic gives 8.3 where floats give 8.299999999999999.
        exact = _decimal(self.low) + round((number - self.low) / self.step) * _decimal(self.step)
        return type(self.low)(min(exact, _decimal(self.high)))

    def number(self, value: Any) -> float:
        """The number of a value: itself."""
        return float(value)

    def accept(self, value: Any, name: str) -> tuple[Any, bool]:
        """A told value in its plain form, and whether it could have been suggested."""
        told = finite(value, f"Parameter {name!r}")
        if self.log and told <= 0:
            raise InvalidValue(f"Parameter {name!r} is on a log scale and must be above zero, not {told}.")
        inside = self.low <= told <= self.high
        if self.step and inside:
            on_grid = self.value(told)
            inside = abs(on_grid - told) <= GRID_TOLERANCE * self.step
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
        earlier: If it is added to a study, the value that it had in the trials before, and in sheets without it.
    """

    low: float = attrs.field(converter=_finite)
    high: float = attrs.field(converter=_finite)
    log: bool = False
    step: float | None = attrs.field(default=None, converter=attrs.converters.optional(_finite))
    when: Condition = attrs.field(default=None, converter=as_condition)
    earlier: Any = attrs.field(default=Unset.UNSET, kw_only=True, repr=False)


@attrs.frozen(slots=False)
class Integer(Range):
    """A whole number from `low` to `high`, both included. The arguments are those of `Real`."""

    low: int = attrs.field(converter=_whole)
    high: int = attrs.field(converter=_whole)
    log: bool = False
    step: int = attrs.field(default=1, converter=_whole)
    when: Condition = attrs.field(default=None, converter=as_condition)
    earlier: Any = attrs.field(default=Unset.UNSET, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if max(-self.low, self.high) > MAX_WHOLE:
            raise InvalidValue("An Integer's bounds must lie within 2**52 of zero. Use a Real beyond that.")
