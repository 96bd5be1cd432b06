"""A picture of what trials have reported along the way."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from asktell.errors import InvalidValue, unknown
from asktell.optimizer import Optimizer
from asktell.plots.style import BLUE, GREY, LOG_SPAN, ORANGE, panels, text
from asktell.study.trial import Trial
from asktell.values import Array

# From back to front.
COLORS = {"stopped": GREY, "failed": "black", "finished": BLUE, "running": "#2a9d6f", "best": ORANGE}
KINDS = {"complete": "finished", "pending": "running"}
MAX_POINTS = 100_000  # drawn in all, which takes a fraction of a second
MIN_POINTS = 20  # of a curve, however many there are: enough for its shape
OPAQUE_CURVES = 8  # more of a kind are drawn fainter, so that their density shows
MIN_OPACITY = 0.1  # a lone curve can still be seen
MARGIN = 0.05  # of the range, above and below


def learning_curves(optimizer: Optimizer, outcome: str | None = None) -> Figure:
    """Each trial's reports, up to a dot where they end. `outcome` defaults to the first objective."""
    objectives = optimizer.objectives
    first = next(iter(objectives))
    name = first if outcome is None else outcome
    trials = [trial for trial in optimizer.trials if trial.curve and trial.status != "discarded"]
    curves = _curves_by_kind(trials, name, first, {trial.id for trial in optimizer.pareto})
    if not curves:
        reported = dict.fromkeys(key for trial in trials for key in _by_outcome(trial.curve[-1][1], first))
        if reported and name not in [*reported, *objectives]:
            raise unknown("outcome", name, reported)
        raise InvalidValue(f"No trial has reported {name!r}. Use report(), or a generator in run().")

    figure, (ax,) = panels()
    handles = [_draw(ax, kind, lines) for kind, lines in curves.items()]
    _scale(ax, curves)
    ax.set(xlabel="step", ylabel=f"{text(name)} ({objectives[name]})" if name in objectives else text(name))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False, columnspacing=1)
    return figure


def _by_outcome(result: Any, objective: str) -> dict[str, Any]:
    return result if isinstance(result, dict) else {objective: result}


def _curves_by_kind(
    trials: Sequence[Trial], name: str, objective: str, best: Collection[int]
) -> dict[str, list[Array]]:
    """Each curve as rows of step and value, without the reports that lack a value."""
    curves: dict[str, list[Array]] = {kind: [] for kind in COLORS}
    for trial in trials:
        pairs = [(step, _by_outcome(result, objective).get(name)) for step, result in trial.curve]
        points = np.array([pair for pair in pairs if pair[1] is not None], dtype=float)
        if len(points):
            kind = "best" if trial.id in best else KINDS.get(trial.status, trial.status)
            curves[kind].append(_thinned(points, max(MIN_POINTS, MAX_POINTS // len(trials))))
    return {kind: lines for kind, lines in curves.items() if lines}


def _thinned(points: Array, count: int) -> Array:
    """At most so many, evenly spread from the first to the last."""
    kept = np.linspace(0, len(points) - 1, min(count, len(points)))
    return points[kept.round().astype(int)]


def _draw(ax: Any, kind: str, lines: Sequence[Array]) -> Line2D:
    """Draws the curves of one kind at a stroke, and returns their entry in the legend."""
    color = COLORS[kind]
    layer = list(COLORS).index(kind)
    width = 2 if kind == "best" else 1
    opacity = float(np.clip(math.sqrt(OPAQUE_CURVES / len(lines)), MIN_OPACITY, 1))
    style: dict[str, Any] = {"color": color, "alpha": opacity, "zorder": layer}
    ax.add_collection(LineCollection(lines, linewidths=width, label=kind, **style))
    ends = np.array([line[-1] for line in lines])
    ax.plot(*ends.T, "o", ms=3, **style)
    return Line2D([], [], color=color, lw=width, label=f"{kind} ({len(lines)})")


def _scale(ax: Any, curves: dict[str, list[Array]]) -> None:
    """Fits the axis to the finished curves and a usual start, and as much again, so that divergence hides nothing."""
    lines = [line for kind in curves.values() for line in kind]
    values = np.concatenate(lines)[:, 1]
    finished = [line[:, 1] for kind in ("finished", "best") for line in curves.get(kind, ())]
    usual_start = np.median([line[0, 1] for line in lines])
    core = np.concatenate([*finished, [usual_start]]) if finished else values
    if values.min() > 0 and core.max() > LOG_SPAN * core.min():
        ax.set_yscale("log")
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array([core.min(), core.max()]))
    span = high - low
    if span > 0:
        lowest, highest = scale.transform(np.array([values.min(), values.max()]))
        limits = [max(lowest, low - span) - MARGIN * span, min(highest, high + span) + MARGIN * span]
        ax.set_ylim(scale.inverted().transform(np.array(limits)))
