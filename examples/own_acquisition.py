"""Your own acquisition function, compared with the built-in ones."""

from botorch.acquisition import AnalyticAcquisitionFunction
from botorch.utils.transforms import t_batch_mode_transform

import asktell
from asktell.strategies import Bayes


class Optimism(AnalyticAcquisitionFunction):
    """The mean plus `weight` standard deviations. Strategies see data in which higher is better."""

    def __init__(self, model, weight):
        super().__init__(model)
        self.weight = weight

    @t_batch_mode_transform(expected_q=1)
    def forward(self, X):  # batch x 1 x dim -> batch
        mean, sigma = self._mean_and_sigma(X)
        return (mean + self.weight * sigma).squeeze(-1)


# Explore at first, and less and less as the budget runs out.
mine = Bayes(lambda model, context: Optimism(model, weight=4 * (1 - len(context.X) / 22)))
result = asktell.compare("branin", {"mine": mine, "ei": "ei", "random": "random"}, seeds=3)
print(result)
