"""The trials as arrays, brought up to date only when a strategy or a model needs them."""

import math
from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.values import Array

SPARE_ROWS = 32  # and an eighth more, so that growing the arrays costs a constant time per trial


class Role(IntEnum):
    """What a trial is to a strategy."""

    NONE = 0
    PENDING = 1
    FAILED = 2
    COMPLETE = 3
    PARTIAL = 4  # it teaches, but is not in `Context.X`
    STOPPED = 5  # the same, with a result that has to be imputed


ROLES = {
    "discarded": Role.NONE,
    "pending": Role.PENDING,
    "failed": Role.FAILED,
    "complete": Role.COMPLETE,
    "stopped": Role.STOPPED,
}


class History:
    """Row i belongs to trial i.

    Attributes:
        stale: The ids whose rows are out of date.
        X: The points, in the unit cube.
        outcomes: A column for each of the definition's outcomes; NaN where not told.
        sem: Their standard errors.
        feasible: Whether each trial is.
    """

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.stale: set[int] = set()
        self.X: Array = np.empty((0, definition.space.dim))
        self.outcomes: Array = np.empty((0, len(definition.outcomes)))
        self.sem: Array = self.outcomes
        self.feasible: Array = np.empty(0, bool)
        self._roles: Array = np.empty(0, np.int8)

    def refresh(self, trials: Mapping[int, Trial]) -> None:
        """Brings the stale rows up to date."""
        if not self.stale:
            return
        ids = sorted(self.stale)
        if ids[-1] >= len(self.X):
            self._grow(ids[-1] + SPARE_ROWS + len(self.X) // 8)
        changed = [trials[i] for i in ids]
        names = self._definition.outcomes
        self.X[ids] = self._definition.space.encode([trial.params for trial in changed])
        self.outcomes[ids] = np.array([[trial.outcomes.get(name) for name in names] for trial in changed], dtype=float)
        self.sem[ids] = [[trial.sem.get(name, math.nan) for name in names] for trial in changed]
        self.feasible[ids] = [trial.feasible for trial in changed]
        has_place = np.isfinite(self.X[ids]).all(1)  # a value of 0 has none once its range is on a log scale
        self._roles[ids] = np.where(has_place, [self._role(trial) for trial in changed], Role.NONE)
        self.stale.clear()

    def _role(self, trial: Trial) -> Role:
        role = ROLES[trial.status]
        if role == Role.STOPPED and not any(
            trial.outcomes.get(name) is not None for name in self._definition.objectives
        ):
            role = Role.FAILED  # it diverged
        is_withdrawn = self._definition.space.is_withdrawn(trial.params)
        if role == Role.COMPLETE and (is_withdrawn or not self._definition.is_measured(trial)):
            return Role.PARTIAL
        return Role.NONE if is_withdrawn and role != Role.STOPPED else role

    def _grow(self, rows: int) -> None:
        for name in ("X", "outcomes", "sem", "feasible", "_roles"):
            array = getattr(self, name)
            blank = np.zeros((rows - len(array), *array.shape[1:]), array.dtype)
            setattr(self, name, np.concatenate([array, blank]))

    def ids(self, *roles: Role) -> Array:
        """Those of the trials with any of these roles."""
        return np.concatenate([np.flatnonzero(self._roles == role) for role in roles])

    def tried(self) -> Array:
        """The points that are not to be suggested again."""
        return self.X[self._roles != Role.NONE]
