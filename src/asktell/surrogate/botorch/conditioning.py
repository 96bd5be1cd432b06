"""Conditioning any model whose posterior is Gaussian, by nothing but that posterior."""

from abc import abstractmethod
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model, ModelList
from botorch.posteriors import GPyTorchPosterior, Posterior
from botorch.posteriors.fully_bayesian import MCMC_DIM, GaussianMixturePosterior
from botorch.sampling import MCSampler
from botorch.sampling.get_sampler import get_sampler
from botorch.sampling.pathwise import SamplePath
from botorch.sampling.pathwise.posterior_samplers import DrawMatheronPaths
from botorch.utils.transforms import is_ensemble, is_fully_bayesian
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator import to_linear_operator
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

LEAST_VARIANCE = 1.1e-10  # GPyTorch warns of any below 1e-10
MOMENT_SAMPLES = 512  # quasi-random draws; they put a mean well within a tenth of a standard deviation
type Moments = list[tuple[Tensor, Tensor]]  # for each output: the mean (batch x q) and the covariance (batch x q x q)


class GaussianModel(Model):
    """A BoTorch model, fantasies included, given its moments and its noise."""

    @abstractmethod
    def moments(self, X: Tensor) -> Moments:
        """At batch x q x dim points."""

    @abstractmethod
    def noise(self, X: Tensor) -> Tensor:
        """The variance of a new result: batch x q x dim -> batch x q x outputs"""

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        """The joint posterior at batch x q x dim points."""
        X = X.double()
        noise = self.noise(X) if observation_noise is True else observation_noise
        moments = self.moments(X)
        normals = []
        for i in output_indices or range(self.num_outputs):
            mean, covariance = moments[i]
            added = (LEAST_VARIANCE - covariance.diagonal(dim1=-2, dim2=-1)).clamp_min(0)
            if isinstance(noise, Tensor):
                added = added + noise[..., i]
            covariance = (covariance + added.diag_embed()).expand(*mean.shape, -1)
            normals.append(MultivariateNormal(mean, to_linear_operator(covariance)))
        joint = normals[0] if len(normals) == 1 else MultitaskMultivariateNormal.from_independent_mvns(normals)
        posterior = GaussianMixturePosterior(joint) if is_ensemble(self) else GPyTorchPosterior(joint)
        return posterior if posterior_transform is None else posterior_transform(posterior=posterior, X=X)

    def condition_on_observations(self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **kwargs: Any) -> Model:
        """The model with more results: X is batch x p x dim, and Y and `noise` are batch x p x outputs."""
        return Conditioned(self, X, Y, self.noise(X) if noise is None else noise)

    def fantasize(self, X: Tensor, sampler: MCSampler, observation_noise: Tensor | None = None, **kwargs: Any) -> Model:
        """A batch of models, each of which has seen one draw of the results at X."""
        noise = self.noise(X) if observation_noise is None else observation_noise
        fantasies = Conditioned(self, X, sampler(self.posterior(X, observation_noise=noise)), noise)
        fantasies._is_ensemble = False  # its members are a batch: the acquisition that fantasizes averages them
        return fantasies


class Wrapped(GaussianModel):
    """Any model whose posterior is Gaussian, with its own attributes still in reach. Outputs count as independent.

    The members of an ensemble are the last batch dimension of its moments.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.wrapped = model
        self._is_ensemble = is_ensemble(model)
        self._is_fully_bayesian = is_fully_bayesian(model)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("wrapped"), name)

    @property
    def num_outputs(self) -> int:
        return self.wrapped.num_outputs

    @property
    def batch_shape(self) -> torch.Size:
        return self.wrapped.batch_shape

    def moments(self, X: Tensor) -> Moments:
        if isinstance(self.wrapped, GaussianModel):
            return self.wrapped.moments(X)
        posterior: Any = self.wrapped.posterior(X)
        joint = posterior.distribution
        normals = [joint[..., i] for i in range(self.num_outputs)] if self.num_outputs > 1 else [joint]
        return [(normal.mean, normal.covariance_matrix) for normal in normals]

    def noise(self, X: Tensor) -> Tensor:
        return noise_of(self.wrapped, X)


class Conditioned(Wrapped):
    """A model after results Y at the p points P, which may have batch dimensions that broadcast.

    With C its covariance and S = C(P, P) + noise:

        mean(X) + C(X, P) S^-1 (Y - mean(P))        C(X, X) - C(X, P) S^-1 C(P, X)
    """

    def __init__(self, model: Model, P: Tensor, Y: Tensor, noise: Tensor) -> None:
        super().__init__(model)
        self._P = P.double()
        self._Y = Y
        self._noise = noise

    @property
    def batch_shape(self) -> torch.Size:
        return self._Y.shape[:-2]

    def moments(self, X: Tensor) -> Moments:
        q = X.shape[-2]
        batch = torch.broadcast_shapes(X.shape[:-2], self._P.shape[:-2])
        together = torch.cat([X.expand(*batch, -1, -1), self._P.expand(*batch, -1, -1)], -2)
        conditioned = []
        for i, (mean, covariance) in enumerate(super().moments(together)):
            noise = self._noise[..., i].expand_as(mean[..., q:])
            factor = psd_safe_cholesky(covariance[..., q:, q:] + noise.diag_embed())
            V = torch.linalg.solve_triangular(factor, covariance[..., q:, :q], upper=False)  # batch x p x q
            surprise = (self._Y[..., i] - mean[..., q:])[..., None]
            whitened = torch.linalg.solve_triangular(factor, surprise, upper=False)  # batch x p x 1
            conditioned.append((mean[..., :q] + (V * whitened).sum(-2), covariance[..., :q, :q] - V.mT @ V))
        return conditioned


class _StackedPaths(SamplePath):
    """The paths of a `ModelList`, which give a list, in the shape that BoTorch expects of any other model."""

    def __init__(self, paths: Any, outputs: int) -> None:
        super().__init__()
        self._paths = paths
        self._outputs = outputs

    def forward(self, X: Tensor) -> Tensor:
        """batch x n x dim -> batch x n; with several outputs, batch x 1 x n x dim -> batch x outputs x n"""
        if self._outputs == 1:
            return self._paths(X)[0]
        return torch.stack(self._paths(X.squeeze(-3)), -2)

    def set_ensemble_as_batch(self, ensemble_as_batch: bool) -> None:
        """Passes the setting on."""
        self._paths.set_ensemble_as_batch(ensemble_as_batch)


@DrawMatheronPaths.register(Wrapped)
def _draw_paths(model: Wrapped, **options: Any) -> Any:
    # What has been believed keeps the mean as it is, and Thompson sampling spreads a batch by chance alone.
    paths = DrawMatheronPaths(model.wrapped, **options)
    return _StackedPaths(paths, model.num_outputs) if isinstance(model.wrapped, ModelList) else paths


def noise_of(model: Model, X: Tensor) -> Tensor:
    """The variance that any model adds for a new result at each point (batch x q x outputs)."""
    if isinstance(model, GaussianModel):
        return model.noise(X)
    _, noisy = _mean_and_variance(model.posterior(X, observation_noise=True))
    _, exact = _mean_and_variance(model.posterior(X))
    return (noisy - exact).clamp_min(0)


def _mean_and_variance(posterior: Any) -> tuple[Tensor, Tensor]:
    """Estimated from draws where there is no formula, as after most outcome transforms."""
    try:
        return posterior.mean, posterior.variance
    except NotImplementedError:
        draws = get_sampler(posterior, torch.Size([MOMENT_SAMPLES]), seed=0)(posterior)
        return draws.mean(0), draws.var(0)


def mixture(posterior: Any) -> tuple[Tensor, Tensor]:
    """A posterior's mean and variance, over all members of an ensemble."""
    if isinstance(posterior, GaussianMixturePosterior):
        means = posterior.mean
        return means.mean(MCMC_DIM), posterior.variance.mean(MCMC_DIM) + means.var(MCMC_DIM, correction=0)
    return _mean_and_variance(posterior)
