"""All that a strategy sees."""

from typing import Any, Protocol

import attrs
import numpy as np

from asktell.normalizer import Normalizer
from asktell.space.region import Region
from asktell.space.space import Space
from asktell.study import Study
from asktell.values import Array


@attrs.frozen(eq=False)
class Context:
    """The study in normalized form. Points lie in the unit cube, unless told from outside the bounds.

    Attributes:
        X: The complete trials' points (n x dim).
        Y: Their objectives (n x objectives). Higher is better, and the scale changes from ask to ask.
        ids: Their ids.
        sem: The known standard errors of `Y`, on its scale; NaN where unknown.
        margins: How far each trial is inside each bound of each `Limit` (n x bounds); negative if outside.
        margin_sem: The known standard errors of `margins`.
        feasible: A mask of the trials that meet all constraints.
        pending: The points being evaluated.
        pending_ids: Their ids.
        failed: The points whose evaluation failed.
        failed_ids: Their ids.
        next_id: The id that the first proposal will get; the others follow in order.
        revision: How many results have been told, corrected or discarded so far.
        region: The constraints, fixed values and pool rows, with methods to sample and repair points.
        seed: The study's seed, made non-negative, for randomness that must not change between asks.
        rng: A generator that is new at each ask, and the same after reopening.
        memory: A JSON dict, saved with the ask. It is emptied when the strategy or the definition changes.
        cache: A dict that is not saved, for what only saves time.
    """

    X: Array
    Y: Array
    ids: Array
    sem: Array
    margins: Array
    margin_sem: Array
    feasible: Array
    pending: Array
    pending_ids: Array
    failed: Array
    failed_ids: Array
    next_id: int
    revision: int
    region: Region
    seed: int
    rng: np.random.Generator
    memory: dict[str, Any]
    cache: dict[Any, Any]

    @property
    def space(self) -> Space:
        """What the columns mean."""
        return self.region.space

    @property
    def dim(self) -> int:
        """The number of columns."""
        return self.region.space.dim

    def select(self, rows: Array) -> "Context":
        """The same context with only some of the complete trials."""
        names = ("X", "Y", "ids", "sem", "margins", "margin_sem", "feasible")
        return attrs.evolve(self, **{name: getattr(self, name)[rows] for name in names})


class Strategy(Protocol):
    """Immutable configuration and one method. It may list `"objectives"` and `"limits"` in `supports`."""

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points (n x dim), in the unit cube."""


def current_normalizer(study: Study) -> Normalizer:
    study.history.refresh(study.trials)
    outcomes = study.history.outcomes[study.history.ids("complete")]
    return Normalizer.fit(study.definition, study.definition.outcomes, outcomes)


def build_context(study: Study, fixed: dict[str, Any], memory: dict[str, Any], cache: dict[Any, Any]) -> Context:
    """A snapshot, which later tells leave alone."""
    definition, history, normalizer = study.definition, study.history, current_normalizer(study)
    ids, pending, failed = (history.ids(status) for status in ("complete", "pending", "failed"))
    names, objectives = definition.outcomes, len(definition.objectives)
    values = np.column_stack([normalizer.normalize(name, history.outcomes[ids, i]) for i, name in enumerate(names)])
    sem = history.sem[ids] / [normalizer.scale[name] for name in names]
    bounds = [
        (names.index(limit.outcome), side * normalizer.sign[limit.outcome], normalizer.normalize(limit.outcome, at))
        for limit in definition.limits
        for side, at in ((1, limit.low), (-1, limit.high))
        if at is not None
    ]
    limited = [column for column, _, _ in bounds]
    seed = definition.seed % 2**64
    return Context(
        X=history.X[ids],
        Y=values[:, :objectives],
        ids=ids,
        sem=sem[:, :objectives],
        margins=(values[:, limited] - [at for _, _, at in bounds]) * [side for _, side, _ in bounds],
        margin_sem=sem[:, limited],
        feasible=history.feasible[ids],
        pending=history.X[pending],
        pending_ids=pending,
        failed=history.X[failed],
        failed_ids=failed,
        next_id=study.next_id,
        revision=study.revision,
        region=definition.region(history.tried(), fixed),
        seed=seed,
        rng=np.random.default_rng([study.next_id, seed]),
        memory=memory,
        cache=cache,
    )
