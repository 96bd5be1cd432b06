"""Which results an ask models, and its model of the objectives."""

from collections.abc import Callable

import attrs
import numpy as np
import torch
from botorch.exceptions import ModelFittingError
from botorch.models.model import Model
from linear_operator.utils.errors import NanError, NotPSDError
from torch import Tensor

from asktell.context import Context
from asktell.errors import warn
from asktell.surrogate.fit import MAX_MODELLED, fit, subset
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import GaussianProcess
from asktell.surrogate.likelihood import Assumptions
from asktell.values import Array

Surrogate = Callable[[Tensor, Tensor], Model]
OUTLIER_GAP = 1000


def _outliers(y: Array) -> Array:
    """A minority of results that are OUTLIER_GAP times farther from the best than all the others."""
    gaps = y.max() - y
    # A search that has converged leaves most results very close to the best. The earliest keep the scale.
    ordinary = np.sort(gaps[:5])[min(1, len(y) - 1)]
    ordered = np.sort(gaps)[max(2, (len(y) - 1) // 2) :]
    jumps = np.flatnonzero((ordered[1:] > OUTLIER_GAP * ordered[:-1]) & (ordered[:-1] >= ordinary) & (ordered[:-1] > 0))
    return gaps > ordered[jumps[0]] if len(jumps) else np.zeros(len(y), bool)


def merit(context: Context) -> Array:
    """A rough order of the results, higher first: feasible ones by rank, then others by their violation."""
    if context.Y.shape[1] == 1:
        quality = context.Y[:, 0]
    else:
        import moocore

        quality = -moocore.pareto_rank(-context.Y)
    if context.feasible.all():
        return quality
    violation = np.minimum(context.margins, 0).sum(1)
    return np.where(context.feasible, quality - quality.min(), violation - 1)


def modelled(context: Context) -> Context:
    """The context as models should see it: outliers as failures, and no more results than are affordable."""
    # A result such as 1e50 is a penalty or an overflow, not a measurement.
    wild = np.any([_outliers(y) for y in context.Y.T], axis=0)
    if wild.any() and (~wild).sum() >= 2:
        failed = np.vstack([context.failed, context.X[wild]])
        ids = np.r_[context.failed_ids, context.ids[wild]]
        context = attrs.evolve(context.select(~wild), failed=failed, failed_ids=ids)
    # A result from outside the bounds informs the model, but is not the one to beat.
    attainable = context.feasible & (np.abs(context.X - 0.5) <= 0.5 + 1e-9).all(1)
    if not attainable.any():
        attainable = context.feasible if context.margins.size else np.ones(len(context.X), bool)
    context = attrs.evolve(context, feasible=attainable)
    return context if len(context.X) <= MAX_MODELLED else context.select(subset(merit(context), MAX_MODELLED))


def fit_objectives(
    context: Context, frame: Frame, assume: Assumptions, surrogate: Surrogate | None = None, key: str = "objective"
) -> tuple[Model, Context]:
    """A model, and the context with `Y` on that model's scale."""
    if surrogate is not None:
        spread = np.where(context.Y.std(0) > 0, context.Y.std(0), 1)
        scaled = attrs.evolve(context, Y=(context.Y - context.Y.mean(0)) / spread, sem=context.sem / spread)
        try:
            return surrogate(frame.tensor(scaled.X), frame.tensor(scaled.Y)), scaled
        except (ModelFittingError, NanError, NotPSDError, torch.linalg.LinAlgError, np.linalg.LinAlgError) as error:
            if not context.memory.get("surrogate failed"):
                warn(f"Fitting the surrogate failed ({error}). The default model stands in whenever it does.")
            context.memory["surrogate failed"] = True
    fits = [
        fit(frame, context.X, y, sem, context.memory, f"{key} {i}", context.revision, assume)
        for i, (y, sem) in enumerate(zip(context.Y.T, context.sem.T, strict=True))
    ]
    model, results = GaussianProcess([process for process, _ in fits]), [results for _, results in fits]
    Y, slopes = np.column_stack([r.z for r in results]), np.column_stack([r.slope for r in results])
    return model, attrs.evolve(context, Y=Y, sem=context.sem * slopes)
