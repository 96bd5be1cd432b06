"""The cells of a CSV file or a workbook's tab, and where the table begins among them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

from asktell.tables.formats.cells import fold, is_blank, unescape

HEADER_WITHIN = 50  # rows from the top: more than any title takes


@attrs.frozen
class Grid:
    """Cells by row and column, with None for a blank one.

    Attributes:
        source: What a message calls it.
        rows: The cells.
        separator: What stood between them, if they come from CSV.
        merged_across: By row and column, the value of each cell that is merged with one to its left.
        extras: What else of its author's the file holds, such as "formulas".
    """

    source: str
    rows: list[list[Any]]
    separator: str | None = None
    merged_across: dict[tuple[int, int], Any] = attrs.Factory(dict)
    extras: list[str] = attrs.Factory(list)


class Header(NamedTuple):
    """A row that may be the header: how many expected names and how many cells it has, and its index."""

    matches: int
    width: int
    row: int

    @property
    def merit(self) -> tuple[int, int]:
        """The greater, the likelier."""
        return self.matches, self.width


def find_header(rows: Sequence[Sequence[Any]], expected: Sequence[str]) -> Header:
    """The first of the fullest rows among those with the most expected names."""
    wanted = set(map(fold, expected))
    headers = []
    for index, row in enumerate(rows[:HEADER_WITHIN]):
        names = [fold(unescape(str(cell))) for cell in row if not is_blank(cell)]
        if names:
            unnamed_index = is_blank(row[0])
            headers.append(Header(len(wanted.intersection(names)), len(names) + unnamed_index, index))
    if headers and not expected:
        # A stray cell must not make its row the header, so no row counts as wider than most.
        usual = Counter(header.width for header in reversed(headers)).most_common(1)[0][0]
        headers = [header._replace(width=min(header.width, usual)) for header in headers]
    return max(headers, key=lambda header: header.merit, default=Header(0, 0, 0))
