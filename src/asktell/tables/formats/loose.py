"""Tables that were made for another purpose, from which what can be used is taken."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from asktell.errors import InvalidValue, warn
from asktell.tables.formats.cells import fold, is_blank, readings
from asktell.tables.formats.findings import Finding, describe, refuse
from asktell.tables.formats.numbers import NumberReader, digits
from asktell.tables.formats.read import Sheet, read_sheets
from asktell.values import Array, FrozenDict, is_number, plain

MAX_NAMED = 10  # values that an error lists
STARTS_AS_NUMBER = re.compile(r"[\s(\[<>~+-]*\.?\d")  # as "3 mm" and "(0.21)" do, and a name or a SMILES does not


def first_sheet(table: Any, expected: Sequence[str], aliases: Mapping[str, str] = FrozenDict()) -> Sheet:
    """The likeliest table of a DataFrame or file, if its shape is sound."""
    sheet = read_sheets(table, expected, aliases)[0]
    refuse(sheet.faults)
    return sheet


def _looks_numeric(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(readings(digits(cell)))


def numbers(reader: NumberReader, sheet: Sheet, name: str) -> Array:
    """A column as numbers, with NaN for blanks, text and infinity. A cell that could be two numbers is refused."""
    column = sheet.frame[name]
    if column.infer_objects().dtype.kind in "iufb":
        values = column.infer_objects().to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    values = np.full(len(column), np.nan)
    for i, (row, cell) in enumerate(column.items()):
        if pd.isna(cell) is not True and _looks_numeric(cell):
            try:
                values[i] = float(cell) if isinstance(plain(cell), bool) else reader.read(cell, name)
            except InvalidValue as error:
                refuse([sheet.finding(row, name, error)] if isinstance(cell, str) else [])
    return np.where(np.isfinite(values), values, np.nan)


def unread_cells(sheet: Sheet, name: str, values: Array) -> list[Finding]:
    """A finding for each filled cell that `numbers` has made nothing of."""
    cells = sheet.frame[name][np.isnan(values)].dropna()
    cause = "is not a number. Write digits only, without units or comments."
    return [sheet.finding(row, name, f"{str(cell)!r:.80} {cause}") for row, cell in cells.items() if not is_blank(cell)]


def spelling(value: Any) -> Any:
    """Equal for a value and the cells that stand for it."""
    value = plain(value)
    with suppress(KeyError):
        return float(value) if is_number(value) and math.isfinite(value) else readings(str(value))["."]
    return fold(value)


def descriptor_columns(table: Any, values: Sequence[Any]) -> list[Array]:
    """A table whose first column names these values, as numeric columns in their order.

    Text that sorts them into classes becomes indicators. Text that is different for each says nothing.
    """
    if isinstance(table, pd.DataFrame) and (table.index.name is not None or table.index.dtype.kind not in "iu"):
        table = table.drop(columns=list(table.index.names), errors="ignore").reset_index()
    sheet = first_sheet(table, [])
    sheet.frame = sheet.frame.iloc[_rows_of(sheet, values)]
    names = list(sheet.frame.columns[1:])
    reader = NumberReader(sheet, dict.fromkeys(names, ()))
    columns = []
    unread: list[Finding] = []
    for name in names:
        measured = numbers(reader, sheet, name)
        labels = sheet.frame[name]
        if any(STARTS_AS_NUMBER.match(str(cell)) for cell in labels[np.isnan(measured)].dropna()):
            unread += unread_cells(sheet, name, measured)[:1]
        if 2 * np.isfinite(measured).sum() >= labels.notna().sum():
            columns.append(measured)
            continue
        classes = labels.dropna().map(fold)
        for label in classes[classes.duplicated()].unique():
            columns.append((classes == label).astype(float).reindex(labels.index).to_numpy())
    if unread:
        warn(f"Some descriptors were not read as numbers:\n{describe(unread[:MAX_NAMED])}")
    if not any(np.fmax.reduce(column) > np.fmin.reduce(column) for column in columns):
        warn(f"{sheet.source} has no column in which the choices differ, so they are told apart by name only.")
        return []
    return columns


def _rows_of(sheet: Sheet, values: Sequence[Any]) -> list[int]:
    """The position of each value's one row. An exact spelling comes first, as Co is not CO."""
    exact: dict[Any, list[int]] = {}
    alike: dict[Any, list[int]] = {}
    for position, cell in enumerate(sheet.frame.iloc[:, 0]):
        exact.setdefault("None" if pd.isna(cell) is True else str(cell).strip(), []).append(position)
        alike.setdefault(spelling(cell), []).append(position)
    found = [exact.get(str(value)) or alike.get(spelling(value), []) for value in values]
    for wrong, problem in ((lambda rows: not rows, "no row"), (lambda rows: len(rows) > 1, "several rows")):
        if named := [value for value, rows in zip(values, found, strict=True) if wrong(rows)]:
            raise InvalidValue(
                f"The descriptors have {problem} for {', '.join(map(repr, named[:MAX_NAMED]))}. The first column, "
                f"{sheet.frame.columns[0]!r}, must name each choice once."
            )
    return [rows[0] for rows in found]
