"""Where evaluation succeeds: Gaussian process classification by expectation propagation (Minka, 2001).

A latent f is positive where evaluation can succeed; even there it fails by accident, with a small chance e. So the
likelihood of a success is [f > 0], and that of a failure e + (1 - e) [f < 0]. Unlike a regression on ones and zeros,
this places a border as sharply as the results do, and knows how sure it is.

Each result is replaced by a Gaussian site with precision t and precision-weighted mean n, as in Rasmussen and
Williams (2006), section 3.6. With m and v the mean and variance of f there given all other sites, and Z(m) the chance
of the result:

    a = dlog Z / dm        b = -da / dm = a (a + m / v)        t = b / (1 - b v)        n = (a + m b) / (1 - b v)
"""

from typing import NamedTuple

import attrs
import numpy as np
import torch
from scipy import special
from torch import Tensor

from asktell.surrogate.gp import GaussianProcess, cholesky
from asktell.surrogate.kernels import Kernel, Pullback
from asktell.values import Array

ACCIDENT = 0.1  # e
OPTIMISM = 1.6  # the prior mean of f, in its standard deviations: far from any failure, a point is expected to work
BLUR = 1e-8  # a variance added to f, as a share of its prior one, so that a success and a failure may coincide
STRETCHES = (1, 5)  # for islands of failure, and for a border that runs on
SWEEPS = 16  # all sites are updated at once, and settle in about this many
DAMPING = 0.6  # the share of an update that is taken, as neighbouring sites would overshoot together
CURVATURE = (1e-6, 0.99)  # the range of b v, which keeps each site's precision positive and finite


class _Stretched(Kernel):
    """A kernel over distances that are so many times as long."""

    def __init__(self, kernel: Kernel, stretch: float) -> None:
        super().__init__(kernel.terms)
        self._stretch = stretch

    def cross(self, F: Tensor, G: Tensor) -> tuple[Tensor, Pullback]:
        K, pullback = super().cross(F / self._stretch, G / self._stretch)
        return K, lambda *gradients: pullback(*gradients) / self._stretch

    def diagonal(self, F: Tensor) -> Tensor | float:
        return super().diagonal(F / self._stretch)


class _Sites(NamedTuple):
    means: Array
    variances: Array
    log_score: float  # the sum of log Z


def _sites(K: Array, prior_mean: float, worked: Array) -> _Sites:
    side = np.where(worked, 1.0, -1.0)
    accident = np.where(worked, 0.0, ACCIDENT)
    precisions = CURVATURE[0] / K.diagonal()
    weighted = precisions * prior_mean
    prior_variances = torch.tensor(K.diagonal())
    for _ in range(SWEEPS):
        # Leaving out a site is leave-one-out prediction of its mean, less its own variance.
        W = torch.cholesky_inverse(cholesky(torch.as_tensor(K + np.diag(1 / precisions)), prior_variances)).numpy()
        means = weighted / precisions
        m = means - W @ (means - prior_mean) / W.diagonal()
        v = np.maximum(1 / W.diagonal() - 1 / precisions, BLUR * K.diagonal())
        u = side * m / np.sqrt(v)
        with np.errstate(divide="ignore"):
            log_Z = np.logaddexp(np.log(accident), np.log1p(-accident) + special.log_ndtr(u))
        a = side * (1 - accident) * np.exp(-u * u / 2 - log_Z) / np.sqrt(2 * np.pi * v)
        b = np.clip(a * (a + m / v) * v, *CURVATURE) / v
        precisions += DAMPING * (b / (1 - b * v) - precisions)
        weighted += DAMPING * ((a + m * b) / (1 - b * v) - weighted)
    return _Sites(weighted / precisions, 1 / precisions, float(log_Z.sum()))


def classifier(regression: GaussianProcess, worked: Array) -> GaussianProcess:
    """The posterior of f, with the points of a regression on the mask `worked`.

    Its kernel is the regression's, stretched as far as predicts each result best from the others: a regression needs
    short lengthscales for a step, which f does not.
    """
    candidates = []
    for stretch in STRETCHES:
        kernel = _Stretched(regression.kernel, stretch)
        K = kernel(regression.features, regression.features).numpy(force=True)
        variance = float(K.diagonal().mean())
        prior_mean = OPTIMISM * variance**0.5
        sites = _sites(K + BLUR * variance * np.eye(len(K)), prior_mean, worked)
        candidates.append((sites, kernel, prior_mean, BLUR * variance))
    sites, kernel, prior_mean, blur = max(candidates, key=lambda candidate: candidate[0].log_score)
    tensor = regression.inputs.tensor
    return attrs.evolve(regression, kernel=kernel).with_results(
        tensor(sites.means), tensor(sites.variances + blur), prior_mean
    )
