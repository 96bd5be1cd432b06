"""Reading what `learn_from` names: studies, optimizers and tables. None of them is changed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from asktell.errors import InvalidType, InvalidValue
from asktell.space.choice import Choice
from asktell.study.definition import Definition
from asktell.study.directions import Target, Way, merit, result_with
from asktell.study.sources import MAX_RESULTS, MAX_SOURCES, StoredSource
from asktell.study.storage import connect
from asktell.study.study import Study
from asktell.study.trial import Trial
from asktell.surrogate.training import subset
from asktell.tables.formats.cells import fold
from asktell.values import is_number

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
FEWEST_RESULTS = 2  # one result has no better or worse

type Columns = dict[str, list[Any]]


def listed(learn_from: Any) -> list[Any]:
    """The argument as a list of sources, if there are not too many."""
    if isinstance(learn_from, Mapping):
        raise InvalidType("learn_from takes a list of sources, not a dict. Make a table of columns a DataFrame.")
    is_one = isinstance(learn_from, str) or hasattr(learn_from, "columns") or not isinstance(learn_from, Iterable)
    sources = [learn_from] if is_one else list(learn_from)
    if len(sources) > MAX_SOURCES:
        raise InvalidValue(f"learn_from takes at most {MAX_SOURCES} sources, not {len(sources)}. Keep the most alike.")
    return sources


def read_sources(sources: Sequence[Any], definition: Definition, old: Definition | None) -> tuple[StoredSource, ...]:
    """Each as it is to be stored. A path is read again only if the study has changed so that it may use more of it."""
    read = []
    for position, source in enumerate(sources, 1):
        if not isinstance(source, str | os.PathLike):
            name = f"source {position}"
            read.append(_stored(name, *_columns(name, source, definition), definition))
            continue
        name = _located_name(os.fspath(source))
        is_url = "://" in os.fspath(source)
        place = name if is_url else str(Path(name).expanduser().resolve())
        is_gone = not is_url and not Path(place).exists()
        copy = _copy_of(place, is_gone, old.sources) if old else None
        if old is None or copy is None or (not is_gone and _terms(old) != _terms(definition)):
            fresh = _stored(name, *_columns(name, source, definition), definition)
            copy = attrs.evolve(fresh, name=copy.name if copy else name, place=place)
        read.append(copy)
    return tuple(read)


def _copy_of(place: str, is_gone: bool, copies: Sequence[StoredSource]) -> StoredSource | None:
    """A file that is gone is known by its name alone, as the study may have moved."""
    namesakes = [copy for copy in copies if is_gone and Path(copy.place).name == Path(place).name]
    return next((copy for copy in copies if copy.place == place), namesakes[0] if len(namesakes) == 1 else None)


def _terms(definition: Definition) -> tuple[Any, ...]:
    """What decides which of a source's cells are copied."""
    choices = {name: getattr(parameter, "values", None) for name, parameter in definition.space.by_name.items()}
    return choices, set(definition.outcomes), definition.vocabulary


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
    params = {key: _respelt(definition.space.by_name[key], column) for key, column in params.items()}
    told = {outcome for trial in complete for outcome in trial.outcomes}
    theirs = {outcome: outcome for outcome in definition.outcomes if outcome in told}
    if len(directions) == len(definition.objectives) == 1:
        theirs.setdefault(definition.outcomes[0], next(iter(directions)))
    if complete and theirs.keys().isdisjoint(definition.objectives):
        raise InvalidValue(f"Cannot learn from {name}: it has none of the objectives {list(definition.objectives)}.")
    outcomes: Columns = {}
    for ours, key in theirs.items():
        values = [trial.outcomes.get(key) for trial in complete]
        is_shared_goal = key in directions and ours in definition.objectives
        outcomes[ours] = _turned(values, directions[key], definition.objectives[ours]) if is_shared_goal else values
    return params, outcomes


def _respelt(parameter: Any, column: list[Any]) -> list[Any]:
    """The values, with each that differs from one of our choices only in case or spaces as that choice."""
    if not isinstance(parameter, Choice):
        return column
    ours = {fold(value): value for value in parameter.values if isinstance(value, str)}
    return [ours.get(fold(v), v) if isinstance(v, str) and not parameter.lists(v) else v for v in column]


def _turned(values: list[Any], theirs: Way, ours: Way) -> list[Any]:
    """Results such that what was better there is better here; as they are, if they span our target."""
    known = np.array(values, dtype=float)
    if not isinstance(ours, Target):
        known = result_with(ours, merit(theirs, known))
    elif np.fmin.reduce(known) <= ours.value <= np.fmax.reduce(known):
        return values
    elif isinstance(theirs, Target):
        known += ours.value - theirs.value
    else:
        merits = merit(theirs, known)
        known = result_with(ours, merits - np.fmax.reduce(merits))
    return [None if np.isnan(value) else value for value in known.tolist()]


def _stored(name: str, params: Columns, outcomes: Columns, definition: Definition) -> StoredSource:
    """The source, less what cannot be used and what is more than enough."""
    objectives = [key for key in definition.objectives if key in outcomes]
    merits = np.array([merit(definition.objectives[key], np.array(outcomes[key], dtype=float)) for key in objectives])
    if np.isfinite(merits).any(0).sum() < FEWEST_RESULTS:
        raise InvalidValue(f"Cannot learn from {name}: it has fewer than {FEWEST_RESULTS} results. Leave it out.")
    usable = {key: column for key, column in params.items() if _fits(definition.space.by_name[key], column)}
    X, shared = StoredSource(name, usable, outcomes).encoded(definition.space)
    if not shared.any():
        raise InvalidValue(
            f"Cannot learn from {name}: it shares no parameter with this study, which has "
            f"{definition.space.names!s:.200}. Give the parameters and their choices the same names in both."
        )
    measured = np.flatnonzero(np.isfinite(merits).any(0) & np.isfinite(X).all(1))
    if len(measured) < FEWEST_RESULTS:
        raise InvalidValue(
            f"Cannot learn from {name}: fewer than {FEWEST_RESULTS} of its results have a value of each shared "
            "parameter, and are at choices that this study has. Leave it out."
        )
    rows = measured[subset(np.nan_to_num(merits[0, measured], nan=-np.inf), MAX_RESULTS)].tolist()
    return StoredSource(
        name,
        {key: [column[row] for row in rows] for key, column in usable.items()},
        {key: [column[row] for row in rows] for key, column in outcomes.items()},
    )


def _fits(parameter: Any, column: Sequence[Any]) -> bool:
    """Whether a source's parameter is of the same kind as ours of that name."""
    if not isinstance(parameter, Choice):
        return all(value is None or is_number(value) for value in column)
    return any(map(parameter.lists, column)) or (parameter.numeric and any(map(is_number, column)))
