"""Telling a whole table, or none of it."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import attrs

from asktell import results
from asktell.errors import InvalidValue
from asktell.sheets.cells import fold
from asktell.sheets.read import Sheet, read_sheet
from asktell.sheets.write import cell, check_writable
from asktell.study import Study
from asktell.tables.columns import Columns
from asktell.tables.rows import Row, RowReader
from asktell.trial import NOTHING, Trial
from asktell.values import FrozenDict, is_number, to_json


def _rounded(value: Any) -> Any:
    return float(f"{value:.12g}") if is_number(value) else value


def _resaved(given: Any, recorded: Any) -> bool:
    """Whether a cell is the recorded value, less the digits that a spreadsheet drops when it saves."""
    if is_number(given) and is_number(recorded):
        decimals = len(repr(float(given)).partition(".")[2])
        shown = decimals >= 6 and "e" not in repr(given) and round(recorded, decimals) == given
        return shown or math.isclose(given, recorded, rel_tol=1e-9)
    return repr(given) == repr(recorded)


def _restored(given: Mapping[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    return {k: recorded[k] if k in recorded and _resaved(v, recorded[k]) else v for k, v in given.items()}


def _content(params: Mapping[str, Any], outcomes: Mapping[str, Any] | None = None) -> str:
    told = {name: value for name, value in (outcomes or {}).items() if value is not None}
    return repr([sorted((name, _rounded(value)) for name, value in part.items()) for part in (params, told)])


class Import:
    """The trials that a sheet would change. Make it while holding the study."""

    def __init__(self, study: Study, sheet: Sheet, rows: list[Row], next_id: int, correct: bool) -> None:
        self._study, self._sheet, self._correct = study, sheet, correct
        self._definition, self.changed = study.definition, dict[int, Trial]()
        self._rows_by_id: dict[int, Trial] = {}
        unnumbered = []
        for row in rows:
            if row.id is None:
                unnumbered.append((row, self._edited(Trial(-1, NOTHING, imported=True), row)))
                continue
            try:
                old = study.find(row.id)
            except InvalidValue as error:
                raise sheet.error(row.number, "id", f"{error} Clear the id to add the row as a new trial.") from None
            self._revise(old, row)
        for _, new in self._unmatched([pair for pair in unnumbered if pair[1].status != "pending"]):
            self.changed[next_id] = attrs.evolve(new, id=next_id)
            next_id += 1

    def _edited(self, old: Trial, row: Row) -> Trial:
        """The trial as the row has it."""
        definition, new = self._definition, old
        if not (row.id is not None or row.outcomes or row.status):
            return old  # an earlier experiment without a result says nothing
        missing = [name for name in definition.outcomes if name not in row.outcomes]
        if row.outcomes and missing and not row.status:
            raise self._sheet.error(row.number, missing[0], "It is blank. Fill it in, or set the status to failed.")
        try:
            new = results.placed(definition, new, _restored(row.params, old.params))
            if row.outcomes:
                extra = {name: value for name, value in old.outcomes.items() if name not in row.outcomes}
                outcomes = extra | dict.fromkeys(missing) | _restored(row.outcomes, old.outcomes)
                new = results.with_result(definition, new, outcomes, _restored(row.sem, old.sem) or None)
        except InvalidValue as error:
            raise self._sheet.error(row.number, None, error) from None
        # An old sheet, told again, does not bring back a trial that has been discarded since.
        if status := row.status or ("discarded" if old.status == "discarded" and not self._correct else ""):
            mark = results.failed if status == "failed" else results.discarded
            new = mark(new, row.reason or (old.reason if old.status == status else ""))
        notes = {name: value for name, value in row.notes.items() if not self._noted(old, name, value)}
        return attrs.evolve(new, notes=FrozenDict(old.notes | json.loads(to_json(notes, "A note")))) if notes else new

    @staticmethod
    def _noted(trial: Trial, column: str, value: Any) -> bool:
        held = [note for name, note in trial.notes.items() if column in (name, f"note {name}")]
        return any(note == value or str(cell(note)) == str(value) for note in held)

    def _revise(self, old: Trial, row: Row) -> None:
        if old.status != "pending" and not (row.outcomes or row.status):
            return  # the sheet is older than the result
        new = self._edited(old, row)
        if self._rows_by_id.setdefault(old.id, new) != new:
            raise self._sheet.error(row.number, "id", f"Trial {old.id} has two rows. Clear the id of a replicate.")
        withdrawn = new.status == "discarded" and attrs.evolve(new, status=old.status)
        if old.status != "pending" and not self._correct and not results.same_result(old, withdrawn or new):
            before, after = ({"status": t.status} | t.params | t.outcomes for t in (old, new))
            column = next((name for name in reversed(after) if before.get(name) != after[name]), None)
            change = f"{before.get(column)!r} on record, but {after[column]!r} here" if column else "another sem"
            raise self._sheet.error(
                row.number, column, f"Trial {old.id} has {change}. To replace it, use --correct (correct=True)."
            )
        if new != old:
            self.changed[old.id] = new

    def _unmatched(self, unnumbered: list[tuple[Row, Trial]]) -> list[tuple[Row, Trial]]:
        """The rows without an id that no earlier import accounts for. Each earlier one matches one row."""
        earlier: dict[str, list[Trial]] = defaultdict(list)
        for trial in self._study.trials.values() if unnumbered else ():
            if trial.imported and trial.id not in self._rows_by_id:
                forms = [*self._study.replaced.get(trial.id, ()), trial]
                for key in dict.fromkeys(_content(form.params, form.outcomes) for form in forms):
                    earlier[key].append(trial)
        unmatched = []
        for row, new in unnumbered:
            candidates = (t for t in earlier[_content(new.params, new.outcomes)] if t.id not in self._rows_by_id)
            if (old := next(candidates, None)) is None:
                unmatched.append((row, new))
            elif _content(old.params, old.outcomes) == _content(new.params, new.outcomes):
                self._revise(old, row)
            else:
                self._rows_by_id[old.id] = old  # it has been corrected since
        return unmatched


def _read(study: Study, table: Any) -> tuple[Sheet, list[Row]]:
    trials, definition = study.all(), study.definition
    columns = Columns(definition, (name for trial in trials for name in trial.outcomes))
    sheet = read_sheet(table, columns.taken)
    sheet.require([columns.outcomes[name] for name in definition.outcomes])
    # Taken for a note, a misspelt column would silently drop an edit or a failure.
    others = {fold(name): name for name in sheet.frame if name not in columns.taken}
    for name in [*definition.space.names, columns.status]:
        if name not in sheet.frame and (close := get_close_matches(fold(name), others, n=1, cutoff=0.8)):
            raise InvalidValue(f"{sheet.source} has a column {others[close[0]]!r} but no {name!r}. Rename it.")
    return sheet, list(RowReader(definition, columns, sheet))


def tell_table(study: Study, table: Any, correct: bool) -> list[Trial]:
    sheet, rows = _read(study, table)

    def decide(change: Any) -> list[Trial]:
        changed = list(Import(study, sheet, rows, study.free_id(change), correct).changed.values())
        change.entries += changed
        return changed

    return study.write(decide)


def check_replaceable(study: Study, path: Path) -> None:
    """Refuses a path that cannot be written, or whose file holds anything that the study does not."""
    check_writable(path)
    if not path.exists() or not path.stat().st_size:
        return
    try:
        sheet, rows = _read(study, path)
        with study.reading():
            untold = Import(study, sheet, rows, study.next_id, correct=False).changed
    except InvalidValue as error:
        raise InvalidValue(f"{path} may hold untold results, so it was kept. Choose another name. ({error})") from None
    if untold:
        raise InvalidValue(f"{path} holds untold results or edits, so it was kept. Tell it, or choose another name.")
