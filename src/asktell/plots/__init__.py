"""Pictures of a study. Each function takes an `Optimizer` and returns a matplotlib figure."""

from asktell.plots.curves import learning_curves
from asktell.plots.model import cross_validation, importance, slices
from asktell.plots.results import pareto_front, progress
from asktell.plots.surfaces import contour, triangle

__all__ = [
    "contour",
    "cross_validation",
    "importance",
    "learning_curves",
    "pareto_front",
    "progress",
    "slices",
    "triangle",
]
