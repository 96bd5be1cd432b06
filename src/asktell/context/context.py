"""All that a strategy sees."""

from collections.abc import Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from asktell.context.observations import Observations, Source
from asktell.space.region import Region
from asktell.space.space import Space
from asktell.values import Array


@attrs.frozen(eq=False)
class Context:
    """The study in normalized form. Points lie in the unit cube, unless told from outside the bounds.

    Attributes:
        complete: The complete, fully measured trials. `X`, `Y` and the other properties are its columns.
        partial: Other results that a model can learn from: those with an unmeasured outcome, stopped trials with the
            result that they would probably have had, and those at a choice that has since been withdrawn.
            Of `K` choices, the `j`-th withdrawn one appears as `(K + j + 0.5) / K`.
        sources: The results of related problems, from `learn_from`.
        pending: The points being evaluated.
        pending_ids: Their ids.
        failed: The points whose evaluation failed.
        failed_ids: Their ids.
        next_id: The id that the first proposal will get; the others follow in order.
        revision: How many results have been told, corrected or discarded so far.
        region: The constraints, fixed values and pool rows, with methods to sample and repair points.
        shared: The parameters whose values, in the one point now asked for, a whole batch will share.
        seed: The study's seed, made non-negative, for randomness that must not change between asks.
        rng: A generator that is new at each ask, and the same after reopening.
        memory: A JSON dict, saved with the ask. It is emptied when the strategy or the definition changes.
        cache: A dict that is not saved, for what only saves time.
    """

    complete: Observations
    partial: Observations
    sources: Sequence[Source]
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
    shared: Sequence[str] = attrs.field(default=(), kw_only=True)

    @property
    def X(self) -> Array:
        """The complete trials' points (n x dim)."""
        return self.complete.X

    @property
    def Y(self) -> Array:
        """Their objectives (n x objectives). Higher is better, and the scale changes from ask to ask."""
        return self.complete.Y

    @property
    def ids(self) -> Array:
        """Their ids."""
        return self.complete.ids

    @property
    def sem(self) -> Array:
        """The known standard errors of `Y`, on its scale; NaN where unknown."""
        return self.complete.sem

    @property
    def margins(self) -> Array:
        """How far each trial is inside each bound of each `Limit` (n x bounds); negative if outside."""
        return self.complete.margins

    @property
    def margin_sem(self) -> Array:
        """The known standard errors of `margins`."""
        return self.complete.margin_sem

    @property
    def feasible(self) -> Array:
        """A mask of the trials that meet all constraints."""
        return self.complete.feasible

    @property
    def observations(self) -> Observations:
        """The complete results, and then the partial ones."""
        return self.complete.append(self.partial)

    @property
    def space(self) -> Space:
        """What the columns mean."""
        return self.region.space

    @property
    def dim(self) -> int:
        """The number of columns."""
        return self.region.space.dim

    def select(self, rows: Array) -> Context:
        """The same context with only some of the complete trials."""
        return attrs.evolve(self, complete=self.complete.select(rows))

    def with_pending(self, X: Array) -> Context:
        """The context as it will be once these points have been asked for."""
        return attrs.evolve(
            self,
            pending=np.vstack([self.pending, X]),
            pending_ids=np.concatenate([self.pending_ids, self.next_id + np.arange(len(X))]),
            next_id=self.next_id + len(X),
            region=self.region.without(X),
        )


class Strategy(Protocol):
    """Immutable configuration and one method. It may list `"objectives"` and `"limits"` in `supports`."""

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points (n x dim), in the unit cube."""
