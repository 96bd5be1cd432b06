"""Trials as a DataFrame."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from asktell.space.parameters import Real
from asktell.study.definition import Definition
from asktell.study.trial import Trial
from asktell.tables.columns import Columns
from asktell.tables.times import duration, latest_step


def to_frame(
    definition: Definition,
    trials: Sequence[Trial],
    for_file: Columns | None = None,
    with_times: bool = True,
    predictions: Sequence[Mapping[str, Any]] = (),
) -> pd.DataFrame:
    """A row for each trial. `for_file` gives the whole study's columns, and has choices spelt as it says."""
    columns = for_file or Columns(definition, trials)
    data: dict[str, Any] = {
        columns.id: [trial.id for trial in trials],
        columns.status: [trial.status for trial in trials],
    }
    for name, parameter in definition.space.by_name.items():
        values = [trial.params.get(name) for trial in trials]
        if for_file and name in columns.choices:
            cells = {repr(value): cell for cell, value in columns.choices[name]}
            values = [_spelt(trial, name, cells) for trial in trials]
        # pandas would turn None into NaN, and whole numbers beside it into floats.
        mixed = not isinstance(parameter, Real) and len(set(map(type, values))) > 1
        data[name] = pd.Series(values, dtype=object if mixed else None)
    for name, column in columns.outcomes.items():
        if name in definition.outcomes or any(name in trial.outcomes for trial in trials):
            data[column] = pd.Series([trial.outcomes.get(name) for trial in trials], dtype=float)
        if any(name in trial.sem for trial in trials):
            data[columns.sem[name]] = pd.Series([trial.sem.get(name) for trial in trials], dtype=float)
    for name in predictions[0] if predictions else ():
        for part, column in columns.predicted[name].items():
            data[column] = [getattr(by_outcome[name].rounded(), part) for by_outcome in predictions]
    if any(trial.reason for trial in trials):
        data[columns.reason] = pd.Series([trial.reason or None for trial in trials], dtype=object)
    for name, column in columns.notes.items():
        if any(name in trial.notes for trial in trials):
            data[column] = pd.Series([trial.notes.get(name) for trial in trials], dtype=object)
    if with_times:
        data |= _times(trials, columns)
    return pd.DataFrame(data)


def _times(trials: Sequence[Trial], columns: Columns) -> dict[str, pd.Series]:
    data = {}
    if any(trial.curve for trial in trials):
        data[columns.step] = pd.Series([latest_step(trial) for trial in trials], dtype=float)
    data[columns.started] = _moments([trial.started for trial in trials])
    data[columns.finished] = _moments([trial.finished for trial in trials])
    data[columns.duration] = pd.Series([duration(trial) for trial in trials], dtype=float)
    return data


def _moments(moments: Sequence[datetime | None]) -> pd.Series:
    """In UTC and to the second, but without a time zone, which `DataFrame.to_excel` would refuse."""
    aware = pd.Series(moments, dtype="datetime64[us, UTC]")
    return aware.dt.tz_localize(None).dt.floor("s")


def _spelt(trial: Trial, name: str, cells: dict[str, Any]) -> Any:
    if name not in trial.params:
        return None
    value = trial.params[name]
    return cells.get(repr(value), value)
