"""Pictures of a study. Each function takes an `Optimizer` and returns a matplotlib figure."""

from asktell.plots.curves import learning_curves
from asktell.plots.model import contour, cross_validation, importance, slices
from asktell.plots.results import pareto_front, progress

__all__ = ["contour", "cross_validation", "importance", "learning_curves", "pareto_front", "progress", "slices"]
