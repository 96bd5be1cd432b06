"""Fitting the default model: which results it sees, and when its hyperparameters are renewed."""

from typing import Any

import numpy as np

from asktell.errors import warn
from asktell.surrogate.frame import Frame
from asktell.surrogate.gp import Process
from asktell.surrogate.likelihood import NOISE, Assumptions, Likelihood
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


def _descend(likelihood: Likelihood, theta: Array, evaluations: int) -> tuple[float, Array]:
    """Damped Newton steps, until one promises too little to matter."""
    (loss, gradient, hessian), damping = likelihood(theta), 0.1
    for _ in range(evaluations):
        step = -np.linalg.solve(hessian + damping * np.eye(len(theta)), gradient)
        step /= max(1, np.abs(step).max() / 2)
        moved = np.clip(theta + step, *likelihood.bounds.T)
        promise = gradient @ (theta - moved)
        if not promise > 0.2:
            break
        if promise < 1 and np.abs(step).max() < 1:  # too short a step to be worth checking
            return loss, moved
        attempt = likelihood(moved)
        if attempt[0] < loss:
            theta, (loss, gradient, hessian), damping = moved, attempt, damping / 3
        else:
            damping = max(5 * damping, 2 * -(gradient @ step) / (step @ step))
    return loss, theta


def _renew(likelihood: Likelihood, state: dict[str, Any], revision: int, n: int) -> bool:
    """Updates the hyperparameters in `state`, and says whether that worked."""
    runs = []
    if "theta" in state:
        runs.append(_descend(likelihood, np.array(state["theta"]), evaluations=3))
    # A warm start cannot leave its optimum, such as the one that takes noise for short lengthscales.
    if not runs or revision - state["restarted"] >= max(RESTART_GROWTH * n, 8):
        start = likelihood.prior.copy()
        start[NOISE] = -4
        runs.append(_descend(likelihood, start, evaluations=15))
        state["restarted"] = revision
    good = [run for run in runs if np.isfinite(run[0])]
    theta = min(good, key=lambda run: run[0])[1].tolist() if good else state.get("theta", likelihood.prior.tolist())
    state.update(theta=theta, fitted=revision)
    return bool(good)


def fit(
    frame: Frame, X: Array, y: Array, sem: Array, memory: dict[str, Any], key: str, revision: int, assume: Assumptions
) -> tuple[Process, Warped]:
    """A process, and the rescaled results that it models. `memory[key]` carries the warm start between asks."""
    likelihood, state = Likelihood(frame, X, y, sem, assume), memory.setdefault(key, {})
    if not state or revision - state["fitted"] >= REFIT_GROWTH * len(X):
        rows = subset(y, MAX_FITTED)
        sample = likelihood if len(rows) == len(X) else Likelihood(frame, X[rows], y[rows], sem[rows], assume)
        if not _renew(sample, state, revision, len(X)) and not memory.get("fit failed"):
            warn("Fitting the model failed. Its last good settings are used until a fit succeeds.")
            memory["fit failed"] = True
    hyper, results, variances = likelihood.unpack(np.array(state["theta"]))
    # Uncertainty is greatest at the ends of ranges, and would draw the search there. Levels have no ends.
    pessimism = assume.pessimism * float(np.mean(~frame.coarse))
    z, noise = frame.tensor(results.z), frame.tensor(variances)
    return Process.train(frame, hyper, likelihood.X, z, noise, pessimism), results
