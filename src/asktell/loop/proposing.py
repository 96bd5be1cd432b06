"""From a strategy's proposals to the points of one ask."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from asktell.context import Context, Strategy
from asktell.errors import InvalidType, InvalidValue, SpaceExhausted, StrategyError
from asktell.space.region import Region
from asktell.space.space import Space
from asktell.values import Array

SHARED_ATTEMPTS = 100  # values that may prove too crowded for a batch, before the ask gives up
PROPOSED_ATTEMPTS = 20  # of those are the strategy's; then come random points, which fall where there is most room


def is_whole(space: Space, fixed: Mapping[str, Any]) -> bool:
    """Whether the values leave nothing to choose."""
    return bool(fixed) and all(name in fixed for name in space.required(fixed))


def accept_shared(space: Space, shared: Any, fixed: Mapping[str, Any]) -> list[str]:
    """The names of the parameters that a batch is to share, less those that are fixed."""
    if isinstance(shared, Mapping) or not isinstance(shared, str | Sequence | set):
        raise InvalidType(f"shared takes names, like ['temperature'], not {shared!r:.80}. To give a value, use fixed=.")
    names = [shared] if isinstance(shared, str) else list(shared)
    for name in names:
        parents = space.parameters[space.column(name)].when
        if loose := [parent for parent in parents if parent not in names and parent not in fixed]:
            raise InvalidValue(f"{name!r} exists only for some values of {loose[0]!r}. Share or fix that too.")
    return [name for name in names if name not in fixed]


def choose(strategy: Strategy, context: Context, n: int, shared: Sequence[str] = ()) -> list[dict[str, Any]]:
    """`n` points with the region's fixed values. All have the `shared` values of the first."""
    given = dict(context.region.given)
    if is_whole(context.space, given):
        return [dict(context.space.complete(given))] * n
    if not shared or n == 1:
        return [point | given for point in context.space.decode(propose(strategy, context, n))]
    for attempt in range(SHARED_ATTEMPTS):
        if attempt < PROPOSED_ATTEMPTS:
            x = propose(strategy, attrs.evolve(context, shared=shared), 1)
        else:
            x = context.region.sample(1, context.rng)
        first = context.space.decode(x)[0] | given
        rest = context.with_pending(x)
        region = rest.region.holding({name: first[name] for name in shared if name in first})
        crowded = None if is_whole(context.space, region.given) else _all_if_fewer(region, n - 1)
        if crowded is None:
            return [first, *choose(strategy, attrs.evolve(rest, region=region), n - 1)]
        context = attrs.evolve(context, region=context.region.without(np.vstack([x, crowded])))
    raise SpaceExhausted(f"Found no value of {', '.join(shared)} that has {n} untried points. Ask for fewer.")


def _all_if_fewer(region: Region, n: int) -> Array | None:
    """The region's points if there are fewer than `n`, and otherwise None."""
    found = region.sample_up_to(n, np.random.default_rng(0))
    return found if len(found) < n else None


def propose(strategy: Strategy, context: Context, n: int) -> Array:
    """The strategy's points, made valid and new."""
    if n > 1 and (context.space.rows is not None or len(context.space.discrete) == context.dim):
        context.region.sample(n, np.random.default_rng(0))  # raises SpaceExhausted before any slow work
    proposed = strategy.propose(context, n)
    try:
        X = np.array(proposed, dtype=float)
    except TypeError, ValueError, RuntimeError:
        X = np.empty(0)
    if X.shape != (n, context.dim) or not np.isfinite(X).all():
        raise StrategyError(
            f"{type(strategy).__name__}.propose must return finite numbers in the shape {(n, context.dim)}, "
            f"but returned {proposed!r:.200} (shape {X.shape})."
        )
    return context.region.resolve(X, context.rng)
