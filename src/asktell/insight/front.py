"""The best of the results as they were observed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from asktell.errors import InvalidValue
from asktell.study.directions import Way, merit
from asktell.study.ledger import Ledger
from asktell.study.trial import Trial
from asktell.values import Array, finite

REFERENCE_MARGIN = 0.1  # an inferred reference point lies this share of the results' range beyond the worst


def is_nondominated(Y: Array) -> Array:
    """A mask of the rows that no other matches in every column and beats in one. Higher is better."""
    if Y.shape[1] == 1 or not len(Y):
        return Y[:, 0] == Y.max(initial=-np.inf)
    import moocore

    return moocore.is_nondominated(-Y, keep_weakly=True)


def dominated_volume(Y: Array, reference: Array) -> float:
    """The hypervolume between the reference and the rows of Y. Higher is better."""
    import moocore

    return float(moocore.hypervolume(-Y, ref=-reference)) if len(Y) else 0.0


def reference_point(objectives: Mapping[str, Way], reference: Any) -> Array:
    """A user's reference point, with higher as better."""
    if not isinstance(reference, Mapping) or set(reference) != set(objectives):
        raise InvalidValue(f"reference must be a dict with a value for each of {list(objectives)}.")
    values = {name: finite(reference[name], f"The reference for {name!r}") for name in objectives}
    return np.array([merit(way, values[name]) for name, way in objectives.items()])


def beyond_the_worst(values: Array) -> Array:
    """A reference point for results (n x objectives) in which higher is better, and NaN marks the infeasible."""
    feasible = values[np.isfinite(values).all(1)]
    if not len(feasible):
        return np.zeros(values.shape[1])
    spread = np.ptp(feasible, axis=0)
    return feasible.min(0) - REFERENCE_MARGIN * np.where(spread > 0, spread, 1)


def _feasible(ledger: Ledger) -> tuple[Array, Array]:
    """The ids of the feasible trials, and their objectives with higher as better."""
    ledger.history.refresh(ledger.trials)
    ids = np.flatnonzero(ledger.history.feasible)
    return ids, ledger.objective_values(ids)


def pareto(ledger: Ledger) -> list[Trial]:
    """The feasible trials that no other dominates, by id."""
    ids, Y = _feasible(ledger)
    return [ledger.trials[i] for i in ids[is_nondominated(Y)]]


def best_first(trials: Iterable[Trial], objectives: Mapping[str, Way]) -> list[Trial]:
    """Fully measured trials in the order of the first objective, and then of the next."""
    return sorted(trials, key=lambda trial: [-merit(way, trial.outcomes[name]) for name, way in objectives.items()])


def best(ledger: Ledger) -> Trial:
    """The earliest of those, given one objective."""
    if len(ledger.definition.objectives) > 1:
        raise InvalidValue("With several objectives no one trial is best. Use .pareto for the trade-offs.")
    return nonempty_pareto(ledger)[0]


def nonempty_pareto(ledger: Ledger) -> list[Trial]:
    """As `pareto`, with an error that says why if there is none."""
    if front := pareto(ledger):
        return front
    complete = [trial for trial in ledger.trials.values() if trial.status == "complete"]
    for name in ledger.definition.outcomes if complete else ():
        if all(trial.outcomes.get(name) is None for trial in complete):
            raise InvalidValue(f"No trial is feasible yet, as none has a value of {name!r}. Tell one.")
    if complete:
        raise InvalidValue("No trial is feasible yet. Run more trials or loosen the limits; see .trials.")
    raise InvalidValue("No trial is complete yet. Tell a result first.")


def hypervolume(ledger: Ledger, reference: Mapping[str, float]) -> float:
    """The volume that the feasible trials dominate."""
    return dominated_volume(_feasible(ledger)[1], reference_point(ledger.definition.objectives, reference))
