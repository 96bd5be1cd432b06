"""The negative log posterior of the hyperparameters, with its gradient in closed form."""

import math

import numpy as np
import torch

from asktell.knobs import K as KN
from asktell.surrogate.frame import Frame
from asktell.surrogate.kernel import Hyperparameters, Kernel, matern
from asktell.surrogate.warp import Warp, Warped
from asktell.values import Array

NOISE_FLOOR = 1e-10  # of the amplitude


class Likelihood:
    """A function of theta = log(lengthscales, amplitude, linear, quadratic, noise, warp offset)."""

    def __init__(self, frame: Frame, X: Array, y: Array, sem: Array, warped: bool) -> None:
        self.frame, self.X, self.warped = frame, frame.tensor(X), warped
        self.warp, self.unknown, self.known = Warp(y), np.isnan(sem), np.nan_to_num(sem) ** 2
        d = frame.dim
        local = frame.basis is not None
        p = 'l' if local else 'g'
        # Normal priors, as (mean, deviation). The lengthscales share a mean, which has that prior itself.
        typical = 0.5 * math.log(d) + KN.get(p+'ls',-1)
        others = [(KN.get('amp',0), KN.get('ampsd',2)), (KN.get(p+'lin',-3), KN.get('trsd',2)), (KN.get(p+'quad',-3), KN.get('trsd',2)), (KN.get('noise',-9), KN.get('noisesd',4)), (KN.get('c',0), KN.get('csd',3))]
        self.prior = np.r_[typical + KN.get('cat',0.0) * frame.categorical, [mean for mean, _ in others]]
        self.own = KN.get(p+'own',1.0)
        self.precision = np.r_[np.full(d, self.own**-2), [deviation**-2.0 for _, deviation in others]]
        self.shared = KN.get('shared',1.0)**2 / (self.own**2 + d * KN.get('shared',1.0)**2)
        self.bounds = np.array([(-7, 7)] * d + [(-9, 12), (-20, 9), (-20, 9), (-25, 2), (-25, 8)], dtype=float)

    def unpack(self, theta: Array) -> tuple[Hyperparameters, Warped, Array]:
        """The hyperparameters, the warped results, and the noise variance of each."""
        values = np.exp(theta)
        amplitude, linear, quadratic, noise, _ = values[-5:].tolist()
        warped = self.warp(theta[-1] if self.warped else None)
        floor = KN.get('nfloor',NOISE_FLOOR) * amplitude
        variances = noise * self.unknown + self.known * warped.slope**2 + floor
        return Hyperparameters(values[:-5], amplitude, linear, quadratic, noise + floor), warped, variances

    def __call__(self, theta: Array) -> tuple[float, Array]:
        frame, (hyper, warped, variances) = self.frame, self.unpack(theta)
        if not hasattr(self, "dots"):
            self.features = frame(self.X)
            self.dots = self.features @ self.features.mT
        kernel = Kernel(frame, hyper)
        Z = self.features * kernel.stretch
        correlation, slope = matern(Z, Z)
        K = kernel.combine(correlation, self.dots)
        K.diagonal().add_(frame.tensor(variances))
        factor, failed = torch.linalg.cholesky_ex(K)
        if failed:
            return 1e10, np.zeros_like(theta)
        inverse = torch.cholesky_inverse(factor)
        values, ones = (frame.tensor(np.array([warped.z, np.ones(len(K))])) @ inverse).cpu().numpy()
        alpha = values - ones * (values.sum() / ones.sum())  # K^-1 (z - mean)
        loss = alpha @ warped.z / 2 + float(factor.diagonal().log().sum()) - np.log(warped.slope).sum()

        # dloss = sum(W * dK) / 2 with W = K^-1 - alpha alpha^T; no n x n x dim array is needed.
        W = inverse.addr_(frame.tensor(alpha), frame.tensor(alpha), alpha=-1)
        slope *= W
        by_feature = (Z * (slope.sum(1, keepdim=True) * Z - slope @ Z)).sum(0).cpu().numpy()
        by_noise, weighted = W.diagonal().cpu().numpy() / 2, W * self.dots
        gradient = np.empty_like(theta)
        gradient[:-5] = np.bincount(frame.column, by_feature) * (hyper.amplitude / 3)
        gradient[-5:] = (
            hyper.amplitude * (float((W * correlation).sum()) / 2 + KN.get('nfloor',NOISE_FLOOR) * by_noise.sum()),
            kernel.linear * float(weighted.sum()) / 2,
            kernel.quadratic * float((weighted * self.dots).sum()) / 2,
            math.exp(theta[-2]) * (by_noise @ self.unknown),
            alpha @ warped.dz + warped.dlog_slope @ (2 * by_noise * self.known * warped.slope**2 - 1),
        )
        offset = theta - self.prior
        pull = offset * self.precision
        pull[:-5] -= self.shared * pull[:-5].sum()
        return loss + offset @ pull / 2, gradient + pull
