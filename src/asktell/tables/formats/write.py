"""Writing a table so that text stays text."""

import csv
import json
import math
import os
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from asktell.errors import InvalidValue
from asktell.tables.formats.cells import escape, legible, readings, same_value
from asktell.values import is_number

MAX_WHOLE = 10**15  # a spreadsheet keeps fifteen digits of a number, so a longer one is written as text


def cell(value: Any) -> Any:
    """What a spreadsheet can hold of a value."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def is_copy(given: Any, value: Any) -> bool:
    """Whether a cell is what becomes of the value when it is written, saved by a spreadsheet and read."""
    given = cell(given)
    written = cell(value)
    if isinstance(given, bool) or isinstance(written, bool):
        return str(given).casefold() == str(written).casefold()
    if is_number(given) or is_number(written):
        pairs = [(one, other) for one in _numbers(given) for other in _numbers(written)]
        return str(given) == str(written) or any(same_value(*pair) for pair in pairs)
    text = str(written)
    return _bare(str(given)) in (_bare(text), _bare(legible(text)), _bare(_encodable(text)))


def rows_of(frame: pd.DataFrame) -> list[list[Any]]:
    """The header and the rows, as cells."""
    values = frame.astype(object).where(frame.notna(), None)
    return [list(frame.columns), *([cell(value) for value in row] for row in values.to_numpy().tolist())]


def check_writable(path: Path) -> None:
    """Refuses a path that `write_sheet` is sure to fail on."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InvalidValue(f"Cannot write {path}. Give a name that ends in .csv or .xlsx.")
    if not os.access(path.parent, os.W_OK) or path.is_dir():
        raise InvalidValue(f"Cannot write {path}. Name a file in a folder that exists and is writable.")


def write_sheet(frame: pd.DataFrame, path: Path) -> None:
    """Replaces the file in one step, so that a failure leaves the old one."""
    check_writable(path)
    write = _write_xlsx if path.suffix.lower() == ".xlsx" else _write_csv
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        write(rows_of(frame), draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InvalidValue(
            f"Cannot write {path}: {error.strerror}. If a spreadsheet has it open, close it; or choose another name."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _numbers(cell: Any) -> list[Any]:
    return [cell] if is_number(cell) else list(readings(str(cell)).values())


def _bare(text: str) -> str:
    """Text without what files do not keep: the kind of line end, outer spaces and a leading apostrophe."""
    lines = text.replace("_x000D_", "\r").replace("\r\n", "\n").replace("\r", "\n")
    return lines.strip().lstrip("'").strip()


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _write_csv(rows: list[list[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
        writer = csv.writer(file)
        for row in rows:
            writer.writerow([escape(_encodable(value)) if isinstance(value, str) else value for value in row])


def _write_xlsx(rows: list[list[Any]], path: Path) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    tab = book.create_sheet("trials")
    tab.freeze_panes = "A2"

    def typed(value: Any) -> Any:
        """Left to itself, openpyxl takes a leading = for a formula and drops a float's last digit."""
        if value is None or isinstance(value, bool):
            return value
        written = WriteOnlyCell(tab, legible(str(value)))
        written.data_type = "n" if _fits_number_cell(value) else "s"
        return written

    for row in rows:
        tab.append([typed(value) for value in row])
    book.save(path)


def _fits_number_cell(value: str | float) -> bool:
    if isinstance(value, str):
        return False
    return abs(value) < MAX_WHOLE if isinstance(value, int) else math.isfinite(value)
