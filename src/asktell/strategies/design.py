"""The initial design: the points that come before a model."""

from collections.abc import Callable

import numpy as np

from asktell.context import Context
from asktell.strategies.sampling import admitted, sobol_points
from asktell.strategies.shared_design import at_new_setting
from asktell.values import Array

MIN_DESIGN = 2  # one result has no scale
BORROWED = 4  # first points that are taken from the sources, if there are any
PROBATION = 2  # of those come first, and then a point of the study's own, which shows whether they are any good
MAX_DESIGN = 10  # from here on even a poor model chooses better than chance


def design_then(
    model: Callable[[Context, int], Array],
    context: Context,
    n: int,
    device: str,
    centre: bool = False,
    every_objective: bool = False,
) -> Array:
    """Space-filling points while there is too little to model, and points from `model` for the rest."""
    tried = np.vstack([context.observations.X, context.pending, context.failed])
    if (x := at_new_setting(context, tried)) is not None:
        return x
    missing = max(_size(context, centre) - len(tried), 0)
    if context.shared and len(context.observations) > MIN_DESIGN:
        missing = 0  # a whole batch is too much to stake on one more space-filling point
    count = min(n, missing) if _can_be_modelled(context, every_objective) else n
    if not count:
        return model(context, n)
    X = sobol_points(context, count)
    positions = len(tried) + np.arange(count)
    if centre:
        X[positions == (PROBATION if context.sources else 0)] = 0.5
    _cover_levels(context, tried, X)
    is_borrowed = (positions <= BORROWED) & (positions != PROBATION)
    if is_borrowed.any() and _follows_sources(context):
        from asktell.search.portfolio import portfolio

        X[is_borrowed] = portfolio(context, tried, int(is_borrowed.sum()), device)
    X = admitted(context, X)
    if count == n:
        return X
    return np.vstack([X, model(context.with_pending(X), n - count)])


def _follows_sources(context: Context) -> bool:
    """Whether there are sources, and the study's first point of its own has not beaten all of theirs before it."""
    if not context.sources or len(context.complete) <= PROBATION:
        return bool(context.sources)
    merit = context.complete.select(slice(PROBATION + 1)).merit()
    return bool(merit[:PROBATION].max() >= merit[PROBATION])


def _size(context: Context, centre: bool) -> int:
    """A point per parameter, or per value of the longest unordered choice."""
    if _follows_sources(context):
        return BORROWED + 1
    if context.complete.has_target.all():
        return MIN_DESIGN  # a whole surface meets a target, and a slope already points to it
    levels = context.space.sizes[context.space.categorical].max(initial=0)
    return int(min(max(MIN_DESIGN + centre, context.dim + centre, levels), MAX_DESIGN))


def _can_be_modelled(context: Context, every_objective: bool) -> bool:
    """Whether the results differ, or some break a limit. A user's model needs results with `every_objective`."""
    results = context.observations
    if every_objective:
        results = results.select(np.isfinite(results.Y).all(1))
    return len(results) >= MIN_DESIGN and bool(results.varies().any() or (results.margins < 0).any())


def _cover_levels(context: Context, tried: Array, X: Array) -> None:
    """Gives each point of X a category that has been used least so far."""
    space = context.space
    for column in np.flatnonzero(space.categorical):
        size = int(space.sizes[column])
        used = tried[space.active(tried)[:, column], column]
        counts = np.bincount((used * size).astype(int), minlength=size)[:size]
        for i in np.flatnonzero(space.active(space.snap(X))[:, column]):
            level = context.rng.choice(np.flatnonzero(counts == counts.min()))
            X[i, column] = (level + 0.5) / size
            counts[level] += 1
