"""Reading a number in the light of the numbers around it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from asktell.errors import InvalidValue
from asktell.tables.formats.cells import Percentage, Uncalculated, readings
from asktell.tables.formats.read import Sheet
from asktell.values import number

SAMPLE_ROWS = 10_000  # enough to show a column's decimal mark


class NotANumber(InvalidValue):
    """A cell holds text where a number belongs."""


class NumberReader:
    """Reads the cells of a sheet's numeric columns.

    Args:
        sheet: The sheet.
        known: For each numeric column, the values that it is known to have had or to allow.
    """

    def __init__(self, sheet: Sheet, known: Mapping[str, Sequence[float]]) -> None:
        self._sheet = sheet
        self._known = {column: values for column, values in known.items() if column in sheet.frame}
        self._marks: dict[str, set[str]] = {}
        self._fractional: dict[str, bool] = {}

    def read(self, cell: Any, column: str) -> float:
        """The number that the cell's author sees: 85% is 85."""
        value = self._shown(cell, column)
        if _is_percentage(cell) and value and self._holds_fractions(column):
            raise InvalidValue(
                f"{cell} could be {value:g} or, as this column's other values are fractions, {value / 100:g}. "
                "Write one of them, in a cell that is not formatted as a percentage."
            )
        return value

    def _shown(self, cell: Any, column: str) -> float:
        if isinstance(cell, Uncalculated):
            raise InvalidValue(cell.cause)
        if isinstance(cell, Percentage):
            return cell.shown
        if not isinstance(cell, str):
            return number(cell, "The cell")
        found = readings(digits(cell))
        if not found:
            raise NotANumber(f"{cell!r:.80} is not a number. Write digits only, without units or comments.")
        values = list(found.values())
        if len(set(values)) == 1 or math.isnan(values[0]):
            return values[0]
        marks = self._marks_around(cell, column)
        if len(marks) == 1:
            return found[next(iter(marks))]
        small, large = sorted(values, key=abs)
        raise InvalidValue(f"{cell!r} could be {small:g} or {large:.0f}. Write {digits(cell)}0 or {large:.0f}.")

    def _marks_around(self, text: str, column: str) -> set[str]:
        """The decimal marks that settle a text such as 1,234: its column's or, failing that, the sheet's."""
        if marks := self._column_marks(column):
            return marks
        marks = set().union(*map(self._column_marks, self._known))
        if "," in text or self._sheet.separator not in (",", None):
            return marks & set(text)  # a column typed by hand need not group as the others do
        return marks or {"."}

    def _column_marks(self, column: str) -> set[str]:
        if column not in self._marks:
            self._marks[column] = _decimal_marks(self._sheet.frame[column].head(SAMPLE_ROWS))
        return self._marks[column]

    def _holds_fractions(self, column: str) -> bool:
        """Whether the column has other values than its percentages, and all of them lie within 1 of zero."""
        if column not in self._fractional:
            percentages: set[float] = set()
            others = set(self._known.get(column, ()))
            for cell in self._sheet.frame[column].dropna():
                with suppress(InvalidValue):  # it is reported when its own turn comes
                    (percentages if _is_percentage(cell) else others).add(self._shown(cell, column))
            sizes = [abs(value) for value in others - percentages if math.isfinite(value)]
            self._fractional[column] = 0 < max(sizes, default=0) <= 1
        return self._fractional[column]


def digits(text: str) -> str:
    """The text without its percent sign."""
    return text.strip().removesuffix("%")


def _is_percentage(cell: Any) -> bool:
    return isinstance(cell, Percentage) or (isinstance(cell, str) and cell.rstrip().endswith("%"))


def _decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    texts = {digits(cell) for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)}
    return {next(iter(found)) for found in map(readings, texts) if len(found) == 1}
