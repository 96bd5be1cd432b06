"""Output transforms: from results y, in which higher is better, to the z that a model sees."""

import math
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np

from asktell.surrogate.prior import LogNormal, Prior
from asktell.values import Array


class OutputTransform(Protocol):
    """An increasing map z = g(y), which gives the training results mean 0 and variance 1."""

    def __call__(self, y: Any) -> Any: ...

    def inverse(self, z: Any) -> Any:
        """y, given z."""

    def slope(self, y: Array) -> Array:
        """g'(y)"""


@attrs.frozen
class Standardize:
    """z = (y - centre) / spread"""

    centre: float
    spread: float

    @classmethod
    def fit(cls, y: Array) -> Standardize:
        """The one for these results."""
        centre = float(y.sum()) / len(y)
        deviations = y - centre
        return cls(centre, math.sqrt(deviations @ deviations / len(y)) or 1.0)

    def __call__(self, y: Any) -> Any:
        return (y - self.centre) / self.spread

    def inverse(self, z: Any) -> Any:
        return self.centre + self.spread * z

    def slope(self, y: Array) -> Array:
        return np.full(np.shape(y), 1 / self.spread)


@attrs.frozen
class LogGap:
    """z = -log(best - y + offset), standardized. A small offset spreads the best results apart."""

    best: float
    offset: float
    standardize: Standardize

    def __call__(self, y: Any) -> Any:
        return self.standardize(-np.log(self.best - y + self.offset))

    def inverse(self, z: Any) -> Any:
        return self.best + self.offset - np.exp(-self.standardize.inverse(z))

    def slope(self, y: Array) -> Array:
        return 1 / ((self.best - y + self.offset) * self.standardize.spread)


@attrs.frozen
class Mirrored:
    """z = -g(-y)"""

    g: OutputTransform

    def __call__(self, y: Any) -> Any:
        return -self.g(-y)

    def inverse(self, z: Any) -> Any:
        return -self.g.inverse(-z)

    def slope(self, y: Array) -> Array:
        return self.g.slope(-y)


class Warped(NamedTuple):
    """The training results under one transform, and their derivatives by its k log hyperparameters."""

    transform: OutputTransform
    z: Array
    slope: Array
    dz: Array  # n x k
    dlog_slope: Array  # n x k


class Warp(Protocol):
    """A family of output transforms for some results. Which one is used is fitted with the kernel."""

    prior: Prior

    def __init__(self, y: Array) -> None: ...

    def at(self, values: Array) -> Warped:
        """The member with these hyperparameters."""


class NoWarp:
    """Only standardizes."""

    prior = Prior.independent()

    def __init__(self, y: Array) -> None:
        transform = Standardize.fit(y)
        nothing = np.empty((len(y), 0))
        self._warped = Warped(transform, transform(y), transform.slope(y), nothing, nothing)

    def at(self, values: Array) -> Warped:
        return self._warped


class LogWarp:
    """`LogGap`. Its one hyperparameter is the offset above a floor, in standard deviations of the results."""

    prior = Prior.independent(LogNormal(0, 3, -25, 8))  # from nearly the plain log to nearly no warp
    FLOOR = 3  # times the gap between the best two results; below that, the likelihood grows without bound

    def __init__(self, y: Array) -> None:
        self._best = float(y.max())
        self._gaps = self._best - y
        self._spread = Standardize.fit(self._gaps).spread
        self._floor = self.FLOOR * float(self._gaps[self._gaps > 0].min()) if self._gaps.any() else 0.0

    def at(self, values: Array) -> Warped:
        # With t = -log(gap + offset) and z = (t - mean t) / s: dlog s = mean(z dt) / s.
        free = self._spread * float(values[0])
        offset = self._floor + free
        shifted = self._gaps + offset
        t = -np.log(shifted)
        standardize = Standardize.fit(t)
        z = standardize(t)
        dt = -free / shifted
        dlog_spread = z @ dt / (len(z) * standardize.spread)
        dz = (dt - dt.sum() / len(z)) / standardize.spread - z * dlog_spread
        slope = 1 / (shifted * standardize.spread)
        return Warped(LogGap(self._best, offset, standardize), z, slope, dz[:, None], (dt - dlog_spread)[:, None])


class MirroredLogWarp(LogWarp):
    """For results that crowd at the bad end and have a long tail of good ones, as yields often do."""

    def __init__(self, y: Array) -> None:
        super().__init__(-y)

    def at(self, values: Array) -> Warped:
        transform, z, slope, dz, dlog_slope = super().at(values)
        return Warped(Mirrored(transform), -z, slope, -dz, dlog_slope)
