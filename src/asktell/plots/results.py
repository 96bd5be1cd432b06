"""Pictures of the results themselves."""

from collections.abc import Mapping
from functools import partial
from itertools import accumulate, combinations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer
from asktell.plots.style import AIM, BAND_OPACITY, BLUE, GREY, LOG_SPAN, ORANGE, panels, text
from asktell.study.directions import Target, merit
from asktell.values import Array

MARK_HEIGHT = 0.02  # a stopped or failed trial has no value, so its mark stands at this share of the axes' height
MARGIN = 0.08  # of the results' range, which keeps the lowest clear of those marks
MAX_NAMED = 60  # points of a front that get their ids; more would cover each other
MARKS = {"stopped": {"marker": "|", "color": GREY}, "failed": {"marker": "x", "color": "black"}}


def progress(optimizer: Optimizer) -> Figure:
    """Each result in turn, and the best feasible one so far, for each objective. Other ends are marked below."""
    trials = optimizer.trials
    objectives = optimizer.objectives
    complete = [trial for trial in trials if trial.status == "complete"]
    ids = np.array([trial.id for trial in complete])
    feasible = np.array([trial.feasible for trial in complete], dtype=bool)
    figure, axes = panels(len(objectives))
    for ax, (name, direction) in zip(axes, objectives.items(), strict=True):
        values = np.array([trial.outcomes.get(name) for trial in complete], dtype=float)
        best = list(accumulate(values[feasible], partial(max, key=partial(merit, direction))))
        if isinstance(direction, Target):
            ax.axhline(direction.value, **AIM)
        ax.plot(ids[feasible], values[feasible], "o", color=BLUE, alpha=0.6, ms=4, label="result")
        if not feasible.all():
            ax.plot(ids[~feasible], values[~feasible], "o", color=GREY, mfc="none", ms=4, label="infeasible")
        for status, style in MARKS.items():
            if marked := [trial.id for trial in trials if trial.status == status]:
                heights = [MARK_HEIGHT] * len(marked)
                ax.plot(marked, heights, ls="", transform=ax.get_xaxis_transform(), label=status, **style)
        ax.step(ids[feasible], best, where="post", color=ORANGE, label="best so far")
        if direction == "minimize" and len(values) and 0 < values.min() < values.max() / LOG_SPAN:
            ax.set_yscale("log")
        ax.margins(y=MARGIN)
        ax.set(xlabel="trial", ylabel=f"{text(name)} ({direction})")
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def pareto_front(optimizer: Optimizer) -> Figure:
    """The feasible results for each pair of objectives, with the Pareto front marked by ids."""
    objectives = optimizer.objectives
    if len(objectives) < 2:
        raise InvalidValue("A Pareto front needs several objectives. For one, use progress().")
    feasible = [trial for trial in optimizer.trials if trial.feasible]
    front = optimizer.pareto
    pairs = list(combinations(objectives, 2))
    figure, axes = panels(len(pairs))
    for ax, (x, y) in zip(axes, pairs, strict=True):
        for trials, color, label in ((feasible, GREY, "dominated"), (front, ORANGE, "Pareto front")):
            across = [trial.outcomes[x] for trial in trials]
            up = [trial.outcomes[y] for trial in trials]
            ax.plot(across, up, "o", color=color, ms=5, label=label)
        for trial in front[:: 1 + len(front) // MAX_NAMED]:
            ax.annotate(trial.id, (trial.outcomes[x], trial.outcomes[y]), (3, 3), textcoords="offset points", size=8)
        ax.set(xlabel=f"{text(x)} ({objectives[x]})", ylabel=f"{text(y)} ({objectives[y]})")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def bands(quartiles: Mapping[str, Array], measure: str, log: bool, seeds: int) -> Figure:
    """Median curves within their quartiles."""
    figure, (ax,) = panels()
    for low, median, high in quartiles.values():
        evaluations = np.arange(1, len(median) + 1)
        (line,) = ax.plot(evaluations, median)
        ax.fill_between(evaluations, low, high, color=line.get_color(), alpha=BAND_OPACITY, lw=0)
    ax.legend(ax.lines, list(map(text, quartiles)), title=f"median and quartiles of {seeds} seeds", frameon=False)
    ax.set(xlabel="evaluations", ylabel=measure, yscale="log" if log else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
