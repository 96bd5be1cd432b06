"""Finding the tables in a file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from asktell.errors import InvalidType, InvalidValue
from asktell.tables.formats.cells import fold, legible
from asktell.tables.formats.csv_file import hides_rows, read_csv
from asktell.tables.formats.findings import Finding
from asktell.tables.formats.grid import Grid, Header, find_header
from asktell.values import FrozenDict

IN_MEMORY = "The table"


@attrs.define
class Sheet:
    """One table.

    Attributes:
        source: What a message calls it.
        frame: The cells. The index holds each row's number, as its author sees it.
        separator: What stood between the cells, if they come from CSV.
        faults: What is wrong with its shape. They matter only if the sheet is used.
        extras: What else of its author's stands in the file, such as "formulas".
    """

    source: str
    frame: pd.DataFrame
    separator: str | None = None
    faults: list[Finding] = attrs.Factory(list)
    extras: list[str] = attrs.Factory(list)

    @property
    def in_memory(self) -> bool:
        """Whether it was given as a DataFrame."""
        return self.source == IN_MEMORY

    def finding(self, row: Any, column: str | None, cause: object) -> Finding:
        """Something to say about a cell, a row (no column) or the sheet (neither)."""
        return Finding(self.source, row, column, str(cause))

    def missing(self, names: Iterable[str], known: Iterable[str] = ()) -> list[Finding]:
        """A fault for each of the columns that it lacks. The `known` columns cannot be the ones meant."""
        others = {fold(name): name for name in self.frame.columns.difference(list(known), sort=False)}
        faults = []
        for name in names:
            if name not in self.frame:
                close = get_close_matches(fold(name), others, n=1)
                remedy = f"If it is {others[close[0]]!r}, rename that." if close else "Add it, or rename another."
                cause = f"The column {name!r} is missing. {remedy} The header has {list(self.frame)!s:.300}."
                faults.append(self.finding(None, None, cause))
        return faults

    def hides_rows(self, cell: Any) -> bool:
        """Whether stray quotes have made one cell of several rows."""
        if self.separator is None or not isinstance(cell, str):
            return False
        return hides_rows(cell, self.separator, self.frame.shape[1])


def read_sheets(table: Any, expected: Sequence[str], aliases: Mapping[str, str] = FrozenDict()) -> list[Sheet]:
    """The tables of a DataFrame or file, the likeliest first. Columns spelt much like `expected` get those names.

    So do those spelt much like one of their `aliases`.
    """
    names = {**aliases, **{name: name for name in expected}}
    expected = list(names)
    if isinstance(table, pd.DataFrame):
        indexed = [name for name in table.index.names if name in expected and name not in table]
        unindexed = table.reset_index(indexed) if indexed else table
        numbered = unindexed.set_axis(range(1, len(table) + 1))
        return [_named(Sheet(IN_MEMORY, numbered), names)]
    if not isinstance(table, str | os.PathLike):
        raise InvalidType(f"Expected a DataFrame, or the path of a CSV or xlsx file, not {table!r:.80}.")
    path = Path(table).expanduser()
    found = [(grid, find_header(grid.rows, expected)) for grid in _grids(path, expected)]
    found.sort(key=lambda pair: pair[1].merit, reverse=True)
    if not (found and found[0][1].width):
        raise InvalidValue(f"{path} is empty. It needs a header row, and a row per experiment.")
    return [_named(_below(header, grid), names) for grid, header in found if any(map(_is_filled, grid.rows))]


def unread(sheets: Iterable[Sheet]) -> list[Finding]:
    """A remark on each tab that was passed over."""
    cause = "This tab was not read. If it should be, give it the columns of the one that was."
    return [sheet.finding(None, None, cause) for sheet in sheets]


def _grids(path: Path, expected: Sequence[str]) -> list[Grid]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InvalidValue(f"Cannot read {path.suffix} files. Save {path.name} as xlsx or CSV.")
    if suffix not in (".xlsx", ".xlsm"):
        return [read_csv(path, expected)]
    from asktell.tables.formats.workbook import read_workbook

    return read_workbook(path)


def _is_filled(cells: Iterable[Any]) -> bool:
    return any(cell is not None for cell in cells)


def _below(header: Header, grid: Grid) -> Sheet:
    """The table under the header, without empty rows and repeats of the header."""
    labels = grid.rows[header.row]
    names = {column: label for column, label in enumerate(labels) if label is not None}
    body = {number: row for number, row in enumerate(grid.rows, 1) if number > header.row + 1 and row != labels}
    for (index, column), value in grid.merged_across.items():
        if index + 1 in body and column in names:
            body[index + 1][column] = value

    overlong = [number for number, row in body.items() if grid.separator and any(row[len(labels) :])]
    for number in overlong:
        del body[number]
    cause = f"It has more cells than the header. Quote any text or number that holds a {grid.separator!r}."
    faults = [Finding(grid.source, number, None, cause) for number in overlong]

    width = max(map(len, [labels, *body.values()]))
    padded = [row if len(row) == width else row + [None] * (width - len(row)) for row in body.values()]
    frame = pd.DataFrame(padded, index=list(body), columns=range(width), dtype=object).dropna(how="all")
    extras = list(grid.extras)
    if any(map(_is_filled, grid.rows[: header.row])):
        extras.append("text above the header")
    for column in frame:
        if column in names or frame[column].isna().all():
            continue
        if column > 0 or not _numbers_the_rows(frame[column]):
            names[column] = f"column {column + 1}"
        elif list(map(str, frame[column])) != list(map(str, range(len(frame)))):
            extras.append("a first column without a name")
    kept = sorted(names)
    frame = frame[kept].set_axis([names[column] for column in kept], axis=1)
    return Sheet(grid.source, frame, grid.separator, faults, extras)


def _numbers_the_rows(column: pd.Series) -> bool:
    """Whether it may be the row numbers that pandas and R write first, under no name."""
    return all(str(cell).strip().isdecimal() for cell in column.dropna())


def _named(sheet: Sheet, expected: Mapping[str, str]) -> Sheet:
    """The sheet with its columns under the names that they are expected to stand for, and each only once."""
    by_folded = {fold(legible(header)): name for header, name in reversed(list(expected.items()))}
    names = pd.Index(
        [expected[name] if name in expected else by_folded.get(fold(name), str(name).strip()) for name in sheet.frame],
        dtype=object,
    )
    repeated = names.duplicated()
    causes = [f"It has the column {name!r} twice. Rename or remove one." for name in names[repeated]]
    return attrs.evolve(
        sheet,
        frame=sheet.frame.set_axis(names, axis=1).loc[:, ~repeated],
        faults=[*sheet.faults, *(sheet.finding(None, None, cause) for cause in causes)],
    )
