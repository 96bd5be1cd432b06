"""Expected improvement, in log space."""

import math
from typing import Any

import torch
from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.utils.transforms import average_over_ensemble_models, t_batch_mode_transform
from torch import Tensor

from asktell.surrogate.gp import mean_and_sigma


class _LogUnitImprovement(torch.autograd.Function):
    """log h(u) with h = phi(u) + u Phi(u), as one autograd node: its derivative is Phi / h."""

    @staticmethod
    def forward(ctx: Any, u: Tensor) -> Tensor:
        # h = phi (1 + u R) with R = Phi / phi. Above 8, R overflows, and h = u to rounding error.
        # Far below zero the sum cancels, and is 1 / u^2.
        capped = u.clamp_max(8)
        ratio = torch.special.erfcx(capped * -math.sqrt(0.5)) * math.sqrt(math.pi / 2)
        rest = torch.where(u < -1e4, u.pow(-2), u * ratio + 1)
        ctx.slope = ratio / rest
        return torch.addcmul(rest.log(), capped, capped, value=-0.5) - math.log(2 * math.pi) / 2

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * ctx.slope


def log_improvement(gain: Tensor, sigma: Tensor) -> Tensor:
    """log E[max(y, 0)] for y ~ N(gain, sigma^2)."""
    return _LogUnitImprovement.apply(gain / sigma) + sigma.log()


class LogExpectedImprovement(AnalyticAcquisitionFunction):
    """`log(sigma * (phi(u) + u * Phi(u)))` with `u = improvement / sigma`: BoTorch's, in fewer operations.

    Given the variance `noise` of a result, it is augmented as by Huang et al. (2006): multiplied by
    `1 - sqrt(noise / (noise + sigma^2))`, which discounts points where one more result would teach little.
    """

    _log = True

    def __init__(
        self,
        model: Model,
        best_f: float | Tensor,
        maximize: bool = True,
        posterior_transform: PosteriorTransform | None = None,
        noise: float = 0,
    ) -> None:
        super().__init__(model, posterior_transform)
        self.best_f, self.maximize, self.noise = best_f, maximize, noise

    @t_batch_mode_transform(expected_q=1)
    @average_over_ensemble_models
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X, self.posterior_transform)
        value = log_improvement(mean - self.best_f if self.maximize else self.best_f - mean, sigma)
        if self.noise:
            value = value + (1 - (sigma * sigma / self.noise + (1 + 1e-15)).rsqrt()).log()
        return value.squeeze(-1)
