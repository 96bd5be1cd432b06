"""A user's BoTorch acquisition function as a score."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import torch
from botorch.acquisition import AnalyticAcquisitionFunction, OneShotAcquisitionFunction
from botorch.optim import optimize_acqf
from torch import Tensor

from asktell.acquisition.score import Score
from asktell.context import Context
from asktell.context.model_context import ModelContext
from asktell.errors import AsktellError, InvalidType, InvalidValue, StrategyError
from asktell.surrogate.base import Surrogate
from asktell.values import Array

CHUNK = 64  # points scored at once: one that fantasizes needs memory for a model per point
ONE_SHOT_RESTARTS = 4  # of BoTorch's optimizer, whose best point our own search then refines
ONE_SHOT_SAMPLES = 64  # from which the restarts are picked; each needs a model per fantasy
ONE_SHOT_ITERATIONS = 50  # the answers to the fantasies need only be near their best


@attrs.frozen(eq=False)
class UserAcquisition:
    """An `Acquisition` that calls `make(model, context)`."""

    make: Callable[[Any, ModelContext], Any]
    context: Context
    maximize: bool
    device: str

    def __call__(self, surrogate: Surrogate, unbelieved: Array) -> Score:
        context = ModelContext.of(self.context, surrogate.observations, self.device)
        function = self.make(surrogate.botorch(), context)
        self._check(function)
        if len(unbelieved) and not isinstance(function, AnalyticAcquisitionFunction):
            function.set_X_pending(torch.as_tensor(unbelieved, device=self.device))
        hints = None
        fantasies = context.bounds[:0]
        if isinstance(function, OneShotAcquisitionFunction):
            best, fantasies = _solve_one_shot(function, context).tensor_split([1])
            hints = best.numpy(force=True)

        def score(X: Tensor) -> Tensor:
            batches = torch.cat([X[:, None], fantasies.expand(len(X), -1, -1)], 1)
            return torch.cat([function(chunk).reshape(len(chunk)) for chunk in batches.split(CHUNK)])

        return Score(score, getattr(function, "_log", False), hints)

    def _check(self, function: Any) -> None:
        if not callable(function):
            raise InvalidType(f"acquisition= must return a BoTorch acquisition function, not {function!r}.")
        if bool(getattr(function, "maximize", self.maximize)) != self.maximize:
            raise InvalidValue(
                f"{type(function).__name__} has maximize={not self.maximize}, but Bayes has "
                f"maximize={self.maximize}, so it would search the wrong way. Make the two agree."
            )

    def rehearse(self, surrogate: Surrogate) -> None:
        """Tries what later asks will need, with and without a pending point, so that none of them is refused."""
        space = self.context.space
        pending, points = np.split(space.snap(np.random.default_rng(0).random((3, space.dim))), [1])
        X = torch.as_tensor(points, device=self.device).requires_grad_()
        model = type(getattr(surrogate, "model", None) or surrogate.botorch()).__name__
        situation = ""
        try:
            self(surrogate, pending[:0]).function(X)
            situation = " once a point is pending"
            with torch.no_grad():
                believer = surrogate.believing(torch.as_tensor(pending, device=self.device), np.ones(1, bool))
            self(believer or surrogate, pending[:0] if believer else pending).function(X)
        except AsktellError:
            raise
        except Exception as error:
            raise StrategyError(
                f"This acquisition cannot work with the model {model}{situation}: {type(error).__name__}: {error}\n"
                "Mend the function passed as acquisition=, or pair it with a model that has what it needs. "
                "SingleTaskGP suits most of BoTorch's; with several objectives, the acquisition must take several."
            ) from error


def _solve_one_shot(function: OneShotAcquisitionFunction, context: ModelContext) -> Tensor:
    """The best point, and then the best answer to each fantasy, by BoTorch's optimizer ((1 + fantasies) x dim).

    With those answers held, it is an ordinary function of one point, which can be searched under every constraint.
    """
    solution, _ = optimize_acqf(
        function,
        context.bounds,
        q=1,
        num_restarts=ONE_SHOT_RESTARTS,
        raw_samples=ONE_SHOT_SAMPLES,
        options={"maxiter": ONE_SHOT_ITERATIONS, "num_inner_restarts": 2, "raw_inner_samples": ONE_SHOT_SAMPLES},
        return_full_tree=True,
        retry_on_optimization_warning=False,
    )
    return solution.detach()
