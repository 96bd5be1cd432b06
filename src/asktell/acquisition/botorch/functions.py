"""The built-in acquisitions as BoTorch classes, for any model."""

from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.utils.transforms import average_over_ensemble_models, t_batch_mode_transform
from torch import Tensor

from asktell.acquisition.hypervolume import HypervolumeGain
from asktell.acquisition.improvement import log_improvement
from asktell.surrogate.botorch.builtin import mean_and_sigma


class LowerConfidenceBound(AnalyticAcquisitionFunction):
    """The optimistic bound: `-(mu - beta * sigma)` when minimizing, `mu + beta * sigma` when maximizing.

    `beta` multiplies the standard deviation itself. BoTorch's `UpperConfidenceBound` takes its square root.
    """

    def __init__(
        self,
        model: Model,
        beta: float | Tensor,
        maximize: bool = True,
        posterior_transform: PosteriorTransform | None = None,
    ) -> None:
        super().__init__(model, posterior_transform)
        self.beta = beta
        self.maximize = maximize

    @t_batch_mode_transform(expected_q=1)
    @average_over_ensemble_models  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X, self.posterior_transform)
        return ((mean if self.maximize else -mean) + self.beta * sigma).squeeze(-1)


class LogExpectedImprovement(AnalyticAcquisitionFunction):
    """`log(sigma * (phi(u) + u * Phi(u)))` with `u = improvement / sigma`: BoTorch's, in fewer operations.

    Given the variance `noise` of a result, it is augmented as by Huang et al. (2006): multiplied by
    `1 - sqrt(noise / (noise + sigma^2))`, which discounts points where one more result would teach little.
    """

    _log = True

    def __init__(
        self,
        model: Model,
        best_f: float | Tensor,
        maximize: bool = True,
        posterior_transform: PosteriorTransform | None = None,
        noise: float = 0,
    ) -> None:
        super().__init__(model, posterior_transform)
        self.best_f = best_f
        self.maximize = maximize
        self.noise = noise

    @t_batch_mode_transform(expected_q=1)
    @average_over_ensemble_models  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X, self.posterior_transform)
        gain = mean - self.best_f if self.maximize else self.best_f - mean
        return log_improvement(gain, sigma, self.noise).squeeze(-1)


class LogHypervolumeImprovement(AnalyticAcquisitionFunction):
    """The log of the expected gain in hypervolume over the results `Y`, all objectives being maximized.

    With `beta`, it is instead the gain that the optimistic outcome `mu + beta * sigma` would bring.
    """

    _log = True

    def __init__(self, model: Model, Y: Tensor, reference: Tensor, beta: float | None = None) -> None:
        super().__init__(model, allow_multi_output=True)
        self.beta = beta
        self._gain = HypervolumeGain(
            Y.numpy(force=True), reference.numpy(force=True), [None] * Y.shape[1], beta, Y.device
        )

    @t_batch_mode_transform(expected_q=1)
    @average_over_ensemble_models  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X)
        return self._gain(mean.flatten(0, -2), sigma.flatten(0, -2)).reshape(mean.shape[:-1])
