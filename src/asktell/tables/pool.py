"""A finite list of candidates."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from asktell.errors import InvalidType
from asktell.space.choice import Choice
from asktell.space.parameters import Integer, Parameter, Real
from asktell.space.scales import spans_decades
from asktell.space.space import Space
from asktell.values import Array

SAMPLE = 100_003  # cells that a column's scale is judged by, at most
MAX_LEVELS = 1000  # a column over decades with up to this many values is an ordered choice, whose log scale admits 0


class Pool:
    """A table of candidates: only its rows are asked, each once. Repeated rows are one candidate.

    Args:
        table: A DataFrame, or the path of a CSV or xlsx file. Numeric columns are modelled by value,
            on a log scale if they are spread over decades, and the others as choices.
        columns: The columns that are parameters. By default all are.
    """

    def __init__(self, table: Any, columns: Sequence[str] | None = None) -> None:
        from asktell.tables.formats.candidates import read_candidates  # pandas is slow to import

        if isinstance(columns, str):
            raise InvalidType(f"columns takes a list of names, like [{columns!r}].")
        if columns is not None and not isinstance(columns, Iterable):
            raise InvalidType(f"columns takes a list of names, not {columns!r}.")
        frame = read_candidates(table, columns)
        parameters = {}
        numbers = np.empty(frame.shape)
        for i, name in enumerate(frame):
            parameters[name], numbers[:, i] = _parameter(frame[name].infer_objects())
        repeated = frame.duplicated().to_numpy()
        self.space = Space(parameters, numbers[~repeated] if repeated.any() else numbers)

    def __len__(self) -> int:
        return len(self.space.row_index.X)

    def __repr__(self) -> str:
        return f"Pool({len(self)} rows of {self.space.names})"


def _parameter(column: Any) -> tuple[Parameter, Array]:
    """The parameter that spans a column, and the number of each cell."""
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype=float)
        is_log = spans_decades(np.unique(numbers[:: 1 + len(numbers) // SAMPLE]))
        if is_log and column.nunique() <= MAX_LEVELS:
            return Choice(sorted(column.unique().tolist()), ordered=True), numbers
        kind = Real if column.dtype.kind == "f" else Integer
        return kind(column.min(), column.max(), log=is_log and bool(column.min() > 0)), numbers
    codes, values = column.factorize()
    return Choice(values.tolist()), codes
