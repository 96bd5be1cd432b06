"""Textbook Bayesian optimization: fit a model, and maximize an acquisition function over the whole space.

Models are imported where they are first used, so that opening a study and telling it results load no torch.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs

from asktell.context import Context
from asktell.context.model_context import ModelContext, surrogate_keywords
from asktell.errors import InvalidType, InvalidValue
from asktell.strategies.design import design_then
from asktell.strategies.options import EVERYTHING, usable_device
from asktell.values import Array, finite

if TYPE_CHECKING:
    from asktell.search.pipeline import Recipe
    from asktell.surrogate.likelihood import Assumptions


def _assumptions(smooth: bool, maximize: bool = True) -> Assumptions:
    from asktell.surrogate.kernels import Gaussian, Matern, Trend
    from asktell.surrogate.likelihood import Assumptions

    return Assumptions((Gaussian if smooth else Matern, Trend), pessimism=1 if maximize else -1)


def _global_steps(context: Context, n: int, recipe: Recipe) -> Array:
    from asktell.search.pipeline import open_pipeline

    with open_pipeline(context, recipe) as pipeline:
        return pipeline.batch(n)


@attrs.frozen
class Bayes:
    """Maximizes any BoTorch acquisition function over any BoTorch model.

    Attributes:
        acquisition: `(model, context) -> AcquisitionFunction`, given a `ModelContext`.
        surrogate: `(X, Y) -> Model`, given float64 tensors; and a `ModelContext`, if it has a parameter called
            `context`. By default, the built-in Gaussian process.
        maximize: False hands both of them data in which lower is better.
        device: Where the models run, such as `"cuda"`.
        smooth: Gives the built-in process a Gaussian kernel in place of Matern-5/2.
    """

    acquisition: Callable[[Any, ModelContext], Any]
    surrogate: Callable[..., Any] | None = None
    maximize: bool = True
    device: str = attrs.field(default="cpu", converter=usable_device)
    smooth: bool = False

    supports = EVERYTHING

    def __attrs_post_init__(self) -> None:
        if not callable(self.acquisition) or isinstance(self.acquisition, type):
            raise InvalidType("acquisition must be a function, like lambda model, context: MyAcquisition(model).")
        if self.surrogate is None:
            return
        try:
            surrogate_keywords(self.surrogate, None)
        except TypeError:
            raise InvalidType("surrogate must be a function of (X, Y), or of (X, Y, context) by that name.") from None

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points."""
        return design_then(self._from_model, context, n, self.device, every_objective=True)

    def _from_model(self, context: Context, n: int) -> Array:
        from asktell.acquisition.botorch.user import UserAcquisition
        from asktell.search.pipeline import Recipe, open_pipeline
        from asktell.surrogate.isolation import seeded

        acquisition = UserAcquisition(self.acquisition, context, self.maximize, self.device)
        assumptions = _assumptions(self.smooth, self.maximize)
        recipe = Recipe(acquisition, assumptions, self.device, self.surrogate, self.maximize, for_user=True)
        with seeded(int(context.rng.integers(2**63)), self.device), open_pipeline(context, recipe) as pipeline:
            if "rehearsed" not in context.cache:
                surrogate = pipeline.surrogate
                with seeded(0, self.device):  # the points must not depend on whether there was a rehearsal
                    acquisition.rehearse(surrogate)
                context.cache["rehearsed"] = True
            return pipeline.batch(n)


@attrs.frozen
class EI:
    """Expected improvement; with several objectives, of the hypervolume."""

    device: str = attrs.field(default="cpu", converter=usable_device)

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points."""
        return design_then(self._from_model, context, n, self.device)

    def _from_model(self, context: Context, n: int) -> Array:
        from asktell.acquisition.builtin import expected_improvement
        from asktell.search.pipeline import Recipe

        return _global_steps(context, n, Recipe(expected_improvement, _assumptions(smooth=False), self.device))


def _beta(beta: float | None) -> float | None:
    if beta is not None and finite(beta, "beta") < 0:
        raise InvalidValue(f"beta cannot be negative, but is {beta}. Use direction= to change direction.")
    return None if beta is None else float(beta)


@attrs.frozen
class LCB:
    """The confidence bound `mu - beta * sigma` (`+` when maximizing). `beta` defaults to ln(observations).

    With several objectives it seeks the point whose optimistic outcomes would add the most hypervolume.
    """

    beta: float | None = attrs.field(default=None, converter=_beta)
    device: str = attrs.field(default="cpu", converter=usable_device)

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        """The next `n` points."""
        return design_then(self._from_model, context, n, self.device)

    def _from_model(self, context: Context, n: int) -> Array:
        from asktell.acquisition.builtin import confidence_bound
        from asktell.search.pipeline import Recipe
        from asktell.surrogate.outputs import LogWarp

        # The bound explores by its nature. A smoother model, of results whose bad tail is tamed, lets it settle sooner.
        assumptions = attrs.evolve(_assumptions(smooth=True), warp=LogWarp)
        recipe = Recipe(partial(confidence_bound, beta=self.beta), assumptions, self.device)
        return _global_steps(context, n, recipe)
