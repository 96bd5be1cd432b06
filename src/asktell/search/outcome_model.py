"""A model of one outcome that answers in the user's units."""

from functools import partial
from typing import Any

import numpy as np
import torch

from asktell.context import Context
from asktell.normalizer import Normalizer
from asktell.search.models import Surrogate, fit_objectives, modelled
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import GaussianProcess, mean_and_sigma
from asktell.surrogate.isolation import isolated, seeded
from asktell.surrogate.likelihood import Assumptions
from asktell.values import Array


class OutcomeModel:
    def __init__(self, context: Context, normalizer: Normalizer, name: str, surrogate: Surrogate | None) -> None:
        self._restore, self._isolated = (partial(normalizer.restore, name), partial(isolated, len(context.X)))
        seen = modelled(context)
        with self._isolated(), seeded(0):
            self._model, self._seen = fit_objectives(seen, Frame(context.space), Assumptions(), surrogate)
        # The model's scale is the normalizer's, standardized.
        self._centre, self._spread = seen.Y.mean(), seen.Y.std() or 1.0
        self._unit = self._spread * normalizer.scale[name]

    def _in_user_units(self, z: Array) -> Array:
        return self._restore(self._centre + self._spread * z)

    def _noise(self, X: torch.Tensor) -> Array | float:
        known = self._seen.sem[:, 0] ** 2
        if isinstance(self._model, GaussianProcess):
            return np.where(np.isnan(known), self._model.processes[0].noise, known).mean()
        posteriors: list[Any] = [self._model.posterior(X, observation_noise=flag) for flag in (True, False)]
        return (posteriors[0].variance - posteriors[1].variance).flatten().numpy()

    def predict(self, X: Array) -> tuple[Array, Array, Array]:
        """At each point: the mean, its standard error, and the standard deviation of a new result."""
        with self._isolated(), torch.no_grad():
            points = torch.as_tensor(X)[:, None]
            mean, sigma = (part[:, 0].numpy() for part in mean_and_sigma(self._model, points))
            deviation = np.sqrt(sigma**2 + self._noise(points))
        return self._in_user_units(mean), self._unit * sigma, self._unit * deviation

    def most_promising(self, ids: list[int]) -> int | None:
        """Of these ids, that of the trial with the best estimate."""
        rows = np.flatnonzero(np.isin(self._seen.ids, ids))
        if not len(rows):
            return None
        with self._isolated(), torch.no_grad():
            mean, sigma = mean_and_sigma(self._model, torch.as_tensor(self._seen.X[rows, None]))
        # Where the model resolves no noise, the results themselves are the finer measure.
        observed = self._seen.Y[rows, 0]
        merit = np.where(sigma[:, 0].numpy() < 1e-3, observed, mean[:, 0].numpy())
        return int(self._seen.ids[rows[merit.argmax()]])

    def observations(self) -> tuple[Array, Array, Array]:
        """The modelled points, their results, and their indices from the best feasible one to the worst."""
        z = self._seen.Y[:, 0]
        return self._seen.X, self._in_user_units(z), np.lexsort((-z, ~self._seen.feasible))

    def left_out(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of each result, as the default model predicts it from the others."""
        with self._isolated():
            model, scaled = fit_objectives(self._seen, Frame(self._seen.space), Assumptions())
            assert isinstance(model, GaussianProcess)
            process = model.processes[0]
            inverse = torch.cholesky_inverse(process.factor).numpy()
        # Rasmussen and Williams (2006), equation 5.12.
        z, variance = scaled.Y[:, 0], 1 / inverse.diagonal()
        return self._in_user_units(z - inverse @ (z - process.mean) * variance), self._unit * np.sqrt(variance)
