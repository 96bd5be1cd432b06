"""What the rows of a sheet say."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import pandas as pd

from asktell.errors import InvalidValue, unknown
from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.tables.columns import Columns
from asktell.tables.formats.cells import Uncalculated, fold, is_blank, readings, same_value
from asktell.tables.formats.findings import Finding
from asktell.tables.formats.numbers import NotANumber, NumberReader, digits
from asktell.tables.formats.read import Sheet
from asktell.values import plain, whole

COMPLETE = ["complete", "completed", "done", "ok"]
STATUSES = {
    **dict.fromkeys(["pending", *COMPLETE], ""),  # the result cells decide
    **dict.fromkeys(["stopped", "stop"], "stopped"),
    **dict.fromkeys(["failed", "fail"], "failed"),
    **dict.fromkeys(["discarded", "discard"], "discarded"),
}
OWN_NUMBERING = "If the column is your own numbering, rename it; its rows then become new trials."


@attrs.define(eq=False)
class Row:
    """The filled cells of a row, by the study's names.

    Attributes:
        status: "stopped", "failed", "discarded", or "" where the results decide.
        says_complete: Whether its status cell says so, which tells a final result from a last report.
        assumed: The parameters that the sheet lacks, and that have their `earlier` values.
        faults: The cells that could not be read, and are left out.
    """

    sheet: Sheet
    number: int
    id: int | None = None
    status: str = ""
    says_complete: bool = False
    reason: str = ""
    params: dict[str, Any] = attrs.Factory(dict)
    outcomes: dict[str, float] = attrs.Factory(dict)
    sem: dict[str, float] = attrs.Factory(dict)
    notes: dict[str, Any] = attrs.Factory(dict)
    assumed: tuple[str, ...] = ()
    faults: list[Finding] = attrs.Factory(list)

    @property
    def has_result(self) -> bool:
        """Whether it says how the experiment ended."""
        return bool(self.outcomes or self.status)

    def finding(self, column: str | None, cause: object) -> Finding:
        """Something to say about the row, or one of its cells."""
        return self.sheet.finding(self.number, column, cause)


class RowReader:
    """Reads a sheet's cells as the values of a study."""

    def __init__(self, definition: Definition, trials: Sequence[Trial], columns: Columns, sheet: Sheet) -> None:
        self._parameters = definition.space.by_name
        self._columns = columns
        self._sheet = sheet
        self._outcomes = {column: name for name, column in columns.outcomes.items()}
        self._sem = {column: name for name, column in columns.sem.items()}
        self._notes = {column: name for name, column in columns.notes.items()}
        is_export = columns.started in sheet.frame or columns.finished in sheet.frame
        self._ignored = columns.times if is_export else []  # elsewhere, a "trial step" is the user's own
        for parts in columns.predicted.values():
            if parts["mean"] in sheet.frame:  # and elsewhere, so is a "yield low"
                self._ignored = [*self._ignored, *parts.values()]
        self._vocabulary = definition.vocabulary
        self._numbers = NumberReader(sheet, self._known_numbers(trials))
        self._chosen: dict[tuple[str, str], Any] = {}
        # In a DataFrame, a choice of None cannot be told from a missing value: pandas turns one into the other.
        self._none_if_missing = {
            name for name, options in columns.choices.items() if sheet.in_memory and (repr(None), None) in options
        }

    def rows(self) -> list[Row]:
        """Every row, those with faults included."""
        frame = self._sheet.frame.astype(object)
        names = list(frame.columns)
        rows = []
        for number, cells in zip(frame.index, frame.to_numpy().tolist(), strict=True):
            row = Row(self._sheet, number)
            for column, cell in zip(names, map(plain, cells), strict=True):
                try:
                    self._read(row, column, cell)
                except InvalidValue as error:
                    row.faults.append(row.finding(column, error))
            rows.append(row)
        return rows

    def _known_numbers(self, trials: Sequence[Trial]) -> dict[str, Sequence[float]]:
        known: dict[str, Sequence[float]] = {
            name: parameter.bounds for name, parameter in self._parameters.items() if parameter.numeric
        }
        for name, column in self._columns.outcomes.items():
            known[column] = [value for trial in trials if (value := trial.outcomes.get(name)) is not None]
            known[self._columns.sem[name]] = known[column]  # an error is on its result's scale
        return known

    def _read(self, row: Row, column: str, cell: Any) -> None:
        if pd.isna(cell) is True:
            if column in self._none_if_missing:
                row.params[column] = None
        elif is_blank(cell) or column in self._ignored:
            return
        elif column in self._columns.choices:
            row.params[column] = self._choice(column, cell)
        elif (meaning := self._meaning(column, cell)) is not None:
            self._read_mark(row, column, meaning)
        elif column in self._parameters:
            row.params[column] = self._numbers.read(cell, column)
        elif column in self._outcomes and STATUSES.get(fold(cell)) == "failed":
            row.status = row.status or "failed"
        elif column in self._outcomes:
            row.outcomes[self._outcomes[column]] = self._result(column, cell)
        elif column in self._sem:
            row.sem[self._sem[column]] = self._numbers.read(cell, column)
        elif column == self._columns.id:
            row.id = self._id(column, cell)
        elif column == self._columns.status:
            row.status = _status(cell) or row.status
            row.says_complete = fold(cell) in COMPLETE
        elif column == self._columns.reason:
            row.reason = str(cell)
        else:
            storable = isinstance(cell, str | int | list | dict) or (isinstance(cell, float) and math.isfinite(cell))
            row.notes[self._notes.get(column, column)] = cell if storable else str(cell)

    def _meaning(self, column: str, cell: Any) -> float | str | None:
        if column in self._parameters:
            return self._vocabulary.meaning(cell, column, is_result=False)
        name = self._outcomes.get(column) or self._sem.get(column)
        return None if name is None else self._vocabulary.meaning(cell, name, is_result=True)

    def _read_mark(self, row: Row, column: str, meaning: float | str) -> None:
        if meaning == "failed":
            row.status = row.status or "failed"
        elif meaning == "blank":
            return
        elif column in self._outcomes:
            row.outcomes[self._outcomes[column]] = float(meaning)
        elif column in self._parameters:
            row.params[column] = meaning

    def _result(self, column: str, cell: Any) -> float:
        try:
            return self._numbers.read(cell, column)
        except NotANumber as error:
            raise InvalidValue(f"{error} If it is a mark, say what it means under [sheets.marks].") from None

    def _id(self, column: str, cell: Any) -> int:
        try:
            return whole(self._numbers.read(cell, column), "An id")
        except InvalidValue:
            raise InvalidValue(f"{str(cell)!r:.80} is not the id of a trial. {OWN_NUMBERING}") from None

    def _choice(self, column: str, cell: Any) -> Any:
        key = (column, repr(cell))
        if key not in self._chosen:
            self._chosen[key] = self._find_choice(column, cell)
        return self._chosen[key]

    def _find_choice(self, column: str, cell: Any) -> Any:
        """The value that is spelt exactly so; else but for case and spaces; else the one with that number."""
        if isinstance(cell, Uncalculated):
            raise InvalidValue(cell.cause)
        options = self._columns.choices[column]
        if self._sheet.in_memory:  # a DataFrame can hold the value itself
            for _, value in options:
                if repr(value) == repr(cell):
                    return value
        for spell in (str, lambda text: str(text).strip(), fold):
            matches = [value for spelling, value in options if spell(spelling) == spell(cell)]
            if len(matches) == 1:
                return matches[0]
        text = str(cell)
        numbers = list(readings(digits(text)).values())
        if text.rstrip().endswith("%"):
            numbers += [number / 100 for number in numbers]
        matches = [
            value
            for spelling, value in options
            if any(same_value(number, readings(str(spelling)).get(".")) for number in numbers)
        ]
        if len(matches) == 1:
            return matches[0]
        if numbers:
            cell = self._numbers.read(cell, column)
        return self._parameters[column].accept(cell, column)[0]


def _status(cell: Any) -> str:
    if fold(cell) not in STATUSES:
        raise unknown("status", str(cell), ["pending", "complete", "stopped", "failed", "discarded"])
    return STATUSES[fold(cell)]
