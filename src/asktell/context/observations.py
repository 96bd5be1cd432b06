"""Results in normalized form, as one value that can be cut and joined."""

from typing import Any

import attrs
import numpy as np

from asktell.values import Array

NO_ID = -1  # of a row that stands for no finished trial


def folded(signed: Array, has_target: Array) -> tuple[Array, Array]:
    """`Y` and `sides`, from values (n x objectives) that are 0 at any target."""
    return np.where(has_target, -np.abs(signed), signed), np.where(signed < 0, -1.0, 1.0) * has_target


def _unfolded(Y: Array, sides: Array) -> Array:
    return np.where(sides, -sides * Y, Y)


@attrs.frozen(eq=False)
class Observations:
    """A row per result. NaN stands for what was not measured, or is not known.

    Attributes:
        X: The points (n x dim).
        Y: The objectives (n x objectives). Higher is better.
        sem: The known standard errors of `Y`.
        margins: How far each row is inside each bound of each `Limit` (n x bounds); negative if outside.
        margin_sem: The known standard errors of `margins`.
        feasible: A mask of the rows that meet all constraints.
        ids: The trials' ids.
        sides: For an objective with a `Target`, whose `Y` is minus the distance from it: 1 above it, and -1 below.
            For any other, 0.
    """

    X: Array
    Y: Array
    sem: Array
    margins: Array
    margin_sem: Array
    feasible: Array
    ids: Array
    sides: Array

    def __len__(self) -> int:
        return len(self.X)

    def _columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in attrs.fields(Observations)]

    def select(self, rows: Any) -> Observations:
        """Some of the rows, given by a mask, indices or a slice."""
        return Observations(*(column[rows] for column in self._columns()))

    def append(self, other: Observations) -> Observations:
        """These rows, and then the other's."""
        if not len(other):
            return self
        return Observations(*map(np.concatenate, zip(self._columns(), other._columns(), strict=True)))

    def with_believed(self, X: Array, Y: Array, feasible: Array) -> Observations:
        """These rows, and then points with the results that a model expects of them."""
        unknown = np.full((len(X), self.margins.shape[1]), np.nan)
        ids = np.full(len(X), NO_ID)
        sides = np.broadcast_to(self.has_target, Y.shape).astype(float)
        return self.append(Observations(X, Y, np.full(Y.shape, np.nan), unknown, unknown, feasible, ids, sides))

    def of_objectives(self, columns: Any) -> Observations:
        """The same rows, with only some of the objectives."""
        return attrs.evolve(self, Y=self.Y[:, columns], sem=self.sem[:, columns], sides=self.sides[:, columns])

    def as_distances(self) -> Observations:
        """The same rows, for a model that knows nothing of targets and is to learn `Y` as it is."""
        return attrs.evolve(self, sides=np.zeros_like(self.sides))

    @property
    def has_target(self) -> Array:
        """A mask of the objectives."""
        return np.count_nonzero(self.sides, axis=0) > 0

    @property
    def signed(self) -> Array:
        """`Y`, with the signed deviation from any target. That is smooth where the distance has a kink."""
        return _unfolded(self.Y, self.sides)

    def varies(self) -> Array:
        """A mask of the objectives that have been measured with different results."""
        return np.fmax.reduce(self.Y, initial=-np.inf) > np.fmin.reduce(self.Y, initial=np.inf)

    def merit(self) -> Array:
        """A rough order of the rows, higher first: feasible ones by rank, then the others by violation and rank."""
        if self.Y.shape[1] == 1:
            quality = self.Y[:, 0]
        else:
            import moocore

            quality = -moocore.pareto_rank(-np.fmax(self.Y, np.fmin.reduce(self.Y)))  # unmeasured counts as worst
        if self.feasible.all():
            return quality
        violation = np.fmin(self.margins, 0).sum(1)  # an unmeasured margin is no violation
        lead = quality - quality.min()
        return np.where(self.feasible, lead, violation - 2 + np.where(violation, 0, lead / (lead.max() or 1)))

    def incumbents(self) -> Array:
        """The best point, or with several objectives those of the front."""
        merit = self.merit()
        if self.Y.shape[1] > 1:
            return self.X[merit == merit.max()]
        return self.X[np.argsort(-merit)[:1]]


@attrs.frozen(eq=False)
class Source:
    """The results of a related problem, in this study's unit cube.

    Attributes:
        name: What to call it.
        X: The points (n x dim), which may lie outside the cube.
        shared: A mask of the columns that it has. The others hold 0.5.
        Y: The objectives, as standardized scores of their ranks; NaN where not measured. Higher is better.
        margins: The same for each bound of each `Limit`, with 0 at the bound.
        sides: As for `Observations`.
    """

    name: str
    X: Array
    shared: Array
    Y: Array
    margins: Array
    sides: Array

    @property
    def signed(self) -> Array:
        """As for `Observations`."""
        return _unfolded(self.Y, self.sides)
