"""Exact Gaussian process regression of one outcome, as in Rasmussen and Williams (2006), algorithm 2.1.

F      the features of the points to predict, and G those of the n training points
L      the lower Cholesky factor of k(G, G) + noise
w      L^-1 (z - mean), the whitened results
V      k(F, G) L^-T

posterior mean = mean + V w        posterior covariance = k(F, F) - V V^T
"""

from collections.abc import Sequence
from typing import Any

import attrs
import torch
from torch import Tensor

from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.kernels import Function, Kernel
from asktell.surrogate.likelihood import Hyperparameters
from asktell.surrogate.outputs import OutputTransform

MIN_VARIANCE = 1e-14  # what is left at a training point is rounding error, and may be negative
JITTERS = (1e-10, 1e-8, 1e-6, 1e-4, 1e-2)  # shares of the prior variance, added in turn until a matrix factors


def cholesky(K: Tensor, prior_variances: Tensor) -> Tensor:
    """The lower factor of K, with as little jitter as works."""
    for jitter in JITTERS:
        factor, failed = torch.linalg.cholesky_ex(K)
        if not failed:
            return factor
        K = K + (jitter * prior_variances).diag()
    return torch.linalg.cholesky(K)


def _whiten(factor: Tensor, rows: Tensor) -> Tensor:
    """rows L^-T"""
    return torch.linalg.solve_triangular(factor, rows.mT, upper=False).mT


def _unwhiten(factor: Tensor, rows: Tensor) -> Tensor:
    """rows L^-1"""
    return torch.linalg.solve_triangular(factor.mT, rows.mT, upper=True).mT


class _Marginals(torch.autograd.Function):
    """A process's mean and standard deviation at some features, as one autograd node for speed."""

    @staticmethod
    def forward(ctx: Any, F: Tensor, process: GaussianProcess) -> tuple[Tensor, Tensor]:
        cross, pullback = process.kernel.cross(F, process.features)
        V = _whiten(process.factor, cross)
        variance = process.kernel.diagonal(F) - torch.linalg.vecdot(V, V)
        sigma = variance.clamp_min_(MIN_VARIANCE).sqrt_()
        ctx.parts = process, pullback, V
        ctx.save_for_backward(sigma)
        return V @ process.whitened + process.mean, sigma

    @staticmethod
    def backward(ctx: Any, by_mean: Tensor, by_sigma: Tensor) -> tuple[Tensor, None]:
        # dmean = dV w, and dsigma = (dk(f, f) / 2 - V.dV) / sigma
        process, pullback, V = ctx.parts
        (sigma,) = ctx.saved_tensors
        ratio = by_sigma / sigma
        by_V = torch.addr(V * ratio[:, None], by_mean, process.whitened, beta=-1)
        return pullback(_unwhiten(process.factor, by_V), ratio / 2), None


@attrs.frozen(eq=False)
class GaussianProcess:
    """The posterior of one outcome. All its values are on the scale z of its output transform.

    Attributes:
        inputs: The input transform.
        output: The output transform.
        kernel: The prior covariance.
        mean: The prior mean.
        noise: The variance of a result whose standard error is not known.
        features: G (n x features).
        variances: The noise variance of each result (n).
        factor: L (n x n).
        whitened: w (n).
        fitted: The posterior mean at each training point, as it was when that was added (n).
    """

    inputs: InputTransform
    output: OutputTransform
    kernel: Kernel
    mean: float
    noise: float
    features: Tensor
    variances: Tensor
    factor: Tensor
    whitened: Tensor
    fitted: Tensor

    @classmethod
    def train(
        cls, inputs: InputTransform, features: Tensor, hyperparameters: Hyperparameters, pessimism: float = 0
    ) -> GaussianProcess:
        """The constant mean is estimated by generalized least squares, and lowered by `pessimism`."""
        kernel = hyperparameters.kernel
        z = inputs.tensor(hyperparameters.warped.z)
        variances = inputs.tensor(hyperparameters.variances)
        K = kernel(features, features)
        K.diagonal().add_(variances)
        factor = cholesky(K, K.diagonal())
        values, ones = _whiten(factor, torch.stack([z - inputs.expectation(features), torch.ones_like(z)]))
        mean = float(values @ ones / (ones @ ones)) - pessimism
        whitened = values - mean * ones
        fitted = z - variances * _unwhiten(factor, whitened[None])[0]
        output = hyperparameters.warped.transform
        return cls(inputs, output, kernel, mean, hyperparameters.noise, features, variances, factor, whitened, fitted)

    def with_results(self, z: Tensor, variances: Tensor, mean: float) -> GaussianProcess:
        """The same kernel at the same points, with other results and a given prior mean."""
        K = self.kernel(self.features, self.features)
        factor = cholesky(K + variances.diag(), K.diagonal())
        whitened = _whiten(factor, (z - mean)[None])[0]
        fitted = mean + K @ _unwhiten(factor, whitened[None])[0]
        return attrs.evolve(self, mean=mean, variances=variances, factor=factor, whitened=whitened, fitted=fitted)

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation at each point: m x dim -> m, m"""
        F = self.inputs(X)
        mean, sigma = _Marginals.apply(F, self)
        return (mean + self.inputs.expectation(F) if self.inputs.sources else mean), sigma

    @property
    def alpha(self) -> Tensor:
        """The weight of each result in the posterior mean: L^-T w (n)."""
        return _unwhiten(self.factor, self.whitened[None])[0]

    def _project(self, X: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """F, V and the posterior mean, at m x dim points."""
        F = self.inputs(X)
        V = _whiten(self.factor, self.kernel(F, self.features))
        return F, V, V @ self.whitened + (self.mean + self.inputs.expectation(F))

    def joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the covariance: batch x q x dim -> batch x q, batch x q x q"""
        F, V, mean = (part.unflatten(0, X.shape[:-1]) for part in self._project(X.flatten(0, -2)))
        return mean, self.kernel(F, F) - V @ V.mT

    def condition(self, X: Tensor, z: Tensor, noise: Tensor | float) -> GaussianProcess:
        """Adds m results in O(m n^2), by bordering the factor."""
        F, V, mean = self._project(X)
        prior = self.kernel(F, F)
        variances = torch.zeros_like(z) + noise
        corner = cholesky(prior - V @ V.mT + variances.diag(), prior.diagonal())
        n = len(self.factor)
        factor = self.factor.new_zeros(n + len(X), n + len(X)).mT  # column-major, as LAPACK wants it
        factor[:n, :n] = self.factor
        factor[n:, :n] = V
        factor[n:, n:] = corner
        return attrs.evolve(
            self,
            features=torch.cat([self.features, F]),
            variances=torch.cat([self.variances, variances]),
            factor=factor,
            whitened=torch.cat([self.whitened, _whiten(corner, (z - mean)[None])[0]]),
            fitted=torch.cat([self.fitted, z]),
        )

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        """Each result less its prediction from all the others, and the variance of that (equation 5.12)."""
        precisions = torch.cholesky_inverse(self.factor).diagonal()
        return self.alpha / precisions, 1 / precisions

    def draw(self, count: int) -> Function:
        """Random functions from the posterior (m x dim -> m x count), by Matheron's rule (Wilson et al., 2020)."""
        terms = [term.draw(count) for term in self.kernel.terms]

        def prior(F: Tensor) -> Tensor:
            return torch.stack([term(F) for term in terms]).sum(0)

        simulated = prior(self.features)
        simulated = simulated + torch.randn_like(simulated) * self.variances.sqrt()[:, None]
        whitened = _whiten(self.factor, simulated.mT).mT

        def function(X: Tensor) -> Tensor:
            F, V, mean = self._project(X)
            return mean[:, None] + prior(F) - V @ whitened

        return function


def marginals(processes: Sequence[GaussianProcess], X: Tensor) -> tuple[Tensor, Tensor]:
    """The means and the standard deviations of several processes: m x dim -> m x processes, twice"""
    means, sigmas = zip(*(process.marginals(X) for process in processes), strict=True)
    return torch.stack(means, -1), torch.stack(sigmas, -1)
