"""The points that one ask may return: valid, allowed and not yet tried."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from asktell.errors import SpaceExhausted
from asktell.space.constraints import Allowed
from asktell.space.points import TOLERANCE, PointSet, first_of_each
from asktell.space.polytope import Polytope
from asktell.space.space import Space
from asktell.space.sparsity import Sparsity
from asktell.values import Array

MAX_LISTED_CELLS = 10_000_000  # 80 MB: a grid up to this size is listed before it is called exhausted
CHUNK = 20_000  # points checked at once, which bounds memory and lets a search end early
LARGE_DRAWS = 5  # chunks drawn at random, so that a rule may pass as few as one point in 100,000
SPARE_ROWS = 16  # a pool's first draw is twice the need and these, since some rows are taken
SPARE_POINTS = 30  # the same for a space's second draw
MANY_SPARE_POINTS = 1000  # its third draw is four times the need and these, for rules that reject most points
INTEGER_PROGRAMS = 100  # the last resort: each takes milliseconds, and gives one point
NEAR_ROWS = 64  # untried rows, at least, among which a refused proposal's replacement is sought
MAX_SCANNED = 20_000  # rows; among more, a tree finds near ones sooner than measuring them all
SHORTLIST = 2  # times the rows wanted, from the tree, which takes categories to have an order
TREE_SLACK = 1.5  # it passes over a branch that can be no more than 2.5 times nearer than what it has
NEAR_RADII = np.geomspace(1e-3, 1, 128)  # of the steps around a refused proposal, from a nudge to the whole cube
FAR_POINTS = 256  # drawn anywhere, when none of those steps is admitted


@attrs.frozen(slots=False, eq=False)
class Region:
    """Where the next points may lie. All arrays are n x dim, in the unit cube.

    Attributes:
        space: What the columns mean.
        polytope: The `Linear` constraints, or None.
        sparsity: The `AtMost` constraints, or None.
        rules: The `Allowed` constraints.
        fixed: The unit value of each column that this ask holds.
        taken: The study's points, then any that this ask has chosen. They are apart so that the many are sorted once.
        given: The fixed values as the user gave them, by name.
    """

    space: Space
    polytope: Polytope | None
    sparsity: Sparsity | None
    rules: Sequence[Allowed]
    fixed: Mapping[int, float]
    taken: tuple[PointSet, ...]
    given: Mapping[str, Any] = attrs.field(kw_only=True)

    @cached_property
    def rows(self) -> Array | None:
        """The pool's rows that hold the fixed values, tried or not; None without a pool."""
        rows = self.space.rows
        if rows is None or not self.fixed:
            return rows
        return rows[self._hold_fixed(rows)]

    def without(self, X: Array) -> Region:
        """This region less some points."""
        tried, *chosen = self.taken
        recent = np.vstack([*(points.X for points in chosen), X])
        return attrs.evolve(self, taken=(tried, PointSet(recent)))

    def holding(self, values: Mapping[str, Any]) -> Region:
        """This region with more values fixed."""
        units = {self.space.column(name): self.space.unit(name, value) for name, value in values.items()}
        return attrs.evolve(self, fixed={**self.fixed, **units}, given={**self.given, **values})

    def place(self, X: Array) -> Array:
        """The nearest points that are on the grid, hold the fixed values, and are as sparse as `AtMost` asks."""
        X = self.space.snap(X, self.fixed)
        return self.space.snap(self.sparsity.thin(X, self.fixed), self.fixed) if self.sparsity else X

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
            good &= self._hold_fixed(X)
        if self.polytope:
            good &= self.polytope.holds(X)
        if self.sparsity:
            good &= self.sparsity.holds(X)
        if self.rules and good.any():
            good[good] = self._allowed(X[good])
        return good

    def listed(self, limit: int) -> Array | None:
        """All admitted points, or None if more than `limit` would have to be checked."""
        X = self.space.grid(self.fixed, limit) if self.rows is None else self.rows
        if X is None or len(X) > limit:
            return None
        return X[self.admits(X)]

    def nearest_rows(self, x: Array, n: int) -> Array:
        """The `n` pool rows closest to the point `x`, tried or not. In a large pool, a few may be missed."""
        assert self.rows is not None
        rows = self.rows
        if len(rows) > max(MAX_SCANNED, SHORTLIST * n) and not self.fixed:
            rows = rows[self.space.row_tree.query(x * self.space.category_scale, SHORTLIST * n + 1, eps=TREE_SLACK)[1]]
        if n >= len(rows):
            return rows
        nearest = np.argpartition(self._distances(rows, x), n)[:n]
        return rows[np.sort(nearest)]

    def sample(self, n: int, rng: np.random.Generator, at_least: int | None = None) -> Array:
        """`n` distinct admitted points at random; or as few as `at_least`, if more are hard to find."""
        needed = n if at_least is None else at_least
        found = self.sample_up_to(n, rng, needed)
        if len(found) >= needed:
            return found
        constrained = self.polytope or self.sparsity or self.rules or self.fixed
        raise SpaceExhausted(
            f"Too few untried points are left{' that meet the constraints' if constrained else ''}: "
            f"found {len(found)} and needed {needed}. Ask for fewer, widen the space, "
            "or repeat a point with ask(fixed=params)."
        )

    def sample_up_to(self, n: int, rng: np.random.Generator, enough: int | None = None) -> Array:
        """As `sample`, with all that could be found if that is too few. The search ends once it has `enough`."""
        plenty = 4 * n + MANY_SPARE_POINTS  # looking for repeats among more would be wasted work
        found = np.empty((0, self.space.dim))
        draws = self._point_draws(n, rng) if self.rows is None else _row_draws(self.rows, n, rng)
        for X in draws:
            admitted = X[self.admits(X)]
            found = np.vstack([found, admitted[:plenty]])
            found = found[first_of_each(found)]
            if len(found) >= (n if enough is None else enough):
                break
        return found[:n]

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

    def _hold_fixed(self, X: Array) -> Array:
        """A mask of the points at which every fixed parameter exists and has its value."""
        columns = list(self.fixed)
        exists = self.space.active(X)[:, columns]
        gaps = np.abs(X[:, columns] - list(self.fixed.values()))
        return (exists & (gaps <= TOLERANCE)).all(1)

    def _allowed(self, X: Array) -> list[bool]:
        """Whether each point passes every rule."""
        # Decoding can change a fixed value's last digit, and a rule must see what the trial will hold.
        points = [{**params, **self.given} for params in self.space.decode(X)]
        return [all(allowed.rule(params) for allowed in self.rules) for params in points]

    def _distances(self, X: Array, x: Array) -> Array:
        """|X - x|^2 - |x|^2 = |X|^2 - 2 X.x for each point (n), with different categories 1 apart."""
        distances = X @ (-2 * x)
        distances += np.einsum("ij,ij->i", X, X)
        for column in np.flatnonzero(self.space.categorical):
            gap = X[:, column] - x[column]
            half_cell = 0.5 / self.space.sizes[column]
            distances += (np.abs(gap) > half_cell) - gap**2
        return distances

    def _nearest(self, x: Array, rng: np.random.Generator) -> Array:
        """An admitted point near `x` (dim)."""
        if self.rows is not None:
            taken = sum(len(points.X) for points in self.taken)
            near = self.nearest_rows(x, NEAR_ROWS + taken)
        else:
            steps = NEAR_RADII[:, None] * rng.standard_normal((len(NEAR_RADII), len(x)))
            near = self.project(x + steps)
        near = near[self.admits(near)]
        if not len(near):
            near = self.sample(FAR_POINTS, rng, at_least=1)
        return near[self._distances(near, x).argmin()]

    def _point_draws(self, n: int, rng: np.random.Generator) -> Iterator[Array]:
        """Random points by ever more thorough means, for a caller that needs `n` and stops when it has them."""
        yield self._scattered(n, rng)
        yield self._scattered(2 * n + SPARE_POINTS, rng)

        grid = self.space.grid(self.fixed, MAX_LISTED_CELLS // self.space.dim)
        if grid is not None:
            yield from np.array_split(rng.permutation(grid), len(grid) // CHUNK + 1)
            return

        yield self._scattered(4 * n + MANY_SPARE_POINTS, rng)
        for _ in range(LARGE_DRAWS):
            X = self.project(self._uniform(CHUNK, rng))  # a walk would be too slow for so many
            yield X

        if self.polytope:
            for x in X[:INTEGER_PROGRAMS]:
                point = self.polytope.solve(x, self.fixed, cost=rng.standard_normal(self.space.dim))
                if point is None:
                    return
                yield point[None]

    def _uniform(self, n: int, rng: np.random.Generator) -> Array:
        """Random points that hold the fixed values, and heed no `Linear` or `Allowed`."""
        return self.place(self.space.quantile(rng.random((n, self.space.dim))))

    def _scattered(self, n: int, rng: np.random.Generator) -> Array:
        """Random points, most of which meet the `Linear` constraints."""
        X = self._uniform(n, rng)
        return self.polytope.scatter(X, self.fixed, rng) if self.polytope else X


def _row_draws(rows: Array, n: int, rng: np.random.Generator) -> Iterator[Array]:
    """A few random rows, which usually hold `n` admitted ones, and then all rows in random order."""
    few = min(len(rows), 2 * n + SPARE_ROWS)
    yield rows[rng.choice(len(rows), few, replace=False)]
    order = rng.permutation(len(rows))
    for start in range(0, len(rows), CHUNK):
        yield rows[order[start : start + CHUNK]]
