"""The acquisitions of the built-in strategies, on the built-in surrogate, which believes every pending point."""

import math

import numpy as np
from torch import Tensor

from asktell.acquisition.improvement import log_gain, optimistic
from asktell.acquisition.score import Score
from asktell.surrogate.builtin import IndependentProcesses
from asktell.values import Array

# The reference point lies beyond the front's worst values, so that its ends are worth extending:
FRONT_MARGIN = 0.3  # by this share of the front's extent,
RESULTS_MARGIN = 0.2  # this share of the way on to the worst result,
LEAST_MARGIN = 1e-6  # and a little, for a front of one point
TARGET_AMBITION = 0.1  # only a result within this share of the best distance counts, so the search aims to hit


def _hypervolume(surrogate: IndependentProcesses, beta: float | None = None) -> Score:
    import moocore

    from asktell.acquisition.hypervolume import HypervolumeGain

    fitted = surrogate.fitted
    feasible = fitted[surrogate.observations.feasible]
    front = feasible[moocore.is_nondominated(-feasible)]
    nadir = front.min(0)
    reference = nadir - FRONT_MARGIN * (front.max(0) - nadir) - RESULTS_MARGIN * (nadir - fitted.min(0)) - LEAST_MARGIN
    gain = HypervolumeGain(front, reference, surrogate.targets, beta, surrogate.processes[0].inputs.device)
    return Score(lambda X: gain(*surrogate.marginals(X)), is_log=True)


def expected_improvement(surrogate: IndependentProcesses, unbelieved: Array, augmented: bool = False) -> Score:
    """Over the model's estimate of the best result, which a lucky draw hardly moves; or of the hypervolume."""
    if len(surrogate.processes) > 1:
        return _hypervolume(surrogate)
    (process,) = surrogate.processes
    estimates = np.where(surrogate.observations.feasible, surrogate.fitted[:, 0], -np.inf)
    best = float(estimates.max())
    (target,) = surrogate.targets
    level = best if target is None else TARGET_AMBITION * best
    sem = float(surrogate.observations.sem[estimates.argmax(), 0])
    noise = process.noise if math.isnan(sem) else sem**2

    def function(X: Tensor) -> Tensor:
        mean, sigma = process.marginals(X)
        return log_gain(mean, sigma, level, target, noise if augmented else 0)

    return Score(function, is_log=True)


def confidence_bound(surrogate: IndependentProcesses, unbelieved: Array, beta: float | None) -> Score:
    """`mu + beta * sigma`, or the hypervolume that it would add. By default, beta = ln(observations)."""
    weight = math.log(len(surrogate.observations)) if beta is None else beta
    if len(surrogate.processes) > 1:
        return _hypervolume(surrogate, weight)

    def function(X: Tensor) -> Tensor:
        mean, sigma = surrogate.processes[0].marginals(X)
        return optimistic(mean, sigma, weight, surrogate.targets[0])

    return Score(function, is_log=False)
