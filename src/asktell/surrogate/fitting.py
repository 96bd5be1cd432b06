"""Fitting a Gaussian process: when its hyperparameters are renewed, and how."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from asktell.errors import warn
from asktell.surrogate.gp import GaussianProcess
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.likelihood import Assumptions, NegativeLogPosterior
from asktell.surrogate.training import subset
from asktell.values import Array

MAX_FITTED = 256  # results that hyperparameters are fitted to; more would hardly move them
REFIT_GROWTH = 0.03  # they are renewed once the results have grown by this share
RESTART_GROWTH = 0.4  # and at this share a fit also starts afresh, as a warm start cannot leave its optimum
RESTART_RESULTS = 8  # but not before this many new results
WARM_STEPS = 3  # one more result moves the optimum little
FRESH_STEPS = 15
FIRST_DAMPING = 0.1  # small beside the prior's precision
LONGEST_STEP = 2  # in any log hyperparameter
WORTHWHILE_GAIN = 0.2  # in log posterior; a smaller one changes no suggestion
SAFE_GAIN = 1  # a step that promises less, and changes no log by 1, is taken unchecked


class _Optimum(NamedTuple):
    loss: float
    theta: Array


def _minimize(function: NegativeLogPosterior, theta: Array, steps: int) -> _Optimum:
    """Levenberg-Marquardt: damped Newton steps, until one promises too little to matter."""
    loss = function(theta)
    damping = FIRST_DAMPING
    for _ in range(steps):
        step = -np.linalg.solve(loss.hessian + damping * np.eye(len(theta)), loss.gradient)
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        moved = np.clip(theta + step, *function.prior.bounds.T)
        promise = loss.gradient @ (theta - moved)
        if not promise > WORTHWHILE_GAIN:
            break
        if promise < SAFE_GAIN and np.abs(step).max() < 1:
            return _Optimum(loss.value, moved)
        attempt = function(moved)
        if attempt.value < loss.value:
            theta = moved
            loss = attempt
            damping /= 3
        else:
            halving = 2 * -(loss.gradient @ step) / (step @ step)  # the damping at which the step would be half
            damping = max(5 * damping, halving)
    return _Optimum(loss.value, theta)


def _recall(function: NegativeLogPosterior, saved: dict[str, list[float]]) -> Array:
    """Theta from its parts by name. A part that is new to the model starts at its prior."""
    theta = function.prior.mean.copy()
    for name, place in function.places.items():
        if len(saved.get(name, ())) == len(theta[place]):
            theta[place] = saved.get(name, ())
    return theta


@attrs.frozen(eq=False)
class Fitter:
    """Fits the processes of one ask.

    Attributes:
        memory: The strategy's, which carries each process's hyperparameters from ask to ask.
        revision: The study's, which tells how many results they have not seen.
    """

    memory: dict[str, Any]
    revision: int

    def fit(
        self, name: str, inputs: InputTransform, X: Array, y: Array, sem: Array, assumptions: Assumptions
    ) -> GaussianProcess:
        """The process for results y (n) at X (n x dim), with known standard errors or NaN."""
        whole = NegativeLogPosterior(inputs, X, y, sem, assumptions)
        state = self.memory.setdefault("fits", {}).setdefault(name, {})
        if not state or self.revision - state["fitted"] >= REFIT_GROWTH * len(X):
            rows = subset(y, MAX_FITTED)
            is_whole = len(rows) == len(X)
            sample = whole if is_whole else NegativeLogPosterior(inputs, X[rows], y[rows], sem[rows], assumptions)
            self._renew(state, sample, len(X))
        hyperparameters = whole.unpack(_recall(whole, state["theta"]))
        # Uncertainty is greatest at the ends of ranges, and would draw the search there. Levels have no ends.
        pessimism = assumptions.pessimism * float(np.mean(~inputs.coarse))
        return GaussianProcess.train(inputs, whole.features, hyperparameters, pessimism)

    def loss(self, name: str) -> float:
        """The negative log posterior of that process's last fit."""
        return self.memory["fits"][name].get("loss", np.inf)

    def _renew(self, state: dict[str, Any], function: NegativeLogPosterior, results: int) -> None:
        theta = _recall(function, state.get("theta", {}))
        optima = [_minimize(function, theta, WARM_STEPS)] if state else []
        if not state or self.revision - state["restarted"] >= max(RESTART_GROWTH * results, RESTART_RESULTS):
            optima.append(_minimize(function, function.fresh_start(), FRESH_STEPS))
            state["restarted"] = self.revision
        if good := [optimum for optimum in optima if np.isfinite(optimum.loss)]:
            state["loss"], theta = min(good, key=lambda optimum: optimum.loss)
        elif not self.memory.get("fit failed"):
            warn("Fitting the model failed. Its last good settings are used until a fit succeeds.")
            self.memory["fit failed"] = True
        state["theta"] = {name: theta[place].tolist() for name, place in function.places.items()}
        state["fitted"] = self.revision
