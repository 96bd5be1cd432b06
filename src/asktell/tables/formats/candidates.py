"""The table of a pool, with each column as numbers or as labels."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from asktell.errors import InvalidValue, warn
from asktell.tables.formats.cells import NOT_IN_XML, Percentage, Uncalculated, fold, readings
from asktell.tables.formats.csv_file import UNCLOSED_QUOTE
from asktell.tables.formats.findings import Finding, describe, refuse
from asktell.tables.formats.numbers import NumberReader, digits
from asktell.tables.formats.read import Sheet, read_sheets, unread
from asktell.values import normal_text

MAX_CELLS = 50_000_000  # 400 MB as floats
MAX_WHOLE = 2**52  # the bound of an Integer
FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)|#{3,}")


def read_candidates(table: Any, columns: Sequence[str] | None) -> pd.DataFrame:
    """The columns, or all of them. A DataFrame keeps its types; those of a file are worked out."""
    sheet, *other_tabs = read_sheets(table, list(columns or ()))
    names = list(sheet.frame.columns if columns is None else columns)
    faults = [*sheet.faults, *sheet.missing(names)]
    for other in other_tabs:
        if set(map(fold, names)) <= set(map(fold, other.frame)) and len(other.frame):
            cause = f"It has the columns of {sheet.source}. Put all the candidates on one tab, and remove the other."
            faults.append(other.finding(None, None, cause))
    if not 0 < len(sheet.frame) * len(names) <= MAX_CELLS:
        size = f"{len(sheet.frame):,} rows of {len(names)} columns"
        cause = f"A pool needs 1 to {MAX_CELLS:,} cells, but this one has {size}."
        refuse([*faults, sheet.finding(None, None, cause)])

    names = [name for name in names if name in sheet.frame]
    reader = _ColumnReader(sheet, names)
    typed = {name: reader.read(name) for name in names}
    refuse([*faults, *reader.faults, *_hidden_rows(sheet)])
    if other_tabs:
        warn(describe(unread(other_tabs)))
    return pd.DataFrame(typed)


class _ColumnReader:
    def __init__(self, sheet: Sheet, names: Sequence[str]) -> None:
        self._sheet = sheet
        self._numbers = NumberReader(sheet, dict.fromkeys(names, ()))
        self.faults: list[Finding] = []

    def read(self, name: str) -> pd.Series:
        column = self._sheet.frame[name]
        column = column.infer_objects() if self._sheet.in_memory else self._typed(name)
        blank = column.isna() | column.isin([np.inf, -np.inf])
        cause = "The cell is empty or not finite. Fill it in or remove the row."
        self.faults += [self._sheet.finding(row, name, cause) for row in column.index[blank]]
        return column if column.dtype.kind != "O" else _one_form_each(column)

    def _report(self, name: str, causes: dict[Any, object]) -> None:
        """A fault for each row that holds one of the cells."""
        column = self._sheet.frame[name]
        for row, cell in column[column.isin(list(causes))].items():
            self.faults.append(self._sheet.finding(row, name, causes[cell]))

    def _typed(self, name: str) -> pd.Series:
        column = self._sheet.frame[name]
        if (inferred := column.infer_objects()).dtype.kind in "iufb":
            return _narrowed(inferred) if inferred.dtype.kind == "f" else inferred
        distinct = column.dropna().unique()
        # The quick way, for a large file of plain numbers. Python would read the label 1_2 as 12.
        if self._sheet.separator == "," and "_" not in "".join(distinct):
            with suppress(ValueError):
                return _narrowed(column.astype(float))
        if unusable := {cell: cause for cell in distinct if (cause := _why_unusable(cell))}:
            self._report(name, dict(unusable))
            return column
        labels = [cell for cell in distinct if isinstance(cell, str) and not readings(digits(cell))]
        if len(labels) * 2 >= len(distinct):
            return self._labels(name, labels)
        return self._numeric(name)

    def _numeric(self, name: str) -> pd.Series:
        column = self._sheet.frame[name]
        numbers = {}
        causes: dict[Any, object] = {}
        for cell in column.dropna().unique():
            try:
                numbers[cell] = self._numbers.read(cell, name)
            except InvalidValue as error:
                causes[cell] = error
        self._report(name, causes)
        return column if causes else _narrowed(column.map(numbers).astype(float))

    def _labels(self, name: str, labels: Sequence[str]) -> pd.Series:
        column = self._sheet.frame[name]
        if name == self._sheet.frame.columns[0] and fold(column.iloc[-1]).rstrip(":") in ("total", "totals", "sum"):
            cause = "This looks like a row of totals. Remove it."
            self.faults.append(self._sheet.finding(column.index[-1], name, cause))
        first_spellings: dict[str, str] = {}
        causes: dict[Any, object] = {}
        for label in labels:
            first = first_spellings.setdefault(fold(label), label.strip())
            if normal_text(first) != normal_text(label.strip()):
                causes[label] = f"Is {label!r} the same as {first!r}? Spell them alike, or more differently."
        self._report(name, causes)
        return column.map(lambda cell: str(cell).strip() if isinstance(cell, str | Percentage) else cell)


def _why_unusable(cell: Any) -> str | None:
    """Why a cell is neither a number nor a label."""
    if isinstance(cell, Uncalculated):
        return cell.cause
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return "The cell is a date, time or duration. Write a plain number, such as minutes, or format it as text."
    if isinstance(cell, str) and FORMULA_ERROR.fullmatch(cell.strip()):
        return f"The cell shows the error {cell}. Mend it or remove the row."
    if isinstance(cell, str) and NOT_IN_XML.search(cell):
        return f"{cell!r:.80} holds a control character, which makes it a label of its own. Type it again."
    return None


def _hidden_rows(sheet: Sheet) -> list[Finding]:
    faults = []
    for name in sheet.frame if sheet.separator else ():
        cells = sheet.frame[name].dropna()
        if "\n" in "".join(cells):
            faults += [
                sheet.finding(row, name, UNCLOSED_QUOTE) for row, cell in cells.items() if sheet.hides_rows(cell)
            ]
    return faults


def _one_form_each(column: pd.Series) -> pd.Series:
    """Labels that differ only in their Unicode form all take the first one's."""
    first_forms: dict[str, str] = {}
    labels = [cell for cell in column.unique() if isinstance(cell, str)]
    forms = {label: first_forms.setdefault(normal_text(label), label) for label in labels}
    return column if len(first_forms) == len(labels) else column.map(lambda cell: forms.get(cell, cell))


def _narrowed(numbers: pd.Series) -> pd.Series:
    whole = (numbers % 1 == 0) & (numbers.abs() < MAX_WHOLE)
    return numbers.astype(int) if whole.all() else numbers
