"""Filling a batch."""

import math
from collections.abc import Callable, Iterable

import attrs
import numpy as np

from asktell.context import Context
from asktell.search.acceptance import Acceptance
from asktell.search.maximize import is_clear
from asktell.search.models import Surrogate, fit_objectives, modelled
from asktell.search.seeker import Acquisition, Seeker
from asktell.space.points import first_of_each
from asktell.surrogate.frame import Frame
from asktell.surrogate.isolation import isolated, seeded
from asktell.surrogate.likelihood import Assumptions
from asktell.values import Array

MAX_SEARCHES = 128  # a larger batch takes several points from each search


def fill(context: Context, n: int, seekers: Callable[[int], Iterable[Seeker]]) -> Array:
    """`n` points, each chosen in view of those before it.

    `seekers` is given the next point's id. A later one is tried only if those before it find no room.
    """
    region, X, share = context.region, context.pending[:0], math.ceil(n / MAX_SEARCHES)
    while len(X) < n:
        pending = np.vstack([context.pending, X])
        for seeker in seekers(context.next_id + len(X)):
            ranked = seeker.seek(region, pending)
            if is_clear(ranked[:1], pending)[0]:
                break
        chosen = ranked[: min(share, n - len(X))]
        X = np.vstack([X, chosen[first_of_each(chosen)]])
        if len(X) < n:
            region = context.region.without(X)
    return X


def bayes_batch(
    context: Context,
    n: int,
    acquisition: Acquisition,
    surrogate: Surrogate | None,
    maximize: bool,
    smooth: bool,
    device: str,
) -> Array:
    with isolated(len(context.X)), seeded(int(context.rng.integers(2**63)), device):
        frame, seen = Frame(context.space, device), modelled(context)
        seen = seen if maximize else attrs.evolve(seen, Y=-seen.Y)
        model, seen = fit_objectives(
            seen, frame, Assumptions(smooth=smooth, pessimism=1 if maximize else -1), surrogate
        )
        seen = attrs.evolve(seen, pending=context.pending[:0], pending_ids=context.pending_ids[:0])
        seeker = Seeker(seen, model, acquisition, Acceptance.fit(seen, frame), frame, maximizing=maximize)
        return fill(context, n, lambda _: [seeker])
