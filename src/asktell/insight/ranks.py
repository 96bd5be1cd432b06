"""How well one order agrees with another."""

import numpy as np

from asktell.values import Array


def rank_correlation(x: Array, y: Array) -> float:
    """Spearman's, or 0 if either is constant. SciPy's own takes longer to import than a command takes to run."""
    if not (np.ptp(x) and np.ptp(y)):
        return 0.0
    x_ranks, y_ranks = [
        np.searchsorted(np.sort(v), v, "left") + np.searchsorted(np.sort(v), v, "right") for v in (x, y)
    ]
    return float(np.corrcoef(x_ranks, y_ranks)[0, 1])
