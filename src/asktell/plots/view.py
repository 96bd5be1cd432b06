"""One outcome's model, as seen from the recommended trial, at points that the constraints allow."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from asktell.optimizer import Optimizer
from asktell.plots.style import text
from asktell.space.choice import Choice
from asktell.space.constraints import Limit, Linear
from asktell.space.parameters import Integer
from asktell.space.polytope import Polytope
from asktell.study.directions import Target, merit
from asktell.values import Array

MAX_LABELS = 25  # along one axis, before they overlap
MAX_UPRIGHT = 24  # characters that fit side by side under a panel; more are slanted
PROBES = 50  # values at which a parameter is tried, to see whether it can vary
SOBOL_PREDICTIONS = 8192  # shared among the parameters, so that the time does not grow with their number
MIN_SOBOL_SAMPLES = 64  # fewer would rank the parameters by chance
MAX_SOBOL_SAMPLES = 512  # more would hardly move a bar


class View:
    """Points are in the unit cube (n x dim).

    Attributes:
        X: The modelled points, and `values` their results.
        is_shown: A mask of those that the constraints allow.
        equalities: The `Linear` constraints that fix a total.
        aims: The outcome's target, and the bounds of its limits.
    """

    def __init__(self, optimizer: Optimizer, outcome: str | None) -> None:
        self.model = optimizer.model(outcome)
        self.name = self.model.name
        self.region = optimizer.region
        self.space = self.region.space
        self.X, self.values, self._ids = self.model.observations()
        feasible = np.isin(self._ids, [trial.id for trial in optimizer.trials if trial.feasible])
        self.is_shown = feasible | self.region.admits(self.X)

        objectives = optimizer.objectives
        judged_by = self.name if self.name in objectives else next(iter(objectives))
        estimates = optimizer.model(judged_by).estimates()
        merits = merit(objectives[judged_by], np.array([estimates.get(key, np.nan) for key in self._ids.tolist()]))
        is_inside = (np.abs(self.X - 0.5) <= 0.5).all(1)
        self._ranking = np.lexsort((-merits, ~is_inside, ~feasible, ~self.is_shown))

        constraints = optimizer.constraints
        self.equalities = [c for c in constraints if isinstance(c, Linear) and c.low == c.high]
        self._totals = Polytope(self.space, self.equalities) if self.equalities else None
        limits = [c for c in constraints if isinstance(c, Limit) and c.outcome == self.name]
        self.aims = [bound for limit in limits for bound in (limit.low, limit.high) if bound is not None]
        if isinstance(way := objectives.get(self.name), Target):
            self.aims.append(way.value)

    def anchor(self, columns: Sequence[int] = ()) -> tuple[int, Array]:
        """The id and the point of the trial that the model rates highest, among those that have these parameters."""
        has_them = self.having(columns)
        row = next((i for i in self._ranking if has_them[i]), self._ranking[0])
        return int(self._ids[row]), self.space.snap(self.X[[row]])[0]

    def having(self, columns: Sequence[int]) -> Array:
        """A mask of the shown points at which these parameters exist."""
        return self.is_shown & self.space.active(self.X)[:, list(columns)].all(1)

    def sweep(self, column: int, points: int) -> Array:
        """Unit values that cover one parameter."""
        parameter = self.space.parameters[column]
        if isinstance(parameter, Choice) or parameter.size <= points:
            return parameter.to_unit(parameter.levels())
        return np.unique(parameter.quantile(np.linspace(0, 1, points)))

    def varied(self, anchor: Array, columns: Sequence[int], units: Array) -> tuple[Array, Array]:
        """The anchor with these columns set to each row of `units`, and a mask of the points that are allowed.

        Where a total is fixed, the anchor's other ingredients make up the difference. None is added that it lacks.
        """
        X = np.tile(anchor, (len(units), 1))
        X[:, columns] = units
        X = self.space.snap(X)
        has_room = self.region.sparsity.holds(X) if self.region.sparsity else True
        if self._totals:
            amounts = self.space.from_unit(anchor[None])[0]
            lacking = [column for column in self._totals.columns if amounts[column] == 0]
            X = self._totals.rebalance(X, [*columns, *lacking])
        return X, has_room & self.region.admits(X) & self.space.active(X)[:, columns].all(1)

    def positions(self, column: int, unit: Array) -> Array:
        """Where unit values lie on a parameter's axis."""
        return self.space.parameters[column].from_unit(unit)

    def label(self, ax: Any, side: str, column: int) -> None:
        """Gives the axis on that side, "x" or "y", a parameter's name, scale and ticks."""
        parameter = self.space.parameters[column]
        axis = getattr(ax, f"{side}axis")
        axis.set_label_text(text(self.space.names[column]))
        if isinstance(parameter, Choice):
            stride = 1 + parameter.size // MAX_LABELS
            levels = parameter.levels()[::stride]
            labels = [text(parameter.value(level)) for level in levels]
            is_crowded = side == "x" and sum(map(len, labels)) > MAX_UPRIGHT
            slant = {"rotation": 60, "ha": "right", "size": 8} if is_crowded else {}
            axis.set_ticks(levels, labels, **slant)
        elif parameter.log:
            ax.set(**{f"{side}scale": "log"})
        elif isinstance(parameter, Integer):
            axis.set_major_locator(MaxNLocator("auto", integer=True))

    @cached_property
    def shares(self) -> Array:
        """Total Sobol indices of the model's mean, by Jansen's estimator, scaled to sum to 1.

        With A and B two samples of allowed points, that of parameter i is mean((f(A with column i of B) - f(A))^2).
        """
        rng = np.random.default_rng(0)
        dim = self.space.dim
        count = int(np.clip(SOBOL_PREDICTIONS // dim, MIN_SOBOL_SAMPLES, MAX_SOBOL_SAMPLES))
        points = self.region.sample_up_to(count, rng, enough=MIN_SOBOL_SAMPLES)
        A = points[np.arange(count) % len(points)]
        B = rng.permutation(A)
        base = self.model.predict(A).mean
        effects = np.zeros(dim)
        for column in range(dim):
            swapped = self.region.project(np.where(np.arange(dim) == column, B, A))
            if (allowed := self.region.admits(swapped)).any():
                effects[column] = np.mean((self.model.predict(swapped[allowed]).mean - base[allowed]) ** 2)
        return effects / (effects.sum() or 1)

    def leading(self, count: int) -> list[int]:
        """The columns of the most important parameters that can vary from the anchor, in the space's order."""
        _, anchor = self.anchor()
        columns = range(self.space.dim)
        counts = np.array([self.varied(anchor, [i], self.sweep(i, PROBES)[:, None])[1].sum() for i in columns])
        varying = np.flatnonzero(counts > 1)
        if len(varying) > count:
            order = np.argsort(-self.shares[varying], kind="stable")
            varying = np.sort(varying[order[:count]])
        return varying.tolist()
