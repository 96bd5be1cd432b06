"""A model of one outcome that answers in the user's units."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import torch

from asktell.context import Context
from asktell.context.normalizer import Normalizer
from asktell.context.observations import Observations
from asktell.surrogate.base import Surrogate
from asktell.surrogate.builtin import IndependentProcesses
from asktell.surrogate.fitting import Fitter
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.isolation import isolated, seeded
from asktell.surrogate.likelihood import Assumptions
from asktell.surrogate.training import training_set
from asktell.values import Array

EXACT = 1e-3  # a standard deviation, on the model's scale, below which it resolves no noise


def _built_in(observations: Observations, context: Context) -> IndependentProcesses:
    inputs = InputTransform(context.space)
    return IndependentProcesses.fit("outcome", observations, inputs, Assumptions(), Fitter({}, 0))


@attrs.frozen(eq=False)
class OutcomeModel:
    """What the model believes of one outcome. Points are in the unit cube (n x dim), and values in its units.

    Attributes:
        name: The outcome's name.
    """

    name: str
    _normalizer: Normalizer
    _context: Context
    _surrogate: Surrogate
    _column: int

    @classmethod
    def fit(
        cls, context: Context, normalizer: Normalizer, make: Callable[..., Any] | None = None
    ) -> dict[str, "OutcomeModel"]:
        """A model of each column of the context's `Y`, named as in the normalizer; by a user's `make`, if given."""
        observations = training_set(context).observations
        surrogate: Surrogate | None = None
        with isolated(len(observations)), seeded(0):
            if make is not None:
                from asktell.surrogate.botorch.user import UserModel

                surrogate = UserModel.fit(make, observations, context, "cpu")
            surrogate = surrogate or _built_in(observations, context)
        names = list(normalizer.sign)[: observations.Y.shape[1]]
        return {name: cls(name, normalizer, context, surrogate, column) for column, name in enumerate(names)}

    @property
    def _seen(self) -> Observations:
        return self._surrogate.observations

    def _in_user_units(self, z: Array) -> Array:
        return self._normalizer.restore(self.name, self._surrogate.outputs[self._column].inverse(z))

    def _unit(self) -> float:
        """The user's units per unit of the model."""
        return self._normalizer.scale[self.name] / float(self._surrogate.outputs[self._column].slope(np.zeros(1))[0])

    def _moments(self, X: Array) -> tuple[Array, Array, Array]:
        """The mean, its standard deviation and the noise variance, on the model's scale."""
        with isolated(len(self._seen)), torch.no_grad():
            points = torch.as_tensor(X, device="cpu")
            parts = (*self._surrogate.marginals(points), self._surrogate.noise(points))
        mean, sigma, noise = (part[:, self._column].numpy() for part in parts)
        return mean, sigma, noise

    def predict(self, X: Array) -> tuple[Array, Array, Array]:
        """At each point: the mean, its standard error, and the standard deviation of a new result."""
        mean, sigma, noise = self._moments(X)
        return self._in_user_units(mean), self._unit() * sigma, self._unit() * np.sqrt(sigma**2 + noise)

    def most_promising(self, ids: Sequence[int]) -> int | None:
        """Of these ids, that of the trial with the best estimate. None if the model has seen none of them."""
        seen = self._seen.select(np.isin(self._seen.ids, ids))
        if not len(seen):
            return None
        mean, sigma, _ = self._moments(seen.X)
        # Where the model resolves no noise, the results themselves are the finer measure.
        estimates = np.where(sigma < EXACT, seen.Y[:, self._column], mean)
        return int(seen.ids[estimates.argmax()])

    def observations(self) -> tuple[Array, Array, Array]:
        """The modelled points, their results, and their indices from the best feasible one to the worst."""
        z = self._seen.Y[:, self._column]
        return self._seen.X, self._in_user_units(z), np.lexsort((-z, ~self._seen.feasible))

    def left_out(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of each result, as the built-in model predicts it from the others."""
        with isolated(len(self._seen)):
            own = isinstance(self._surrogate, IndependentProcesses)
            model: Any = self._surrogate if own else _built_in(self._seen, self._context)
            residuals, variances = (part.numpy() for part in model.processes[self._column].leave_one_out())
        return self._in_user_units(self._seen.Y[:, self._column] - residuals), self._unit() * np.sqrt(variances)
