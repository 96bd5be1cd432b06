"""A table of a related problem's results, such as an Optuna study's `trials_dataframe()`."""

from typing import Any

import numpy as np
import pandas as pd

from asktell.errors import InvalidValue, warn
from asktell.space.choice import Choice
from asktell.study.definition import Definition
from asktell.tables.formats.cells import fold
from asktell.tables.formats.findings import describe, refuse
from asktell.tables.formats.loose import first_sheet, numbers, spelling, unread_cells
from asktell.tables.formats.numbers import NumberReader
from asktell.tables.formats.read import Sheet

STATE_COLUMNS = ("status", "state")  # ours, and Optuna's
UNFINISHED = {"pending", "stopped", "failed", "discarded", "running", "waiting", "pruned", "fail"}


def _spellings(definition: Definition) -> dict[str, list[str]]:
    """By parameter and outcome, the columns that may hold it: its own name first, then Optuna's."""
    spellings = {name: [name, f"params_{name}"] for name in definition.space.names}
    for position, name in enumerate(definition.outcomes):
        spellings[name] = [name, f"value_{name}", f"values_{name}", f"user_attrs_{name}"]
        if name in definition.objectives:
            spellings[name].append("value" if len(definition.objectives) == 1 else f"values_{position}")
    return spellings


def earlier_results(name: str, table: Any, definition: Definition) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    """By name, the finished rows' values of the study's parameters and outcomes. None is a blank."""
    spellings = _spellings(definition)
    expected = [*STATE_COLUMNS, *(column for columns in spellings.values() for column in columns)]
    sheet = first_sheet(table, expected, definition.vocabulary.columns)
    for column in STATE_COLUMNS:
        if column in sheet.frame and column not in spellings:
            sheet.frame = sheet.frame[~sheet.frame[column].map(fold).isin(UNFINISHED)]
    found = {key: next((c for c in columns if c in sheet.frame), None) for key, columns in spellings.items()}
    if missing := [key for key in definition.objectives if found[key] is None]:
        raise InvalidValue(
            f"Cannot learn from {name}: it has no column for the objective {missing[0]!r}. Rename the one that holds "
            f"it; the header has {list(sheet.frame)!s:.300}."
        )
    columns = {key: column for key, column in found.items() if column is not None}
    reader = NumberReader(sheet, dict.fromkeys(columns.values(), ()))
    params: dict[str, list[Any]] = {}
    outcomes: dict[str, list[Any]] = {}
    for key, column in columns.items():
        parameter = definition.space.by_name.get(key)
        if isinstance(parameter, Choice) and not parameter.numeric:
            params[key] = _choices(sheet, column, parameter)
            continue
        sheet.frame = sheet.frame.assign(**{column: _unmarked(sheet.frame[column], key, definition)})
        values = numbers(reader, sheet, column)
        unread = unread_cells(sheet, column, values)
        if parameter is not None:
            refuse(unread)
        elif unread:
            warn(f"These results of {name} are left out:\n{describe(unread)}")
        if parameter is not None and np.isnan(values).all():
            continue
        (outcomes if parameter is None else params)[key] = [None if np.isnan(v) else v for v in values.tolist()]
    return params, outcomes


def _unmarked(cells: pd.Series, name: str, definition: Definition) -> pd.Series:
    """The cells, with each mark as its number, or else as a blank."""

    vocabulary = definition.vocabulary

    def unmarked(cell: Any) -> Any:
        meaning = vocabulary.meaning(cell, name, is_result=name in definition.outcomes)
        return cell if meaning is None else None if isinstance(meaning, str) else meaning

    return cells.astype(object).map(unmarked) if vocabulary.marks else cells


def _choices(sheet: Sheet, column: str, choice: Choice) -> list[Any]:
    """Each cell as the value that it stands for, or else as text."""
    values = {spelling(value): value for value in choice.values}
    cells = sheet.frame[column].tolist()
    return [None if pd.isna(c) is True else c if choice.lists(c) else values.get(spelling(c), str(c)) for c in cells]
