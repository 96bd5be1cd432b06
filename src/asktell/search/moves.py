"""Ways to get new points from old ones."""

from collections.abc import Callable

import numpy as np

from asktell.space.region import Region
from asktell.space.space import Space
from asktell.values import Array

STEP_LENGTHS = np.array([1 / 256, 1 / 64, 1 / 16, 0.15, 0.3, 0.6, 1, 1.6, 3, 8])
DIFFERENCE = 1e-5  # the step, as a fraction of the box, over which curvature is measured


class Box:
    """Where to search: `centre + u @ axes` for u in [-0.5, 0.5]^dim. By default, the unit cube."""

    def __init__(self, centre: Array, axes: Array | None = None) -> None:
        self.centre, self.axes = centre, axes
        self._inverse = None if axes is None else np.linalg.inv(axes)
        self.widths = np.ones(len(centre)) if axes is None else np.linalg.norm(axes, axis=0)

    def scaled(self, X: Array) -> Array:
        return X if self._inverse is None else (X - self.centre) @ self._inverse

    def offsets(self, U: Array) -> Array:
        return U if self.axes is None else U @ self.axes

    def clip(self, X: Array) -> Array:
        return X if self.axes is None else self.centre + self.offsets(np.clip(self.scaled(X), -0.5, 0.5))

    def draw(self, space: Space, n: int, rng: np.random.Generator) -> Array:
        U = rng.random((n, space.dim))
        return space.quantile(U) if self.axes is None else self.centre + self.offsets(U - 0.5)


def perturb(space: Space, box: Box, incumbents: Array, n: int, rng: np.random.Generator) -> Array:
    """Points around the incumbents at log-uniform radii, each differing in some of the columns."""
    shape = (n, space.dim)
    X = incumbents[rng.integers(len(incumbents), size=n)]
    changed = rng.random(shape) < space.dim ** -rng.random((n, 1))
    changed[np.arange(n), rng.integers(space.dim, size=n)] = True
    X = X + box.offsets(10 ** rng.uniform(-3, -0.3, (n, 1)) * rng.standard_normal(shape) * changed)
    if space.discrete:  # a small step would round back to where it started
        jumps = changed & space.coarse & (rng.random(shape) < 0.5)
        X = np.where(jumps, rng.random(shape), X)
    return X


def level_moves(region: Region, starts: Array, rng: np.random.Generator) -> Array:
    """Each start with one discrete parameter changed (starts x moves x dim)."""
    space, columns, values = region.space, [], []
    for column in space.discrete:
        parameter = space.parameters[column]
        if column in region.fixed or parameter.size == 1:
            continue
        if space.coarse[column]:
            numbers = np.tile(parameter.levels(), (len(starts), 1))
        else:
            gap = np.ptp(parameter.bounds) / (parameter.size - 1)
            numbers = parameter.nearest(parameter.from_unit(starts[:, column, None]) + gap * np.array([-3, -1, 1, 3]))
        values.append(parameter.to_unit(numbers))
        columns += [column] * numbers.shape[1]
    if not columns:
        return np.empty((len(starts), 0, space.dim))
    chosen = rng.permutation(len(columns))[:64]
    moves = np.repeat(starts[:, None], len(chosen), axis=1)
    moves[:, np.arange(len(chosen)), np.array(columns)[chosen]] = np.hstack(values)[:, chosen]
    return moves


def newton_moves(gradients: Callable[[Array], Array], region: Region, box: Box, starts: Array) -> Array:
    """Steps of several lengths along Newton's direction and along the gradient (starts x moves x dim)."""
    space, (k, dim) = region.space, starts.shape
    smooth = ~space.coarse
    smooth[list(region.fixed)] = False
    columns = np.flatnonzero(smooth)
    if not len(columns):
        return np.empty((k, 0, dim))
    widths, identity = box.widths[columns], np.eye(len(columns))
    probes = np.repeat(starts[:, None], len(columns) + 1, axis=1)
    probes[:, 1:, columns] += DIFFERENCE * widths * identity
    slopes = gradients(probes.reshape(-1, dim)).reshape(probes.shape)[..., columns] * widths
    slopes[~np.isfinite(slopes)] = 0
    slope, curvature = slopes[:, 0], (slopes[:, 1:] - slopes[:, :1]) / DIFFERENCE

    # Move only in columns that exist and are not pressed against a bound, and along any equalities.
    x = starts[:, columns]
    free = space.active(starts)[:, columns] & ~((x <= 0) & (slope < 0) | (x >= 1) & (slope > 0))
    along = identity * free[:, None]
    if region.polytope and (normals := region.polytope.normals(starts)[..., columns] * widths).size:
        inside = identity * ((x > 1e-9) & (x < 1 - 1e-9) & free)[:, None]
        along = inside - np.linalg.pinv(normals @ inside) @ (normals @ inside)
    steepest = slope * free
    slope = (along @ slope[..., None])[..., 0]
    bends, axes = np.linalg.eigh(along @ (curvature + curvature.mT) @ along / 2)
    # Dividing by |curvature| climbs out of saddles too; the floor keeps a step within the box.
    components = (slope[:, None] @ axes)[:, 0]
    newton = (axes @ (components / np.maximum(np.abs(bends), 2 * np.abs(components) + 1e-12))[..., None])[..., 0]
    steepest *= np.linalg.norm(newton, axis=1, keepdims=True).clip(1e-2) / (
        np.linalg.norm(steepest, axis=1, keepdims=True) + 1e-300
    )
    steps = np.concatenate(
        [STEP_LENGTHS[:, None] * newton[:, None], STEP_LENGTHS[::2, None] * steepest[:, None]], axis=1
    )
    moves = np.repeat(starts[:, None], steps.shape[1], axis=1)
    moves[..., columns] += steps * widths
    return moves
