"""Ways to get new points from old ones."""

from collections.abc import Callable

import numpy as np

from asktell.space.region import Region
from asktell.space.space import Space
from asktell.values import Array

# In Newton steps. All are tried at once, in place of a line search.
STEP_LENGTHS = np.array([1 / 256, 1 / 64, 1 / 16, 0.15, 0.3, 0.6, 1, 1.6, 3, 8])
DIFFERENCE = 1e-5  # the step, as a share of the box, over which curvature is measured
SHORTEST_ASCENT = 1e-2  # of the box: a step along the gradient is at least this long, where Newton's is shorter
LOG_RADII = (-3, -0.3)  # of perturbations, in log10 of the box: from a thousandth to a half
JUMP_CHANCE = 0.5  # that a perturbed coarse column is drawn anew, as a small step would round back
GRID_STEPS = np.array([-3, -1, 1, 3])  # tried on a fine grid, where rounding can undo a Newton step
MAX_LEVEL_MOVES = 64  # per start and round
ON_BOUND = 1e-9  # a coordinate this near to 0 or 1 is on its bound
TINY = 1e-12  # keeps a quotient finite where both slope and curvature vanish


class Box:
    """Where to search: `centre + u @ axes` for u in [-0.5, 0.5]^dim. Without axes, the unit cube."""

    def __init__(self, centre: Array, axes: Array | None = None) -> None:
        self.centre = centre
        self.axes = axes
        self.widths = np.ones(len(centre)) if axes is None else np.linalg.norm(axes, axis=0)
        self._inverse = None if axes is None else np.linalg.inv(axes)

    @classmethod
    def whole(cls, dim: int) -> Box:
        """The unit cube."""
        return cls(np.full(dim, 0.5))

    def offsets(self, U: Array) -> Array:
        """Steps in the box's coordinates, as steps in the unit cube."""
        return U if self.axes is None else U @ self.axes

    def clip(self, X: Array) -> Array:
        """The nearest points within the box. The region keeps them within the unit cube."""
        if self._inverse is None:
            return X
        return self.centre + self.offsets(np.clip((X - self.centre) @ self._inverse, -0.5, 0.5))

    def draw(self, space: Space, n: int, rng: np.random.Generator) -> Array:
        """Uniform random points."""
        U = rng.random((n, space.dim))
        return space.quantile(U) if self.axes is None else self.centre + self.offsets(U - 0.5)


def perturb(space: Space, box: Box, incumbents: Array, n: int, rng: np.random.Generator) -> Array:
    """Points around the incumbents at log-uniform radii, each differing in a log-uniform share of the columns."""
    shape = (n, space.dim)
    X = incumbents[rng.integers(len(incumbents), size=n)]
    changed = rng.random(shape) < space.dim ** -rng.random((n, 1))
    changed[np.arange(n), rng.integers(space.dim, size=n)] = True
    radii = 10 ** rng.uniform(*LOG_RADII, (n, 1))
    X = X + box.offsets(radii * rng.standard_normal(shape) * changed)
    if space.discrete:
        jumps = changed & space.coarse & (rng.random(shape) < JUMP_CHANCE)
        X = np.where(jumps, rng.random(shape), X)
    return X


def level_moves(region: Region, starts: Array, rng: np.random.Generator) -> Array:
    """Each start with one discrete parameter changed (starts x moves x dim)."""
    space = region.space
    if not space.discrete:
        return np.empty((len(starts), 0, space.dim))
    columns = np.array([i for i in space.discrete if i not in region.fixed and space.sizes[i] > 1], dtype=int)
    counts = np.where(space.coarse[columns], space.sizes[columns], len(GRID_STEPS)).astype(int)
    # All options of all columns are numbered in a row. Some numbers are drawn, and only those moves are made.
    ends = np.cumsum(counts)
    chosen = rng.choice(counts.sum(), min(counts.sum(), MAX_LEVEL_MOVES), replace=False)
    owners = np.searchsorted(ends, chosen, side="right")
    moves = np.repeat(starts[:, None], len(chosen), axis=1)
    for owner in np.unique(owners):
        column = columns[owner]
        parameter = space.parameters[column]
        options = chosen[owners == owner] - ends[owner] + counts[owner]
        if space.coarse[column]:
            numbers = parameter.levels()[options]
        else:
            gap = np.ptp(parameter.bounds) / (parameter.size - 1)
            numbers = parameter.nearest(parameter.from_unit(starts[:, column, None]) + gap * GRID_STEPS[options])
        moves[:, owners == owner, column] = parameter.to_unit(numbers)
    return moves


def newton_moves(gradients: Callable[[Array], Array], region: Region, box: Box, starts: Array) -> Array:
    """Steps of several lengths along Newton's direction and along the gradient (starts x moves x dim).

    Below, k is the number of starts and c that of the smooth columns, which are measured in widths of the box.
    """
    is_smooth = ~region.space.coarse
    is_smooth[list(region.fixed)] = False
    columns = np.flatnonzero(is_smooth)
    if not len(columns):
        return np.empty((len(starts), 0, starts.shape[1]))
    widths = box.widths[columns]
    slope, curvature = _derivatives(gradients, starts, columns, widths)

    # Move only in columns that exist and are not pressed against a bound, and along any equalities.
    x = starts[:, columns]
    is_pressed = ((x <= 0) & (slope < 0)) | ((x >= 1) & (slope > 0))
    is_free = region.space.active(starts)[:, columns] & ~is_pressed
    if region.sparsity:
        is_free &= ~region.sparsity.excluded(starts, region.fixed)[:, columns]
    identity = np.eye(len(columns))
    projector = identity * is_free[:, None]  # k x c x c
    if region.polytope and (normals := region.polytope.normals(starts)[..., columns] * widths).size:
        inside = identity * (is_free & (x > ON_BOUND) & (x < 1 - ON_BOUND))[:, None]
        projector = inside - np.linalg.pinv(normals @ inside) @ (normals @ inside)

    newton = _newton_step(slope, curvature, projector)
    steepest = slope * is_free
    length = np.linalg.norm(newton, axis=1, keepdims=True).clip(SHORTEST_ASCENT)
    steepest *= length / (np.linalg.norm(steepest, axis=1, keepdims=True) + np.finfo(float).tiny ** 0.5)
    steps = [STEP_LENGTHS[:, None] * newton[:, None], STEP_LENGTHS[::2, None] * steepest[:, None]]
    offsets = np.concatenate(steps, axis=1) * widths
    moves = np.repeat(starts[:, None], offsets.shape[1], axis=1)
    moves[..., columns] += offsets
    return moves


def _derivatives(
    gradients: Callable[[Array], Array], starts: Array, columns: Array, widths: Array
) -> tuple[Array, Array]:
    """The slope (k x c), and by finite differences of it the curvature (k x c x c), from one call."""
    probes = np.repeat(starts[:, None], len(columns) + 1, axis=1)
    probes[:, 1:, columns] += DIFFERENCE * widths * np.eye(len(columns))
    slopes = gradients(probes.reshape(-1, starts.shape[1])).reshape(probes.shape)[..., columns] * widths
    slopes[~np.isfinite(slopes)] = 0
    return slopes[:, 0], (slopes[:, 1:] - slopes[:, :1]) / DIFFERENCE


def _newton_step(slope: Array, curvature: Array, projector: Array) -> Array:
    """The saddle-free Newton step (Dauphin et al., 2014) within the projector's range (k x c)."""
    bends, axes = np.linalg.eigh(projector @ (curvature + curvature.mT) @ projector / 2)
    components = ((projector @ slope[..., None]).mT @ axes)[:, 0]
    # Dividing by |curvature| climbs out of saddles too. The floor keeps a step within half the box.
    lengths = components / np.maximum(np.abs(bends), 2 * np.abs(components) + TINY)
    return (axes @ lengths[..., None])[..., 0]
