"""The rows of a file or DataFrame, in a study's terms."""

from difflib import get_close_matches
from typing import Any

import attrs

from asktell.study.definition import Definition
from asktell.study.study import Study
from asktell.tables.columns import Columns
from asktell.tables.formats.cells import fold
from asktell.tables.formats.findings import Finding
from asktell.tables.formats.read import Sheet, read_sheets
from asktell.tables.rows import STATUSES, Row, RowReader

MISSPELT = 0.8  # the likeness of "ligant" to "ligand"; unrelated names stay well below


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
    tabs = read_sheets(source, columns.names)
    sheets = [tab for tab in tabs if _holds_results(tab, definition, columns)] or tabs[:1]
    other_tabs = [tab for tab in tabs if not any(tab is sheet for sheet in sheets)]
    rows = [row for sheet in sheets for row in RowReader(definition, trials, columns, sheet).rows()]

    faults = [fault for row in rows for fault in row.faults]
    complete = {trial.id for trial in trials if trial.status == "complete"}
    for sheet in sheets:
        faults += sheet.faults
        needed = [columns.outcomes[name] for name in definition.outcomes]
        only_fills_gaps = all(row.id in complete for row in rows) and any(column in sheet.frame for column in needed)
        faults += [] if only_fills_gaps else sheet.missing(needed, known=columns.names)
        faults += _misspelt_columns(sheet, definition, columns)
    # Without ids, a copy or a summary on another tab would pass for more experiments.
    if len(sheets) > 1 and not all(columns.id in sheet.frame for sheet in sheets):
        cause = "Several tabs hold results, and not all have ids. Put the results on one tab, or tell a file for each."
        faults += [sheet.finding(None, None, cause) for sheet in sheets]
    return Table(columns, sheets, other_tabs, rows, faults)


def _holds_results(tab: Sheet, definition: Definition, columns: Columns) -> bool:
    frame = tab.frame
    if not any(name in frame for name in [columns.id, *definition.space.names]):
        return False
    results = [column for column in columns.outcomes.values() if column in frame]
    if results and columns.status in frame and any(STATUSES.get(fold(cell)) for cell in frame[columns.status]):
        return True
    return bool(frame[results].notna().to_numpy().any())


def _misspelt_columns(sheet: Sheet, definition: Definition, columns: Columns) -> list[Finding]:
    """Taken for a note, a misspelt column would silently drop an edit or a failure."""
    notes = set(columns.notes.values())
    others = {fold(name): name for name in sheet.frame if name in notes or name not in columns.names}
    faults = []
    for name in [*definition.space.names, columns.status]:
        if name in sheet.frame:
            continue
        with_unit = [other for other in others if other.startswith((f"{fold(name)} (", f"{fold(name)} ["))]
        if close := with_unit or get_close_matches(fold(name), others, n=1, cutoff=MISSPELT):
            faults.append(
                sheet.finding(None, None, f"It has a column {others[close[0]]!r} but no {name!r}. Rename it.")
            )
    return faults
