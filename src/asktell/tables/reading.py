"""The rows of a file or DataFrame, in a study's terms."""

from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import attrs

from asktell.errors import InvalidValue
from asktell.space.space import Space
from asktell.study.definition import Definition
from asktell.study.study import Study
from asktell.tables.columns import Columns
from asktell.tables.formats.cells import fold
from asktell.tables.formats.findings import Finding
from asktell.tables.formats.read import Sheet, read_sheets
from asktell.tables.rows import STATUSES, Row, RowReader

MISSPELT = 0.8  # the likeness of "ligant" to "ligand"; unrelated names stay well below
OWN_HEADER = "To keep a header of your own, say what it means under [sheets.columns]."


@attrs.frozen
class Table:
    """What a file or DataFrame says.

    Attributes:
        columns: The study's columns.
        sheets: The tabs that were read.
        other_tabs: Those that were not.
        rows: The rows of the sheets.
        faults: All that is wrong with them, whatever the trials are.
    """

    columns: Columns
    sheets: list[Sheet]
    other_tabs: list[Sheet]
    rows: list[Row]
    faults: list[Finding]


def read_table(study: Study, source: Any) -> Table:
    """Reads every tab that holds results or, if none does, the likeliest."""
    trials = study.all()
    definition = study.definition
    columns = Columns(definition, trials)
    tabs = read_sheets(source, columns.names, _aliases(definition, columns))
    sheets = [tab for tab in tabs if _holds_results(tab, definition, columns)] or tabs[:1]
    other_tabs = [tab for tab in tabs if not any(tab is sheet for sheet in sheets)]
    rows = [row for sheet in sheets for row in RowReader(definition, trials, columns, sheet).rows()]
    for row in rows:
        if row.id is None:  # an asked trial has its own values
            earlier = {name: value for name, value in study.growth.earlier.items() if name not in row.sheet.frame}
            row.params = _with_earlier(definition.space, row.params, earlier)
            row.assumed = tuple(earlier)

    faults = [fault for row in rows for fault in row.faults]
    complete = {trial.id for trial in trials if trial.status == "complete"}
    for sheet in sheets:
        faults += sheet.faults
        results = {name: columns.outcomes[name] for name in definition.outcomes}
        only_fills_gaps = all(row.id in complete for row in rows) and any(c in sheet.frame for c in results.values())
        needed = [column for name, column in results.items() if name not in study.growth.outcomes]
        faults += [] if only_fills_gaps else _with_remedy(sheet.missing(needed, known=columns.names))
        faults += _misspelt_columns(sheet, definition, columns, study.growth.outcomes & set(definition.outcomes))
    # Without ids, a copy or a summary on another tab would pass for more experiments.
    if len(sheets) > 1 and not all(columns.id in sheet.frame for sheet in sheets):
        cause = "Several tabs hold results, and not all have ids. Put the results on one tab, or tell a file for each."
        faults += [sheet.finding(None, None, cause) for sheet in sheets]
    return Table(columns, sheets, other_tabs, rows, faults)


def _aliases(definition: Definition, columns: Columns) -> dict[str, str]:
    """By the user's header, our column."""
    own = {"id": columns.id, "status": columns.status, "reason": columns.reason} | columns.outcomes
    own |= {name: name for name in definition.space.names}
    return {header: own.get(name, name) for header, name in definition.vocabulary.columns.items()}


def _with_earlier(space: Space, params: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    with suppress(InvalidValue, TypeError, ValueError):  # a value that does not fit is reported in its own turn
        return space.with_earlier(params, earlier) if earlier else params
    return params


def _with_remedy(faults: list[Finding]) -> list[Finding]:
    return [fault._replace(cause=f"{fault.cause} {OWN_HEADER}") for fault in faults]


def _holds_results(tab: Sheet, definition: Definition, columns: Columns) -> bool:
    frame = tab.frame
    if not any(name in frame for name in [columns.id, *definition.space.names]):
        return False
    results = [column for column in columns.outcomes.values() if column in frame]
    if results and columns.status in frame and any(STATUSES.get(fold(cell)) for cell in frame[columns.status]):
        return True
    return bool(frame[results].notna().to_numpy().any())


def _misspelt_columns(sheet: Sheet, definition: Definition, columns: Columns, added: set[str]) -> list[Finding]:
    """Taken for a note, a misspelt column would silently drop an edit, a failure or an outcome that was `added`."""
    notes = set(columns.notes.values())
    others = {fold(name): name for name in sheet.frame if name in notes or name not in columns.names}
    faults = []
    for name in [*definition.space.names, *(columns.outcomes[name] for name in added), columns.status]:
        if name in sheet.frame:
            continue
        with_unit = [other for other in others if other.startswith((f"{fold(name)} (", f"{fold(name)} ["))]
        if close := with_unit or get_close_matches(fold(name), others, n=1, cutoff=MISSPELT):
            faults.append(
                sheet.finding(
                    None, None, f"It has a column {others[close[0]]!r} but no {name!r}. Rename it. {OWN_HEADER}"
                )
            )
    return faults
