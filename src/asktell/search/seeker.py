"""Choosing points one after another from one fit."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction, AnalyticAcquisitionFunction
from botorch.models.model import Model
from botorch.utils.safe_math import log_fatplus
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from torch import Tensor

from asktell.context import Context
from asktell.errors import InvalidType, InvalidValue
from asktell.search.acceptance import Acceptance
from asktell.search.maximize import Landscape, maximize
from asktell.search.models import merit
from asktell.search.moves import Box
from asktell.space.region import Region
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import GaussianProcess, mean_and_sigma
from asktell.values import Array

Acquisition = Callable[[Any, Context], AcquisitionFunction]
MAX_BELIEVED = 512  # pending points that a model is conditioned on, and as many failed ones


def _believe(model: Any, X: Tensor) -> tuple[Any, Tensor]:
    """The model after seeing just what it expects at X: the same mean, but less to learn there."""
    with torch.no_grad():
        expected = mean_and_sigma(model, X[:, None])[0]
        # Believed exactly, since one more noisy result would hardly push the next point away.
        fixed_noise = isinstance(getattr(model, "likelihood", None), FixedNoiseGaussianLikelihood)
        takes_noise = fixed_noise or isinstance(model, GaussianProcess)
        options = {"noise": torch.full_like(expected, 1e-6)} if takes_noise else {}
        return model.condition_on_observations(X, expected, **options), expected


class Seeker:
    """Maximizes an acquisition, weighted by the chance of acceptance, within a box."""

    def __init__(
        self,
        context: Context,
        model: Model,
        acquisition: Acquisition,
        acceptance: Acceptance | None,
        frame: Frame,
        box: Box | None = None,
        maximizing: bool = True,
    ) -> None:
        self.context, self.model, self.acceptance = context, model, acceptance
        self._acquisition, self._frame, self._maximizing = acquisition, frame, maximizing
        self._box = box or Box(np.full(context.dim, 0.5))
        order = merit(context if maximizing else attrs.evolve(context, Y=-context.Y))
        several = context.Y.shape[1] > 1
        self._incumbents = context.X[order == order.max()] if several else context.X[np.argsort(-order)[:1]]
        self._pending, self._unbelieved = context.pending[:0], context.pending[:0]
        self._add(context.failed[-MAX_BELIEVED:], pending=False)

    def _add(self, X: Array, pending: bool) -> None:
        if not len(X):
            return
        points, context, feasible = self._frame.tensor(X), self.context, np.full(len(X), pending)
        if pending and self.acceptance:
            model, expected = _believe(self.acceptance.model, points)
            feasible &= (expected >= self.acceptance.thresholds).all(1).cpu().numpy() & context.feasible.any()
            self.acceptance = attrs.evolve(self.acceptance, model=model)
        with suppress(NotImplementedError):
            self.model, expected = _believe(self.model, points)
            # The rows of the context stay those of the model.
            grown = context.select(np.r_[np.arange(len(context.X)), np.zeros(len(X), int)])
            grown.X[-len(X) :], grown.Y[-len(X) :] = X, expected.cpu().numpy()
            grown.feasible[-len(X) :], grown.ids[-len(X) :] = feasible, -1
            self.context = grown
            return
        if pending:
            self._unbelieved = np.vstack([self._unbelieved, X])

    def _score(self) -> tuple[Callable[[Tensor], Tensor], bool]:
        """The function to maximize, and whether it is a logarithm."""
        context, acceptance = self.context, self.acceptance
        if acceptance and not context.feasible.any():
            return acceptance.log_chance, True
        function = self._acquisition(self.model, context)
        if not callable(function):
            raise InvalidType(f"acquisition= must return a BoTorch acquisition function, not {function!r}.")
        if bool(getattr(function, "maximize", self._maximizing)) != self._maximizing:
            raise InvalidValue(
                f"{type(function).__name__} has maximize={not self._maximizing}, but Bayes has "
                f"maximize={self._maximizing}, so it would search the wrong way. Make the two agree."
            )
        if len(self._unbelieved) and not isinstance(function, AnalyticAcquisitionFunction):
            function.set_X_pending(self._frame.tensor(self._unbelieved))

        def plain(X: Tensor) -> Tensor:
            return function(X).reshape(len(X))

        logarithmic = getattr(function, "_log", False)
        if acceptance is None:
            return plain, logarithmic
        if logarithmic:
            return lambda X: plain(X) + acceptance.log_chance(X), True
        # Only a gain can be weighted by a chance: take the excess over the score of the best results.
        with torch.no_grad():
            baseline = plain(self._frame.tensor(self._incumbents[:, None])).max()
        return lambda X: log_fatplus(plain(X) - baseline, tau=1e-6) + acceptance.log_chance(X), True

    def seek(self, region: Region, pending: Array) -> Array:
        """Admitted points, best first. `pending` holds all that it held at the last call, and may have grown."""
        self._add(pending[len(self._pending) :][-(4 if len(self._pending) > MAX_BELIEVED else MAX_BELIEVED) :], True)
        self._pending, (score, logarithmic) = pending, self._score()

        def values(X: Array) -> Array:
            with torch.no_grad():
                return score(self._frame.tensor(X[:, None])).cpu().numpy().astype(float)

        def gradients(X: Array) -> Array:
            points = self._frame.tensor(X[:, None]).requires_grad_()
            total = score(points).sum()
            if not total.requires_grad:
                return np.zeros_like(X)
            return torch.autograd.grad(total, points, materialize_grads=True)[0][:, 0].cpu().numpy()

        landscape = Landscape(values, gradients, resolution=0.1 if logarithmic else 0.01)
        return maximize(landscape, region, self._box, self._incumbents, pending, self.context.rng)
