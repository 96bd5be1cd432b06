"""Pictures of what the model has learnt. `outcome` defaults to the first objective."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer
from asktell.plots.style import BLUE, GREY, ORANGE, panels, text
from asktell.space.parameters import Choice, Integer
from asktell.values import Array

Z90 = 1.645
MAX_PANELS = 12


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

    def positions(self, column: int, unit: Array) -> Array:
        return self.space.parameters[column].from_unit(unit)

    def label(self, ax: Any, side: str, column: int) -> None:
        parameter, axis = self.space.parameters[column], getattr(ax, f"{side}axis")
        axis.set_label_text(text(self.space.names[column]))
        if isinstance(parameter, Choice):
            levels = parameter.levels()[:: 1 + parameter.size // 25]
            labels = [text(parameter.value(level)) for level in levels]
            slanted = side == "x" and sum(map(len, labels)) > 24
            axis.set_ticks(levels, labels, **({"rotation": 60, "ha": "right", "size": 8} if slanted else {}))
        elif parameter.log:
            ax.set(**{f"{side}scale": "log"})
        elif isinstance(parameter, Integer):
            axis.set_major_locator(MaxNLocator("auto", integer=True))

    def anchor(self, columns: Sequence[int]) -> tuple[Array, Array]:
        """A mask of the trials in which these parameters exist, and the best point among them."""
        present = np.all(self.space.active(self.X)[:, columns], axis=1)
        return present, self.X[next((i for i in self.best if present[i]), self.best[0])]

    def shares(self) -> Array:
        """Total Sobol indices of the model's mean, by Jansen's estimator, scaled to sum to 1."""
        rng, dim = np.random.default_rng(0), self.space.dim
        A, B = (self.space.quantile(rng.random((max(64, min(512, 8192 // dim)), dim))) for _ in range(2))
        base = self.model.predict(self.space.snap(A))[0]
        swapped = (self.model.predict(self.space.snap(np.where(np.arange(dim) == i, B, A)))[0] for i in range(dim))
        effects = np.array([np.mean((mean - base) ** 2) for mean in swapped])
        return effects / (effects.sum() or 1)

    def leading(self, count: int) -> list[int]:
        varying = np.flatnonzero(self.space.sizes > 1)
        if len(varying) > count:
            varying = np.sort(varying[np.argsort(-self.shares()[varying], kind="stable")[:count]])
        return varying.tolist()


def slices(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """The model along each parameter (the 12 most important), through the best trial, with 90% bands."""
    view = _View(optimizer, outcome)
    columns = view.leading(MAX_PANELS) or [0]
    figure, axes = panels(len(columns), sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        (present, anchor), unit = view.anchor([column]), view.sweep(column, 100)
        X = np.tile(anchor, (len(unit), 1))
        X[:, column] = unit
        (mean, sem, _), x = view.model.predict(view.space.snap(X)), view.positions(column, unit)
        ax.plot(view.positions(column, view.X[present, column]), view.values[present], ".", color=GREY, alpha=0.6)
        if view.space.categorical[column]:
            ax.errorbar(x, mean, Z90 * sem, fmt="o", color=BLUE)
        else:
            ax.plot(x, mean, color=BLUE)
            ax.fill_between(x, mean - Z90 * sem, mean + Z90 * sem, color=BLUE, alpha=0.18, lw=0)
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
    (present, anchor), units = view.anchor(columns), [view.sweep(column, 50) for column in columns]
    X = np.tile(anchor, (len(units[0]) * len(units[1]), 1))
    X[:, columns] = np.stack(np.meshgrid(*units), -1).reshape(-1, 2)
    mean = view.model.predict(view.space.snap(X))[0].reshape(len(units[1]), -1)
    figure, (ax,) = panels(size=(6.4, 4.8))
    grid = [view.positions(column, unit) for column, unit in zip(columns, units, strict=True)]
    stepped = min(map(len, units)) < 8 or view.space.categorical[columns].any()
    surface = ax.pcolormesh(*grid, mean) if stepped else ax.contourf(*grid, mean, 20)
    ax.plot(
        *(view.positions(c, view.X[present, c]) for c in columns), "o", color="white", mec="black", ms=4, clip_on=False
    )
    ax.plot(*(view.positions(c, anchor[[c]]) for c in columns), "*", color=ORANGE, mec="black", ms=14, clip_on=False)
    for side, column in zip("xy", columns, strict=True):
        view.label(ax, side, column)
    figure.colorbar(surface, label=f"{text(view.name)}, modelled through the best trial (star)")
    return figure


def importance(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each parameter's share of the model's variation over the whole space, interactions included."""
    view = _View(optimizer, outcome)
    shares = view.shares()
    order = np.argsort(shares)[-25:]
    figure, (ax,) = panels(size=(6.4, 1.2 + 0.3 * len(order)))
    bars = ax.barh(range(len(order)), shares[order], color=BLUE, tick_label=[text(view.space.names[i]) for i in order])
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    ax.set(xlabel=f"share of the variation in {text(view.name)}", xlim=(0, 1.05))
    return figure


def cross_validation(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each result against its prediction from all the others, with 90% intervals."""
    view = _View(optimizer, outcome)
    mean, deviation = view.model.left_out()
    figure, (ax,) = panels(size=(5.2, 4.8))
    ax.errorbar(view.values, mean, Z90 * deviation, fmt="o", color=BLUE, ms=4, elinewidth=0.7, alpha=0.7)
    ax.axline((view.values[0],) * 2, slope=1, color=GREY, lw=1)
    covered = np.mean(np.abs(view.values - mean) <= Z90 * deviation)
    ax.set(xlabel=f"{text(view.name)}, observed", ylabel="predicted from the other trials")
    ax.set_title(f"{covered:.0%} of the 90% intervals hold their result", size="medium")
    return figure
