"""Trials as a DataFrame."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from asktell.definition import Definition
from asktell.space.parameters import Choice, Integer
from asktell.tables.columns import Columns, spellings
from asktell.trial import Trial


def to_frame(definition: Definition, trials: Sequence[Trial], spelt: bool = False) -> pd.DataFrame:
    """With `spelt`, choices are written so that they can be told apart in a file."""
    columns = Columns(definition, (name for trial in trials for name in trial.outcomes))
    data: dict[str, Any] = {columns.id: [t.id for t in trials], columns.status: [t.status for t in trials]}
    for name, parameter in definition.space.by_name.items():
        values = [trial.params.get(name) for trial in trials]
        if isinstance(parameter, Choice) and spelt:
            cells = dict(zip(map(repr, parameter.values), spellings(parameter), strict=True))
            values = [cells.get(repr(t.params[name]), t.params[name]) if name in t.params else None for t in trials]
        # pandas would turn None into NaN, and whole numbers beside it into floats.
        mixed = isinstance(parameter, Choice | Integer) and len(set(map(type, values))) > 1
        data[name] = pd.Series(values, dtype=object if mixed else None)
    for name, column in columns.outcomes.items():
        data[column] = pd.Series([trial.outcomes.get(name) for trial in trials], dtype=float)
        if any(name in trial.sem for trial in trials):
            data[columns.sem[name]] = pd.Series([trial.sem.get(name) for trial in trials], dtype=float)
    if any(trial.reason for trial in trials):
        data[columns.reason] = [trial.reason or None for trial in trials]
    for name in dict.fromkeys(name for trial in trials for name in trial.notes):
        data[columns.claim(name, "note")] = pd.Series([trial.notes.get(name) for trial in trials], dtype=object)
    return pd.DataFrame(data)
