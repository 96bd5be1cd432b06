"""Writing a table so that text stays text."""

import csv
import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from asktell.errors import InvalidValue
from asktell.sheets.cells import escape


def cell(value: Any) -> Any:
    """What a spreadsheet can hold of a value."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InvalidValue(f"Cannot write {path}. Give a name that ends in .csv or .xlsx.")
    if not os.access(path.parent, os.W_OK) or path.is_dir():
        raise InvalidValue(f"Cannot write {path}. Name a file in a folder that exists and is writable.")


def write_csv(rows: list[list[Any]], file: Any) -> None:
    csv.writer(file).writerows([escape(value) if isinstance(value, str) else value for value in row] for row in rows)


def _write_xlsx(rows: list[list[Any]], path: Path) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("trials")
    sheet.freeze_panes = "A2"

    def text(value: str) -> Any:
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        written.data_type = "s"  # openpyxl would take a leading = for a formula
        return written

    for row in rows:
        sheet.append([text(value) if isinstance(value, str) else value for value in row])
    book.save(path)


def rows_of(frame: pd.DataFrame) -> list[list[Any]]:
    values = frame.astype(object).where(frame.notna(), None)
    return [list(frame.columns), *([cell(value) for value in row] for row in values.to_numpy().tolist())]


def write_sheet(frame: pd.DataFrame, path: Path) -> None:
    """Replaces the file in one step, so that a failure leaves the old one."""
    check_writable(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if path.suffix.lower() == ".xlsx":
            _write_xlsx(rows_of(frame), draft)
        else:
            with draft.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
                write_csv(rows_of(frame), file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
