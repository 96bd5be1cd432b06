"""Textbook Bayesian optimization: fit a model, and maximize an acquisition function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs

from asktell.context import Context
from asktell.errors import InvalidType, InvalidValue
from asktell.strategies.design import design_then
from asktell.strategies.sampling import EVERYTHING
from asktell.values import Array, finite


def usable_device(device: str) -> str:
    if device != "cpu":
        from asktell.surrogate.isolation import check_device

        check_device(device)
    return str(device)


@attrs.frozen
class Bayes:
    """Maximizes any BoTorch acquisition function over any BoTorch model.

    Attributes:
        acquisition: `(model, context) -> AcquisitionFunction`. In that context `X` and `Y` are what the
            model has seen: `Y` is standardized, and pending points appear with the result expected of them.
        surrogate: `(X, Y) -> Model`, given float64 tensors. By default, the built-in Gaussian process.
        maximize: False hands both of them data in which lower is better.
        device: Where the models run, such as `"cuda"`.
        smooth: Gives the built-in process a Gaussian kernel in place of Matern-5/2.
    """

    acquisition: Callable[[Any, Context], Any]
    surrogate: Callable[[Any, Any], Any] | None = None
    maximize: bool = True
    device: str = attrs.field(default="cpu", converter=usable_device)
    smooth: bool = False

    supports = EVERYTHING

    def __attrs_post_init__(self) -> None:
        if not callable(self.acquisition) or isinstance(self.acquisition, type):
            raise InvalidType("acquisition must be a function, like lambda model, context: MyAcquisition(model).")
        if self.surrogate is not None and not callable(self.surrogate):
            raise InvalidType("surrogate must be a function, like lambda X, Y: fitted_model(X, Y).")

    def propose(self, context: Context, n: int) -> Array:
        return design_then(self._from_model, context, n)

    def _from_model(self, context: Context, n: int) -> Array:
        from asktell.search.batch import bayes_batch

        return bayes_batch(context, n, self.acquisition, self.surrogate, self.maximize, self.smooth, self.device)


def _beta(beta: float | None) -> float | None:
    if beta is not None and finite(beta, "beta") < 0:
        raise InvalidValue(f"beta cannot be negative, but is {beta}. Use direction= to change direction.")
    return None if beta is None else float(beta)


def _preset(name: str, model: Any, context: Context, **options: Any) -> Any:
    from asktell.acquisition import presets

    return getattr(presets, name)(model, context, **options)


@attrs.frozen
class EI:
    """Expected improvement; with several objectives, of the hypervolume."""

    device: str = attrs.field(default="cpu", converter=usable_device)

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        return Bayes(partial(_preset, "expected_improvement"), device=self.device).propose(context, n)


@attrs.frozen
class LCB:
    """The confidence bound `mu - beta * sigma` (`+` when maximizing). `beta` defaults to ln(observations).

    With several objectives it seeks the point whose optimistic outcomes would add the most hypervolume.
    """

    beta: float | None = attrs.field(default=None, converter=_beta)
    device: str = attrs.field(default="cpu", converter=usable_device)

    supports = EVERYTHING

    def propose(self, context: Context, n: int) -> Array:
        # The bound explores by its nature, and a smoother model lets it settle sooner.
        acquisition = partial(_preset, "confidence_bound", beta=self.beta)
        return Bayes(acquisition, device=self.device, smooth=True).propose(context, n)
