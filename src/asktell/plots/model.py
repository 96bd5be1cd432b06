"""Pictures of what the model has learnt. `outcome` defaults to the first objective."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer
from asktell.plots.style import BAND_OPACITY, BLUE, GREY, ORANGE, panels, text
from asktell.space.parameters import Choice, Integer
from asktell.values import Array

Z90 = 1.645  # 90% of a normal distribution lies within this many standard deviations
MAX_PANELS = 12  # four rows, which fill a page
MAX_LABELS = 25  # along one axis, before they overlap
MAX_UPRIGHT = 24  # characters that fit side by side under a panel; more are slanted
SLICE_POINTS = 100  # enough for a curve to look smooth
CONTOUR_POINTS = 50  # along each side; the cost is its square
CONTOUR_LEVELS = 20  # about as many shades as the eye tells apart
MIN_SMOOTH = 8  # with fewer values on a side, contours would suggest results between them
SOBOL_PREDICTIONS = 8192  # shared among the parameters, so that the time does not grow with their number
MIN_SOBOL_SAMPLES = 64  # fewer would rank the parameters by chance
MAX_SOBOL_SAMPLES = 512  # more would hardly move a bar


class _View:
    """One outcome's model, and the best trial, through which slices are taken."""

    def __init__(self, optimizer: Optimizer, outcome: str | None) -> None:
        self.model = optimizer.model(outcome)
        self.name = self.model.name
        self.space = optimizer.space
        self.X, self.values, self.best = self.model.observations()

    def sweep(self, column: int, points: int) -> Array:
        """Unit values that cover one parameter."""
        parameter = self.space.parameters[column]
        if isinstance(parameter, Choice) or parameter.size <= points:
            return parameter.to_unit(parameter.levels())
        return np.unique(parameter.quantile(np.linspace(0, 1, points)))

    def mean(self, X: Array) -> Array:
        """The model's mean at the nearest points that exist."""
        return self.model.predict(self.space.snap(X)).mean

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

    def anchor(self, columns: Sequence[int]) -> tuple[Array, Array]:
        """A mask of the trials in which these parameters exist, and the best point among them."""
        present = np.all(self.space.active(self.X)[:, columns], axis=1)
        row = next((i for i in self.best if present[i]), self.best[0])
        return present, self.X[row]

    def shares(self) -> Array:
        """Total Sobol indices of the model's mean, by Jansen's estimator, scaled to sum to 1.

        With A and B two random samples, that of parameter i is mean((f(A with column i of B) - f(A))^2).
        """
        rng = np.random.default_rng(0)
        dim = self.space.dim
        count = np.clip(SOBOL_PREDICTIONS // dim, MIN_SOBOL_SAMPLES, MAX_SOBOL_SAMPLES)
        A = self.space.quantile(rng.random((count, dim)))
        B = self.space.quantile(rng.random((count, dim)))
        base = self.mean(A)
        effects = np.empty(dim)
        for column in range(dim):
            swapped = np.where(np.arange(dim) == column, B, A)
            effects[column] = np.mean((self.mean(swapped) - base) ** 2)
        return effects / (effects.sum() or 1)

    def leading(self, count: int) -> list[int]:
        """The columns of the most important parameters that vary, in the space's order."""
        varying = np.flatnonzero(self.space.sizes > 1)
        if len(varying) > count:
            order = np.argsort(-self.shares()[varying], kind="stable")
            varying = np.sort(varying[order[:count]])
        return varying.tolist()


def slices(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """The model along each parameter (the 12 most important), through the best trial, with 90% bands."""
    view = _View(optimizer, outcome)
    columns = view.leading(MAX_PANELS) or [0]
    figure, axes = panels(len(columns), sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        present, anchor = view.anchor([column])
        unit = view.sweep(column, SLICE_POINTS)
        X = np.tile(anchor, (len(unit), 1))
        X[:, column] = unit
        mean, _, _, sem = view.model.predict(view.space.snap(X))
        x = view.positions(column, unit)
        tried = view.positions(column, view.X[present, column])
        ax.plot(tried, view.values[present], ".", color=GREY, alpha=0.6)
        if view.space.categorical[column]:
            ax.errorbar(x, mean, Z90 * sem, fmt="o", color=BLUE)
        else:
            ax.plot(x, mean, color=BLUE)
            ax.fill_between(x, mean - Z90 * sem, mean + Z90 * sem, color=BLUE, alpha=BAND_OPACITY, lw=0)
        ax.axvline(view.positions(column, anchor[[column]])[0], color=ORANGE, lw=1, ls=":")
        view.label(ax, "x", column)
    figure.supylabel(text(view.name), size="medium")
    figure.suptitle("Model through the best trial (dotted), with 90% band; all results in grey", size="medium")
    return figure


def contour(optimizer: Optimizer, x: str | None = None, y: str | None = None, outcome: str | None = None) -> Figure:
    """The model over two parameters (by default the most important), through the best trial, with the trials."""
    view = _View(optimizer, outcome)
    named = [view.space.column(name) for name in (x, y) if name is not None]
    columns = list(dict.fromkeys([*named, *view.leading(2)]))[:2]
    if len(columns) < 2 or view.space.sizes[columns].min() < 2:
        raise InvalidValue("A contour needs two parameters that vary. For one, use slices().")
    present, anchor = view.anchor(columns)
    units = [view.sweep(column, CONTOUR_POINTS) for column in columns]
    X = np.tile(anchor, (len(units[0]) * len(units[1]), 1))
    X[:, columns] = np.stack(np.meshgrid(*units), -1).reshape(-1, 2)
    mean = view.mean(X).reshape(len(units[1]), -1)

    figure, (ax,) = panels(size=(6.4, 4.8))
    grid = [view.positions(column, unit) for column, unit in zip(columns, units, strict=True)]
    stepped = min(map(len, units)) < MIN_SMOOTH or view.space.categorical[columns].any()
    surface = ax.pcolormesh(*grid, mean) if stepped else ax.contourf(*grid, mean, CONTOUR_LEVELS)
    tried = [view.positions(column, view.X[present, column]) for column in columns]
    ax.plot(*tried, "o", color="white", mec="black", ms=4, clip_on=False)
    best = [view.positions(column, anchor[[column]]) for column in columns]
    ax.plot(*best, "*", color=ORANGE, mec="black", ms=14, clip_on=False)
    for side, column in zip("xy", columns, strict=True):
        view.label(ax, side, column)
    figure.colorbar(surface, label=f"{text(view.name)}, modelled through the best trial (star)")
    return figure


def importance(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each parameter's share of the model's variation over the whole space, interactions included."""
    view = _View(optimizer, outcome)
    shares = view.shares()
    order = np.argsort(shares)[-MAX_LABELS:]
    figure, (ax,) = panels(size=(6.4, 1.2 + 0.3 * len(order)))
    names = [text(view.space.names[column]) for column in order]
    bars = ax.barh(range(len(order)), shares[order], color=BLUE, tick_label=names)
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    ax.set(xlabel=f"share of the variation in {text(view.name)}", xlim=(0, 1.05))
    return figure


def cross_validation(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each result against its prediction from all the others, with 90% intervals."""
    view = _View(optimizer, outcome)
    mean, low, high, _ = view.model.left_out()
    figure, (ax,) = panels(size=(5.2, 4.8))
    ax.vlines(view.values, low, high, color=BLUE, lw=0.7, alpha=0.7)
    ax.plot(view.values, mean, "o", color=BLUE, ms=4, alpha=0.7)
    ax.axline((view.values[0],) * 2, slope=1, color=GREY, lw=1)
    covered = np.mean((low <= view.values) & (view.values <= high))
    ax.set(xlabel=f"{text(view.name)}, observed", ylabel="predicted from the other trials")
    ax.set_title(f"{covered:.0%} of the 90% intervals hold their result", size="medium")
    return figure
