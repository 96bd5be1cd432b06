"""The chance that a point meets every limit and does not fail, as a weight on any score (Gardner et al., 2014)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor

from asktell.acquisition.score import Score
from asktell.surrogate.builtin import believe
from asktell.surrogate.classifier import classifier
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.gp import GaussianProcess, marginals
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.kernels import Gaussian, Trend
from asktell.surrogate.likelihood import Assumptions
from asktell.surrogate.training import TrainingSet, subset
from asktell.values import Array

KNEE = 10  # margins beyond this many times the median are compressed: only their sign matters
FARTHEST = 10  # and beyond this many knees they are cut off
SUCCESS_NOISE = 0.3  # assumed in each success or failure, which keeps a sharp border from shortening every lengthscale
MAX_CLASSIFIED = 64  # successes, and as many failures; each sweep of the classifier costs their number cubed
# A failure, unlike a broken limit, teaches nothing of the objective. So no gain makes up for a poor chance of success:
CAREFUL_MARGIN = 1.3  # standard deviations. The search picks where the model is too hopeful, so 3 in 10 still fail
BOLD_MARGIN = 0.3  # after a run of successes, so that an accident fences nothing off for good
SUCCESS_SHARPNESS = 20  # how abruptly the weight falls below the margin
SOFTNESS = 1e-6  # of the softplus that turns a score into a gain: small beside standardized results
TAIL = 0.1  # the weight of its heavy tail, small enough to leave it increasing and convex


class _Requirement(NamedTuple):
    """A modelled quantity that must exceed a threshold. Its weight is Phi(sharpness (u - margin)), with
    u = (mean - threshold) / sigma.
    """

    process: GaussianProcess
    threshold: float
    margin: float = 0
    sharpness: float = 1


def _limit(name: str, X: Array, margin: Array, sem: Array, inputs: InputTransform, fitter: Fitter) -> _Requirement:
    measured = np.isfinite(margin)  # a limit may be newer than some trials
    knee = KNEE * (np.median(np.abs(margin[measured])) or 1)
    y = np.arcsinh(np.clip(margin[measured] / knee, -FARTHEST, FARTHEST))
    process = fitter.fit(name, inputs, X[measured], y, sem[measured] / knee, Assumptions())
    return _Requirement(process, process.output(0.0))


def _success(training: TrainingSet, inputs: InputTransform, fitter: Fitter) -> _Requirement:
    seen = training.observations
    successes = seen.X[subset(seen.merit(), MAX_CLASSIFIED)]
    X = np.vstack([successes, training.failed[-MAX_CLASSIFIED:]])
    worked = np.arange(len(X)) < len(successes)
    # A regression on ones and zeros finds which parameters matter.
    smooth = Assumptions((Gaussian, Trend))  # so that a border is expected to run on as it has
    regression = fitter.fit("success", inputs, X, worked.astype(float), np.full(len(X), SUCCESS_NOISE), smooth)
    margin = BOLD_MARGIN if training.is_on_a_run else CAREFUL_MARGIN
    return _Requirement(classifier(regression, worked), 0, margin, SUCCESS_SHARPNESS)


@attrs.frozen(eq=False)
class FeasibilityModel:
    """A process for each bound of each limit, and one for success, with their thresholds, margins and sharpness."""

    processes: Sequence[GaussianProcess]
    thresholds: Tensor
    margins: Tensor
    sharpness: Tensor

    @classmethod
    def fit(
        cls, training: TrainingSet, inputs: InputTransform, fitter: Fitter, sources: Sequence[Any]
    ) -> FeasibilityModel | None:
        """None without measured limits or failures. `sources` is empty, or has each bound's `SourceMeans`."""
        seen = training.observations
        requirements = [
            _limit(f"limit {i}", seen.X, margin, sem, inputs.with_sources(sources[i]) if sources else inputs, fitter)
            for i, (margin, sem) in enumerate(zip(seen.margins.T, seen.margin_sem.T, strict=True))
            if np.isfinite(margin).any()
        ]
        if len(training.failed):
            requirements.append(_success(training, inputs, fitter))
        if not requirements:
            return None
        processes, *columns = zip(*requirements, strict=True)
        return cls(processes, *inputs.tensor(np.array(columns)))

    def log_chance(self, X: Tensor) -> Tensor:
        """m x dim -> m"""
        mean, sigma = marginals(self.processes, X)
        return torch.special.log_ndtr(((mean - self.thresholds) / sigma - self.margins) * self.sharpness).sum(-1)

    def believing(self, X: Tensor) -> tuple[FeasibilityModel, Array]:
        """The model after seeing just what it expects at X, and a mask of the points that it expects to pass."""
        processes, expected = believe(self.processes, X)
        return attrs.evolve(self, processes=processes), (expected >= self.thresholds).all(1).numpy(force=True)

    def weigh(self, score: Score, incumbents: Tensor) -> Score:
        """The log of the score's gain times the chance of having it."""
        function = score.function
        if score.is_log:
            return attrs.evolve(score, function=lambda X: function(X) + self.log_chance(X))
        # Only a gain can be weighted by a chance: take the excess over the score of the best results.
        with torch.no_grad():
            baseline = function(incumbents).max()
        return Score(lambda X: _log_softplus(function(X) - baseline) + self.log_chance(X), True, score.hints)


def _log_softplus(x: Tensor) -> Tensor:
    """The log of a smooth max(x, 0) with a heavy tail, so that a slope remains far below 0 (Ament et al., 2023)."""
    u = x / SOFTNESS
    return torch.log(SOFTNESS * (torch.nn.functional.softplus(u) + TAIL / (1 + u.square())))
