"""The points that come before a model."""

from collections.abc import Callable

import attrs
import numpy as np

from asktell.context import Context
from asktell.strategies.sampling import admitted, sobol_points
from asktell.values import Array

MAX_DESIGN = 10


def _cover_levels(context: Context, X: Array) -> None:
    """Gives each point a category that has been used least so far."""
    tried = np.vstack([context.X, context.pending, context.failed])
    for column in np.flatnonzero(context.space.categorical):
        size = int(context.space.sizes[column])
        used = tried[context.space.active(tried)[:, column], column]
        counts = np.bincount((used * size).astype(int), minlength=size)
        for i in np.flatnonzero(context.space.active(context.space.snap(X))[:, column]):
            level = context.rng.choice(np.flatnonzero(counts == counts.min()))
            X[i, column], counts[level] = (level + 0.5) / size, counts[level] + 1


def design_then(model: Callable[[Context, int], Array], context: Context, n: int, centre: bool = False) -> Array:
    """Space-filling points while there is too little to model, and points from `model` for the rest."""
    tried = len(context.X) + len(context.pending) + len(context.failed)
    levels = context.space.sizes[context.space.categorical].max(initial=0)
    size = int(min(max(2 + centre, context.dim + centre, levels), MAX_DESIGN))
    varied = len(context.X) >= 2 and (np.ptp(context.Y, axis=0).any() or not context.feasible.all())
    count = min(n, max(size - tried, 0)) if varied else n
    if not count:
        return model(context, n)
    X = sobol_points(context, count)
    if centre and not tried:
        X[0] = 0.5
    _cover_levels(context, X)
    X = admitted(context, X)
    if count == n:
        return X
    later = attrs.evolve(
        context,
        pending=np.vstack([context.pending, X]),
        pending_ids=np.r_[context.pending_ids, context.next_id + np.arange(count)],
        next_id=context.next_id + count,
        region=context.region.without(X),
    )
    return np.vstack([X, model(later, n - count)])
