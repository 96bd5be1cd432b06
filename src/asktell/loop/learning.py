"""Reading what `learn_from` names: studies, optimizers and tables. None of them is changed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from asktell.errors import InvalidType, InvalidValue
from asktell.space.parameters import Choice
from asktell.study.definition import Definition
from asktell.study.directions import Way, merit
from asktell.study.sources import MAX_RESULTS, MAX_SOURCES, StoredSource
from asktell.study.storage import connect
from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.surrogate.training import subset
from asktell.values import is_number

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
FEWEST_RESULTS = 2  # one result has no better or worse

Columns = dict[str, list[Any]]


def listed(learn_from: Any) -> list[Any]:
    """The argument as a list of sources, if there are not too many."""
    is_one = isinstance(learn_from, str) or hasattr(learn_from, "columns") or not isinstance(learn_from, Iterable)
    sources = [learn_from] if is_one else list(learn_from)
    if len(sources) > MAX_SOURCES:
        raise InvalidValue(f"learn_from takes at most {MAX_SOURCES} sources, not {len(sources)}. Keep the most alike.")
    return sources


def read_sources(sources: Sequence[Any], definition: Definition) -> tuple[StoredSource, ...]:
    """Each as it is to be stored. A path that the definition already has a copy of is not read again."""
    copies = {source.name: source for source in definition.sources}
    read = []
    for position, source in enumerate(sources, 1):
        is_located = isinstance(source, str | os.PathLike)
        name = _located_name(os.fspath(source)) if is_located else f"source {position}"
        if is_located and name in copies:
            read.append(copies[name])
        else:
            read.append(_stored(name, *_columns(name, source, definition), definition))
    return tuple(read)


def _located_name(location: str) -> str:
    """A path as it is, and a URL without its login or its settings, which may hold a password."""
    if "://" not in location:
        return location
    address, _, settings = location.rpartition("@")[2].partition("?")
    schemas = [setting for setting in settings.split("&") if "search_path" in setting and "password" not in setting]
    return "?".join([address, *schemas])


def _columns(name: str, source: Any, definition: Definition) -> tuple[Columns, Columns]:
    """The source's values of the study's parameters and outcomes."""
    is_located = isinstance(source, str | os.PathLike)
    if hasattr(source, "columns") or (is_located and Path(source).suffix.lower() in SHEET_SUFFIXES):
        from asktell.tables.earlier import earlier_results

        return earlier_results(name, source, definition)
    if is_located:
        study = Study(connect(source, create=False))
        return _of_trials(name, study.all(), study.definition.objectives, definition)
    if hasattr(source, "objectives") and hasattr(source, "trials"):
        return _of_trials(name, source.trials, source.objectives, definition)
    raise InvalidType(
        f"learn_from takes paths of studies or sheets, optimizers and DataFrames, not {source!r:.80}. "
        "For an Optuna study, pass its trials_dataframe()."
    )


def _of_trials(
    name: str, trials: Sequence[Trial], directions: Mapping[str, Way], definition: Definition
) -> tuple[Columns, Columns]:
    complete = [trial for trial in trials if trial.status == "complete"]
    had = {parameter for trial in complete for parameter in trial.params}
    params = {key: [trial.params.get(key) for trial in complete] for key in definition.space.names if key in had}
    told = {outcome for trial in complete for outcome in trial.outcomes}
    theirs = {outcome: outcome for outcome in definition.outcomes if outcome in told}
    if len(directions) == len(definition.objectives) == 1:
        theirs.setdefault(definition.outcomes[0], next(iter(directions)))
    if complete and theirs.keys().isdisjoint(definition.objectives):
        raise InvalidValue(f"Cannot learn from {name}: it has none of the objectives {list(definition.objectives)}.")
    outcomes: Columns = {}
    for ours, key in theirs.items():
        values = [trial.outcomes.get(key) for trial in complete]
        if key in directions and ours in definition.objectives and ours not in definition.targets:
            # What was better there is better here, whichever way it was counted.
            values = [None if v is None else definition.sign(ours) * merit(directions[key], v) for v in values]
        outcomes[ours] = values
    return params, outcomes


def _stored(name: str, params: Columns, outcomes: Columns, definition: Definition) -> StoredSource:
    """The source, less what cannot be used and what is more than enough."""
    objective = next((key for key in definition.objectives if key in outcomes), None)
    values = np.array(outcomes[objective] if objective else [], dtype=float)
    measured = np.flatnonzero(np.isfinite(values))
    if objective is None or len(measured) < FEWEST_RESULTS:
        raise InvalidValue(f"Cannot learn from {name}: it has fewer than {FEWEST_RESULTS} results. Leave it out.")
    rows = measured[subset(merit(definition.objectives[objective], values[measured]), MAX_RESULTS)].tolist()
    usable = {key: column for key, column in params.items() if _fits(definition.space.by_name[key], column)}
    source = StoredSource(
        name,
        {key: [column[row] for row in rows] for key, column in usable.items()},
        {key: [column[row] for row in rows] for key, column in outcomes.items()},
    )
    normalized = source.normalized(definition)
    if not normalized.shared.any() or len(normalized.X) < FEWEST_RESULTS:
        raise InvalidValue(
            f"Cannot learn from {name}: it shares no parameter with this study, which has "
            f"{definition.space.names!s:.200}. Give the parameters and their choices the same names in both."
        )
    return source


def _fits(parameter: Any, column: Sequence[Any]) -> bool:
    """Whether a source's parameter is of the same kind as ours of that name."""
    if not isinstance(parameter, Choice):
        return all(value is None or is_number(value) for value in column)
    return any(map(parameter.lists, column)) or (parameter.numeric and any(map(is_number, column)))
