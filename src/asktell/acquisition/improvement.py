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
NARROWEST = 1e-3  # in standard deviations: a second difference over this keeps ten digits
LEAST_DISTANCE = 1e-12  # from a target, so that logs stay finite once it has been hit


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


def log_gain(mean: Tensor, sigma: Tensor, level: Any, target: float | None, noise: float = 0) -> Tensor:
    """The log expected improvement over `level`: of y ~ N(mean, sigma^2), or of minus its distance from a target.

    The latter is the mean of a triangle of half-width d = -level around the target, which is a second difference:
    EI(m + d) - 2 EI(m) + EI(m - d), with m = -|mean - target|.
    """
    if target is None:
        return log_improvement(mean - level, sigma, noise)
    m = -(mean - target).abs()
    d = (-torch.as_tensor(level, dtype=m.dtype, device=m.device)).clamp_min(LEAST_DISTANCE)
    # A narrower triangle would cancel. Its gain is that of a wider one times the ratio of their areas.
    wide = torch.maximum(d, NARROWEST * sigma.detach())
    above, at, below = log_improvement(
        torch.stack([m + wide, m.expand_as(wide), m - wide]), sigma.expand(3, *wide.shape), noise
    )
    share = 1 - 2 * (at - above).exp() + (below - above).exp()
    return above + share.clamp_min(LEAST_DISTANCE).log() + 2 * (d / wide).log()


def optimistic(mean: Tensor, sigma: Tensor, beta: float, target: float | None) -> Tensor:
    """`mean + beta * sigma`, or minus the distance from a target that is as optimistic."""
    if target is None:
        return mean + beta * sigma
    # Softly, so that among the points that may hit the target, the surest comes first.
    return -sigma * torch.nn.functional.softplus((mean - target).abs() / sigma - beta)
