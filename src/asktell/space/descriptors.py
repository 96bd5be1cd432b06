"""What is known of a choice's values, as coordinates in which like values lie close."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from asktell.values import Array

MAX_COMPONENTS = 32  # principal components kept; distances among a few dozen values need no more
DESCRIBED_SHARE = 0.8  # of the squared distance between two values. The rest is theirs alone: no table tells all
DIGITS = 9  # kept, so that reading the same table again gives the same coordinates


def _frozen(rows: Sequence[Sequence[float]]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, rows))


@attrs.frozen
class Descriptors:
    """A row of coordinates for each value. They are centred, and the mean squared distance between two rows is 1."""

    coordinates: tuple[tuple[float, ...], ...] = attrs.field(converter=_frozen, repr=False)

    @classmethod
    def of(cls, columns: Sequence[Array]) -> Descriptors:
        """From numeric columns on any scales. NaN counts as the column's mean, and a constant column for nothing."""
        table = np.column_stack(columns)
        table = table[:, np.fmax.reduce(table) > np.fmin.reduce(table)]
        table = table / np.fmax.reduce(np.abs(table))  # so that squares stay finite
        scores = np.nan_to_num((table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0))
        variances, axes = np.linalg.eigh(scores @ scores.T)
        kept = np.flatnonzero(variances > 10**-DIGITS * variances[-1])[-MAX_COMPONENTS:]
        coordinates = axes[:, kept] * np.sqrt(variances[kept])
        mean_square = 2 * variances[kept].sum() / (len(table) - 1)
        return cls(np.round(coordinates / np.sqrt(mean_square), DIGITS).tolist())

    def blended(self, codes: Array) -> Array:
        """The features of the values, given their codes. Withdrawn ones, which come last, lie at the centre."""
        coordinates = np.array(self.coordinates)
        coordinates = np.pad(coordinates, [(0, len(codes) - len(coordinates)), (0, 0)])
        return np.hstack([DESCRIBED_SHARE**0.5 * coordinates, (1 - DESCRIBED_SHARE) ** 0.5 * codes])

    def is_like(self, other: Any) -> bool:
        """Whether the other has the same distances, whatever its axes."""
        if not isinstance(other, Descriptors) or len(other.coordinates) != len(self.coordinates):
            return False
        ours = np.array(self.coordinates)
        theirs = np.array(other.coordinates)
        return np.allclose(ours @ ours.T, theirs @ theirs.T, atol=10 ** (3 - DIGITS))
