"""The geometry of linear constraints: checking, repairing and sampling points."""

from collections.abc import Mapping, Sequence

import numpy as np

from asktell.errors import InvalidValue
from asktell.space.constraints import Linear
from asktell.space.parameters import Choice, Range
from asktell.space.space import Space
from asktell.values import Array


def _least_change(B: Array, target: Array) -> Array:
    """The shortest u with B u = target, for each B (n x constraints x variables)."""
    return (B.mT @ np.linalg.solve(B @ B.mT + 1e-13 * np.eye(B.shape[1]), target[..., None]))[..., 0]


class Polytope:
    """`low <= A v <= high`, where v holds the constrained parameters in the user's units."""

    def __init__(self, space: Space, constraints: Sequence[Linear]) -> None:
        self.space = space
        self.columns = sorted({space.column(name) for linear in constraints for name in linear.weights})
        self.parameters = [space.parameters[column] for column in self.columns]
        names = [space.names[column] for column in self.columns]
        if wrong := [name for name in names if not space.by_name[name].numeric]:
            raise InvalidValue(f"Linear needs numbers, but {wrong[0]!r} is not numeric (or lacks ordered=True).")
        self.bounds = np.array([p.bounds for p in self.parameters], dtype=float).T
        self.width = np.ptp(self.bounds, axis=0)
        A = np.array([[linear.weights.get(name, 0.0) for name in names] for linear in constraints])
        norms = np.linalg.norm(A * self.width, axis=1)
        norms[norms == 0] = 1
        self.A = A / norms[:, None]
        self.low, self.high = np.array([linear.interval for linear in constraints]).T / norms

    def _numbers(self, X: Array) -> Array:
        V = np.column_stack([p.from_unit(X[:, c]) for p, c in zip(self.parameters, self.columns, strict=True)])
        return V * self.space.active(X)[:, self.columns]

    def _with_numbers(self, X: Array, V: Array) -> Array:
        X = X.copy()
        for parameter, column, numbers in zip(self.parameters, self.columns, V.T, strict=True):
            X[:, column] = parameter.to_unit(parameter.nearest(numbers))
        return self.space.snap(X)

    def _movable(self, X: Array, fixed: Mapping[int, float]) -> Array:
        return self.space.active(X)[:, self.columns] & ~np.isin(self.columns, list(fixed)) & (self.width > 0)

    def _excess(self, V: Array) -> Array:
        """How far each point is beyond each constraint (n x constraints); 0 within rounding error."""
        sums = V @ self.A.T
        excess = sums - np.clip(sums, self.low, self.high)
        return excess * (np.abs(excess) > 1e-13 * (np.abs(V) @ np.abs(self.A.T)))

    def holds(self, X: Array) -> Array:
        return ~np.any(self._excess(self._numbers(X)), axis=1)

    def _project(self, V: Array, movable: Array) -> Array:
        """Least-squares steps onto the broken constraints. A variable that reaches a bound stays there."""
        V, movable, binding = V.copy(), movable.copy(), np.tile(self.low == self.high, (len(V), 1))
        for _ in range(sum(self.A.shape) + 2):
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

    def _settle(self, V: Array, movable: Array) -> Array:
        """Rounds one stepped variable at a time, and lets the others make up the difference."""
        V, movable = self._project(V, movable), movable.copy()
        for i in np.argsort(self.space.sizes[self.columns], kind="stable"):
            if self.parameters[i].size < np.inf:
                V[:, i] = np.where(movable[:, i], self.parameters[i].nearest(V[:, i]), V[:, i])
                movable[:, i] = False
                V = self._project(V, movable)
        return V

    def repair(self, X: Array, fixed: Mapping[int, float]) -> Array:
        """Nearby points that meet the constraints. Not all succeed: check with `holds`."""
        return self._with_numbers(X, self._settle(self._numbers(X), self._movable(X, fixed)))

    def scatter(self, X: Array, fixed: Mapping[int, float], rng: np.random.Generator) -> Array:
        """As `repair`, then a hit-and-run walk: projection alone would leave every point on a face."""
        movable, outside = self._movable(X, fixed), ~self.holds(X)
        V = self._project(self._numbers(X), movable)
        equal = self.low == self.high
        G = np.vstack([self.A[~equal], np.eye(len(self.columns))])
        low, high = np.r_[self.low[~equal], self.bounds[0]], np.r_[self.high[~equal], self.bounds[1]]
        for _ in range(10 + 8 * len(self.columns)):
            # Directions in few variables can leave a corner, where dense ones nearly always point outside.
            sparse = movable & (rng.random(V.shape) < (2 + equal.sum()) / len(self.columns))
            direction = rng.standard_normal(V.shape) * sparse
            if equal.any():
                B = self.A[equal] * self.width * sparse[:, None, :]
                direction -= _least_change(B, (B @ direction[..., None])[..., 0])
            direction *= self.width * (np.abs(direction) > 1e-9) * outside[:, None]
            rate, position = direction @ G.T, V @ G.T
            with np.errstate(divide="ignore", invalid="ignore"):
                ends = np.where(rate != 0, [(low - position) / rate, (high - position) / rate], np.nan)
            start, stop = np.fmax.reduce(ends.min(0), axis=1), np.fmin.reduce(ends.max(0), axis=1)
            V += np.where(start < stop, start + rng.random(len(V)) * (stop - start), 0)[:, None] * direction
        return self._with_numbers(X, self._settle(V, movable))

    def solve(self, x: Array, fixed: Mapping[int, float], cost: Array) -> Array | None:
        """A point like `x` from integer programming, where repair fails; None proves that there is none."""
        from scipy.optimize import LinearConstraint, milp

        # v = base + step * k, with k whole on a grid. Listed numbers and absent parameters are relaxed.
        steps = [p.step if isinstance(p, Range) and not p.when else None for p in self.parameters]
        base, top = self.bounds.copy()
        for i, (parameter, column) in enumerate(zip(self.parameters, self.columns, strict=True)):
            if column in fixed:
                base[i] = top[i] = parameter.from_unit(np.array([fixed[column]]))[0]
            elif parameter.when:
                base[i], top[i] = min(base[i], 0), max(top[i], 0)
        step = np.array([step or width or 1.0 for step, width in zip(steps, top - base, strict=True)])
        count = (top - base) / step
        result = milp(
            cost[self.columns] / np.maximum(count, 1),
            constraints=LinearConstraint(self.A * step, self.low - self.A @ base, self.high - self.A @ base),
            integrality=[step is not None for step in steps],
            bounds=(0, count + 1e-9),
            options={"mip_rel_gap": 1.0, "node_limit": 10_000},
        )
        if result.x is None:
            return None if result.status == 2 else x
        return self.repair(self._with_numbers(x[None], (base + step * result.x)[None]), fixed)[0]

    def normals(self, X: Array) -> Array:
        """The unit-cube normals of the equalities at each point (n x equalities x dim)."""
        equal, normals = self.low == self.high, np.zeros((len(X), (self.low == self.high).sum(), X.shape[1]))
        logs = np.array([not isinstance(p, Choice) and p.log for p in self.parameters])
        ratio = np.log(np.where(logs, self.bounds[1], 1) / np.where(logs, self.bounds[0], 1))
        slope = np.where(logs, self._numbers(X) * ratio, self.width)
        normals[..., self.columns] = self.A[equal] * slope[:, None, :]
        return normals
