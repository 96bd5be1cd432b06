"""The covariance: a Matern-5/2 kernel with a lengthscale per column, plus a linear and a quadratic trend."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asktell.surrogate.frame import Frame
from asktell.values import Array


class Hyperparameters(NamedTuple):
    lengthscales: Array
    amplitude: float
    linear: float
    quadratic: float
    noise: float  # a variance, like the three above


def matern(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """k = (1 + r + r^2 / 3) exp(-r) and -6 dk/d(r^2), for the distances r between the rows of A and of B."""
    squares = (A * A).sum(-1, keepdim=True) + (B * B).sum(-1).unsqueeze(-2)
    squares = torch.add(squares, A @ B.mT, alpha=-2).clamp_min(1e-30)
    distances = squares.sqrt()
    decay = torch.exp(-distances)
    slope = torch.addcmul(decay, distances, decay)
    return torch.addcmul(slope, squares, decay, value=1 / 3), slope


class Kernel:
    """k(f, g) = amplitude * matern(f, g) + linear * s + quadratic * s^2, with s = 12 f.g / dim."""

    def __init__(self, frame: Frame, hyper: Hyperparameters) -> None:
        self.stretch = frame.tensor((math.sqrt(5) / np.asarray(hyper.lengthscales))[frame.column])
        self.amplitude, unit = hyper.amplitude, 12 / frame.dim
        self.linear, self.quadratic = hyper.linear * unit, hyper.quadratic * unit**2

    def combine(self, correlation: Tensor, dots: Tensor) -> Tensor:
        trend = torch.addcmul(dots * self.linear, dots, dots, value=self.quadratic)
        return trend.add_(correlation, alpha=self.amplitude)

    def __call__(self, F: Tensor, G: Tensor) -> Tensor:
        return self.combine(matern(F * self.stretch, G * self.stretch)[0], F @ G.mT)

    def diagonal(self, F: Tensor) -> Tensor:
        dots = (F * F).sum(-1)
        return self.combine(dots.new_ones(()), dots)
