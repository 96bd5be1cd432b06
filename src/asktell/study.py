"""The current state of a study: its journal, replayed."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import attrs

from asktell.definition import Definition
from asktell.errors import InvalidType, InvalidValue
from asktell.history import History
from asktell.space.constraints import Allowed
from asktell.storage.base import Change, Entry, Storage
from asktell.trial import NOTHING, Trial
from asktell.values import plain


class Study:
    """Safe to share between threads. Read its attributes inside `reading` or `writing`."""

    definition: Definition
    history: History

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.trials: dict[int, Trial] = {}
        self.pending: set[int] = set()
        self.counts: Counter[str] = Counter()
        self.replaced: dict[int, list[Trial]] = defaultdict(list)
        self.next_id = 0
        self.revision = 0  # how many results have been told, corrected or discarded
        self.defined_at = -1  # the position of the current definition in the journal
        self._position = 0
        self._guard = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_guard": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_guard": threading.RLock()}

    def use(self, definition: Definition) -> None:
        """Looks at the trials through this definition from now on."""
        self.definition, self.history = definition, History(definition)
        self.trials = {i: definition.judge(trial) for i, trial in self.trials.items()}
        self.history.stale.update(self.trials)

    def _replay(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Trial):
                self._record(entry)
            else:
                # Another process's definition arrives without the rules, which are code.
                rules: Sequence[Allowed] = self.definition.rules if self.defined_at >= 0 else ()
                if not entry.rules and len(rules) == entry.rule_count > 0:
                    entry = attrs.evolve(entry, constraints=(*entry.constraints, *rules))
                self.use(entry)
                self.defined_at = self._position
            self._position += 1

    def _record(self, trial: Trial) -> None:
        if (old := self.trials.get(trial.id)) is not None:
            self.counts[old.status] -= 1
            if old.status != "pending":
                self.replaced[old.id].append(old)
        self.trials[trial.id] = trial
        self.counts[trial.status] += 1
        self.history.stale.add(trial.id)
        if trial.status == "pending":
            self.pending.add(trial.id)
        else:
            self.pending.discard(trial.id)
            self.revision += 1
        if trial.id >= self.next_id:
            self.next_id = trial.id + 1

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._guard:
            self._replay(self.storage.read(self._position))
            yield

    @contextmanager
    def writing(self) -> Iterator[Change]:
        with self._guard:
            with self.storage.write(self._position) as change:
                self._replay(change.unseen)
                yield change
            self._replay(change.entries)

    def all(self) -> list[Trial]:
        with self.reading():
            return [self.trials[i] for i in sorted(self.trials)]

    def find(self, trial: Trial | int) -> Trial:
        """The current record of a trial, given an earlier one or its id."""
        key = trial.id if isinstance(trial, Trial) else plain(trial)
        if not isinstance(key, int) or isinstance(key, bool):
            raise InvalidType(f"Expected a Trial or its id, not {trial!r:.80}.")
        if key not in self.trials:
            ids = f"The ids run up to {self.next_id - 1}" if self.trials else "It has none yet"
            raise InvalidValue(f"Unknown trial {key}: the study holds no such id. {ids}.")
        found = self.trials[key]
        if isinstance(trial, Trial) and found.status == "pending" and trial.params != found.params:
            raise InvalidValue(f"Unknown trial {key}: it is from another study. Tell its params as a dict.")
        return found

    def free_id(self, change: Change) -> int:
        """The lowest id that is neither used nor reserved by an ask."""
        return max(self.next_id, change.reserved)

    def add(self, edit: Callable[[Trial], Trial]) -> Trial:
        """Saves what `edit` makes of a blank trial: a point that was evaluated elsewhere."""
        with self.writing() as change:
            new = edit(Trial(self.free_id(change), NOTHING, imported=True))
            change.entries.append(new)
        return new

    def update(self, trial: Trial | int, edit: Callable[[Trial], Trial]) -> Trial:
        """Saves what `edit` makes of a trial, if that differs."""
        with self.writing() as change:
            old = self.find(trial)
            if (new := edit(old)) != old:
                change.entries.append(new)
        return new
