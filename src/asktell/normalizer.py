"""Between the user's units and the strategies'."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from asktell.definition import SIGNS, Definition
from asktell.space.space import Space
from asktell.values import Array

HUGE = 1e100  # normalized values are clipped here, so that their squares stay finite


def _median(values: Array) -> float:
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2)


@attrs.frozen
class Normalizer:
    """Maps parameters to the unit cube, and each outcome to `sign * (value - centre) / scale`.

    Attributes:
        sign: By outcome, -1 if it is minimized and otherwise 1, so that higher is always better.
        centre: By outcome, its median.
        scale: By outcome, the median of its deviations from the centre that are not zero.
    """

    space: Space = attrs.field(repr=False, eq=False)
    sign: dict[str, float]
    centre: dict[str, float]
    scale: dict[str, float]

    @classmethod
    def fit(cls, definition: Definition, names: Sequence[str], values: Array) -> "Normalizer":
        sign, centre, scale = {}, {}, {}
        for name, column in zip(names, values.T, strict=True):
            column = column[np.isfinite(column)]
            sign[name] = SIGNS[definition.objectives.get(name, "maximize")]
            centre[name] = _median(column) if len(column) else 0.0
            deviations = np.abs(column[column != centre[name]] / 2 - centre[name] / 2)
            # The lower median: of two deviations, one may be an outlier's.
            scale[name] = 2 * float(np.sort(deviations)[(len(deviations) - 1) // 2]) if len(deviations) else 1.0
        return cls(definition.space, sign, centre, scale)

    def to_unit(self, params: Mapping[str, Any]) -> Array:
        """A point in the unit cube."""
        return self.space.encode([self.space.complete(self.space.accept(params)[0])])[0]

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
