"""Fitting the default model: which results it sees, and when its hyperparameters are renewed."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from asktell.errors import warn
from asktell.knobs import K
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import Process
from asktell.surrogate.likelihood import Likelihood
from asktell.surrogate.warp import Warped
from asktell.values import Array

MAX_MODELLED = 1000  # results that a model is conditioned on
MAX_FITTED = 256  # results that its hyperparameters are fitted to
REFIT_GROWTH = 0.03
RESTART_GROWTH = 0.4


def subset(merit: Array, size: int) -> Array:
    """The indices of at most `size` results: the best, and as many at even steps through the others."""
    if len(merit) <= size:
        return np.arange(len(merit))
    chosen = np.zeros(len(merit), bool)
    chosen[np.argpartition(-merit, size // 2)[: size // 2]] = True
    others = np.flatnonzero(~chosen)
    chosen[others[np.linspace(0, len(others) - 1, size - size // 2).astype(int)]] = True
    return np.flatnonzero(chosen)


def _descend(likelihood: Likelihood, start: Array, evaluations: int) -> tuple[float, Array]:
    # L-BFGS-B's first step is the gradient itself when all variables are bounded, so clip instead.
    low, high = likelihood.bounds.T

    def loss(theta: Array) -> tuple[float, Array]:
        inside = np.minimum(np.maximum(theta, low), high)
        value, gradient = likelihood(inside)
        return value + (theta - inside) @ (theta - inside), gradient * (theta == inside) + 2 * (theta - inside)

    options = {"maxfun": evaluations, "maxls": 6, "gtol": K.get('gtol',0.1), "ftol": 1e-5}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return result.fun, np.clip(result.x, low, high)


def _renew(likelihood: Likelihood, state: dict[str, Any], revision: int, n: int) -> None:
    runs = []
    if "theta" in state:
        runs.append(_descend(likelihood, np.array(state["theta"]), K.get('warm',8)))
    # A warm start cannot leave its optimum, such as the one that takes noise for short lengthscales.
    if not runs or revision - state["restarted"] >= K.get('restart',RESTART_GROWTH) * n:
        start = likelihood.prior.copy()
        start[-2] = -4
        runs.append(_descend(likelihood, start, K.get('cold',30)))
        state["restarted"] = revision
    good = [run for run in runs if run[0] < 1e9 and np.isfinite(run[1]).all()]
    if not good and not state.get("warned"):
        warn("Fitting the model failed. Its last good settings are used until a fit succeeds.")
        state["warned"] = True
    theta = min(good, key=lambda run: run[0])[1].tolist() if good else state.get("theta", likelihood.prior.tolist())
    state.update(theta=theta, fitted=revision)


def fit(
    frame: Frame, X: Array, y: Array, sem: Array, state: dict[str, Any], revision: int, warped: bool = False
) -> tuple[Process, Warped]:
    """A process, and the rescaled results that it models. `state` carries the warm start between asks."""
    likelihood = Likelihood(frame, X, y, sem, warped)
    if "theta" not in state or revision - state["fitted"] >= K.get('refit',REFIT_GROWTH) * len(X):
        rows = subset(y, K.get('maxfit',MAX_FITTED))
        sample = likelihood if len(rows) == len(X) else Likelihood(frame, X[rows], y[rows], sem[rows], warped)
        _renew(sample, state, revision, len(X))
    hyper, results, variances = likelihood.unpack(np.array(state["theta"]))
    return Process.train(frame, hyper, likelihood.X, frame.tensor(results.z), frame.tensor(variances)), results
