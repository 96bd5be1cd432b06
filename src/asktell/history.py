"""The trials as arrays, brought up to date only when a strategy or a model needs them."""

import math
from collections.abc import Mapping

import numpy as np

from asktell.definition import Definition
from asktell.trial import Trial
from asktell.values import Array

CODES = {"pending": 1, "complete": 2, "failed": 3, "discarded": 0}


class History:
    """Row i belongs to trial i. `outcomes` and `sem` have a column per required outcome; NaN if not told."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.stale: set[int] = set()
        self.X: Array = np.empty((0, definition.space.dim))
        self.outcomes: Array = np.empty((0, len(definition.outcomes)))
        self.sem: Array = self.outcomes
        self.feasible: Array = np.empty(0, bool)
        self._status: Array = np.empty(0, np.int8)

    def refresh(self, trials: Mapping[int, Trial]) -> None:
        if not self.stale:
            return
        ids, names = sorted(self.stale), self._definition.outcomes
        if ids[-1] >= len(self.X):
            extra = ids[-1] + 32 - len(self.X) + len(self.X) // 8
            self.X, self.outcomes, self.sem, self.feasible, self._status = (
                np.concatenate([array, np.zeros((extra, *array.shape[1:]), array.dtype)])
                for array in (self.X, self.outcomes, self.sem, self.feasible, self._status)
            )
        changed = [trials[i] for i in ids]
        X = self._definition.space.encode([trial.params for trial in changed])
        self.X[ids] = X
        self.outcomes[ids] = np.array([[t.outcomes.get(name) for name in names] for t in changed], dtype=float)
        self.sem[ids] = [[trial.sem.get(name, math.nan) for name in names] for trial in changed]
        self.feasible[ids] = [trial.feasible for trial in changed]
        # A trial that used a choice since withdrawn stays on record, but cannot be modelled.
        self._status[ids] = np.where(np.isfinite(X).all(1), [CODES[trial.status] for trial in changed], 0)
        self.stale.clear()

    def ids(self, status: str) -> Array:
        return np.flatnonzero(self._status == CODES[status])

    def tried(self) -> Array:
        return self.X[self._status > 0]
