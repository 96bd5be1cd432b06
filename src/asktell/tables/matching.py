"""Which earlier imports the rows without an id stand for."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from asktell.study.transitions import keeps_result
from asktell.study.trial import Trial
from asktell.tables.edits import Edit, new_notes
from asktell.tables.formats.findings import Finding
from asktell.tables.rows import Row
from asktell.values import is_number

BY_ID = "edit the sheet that `asktell show --out` writes, which has ids, and tell it with --correct"
ANOTHER_RUN = "If it is another run, append it to the sheet that holds the first, and tell that."


class Matching:
    """Pairs rows with trials that were imported before, each trial with one row at most.

    Args:
        drafts: Each row, applied to a blank trial.
        earlier: Each earlier import's forms, ending with its current one.
        correct: Whether rows may replace what was told.

    Attributes:
        pairs: The rows that repeat or correct a trial.
        superseded: The rows that repeat what a trial was before a correction, and that trial.
        new: The drafts of the rows that are new experiments.
    """

    def __init__(self, drafts: Sequence[Edit], earlier: Sequence[Sequence[Trial]], correct: bool) -> None:
        self._correct = correct
        self._free = {forms[-1].id: forms[-1] for forms in earlier}
        self._taken: list[int] = []
        self._ids_by_content: dict[str, dict[int, None]] = defaultdict(dict)
        for forms in earlier:
            for form in forms:
                self._ids_by_content[_content(form)][form.id] = None
        self.pairs: list[tuple[Row, Trial]] = []
        self.superseded: dict[Row, Trial] = {}
        self.new = list(drafts)
        self.faults: list[Finding] = []
        self.remarks: list[Finding] = []
        if not earlier:
            return

        self._pair_repeats(_same_notes)
        self._pair_repeats(_compatible_notes)
        # A sheet that repeats no row is another sheet, unless only its notes have changed or its gaps are filled.
        only_notes_differ = len(drafts) > 1 and all(any(self._twins(draft)) for draft in self.new)
        unfinished = {_key(trial.params): trial for trial in self._free.values() if None in trial.outcomes.values()}
        fills = any(_fills(d.new, trial) for d in self.new if (trial := unfinished.get(_key(d.new.params))))
        if self._taken or only_notes_differ or fills or correct:
            self._pair_corrections()
        if len(self.pairs) < len(self.new):  # more like a coincidence than like a sheet that has grown
            for row, trial in self.pairs:
                self.remarks.append(row.finding(None, f"It was taken for trial {trial.id}, not added. {ANOTHER_RUN}"))
        if correct:
            cause = f"It is like no earlier row, and was added as a new trial. To replace one, {BY_ID}."
            self.remarks += [draft.row.finding(None, cause) for draft in self.new]

    def _take(self, trial: Trial) -> None:
        del self._free[trial.id]
        self._taken.append(trial.id)

    def _twins(self, draft: Edit) -> Iterator[Trial]:
        """The free trials that have, or once had, the row's parameters and results."""
        return (self._free[i] for i in self._ids_by_content[_content(draft.new)] if i in self._free)

    def _pair_repeats(self, notes_agree: Callable[[Trial, Trial], bool]) -> None:
        unpaired = []
        for draft in self.new:
            twin = next((trial for trial in self._twins(draft) if notes_agree(draft.new, trial)), None)
            if twin is None:
                unpaired.append(draft)
                continue
            content = _content(draft.new)
            self._take(twin)
            del self._ids_by_content[content][twin.id]
            if _content(twin) == content:
                self.pairs.append((draft.row, twin))
                continue
            self.superseded[draft.row] = twin
            if self._correct:
                cause = f"Trial {twin.id} has been corrected since, and stays so. To change it again, {BY_ID}."
                self.remarks.append(draft.row.finding(None, cause))
        self.new = unpaired

    def _pair_corrections(self) -> None:
        """Finds the rows that differ a little from a trial that has gone from this sheet."""
        gone: dict[str, list[Trial]] = defaultdict(list)
        for trial in self._neighbours():
            # In a sheet that repeats no row, an equal result under other conditions is chance, as with yields of 0.
            for key in _near_keys(trial) if self._taken else [_key(trial.params)]:
                gone[key].append(trial)
        unpaired = []
        for draft in self.new:
            suspects = list(self._twins(draft)) or self._near(draft, gone)
            if suspects:
                self._pair_correction(draft, suspects)
            else:
                unpaired.append(draft)
        self.new = unpaired

    def _neighbours(self) -> list[Trial]:
        """The free trials that may have come from this sheet. Its rows were given consecutive ids."""
        trials = [trial for trial in self._free.values() if trial.status != "discarded"]
        if not self._taken:
            return trials
        first = min(self._taken) - len(self.new)
        last = max(self._taken) + len(self.new)
        return [trial for trial in trials if first <= trial.id <= last]

    def _near(self, draft: Edit, gone: Mapping[str, list[Trial]]) -> list[Trial]:
        near = {trial.id: trial for key in _near_keys(draft.new) for trial in gone.get(key, ())}
        free = [trial for trial in near.values() if trial.id in self._free]
        compatible = [trial for trial in free if _compatible_notes(draft.new, trial)]
        return compatible or (free if self._correct else [])

    def _pair_correction(self, draft: Edit, suspects: Sequence[Trial]) -> None:
        row = draft.row
        if len(suspects) > 1:
            ids = " or ".join(str(trial.id) for trial in suspects)
            self.faults.append(
                row.finding(None, f"It may correct trial {ids:.80}. To say which, {BY_ID}. {ANOTHER_RUN}")
            )
            return
        (trial,) = suspects
        self._take(trial)
        if self._correct or _fills(draft.new, trial):
            self.pairs.append((row, trial))
        else:
            recorded = trial.params | trial.outcomes | trial.notes
            cause = f"It looks like an edit of trial {trial.id}, {recorded!s:.200}."
            self.faults.append(
                row.finding(None, f"{cause} To replace that, use --correct (correct=True). {ANOTHER_RUN}")
            )


def _fills(draft: Trial, trial: Trial) -> bool:
    """Whether the draft is the trial with an unmeasured outcome filled in."""
    return draft.outcomes != trial.outcomes and keeps_result(trial, draft) and _compatible_notes(draft, trial)


def _same_notes(draft: Trial, trial: Trial) -> bool:
    return draft.notes.keys() == trial.notes.keys() and not new_notes(draft.notes, trial)


def _compatible_notes(draft: Trial, trial: Trial) -> bool:
    """Whether one's notes are among the other's."""
    new = new_notes(draft.notes, trial)
    return not new or (trial.notes.keys() <= draft.notes.keys() and trial.notes.keys().isdisjoint(new))


def _key(values: Mapping[str, Any], without: str | None = None) -> str:
    """Equal for values that agree to twelve digits, which survive any spreadsheet's arithmetic."""
    kept = [(name, value) for name, value in values.items() if value is not None and name != without]
    return repr(sorted((name, f"{value:.12g}" if is_number(value) else repr(value)) for name, value in kept))


def _content(trial: Trial) -> str:
    return _key(trial.params) + _key(trial.outcomes)


def _near_keys(trial: Trial) -> list[str]:
    """Trials share one of these if they differ only in their results, or only in one parameter."""
    keys = [_key(trial.params)]
    if trial.status == "complete":
        keys += [f"{name}{_key(trial.params, without=name)}{_key(trial.outcomes)}" for name in trial.params]
    return keys
