"""How the built-in strategies make their acquisition from the default model and a context."""

import math

import moocore
import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction

from asktell.acquisition.ei import LogExpectedImprovement
from asktell.acquisition.hypervolume import LogHypervolumeImprovement
from asktell.acquisition.lcb import LowerConfidenceBound
from asktell.context import Context
from asktell.surrogate.gp import GaussianProcess


def _hypervolume(model: GaussianProcess, context: Context, beta: float | None = None) -> AcquisitionFunction:
    fitted = model.fitted.cpu().numpy()
    Y = fitted[context.feasible]
    front = Y[moocore.is_nondominated(-Y)]
    # The reference lies beyond the front's worst values, so that its ends are worth extending.
    worst = front.min(0)
    reference = worst - 0.3 * (front.max(0) - worst) - 0.2 * (worst - fitted.min(0)) - 1e-6
    return LogHypervolumeImprovement(model, model.fitted.new_tensor(front), torch.as_tensor(reference), beta)


def expected_improvement(model: GaussianProcess, context: Context, augmented: bool = False) -> AcquisitionFunction:
    if model.num_outputs > 1:
        return _hypervolume(model, context)
    # Improvement counts from the model's estimate of the best result, which a lucky draw hardly moves.
    (process,) = model.processes
    estimates = np.where(context.feasible, process.fitted.cpu().numpy(), -np.inf)
    sem = float(context.sem[estimates.argmax(), 0])
    noise = process.noise if math.isnan(sem) else sem**2
    return LogExpectedImprovement(model, float(estimates.max()), noise=noise * augmented)


def confidence_bound(model: GaussianProcess, context: Context, beta: float | None) -> AcquisitionFunction:
    beta = math.log(len(context.X)) if beta is None else beta
    return _hypervolume(model, context, beta) if model.num_outputs > 1 else LowerConfidenceBound(model, beta)
