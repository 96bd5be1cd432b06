"""A user's BoTorch model as a surrogate."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import torch
from botorch.exceptions import ModelFittingError
from botorch.models import ModelListGP
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from botorch.posteriors.fully_bayesian import MCMC_DIM
from botorch.utils.transforms import is_ensemble
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from gpytorch.models import ExactGP
from linear_operator.utils.errors import NanError, NotPSDError
from torch import Tensor

from asktell.context import Context
from asktell.context.model_context import ModelContext, surrogate_keywords
from asktell.context.observations import Observations
from asktell.errors import InvalidType, InvalidValue, warn
from asktell.surrogate.base import BELIEF_NOISE, transformed
from asktell.surrogate.botorch.conditioning import Conditioned, Wrapped, mixture, noise_of
from asktell.surrogate.gp import MIN_VARIANCE
from asktell.surrogate.outputs import OutputTransform, Standardize
from asktell.values import Array

FITTING_ERRORS = (ModelFittingError, NanError, NotPSDError, torch.linalg.LinAlgError, np.linalg.LinAlgError)
MAX_CONDITIONED = 32  # believed points for a model that cannot take them in itself; each is added to every query


@attrs.frozen(eq=False)
class UserModel:
    """A `Surrogate`.

    Attributes:
        model: The user's model, with the believed points that it could take in itself.
        outputs: The standardization that it was trained under.
        observations: What it has seen or believes.
        is_gaussian: Whether its posterior is, so that it can believe at all.
        believed: The believed points that it could not take in, or None.
    """

    model: Model
    outputs: Sequence[OutputTransform]
    observations: Observations
    is_gaussian: bool
    believed: Tensor | None = None

    @classmethod
    def fit(
        cls, make: Callable[..., Model], observations: Observations, context: Context, device: str
    ) -> UserModel | None:
        """Calls the user's function. None, with a warning the first time, if its fit fails."""
        observations = observations.select(np.isfinite(observations.Y).all(1))  # BoTorch's models take no NaN
        if not len(observations):
            return None
        outputs = [Standardize.fit(y) for y in observations.Y.T]
        seen = ModelContext.of(context, transformed(observations, outputs), device)
        keywords = surrogate_keywords(make, seen)
        try:
            model = make(seen.train_X, seen.train_Y, **keywords)
        except FITTING_ERRORS as error:
            if not context.memory.get("surrogate failed"):
                warn(f"Fitting the surrogate failed ({error}). The default model stands in whenever it does.")
            context.memory["surrogate failed"] = True
            return None
        if not callable(getattr(model, "posterior", None)):
            raise InvalidType(f"surrogate= must return a BoTorch model, not {model!r:.80}. Does it lack a `return`?")
        if model.num_outputs != len(outputs):
            raise InvalidValue(
                f"The surrogate has {model.num_outputs} outputs, and the study {len(outputs)} objectives. "
                "Give it one for each column of Y."
            )
        with torch.no_grad():
            is_gaussian = isinstance(model.posterior(seen.train_X[:1]), GPyTorchPosterior)
        return cls(model, outputs, seen.complete, is_gaussian)

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = mixture(self.model.posterior(X[:, None]))
        return mean[:, 0], variance[:, 0].clamp_min(MIN_VARIANCE).sqrt()

    def noise(self, X: Tensor) -> Tensor:
        noise = noise_of(self.model, X[:, None])
        return (noise.mean(MCMC_DIM) if noise.ndim > X.ndim + 1 else noise)[:, 0]

    def believing(self, X: Tensor, feasible: Array) -> UserModel | None:
        if not self.is_gaussian:
            return None
        expected = self.marginals(X)[0]
        observations = self.observations.with_believed(X.numpy(force=True), expected.numpy(force=True), feasible)
        if _takes_results(self.model):
            return attrs.evolve(self, model=_with_results(self.model, X, expected), observations=observations)
        believed = X if self.believed is None else torch.cat([self.believed, X])
        return attrs.evolve(self, believed=believed[-MAX_CONDITIONED:], observations=observations)

    def botorch(self) -> Model:
        # BoTorch's Thompson sampling fails on a list of one model, unless it is wrapped.
        is_list_of_one = isinstance(self.model, ModelListGP) and self.model.num_outputs == 1
        needs_wrapping = self.is_gaussian and (is_list_of_one or not _takes_results(self.model))
        if self.believed is None:
            return Wrapped(self.model) if needs_wrapping else self.model
        with torch.no_grad():
            posterior: Any = self.model.posterior(self.believed)
        expected = posterior.mean  # each member of an ensemble believes its own
        return Conditioned(self.model, self.believed, expected, torch.full_like(expected, BELIEF_NOISE))


def _takes_results(model: Any) -> bool:
    """Whether the model can be conditioned by its own method, and so keeps its class."""
    if isinstance(model, ModelListGP):
        return all(map(_takes_results, model.models))
    return isinstance(model, ExactGP) and not is_ensemble(model)


def _with_results(model: Any, X: Tensor, Y: Tensor) -> Any:
    if isinstance(model, ModelListGP):
        columns = Y.split([part.num_outputs for part in model.models], -1)
        return ModelListGP(*(_with_results(part, X, y) for part, y in zip(model.models, columns, strict=True)))
    if isinstance(model.likelihood, FixedNoiseGaussianLikelihood):
        return model.condition_on_observations(X, Y, noise=torch.full_like(Y, BELIEF_NOISE))
    return model.condition_on_observations(X, Y)
