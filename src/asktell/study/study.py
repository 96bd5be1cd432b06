"""A ledger that is kept in step with a storage."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import attrs

from asktell.errors import InvalidType, InvalidValue
from asktell.space.constraints import Allowed
from asktell.study.curves import Report
from asktell.study.definition import Definition, Ruling
from asktell.study.differences import RULES_DIFFER, announce, differences
from asktell.study.ledger import Ledger
from asktell.study.storage.base import LOCK_WAIT, Change, Entry, Storage
from asktell.study.trial import Trial, now
from asktell.values import plain

ASK_LOCK = "ask"


class Study(Ledger):
    """Safe to share between threads. Read its attributes inside `reading` or `write`, or with `guard` held."""

    def __init__(self, storage: Storage) -> None:
        super().__init__()
        self.storage = storage
        self.guard = threading.RLock()
        self._rules: Sequence[Allowed] = ()  # in hand, for as long as they are the study's
        self._seen = 0  # entries before this position are no news
        self._half_replayed = False

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"guard": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"guard": threading.RLock()}

    def reading(self) -> AbstractContextManager[Any]:
        """Catches up with the storage. Within the block, no other thread changes the study."""
        with self.guard:
            self._catch_up(self.storage.read(self._start()))
            self.attach_curves()
        return self.guard

    def write[T](self, decide: Callable[[Change], T], wait: float = LOCK_WAIT) -> T:
        """Saves what `decide` puts in a change, and returns its answer.

        It sees the study up to date and with other writers shut out, so it is the place to check a write's
        premises. It may be called more than once.
        """
        decided: list[tuple[T, list[Entry]]] = []

        def complete(change: Change) -> None:
            self._catch_up(change.unseen[self.position - start :])
            answer = decide(change)
            change.entries = self._judged(change.entries)
            decided.append((answer, change.entries))

        with self.guard:
            start = self._start()
            self.storage.write(start, complete, wait)
            answer, entries = decided[-1]
            self._replay(entries)
        return answer

    def _judged(self, entries: list[Entry]) -> list[Entry]:
        """The entries as today's definition judges them, with any verdict that the storage lacks."""
        if not entries:
            return entries
        if isinstance(new := entries[0], Definition):
            return [*entries, self.ruling(new)] if new.rules else entries
        definition = self.definition
        entries = [self._timed(definition.judge(entry)) if isinstance(entry, Trial) else entry for entry in entries]
        lacking = self.misjudged or (definition.rules and self.fingerprint is None)
        return [self.ruling(definition), *entries] if lacking and not isinstance(new, Ruling) else entries

    def _timed(self, trial: Trial) -> Trial:
        """The trial with the time at which it ceased to be pending."""
        old = self.trials.get(trial.id)
        was_open = old is None or old.status == "pending" or (old.status == "stopped" and trial.status == "complete")
        if trial.status == "pending":
            return trial if trial.finished is None else attrs.evolve(trial, finished=None)
        return attrs.evolve(trial, finished=now()) if was_open else trial

    def _start(self) -> int:
        """The position to read on from. After Ctrl-C in the middle of a replay, that is the beginning."""
        if self._half_replayed:
            self.clear()
            self._half_replayed = False
        return self.position

    def _catch_up(self, entries: Sequence[Entry]) -> None:
        """Replays what others have written, and tells the user if they changed the definition."""
        if entries:
            before = self.definition if self._seen else None
            had_rules = bool(self._rules)
            self._replay(entries)
            if before is not None and before is not self.definition:
                changes = differences(before, self.definition)
                if had_rules and not self._rules and before.rule_count == self.definition.rule_count:
                    changes.append(RULES_DIFFER)
                announce("The study has been changed elsewhere", changes)

    def _replay(self, entries: Sequence[Entry]) -> None:
        self._half_replayed = True
        for entry in entries:
            if isinstance(entry, Trial):
                self.record_trial(entry)
            elif isinstance(entry, Report):
                self.record_report(entry)
            elif isinstance(entry, Definition):
                self._replay_definition(entry)
            else:
                self._replay_ruling(entry)
            self.position += 1
        self._seen = max(self._seen, self.position)
        self._half_replayed = False

    def _replay_definition(self, definition: Definition) -> None:
        # Another process's definition arrives without the rules. Ours serve until a ruling shows them to differ.
        if self.position >= self._seen and (definition.rules or len(self._rules) != definition.rule_count):
            self._rules = definition.rules
        self.record_definition(definition.with_rules(self._rules))

    def _replay_ruling(self, ruling: Ruling) -> None:
        if self.position >= self._seen and self._rules and ruling != self.ruling(self.definition):
            self._rules = ()
            self.definition = self.definition.with_rules(())
        self.record_ruling(ruling)

    def hand_back(self, rules: Sequence[Allowed]) -> None:
        """Takes the code of the stored rules."""
        with self.guard:
            self._rules = rules
            self.use(self.definition.with_rules(rules))

    def all(self) -> list[Trial]:
        """The trials, by id."""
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
        if isinstance(trial, Trial) and found.status == "pending" and not self._is_same_point(trial, found):
            raise InvalidValue(f"Unknown trial {key}: it is from another study. Tell its params as a dict.")
        return found

    def _is_same_point(self, held: Trial, found: Trial) -> bool:
        """Whether they agree, but for parameters that have been added since the first was handed out."""
        added = {name: found.params[name] for name in self.growth.earlier if name in found.params}
        return added | held.params == found.params

    def free_id(self, change: Change) -> int:
        """The lowest id that is neither used nor reserved by an ask that is still under way."""
        if change.reserved > self.next_id and self.storage.locks.is_held(ASK_LOCK):
            return change.reserved
        return self.next_id

    def update(self, trial: Trial | int, edit: Callable[[Trial], Trial], wait: float = LOCK_WAIT) -> Trial:
        """Saves what `edit` makes of a trial, if that differs."""

        def decide(change: Change) -> int:
            old = self.find(trial)
            new = edit(old)
            if new != old or new.claim != old.claim:
                change.entries.append(new)
            return new.id

        return self.save(decide, wait)

    def save(self, decide: Callable[[Change], int], wait: float = LOCK_WAIT) -> Trial:
        """As `write`, for a `decide` that answers with an id. Returns that trial as it then stands."""
        with self.guard:
            trial_id = self.write(decide, wait)
            self.attach_curves()
            return self.trials[trial_id]
