"""The geometry of linear constraints: checking, repairing and sampling points.

Symbols, for n points, m constraints and k constrained parameters:

    X (n x dim)      points in the unit cube
    V (n x k)        their constrained parameters in the user's units, with 0 for an absent one
    A (m x k)        the weights
    w (k)            the widths of the parameters' ranges
    movable (n x k)  which entries of V may change
    fixed            the unit value of each column that an ask holds
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from asktell.errors import InvalidValue
from asktell.space.constraints import Linear
from asktell.space.parameters import Range
from asktell.space.space import Space
from asktell.space.sparsity import Sparsity
from asktell.values import Array

ROUNDING = 1e-13  # the relative error of a sum of up to 500 terms, each off by a float's last digit
UNIT_ROUNDING = 1e-15  # v = least + x * w is off by this share of a negative `least`, however small v is
TOLD_EQUALITY_SLACK = 1e-2  # no weighed mixture is exact
TOLD_INEQUALITY_SLACK = 1e-9  # a sheet may drop the last digits of a point on the border
TOLD_ROUNDING_FACTOR = 10  # times a suggestion's rounding error, so that every suggestion is feasible when told
RIDGE = 1e-13  # keeps B B' invertible where constraints repeat each other or nothing can move
SPARE_PROJECTIONS = 2  # beyond one per constraint and variable, to remove what the ridge leaves
MIN_WALK = 10  # hit-and-run steps: with the next, enough for mixtures to pass a test of uniformity
WALK_PER_VARIABLE = 8
WALKING_VARIABLES = 2  # in a step, on average, beyond the one that each equality uses up
NEGLIGIBLE_DIRECTION = 1e-9  # less is left over from cancelling, and must not be followed
MAX_NODES = 10_000  # of branch and bound, so that a hard integer program cannot hold up an ask
SMALLEST_COEFFICIENT = 1e-9  # HiGHS, the solver behind scipy's milp, takes any up to this for 0
INFEASIBLE = 2  # the status of scipy's milp


def _least_change(B: Array, target: Array) -> Array:
    """The shortest u with B u = target, which is B' (B B')^-1 target.

    B is n x m x k, `target` is n x m, and u is n x k.
    """
    gram = B @ B.mT + RIDGE * np.eye(B.shape[1])
    multipliers = np.linalg.solve(gram, target[..., None])
    return (B.mT @ multipliers)[..., 0]


def _chord(position: Array, rate: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The least and greatest t (n each) with low <= position + t * rate <= high in every column.

    Both are NaN for a point whose rates are all 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = np.array([(low - position) / rate, (high - position) / rate])
    crossings = np.where(rate != 0, crossings, np.nan)
    start = np.fmax.reduce(crossings.min(0), axis=1)
    stop = np.fmin.reduce(crossings.max(0), axis=1)
    return start, stop


class Polytope:
    """The points with `low <= A v <= high`, for all of a study's `Linear` constraints.

    Each constraint is scaled so that its row of `A * w` has length 1, which makes their tolerances alike.

    Attributes:
        columns: The constrained parameters' columns in the space (k).
        bounds: Their least and greatest numbers (2 x k).
        width: w.
        equalities: A mask of the constraints whose `low` is their `high` (m).
    """

    def __init__(self, space: Space, constraints: Sequence[Linear], sparsity: Sparsity | None = None) -> None:
        self._sparsity = sparsity
        self.space = space
        self.constraints = constraints
        self.columns = sorted({space.column(name) for linear in constraints for name in linear.weights})
        self.parameters = [space.parameters[column] for column in self.columns]
        names = [space.names[column] for column in self.columns]
        for name in names:
            if not space.by_name[name].numeric:
                raise InvalidValue(f"Linear needs numbers, but {name!r} is not numeric (or lacks ordered=True).")
        self.bounds = np.array([parameter.bounds for parameter in self.parameters], dtype=float).T
        self.width = np.ptp(self.bounds, axis=0)

        weights = np.array([[linear.weights.get(name, 0.0) for name in names] for linear in constraints])
        intervals = np.array([linear.interval for linear in constraints])
        norms = np.linalg.norm(weights * self.width, axis=1)
        norms[norms == 0] = 1
        self.A = weights / norms[:, None]
        self.low = intervals[:, 0] / norms
        self.high = intervals[:, 1] / norms
        self.equalities = self.low == self.high

        # For each sum (m): how far it can vary, and its error from the unit cube, in the user's units and scaled.
        self._spreads = np.abs(weights) @ self.width
        self._unit_errors = UNIT_ROUNDING * np.abs(weights) @ np.maximum(-self.bounds[0], 0)
        self._scaled_unit_errors = self._unit_errors / norms

    def broken_by(self, params: Mapping[str, Any]) -> Iterator[Linear]:
        """The constraints that a told point breaks. It gets more slack than `holds` gives to a suggestion.

        The slack is a share of the sum's spread, so that an offset such as the kelvin's does not widen it;
        or of its terms' size if that is less, so that a generous range does not either.
        """
        for linear, spread, unit_error in zip(self.constraints, self._spreads, self._unit_errors, strict=True):
            terms = [weight * params.get(name, 0) for name, weight in linear.weights.items()]
            size = sum(map(abs, terms))
            low, high = linear.interval
            share = TOLD_EQUALITY_SLACK if low == high else TOLD_INEQUALITY_SLACK
            rounding = ROUNDING * size + unit_error
            slack = share * min(spread, size) + TOLD_ROUNDING_FACTOR * rounding
            if not low - slack <= sum(terms) <= high + slack:
                yield linear

    def holds(self, X: Array) -> Array:
        """A mask of the points that meet every constraint, to within rounding error."""
        return ~np.any(self._excess(self._numbers(X)), axis=1)

    def repair(self, X: Array, fixed: Mapping[int, float]) -> Array:
        """Nearby points that meet the constraints. Not all succeed: check with `holds`."""
        V = self._project_to_grid(self._numbers(X), self._movable(X, fixed))
        return self._with_numbers(X, V, fixed)

    def rebalance(self, X: Array, held: Sequence[int]) -> Array:
        """As `repair`, with each point keeping its own values in the `held` columns."""
        movable = self._movable(X, {}) & ~np.isin(self.columns, held)
        return self._with_numbers(X, self._project_to_grid(self._numbers(X), movable), {})

    def scatter(self, X: Array, fixed: Mapping[int, float], rng: np.random.Generator) -> Array:
        """As `repair`, with a hit-and-run walk: projection alone would leave every point on a face."""
        movable = self._movable(X, fixed)
        outside = ~self.holds(X)
        V = self._project(self._numbers(X), movable)

        # The walls, low <= G v <= high, are the inequalities and the parameters' own bounds.
        inequalities = ~self.equalities
        G = np.vstack([self.A[inequalities], np.eye(len(self.columns))])
        low = np.concatenate([self.low[inequalities], self.bounds[0]])
        high = np.concatenate([self.high[inequalities], self.bounds[1]])
        for _ in range(MIN_WALK + WALK_PER_VARIABLE * len(self.columns)):
            direction = self._random_directions(movable, rng) * outside[:, None]
            start, stop = _chord(V @ G.T, direction @ G.T, low, high)
            distance = start + rng.random(len(V)) * (stop - start)
            V += np.where(start < stop, distance, 0)[:, None] * direction
        return self._with_numbers(X, self._project_to_grid(V, movable), fixed)

    def solve(self, x: Array, fixed: Mapping[int, float], cost: Array) -> Array | None:
        """A point like `x` (dim) from integer programming, where repair fails; None proves that there is none.

        With v = least + step * z, it minimizes `cost` (dim) over 0 <= z <= count, with z whole on a grid.
        Listed numbers, conditional parameters and very fine grids are relaxed to intervals, so check the point
        with `holds`.
        """
        from scipy.optimize import LinearConstraint, milp

        least, greatest = self._reach(fixed)
        span = greatest - least
        grid_steps = self._grid_steps()
        whole = grid_steps > 0
        step = np.where(whole, grid_steps, span)
        step[step == 0] = 1
        count = span / step
        offset = self.A @ least
        result = milp(
            cost[self.columns] / np.maximum(count, 1),
            constraints=LinearConstraint(self.A * step, self.low - offset, self.high - offset),
            integrality=whole,
            bounds=(0, count + 1e-9),
            options={"mip_rel_gap": 1.0, "node_limit": MAX_NODES},  # any solution will do
        )
        if result.status == INFEASIBLE:
            return None
        if result.x is None:
            return x
        v = least + step * result.x
        return self.repair(self._with_numbers(x[None], v[None], fixed), fixed)[0]

    def normals(self, X: Array) -> Array:
        """The unit-cube normals of the equalities at each point (n x equalities x dim).

        They are A * dv/dx, where dv/dx is w, or v * log(greatest / least) on a log scale.
        """
        logs = np.array([isinstance(parameter, Range) and parameter.log for parameter in self.parameters])
        least, greatest = np.where(logs, self.bounds, 1)
        slopes = np.where(logs, self._numbers(X) * np.log(greatest / least), self.width)
        normals = np.zeros((len(X), self.equalities.sum(), X.shape[1]))
        normals[..., self.columns] = self.A[self.equalities] * slopes[:, None, :]
        return normals

    def _numbers(self, X: Array) -> Array:
        """V, from X."""
        pairs = zip(self.parameters, self.columns, strict=True)
        V = np.column_stack([parameter.from_unit(X[:, column]) for parameter, column in pairs])
        return V * self.space.active(X)[:, self.columns]

    def _with_numbers(self, X: Array, V: Array, fixed: Mapping[int, float]) -> Array:
        """X with its constrained columns taken from V.

        The fixed values are put in last: moving a parent can bring a fixed parameter into being.
        """
        X = X.copy()
        for parameter, column, numbers in zip(self.parameters, self.columns, V.T, strict=True):
            X[:, column] = parameter.to_unit(parameter.nearest(numbers))
        return self.space.snap(X, fixed)

    def _movable(self, X: Array, fixed: Mapping[int, float]) -> Array:
        present = self.space.active(X)[:, self.columns]
        held = np.isin(self.columns, list(fixed))
        if self._sparsity:
            present &= ~self._sparsity.excluded(X, fixed)[:, self.columns]
        return present & ~held & (self.width > 0)

    def _excess(self, V: Array) -> Array:
        """How far each point is beyond each constraint (n x m); 0 within rounding error."""
        sums = V @ self.A.T
        excess = sums - np.clip(sums, self.low, self.high)
        magnitude = np.abs(V) @ np.abs(self.A.T)
        return excess * (np.abs(excess) > ROUNDING * magnitude + self._scaled_unit_errors)

    def _project(self, V: Array, movable: Array) -> Array:
        """Least-squares steps onto the broken constraints, by an active-set method.

        A constraint that was once broken stays binding, and a variable that reaches a bound stays there.
        """
        V = V.copy()
        movable = movable.copy()
        binding = np.tile(self.equalities, (len(V), 1))  # n x m
        for _ in range(sum(self.A.shape) + SPARE_PROJECTIONS):
            excess = self._excess(V)
            rows = np.flatnonzero(excess.any(1) & movable.any(1))
            if not len(rows):
                break
            binding |= excess != 0
            B = self.A * self.width * binding[rows, :, None] * movable[rows, None, :]
            moved = V[rows] - _least_change(B, excess[rows]) * self.width
            V[rows] = np.where(movable[rows], np.clip(moved, *self.bounds), V[rows])
            movable[rows] &= V[rows] == moved
        return V

    def _project_to_grid(self, V: Array, movable: Array) -> Array:
        """Rounds one stepped variable at a time, coarsest first, and lets the others make up the difference."""
        V = self._project(V, movable)
        movable = movable.copy()
        for i in np.argsort(self.space.sizes[self.columns], kind="stable"):
            parameter = self.parameters[i]
            if parameter.size < np.inf:
                V[:, i] = np.where(movable[:, i], parameter.nearest(V[:, i]), V[:, i])
                movable[:, i] = False
                V = self._project(V, movable)
        return V

    def _random_directions(self, movable: Array, rng: np.random.Generator) -> Array:
        """Directions (n x k) that keep the equalities.

        Each changes few variables, since from a corner a dense direction nearly always points outside.
        """
        share = (WALKING_VARIABLES + self.equalities.sum()) / len(self.columns)
        chosen = movable & (rng.random(movable.shape) < share)
        direction = rng.standard_normal(movable.shape) * chosen
        if self.equalities.any():
            B = self.A[self.equalities] * self.width * chosen[:, None, :]
            drift = (B @ direction[..., None])[..., 0]
            direction -= _least_change(B, drift)
        direction *= np.abs(direction) > NEGLIGIBLE_DIRECTION
        return direction * self.width

    def _reach(self, fixed: Mapping[int, float]) -> tuple[Array, Array]:
        """The least and the greatest number (k each) that each variable can stand for in this ask."""
        least, greatest = self.bounds.copy()
        for i, (parameter, column) in enumerate(zip(self.parameters, self.columns, strict=True)):
            if column in fixed:
                least[i] = parameter.from_unit(np.array([fixed[column]]))[0]
                greatest[i] = least[i]
            elif parameter.when:
                least[i] = min(least[i], 0)
                greatest[i] = max(greatest[i], 0)
        return least, greatest

    def _grid_steps(self) -> Array:
        """The step of each variable that always lies on an even grid that the solver can see, or else 0 (k)."""
        steps = np.zeros(len(self.columns))
        for i, parameter in enumerate(self.parameters):
            if isinstance(parameter, Range) and parameter.step and not parameter.when:
                steps[i] = parameter.step
        unseen = (self.A != 0) & (np.abs(self.A * steps) <= SMALLEST_COEFFICIENT)  # m x k
        return np.where(unseen.any(0), 0, steps)
