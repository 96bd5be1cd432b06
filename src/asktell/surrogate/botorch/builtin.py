"""The built-in Gaussian processes as a BoTorch model."""

from collections.abc import Sequence
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.sampling.pathwise import SamplePath
from botorch.sampling.pathwise.posterior_samplers import DrawMatheronPaths
from torch import Tensor

from asktell.surrogate.botorch.conditioning import GaussianModel, Moments
from asktell.surrogate.gp import MIN_VARIANCE, GaussianProcess, marginals
from asktell.values import Array


class BuiltInModel(GaussianModel):
    """Independent processes, one per output, which have seen the points X. Entropy search asks for those."""

    def __init__(self, processes: Sequence[GaussianProcess], X: Array | None = None) -> None:
        super().__init__()
        self.processes = processes
        if X is not None:
            inputs = (processes[0].variances.new_tensor(X),)
            self.train_inputs = inputs if len(processes) == 1 else [inputs] * len(processes)  # as a ModelListGP's

    @property
    def num_outputs(self) -> int:
        return len(self.processes)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def moments(self, X: Tensor) -> Moments:
        return [process.joint(X) for process in self.processes]

    def noise(self, X: Tensor) -> Tensor:
        return X.new_tensor([process.noise for process in self.processes]).expand(*X.shape[:-1], -1)


class _Paths(SamplePath):
    """Random functions from the posterior. As BoTorch's do, they broadcast against the batch dimensions of X."""

    def __init__(self, model: BuiltInModel, sample_shape: torch.Size) -> None:
        super().__init__()
        self._functions = [process.draw(sample_shape.numel()) for process in model.processes]
        self._which = torch.arange(sample_shape.numel()).reshape(*sample_shape, 1, 1)

    def forward(self, X: Tensor) -> Tensor:
        """batch x n x dim -> batch x n; with several outputs, batch x 1 x n x dim -> batch x outputs x n"""
        several = len(self._functions) > 1
        X = X.double().squeeze(-3) if several else X.double()
        outputs = []
        for function in self._functions:
            values = function(X.flatten(0, -2)).unflatten(0, X.shape[:-1])  # batch x n x samples
            shape = torch.broadcast_shapes(values.shape[:-1], self._which.shape[:-1])
            which = self._which.to(X.device).expand(*shape, 1)
            outputs.append(values.expand(*shape, -1).gather(-1, which).squeeze(-1))
        return torch.stack(outputs, -2) if several else outputs[0]

    def set_ensemble_as_batch(self, ensemble_as_batch: bool) -> None:
        """The model is no ensemble, so there is nothing to set."""


@DrawMatheronPaths.register(BuiltInModel)
def _draw_paths(model: BuiltInModel, *, sample_shape: torch.Size, **options: Any) -> SamplePath:
    return _Paths(model, sample_shape)


def mean_and_sigma(model: Model, X: Tensor, transform: PosteriorTransform | None = None) -> tuple[Tensor, Tensor]:
    """Any model's marginals: batch x 1 x dim -> batch x outputs, or batch x members x outputs for an ensemble"""
    if isinstance(model, BuiltInModel) and transform is None:
        mean, sigma = marginals(model.processes, X.flatten(0, -2).double())  # quicker than a joint posterior
        return mean.reshape(*X.shape[:-2], -1), sigma.reshape(*X.shape[:-2], -1)
    posterior: Any = model.posterior(X, posterior_transform=transform)
    return posterior.mean.squeeze(-2), posterior.variance.clamp_min(MIN_VARIANCE).sqrt().squeeze(-2)
