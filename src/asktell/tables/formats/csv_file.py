"""The cells of a CSV file."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from asktell.errors import InvalidValue
from asktell.tables.formats.cells import readings, unescape
from asktell.tables.formats.files import MAX_BYTES, read_text
from asktell.tables.formats.grid import HEADER_WITHIN, Grid, find_header

SEPARATORS = ",;\t|"
UNCLOSED_QUOTE = "A quote opens here and is not closed, which hides the rows below. Close it or remove it."


def read_csv(path: Path, expected: Sequence[str]) -> Grid:
    """The file's cells, split at the separator that gives the best header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # by default it refuses a long note
    # With a blank line after it, a quote left open in the last row runs over a line's end like any other.
    lines = io.StringIO(read_text(path) + "\n\n", newline="").readlines()
    separator = max(SEPARATORS, key=lambda separator: _merit(lines, separator, expected))
    reader = _reader(lines, separator)
    rows: list[list[Any]] = []
    start = 0
    for row in reader:
        if reader.line_num > start + 1 and not _is_well_quoted(lines[start : reader.line_num], separator):
            raise InvalidValue(f"{path}, row {len(rows) + 1}: {UNCLOSED_QUOTE}")
        rows.append([unescape(cell) if cell.strip() else None for cell in row])
        start = reader.line_num
    return Grid(str(path), rows, separator)


def hides_rows(text: str, separator: str, width: int) -> bool:
    """Whether a cell's later lines are rows of the table, which two stray quotes have enclosed."""
    later = [line.split(separator) for line in text.splitlines()[1:]]
    return any(len(cells) == width > 1 and any(map(readings, cells)) for cells in later)


def _reader(lines: Sequence[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=strict)


def _merit(lines: Sequence[str], separator: str, expected: Sequence[str]) -> tuple[int, int]:
    """How many expected names the header has, and how many rows are as wide as it."""
    rows = list(islice(_reader(lines, separator), HEADER_WITHIN))
    header = find_header(rows, expected)
    if not header.width or rows[header.row][0].isdecimal():
        return header.matches, -1  # it has split a number at its decimal comma
    if header.width == 1:
        return header.matches, 0
    return header.matches, sum(len(row) == len(rows[header.row]) for row in rows[header.row :])


def _is_well_quoted(lines: Sequence[str], separator: str) -> bool:
    try:
        list(_reader(lines, separator, strict=True))
    except csv.Error:
        return False
    return True
