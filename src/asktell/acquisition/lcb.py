"""The confidence bound."""

from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.utils.transforms import average_over_ensemble_models, t_batch_mode_transform
from torch import Tensor

from asktell.surrogate.gp import mean_and_sigma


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
        self.beta, self.maximize = beta, maximize

    @t_batch_mode_transform(expected_q=1)
    @average_over_ensemble_models  # type: ignore[arg-type]
    def forward(self, X: Tensor) -> Tensor:
        """batch x 1 x dim -> batch"""
        mean, sigma = mean_and_sigma(self.model, X, self.posterior_transform)
        return ((mean if self.maximize else -mean) + self.beta * sigma).squeeze(-1)
