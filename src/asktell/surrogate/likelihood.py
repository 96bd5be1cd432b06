"""The negative log posterior of the hyperparameters, with its derivatives in closed form."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asktell.surrogate.frame import Frame
from asktell.surrogate.kernel import Hyperparameters, Kernel, correlation
from asktell.surrogate.warp import Warp, Warped
from asktell.values import Array

NOISE_FLOOR = 1e-9
LENGTHSCALES, WEIGHTS, NOISE, OFFSET = slice(0, -5), slice(-5, -2), -2, -1  # places in theta
PRIORS = np.array(  # of each log: mean, standard deviation, and bounds
    [
        (0, 2, -9, 12),  # amplitude
        (-3, 2, -20, 9),  # linear trend
        (-4.5, 2, -20, 9),  # quadratic trend
        (-12, 4, -25, 2),  # noise
        (0, 3, -25, 8),  # the warp's offset
    ]
)


class Assumptions(NamedTuple):
    """What a model takes for granted."""

    smooth: bool = False  # a Gaussian kernel in place of Matern-5/2
    warped: bool = False  # the results may need a log scale
    pessimism: float = 0  # how far the unexplored lies below the average result, in standard deviations


@lru_cache(maxsize=16)
def _prior(coarse: tuple[bool, ...]) -> tuple[Array, Array, Array]:
    """The mean, the precision and the bounds of theta."""
    # A log lengthscale is the sum of two normal parts: one of its own, and one that all share. Coarse
    # columns say little about theirs, and are held near a long one, so that their levels inform each other.
    dim, shared = len(coarse), np.where(coarse, 0.3, 1)
    own = np.clip(dim / 40, 0.25, 2.5)  # a variance: among many parameters, some are likely to be idle
    mean = np.concatenate([0.5 * math.log(dim) - 1 + np.where(coarse, 0.7, 0), PRIORS[:, 0]])
    precision = np.diag(np.concatenate([np.full(dim, 1 / own), PRIORS[:, 1] ** -2]))
    precision[LENGTHSCALES, LENGTHSCALES] -= np.outer(shared, shared) / own / (own + shared @ shared)
    return mean, precision, np.concatenate([np.tile([-7, 7], (dim, 1)), PRIORS[:, 2:]])


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True)


class Likelihood:
    """A function of theta: the logs of the hyperparameters, in their order, and of the warp's offset."""

    def __init__(self, frame: Frame, X: Array, y: Array, sem: Array, assume: Assumptions) -> None:
        self.frame, self.X, self._assume = frame, frame.tensor(X), assume
        self._warp, self._unknown, self._known = Warp(y), np.isnan(sem), np.fmax(sem, 0) ** 2
        self.prior, self.precision, self.bounds = _prior(tuple(frame.coarse.tolist()))

    def unpack(self, theta: Array) -> tuple[Hyperparameters, Warped, Array]:
        """The hyperparameters, the warped results, and the noise variance of each."""
        values, warped = np.exp(theta), self._warp(theta[OFFSET] if self._assume.warped else None)
        amplitude, linear, quadratic, noise, _ = values[-5:].tolist()
        hyper = Hyperparameters(
            values[LENGTHSCALES], amplitude, linear, quadratic, noise + NOISE_FLOOR, self._assume.smooth
        )
        return hyper, warped, noise * self._unknown + self._known * warped.slope**2 + NOISE_FLOOR

    @cached_property
    def _fixed(self) -> tuple[Tensor, Tensor, Tensor]:
        """The features, their dot products, and those squared."""
        features = self.frame(self.X)
        dots = features @ features.mT
        return features, dots, dots * dots

    def __call__(self, theta: Array) -> tuple[float, Array, Array]:
        """The loss, its gradient, and an estimate of its Hessian. The loss is infinite if K cannot be factored."""
        frame, (hyper, warped, variances) = self.frame, self.unpack(theta)
        kernel, (features, dots, squared_dots) = Kernel(frame, hyper), self._fixed
        Z, n = features * kernel.stretch, len(features)
        correlations, slope = correlation(Z, Z, hyper.smooth)
        K = kernel.combine(correlations, dots)
        K.diagonal().add_(frame.tensor(variances))
        factor, failed = torch.linalg.cholesky_ex(K)
        if failed:
            return math.inf, 0 * theta, self.precision
        W = torch.cholesky_inverse(factor).mT
        inverse = _array(W)
        ones = inverse.sum(0)
        alpha = inverse @ warped.z - ones * (ones @ warped.z / ones.sum())  # K^-1 (z - mean)
        loss = alpha @ warped.z / 2 + np.log(_array(factor).diagonal() / warped.slope).sum()

        # For each parameter, dloss = (tr(K^-1 dK) - alpha.u) / 2 with u = dK alpha.
        U, traces = np.empty((n, len(theta))), np.empty(len(theta))
        slope = slope * (hyper.amplitude / 3)
        U[:, LENGTHSCALES], traces[LENGTHSCALES] = map(frame.by_column, self._by_feature(Z, slope, W, alpha))
        parts = torch.stack([correlations, dots, squared_dots])
        U[:, WEIGHTS] = _array(parts @ frame.tensor(alpha)).T * kernel.weights
        traces[WEIGHTS] = _array(parts.flatten(1) @ W.flatten()) * kernel.weights
        known = 2 * self._known * warped.slope**2 * warped.dlog_slope
        diagonals = np.array([math.exp(theta[NOISE]) * self._unknown, known])
        U[:, NOISE:], traces[NOISE:] = (diagonals * alpha).T, diagonals @ inverse.diagonal()
        gradient = (traces - alpha @ U) / 2
        gradient[OFFSET] += alpha @ warped.dz - warped.dlog_slope.sum()

        # The average information (Gilmour, Thompson and Cullis, 1995) stands in for the Hessian.
        U[:, OFFSET] -= math.sqrt(2) * warped.dz
        along = ones @ U
        information = (U.T @ inverse @ U - along[:, None] * (along / ones.sum())) / 2
        pull = self.precision @ (theta - self.prior)
        return loss + (theta - self.prior) @ pull / 2, gradient + pull, information + self.precision

    def _by_feature(self, Z: Tensor, slope: Tensor, inverse: Tensor, alpha: Array) -> tuple[Array, Array]:
        """u and the trace for dK_ab = slope_ab (Z_a - Z_b)^2, expanded so that no n x n x dim array is needed."""
        z = _array(Z)
        squares, count = z * z, z.shape[1]
        powers = np.concatenate([z, squares, np.ones((len(z), 1))], axis=1)
        sums = _array(slope @ self.frame.tensor(powers * alpha[:, None]))
        weighted = slope * inverse
        traces = 2 * (_array(weighted.sum(1)) @ squares - (z * _array(weighted @ Z)).sum(0))
        return squares * sums[:, -1:] - 2 * z * sums[:, :count] + sums[:, count:-1], traces
