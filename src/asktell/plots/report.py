"""A study as one self-contained HTML page."""

import base64
import io
from contextlib import suppress
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from asktell.errors import InvalidValue
from asktell.optimizer import Optimizer
from asktell.plots.curves import learning_curves
from asktell.plots.model import contour, cross_validation, importance, slices
from asktell.plots.results import pareto_front, progress
from asktell.plots.style import DPI
from asktell.tables.formats.write import rows_of

MIN_MODELLED = 3  # results; with fewer, leaving one out leaves nothing to model
MAX_ROWS = 1000  # of a table, so that the page stays quick to open
PIXELS_PER_INCH = 85  # as shown; below DPI, so that pictures stay sharp on dense screens


def _encoded(figure: Figure) -> dict[str, object]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DPI)
    png = base64.b64encode(image.getvalue()).decode()
    return {"png": png, "width": round(figure.get_figwidth() * PIXELS_PER_INCH)}


def _result_figures(optimizer: Optimizer) -> dict[str, Figure]:
    figures = {"Progress": progress(optimizer)}
    if len(optimizer.objectives) > 1:
        figures["Pareto front"] = pareto_front(optimizer)
    for name in optimizer.objectives:
        with suppress(InvalidValue):  # no trial has reported it
            figures[f"Learning curves of {name}"] = learning_curves(optimizer, name)
    return figures


def _model_figures(optimizer: Optimizer, outcome: str) -> dict[str, Figure]:
    figures = {"Slices": slices(optimizer, outcome)}
    varying = sum(optimizer.space.sizes > 1)
    if varying > 1:
        figures["Contour"] = contour(optimizer, outcome=outcome)
        figures["Importance"] = importance(optimizer, outcome)
    figures["Cross-validation"] = cross_validation(optimizer, outcome)
    return figures


def report(optimizer: Optimizer, title: str = "Study") -> str:
    """The page's HTML: the best trials, every picture that applies, and the latest trials."""
    trials = optimizer.trials
    objectives = optimizer.objectives
    front = {trial.id for trial in optimizer.pareto}
    statuses = [trial.status for trial in trials]

    sections = {"Progress": _result_figures(optimizer)}
    if statuses.count("complete") >= MIN_MODELLED:
        for name in objectives:
            sections[f"Model of {name}"] = _model_figures(optimizer, name)
    images = {}
    for heading, figures in sections.items():
        images[heading] = {caption: _encoded(figure) for caption, figure in figures.items()}

    frame = optimizer.to_pandas()
    is_best = [trial.id in front for trial in trials]
    source = files(__package__).joinpath("report.html").read_text()
    return jinja2.Template(source, autoescape=True).render(
        title=title,
        objectives=objectives,
        statuses=statuses,
        best=rows_of(frame[is_best].head(MAX_ROWS)) if front else None,
        sections=images,
        trust=optimizer.trust,
        latest=rows_of(frame.tail(MAX_ROWS)),
    )
