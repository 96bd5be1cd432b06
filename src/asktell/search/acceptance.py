"""The chance that a point meets every limit and does not fail."""

import attrs
import numpy as np
import torch
from torch import Tensor

from asktell.context import Context
from asktell.surrogate.fit import MAX_MODELLED, fit
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import GaussianProcess, Process, mean_and_sigma
from asktell.surrogate.likelihood import Assumptions
from asktell.values import Array

BLUR = 0.3  # the noise assumed in a success, which keeps a sharp border from shortening every lengthscale
CAUTION = 20  # sharpens the chance of success: a failure, unlike a broken limit, teaches nothing of the objective

Hurdle = tuple[Process, float, float]  # a model, the value that it must exceed, and the caution


def _limit(context: Context, frame: Frame, key: str, margin: Array, sem: Array) -> Hurdle:
    told = np.isfinite(margin)  # a limit may be newer than some trials
    # Compressing far margins keeps their sign, which is all that matters there.
    knee = 10 * (np.median(np.abs(margin[told])) or 1)
    y, sem = np.arcsinh(np.clip(margin[told] / knee, -10, 10)), sem[told] / knee
    process, results = fit(frame, context.X[told], y, sem, context.memory, key, context.revision, Assumptions())
    return process, results.z[0] - results.slope[0] * y[0], 1


def _success(context: Context, frame: Frame) -> Hurdle:
    """Success, as 1 or 0, must stay near its estimate at the points that worked.

    Failures that strike at random lower the estimate everywhere alike, and so fence nothing off.
    """
    X, worked = np.vstack([context.X, context.failed[-MAX_MODELLED // 2 :]]), len(context.X)
    y, sem = (np.arange(len(X)) < worked).astype(float), np.full(len(X), BLUR)
    process, results = fit(frame, X, y, sem, context.memory, "success", context.revision, Assumptions())
    return process, 0.7 * float(process.fitted[:worked].mean()) + 0.3 * results.z[-1], CAUTION


@attrs.frozen
class Acceptance:
    model: GaussianProcess
    thresholds: Tensor
    caution: Tensor

    @classmethod
    def fit(cls, context: Context, frame: Frame) -> "Acceptance | None":
        hurdles = [
            _limit(context, frame, f"limit {i}", margin, sem)
            for i, (margin, sem) in enumerate(zip(context.margins.T, context.margin_sem.T, strict=True))
            if np.isfinite(margin).any()
        ]
        if len(context.failed):
            hurdles.append(_success(context, frame))
        if not hurdles:
            return None
        processes, thresholds, caution = zip(*hurdles, strict=True)
        return cls(GaussianProcess(processes), frame.tensor(np.array(thresholds)), frame.tensor(np.array(caution)))

    def log_chance(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X)
        return torch.special.log_ndtr((mean - self.thresholds) * self.caution / sigma).sum(-1)
