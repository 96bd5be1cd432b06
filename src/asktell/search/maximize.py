"""Maximizing a score over a region: random candidates, then rounds of moves from the best of them.

Every point is snapped and checked before it is scored, so integers, choices and constraints need no
rounding afterwards. Scoring many points costs hardly more than scoring one, so each round tries all its moves
at once.
"""

from collections.abc import Callable

import attrs
import numpy as np

from asktell.search.moves import Box, level_moves, newton_moves, perturb
from asktell.space.points import distances
from asktell.space.region import Region
from asktell.values import Array

MAX_LISTED = 2048  # a region of up to this many points is scored whole, in about the time of a search
CANDIDATES = 192  # drawn uniformly, and as many again around the incumbents
FEW_CANDIDATES = 16  # if the constraints leave fewer, the region draws more by its own slower means
POOL_SPREAD = 4 * CANDIDATES  # a pool's rows cannot be moved along a slope, so more are drawn
POOL_NEAR = 2 * CANDIDATES
POOL_MOVES = 128  # the nearest rows, which stand in for moves
STARTS = 2  # from each group of candidates, so that both exploring and refining get their chance
ROUNDS = 4  # Newton's steps converge in about this many
SPACING = 0.011  # kept from pending points where possible: just over 1% of a range
WORST = -1e300  # the score of a point at which it is not finite


@attrs.frozen
class Landscape:
    """A score, and its gradient, at n x dim points."""

    values: Callable[[Array], Array]
    gradients: Callable[[Array], Array]
    resolution: float  # a round that gains less is the last

    def score(self, X: Array) -> Array:
        """The values, made finite."""
        values = self.values(X)
        return np.where(np.isfinite(values), values, WORST)


def is_clear(X: Array, pending: Array) -> Array:
    """A mask of the points that keep their distance from all pending ones."""
    return distances(X, pending).min(1) > SPACING if len(pending) else np.ones(len(X), bool)


def maximize(
    landscape: Landscape, region: Region, box: Box, incumbents: Array, pending: Array, rng: np.random.Generator
) -> Array:
    """Admitted points, best first."""
    listed = region.listed(MAX_LISTED)
    if listed is not None and len(listed):
        X = listed[rng.permutation(len(listed))]  # so that ties fall at random
        return X[np.lexsort((-landscape.score(X), ~is_clear(X, pending)))]

    X, is_near = _candidates(region, box, incumbents, rng)
    if (spaced := is_clear(X, pending)).any():
        X = X[spaced]
        is_near = is_near[spaced]
    values = landscape.score(X)
    order = np.argsort(-values, kind="stable")
    starts = np.concatenate([order[is_near[order]][:STARTS], order[~is_near[order]][:STARTS]])
    for _ in range(ROUNDS):
        moves = _moves(landscape, region, box, X[starts], rng)
        moved, moved_values = _best_of_each(landscape, region, pending, moves)
        gains = moved_values - values[starts]
        X[starts[gains > 0]] = moved[gains > 0]
        values[starts[gains > 0]] = moved_values[gains > 0]
        still_climbs = gains > landscape.resolution
        could_lead = values[starts] + gains >= values.max()  # as gains shrink from round to round
        starts = starts[still_climbs & could_lead]
        if not len(starts):
            break
    return X[np.argsort(-values, kind="stable")]


def _candidates(region: Region, box: Box, incumbents: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Admitted points, and a mask of those that were drawn near an incumbent."""
    if region.rows is not None:
        spread = region.sample(POOL_SPREAD, rng, at_least=1)
        near = region.nearest_rows(incumbents[rng.integers(len(incumbents))], POOL_NEAR)
        X = np.vstack([spread, near])
    else:
        spread = box.draw(region.space, CANDIDATES, rng)
        near = perturb(region.space, box, incumbents, CANDIDATES, rng)
        X = region.project(box.clip(np.vstack([spread, near])))
    good = region.admits(X)
    if good.sum() < FEW_CANDIDATES:
        X = np.vstack([X[good], region.sample(CANDIDATES, rng, at_least=1)])
        return X, np.arange(len(X)) < good.sum()
    is_near = np.arange(len(X)) >= len(spread)
    return X[good], is_near[good]


def _moves(landscape: Landscape, region: Region, box: Box, starts: Array, rng: np.random.Generator) -> Array:
    """starts x dim -> starts x moves x dim"""
    if region.rows is not None:
        return np.stack([region.nearest_rows(x, POOL_MOVES) for x in starts])
    smooth = newton_moves(landscape.gradients, region, box, starts)
    swaps = [region.sparsity.swaps(starts, rng)] if region.sparsity else []
    moves = np.concatenate([smooth, level_moves(region, starts, rng), *swaps], axis=1)
    return region.project(box.clip(moves.reshape(-1, starts.shape[1]))).reshape(moves.shape)


def _best_of_each(landscape: Landscape, region: Region, pending: Array, moves: Array) -> tuple[Array, Array]:
    """Each start's best admitted move and its score, which is minus infinity if it has none."""
    count, _, dim = moves.shape
    flat = moves.reshape(-1, dim)
    good = region.admits(flat) & is_clear(flat, pending)
    if not good.any():
        return np.zeros((count, dim)), np.full(count, -np.inf)
    scores = np.full(len(flat), -np.inf)
    scores[good] = landscape.score(flat[good])
    by_start = scores.reshape(count, -1)
    return moves[np.arange(count), by_start.argmax(1)], by_start.max(1)
