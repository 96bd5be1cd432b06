"""The covariance: a stationary kernel with a lengthscale per column, plus a linear and a quadratic trend."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from asktell.surrogate.frame import Frame
from asktell.values import Array


class Hyperparameters(NamedTuple):
    lengthscales: Array
    amplitude: float  # this and the rest are variances
    linear: float
    quadratic: float
    noise: float
    smooth: bool = False


def correlation(A: Tensor, B: Tensor, smooth: bool) -> tuple[Tensor, Tensor]:
    """k and its slope, for the distances r between the rows of A and of B.

    k is the Gaussian exp(-r^2 / 6) if `smooth`, and otherwise Matern-5/2: (1 + r + r^2 / 3) exp(-r).
    The slope is -6 dk/d(r^2).
    """
    squares = (A * A).sum(-1, keepdim=True) + (B * B).sum(-1).unsqueeze(-2)
    # The upper limit keeps exp clear of denormal numbers, which are slow.
    squares = torch.add(squares, A @ B.mT, alpha=-2).clamp(1e-30, 1200 if smooth else 40_000)
    if smooth:
        gaussian = torch.exp(squares / -6)
        return gaussian, gaussian
    distances = squares.sqrt()
    decay = torch.exp(-distances)
    slope = torch.addcmul(decay, distances, decay)
    return torch.addcmul(slope, squares, decay, value=1 / 3), slope


class Kernel:
    """k(f, g) = amplitude * correlation + linear * s + quadratic * s^2, with s = 12 f.g / dim."""

    def __init__(self, frame: Frame, hyper: Hyperparameters) -> None:
        self.smooth, unit = hyper.smooth, 12 / frame.dim
        self.stretch = frame.tensor(math.sqrt(3 if self.smooth else 5) / hyper.lengthscales[frame.column])
        self.weights = hyper.amplitude, hyper.linear * unit, hyper.quadratic * unit**2

    def combine(self, correlations: Tensor | float, dots: Tensor) -> Tensor:
        amplitude, linear, quadratic = self.weights
        return torch.addcmul(dots * linear, dots, dots, value=quadratic).add_(correlations, alpha=amplitude)

    def __call__(self, F: Tensor, G: Tensor) -> Tensor:
        return self.with_pullback(F, G)[0]

    def with_pullback(self, F: Tensor, G: Tensor) -> tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]:
        """k(F, G), and the map from the gradients by it and by `diagonal(F)` to the gradient by F."""
        (amplitude, linear, quadratic), A, B, dots = self.weights, F * self.stretch, G * self.stretch, F @ G.mT
        correlations, slope = correlation(A, B, self.smooth)

        def pullback(by_kernel: Tensor, by_diagonal: Tensor) -> Tensor:
            pull = by_kernel * slope
            stationary = torch.addmm(pull.sum(1, keepdim=True) * A, pull, B, beta=-1)
            own = by_diagonal * (torch.linalg.vecdot(F, F) * (4 * quadratic) + 2 * linear)
            trend = torch.addmm(own[:, None] * F, by_kernel * (dots * (2 * quadratic) + linear), G)
            return torch.addcmul(trend, stationary, self.stretch, value=amplitude / 3)

        return self.combine(correlations, dots), pullback

    def diagonal(self, F: Tensor) -> Tensor:
        return self.combine(1.0, torch.linalg.vecdot(F, F))
