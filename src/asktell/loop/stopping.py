"""Whether a trial is worth finishing. The verdict follows from the study alone, so it survives reopening.

Two rules stop a trial. By *rank*, as in successive halving (Li et al., 2020): at its 1st, 3rd, 9th, ... report, too
many others were ahead of it at that step. By *pace*: a best finished trial was this good in half the steps. Both
rest on early steps foretelling the end, so both are eased, or dropped, as far as the finished trials belie that.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from asktell.insight.front import is_nondominated
from asktell.study.ledger import Ledger
from asktell.values import Array

FEWEST_FINISHED = 2  # one trial cannot show whether early steps keep their order
MAX_RIVALS = 200  # the latest trials that a rank is taken among; more would not change it
RUNG_FACTOR = 3  # between the reports at which ranks are compared
FIRST_SHARE = 0.3  # of the trials go on after their first report, where it can be trusted
LATER_SHARE = 0.5  # and of those that are left, at each later rung
PRIOR_TRUST = 0.3  # early steps usually do foretell the end: as if pairs of this total weight had kept their order
FULL_TRUST = 0.5  # the rank correlation from which the rules apply in full
PACE_TRUST = 0.5  # the share of that below which pace is no reason to stop


def is_hopeless(
    ledger: Ledger, trial_id: int, step: float, level: Sequence[float], count: int, halfway: float | None
) -> bool:
    """Of a trial whose `count`-th report, at this step, puts it at this `Curve.level`.

    `halfway` is the step of the report half as far along, if there is one.
    """
    finished = ledger.reference_trials()
    ours = np.array(level)
    if len(finished) < FEWEST_FINISHED or np.isnan(ours).any():
        return False
    if any(ledger.curves[i].steps[-1] == step for i in finished):
        return False  # trials end here, so there may be nothing left to save
    finals = ledger.objective_values(finished)
    is_feasible = np.array([ledger.trials[i].feasible for i in finished])
    if not (finals[is_feasible] >= ours).all(1).any():
        return False  # it would already be a best trial

    rivals = _levels(ledger, _rivals(ledger, trial_id, step), step)
    early = _levels(ledger, finished, step)
    trust = _trust(early, finals, np.vstack([rivals, early]))
    if _is_rung(count) and len(rivals):
        share = FIRST_SHARE if count == 1 else LATER_SHARE
        ahead = (rivals >= ours).all(1).sum() / (len(rivals) + 1)
        if ahead > 1 - trust * (1 - share):
            return True
    if halfway is None or trust < PACE_TRUST:
        return False
    leaders = np.array(finished)[is_feasible][is_nondominated(finals[is_feasible])]
    return bool((_levels(ledger, leaders.tolist(), halfway) > ours).all(1).any())


def _is_rung(count: int) -> bool:
    while count % RUNG_FACTOR == 0:
        count //= RUNG_FACTOR
    return count == 1


def _levels(ledger: Ledger, ids: Sequence[int], step: float) -> Array:
    objectives = ledger.definition.objectives
    return np.array([ledger.curves[i].level(step, objectives) for i in ids]).reshape(len(ids), len(objectives))


def _rivals(ledger: Ledger, trial_id: int, step: float) -> list[int]:
    """The latest other trials that got as far, or finished sooner. One that broke a limit sets no standard."""
    limits = ledger.definition.limits
    rivals = []
    for other in itertools.islice(reversed(ledger.curves), MAX_RIVALS):
        trial = ledger.trials[other]
        steps = ledger.curves[other].steps
        if other == trial_id or trial.status in ("failed", "discarded") or steps[0] > step:
            continue
        breaks_limit = trial.status != "pending" and not all(limit.met_by(trial.outcomes) for limit in limits)
        if (steps[-1] >= step or trial.status == "complete") and not breaks_limit:
            rivals.append(other)
    return rivals


def _trust(early: Array, finals: Array, everyone: Array) -> float:
    """From 0 to 1, how well the finished trials' order at this step held to the end, in the worst objective.

    It is Kendall's rank correlation, with each pair weighted by how far apart it was among all trials: that two
    close rivals changed places says little.
    """
    trusts = []
    for levels, ends, population in zip(early.T, finals.T, everyone.T, strict=True):
        ranks = (population < levels[:, None]).mean(1)[np.isfinite(levels)]
        ends = ends[np.isfinite(levels)]
        gaps = np.triu(ranks[:, None] - ranks)
        agreement = (gaps * np.sign(ends[:, None] - ends)).sum()
        correlation = (agreement + PRIOR_TRUST) / (np.abs(gaps).sum() + PRIOR_TRUST)
        trusts.append(correlation / FULL_TRUST)
    return float(np.clip(min(trusts), 0, 1))
