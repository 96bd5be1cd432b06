"""What a study's journal adds up to."""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import attrs
import numpy as np

from asktell.study.curves import Curve, Report
from asktell.study.definition import Definition, Ruling
from asktell.study.growth import Growth
from asktell.study.history import History, Role
from asktell.study.trial import Trial
from asktell.values import Array

MAX_REFERENCES = 30  # enough for a rank correlation to within about 0.15


class Ledger:
    """The trials as today's definition judges them.

    Attributes:
        definition: The last one stored, with the `Allowed` rules if this process has them.
        history: The trials as arrays.
        trials: The latest form of each trial, by id.
        replaced: By id, the finished forms that a trial had before.
        curves: By id, the reports of each trial that has any.
        pending: The ids of the pending trials.
        counts: How many trials have each status.
        next_id: One more than the highest id.
        asked: How many trials have been asked for.
        revision: How many results have been told, corrected or discarded.
        defined_at: The position of the definition in the journal; -1 before there is one.
        fingerprint: That of the stored rules on today's definition, if it is known.
        fingerprinted: The last definition on which it was known, and its value there; or None.
        delisted: The ids of the trials whose rows have been taken out of the pool.
        growth: The parameters and outcomes that have been added.
        position: How many entries of the journal have been taken in.
    """

    definition: Definition
    history: History

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Forgets every entry."""
        self.trials: dict[int, Trial] = {}
        self.replaced: dict[int, list[Trial]] = defaultdict(list)
        self.curves: dict[int, Curve] = {}
        self._regrown: set[int] = set()  # the ids whose `Trial.curve` is out of date
        self._references: tuple[object, list[int]] = None, []
        self.pending: set[int] = set()
        self.counts: Counter[str] = Counter()
        self.next_id = 0
        self.asked = 0
        self.revision = 0
        self.defined_at = -1
        self.fingerprint: str | None = None
        self.fingerprinted: tuple[Definition, str | None] | None = None
        self.delisted: set[int] = set()
        self.growth = Growth()
        self.position = 0
        self._stored_forbidden: set[int] = set()
        self._forbidden: set[int] = set()

    def use(self, definition: Definition) -> None:
        """Looks at the trials through this definition from now on."""
        self.definition = definition
        self.history = History(definition)
        for trial in list(self.trials.values()):
            stored_verdict = trial.id not in self._stored_forbidden
            self._judge(trial if trial.allowed == stored_verdict else attrs.evolve(trial, allowed=stored_verdict))

    def record_definition(self, definition: Definition) -> None:
        """Takes in a definition. The fingerprint of its rules, if known, follows as a ruling."""
        old = self.definition if self.defined_at >= 0 else None
        self.growth.record(old, definition, self.trials)
        if old is not None:
            definition = attrs.evolve(definition, space=definition.space.succeeding(old.space))
            listed_before = self._in_pool(old) if old.space.table is not None else set()
            self._extend_trials(definition)
            self.delisted = (self.delisted | listed_before) - self._in_pool(definition)
        self.defined_at = self.position
        self.fingerprint = None
        self.use(definition)

    def _extend_trials(self, definition: Definition) -> None:
        for trial_id, trial in self.trials.items():
            self.trials[trial_id] = self.growth.extended(trial, definition)
        for forms in self.replaced.values():
            forms[:] = [self.growth.extended(form, definition) for form in forms]

    def _in_pool(self, definition: Definition) -> set[int]:
        """The ids of the trials at rows of its pool; without a pool, of all."""
        space = definition.space
        if space.table is None:
            return set(self.trials)
        is_row = space.row_index.holds(space.encode([trial.params for trial in self.trials.values()]))
        return set(compress(self.trials, is_row))

    def record_ruling(self, ruling: Ruling) -> None:
        """Takes in the verdicts of a process that has the rules."""
        self.fingerprint = ruling.fingerprint
        self.fingerprinted = self.definition, ruling.fingerprint
        self._stored_forbidden = set(ruling.forbidden)
        self.use(self.definition)

    def record_trial(self, trial: Trial) -> None:
        """Takes in a new trial, or a new form of one."""
        if (old := self.trials.get(trial.id)) is None:
            self.asked += not trial.imported
        else:
            self.counts[old.status] -= 1
            if old.status != "pending":
                self.replaced[old.id].append(old)
        self.counts[trial.status] += 1
        self.revision += trial.status != "pending"
        self.next_id = max(self.next_id, trial.id + 1)
        _mark(self.pending, trial.id, trial.status == "pending")
        _mark(self._stored_forbidden, trial.id, not trial.allowed)
        self._judge(trial)
        if trial.id in self.curves:
            self._regrown.add(trial.id)

    def record_report(self, report: Report) -> None:
        """Takes in a report. It reaches `Trial.curve` with `attach_curves`."""
        if report.id not in self.curves:
            self.curves[report.id] = Curve(self.definition.outcomes[0])
        self.curves[report.id].add(report)
        self._regrown.add(report.id)

    def attach_curves(self) -> None:
        """Gives the trials their curves, once for any number of reports: at each, the cost would be quadratic."""
        for trial_id in self._regrown:
            curve = self.curves[trial_id]
            pairs = tuple(zip(curve.steps, curve.results, strict=True))
            self.trials[trial_id] = attrs.evolve(self.trials[trial_id], curve=pairs)
        self._regrown.clear()

    def objective_values(self, ids: Sequence[int] | Array) -> Array:
        """ids x objectives, with higher as better; NaN where not measured."""
        self.history.refresh(self.trials)
        return self.definition.merits(self.history.outcomes[np.array(ids, dtype=int)])

    def reference_trials(self) -> list[int]:
        """The ids of finished trials whose curves show how curves end: the latest, and the best in each objective."""
        version = self.history, self.revision
        if self._references[0] != version:
            self.history.refresh(self.trials)
            ids = np.array([i for i in self.history.ids(Role.COMPLETE).tolist() if i in self.curves], dtype=int)
            feasible = ids[self.history.feasible[ids]]
            leaders = feasible[self.objective_values(feasible).argmax(0)] if len(feasible) else feasible
            self._references = version, np.union1d(ids[-MAX_REFERENCES:], leaders).tolist()
        return self._references[1]

    def _judge(self, trial: Trial) -> None:
        trial = self.definition.judge(trial)
        self.trials[trial.id] = trial
        self.history.stale.add(trial.id)
        _mark(self._forbidden, trial.id, not trial.allowed)

    @property
    def misjudged(self) -> set[int]:
        """The ids of the trials whose record the rules in hand disagree with."""
        return self._forbidden ^ self._stored_forbidden if self.definition.rules else set()

    def ruling(self, definition: Definition) -> Ruling:
        """What the rules of a definition say of the trials."""
        growth = copy.deepcopy(self.growth)  # the definition may be one that is yet to be stored
        growth.record(self.definition if self.defined_at >= 0 else None, definition, self.trials)
        trials = (growth.extended(trial, definition) for trial in self.trials.values())
        forbidden = frozenset(trial.id for trial in trials if not definition.allows(trial))
        return Ruling(definition.fingerprint, forbidden)


def _mark(ids: set[int], member: int, belongs: bool) -> None:
    if belongs:
        ids.add(member)
    else:
        ids.discard(member)
