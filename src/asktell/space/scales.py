"""Whether some levels, such as 0.001, 0.01, 0.1 and 1, are meant on a log scale."""

import numpy as np

from asktell.values import Array

LEAST_RATIO = 30  # of the largest level to the smallest; below it, the two scales differ little


def knee(levels: Array) -> float:
    """The scale is asinh(level / knee): a log scale that has a place for 0, about a decade below the least level."""
    return float(np.abs(levels[levels != 0]).min()) / 5


def _unevenness(positions: Array) -> float:
    spread = (positions - positions[0]) / (positions[-1] - positions[0])
    return float(np.abs(spread - np.linspace(0, 1, len(positions))).mean())


def spans_decades(levels: Array) -> bool:
    """Whether distinct, rising levels lie at least twice as evenly on that scale as on their own."""
    sizes = np.abs(levels[levels != 0])
    if len(sizes) < 3 or sizes.max() < LEAST_RATIO * sizes.min():
        return False
    return 2 * _unevenness(np.arcsinh(levels / knee(levels))) < _unevenness(levels)
