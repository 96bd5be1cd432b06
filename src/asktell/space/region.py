"""The points that one ask may return: valid, allowed and not yet tried."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np

from asktell.errors import SpaceExhausted
from asktell.space.constraints import Allowed
from asktell.space.points import TOLERANCE, PointSet, first_of_each
from asktell.space.polytope import Polytope
from asktell.space.space import Space
from asktell.values import Array

MAX_LISTED_CELLS = 10_000_000  # a grid up to this size is listed before it is called exhausted


@attrs.frozen(slots=False, eq=False)
class Region:
    """Where the next points may lie. All arrays are n x dim, in the unit cube.

    Attributes:
        fixed: The unit value of each column that this ask holds.
    """

    space: Space
    polytope: Polytope | None
    rules: Sequence[Allowed]
    fixed: Mapping[int, float]
    taken: tuple[PointSet, ...]

    def without(self, X: Array) -> "Region":
        """This region less some points."""
        recent = np.vstack([*(points.X for points in self.taken[1:]), X])
        return attrs.evolve(self, taken=(self.taken[0], PointSet(recent)))

    def place(self, X: Array) -> Array:
        """The nearest points that are on the grid and hold the fixed values."""
        if self.fixed:
            X = X.copy()
            X[:, list(self.fixed)] = list(self.fixed.values())
        return self.space.snap(X)

    def project(self, X: Array) -> Array:
        """As `place`, and then moved so that most meet the `Linear` constraints."""
        X = self.place(X)
        return self.polytope.repair(X, self.fixed) if self.polytope else X

    def admits(self, X: Array) -> Array:
        """A mask of the projected points, or pool rows, that may be suggested."""
        good = np.ones(len(X), bool)
        for points in self.taken:
            good &= ~points.holds(X)
        if self.fixed:
            good &= self.space.active(X)[:, list(self.fixed)].all(1)
        if self.polytope:
            good &= self.polytope.holds(X)
        if self.rules and good.any():
            good[good] = [all(r.rule(params) for r in self.rules) for params in self.space.decode(X[good])]
        return good

    @cached_property
    def rows(self) -> Array | None:
        """The pool's rows that hold the fixed values, tried or not; None without a pool."""
        rows = self.space.rows
        if rows is None or not self.fixed:
            return rows
        return rows[(np.abs(rows[:, list(self.fixed)] - list(self.fixed.values())) <= TOLERANCE).all(1)]

    def listed(self, limit: int) -> Array | None:
        """All admitted points, or None if more than `limit` would have to be checked."""
        X = self.space.grid(self.fixed, limit) if self.rows is None else self.rows
        return None if X is None or len(X) > limit else X[self.admits(X)]

    def nearest_rows(self, x: Array, n: int) -> Array:
        """The `n` pool rows closest to the point `x`, tried or not."""
        assert self.rows is not None
        distances = self._distances(self.rows, x)
        return self.rows[np.sort(np.argpartition(distances, n)[:n])] if n < len(distances) else self.rows

    def _distances(self, X: Array, x: Array) -> Array:
        """Squared, less a constant."""
        distances = X @ (-2 * x)
        distances += self.space.row_squares if X is self.space.rows else np.einsum("ij,ij->i", X, X)
        for column in np.flatnonzero(self.space.categorical):
            gap = X[:, column] - x[column]
            distances += (np.abs(gap) > 0.5 / self.space.sizes[column]) - gap**2
        return distances

    def _draws(self, n: int, rng: np.random.Generator) -> Iterator[Array]:
        """Random points by ever more thorough means."""
        dim, rows = self.space.dim, self.rows
        if rows is not None:
            yield rows[rng.choice(len(rows), min(len(rows), 2 * n + 16), replace=False)]
            order = rng.permutation(len(rows))
            yield from (rows[order[start : start + 20_000]] for start in range(0, len(rows), 20_000))
            return
        for attempt, count in enumerate([n, 2 * n + 30, 4 * n + 1000, *[20_000] * 5]):
            X = self.place(self.space.quantile(rng.random((count, dim))))
            if self.polytope:
                X = self.polytope.scatter(X, self.fixed, rng) if attempt < 3 else self.project(X)
            yield X
            if attempt == 1 and (grid := self.space.grid(self.fixed, MAX_LISTED_CELLS // dim)) is not None:
                yield from np.array_split(rng.permutation(grid), len(grid) // 20_000 + 1)
                return
        for x in X[:100] if self.polytope else ():
            if (point := self.polytope.solve(x, self.fixed, rng.standard_normal(dim))) is None:  # type: ignore[union-attr]
                return
            yield point[None]

    def sample(self, n: int, rng: np.random.Generator, at_least: int | None = None) -> Array:
        """`n` distinct admitted points at random; or as few as `at_least`, if more are hard to find."""
        found, needed = np.empty((0, self.space.dim)), n if at_least is None else at_least
        for X in self._draws(n, rng):
            found = np.vstack([found, X[self.admits(X)][: 4 * n + 1000]])
            found = found[first_of_each(found)]
            if len(found) >= needed:
                return found[:n]
        constrained = self.polytope or self.rules or self.fixed
        raise SpaceExhausted(
            f"Too few untried points are left{' that meet the constraints' if constrained else ''}: "
            f"found {len(found)} and needed {needed}. Ask for fewer, widen the space, "
            "or repeat a point with ask(fixed=params)."
        )

    def resolve(self, X: Array, rng: np.random.Generator) -> Array:
        """Any proposals as distinct admitted points, each moved as little as was found possible."""
        points = self.project(X)
        if self.rows is None:
            points = self.space.encode(self.space.decode(points))  # floats may be coarser in the user's units
        good = self.admits(points) & first_of_each(points)
        if self.rows is not None:
            good &= self.space.row_index.holds(points)
        if good.all():
            return points
        region = self.without(points[good])
        for i in np.flatnonzero(~good):
            points[i] = region._nearest(np.clip(X[i], 0, 1), rng)
            region = region.without(points[i : i + 1])
        return points

    def _nearest(self, x: Array, rng: np.random.Generator) -> Array:
        if self.rows is not None:
            near = self.nearest_rows(x, 64 + sum(len(points.X) for points in self.taken))
        else:
            near = self.project(x + np.geomspace(1e-3, 1, 128)[:, None] * rng.standard_normal((128, len(x))))
        near = near[self.admits(near)]
        if not len(near):
            near = self.sample(256, rng, at_least=1)
        return near[self._distances(near, x).argmin()]
