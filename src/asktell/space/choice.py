"""The parameter that takes one of a list of values."""

import math
from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from functools import cached_property
from operator import itemgetter
from typing import Any

import attrs
import numpy as np

from asktell.errors import InvalidType, InvalidValue
from asktell.space.descriptors import Descriptors
from asktell.space.parameters import Condition, Parameter, Unset, as_condition
from asktell.space.scales import knee, spans_decades
from asktell.values import Array, finite, is_number, normal_text, plain

MISSPELT = 0.85  # "XPhoss" is this like "XPhos", but other ligands, such as "SPhos", are not
MAX_LISTED = 20  # choices in a message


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
        ordered: Neighbours in the list are alike. Numbers are then modelled by their value, on a log scale if
            they are spread over decades.
        when: The values of other parameters under which this one exists.
        earlier: If it is added to a study, the value that it had in the trials before, and in sheets without it.
        descriptors: A DataFrame or sheet of what is known of the values, whose first column names them. Values that
            it shows to be alike then inform each other.
        withdrawn: Filled in by a study: the values that it once had, each with its number.
    """

    values: tuple[Any, ...] = attrs.field(converter=_values)
    ordered: bool = False
    when: Condition = attrs.field(default=None, converter=as_condition)
    earlier: Any = attrs.field(default=Unset.UNSET, kw_only=True, repr=False)
    descriptors: Any = attrs.field(default=None, kw_only=True, repr=False)
    withdrawn: tuple[tuple[Any, float], ...] = attrs.field(default=(), kw_only=True, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        if not self.values:
            raise InvalidValue("A Choice cannot be empty. Give it at least one value.")
        if any(is_number(value) and not math.isfinite(value) for value in self.values):
            raise InvalidValue("A Choice cannot hold NaN or infinity. Use None or a name for it.")
        if isinstance(self.ordered, str):
            raise InvalidType(f"ordered must be True or False, not the text {self.ordered!r}.")
        for position, value in enumerate(self.values):
            if self._positions[_identity(value)] != position:
                raise InvalidValue(f"The choice {value!r} is listed twice. List each value once.")
        if self._is_earlier_withdrawn():
            object.__setattr__(self, "withdrawn", (*self.withdrawn, (self.earlier, self.size + len(self.withdrawn))))
        self._accept_earlier()
        if self.descriptors is not None:
            object.__setattr__(self, "descriptors", self._described())

    def _is_earlier_withdrawn(self) -> bool:
        """Whether `earlier` is a value that is no longer offered, rather than a listed one in another case."""
        known = {str(value).casefold() for value in [*self.values, *(value for value, _ in self.withdrawn)]}
        return self.has_earlier and not self.ordered and str(self.earlier).casefold() not in known

    def _described(self) -> Descriptors | None:
        if self.ordered:
            raise InvalidValue("An ordered Choice is modelled by its order. Drop ordered=True, or descriptors=.")
        if isinstance(self.descriptors, Descriptors):
            if len(self.descriptors.coordinates) != self.size:
                raise InvalidValue("These descriptors were made for other values. Pass the table itself.")
            return self.descriptors
        from asktell.tables.formats.loose import descriptor_columns  # pandas is slow to import

        columns = descriptor_columns(self.descriptors, self.values) if self.size > 1 else []
        return Descriptors.of(columns) if columns else None

    def is_described_like(self, other: Choice) -> bool:
        """Whether the two have the same descriptors, or none."""
        return self.descriptors.is_like(other.descriptors) if self.descriptors else other.descriptors is None

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {_identity(value): position for position, value in enumerate(self.values)}

    @cached_property
    def _positions_of_text(self) -> dict[str, int]:
        return {normal_text(value): position for position, value in enumerate(self.values) if isinstance(value, str)}

    def _position(self, value: Any) -> int | None:
        """Where the value is listed, be it in another Unicode form."""
        position = self._positions.get(_identity(value))
        if position is None and isinstance(value, str):
            return self._positions_of_text.get(normal_text(value))
        return position

    def lists(self, value: Any) -> bool:
        """Whether it is among today's values."""
        return self._position(value) is not None

    def succeeding(self, earlier: Choice) -> Choice:
        """This choice, with a number for each value that only the earlier one has. A numeric one needs none."""
        known = sorted([*zip(earlier.values, range(earlier.size), strict=True), *earlier.withdrawn], key=itemgetter(1))
        withdrawn: list[tuple[Any, float]] = []
        position = -1  # of the latest value that is still listed
        for value, _ in [] if self.numeric else known:
            if (listed := self._position(value)) is not None:
                position = listed
            else:
                withdrawn.append((value, position + 0.5 if self.ordered else self.size + len(withdrawn)))
        return attrs.evolve(self, withdrawn=tuple(withdrawn)) if withdrawn or self.withdrawn else self

    @cached_property
    def _withdrawn_entries(self) -> dict[Hashable, tuple[Any, float]]:
        return {_identity(entry[0]): entry for entry in self.withdrawn}

    @cached_property
    def numeric(self) -> bool:
        """Whether the choices are modelled by value, rather than by position."""
        return self.ordered and all(map(is_number, self.values))

    @property
    def size(self) -> int:
        """How many values there are."""
        return len(self.values)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(np.array(self.values if self.numeric else range(self.size), dtype=float))

    def levels(self) -> Array:
        """Every choice's number, in rising order."""
        return self._sorted

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number."""
        return self._sorted[0], self._sorted[-1]

    @cached_property
    def log(self) -> bool:  # type: ignore[override]
        """Whether its numbers are modelled on a log scale."""
        return self.numeric and spans_decades(self._sorted)

    @cached_property
    def _knee(self) -> float:
        return knee(self._sorted)

    def _scaled(self, numbers: Array) -> Array:
        return np.arcsinh(numbers / self._knee) if self.log else numbers

    @cached_property
    def _span(self) -> tuple[float, float]:
        """Where the unit interval starts, and its width."""
        low, high = self._scaled(np.array(self.bounds))
        gap = (high - low) / (self.size - 1) if self.size > 1 else 1.0
        return low - gap / 2, high - low + gap

    def to_unit(self, numbers: Array) -> Array:
        """Numbers in the unit interval."""
        return (self._scaled(numbers) - self._span[0]) / self._span[1]

    def from_unit(self, unit: Array) -> Array:
        """The numbers of the nearest choices."""
        return self._sorted[np.searchsorted(self._borders, unit)]

    @cached_property
    def _borders(self) -> Array:
        """The unit values halfway between neighbouring choices."""
        units = self.to_unit(self._sorted)
        return (units[1:] + units[:-1]) / 2

    def nearest(self, numbers: Array) -> Array:
        """The numbers moved to those of the nearest choices."""
        midpoints = (self._sorted[1:] + self._sorted[:-1]) / 2
        return self._sorted[np.searchsorted(midpoints, numbers)]

    def quantile(self, uniform: Array) -> Array:
        """Turns uniform numbers into unit values at which each choice is equally likely."""
        ranks = np.minimum(uniform * self.size, self.size - 1).astype(int)
        return self.to_unit(self._sorted[ranks])

    def value(self, number: float) -> Any:
        """The choice that a number stands for."""
        return self.values[self._positions[_identity(float(number))] if self.numeric else int(number)]

    def number(self, value: Any) -> float:
        """NaN stands for a value that was never on the list."""
        if self.numeric and is_number(value):
            return float(value)
        if (position := self._position(value)) is not None:
            return position
        return self._withdrawn_entries.get(_identity(value), (value, math.nan))[1]

    def accept(self, value: Any, name: str) -> tuple[Any, bool]:
        """A told value as it is listed, and whether it could have been suggested."""
        value = plain(value)
        if (position := self._position(value)) is not None:
            return self.values[position], True
        if self.numeric and is_number(value):
            return finite(value, f"Parameter {name!r}"), False
        if entry := self._withdrawn_entries.get(_identity(value)):
            return entry[0], False
        raise self._unknown(value, name)

    def _unknown(self, value: Any, name: str) -> InvalidValue:
        by_text = {str(listed).casefold(): listed for listed in self.values}
        close = get_close_matches(str(value).casefold(), by_text, n=1, cutoff=MISSPELT)
        hint = f" Did you mean {by_text[close[0]]!r}?" if close else ""
        known = ", ".join(f"{listed!r:.80}" for listed in self.values[:MAX_LISTED])
        more = ", ..." if self.size > MAX_LISTED else ""
        return InvalidValue(
            f"Unknown {name!r} choice {value!r:.80}.{hint} Known: {known}{more}. If it is new, add it to the "
            "parameter's values, and give the study that space (`asktell init`, or Optimizer(space, storage=...))."
        )
