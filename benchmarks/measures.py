"""How two sets of regret curves compare."""

import numpy as np

FLOOR = 1e-3


def log_curves(curves):
    return np.log(np.maximum(curves, FLOOR))


def _evaluations_to(curve, level):
    """When the curve gets to `level` for good. (That of a noisy recommendation can rise again.)"""
    above = np.flatnonzero(curve > level + 1e-12)
    return above[-1] + 2 if len(above) else 1


def advantage(ours, theirs):
    """The logs of how many times lower our final regret is, and of how many times fewer evaluations we
    need to reach the worse of the two final regrets. Each argument is seeds x evaluations, in log regret."""
    ours, theirs = ours.mean(0), theirs.mean(0)
    level = max(ours[-1], theirs[-1])
    return theirs[-1] - ours[-1], np.log(_evaluations_to(theirs, level) / _evaluations_to(ours, level))
