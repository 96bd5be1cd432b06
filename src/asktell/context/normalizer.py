"""Between the user's units and the strategies'."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from asktell.space.space import Space
from asktell.values import Array

HUGE = 1e100  # normalized values are clipped here, so that their squares stay finite


def _median(values: Array) -> float:
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2)  # halves cannot overflow


def _typical_deviation(values: Array, centre: float) -> float:
    halves = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
    if not len(halves):
        return 1.0
    return 2 * float(halves[(len(halves) - 1) // 2])  # the lower median: of two deviations, one may be an outlier's


@attrs.frozen
class Normalizer:
    """Maps parameters to the unit cube, and each outcome to `sign * (value - centre) / scale`.

    Attributes:
        space: The parameters.
        sign: By outcome, -1 if it is minimized and otherwise 1, so that higher is better.
        centre: By outcome, its median; or its `Target`, so that nearer to 0 is better.
        scale: By outcome, the median of its deviations from the centre that are not zero.
    """

    space: Space = attrs.field(repr=False, eq=False)
    sign: dict[str, float]
    centre: dict[str, float]
    scale: dict[str, float]

    @classmethod
    def fit(cls, space: Space, sign: dict[str, float], values: Array, targets: Mapping[str, float]) -> Normalizer:
        """The one for some values (n x outcomes, in the order of `sign`), in which NaN is passed over."""
        centre = {}
        scale = {}
        for name, column in zip(sign, values.T, strict=True):
            measured = column[np.isfinite(column)]
            centre[name] = targets.get(name, _median(measured) if len(measured) else 0.0)
            scale[name] = _typical_deviation(measured, centre[name])
        return cls(space, sign, centre, scale)

    def to_unit(self, params: Mapping[str, Any]) -> Array:
        """A point in the unit cube."""
        values, _ = self.space.accept(params)
        return self.space.encode([self.space.complete(values)])[0]

    def from_unit(self, x: Array) -> dict[str, Any]:
        """The parameters nearest to a point of the unit cube."""
        return self.space.decode(self.space.snap(np.asarray(x, dtype=float)[None]))[0]

    def normalize(self, name: str, values: Any) -> Any:
        """Values of the outcome `name` as strategies see them."""
        with np.errstate(over="ignore"):
            normalized = self.sign[name] * (values - self.centre[name]) / self.scale[name]
        return np.minimum(np.maximum(normalized, -HUGE), HUGE)

    def restore(self, name: str, values: Any) -> Any:
        """The inverse of `normalize`."""
        return self.centre[name] + self.sign[name] * self.scale[name] * values
