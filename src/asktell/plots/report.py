"""A study as one self-contained HTML page."""

import base64
import io
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from asktell.optimizer import Optimizer
from asktell.plots.model import contour, cross_validation, importance, slices
from asktell.plots.results import pareto_front, progress
from asktell.tables.formats.write import rows_of

MIN_MODELLED = 3
MAX_ROWS = 1000


def _encoded(figure: Figure) -> dict[str, object]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return {"png": base64.b64encode(image.getvalue()).decode(), "width": round(figure.get_figwidth() * 85)}


def report(optimizer: Optimizer, title: str = "Study") -> str:
    """The page's HTML: the best trials, every picture that applies, and the latest trials."""
    trials, objectives, front = (optimizer.trials, optimizer.objectives, {trial.id for trial in optimizer.pareto})
    sections = {"Progress": {"Progress": progress(optimizer)}}
    if len(objectives) > 1:
        sections["Progress"]["Pareto front"] = pareto_front(optimizer)
    complete = [trial for trial in trials if trial.status == "complete"]
    varying = sum(optimizer.space.sizes > 1)
    for name in objectives if len(complete) >= MIN_MODELLED else ():
        figures = sections[f"Model of {name}"] = {"Slices": slices(optimizer, name)}
        if varying > 1:
            figures |= {"Contour": contour(optimizer, outcome=name), "Importance": importance(optimizer, name)}
        figures["Cross-validation"] = cross_validation(optimizer, name)
    frame = optimizer.to_pandas()
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text(), autoescape=True)
    return template.render(
        title=title,
        objectives=objectives,
        statuses=[trial.status for trial in trials],
        best=rows_of(frame[[trial.id in front for trial in trials]].head(MAX_ROWS)) if front else None,
        sections={name: {k: _encoded(f) for k, f in figures.items()} for name, figures in sections.items()},
        latest=rows_of(frame.tail(MAX_ROWS)),
    )
