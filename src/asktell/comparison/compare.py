"""`compare`: every strategy on every seed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from asktell.comparison.result import Comparison
from asktell.comparison.runs import curve, new_optimizer, objective_values, run, signs_of, true_trials
from asktell.context import Strategy
from asktell.errors import InvalidType, InvalidValue
from asktell.insight.front import dominated_volume, reference_point
from asktell.problems import Problem, as_problem
from asktell.space.constraints import Constraint
from asktell.strategies import registry
from asktell.values import Array, finite, whole

Strategies = Sequence[str | Strategy] | Mapping[str, str | Strategy]
RANDOM_STARTS = 2  # as many as the tutorial's protocol on Branin has
OPTIMUM_ROUNDING = 1e-4  # a stated optimum may be off by this share, as when it is quoted to five digits
REFERENCE_MARGIN = 0.1  # an inferred reference point lies this share of the results' range beyond the worst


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
        constraints: As for `Optimizer`, beside any that the problem has.
        optimum: The best possible value or hypervolume, so that regret can be shown.
        reference: With several objectives, the worst outcomes of interest. By default the problem's own, or else
            just beyond the worst results of all runs.
        noiseless: The true function behind your noisy one, by which results are judged.
        first: The starting points. By default (-3, 1) and (2, 10) on Branin, and otherwise two at random.
        workers: How many runs go on at once, in processes of their own if more than one.
        progress: Show a progress bar.
    """
    from tqdm.auto import tqdm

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
    listed = [whole(seed, "A seed") for seed in seeds] if isinstance(seeds, Iterable) else range(whole(seeds, "seeds"))
    if not listed:
        raise InvalidValue("compare needs at least one seed.")
    for strategy in labelled.values():
        new_optimizer(task, strategy, 0)  # refuses what a strategy does not support, before any time is spent
    signs = signs_of(task)
    corner = None if task.reference is None else reference_point(signs, task.reference)
    if len(signs) > 1 and task.optimum is not None and corner is None:
        raise InvalidValue("With several objectives, optimum= is a hypervolume, and needs its reference=.")

    labels = [label for _ in listed for label in labelled]
    jobs = [(task, strategy, budget, batch, seed) for seed in listed for strategy in labelled.values()]
    finished = tqdm(
        _run_all(jobs, whole(workers, "workers", least=1)), total=len(jobs), unit="run", disable=not progress
    )
    runs: dict[str, list[_Values]] = {label: [] for label in labelled}
    for label, values in zip(labels, finished, strict=True):
        if task.noiseless is None and task.optimum is not None:
            _check_optimum(task.optimum, values.observed, signs, corner)
        runs[label].append(values)

    if len(signs) == 1:
        (sign,) = signs.values()
        curves = {label: sign * np.array([curve(*values, None, budget) for values in runs[label]]) for label in runs}
        return Comparison(task.name, curves, list(listed), "maximize" if sign > 0 else "minimize", task.optimum)
    if corner is None:
        corner = _beyond_the_worst(np.vstack([values.true for label in runs for values in runs[label]]))
    curves = {label: np.array([curve(*values, corner, budget) for values in runs[label]]) for label in runs}
    used = {name: float(sign * value) for (name, sign), value in zip(signs.items(), corner, strict=True)}
    return Comparison(task.name, curves, list(listed), "maximize", task.optimum, used)


def _restated(problem: Problem, stated: dict[str, Any], constraints: Sequence[Constraint]) -> Problem:
    """The problem with what the caller has said of it."""
    if stated["noiseless"] is not None and not callable(stated["noiseless"]):
        raise InvalidType("noiseless must be the true function, which takes the same parameters as the noisy one.")
    if stated["optimum"] is not None:
        finite(stated["optimum"], "optimum")
    if isinstance(stated["direction"], str) and isinstance(problem.direction, Mapping):
        stated["direction"] = dict.fromkeys(problem.direction, stated["direction"])
    added = list(constraints) if isinstance(constraints, Iterable) else [constraints]
    changes = {name: value for name, value in stated.items() if value is not None}
    restated = attrs.evolve(problem, **changes, constraints=[*problem.constraints, *added])
    is_other = list(signs_of(restated).values()) != list(signs_of(problem).values()) or stated["reference"] is not None
    return attrs.evolve(restated, optimum=stated["optimum"]) if is_other else restated


def _labelled(strategies: Strategies) -> dict[str, Strategy]:
    pairs: list[tuple[str, Any]] = []
    for item in [strategies] if isinstance(strategies, str | Mapping) else strategies:
        pairs += item.items() if isinstance(item, Mapping) else [(item if isinstance(item, str) else repr(item), item)]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise InvalidValue("Give at least one strategy, each once. Label variants: {'bold': LCB(beta=4)}.")
    return {label: registry.resolve(strategy) for label, strategy in pairs}


def _run_one(problem: Problem, strategy: Strategy, budget: int, batch: int, seed: int) -> _Values:
    if problem.first is None:
        starts = new_optimizer(problem, "random", seed).ask(RANDOM_STARTS)
        problem = attrs.evolve(problem, first=[trial.params for trial in starts])
    trials = run(problem, new_optimizer(problem, strategy, seed), budget, batch, seed)
    signs = signs_of(problem)
    return _Values(objective_values(trials, signs), objective_values(true_trials(problem, trials), signs))


def _run_all(jobs: Sequence[tuple[Any, ...]], workers: int) -> Iterator[_Values]:
    if workers == 1:
        yield from (_run_one(*job) for job in jobs)
        return
    import loky

    executor = loky.ProcessPoolExecutor(min(workers, len(jobs)))
    try:
        yield from executor.map(_run_one, *zip(*jobs, strict=True))
    finally:
        executor.shutdown(kill_workers=True)


def _check_optimum(optimum: float, observed: Array, signs: Mapping[str, float], corner: Array | None) -> None:
    """Refuses to report a regret below zero."""
    feasible = observed[np.isfinite(observed).all(1)]
    if not len(feasible):
        return
    sign = next(iter(signs.values())) if len(signs) == 1 else 1
    best = feasible.max() if len(signs) == 1 or corner is None else dominated_volume(feasible, corner)
    if best - sign * optimum > OPTIMUM_ROUNDING * abs(optimum):
        raise InvalidValue(
            f"A run reached {sign * best:.6g}, which is beyond the optimum {optimum:.6g}. If the function is noisy, "
            "pass the true one as noiseless=. Otherwise correct optimum=."
        )


def _beyond_the_worst(values: Array) -> Array:
    feasible = values[np.isfinite(values).all(1)]
    if not len(feasible):
        return np.zeros(values.shape[1])
    return feasible.min(0) - REFERENCE_MARGIN * np.where(np.ptp(feasible, axis=0) > 0, np.ptp(feasible, axis=0), 1)
