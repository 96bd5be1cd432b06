"""Your own acquisition function, compared with the built-in ones."""

import torch
from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.utils.transforms import t_batch_mode_transform

import asktell
from asktell.strategies import Bayes


class ChanceOfImprovement(AnalyticAcquisitionFunction):
    """The log probability of beating `target`. Strategies see data in which higher is better."""

    def __init__(self, model, target):
        super().__init__(model)
        self.target = target

    @t_batch_mode_transform(expected_q=1)
    def forward(self, X):  # batch x 1 x dim -> batch
        mean, sigma = self._mean_and_sigma(X)
        return torch.special.log_ndtr((mean - self.target) / sigma).squeeze(-1)


mine = Bayes(lambda model, context: ChanceOfImprovement(model, target=context.Y.max() + 0.01))
result = asktell.compare("branin", {"mine": mine, "ei": "ei", "random": "random"}, seeds=3)
print(result)
