"""Telling a whole table, or none of it."""

from collections.abc import Sequence
from typing import Any

import attrs

from asktell.errors import InvalidValue, warn
from asktell.study import transitions
from asktell.study.storage.base import Change
from asktell.study.study import Study
from asktell.study.trial import NOTHING, Trial
from asktell.tables.edits import Edit, is_on_record
from asktell.tables.formats.findings import Finding, describe, refuse
from asktell.tables.formats.read import Sheet, unread
from asktell.tables.matching import Matching
from asktell.tables.numbering import far_from_asked, likelihood_ratio
from asktell.tables.reading import Table, read_table
from asktell.tables.rows import OWN_NUMBERING, Row

BLANK = Trial(-1, NOTHING, imported=True)
# A sheet that looks like the study's own is doubted only on strong evidence: about two columns wholly unlike.
STRONG_EVIDENCE = 0.05
EVEN_ODDS = 0.99  # for any other sheet; just under the 1 of a sheet without parameters, against rounding error
UNLIKE_TRIALS = (
    f"The rows are nothing like the trials with these ids. Is it another study's sheet? {OWN_NUMBERING} "
    "If the trials were really run so, use --correct (correct=True) on a sheet with a status column, as `--out` writes."
)


class Plan:
    """What a table would do to a study. Making it changes nothing; make it while holding the study.

    Attributes:
        changed: The trials to save, by id.
        faults: Why the table must be refused.
        remarks: What to warn of once it is saved.
        matched: The trial that each row stands for, as it would be. A row with a fault or without a result has none.
        passed_over: The rows that hold something which the study will not.
    """

    def __init__(self, study: Study, table: Table, next_id: int, correct: bool) -> None:
        self._study = study
        self._columns = table.columns
        self._correct = correct
        self._named_ids: set[int] = set()
        self._revised: dict[int, Trial] = {}
        self.changed: dict[int, Trial] = {}
        self.matched: dict[Row, Trial] = {}
        self.faults = list(table.faults)
        self.remarks = unread(table.other_tabs)
        self.passed_over: list[Row] = []
        for sheet in table.sheets:
            self._add_numbered(sheet, [row for row in table.rows if row.sheet is sheet and row.id is not None])
        self._add_unnumbered([row for row in table.rows if row.id is None], next_id)

    def _edit(self, old: Trial, row: Row) -> Edit | None:
        """The row applied to the trial, or None if it has faults."""
        edit = Edit(self._study.definition, old, row, self._correct)
        self.faults += edit.faults
        return None if edit.faults or row.faults else edit

    def _add_numbered(self, sheet: Sheet, rows: Sequence[Row]) -> None:
        pairs = []
        for row in rows:
            assert row.id is not None
            try:
                pairs.append((row, self._study.find(row.id)))
            except InvalidValue as error:
                remedy = f"Clear the id to add the row as a new trial. {OWN_NUMBERING}"
                self.faults.append(row.finding(self._columns.id, f"{error} {remedy}"))
        if self._is_own_numbering(sheet, pairs):
            self.faults.append(sheet.finding(None, self._columns.id, UNLIKE_TRIALS))
            return
        for row, old in pairs:
            self._revise(old, row)
            if self._columns.status not in sheet.frame and old.status == "pending":
                self._remark_on_far_edits(old, row)

    def _remark_on_far_edits(self, old: Trial, row: Row) -> None:
        """A few rows with a numbering of their own can pass for the trials by luck."""
        for name in far_from_asked(self._study.definition.space, row, old):
            change = f"Trial {old.id} was asked with {old.params[name]!r}, and now has {row.params[name]!r}."
            self.remarks.append(row.finding(name, f"{change} Check that the row is that trial."))

    def _is_own_numbering(self, sheet: Sheet, pairs: Sequence[tuple[Row, Trial]]) -> bool:
        trusted = self._columns.status in sheet.frame or len(pairs) == 1
        if trusted and self._correct:
            return False
        ratio = likelihood_ratio(self._study.definition.space, pairs)
        return ratio < (STRONG_EVIDENCE if trusted else EVEN_ODDS)

    def _add_unnumbered(self, rows: Sequence[Row], next_id: int) -> None:
        self.passed_over += [row for row in rows if not row.has_result]  # an experiment that is only planned
        edits = [self._edit(BLANK, row) for row in rows if row.has_result or row.faults]
        self.passed_over += [edit.row for edit in edits if edit and edit.new.status == "pending"]
        drafts = [edit for edit in edits if edit and edit.new.status != "pending"]
        if not drafts:
            return
        study = self._study
        imports = [trial for trial in study.trials.values() if trial.imported and trial.id not in self._named_ids]
        matching = Matching(drafts, [[*study.replaced.get(trial.id, ()), trial] for trial in imports], self._correct)
        self.faults += matching.faults
        self.remarks += matching.remarks
        self.matched |= matching.superseded
        for row, old in matching.pairs:
            self._revise(old, row)
        for new_id, draft in enumerate(matching.new, next_id):
            self.changed[new_id] = attrs.evolve(draft.new, id=new_id, assumed=draft.row.assumed)
            self.matched[draft.row] = self.changed[new_id]
            self.remarks += draft.remarks

    def _revise(self, old: Trial, row: Row) -> None:
        self._named_ids.add(old.id)
        self.matched[row] = old
        if old.status != "pending" and not row.has_result:
            # The sheet is older than the result, so it may add notes but replaces nothing.
            added = {name: cell for name, cell in row.notes.items() if name not in old.notes}
            if row.reason or not is_on_record(row, old):
                self.passed_over.append(row)
            if not added:
                return
            row = Row(row.sheet, row.number, row.id, notes=added)
        if (edit := self._edit(old, row)) is None:
            return
        new = edit.new
        if (row.sem and not is_on_record(row, new)) or (row.outcomes and new.status == "pending"):
            self.passed_over.append(row)
        if new == old and not row.has_result:
            return
        if self._revised.setdefault(old.id, new) != new:
            cause = f"Trial {old.id} has two rows. Clear the id of a replicate."
            self.faults.append(row.finding(self._columns.id, cause))
        elif _replaces_result(old, new) and not self._correct:
            self.faults.append(_conflict(old, new, row))
        elif new != old:
            self.changed[old.id] = new
            self.remarks += edit.remarks


def _replaces_result(old: Trial, new: Trial) -> bool:
    if new.status == "discarded":
        new = attrs.evolve(new, status=old.status)  # withdrawing a result needs no correction
    if old.status == new.status == "stopped":  # finishing it needs none either, but rewriting its last report does
        old = attrs.evolve(old, status="complete")
        new = attrs.evolve(new, status="complete")
    return not transitions.keeps_result(old, new)


def _conflict(old: Trial, new: Trial, row: Row) -> Finding:
    before = {"status": old.status} | old.params | old.outcomes
    after = {"status": new.status} | new.params | new.outcomes
    column = next((name for name in reversed(after) if before.get(name) != after[name]), None)
    change = f"{before.get(column)!r} on record, but {after[column]!r} here" if column else "another sem"
    remedy = "To replace it, use --correct (correct=True)."
    if old.status == "stopped":
        remedy += " If the trial was finished after all, set its status to complete."
    return row.finding(column, f"Trial {old.id} has {change}. {remedy}")


def _decide(study: Study, change: Change, table: Table, correct: bool) -> Plan:
    """Puts the table's trials in the change, and touches nothing else."""
    plan = Plan(study, table, study.free_id(change), correct)
    refuse(plan.faults)
    change.entries += plan.changed.values()
    return plan


def tell_table(study: Study, source: Any, correct: bool) -> list[Trial]:
    """Saves every row of a DataFrame or file, or raises all its faults. Returns the trials that changed."""
    table = read_table(study, source)
    plan = study.write(lambda change: _decide(study, change, table, correct))
    if plan.remarks:
        warn(describe(plan.remarks))
    return [study.trials[trial_id] for trial_id in plan.changed]
