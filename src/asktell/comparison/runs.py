"""One optimizer on one problem: the loop, and the curve of how well it has done."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from asktell.context import Strategy
from asktell.errors import EvaluationError, SpaceExhausted, warn
from asktell.insight.front import dominated_volume, is_nondominated
from asktell.loop.diagnosis import SHORTEST_STREAK
from asktell.optimizer import Optimizer
from asktell.problems import Problem
from asktell.study.directions import Way, merit
from asktell.study.trial import Trial
from asktell.values import Array


def new_optimizer(problem: Problem, strategy: str | Strategy, seed: int) -> Optimizer:
    """One for this problem."""
    options = {"direction": problem.direction, "constraints": problem.constraints}
    return Optimizer(problem.space, strategy=strategy, seed=seed, **options)


def objectives_of(problem: Problem) -> dict[str, Way]:
    """The direction of each."""
    return new_optimizer(problem, "random", 0).objectives


def sign_of(way: Way) -> float:
    """The factor that makes a comparison's measure higher where better. That of a `Target` is the distance from it."""
    return 1.0 if way == "maximize" else -1.0


def ask_up_to(optimizer: Optimizer, n: int) -> list[Trial]:
    """`n` trials, or as many as a finite space has left."""
    for count in range(n, 0, -1):
        try:
            return optimizer.ask(count)
        except SpaceExhausted:
            continue
    return []


def _measure(problem: Problem, params: Mapping[str, Any], rng: np.random.Generator) -> Any:
    result = problem.f(**params)
    if not problem.noise or result is None:
        return result
    outcomes = result if isinstance(result, Mapping) else {"value": result}
    return {name: value + problem.noise.get(name, 0) * rng.standard_normal() for name, value in outcomes.items()}


def run(problem: Problem, optimizer: Optimizer, budget: int, batch: int, seed: int) -> list[Trial]:
    """The problem's starting points, and then `batch` trials at a time. An exception fails its trial."""
    rng = np.random.default_rng([seed % 2**64, 1])  # a stream apart from any that a strategy draws from the seed
    finished: list[Trial] = []
    errors: list[Exception] = []
    asked = [optimizer.ask(fixed=point) for point in list(problem.first or ())[:budget]]
    while asked := asked or ask_up_to(optimizer, min(batch, budget - len(finished))):
        trial = asked.pop(0)
        try:
            result = _measure(problem, trial.params, rng)
        except Exception as error:
            errors.append(error)
            finished.append(optimizer.fail(trial, f"{type(error).__name__}: {error}"))
        else:
            finished.append(optimizer.tell(trial, result))
        if len(errors) == len(finished) == min(SHORTEST_STREAK, budget):
            message = f"The first {len(errors)} evaluations all failed. {finished[0].reason}"
            raise EvaluationError(message) from errors[0]
    if errors:
        warn(f"The function raised {type(errors[0]).__name__} at some points, whose trials count as failed.")
    return finished


def true_trials(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """The trials as they would be without noise."""
    if problem.noiseless is None:
        return list(trials)
    judge = new_optimizer(problem, "random", 0)
    return [judge.tell(t.params, problem.noiseless(**t.params)) if t.feasible else t for t in trials]


def objective_values(trials: Sequence[Trial], objectives: Mapping[str, Way]) -> Array:
    """trials x objectives, with higher as better; NaN where a trial is not feasible."""
    values = np.full((len(trials), len(objectives)), np.nan)
    for row, trial in enumerate(trials):
        if trial.feasible:
            values[row] = [merit(way, trial.outcomes[name]) for name, way in objectives.items()]
    return values


def curve(observed: Array, true: Array, reference: Array | None, budget: int) -> Array:
    """After each evaluation, the true worth of the trials that look best, given the `objective_values` of both.

    That is the value, with higher as better, or NaN while there is none; with a reference point, the hypervolume.
    """
    worth = np.full(budget, np.nan if reference is None else 0.0)
    front = np.empty(0, int)
    for row in np.flatnonzero(np.isfinite(observed).all(1)):
        rivals = np.append(front, row)
        front = rivals[is_nondominated(observed[rivals])]
        if front[-1] != row:
            continue
        if reference is None:
            worth[row:] = true[front[0], 0]
        else:
            worth[row:] = dominated_volume(true[front][np.isfinite(true[front]).all(1)], reference)
    return worth
