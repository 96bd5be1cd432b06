"""Maximizing a score over a region: random candidates, then rounds of moves from the best of them.

Every point is snapped and checked before it is scored, so integers, choices and constraints need no
rounding afterwards. Scoring many points costs hardly more than scoring one, so each round tries all its moves
at once.
"""

from collections.abc import Callable

import attrs
import numpy as np
from scipy.spatial.distance import cdist

from asktell.search.moves import Box, level_moves, newton_moves, perturb
from asktell.space.region import Region
from asktell.values import Array

MAX_LISTED = 2048  # a region of up to this many points is scored whole
CANDIDATES = 192  # drawn uniformly, and as many again around the incumbents
STARTS = 2  # from each of those two groups
ROUNDS = 4
SPACING = 0.011  # kept from pending points where possible


@attrs.frozen
class Landscape:
    """A score, and its gradient, at n x dim points."""

    values: Callable[[Array], Array]
    gradients: Callable[[Array], Array]
    resolution: float  # a round that gains less is the last


def is_clear(X: Array, pending: Array) -> Array:
    """A mask of the points that keep their distance from all pending ones."""
    return cdist(X, pending).min(1) > SPACING if len(pending) else np.ones(len(X), bool)


def maximize(
    landscape: Landscape, region: Region, box: Box, incumbents: Array, pending: Array, rng: np.random.Generator
) -> Array:
    """Admitted points, best first."""

    def score(X: Array) -> Array:
        values = landscape.values(X)
        return np.where(np.isfinite(values), values, -1e300)

    listed = region.listed(MAX_LISTED)
    if listed is not None and len(listed):
        X = listed[rng.permutation(len(listed))]  # so that ties fall at random
        return X[np.lexsort((-score(X), ~is_clear(X, pending)))]

    X, local = _candidates(region, box, incumbents, rng)
    if (spaced := is_clear(X, pending)).any():
        X, local = X[spaced], local[spaced]
    values = score(X)
    order = np.argsort(-values, kind="stable")
    starts = np.concatenate([order[local[order]][:STARTS], order[~local[order]][:STARTS]])
    for _ in range(ROUNDS):
        moves = _moves(landscape, region, box, X[starts], rng)  # starts x moves x dim
        flat = moves.reshape(-1, X.shape[1])
        good = region.admits(flat) & is_clear(flat, pending)
        if not good.any():
            break
        scores = np.full(len(flat), -np.inf)
        scores[good] = score(flat[good])
        best = scores.reshape(len(starts), -1).argmax(1) + np.arange(len(starts)) * moves.shape[1]
        gains = scores[best] - values[starts]
        better = starts[gains > 0]
        X[better], values[better] = flat[best[gains > 0]], scores[best[gains > 0]]
        # A start goes on only if it still climbs, and at that pace could soon lead.
        starts = starts[(gains > landscape.resolution) & (values[starts] + 3 * gains >= values.max())]
        if not len(starts):
            break
    return X[np.argsort(-values, kind="stable")]


def _candidates(region: Region, box: Box, incumbents: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Admitted points, and a mask of those that were drawn near an incumbent."""
    if region.rows is not None:
        spread = region.sample(4 * CANDIDATES, rng, at_least=1)
        near = region.nearest_rows(incumbents[rng.integers(len(incumbents))], 2 * CANDIDATES)
        X = np.vstack([spread, near])
    else:
        spread = box.draw(region.space, CANDIDATES, rng)
        X = region.project(box.clip(np.vstack([spread, perturb(region.space, box, incumbents, CANDIDATES, rng)])))
    good = region.admits(X)
    if good.sum() < 16:
        X = np.vstack([X[good], region.sample(CANDIDATES, rng, at_least=1)])
        return X, np.arange(len(X)) < good.sum()
    return X[good], (np.arange(len(X)) >= len(spread))[good]


def _moves(landscape: Landscape, region: Region, box: Box, starts: Array, rng: np.random.Generator) -> Array:
    if region.rows is not None:
        return np.stack([region.nearest_rows(x, 128) for x in starts])
    moves = np.concatenate(
        [newton_moves(landscape.gradients, region, box, starts), level_moves(region, starts, rng)], axis=1
    )
    return region.project(box.clip(moves.reshape(-1, starts.shape[1]))).reshape(moves.shape)
