"""Finding points again despite rounding error."""

import numpy as np

from asktell.values import Array

TOLERANCE = 1e-9  # in the unit cube: points that agree this well in every column are the same point


class PointSet:
    """Points sorted along one direction, so that a look-up costs O(log n)."""

    def __init__(self, X: Array) -> None:
        self.X = X
        # Incommensurate weights keep the points of a grid apart. They sum to at most 1,
        # so points within TOLERANCE of each other have keys within TOLERANCE.
        self._weights = (2 + np.sin(np.arange(1, X.shape[1] + 1) ** 2)) / (3 * X.shape[1])
        keys = X @ self._weights
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def find(self, X: Array) -> Array:
        """For each point, the lowest index of its equal in the set, or `len(self.X)`."""
        keys, found = X @ self._weights, np.full(len(X), len(self.X))
        cursor = np.searchsorted(self._keys, keys - TOLERANCE)
        end = np.searchsorted(self._keys, keys + TOLERANCE, side="right")
        rows = np.flatnonzero(cursor < end)
        while len(rows):
            suspects = self._order[cursor[rows]]
            same = np.abs(self.X[suspects] - X[rows]).max(1) <= TOLERANCE
            found[rows[same]] = np.minimum(found[rows[same]], suspects[same])
            cursor[rows] += 1
            rows = rows[cursor[rows] < end[rows]]
        return found

    def holds(self, X: Array) -> Array:
        return self.find(X) < len(self.X)


def first_of_each(X: Array) -> Array:
    """A mask of the points that repeat no earlier one."""
    return PointSet(X).find(X) == np.arange(len(X)) if len(X) > 1 else np.ones(len(X), bool)
