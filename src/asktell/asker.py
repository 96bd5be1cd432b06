"""One ask: take the turn, reserve ids, run the strategy, and save its points with its memory."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from asktell import registry
from asktell.context import Context, Strategy, build_context
from asktell.errors import InvalidValue, StorageError, StrategyError
from asktell.study import Study
from asktell.trial import Trial
from asktell.values import Array, FrozenDict, to_json

MAX_BATCH = 10_000


class Asker:
    def __init__(self, study: Study, strategy: Strategy | None) -> None:
        self._study, self._strategy = study, strategy
        self._description = study.definition.strategy
        self._cache: dict[Any, Any] = {}
        self._cache_owner: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    @property
    def strategy(self) -> Strategy:
        if self._strategy is None:
            self._strategy = registry.restore(self._description)
        return self._strategy

    def accept_fixed(self, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """The values to hold, checked against the space and, if they are a whole point, the constraints."""
        definition = self._study.definition
        space = definition.space
        values, outside = space.accept(fixed)
        if outside:
            name = outside[0]
            raise InvalidValue(f"Cannot ask for {name}={values[name]!r}: it is outside {space.by_name[name]}.")
        if self._is_whole(values):
            X = space.encode([values])
            in_pool = space.rows is None or space.row_index.holds(X)[0]
            if not (in_pool and definition.region(X[:0], values).admits(X)[0]):
                raise InvalidValue(f"Cannot ask for {values}: a constraint, a when= or the pool rules it out.")
        return values

    def _is_whole(self, fixed: Mapping[str, Any]) -> bool:
        return bool(fixed) and all(name in fixed for name in self._study.definition.space.required(fixed))

    def ask(
        self,
        n: int,
        fixed: Mapping[str, Any],
        runner: int | None = None,
        room: Callable[[], int] | None = None,
        deliver: Callable[[list[Trial]], None] | None = None,
    ) -> list[Trial]:
        """`room` caps `n`. It is called during the turn, so that runs which share a budget keep to it."""
        if n > MAX_BATCH:
            raise InvalidValue(f"One ask can return at most {MAX_BATCH:,} trials, not {n:,}. Ask several times.")
        study, strategy = self._study, self.strategy
        with study.storage.lock("ask", wait=True):
            with study.writing() as change:
                self._check_ready()
                fixed, n = self.accept_fixed(fixed), n if room is None else min(n, room())
                if n <= 0:
                    return []
                owner = [study.defined_at, self._description]
                if owner != self._cache_owner:
                    self._cache, self._cache_owner = {}, owner
                saved = json.loads(study.storage.memory())
                memory = saved["memory"] if saved.get("owner") == owner else {}
                context = build_context(study, fixed, memory, self._cache)
                change.reserve = context.next_id + n
            try:
                space = context.space
                whole = self._is_whole(fixed)
                points = [space.complete(fixed)] * n if whole else space.decode(propose(strategy, context, n))
                trials = [
                    Trial(i, FrozenDict(point | fixed), runner=runner)
                    for i, point in enumerate(points, context.next_id)
                ]
                text = to_json({"owner": owner, "memory": context.memory}, "The strategy's context.memory")
                with study.writing() as change:
                    if deliver:
                        deliver(trials)  # if it raises, nothing is saved
                    change.entries += trials
                    change.memory = text
            except BaseException:
                self._cache = {}  # it may be ahead of the memory, which was not saved
                with suppress(StorageError), study.writing() as change:
                    change.reserve = 0
                raise
        return trials

    def _check_ready(self) -> None:
        definition = self._study.definition
        if len(definition.rules) < definition.rule_count:
            raise InvalidValue(
                "This study has Allowed constraints, which are code and were not stored. To ask, pass all its "
                "constraints again: Optimizer.open(storage, constraints=[Allowed(...), ...])."
            )
        registry.check_supports(self.strategy, definition)


def propose(strategy: Strategy, context: Context, n: int) -> Array:
    """The strategy's points, made valid and new."""
    if n > 1 and (context.space.rows is not None or len(context.space.discrete) == context.dim):
        context.region.sample(n, np.random.default_rng(0))  # raises SpaceExhausted before any slow work
    proposed = strategy.propose(context, n)
    try:
        X = np.array(proposed, dtype=float)
    except (TypeError, ValueError, RuntimeError):
        X = np.empty(0)
    if X.shape != (n, context.dim) or not np.isfinite(X).all():
        raise StrategyError(
            f"{type(strategy).__name__}.propose must return finite numbers in the shape {(n, context.dim)}, "
            f"but returned {proposed!r:.200} (shape {X.shape})."
        )
    return context.region.resolve(X, context.rng)
