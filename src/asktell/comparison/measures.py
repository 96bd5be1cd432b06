"""How two sets of runs compare. A loss curve holds a run's loss after each evaluation, and lower is better."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from asktell.values import Array

WARM_UP = 0.4  # the share of the budget that is not measured: early curves differ mostly by luck
RESAMPLES = 1000  # puts the ends of a 90% interval within about 2% of its width


class Estimate(NamedTuple):
    """A figure and its interval."""

    value: float
    low: float
    high: float


def _evaluations_to(curve: Array, levels: Array) -> Array:
    """When the curve gets to each level for good. (That of a noisy recommendation can rise again.)"""
    worst_to_come = np.maximum.accumulate(curve[::-1])[::-1]
    return 1 + np.searchsorted(-worst_to_come, -levels, side="left")


def log_saving(ours: Array, theirs: Array) -> float:
    """The log of how many times fewer evaluations the first of two loss curves needs.

    At each evaluation after the warm-up, both are timed to the worse one's level. The logs of the ratios are averaged.
    """
    levels = np.maximum.accumulate(np.maximum(ours, theirs)[::-1])[::-1][int(WARM_UP * len(ours)) :]
    return float(np.log(_evaluations_to(theirs, levels) / _evaluations_to(ours, levels)).mean())


def bootstrap(statistic: Callable[[list[Array]], float], sizes: Sequence[int], level: float) -> Estimate:
    """A statistic of groups of runs, with its percentile interval. It is given the indices to use in each group."""
    rng = np.random.default_rng(0)
    samples = [statistic([rng.integers(size, size=size) for size in sizes]) for _ in range(RESAMPLES)]
    low, high = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2])
    return Estimate(statistic([np.arange(size) for size in sizes]), float(low), float(high))


def mean_difference(ours: Array, theirs: Array, level: float) -> Estimate:
    """The mean of paired differences, with Student's interval; NaN for what the pairs cannot tell."""
    from scipy import stats

    differences = ours - theirs
    mean = float(differences.mean())
    if len(differences) < 2:
        return Estimate(mean, np.nan, np.nan)
    reach = float(stats.t.ppf((1 + level) / 2, len(differences) - 1) * stats.sem(differences))
    return Estimate(mean, mean - reach, mean + reach)
