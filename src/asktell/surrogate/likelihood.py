"""The loss that hyperparameters minimize, with its derivatives in closed form.

theta  the logs of all hyperparameters: each kernel term's, the noise's and the warp's
z      the n results after the output transform g
K      their covariance, noise included (n x n), and W its inverse
alpha  W (z - mean), where the constant mean is estimated by generalized least squares

loss = alpha.z / 2 + log|K| / 2 - sum(log g'(y)) - log prior(theta)
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor

from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.kernels import Derivatives, Kernel, Matern, Sliced, SourceWeights, Term, Trend, total
from asktell.surrogate.outputs import NoWarp, Warp, Warped
from asktell.surrogate.prior import LogNormal, Prior, places
from asktell.values import Array

NOISE = LogNormal(-12, 4, -25, 2)  # of the variance: a function is taken to be exact until results say otherwise
NOISY_START = -4  # a fit starts at this log noise, since from the prior's it could take noise for short lengthscales
NOISE_FLOOR = 1e-9  # keeps K positive definite in double precision


@attrs.frozen
class Assumptions:
    """What a model takes for granted.

    Attributes:
        terms: The terms of its kernel.
        warp: Its family of output transforms.
        pessimism: How far the unexplored lies below the average result, in standard deviations.
    """

    terms: tuple[type[Term], ...] = (Matern, Trend)
    warp: type[Warp] = NoWarp
    pessimism: float = 0


class Hyperparameters(NamedTuple):
    """What a theta stands for."""

    kernel: Kernel
    noise: float  # the variance of a result whose standard error is not known
    variances: Array  # the noise variance of each result
    warped: Warped


class Loss(NamedTuple):
    """The loss at a theta. It is infinite if K cannot be factored."""

    value: float
    gradient: Array
    hessian: Array  # an estimate, which is positive definite


class NegativeLogPosterior:
    """The loss for some results, as a function of theta.

    Attributes:
        prior: That of theta.
        places: By the name of each part of the model, where its hyperparameters lie in theta.
    """

    def __init__(self, inputs: InputTransform, X: Array, y: Array, sem: Array, assumptions: Assumptions) -> None:
        self._inputs = inputs
        self._X = X
        self._terms = list(assumptions.terms)
        if inputs.sources:
            self._terms.append(SourceWeights)
        self._warp = assumptions.warp(y)
        self._is_unknown = np.isnan(sem)
        self._known = np.fmax(sem, 0) ** 2
        priors = {term.__name__: term.prior(inputs) for term in self._terms}
        priors["noise"] = Prior.independent(NOISE)
        priors["warp"] = self._warp.prior
        self.prior = Prior.joined(list(priors.values()))
        self.places = dict(zip(priors, places(list(priors.values())), strict=True))

    @cached_property
    def features(self) -> Tensor:
        """Those of the training points."""
        return self._inputs(self._inputs.tensor(self._X))

    @cached_property
    def _expected(self) -> Array:
        return self._inputs.tensor(self._inputs.expectation(self.features)).numpy(force=True)

    def fresh_start(self) -> Array:
        """Where a fit starts that knows of no earlier one."""
        theta = self.prior.mean.copy()
        theta[self.places["noise"]] = NOISY_START
        return theta

    def unpack(self, theta: Array) -> Hyperparameters:
        """The parts of the model at theta."""
        values = np.exp(theta)
        terms: list[Any] = [term(self._inputs, values[self.places[term.__name__]]) for term in self._terms]
        if self._inputs.sources:
            own = len(self._inputs.column)
            terms = [*(Sliced(term, slice(own)) for term in terms[:-1]), Sliced(terms[-1], slice(own, None))]
        kernel = Kernel(terms)
        warped = self._warp.at(values[self.places["warp"]])
        noise = values[self.places["noise"]].item()
        variances = noise * self._is_unknown + self._known * warped.slope**2 + NOISE_FLOOR
        return Hyperparameters(kernel, noise + NOISE_FLOOR, variances, warped)

    def __call__(self, theta: Array) -> Loss:
        features = self.features
        with torch.inference_mode():  # each call into torch is then a little quicker
            return self._loss(theta, features)

    def _loss(self, theta: Array, features: Tensor) -> Loss:
        kernel, noise, variances, warped = self.unpack(theta)
        grams, differentiators = zip(*(term.gram(features) for term in kernel.terms), strict=True)
        K = total(grams)
        K.diagonal().add_(self._inputs.tensor(variances))
        factor, failed = torch.linalg.cholesky_ex(K)
        if failed:
            return Loss(math.inf, np.zeros_like(theta), self.prior.precision)
        W = torch.cholesky_inverse(factor).numpy(force=True).T  # symmetric, and contiguous this way round
        row_sums = W.sum(0)
        z = warped.z - self._expected
        mean = row_sums @ z / row_sums.sum()
        alpha = W @ z - row_sums * mean
        value = alpha @ z / 2 + np.log(factor.numpy(force=True).diagonal() / warped.slope).sum()

        # Through K, dloss = (tr(W dK) - alpha.u) / 2 with u = dK alpha. Noise and warp change only its diagonal.
        parts = [differentiate(W, alpha) for differentiate in differentiators]
        by_noise = (noise - NOISE_FLOOR) * self._is_unknown
        by_warp = (2 * self._known * warped.slope**2)[:, None] * warped.dlog_slope
        diagonals = np.column_stack([by_noise, by_warp])
        parts.append(Derivatives(diagonals * alpha[:, None], W.diagonal() @ diagonals))
        U = np.concatenate([part.products for part in parts], axis=1)
        gradient = (np.concatenate([part.traces for part in parts]) - alpha @ U) / 2

        # The warp also moves z and its Jacobian.
        gradient[self.places["warp"]] += alpha @ warped.dz - warped.dlog_slope.sum(0)
        U[:, self.places["warp"]] -= math.sqrt(2) * warped.dz

        # The average information (Gilmour, Thompson and Cullis, 1995) stands in for the Hessian: U^T P U / 2,
        # where P is W less its part along the constant mean.
        along_mean = row_sums @ U
        information = (U.T @ W @ U - np.outer(along_mean, along_mean / row_sums.sum())) / 2

        deviation = theta - self.prior.mean
        pull = self.prior.precision @ deviation
        return Loss(value + deviation @ pull / 2, gradient + pull, information + self.prior.precision)
