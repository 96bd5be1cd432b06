"""Exact Gaussian process regression, as a BoTorch model."""

from collections.abc import Sequence
from typing import Any

import attrs
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator import to_linear_operator
from torch import Tensor

from asktell.surrogate.frame import Frame
from asktell.surrogate.kernel import Hyperparameters, Kernel

MIN_VARIANCE = 1e-14


def cholesky(K: Tensor, size: Tensor) -> Tensor:
    """The lower factor of K, with as little jitter as works. `size` holds the prior variances."""
    for jitter in (1e-10, 1e-8, 1e-6, 1e-4, 1e-2):
        factor, failed = torch.linalg.cholesky_ex(K)
        if not failed:
            return factor
        K = K + (jitter * size).diag()
    return torch.linalg.cholesky(K)


def _whiten(factor: Tensor, rows: Tensor) -> Tensor:
    """rows @ factor^-T"""
    return torch.linalg.solve_triangular(factor, rows.mT, upper=False).mT


class _Marginals(torch.autograd.Function):
    """A process's mean and standard deviation at some features, as one autograd node for speed."""

    @staticmethod
    def forward(ctx: Any, F: Tensor, process: "Process") -> tuple[Tensor, Tensor]:
        cross, pullback = process.kernel.with_pullback(F, process.features)
        V, mean = process.explain(cross)
        sigma = (process.kernel.diagonal(F) - torch.linalg.vecdot(V, V)).clamp_min_(MIN_VARIANCE).sqrt_()
        ctx.parts = process, pullback, V
        ctx.save_for_backward(sigma)
        return mean, sigma

    @staticmethod
    def backward(ctx: Any, by_mean: Tensor, by_sigma: Tensor) -> tuple[Tensor, None]:
        (process, pullback, V), (sigma,) = ctx.parts, ctx.saved_tensors
        ratio = by_sigma / sigma
        by_V = torch.addr(V * ratio[:, None], by_mean, process.whitened, beta=-1)
        return pullback(torch.linalg.solve_triangular(process.factor.mT, by_V.mT, upper=True).mT, ratio / 2), None


@attrs.frozen(eq=False)
class Process:
    """The posterior of one outcome. With K = L L^T, `whitened` is L^-1 (y - mean)."""

    frame: Frame
    kernel: Kernel
    noise: float
    mean: float
    features: Tensor
    factor: Tensor
    whitened: Tensor
    fitted: Tensor  # the posterior mean at each training point, when it was added

    @classmethod
    def train(
        cls, frame: Frame, hyper: Hyperparameters, X: Tensor, y: Tensor, noise: Tensor, pessimism: float = 0
    ) -> "Process":
        """The constant mean is estimated by generalized least squares, and lowered by `pessimism`."""
        kernel, features = Kernel(frame, hyper), frame(X)
        K = kernel(features, features)
        K.diagonal().add_(noise)
        factor = cholesky(K, K.diagonal())
        values, ones = _whiten(factor, torch.stack([y, torch.ones_like(y)]))
        mean = float(values @ ones / (ones @ ones)) - pessimism
        whitened = values - mean * ones
        weights = torch.linalg.solve_triangular(factor.mT, whitened[:, None], upper=True)[:, 0]
        return cls(frame, kernel, hyper.noise, mean, features, factor, whitened, y - noise * weights)

    def _project(self, X: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features of X (n x dim), V = k(X, training points) L^-T, and the posterior mean."""
        F = self.frame(X)
        return F, *self.explain(self.kernel(F, self.features))

    def explain(self, cross: Tensor) -> tuple[Tensor, Tensor]:
        V = _whiten(self.factor, cross)
        return V, V @ self.whitened + self.mean

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation at each of n points."""
        return _Marginals.apply(self.frame(X), self)

    def joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The mean (batch x q) and the covariance (batch x q x q) at batch x q x dim points."""
        F, V, mean = (part.unflatten(0, X.shape[:-1]) for part in self._project(X.flatten(0, -2)))
        return mean, self.kernel(F, F) - V @ V.mT

    def condition(self, X: Tensor, y: Tensor, noise: Tensor | float) -> "Process":
        """Adds observations in O(n^2), by bordering the factor."""
        F, V, mean = self._project(X)
        prior = self.kernel(F, F)
        covariance = prior - V @ V.mT
        covariance.diagonal().add_(noise)
        corner, n = cholesky(covariance, prior.diagonal()), len(self.factor)
        factor = self.factor.new_zeros(n + len(X), n + len(X)).mT  # column-major, as LAPACK wants it
        factor[:n, :n], factor[n:, :n], factor[n:, n:] = self.factor, V, corner
        return attrs.evolve(
            self,
            features=torch.cat([self.features, F]),
            factor=factor,
            whitened=torch.cat([self.whitened, _whiten(corner, (y - mean)[None])[0]]),
            fitted=torch.cat([self.fitted, y]),
        )


class GaussianProcess(Model):
    """Independent processes, one per outcome."""

    def __init__(self, processes: Sequence[Process]) -> None:
        super().__init__()
        self.processes = processes

    @property
    def num_outputs(self) -> int:
        return len(self.processes)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    @property
    def fitted(self) -> Tensor:
        """The results without their noise (n x outcomes)."""
        return torch.stack([process.fitted for process in self.processes], -1)

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        """The joint posterior at batch x q x dim points."""
        normals = []
        for i in output_indices or range(self.num_outputs):
            process = self.processes[i]
            mean, covariance = process.joint(X.double())
            given = isinstance(observation_noise, Tensor)
            noise = observation_noise[..., i] if given else process.noise * observation_noise  # type: ignore[index]
            # GPyTorch warns of any variance below 1e-10.
            floor = (1.1e-10 - covariance.diagonal(dim1=-2, dim2=-1)).clamp_min(0)
            normals.append(MultivariateNormal(mean, to_linear_operator(covariance + (floor + noise).diag_embed())))
        joint = normals[0] if len(normals) == 1 else MultitaskMultivariateNormal.from_independent_mvns(normals)
        posterior = GPyTorchPosterior(joint)
        return posterior if posterior_transform is None else posterior_transform(posterior=posterior, X=X)

    def condition_on_observations(
        self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **kwargs: Any
    ) -> "GaussianProcess":
        """The model with n more observations: X is n x dim, and Y and `noise` are n x outcomes."""
        return GaussianProcess(
            [
                process.condition(X, Y[:, i], process.noise if noise is None else noise[:, i])
                for i, process in enumerate(self.processes)
            ]
        )


def mean_and_sigma(model: Model, X: Tensor, transform: PosteriorTransform | None = None) -> tuple[Tensor, Tensor]:
    """Any model's posterior mean and standard deviation at batch x 1 x dim points, each batch x outcomes."""
    if isinstance(model, GaussianProcess) and transform is None:
        parts = [process.marginals(X.flatten(0, -2).double()) for process in model.processes]
        mean, sigma = parts[0] if len(parts) == 1 else (torch.stack(p, -1) for p in zip(*parts, strict=True))
    else:
        posterior: Any = model.posterior(X, posterior_transform=transform)
        mean, sigma = posterior.mean, posterior.variance.clamp_min(MIN_VARIANCE).sqrt()
    shape = (*X.shape[:-2], -1)
    return mean.reshape(shape), sigma.reshape(shape)
