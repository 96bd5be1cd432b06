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


class _LogImprovement(torch.autograd.Function):
    """log(sigma h(u)) with u = gain / sigma and h = phi + u Phi, as one autograd node. h' is Phi."""

    @staticmethod
    def forward(ctx: Any, gain: Tensor, sigma: Tensor, noise: float) -> Tensor:
        # h = phi (1 + u R) with R = Phi / phi. Above 8, R overflows, and h = u to rounding error.
        # Far below zero the sum cancels, and is 1 / u^2.
        u = gain / sigma
        capped = u.clamp_max(8)
        ratio = torch.special.erfcx(capped * -math.sqrt(0.5)) * math.sqrt(math.pi / 2)
        rest = torch.where(u < -1e4, u.pow(-2), u * ratio + 1)
        scale = rest * sigma
        ctx.parts = ratio, scale, sigma, noise
        discount: Tensor | float = 1 / math.sqrt(2 * math.pi)
        if noise:  # 1 - sqrt(noise / total), written so that it does not cancel
            total = sigma.square().add_(noise)
            discount = discount * sigma.square() / total.add(total.sqrt(), alpha=math.sqrt(noise))
        return torch.addcmul((scale * discount).log_(), capped, capped, value=-0.5)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        ratio, scale, sigma, noise = ctx.parts
        by_sigma = scale.reciprocal()
        if noise:
            share = noise / sigma.square().add_(noise)
            by_sigma = by_sigma.addcdiv(share + share.sqrt(), sigma)
        return gradient * ratio / scale, gradient * by_sigma, None


def log_improvement(gain: Tensor, sigma: Tensor, noise: float = 0) -> Tensor:
    """log E[max(y, 0)] for y ~ N(gain, sigma^2), discounted for `noise` as in `LogExpectedImprovement`."""
    return _LogImprovement.apply(gain, sigma, noise)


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
    @average_over_ensemble_models  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X, self.posterior_transform)
        gain = mean - self.best_f if self.maximize else self.best_f - mean
        return log_improvement(gain, sigma, self.noise).squeeze(-1)
