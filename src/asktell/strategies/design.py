"""The initial design: the points that come before a model."""

from collections.abc import Callable

import numpy as np

from asktell.context import Context
from asktell.strategies.sampling import admitted, sobol_points
from asktell.values import Array

MIN_DESIGN = 2  # one result has no scale
BORROWED = 4  # first points that are taken from the sources, if there are any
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
    missing = max(_size(context, centre) - len(tried), 0)
    count = min(n, missing) if _can_be_modelled(context, every_objective) else n
    if not count:
        return model(context, n)
    X = sobol_points(context, count)
    first_own = (BORROWED if context.sources else 0) - len(tried)
    if centre and 0 <= first_own < count:
        X[first_own] = 0.5
    _cover_levels(context, tried, X)
    if first_own > 0:
        from asktell.search.portfolio import portfolio

        borrowed = min(count, first_own)
        X[:borrowed] = portfolio(context, tried, borrowed, device)
    X = admitted(context, X)
    if count == n:
        return X
    return np.vstack([X, model(context.with_pending(X), n - count)])


def _size(context: Context, centre: bool) -> int:
    """With sources, their points and one of its own; and then all of its own, if that one has beaten theirs."""
    if context.sources:
        return BORROWED + (1 if _have_sources_led(context) else _own_size(context, centre))
    return _own_size(context, centre)


def _have_sources_led(context: Context) -> bool:
    """Whether the borrowed points have done as well as the next, or that is not known yet."""
    results = context.complete
    if len(results) <= BORROWED:
        return True
    merit = results.select(slice(BORROWED + 1)).merit()
    return bool(merit[:BORROWED].max() >= merit[BORROWED])


def _own_size(context: Context, centre: bool) -> int:
    """A point per parameter, or per value of the longest unordered choice."""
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
