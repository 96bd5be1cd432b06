"""Where evaluation succeeds: Gaussian process classification by expectation propagation (Minka, 2001).

A latent f is positive where evaluation can succeed; even there it fails by accident, with a small chance e. So the
likelihood of a success is [f > 0], and that of a failure e + (1 - e) [f < 0]. Unlike a regression on ones and zeros,
this places a border as sharply as the results do, and knows how sure it is.

Each result is replaced by a Gaussian site with precision t and precision-weighted mean n, as in Rasmussen and
Williams (2006), section 3.6. With m and v the mean and variance of f there given all other sites, and Z(m) the chance
of the result:

    a = dlog Z / dm        b = -da / dm = a (a + m / v)        t = b / (1 - b v)        n = (a + m b) / (1 - b v)
"""

import numpy as np
from scipy import linalg, special

from asktell.surrogate.gp import GaussianProcess
from asktell.values import Array

ACCIDENT = 0.1  # e
OPTIMISM = 1.6  # the prior mean of f, in its standard deviations: far from any failure, a point is expected to work
BLUR = 1e-8  # a variance added to f, as a share of its prior one, so that a success and a failure may coincide
SWEEPS = 12  # all sites are updated at once, and settle in about this many
DAMPING = 0.6  # the share of an update that is taken, as neighbouring sites would overshoot together
CURVATURE = (1e-6, 0.99)  # the range of b v, which keeps each site's precision positive and finite


def _sites(K: Array, prior_mean: float, worked: Array) -> tuple[Array, Array]:
    """The sites' means and variances."""
    side = np.where(worked, 1.0, -1.0)
    accident = np.where(worked, 0.0, ACCIDENT)
    precisions = CURVATURE[0] / K.diagonal()
    weighted = precisions * prior_mean
    for _ in range(SWEEPS):
        # Leaving out a site is leave-one-out prediction of its mean, less its own variance.
        W = linalg.inv(K + np.diag(1 / precisions), check_finite=False)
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
    return weighted / precisions, 1 / precisions


def classifier(regression: GaussianProcess, worked: Array) -> GaussianProcess:
    """The posterior of f, with the points and the kernel of a regression on the mask `worked`."""
    K = regression.kernel(regression.features, regression.features).numpy(force=True)
    variance = float(K.diagonal().mean())
    prior_mean = OPTIMISM * variance**0.5
    means, variances = _sites(K + BLUR * variance * np.eye(len(K)), prior_mean, worked)
    tensor = regression.inputs.tensor
    return regression.with_results(tensor(means), tensor(variances + BLUR * variance), prior_mean)
