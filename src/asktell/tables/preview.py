"""A dry run of telling a table."""

from typing import Any

import attrs

from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.tables.formats.findings import describe
from asktell.tables.importing import Plan
from asktell.tables.reading import read_table
from asktell.tables.rows import Row


@attrs.frozen
class Reading:
    """How one row is read.

    Attributes:
        sheet: The file or tab.
        row: Its number there.
        effect: "new", "told", "changed", "no change", "no result" or "refused".
        id: That of the trial which it stands for, or would become; or None.
        status: What that trial's would be.
        params: Its values, by the study's names; and so `outcomes` and `notes`.
    """

    sheet: str
    row: int
    effect: str
    id: int | None
    status: str
    params: dict[str, Any]
    outcomes: dict[str, Any]
    notes: dict[str, Any]


@attrs.frozen
class Preview:
    """What telling a table would do.

    Attributes:
        rows: How each is read.
        faults: The error that would refuse the whole table, or "".
        warnings: What would be warned of, or "".
    """

    rows: list[Reading]
    faults: str
    warnings: str


def preview(study: Study, source: Any, correct: bool) -> Preview:
    """Reads a DataFrame or file as `tell_table` does."""
    table = read_table(study, source)
    with study.reading():
        plan = Plan(study, table, study.next_id, correct)
        refused = {(fault.source, fault.row) for fault in plan.faults}
        readings = [_reading(study, plan, row, (row.sheet.source, row.number) in refused) for row in table.rows]
    return Preview(readings, describe(plan.faults), describe(plan.remarks))


def _reading(study: Study, plan: Plan, row: Row, is_refused: bool) -> Reading:
    matched = plan.matched.get(row)
    if is_refused or matched is None:
        effect = "refused" if is_refused or row.has_result else "no result"
        return Reading(row.sheet.source, row.number, effect, row.id, row.status, row.params, row.outcomes, row.notes)
    trial = plan.changed.get(matched.id, matched)
    effect = _effect(study.trials.get(trial.id), trial)
    return Reading(
        row.sheet.source, row.number, effect, trial.id, trial.status, trial.params, trial.outcomes, row.notes
    )


def _effect(old: Trial | None, new: Trial) -> str:
    if old is None:
        return "new"
    if old == new:
        return "no result" if new.status == "pending" else "no change"
    return "told" if old.status == "pending" != new.status else "changed"
