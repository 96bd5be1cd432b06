"""Expected improvement in log space (Ament et al., 2023), with the augmentation of Huang et al. (2006).

u = gain / sigma        h(u) = phi(u) + u Phi(u) = phi(u) (1 + u R(u))        R = Phi / phi

log EI = log(sigma h(u))        augmented by the factor 1 - sqrt(noise / (noise + sigma^2))
"""

import math
from typing import Any

import torch
from torch import Tensor

UPPER_TAIL = 8  # above this u, R soon overflows, and h = u to rounding error
LOWER_TAIL = -1e4  # below this u, 1 + u R cancels, and is 1 / u^2 to rounding error


class _LogImprovement(torch.autograd.Function):
    """One autograd node, for speed."""

    @staticmethod
    def forward(ctx: Any, gain: Tensor, sigma: Tensor, noise: float) -> Tensor:
        u = gain / sigma
        capped = u.clamp_max(UPPER_TAIL)
        ratio = torch.special.erfcx(capped * -math.sqrt(0.5)) * math.sqrt(math.pi / 2)
        scale = sigma * torch.where(u < LOWER_TAIL, u.pow(-2), u * ratio + 1)  # sigma h / phi
        ctx.parts = ratio, scale, sigma, noise
        factor: Tensor | float = 1 / math.sqrt(2 * math.pi)
        if noise:  # written so that it does not cancel
            total = sigma.square().add_(noise)
            factor = factor * sigma.square() / total.add(total.sqrt(), alpha=math.sqrt(noise))
        return torch.addcmul((scale * factor).log_(), capped, capped, value=-0.5)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        # d(sigma h) = Phi dgain + phi dsigma
        ratio, scale, sigma, noise = ctx.parts
        by_sigma = scale.reciprocal()
        if noise:
            share = noise / sigma.square().add_(noise)
            by_sigma = by_sigma.addcdiv(share + share.sqrt(), sigma)
        return gradient * ratio / scale, gradient * by_sigma, None


def log_improvement(gain: Tensor, sigma: Tensor, noise: float = 0) -> Tensor:
    """log E[max(y, 0)] for y ~ N(gain, sigma^2), augmented for a result with the variance `noise`."""
    return _LogImprovement.apply(gain, sigma, noise)
