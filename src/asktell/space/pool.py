"""A finite list of candidates."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from asktell.errors import InvalidType, InvalidValue
from asktell.space.parameters import Choice, Integer, Parameter, Real
from asktell.space.space import Space
from asktell.values import Array

MAX_CELLS = 50_000_000


class Pool:
    """A table of candidates: only its rows are asked, each once. Repeated rows are one candidate.

    Args:
        table: A DataFrame, or the path of a CSV or xlsx file. Numeric columns are modelled by value,
            and the others as choices.
        columns: The columns that are parameters. By default all are.
    """

    def __init__(self, table: Any, columns: Sequence[str] | None = None) -> None:
        from asktell.sheets.read import read_sheet

        if isinstance(columns, str):
            raise InvalidType(f"columns takes a list of names, like [{columns!r}].")
        sheet = read_sheet(table, list(columns or ()))
        names = list(sheet.frame.columns if columns is None else columns)
        sheet.require(names)
        if not 0 < len(sheet.frame) * len(names) <= MAX_CELLS:
            raise InvalidValue(
                f"A pool needs 1 to {MAX_CELLS:,} cells, but this one has {len(sheet.frame):,} rows "
                f"of {len(names)} columns."
            )
        frame = sheet.typed(names) if isinstance(table, str | os.PathLike) else sheet.frame[names]
        parameters, numbers = {}, np.empty(frame.shape)
        for i, name in enumerate(names):
            if (blank := frame[name].isna() | frame[name].isin([np.inf, -np.inf])).any():
                raise sheet.error(
                    blank.idxmax(), name, "The cell is empty or not finite. Fill it in or remove the row."
                )
            parameters[name], numbers[:, i] = _parameter(frame[name].infer_objects())
        repeated = frame.duplicated().to_numpy()
        self.space = Space(parameters, numbers[~repeated] if repeated.any() else numbers)

    def __len__(self) -> int:
        return len(self.space.row_index.X)

    def __repr__(self) -> str:
        return f"Pool({len(self)} rows of {self.space.names})"


def _parameter(column: Any) -> tuple[Parameter, Array]:
    if column.dtype.kind in "iuf":
        kind = Real if column.dtype.kind == "f" else Integer
        return kind(column.min(), column.max()), column.to_numpy(dtype=float)
    codes, values = column.factorize()
    return Choice(values.tolist()), codes
