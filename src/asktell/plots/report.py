"""A study as one self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from asktell.errors import AsktellWarning, InvalidValue
from asktell.insight.advice import Advice
from asktell.insight.front import best_first
from asktell.insight.predictions import FEWEST_MODELLED
from asktell.optimizer import Optimizer
from asktell.plots.curves import learning_curves
from asktell.plots.model import cross_validation, importance, slices
from asktell.plots.results import pareto_front, progress
from asktell.plots.style import DPI
from asktell.plots.surfaces import contour, triangle
from asktell.space.constraints import Limit
from asktell.tables.formats.write import rows_of

MAX_ROWS = 1000  # of a table, so that the page stays quick to open
MAX_VECTORS = 2000  # points of a series; a longer one is drawn as pixels, for the same reason
PIXELS_PER_INCH = 85  # as shown

type Drawing = Callable[[], Figure]


def _encoded(figure: Figure) -> dict[str, object]:
    """As SVG whose text is text, so that the reader's browser finds a font for any script."""
    for ax in figure.axes:
        long_series = [line for line in ax.lines if np.size(line.get_xdata()) > MAX_VECTORS]
        for artist in [*ax.collections, *long_series]:
            artist.set_rasterized(True)
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg", dpi=DPI)
    return {"svg": base64.b64encode(image.getvalue()).decode(), "width": round(figure.get_figwidth() * PIXELS_PER_INCH)}


def _images(drawings: Mapping[str, Drawing]) -> dict[str, dict[str, object]]:
    """By caption, those that apply to the study, and whose numbers are not too huge to draw."""
    images = {}
    for caption, draw in drawings.items():
        with suppress(InvalidValue, OverflowError), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            warnings.simplefilter("ignore", AsktellWarning)  # the page lists suspect results
            images[caption] = _encoded(draw())
    return images


def _drawings(optimizer: Optimizer) -> dict[str, dict[str, Drawing]]:
    """By heading and caption."""
    objectives = optimizer.objectives
    results: dict[str, Drawing] = {
        "Progress": partial(progress, optimizer),
        "Pareto front": partial(pareto_front, optimizer),
    }
    results |= {f"Learning curves of {name}": partial(learning_curves, optimizer, name) for name in objectives}
    sections = {"Progress": results}
    limited = [constraint.outcome for constraint in optimizer.constraints if isinstance(constraint, Limit)]
    complete = [trial for trial in optimizer.trials if trial.status == "complete"]
    for name in [*objectives, *limited]:
        if sum(trial.outcomes.get(name) is not None for trial in complete) < FEWEST_MODELLED:
            continue
        pictures: dict[str, Any] = {"Slices": slices, "Mixture": triangle, "Contour": _rectangular_contour}
        if sum(optimizer.space.sizes > 1) > 1:
            pictures["Importance"] = importance
        pictures["Cross-validation"] = cross_validation
        sections[f"Model of {name}"] = {key: partial(draw, optimizer, outcome=name) for key, draw in pictures.items()}
    return sections


def _rectangular_contour(optimizer: Optimizer, outcome: str) -> Figure:
    figure = contour(optimizer, outcome=outcome)
    if not figure.axes[0].axison:
        raise InvalidValue("It is the mixture's triangle again.")
    return figure


def _front_table(optimizer: Optimizer) -> list[list[Any]]:
    """The best trials in the order of the first objective, with the outcomes before the parameters."""
    front = best_first(optimizer.pareto, optimizer.objectives)[:MAX_ROWS]
    outcomes = list(dict.fromkeys([*optimizer.objectives, *(name for trial in front for name in trial.outcomes)]))
    names = optimizer.space.names
    rows = [[t.id, *map(t.outcomes.get, outcomes), *_values(t.params, names)] for t in front]
    return [["id", *outcomes, *names], *rows] if rows else []


def _recommended_table(advice: Advice, names: Sequence[str]) -> list[list[Any]]:
    rows: list[list[Any]] = []
    for trial, predictions in advice.recommended[:MAX_ROWS]:
        if not rows:
            rows.append(
                ["id", *(f"{name} {kind}" for name in predictions for kind in ("predicted", "measured")), *names]
            )
        results = [cell for name, prediction in predictions.items() for cell in (str(prediction), trial.outcomes[name])]
        rows.append([trial.id, *results, *_values(trial.params, names)])
    return rows


def _values(params: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    return [None if name not in params else "None" if params[name] is None else params[name] for name in names]


def _trial_table(optimizer: Optimizer) -> list[list[Any]]:
    """The latest trials, with a column after the status that says why one is infeasible."""
    frame = optimizer.to_pandas().tail(MAX_ROWS)
    violations = ["; ".join(optimizer.violations(trial)) for trial in optimizer.trials[: frame.index.stop][-MAX_ROWS:]]
    if any(violations):
        frame.insert(2, "infeasible", violations, allow_duplicates=True)
    return rows_of(frame)


def report(optimizer: Optimizer, title: str = "Study", n: int = 10, margin: float = 0) -> str:
    """The page's HTML: the advice, the best trials, every picture that applies, and the latest trials.

    `n` and `margin` are those of the outlook.
    """
    advice = optimizer.advice(n, margin)
    source = files(__package__).joinpath("report.html").read_text()
    return jinja2.Template(source, autoescape=True).render(
        title=title,
        objectives=optimizer.objectives,
        constraints=optimizer.constraints_in_words,
        statuses=[trial.status for trial in optimizer.trials],
        advice=advice,
        recommended=_recommended_table(advice, optimizer.space.names),
        best=_front_table(optimizer),
        sections={heading: _images(drawings) for heading, drawings in _drawings(optimizer).items()},
        trust=optimizer.trust,
        latest=_trial_table(optimizer),
    )
