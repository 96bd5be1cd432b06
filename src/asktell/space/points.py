"""Finding points again despite rounding error."""

import numpy as np

from asktell.values import Array

# Points of the unit cube that agree this well in every column are the same point. It is far above the error of
# converting to the user's units and back, and far below any difference that could be measured.
TOLERANCE = 1e-9


class PointSet:
    """Points sorted along one direction, so that a look-up costs O(log n).

    Attributes:
        X: The points (n x dim), in the order given.
    """

    def __init__(self, X: Array) -> None:
        self.X = X
        dim = X.shape[1]
        # Incommensurate weights keep the points of a grid apart. They sum to at most 1,
        # so points within TOLERANCE of each other have keys within TOLERANCE.
        self._weights = (2 + np.sin(np.arange(1, dim + 1) ** 2)) / (3 * dim)
        keys = X @ self._weights
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def find(self, X: Array) -> Array:
        """For each point, the lowest index of its equal in the set, or `len(self.X)`."""
        found = np.full(len(X), len(self.X))
        keys = X @ self._weights
        # Each point walks through the members whose keys are near its own, and all points step together.
        cursor = np.searchsorted(self._keys, keys - TOLERANCE)
        end = np.searchsorted(self._keys, keys + TOLERANCE, side="right")
        walking = np.flatnonzero(cursor < end)
        while len(walking):
            members = self._order[cursor[walking]]
            same = np.abs(self.X[members] - X[walking]).max(1) <= TOLERANCE
            matched = walking[same]
            found[matched] = np.minimum(found[matched], members[same])
            cursor[walking] += 1
            walking = walking[cursor[walking] < end[walking]]
        return found

    def holds(self, X: Array) -> Array:
        """A mask of the points that are in the set."""
        return self.find(X) < len(self.X)


def first_of_each(X: Array) -> Array:
    """A mask of the points that repeat no earlier one."""
    if len(X) <= 1:
        return np.ones(len(X), bool)
    return PointSet(X).find(X) == np.arange(len(X))


def distances(X: Array, Y: Array) -> Array:
    """Between each row of X and each of Y, to about 1e-8. It spares an ask the import of SciPy."""
    squares = np.einsum("ij,ij->i", X, X)[:, None] + np.einsum("ij,ij->i", Y, Y) - 2 * X @ Y.T
    return np.sqrt(np.maximum(squares, 0))
