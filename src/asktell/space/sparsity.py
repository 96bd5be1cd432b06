"""The geometry of `AtMost` constraints: which parameters of a point are present, and moves that change that.

A parameter's *amount* is its distance from 0, as a share of the way to its bound on that side.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from asktell.errors import InvalidValue
from asktell.space.constraints import AtMost
from asktell.space.space import Space
from asktell.values import Array

NO_AMOUNT = 1e-13  # in the unit cube: rounding error around 0, which a parameter gives back as exactly 0
TIE_BREAK = 1e-9  # the most by which amounts are shaken, so that equal ones have an order
SCRAMBLE = 1e4  # a frequency at which nearby points get unrelated orders
MAX_SWAPS = 64  # per point: all that 3 of 24 allows


class Sparsity:
    """The points that meet all of a study's `AtMost` constraints. Points are in the unit cube (n x dim)."""

    def __init__(self, space: Space, constraints: Sequence[AtMost]) -> None:
        self._space = space
        self._groups = [(at_most.count, np.array(list(map(space.column, at_most.names)))) for at_most in constraints]
        self._zero = np.zeros(space.dim)
        self._ends = np.zeros((2, space.dim))
        for name in {name for at_most in constraints for name in at_most.names}:
            parameter = space.by_name[name]
            if not parameter.numeric or (parameter.log and parameter.bounds[0] > 0) or not parameter.accept(0, name)[1]:
                raise InvalidValue(
                    f"AtMost needs parameters that can be 0, but {name!r} is {parameter!r:.100}. Let its range hold 0"
                    " (a Choice of numbers needs ordered=True)."
                )
            self._zero[space.column(name)] = space.unit(name, 0)
            self._ends[:, space.column(name)] = parameter.to_unit(np.array(parameter.bounds, dtype=float))

    def holds(self, X: Array) -> Array:
        """A mask of the points that meet every constraint."""
        is_present = self._amounts(X) > 0
        return np.all([is_present[:, columns].sum(1) <= count for count, columns in self._groups], axis=0)

    def excluded(self, X: Array, fixed: Mapping[int, float]) -> Array:
        """A mask (n x dim) of what must be 0 if the largest amounts, and any that are fixed, are to stay."""
        priority = self._amounts(X)
        priority += TIE_BREAK * (np.sin(SCRAMBLE * (X @ self._scrambler)) + 1)
        for column, unit in fixed.items():
            priority[:, column] = np.inf if abs(unit - self._zero[column]) > NO_AMOUNT else -np.inf
        excluded = np.zeros(X.shape, bool)
        for count, columns in self._groups:
            standing = np.where(excluded, -np.inf, priority)[:, columns]
            losers = columns[np.argsort(-standing, axis=1)[:, count:]]
            np.put_along_axis(excluded, losers, True, axis=1)
        return excluded

    def thin(self, X: Array, fixed: Mapping[int, float]) -> Array:
        """The points with the `excluded` set to 0. Those that already meet the constraints stay as they are.

        The amounts that stay are measured anew from the largest that goes. So uniform draws stay uniform, where the
        largest of many would all be near their bounds.
        """
        excluded = self.excluded(X, fixed)
        amounts = self._amounts(X)
        thinned = X.copy()
        for _, columns in self._groups:
            floor = (amounts * excluded)[:, columns].max(1, keepdims=True)
            floor[floor >= 1] = 0
            shares = np.maximum(amounts[:, columns] - floor, 0) / (1 - floor)
            moved = self._zero[columns] + shares * self._reaches(X)[:, columns]
            thinned[:, columns] = np.where(floor > 0, moved, thinned[:, columns])
        return np.where(excluded, self._zero, thinned)

    def swaps(self, X: Array, rng: np.random.Generator) -> Array:
        """Each point with one parameter handing its amount to an absent one (n x moves x dim)."""
        amounts = self._amounts(X)
        moves = np.repeat(X[:, None], MAX_SWAPS, axis=1)
        for point, row in zip(moves, amounts, strict=True):
            pairs = [(i, j) for _, c in self._groups for i in c[row[c] > 0] for j in c[row[c] == 0]]
            for move, pair in zip(point, rng.permutation(len(pairs)), strict=False):
                giver, taker = pairs[pair]
                move[giver] = self._zero[giver]
                move[taker] += row[giver] * self._longest_reach[taker]
        return moves

    @property
    def _scrambler(self) -> Array:
        numbers = np.arange(1, self._space.dim + 1)
        return np.sin(np.outer(numbers, numbers + 0.5))

    @property
    def _longest_reach(self) -> Any:
        below, above = self._ends - self._zero
        return np.where(above >= -below, above, below)

    def _reaches(self, X: Array) -> Array:
        """From 0 to the bound on each value's side."""
        return np.where(self._zero > X, *self._ends) - self._zero

    def _amounts(self, X: Array) -> Array:
        offsets = X - self._zero
        reaches = self._reaches(X)
        is_present = (np.abs(offsets) > NO_AMOUNT) & (reaches != 0) & self._space.active(X)
        return np.divide(offsets, reaches, out=np.zeros(X.shape), where=is_present)
