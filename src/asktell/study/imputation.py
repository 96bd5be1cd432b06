"""What stopped trials would have come to, as far as the search need know."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from asktell.study.directions import result_with
from asktell.study.ledger import Ledger
from asktell.values import Array


def imputed_finals(ledger: Ledger, ids: Sequence[int]) -> Array:
    """The objectives of these stopped trials, had they finished (n x objectives).

    At the step where one was stopped, the finished trials' levels are matched to their final results, best to best
    and worst to worst. It lands between those that it lay between; below them all, it keeps its gap. So stopped
    trials keep their order, and none passes the best result.
    """
    objectives = ledger.definition.objectives
    finished = ledger.reference_trials()
    finals = np.sort(ledger.objective_values(finished), axis=0)
    imputed = ledger.objective_values(ids)
    by_step = defaultdict(list)
    for row, trial_id in enumerate(ids):
        if trial_id in ledger.curves:
            by_step[ledger.curves[trial_id].steps[-1]].append(row)
    for step, rows in by_step.items() if finished else ():
        theirs = np.sort([ledger.curves[i].level(step, objectives) for i in finished], axis=0)
        ours = np.array([ledger.curves[ids[row]].level(step, objectives) for row in rows])
        for column in range(len(objectives)):
            known = theirs[np.isfinite(theirs[:, column]), column]
            if len(known):
                matched = np.interp(np.linspace(0, 1, len(known)), np.linspace(0, 1, len(finals)), finals[:, column])
                gap = np.minimum(ours[:, column] - known[0], 0)
                imputed[rows, column] = np.interp(ours[:, column], known, matched) + gap
    return _as_results(ledger, ids, np.minimum(imputed, finals[-1]) if finished else imputed)


def _as_results(ledger: Ledger, ids: Sequence[int], merits: Array) -> Array:
    """Merits in the user's units. A trial stays on the side of a target that it was on."""
    definition = ledger.definition
    results = np.empty(merits.shape)
    for column, (name, way) in enumerate(definition.objectives.items()):
        sides = np.copysign(1, ledger.history.outcomes[list(ids), column] - definition.targets.get(name, 0))
        results[:, column] = result_with(way, merits[:, column], sides)
    return results
