"""Telling the study's ids from a numbering of the sheet's own, by how like the trials its rows are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from asktell.space.parameters import Parameter
from asktell.space.space import Space
from asktell.study.trial import Trial
from asktell.tables.formats.cells import same_value
from asktell.tables.rows import Row
from asktell.values import is_number

EDITED = 0.1  # the chance that a cell was run otherwise than asked, and that a whole column was
NEAR = 0.1  # of the range: weighing and rounding stay within it
MIN_CHANCE = 0.01  # people choose round numbers, so even an exact match can be luck


def likelihood_ratio(space: Space, pairs: Sequence[tuple[Row, Trial]]) -> float:
    """How much likelier the rows' parameters are if the rows are these trials than if unrelated; at most 1.

    ratio = product over columns of (EDITED + (1 - EDITED) * product over cells of r), where
    r = EDITED + (1 - EDITED) / chance for a cell near the trial's value, and EDITED for any other.
    """
    total = 0.0
    for name, parameter in space.by_name.items():
        cells = sum(
            math.log(_cell_ratio(parameter, row.params[name], trial.params[name]))
            for row, trial in pairs
            if name in row.params and name in trial.params
        )
        total += np.logaddexp(math.log(EDITED), math.log(1 - EDITED) + cells)
    return math.exp(min(total, 0.0))  # beyond 1 it makes no difference, and could overflow


def far_from_asked(space: Space, row: Row, trial: Trial) -> list[str]:
    """The parameters that the row has otherwise than the trial, by more than weighing and rounding explain."""
    shared = [name for name in row.params if name in trial.params]
    return [name for name in shared if _distance(space.by_name[name], row.params[name], trial.params[name]) > NEAR]


def _distance(parameter: Parameter, given: Any, asked: Any) -> float:
    """As a share of the range."""
    if same_value(given, asked):
        return 0.0
    if not (parameter.numeric and is_number(given) and is_number(asked)):
        return math.inf
    units = parameter.to_unit(np.array([given, asked], dtype=float))
    return float(abs(units[0] - units[1]))


def _cell_ratio(parameter: Parameter, given: Any, asked: Any) -> float:
    distance = _distance(parameter, given, asked)
    chance = min(1.0, max(MIN_CHANCE, 2 * distance + 1 / parameter.size))  # of lying at least so near by luck
    return EDITED + (1 - EDITED) / chance if distance <= NEAR else EDITED
