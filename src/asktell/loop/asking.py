"""One ask: take the turn, reserve ids, run the strategy, and save its points with its memory."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from asktell.context import Context, Strategy
from asktell.errors import InvalidValue
from asktell.loop.proposing import accept_shared, choose, is_whole
from asktell.strategies import registry
from asktell.study.snapshot import build_context
from asktell.study.storage.base import Change, Lock
from asktell.study.study import ASK_LOCK, Study
from asktell.study.trial import Claim, Trial, now
from asktell.values import FrozenDict, to_json

MAX_BATCH = 10_000
TELL_ANYWAY = "If you run it all the same, tell it by its values, or as a row without an id."
TURN_WAIT = 60.0  # seconds after which an ask goes ahead out of turn, in case the holder is suspended
TURN_POLL = 0.005  # seconds; about the time of the quickest ask


@attrs.frozen
class Request:
    """What is asked for.

    Attributes:
        n: How many trials.
        fixed: The values to hold.
        claim: That of the run which asks.
        room: Caps `n`. It is called in the ask's turn, so that runs which share a budget keep to it.
        deliver: Gets the trials just before they are saved. If it raises, they are not.
        shared: The parameters that get one value for all.
    """

    n: int
    fixed: Mapping[str, Any]
    claim: Claim | None = None
    room: Callable[[], int] | None = None
    deliver: Callable[[list[Trial]], None] | None = None
    shared: Any = ()


@attrs.frozen
class _Draft:
    """An ask that has its ids, and the state of the study that its points rest on."""

    n: int
    shared: list[str]
    context: Context
    premises: tuple[Any, ...]
    owner: list[Any]  # of the strategy's memory


class Asker:
    """Runs one strategy on a study."""

    def __init__(self, study: Study, strategy: Strategy | None) -> None:
        self._study = study
        self._strategy = strategy
        self._description = study.definition.strategy
        self._cache_owner: list[Any] = []
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._cache: dict[Any, Any] = {}
        self._guard = threading.RLock()
        self._turn: Lock = self._study.storage.locks.get(ASK_LOCK)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | dict.fromkeys(["_cache", "_guard", "_turn"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._start_afresh()

    @property
    def strategy(self) -> Strategy:
        """The strategy that was passed, or else the stored one."""
        if self._strategy is None:
            self._strategy = registry.restore(self._description)
        return self._strategy

    def check_ready(self) -> None:
        """Refuses to go on without the code that the study needs."""
        definition = self._study.definition
        registry.check_supports(self.strategy, definition.needs)
        if len(definition.rules) < definition.rule_count:
            raise InvalidValue(
                "This study has Allowed constraints, which are code and were not stored, or have been changed "
                "elsewhere. To ask, pass today's rules: Optimizer.open(storage, constraints=[Allowed(...), ...])."
            )

    def accept_fixed(self, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """The values to hold, checked against the space and, if they are a whole point, the constraints."""
        definition = self._study.definition
        space = definition.space
        values, outside = space.accept(fixed)
        if outside:
            name = outside[0]
            place = f"outside {space.by_name[name]}, or off its grid"
            raise InvalidValue(f"Cannot ask for {name}={values[name]!r}: it is {place}. {TELL_ANYWAY}")
        for at_most in definition.at_most:
            if not at_most.met_by(values):
                raise InvalidValue(f"Cannot ask for {values}. A constraint rules it out: {at_most.in_words()}.")
        if is_whole(space, values) and (objection := definition.objection(values)):
            raise InvalidValue(f"Cannot ask for {values}. {objection} {TELL_ANYWAY}")
        return values

    def ask(self, request: Request) -> list[Trial]:
        """New pending trials. Asks take turns, so that none has to be made again because another overtook it."""
        if request.n > MAX_BATCH:
            raise InvalidValue(
                f"One ask can return at most {MAX_BATCH:,} trials, not {request.n:,}. Ask several times."
            )
        with self._guard:
            try:
                while True:
                    self._await_turn()
                    if (trials := self._attempt(request)) is not None:
                        return trials
            finally:
                self._turn.release()

    def _await_turn(self) -> None:
        deadline = time.monotonic() + TURN_WAIT
        while not self._turn.acquire() and time.monotonic() < deadline:
            time.sleep(TURN_POLL)

    def _attempt(self, request: Request) -> list[Trial] | None:
        """The saved trials, or None if the study has changed under them."""
        draft = self._study.write(lambda change: self._reserve(change, request))
        if draft is None:
            return []
        cache = self._cache
        self._cache = {}  # until the memory is saved, the cache is ahead of it
        context = draft.context
        points = choose(self.strategy, context, draft.n, draft.shared)
        trials = [
            Trial(trial_id, FrozenDict(point), claim=request.claim, started=now())
            for trial_id, point in enumerate(points, context.next_id)
        ]
        memory = to_json({"owner": draft.owner, "memory": context.memory}, "The strategy's context.memory")

        def save(change: Change) -> list[Trial] | None:
            if self._premises() != draft.premises or any(trial.id in self._study.trials for trial in trials):
                return None
            if request.deliver:
                request.deliver(trials)
            change.entries += trials
            change.memory = memory
            return trials

        saved = self._study.write(save)
        if saved:
            self._cache = cache
        return saved

    def _premises(self) -> tuple[Any, ...]:
        """What must not change during an ask. Results may: they only come too late to be used."""
        study = self._study
        return study.defined_at, len(study.definition.rules), study.asked

    def _reserve(self, change: Change, request: Request) -> _Draft | None:
        study = self._study
        self.check_ready()
        fixed = self.accept_fixed(request.fixed)
        shared = accept_shared(study.definition.space, request.shared, fixed)
        n = request.n if request.room is None else min(request.n, request.room())
        if n <= 0:
            return None
        owner = [study.defined_at, self._description]
        if owner != self._cache_owner:
            self._cache = {}
            self._cache_owner = owner
        saved = json.loads(change.memory)
        memory = saved["memory"] if saved.get("owner") == owner else {}
        context = build_context(study, fixed, memory, self._cache)
        change.reserved = context.next_id + n
        return _Draft(n, shared, context, self._premises(), owner)
