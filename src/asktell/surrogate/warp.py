"""Rescaling results before they are modelled."""

import math
from typing import NamedTuple

import numpy as np

from asktell.values import Array


class Warped(NamedTuple):
    """z = g(y), with zero mean and unit variance. The last two fields are derivatives by the log offset."""

    z: Array
    slope: Array  # g'(y)
    dz: Array
    dlog_slope: Array


class Warp:
    """g(y) = -log(max(y) - y + c), standardized. A small offset c spreads the best results apart."""

    def __init__(self, y: Array) -> None:
        self.gaps = y.max() - y
        self.spread = float(self.gaps.std()) or 1.0
        # The likelihood grows without bound as c falls below the gaps between the best results.
        distinct = np.unique(self.gaps)
        self.floor = 3 * distinct[min(1, len(distinct) - 1)]

    def __call__(self, log_offset: float | None) -> Warped:
        """With None, the results are only standardized."""
        if log_offset is None:
            still = np.zeros(len(self.gaps))
            return Warped((self.gaps.mean() - self.gaps) / self.spread, still + 1 / self.spread, still, still)
        free, n = self.spread * math.exp(log_offset), len(self.gaps)
        shifted = self.gaps + (self.floor + free)
        t, dt = -np.log(shifted), -free / shifted
        t -= t.sum() / n
        deviation = math.sqrt(t @ t / n) or 1.0
        z = t / deviation
        dlog_deviation = z @ dt / (n * deviation)
        dz = (dt - dt.sum() / n) / deviation - z * dlog_deviation
        return Warped(z, 1 / (shifted * deviation), dz, dt - dlog_deviation)
