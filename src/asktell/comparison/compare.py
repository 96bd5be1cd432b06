"""`compare`: every strategy on every seed."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Any, NamedTuple

import attrs
import numpy as np

from asktell.comparison.result import Comparison
from asktell.comparison.runs import (
    ask_up_to,
    curve,
    new_optimizer,
    objective_values,
    objectives_of,
    run,
    sign_of,
    true_trials,
)
from asktell.context import Strategy
from asktell.errors import InvalidType, InvalidValue
from asktell.insight.front import beyond_the_worst, dominated_volume, reference_point
from asktell.loop.workers import Processes
from asktell.problems import Problem, as_problem
from asktell.space.constraints import Constraint
from asktell.strategies import registry
from asktell.study.directions import Way, result_with
from asktell.values import Array, finite, whole

type Strategies = Sequence[str | Strategy] | Mapping[str, str | Strategy]
RANDOM_STARTS = 2  # as many as the tutorial's protocol on Branin has
OPTIMUM_ROUNDING = 1e-4  # a stated optimum may be off by this share, as when it is quoted to five digits
FLOAT_ROUNDING = 1e-12  # arithmetic may overshoot an optimum of 0 by this share of the largest result


class _Values(NamedTuple):
    """The `objective_values` of one run."""

    observed: Array
    true: Array


def compare(
    problem: Any,
    strategies: Strategies = ("lcb", "ei", "random"),
    *,
    budget: int = 22,
    seeds: int | Iterable[int] = 20,
    batch: int = 1,
    space: Any = None,
    direction: str | Mapping[str, str] | None = None,
    constraints: Sequence[Constraint] = (),
    optimum: float | None = None,
    reference: Mapping[str, float] | None = None,
    noiseless: Callable[..., Any] | None = None,
    first: Sequence[Mapping[str, Any]] | None = None,
    workers: int = 1,
    progress: bool = True,
) -> Comparison:
    """Runs each strategy on the same seeds, from the same starting points.

    Args:
        problem: `"branin"`, a BoTorch test problem, or your own function of the parameters.
        strategies: Names, instances, or a dict of them by label.
        budget: Evaluations per run, starting points included.
        seeds: How many runs per strategy, or the seeds themselves.
        batch: How many trials are asked at a time.
        space: The space of your own function.
        direction: As for `Optimizer`.
        constraints: As for `Optimizer`, beside any that the problem has. With them, its own optimum and
            starting points are dropped.
        optimum: The best possible value or hypervolume, so that regret can be shown.
        reference: With several objectives, the worst outcomes of interest. By default the problem's own, or else
            just beyond the worst results of all runs.
        noiseless: The true function behind your noisy one, by which results are judged.
        first: The starting points. By default (-3, 1) and (2, 10) on Branin, and otherwise two at random.
        workers: How many runs go on at once, in processes of their own if more than one.
        progress: Show a progress bar.
    """
    from asktell.loop.progress_bar import ProgressBar

    stated = {
        "direction": direction,
        "optimum": optimum,
        "reference": reference,
        "noiseless": noiseless,
        "first": first,
    }
    task = _restated(as_problem(problem, space), stated, constraints)
    labelled = _labelled(strategies)
    budget = whole(budget, "budget", least=1)
    batch = whole(batch, "batch", least=1)
    workers = whole(workers, "workers", least=1)
    listed = _listed(seeds)
    for strategy in labelled.values():
        new_optimizer(task, strategy, 0)  # refuses what a strategy does not support, before any time is spent
    objectives = objectives_of(task)
    if len(objectives) == 1 and task.reference is not None:
        raise InvalidValue("reference= is for several objectives. For one, leave it out, or give its optimum=.")
    corner = None if task.reference is None else reference_point(objectives, task.reference)
    if len(objectives) > 1 and task.optimum is not None and corner is None:
        raise InvalidValue("With several objectives, optimum= is a hypervolume, and needs its reference=.")

    labels = [label for _ in listed for label in labelled]
    jobs = [(task, strategy, budget, batch, seed) for seed in listed for strategy in labelled.values()]
    is_checked = optimum is not None or task.noiseless is None  # BoTorch's own optima are often only the best known
    runs: dict[str, list[_Values]] = {label: [] for label in labelled}
    with closing(_run_all(jobs, workers)) as results:
        finished = ProgressBar(results, total=len(jobs), unit="run", disable=not progress)
        for label, values in zip(labels, finished, strict=True):
            if is_checked:
                _check_optimum(task, values.true, objectives, corner)
            runs[label].append(values)

    if len(objectives) == 1:
        (sign,) = map(sign_of, objectives.values())
        curves = {label: sign * np.array([curve(*values, None, budget) for values in runs[label]]) for label in runs}
        return Comparison(task.name, curves, listed, "maximize" if sign > 0 else "minimize", task.optimum)
    if corner is None:
        corner = beyond_the_worst(np.vstack([values.true for label in runs for values in runs[label]]))
    curves = {label: np.array([curve(*values, corner, budget) for values in runs[label]]) for label in runs}
    used = {name: float(result_with(way, value)) for (name, way), value in zip(objectives.items(), corner, strict=True)}
    return Comparison(task.name, curves, listed, "maximize", task.optimum, used)


def _restated(problem: Problem, stated: dict[str, Any], constraints: Sequence[Constraint]) -> Problem:
    """The problem with what the caller has said of it, and without what that has made untrue."""
    if stated["noiseless"] is not None and not callable(stated["noiseless"]):
        raise InvalidType("noiseless must be the true function, which takes the same parameters as the noisy one.")
    if stated["optimum"] is not None:
        finite(stated["optimum"], "optimum")
    if isinstance(stated["first"], Mapping):
        raise InvalidType("first must be a list of points, even of one: write first=[{...}].")
    changes = {name: value for name, value in stated.items() if value is not None}
    if isinstance(stated["direction"], Way) and isinstance(problem.direction, Mapping):
        changes["direction"] = dict.fromkeys(problem.direction, stated["direction"])
    added = list(constraints) if isinstance(constraints, Iterable) else [constraints]
    if added:
        changes.setdefault("first", None)  # the problem's own may be ruled out
    restated = attrs.evolve(problem, **changes, constraints=[*problem.constraints, *added])
    is_turned = list(objectives_of(restated).values()) != list(objectives_of(problem).values())
    if is_turned or added or "reference" in changes:
        return attrs.evolve(restated, optimum=stated["optimum"])
    return restated


def _labelled(strategies: Strategies) -> dict[str, Strategy]:
    is_list = isinstance(strategies, Iterable) and not isinstance(strategies, str | Mapping)
    pairs: list[tuple[str, Any]] = []
    for item in strategies if is_list else [strategies]:
        if isinstance(item, Mapping):
            pairs += item.items()
        else:
            pairs.append((item if isinstance(item, str) else repr(item), item))
    if not pairs or len(dict(pairs)) < len(pairs):
        raise InvalidValue("Give at least one strategy, each once. Label variants: {'bold': LCB(beta=4)}.")
    return {label: registry.resolve(strategy) for label, strategy in pairs}


def _listed(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        seeds = range(whole(seeds, "seeds"))
    listed = [whole(seed, "A seed") for seed in seeds]
    if not listed:
        raise InvalidValue("compare needs at least one seed.")
    if len(set(listed)) < len(listed):
        raise InvalidValue("Give each seed once. A repeated run would make the intervals too narrow.")
    return listed


def _starting_points(problem: Problem, budget: int, seed: int) -> list[dict[str, Any]]:
    """The same for every strategy: whatever the problem leaves open is drawn from the seed."""
    drawer = new_optimizer(problem, "random", seed)
    if problem.first is None:
        starts = ask_up_to(drawer, RANDOM_STARTS)
    else:
        starts = [drawer.ask(fixed=point) for point in list(problem.first)[:budget]]
    return [trial.params for trial in starts]


def _run_one(problem: Problem, strategy: Strategy, budget: int, batch: int, seed: int) -> _Values:
    problem = attrs.evolve(problem, first=_starting_points(problem, budget, seed))
    trials = run(problem, new_optimizer(problem, strategy, seed), budget, batch, seed)
    objectives = objectives_of(problem)
    return _Values(objective_values(trials, objectives), objective_values(true_trials(problem, trials), objectives))


def _run_all(jobs: Sequence[tuple[Any, ...]], workers: int) -> Generator[_Values]:
    """The jobs' results, in order."""
    if workers == 1:
        yield from (_run_one(*job) for job in jobs)
        return
    processes = Processes()
    futures: deque[Future[_Values]] = deque()
    try:
        for job in jobs:
            busy = [future for future in futures if not future.done()]
            if len(busy) == workers:
                wait(busy, return_when=FIRST_COMPLETED)
            futures.append(processes.submit(_run_one, *job))
            while futures and futures[0].done():
                yield futures.popleft().result()
        yield from (future.result() for future in futures)
    finally:
        processes.shutdown()


def _check_optimum(problem: Problem, true: Array, objectives: Mapping[str, Way], corner: Array | None) -> None:
    """Refuses to report a regret below zero."""
    feasible = true[np.isfinite(true).all(1)]
    if problem.optimum is None or not len(feasible):
        return
    sign = sign_of(*objectives.values()) if len(objectives) == 1 else 1
    best = feasible.max() if corner is None else dominated_volume(feasible, corner)
    slack = OPTIMUM_ROUNDING * abs(problem.optimum) + FLOAT_ROUNDING * np.abs(feasible).max()
    if best - sign * problem.optimum <= slack:
        return
    remedy = "Correct optimum=."
    if problem.noiseless is None:
        remedy = "If the function is noisy, pass the true one as noiseless=. Otherwise correct optimum=."
    raise InvalidValue(f"A run reached {sign * best:.6g}, which is beyond the optimum {problem.optimum:.6g}. {remedy}")
