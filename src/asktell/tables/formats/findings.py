"""Gathering what is wrong with a sheet, so that its author hears all of it at once."""

from collections import defaultdict
from typing import Any, NamedTuple

from asktell.errors import InvalidValue

MAX_LINES = 100  # more than anyone mends in one go
MAX_ROWS_NAMED = 20  # on one line; beyond it the whole column is at fault


class Finding(NamedTuple):
    """Something to say about a sheet, or about one of its rows or cells."""

    source: str
    row: int | None
    column: str | None
    cause: str


def describe(findings: list[Finding]) -> str:
    """A line for each finding, from the top of the sheet. Rows with the same finding share a line."""
    rows_by_finding: dict[Finding, list[Any]] = defaultdict(list)
    for finding in sorted(dict.fromkeys(findings), key=lambda finding: (finding.source, finding.row or 0)):
        rows_by_finding[finding._replace(row=None)].append(finding.row)
    lines = [_line(finding, rows) for finding, rows in rows_by_finding.items()]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [f"And {len(lines) - MAX_LINES:,} more."]
    return "\n".join(lines)


def refuse(faults: list[Finding]) -> None:
    """Raises one error with all the faults, if there are any."""
    if faults:
        raise InvalidValue(describe(faults))


def _line(finding: Finding, rows: list[Any]) -> str:
    place = [finding.source]
    if rows != [None]:
        named = ", ".join(map(str, rows[:MAX_ROWS_NAMED]))
        more = f" and {len(rows) - MAX_ROWS_NAMED:,} more" if len(rows) > MAX_ROWS_NAMED else ""
        place.append(f"row {named}" if len(rows) == 1 else f"rows {named}{more}")
    if finding.column is not None:
        place.append(f"column {finding.column!r}")
    return f"{', '.join(place)}: {finding.cause}"
