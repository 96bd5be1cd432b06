"""What one row makes of one trial."""

import json
import math
from collections.abc import Mapping
from typing import Any

import attrs

from asktell.errors import InvalidValue
from asktell.study import transitions
from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.tables.formats.cells import same_value
from asktell.tables.formats.csv_file import UNCLOSED_QUOTE
from asktell.tables.formats.findings import Finding
from asktell.tables.formats.write import is_copy
from asktell.tables.rows import Row
from asktell.values import FrozenDict, is_number, to_json

# The statuses that a row can give outright. Each comes with a reason.
MARKS = {"stopped": transitions.stopped, "failed": transitions.failed, "discarded": transitions.discarded}


class Edit:
    """A row applied to a trial. A cell that only repeats the record is no edit, whatever today's space allows.

    Attributes:
        old: The trial before.
        new: The trial as the row has it; of no use if there are faults.
        faults: Why the row cannot be applied.
        remarks: What to warn of, if it is.
    """

    def __init__(self, definition: Definition, old: Trial, row: Row, correct: bool) -> None:
        self._definition = definition
        self._correct = correct
        self.row = row
        self.old = old
        self.new = old
        self.faults: list[Finding] = []
        self.remarks: list[Finding] = []
        params = _differing(row.params, old.params)
        if row.faults:
            self._check_values(params)
            return
        if row.id is None or not self._repeats_result(params):
            self._place(params)
            self._finish()
        self._annotate()

    def _fault(self, column: str | None, cause: object) -> None:
        self.faults.append(self.row.finding(column, cause))

    def _remark(self, message: str) -> None:
        self.remarks.append(self.row.finding(None, message))

    def _status(self) -> str:
        """The row's. As with `tell`, the result that a trial was stopped at does not make it complete."""
        row = self.row
        is_last_report = self.old.status == "stopped" and not _differing(row.outcomes, self.old.outcomes)
        if is_last_report and not row.status and not row.says_complete:
            return "stopped"
        return row.status

    def _repeats_result(self, params: Mapping[str, Any]) -> bool:
        row = self.row
        old = self.old
        status = self._status() or ("complete" if row.outcomes else "pending")
        edited = [name for name, value in params.items() if name in old.params or not _is_nothing(value)]
        told = _differing(row.outcomes, old.outcomes) or _differing(row.sem, old.sem)
        return status == old.status and not edited and not told

    def _check_values(self, params: Mapping[str, Any]) -> None:
        for name, value in params.items():
            try:
                self._definition.space.by_name[name].accept(value, name)
            except InvalidValue as error:
                self._fault(name, error)

    def _place(self, params: Mapping[str, Any]) -> None:
        self._check_values(params)
        if self.faults:
            return
        try:
            self.new = transitions.placed(self._definition, self.old, params, report=self._remark)
        except InvalidValue as error:
            self._fault(None, error)
            return
        for name, value in self.row.params.items():
            if name not in self.new.params and not _is_nothing(value):
                when = self._definition.space.by_name[name].when
                condition = " and ".join(f"{parent!r} is one of {list(values)}" for parent, values in when.items())
                self._fault(name, f"It has a value only when {condition}. Clear the cell, or change that one.")

    def _finish(self) -> None:
        row = self.row
        old = self.old
        definition = self._definition
        told = _differing(row.outcomes, old.outcomes)
        outcomes = dict.fromkeys(definition.outcomes) | old.outcomes | told
        if any(math.isfinite(value) for value in row.outcomes.values()):  # beside a filled cell, NaN is a blank
            outcomes |= {name: old.outcomes.get(name) for name, value in told.items() if math.isnan(value)}
        has_objective = any(outcomes[name] is not None for name in definition.objectives)
        if row.outcomes and (has_objective or row.status) and not self.faults:
            sem = old.sem | _differing(row.sem, old.sem)
            try:
                self.new = transitions.with_result(self._definition, self.new, outcomes, sem or None)
            except InvalidValue as error:
                self._fault(None, error)
        elif row.status == "stopped" and old.status == "pending" and old.curve:
            _, last_report = old.curve[-1]
            self.new = transitions.with_result(definition, self.new, last_report)
        # An old sheet, told again, does not bring back a trial that has been discarded since.
        is_restated = self._correct and (row.says_complete or bool(row.status) or bool(told))
        stays_discarded = old.status == "discarded" and not is_restated
        if old.status == "discarded" and is_restated and row.status != "discarded":
            self._remark(f"Trial {old.id} had been discarded, and now counts again.")
        if status := "discarded" if stays_discarded else self._status():
            self.new = MARKS[status](self.new, old.reason if old.status == status else "")

    def _annotate(self) -> None:
        row = self.row
        notes = dict(row.notes)
        if row.reason and self.new.status not in MARKS:
            notes["reason"] = row.reason
        elif row.reason and not is_copy(row.reason, self.new.reason):
            self._check_quotes("reason", row.reason)
            self.new = attrs.evolve(self.new, reason=row.reason)
        notes = new_notes(notes, self.old)
        for name, value in notes.items():
            self._check_quotes(name, value)
        if notes:
            try:
                self.new = attrs.evolve(
                    self.new, notes=FrozenDict(self.old.notes | json.loads(to_json(notes, "A note")))
                )
            except InvalidValue as error:
                self._fault(None, error)

    def _check_quotes(self, column: str, cell: Any) -> None:
        if self.row.sheet.hides_rows(cell):
            self._fault(column, UNCLOSED_QUOTE)


def new_notes(notes: Mapping[str, Any], trial: Trial) -> dict[str, Any]:
    """The notes that the trial lacks, or has otherwise."""
    held = trial.notes
    return {name: cell for name, cell in notes.items() if name not in held or not is_copy(cell, held[name])}


def is_on_record(row: Row, trial: Trial) -> bool:
    """Whether the trial holds all the parameters, errors and notes of a row."""
    params = [value for name, value in _differing(row.params, trial.params).items() if not _is_nothing(value)]
    return not (params or _differing(row.sem, trial.sem) or new_notes(row.notes, trial))


def _differing(given: Mapping[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in given.items() if name not in recorded or not same_value(value, recorded[name])
    }


def _is_nothing(value: Any) -> bool:
    """Whether it is what people write for an ingredient that was left out."""
    return value is None or (is_number(value) and value == 0)
