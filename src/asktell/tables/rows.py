"""What the rows of a sheet say."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import pandas as pd

from asktell.definition import Definition
from asktell.errors import InvalidValue, unknown
from asktell.sheets.cells import fold, is_blank, readings
from asktell.sheets.read import Sheet
from asktell.space.parameters import Choice
from asktell.tables.columns import Columns, spellings
from asktell.values import number, plain, whole

STATUSES = {
    **dict.fromkeys(["pending", "complete", "completed", "done", "ok"], ""),  # the result cells decide
    **dict.fromkeys(["failed", "fail"], "failed"),
    **dict.fromkeys(["discarded", "discard"], "discarded"),
}


@attrs.define
class Row:
    number: int
    id: int | None = None
    status: str = ""
    reason: str = ""
    params: dict[str, Any] = attrs.Factory(dict)
    outcomes: dict[str, float] = attrs.Factory(dict)
    sem: dict[str, float] = attrs.Factory(dict)
    notes: dict[str, Any] = attrs.Factory(dict)


class RowReader:
    def __init__(self, definition: Definition, columns: Columns, sheet: Sheet) -> None:
        self._space, self._columns, self._sheet = definition.space, columns, sheet
        self._outcomes = {column: name for name, column in columns.outcomes.items()}
        self._sem = {column: name for name, column in columns.sem.items()}
        self._choices = {
            name: list(zip(spellings(parameter), parameter.values, strict=True))
            for name, parameter in self._space.by_name.items()
            if isinstance(parameter, Choice)
        }
        self._seen: dict[tuple[str, str], Any] = {}

    def __iter__(self) -> Iterator[Row]:
        frame = self._sheet.frame.astype(object)
        for position, cells in zip(frame.index, frame.to_numpy().tolist(), strict=True):
            row = Row(position)
            for column, cell in zip(frame.columns, map(plain, cells), strict=True):
                try:
                    if not is_blank(cell) and pd.isna(cell) is not True:
                        self._read(row, column, cell)
                    elif cell is None and (repr(None), None) in self._choices.get(column, ()) and self._sheet.in_memory:
                        row.params[column] = None
                except InvalidValue as error:
                    raise self._sheet.error(position, column, error) from None
            yield row

    def _read(self, row: Row, column: str, cell: Any) -> None:
        if column in self._choices:
            key = column, repr(cell)
            row.params[column] = (
                self._seen[key] if key in self._seen else self._seen.setdefault(key, self._choice(column, cell))
            )
        elif column in self._space.by_name:
            row.params[column] = self._space.by_name[column].accept(self._number(column, cell), column)[0]
        elif column in self._outcomes:
            if fold(cell) in ("failed", "fail"):
                row.status = "failed"
            else:
                row.outcomes[self._outcomes[column]] = self._number(column, cell)
        elif column in self._sem:
            row.sem[self._sem[column]] = self._number(column, cell)
        elif column == self._columns.id:
            row.id = whole(self._number(column, cell), "An id")
        elif column == self._columns.status:
            if fold(cell) not in STATUSES:
                raise unknown("status", cell, ["pending", "complete", "failed", "discarded"])
            row.status = STATUSES[fold(cell)] or row.status
        elif column == self._columns.reason:
            row.reason = str(cell)
        else:
            storable = isinstance(cell, str | int | list | dict) or (isinstance(cell, float) and math.isfinite(cell))
            row.notes[column] = cell if storable else str(cell)

    def _number(self, column: str, cell: Any) -> float:
        return self._sheet.number(cell, column) if isinstance(cell, str) else number(cell, "The cell")

    def _choice(self, column: str, cell: Any) -> Any:
        """The value that is spelt exactly so; else but for case and spaces; else the one with that number."""
        options = self._choices[column]
        for spell in (str, lambda text: str(text).strip(), fold):
            matches = [value for spelling, value in options if spell(spelling) == spell(cell)]
            if len(matches) == 1:
                return matches[0]
        if not isinstance(cell, bool) and readings(str(cell)):
            numbers = list(readings(cell).values()) if isinstance(cell, str) else [cell]
            matches = [value for spelling, value in options if readings(str(spelling)).get(".") in numbers]
            if len(matches) == 1:
                return matches[0]
            cell = self._number(column, cell)
        return self._space.by_name[column].accept(cell, column)[0]
