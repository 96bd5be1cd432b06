"""The cells of an xlsx workbook, as a spreadsheet shows them."""

import io
import re
import warnings
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.utils import range_boundaries

from asktell.errors import InvalidValue
from asktell.tables.formats.cells import Percentage, Uncalculated, is_blank
from asktell.tables.formats.files import read_bytes
from asktell.tables.formats.grid import Grid
from asktell.values import is_number

# In a number format, quoted text and the character after \, _ or * are only decoration.
DECORATION = re.compile(r'"[^"]*"|[\\_*].')
FORMULA_TAG = re.compile(rb"<(\w+:)?f[\s>/]")
LINK_TAG = re.compile(rb"<(\w+:)?hyperlink\s")
# A program that cannot calculate asks the next spreadsheet to, which drops the request when it saves.
AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_workbook(path: Path) -> list[Grid]:
    """A grid for each tab."""
    data = read_bytes(path)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about what it would lose in saving
            return _grids(data, str(path))
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise InvalidValue(f"{path} is not an xlsx workbook ({error}). Save it again as xlsx or CSV.") from None


def _grids(data: bytes, source: str) -> list[Grid]:
    tabs = _tabs(data, values=True)
    formula_tabs = _tabs(data, values=False)
    with ZipFile(io.BytesIO(data)) as archive:
        attachments = _attachments(archive)
        settings = [archive.read(part) for part in archive.namelist() if part.startswith("xl/workbook")]
    awaits_calculation = any(map(AWAITS_CALCULATION.search, settings))
    grids = []
    for tab, formula_tab in zip(tabs, formula_tabs, strict=True):
        # Only openpyxl's read-only mode is lean, and it has no public way to the merged cells.
        with tab._get_source() as file:
            xml = file.read()
        rows = [[_shown(cell) for cell in row] for row in tab.iter_rows()]
        extras = list(attachments)
        if FORMULA_TAG.search(xml):
            extras.append("formulas")
            _mark_uncalculated(rows, tab, formula_tab, awaits_calculation)
        if LINK_TAG.search(xml):
            extras.append("links")
        merged_across = _fill_merged(rows, [area.decode() for area in MERGED_RANGE.findall(xml)])
        name = f"{source}, tab {tab.title!r}" if len(tabs) > 1 else source
        grids.append(Grid(name, rows, merged_across=merged_across, extras=extras))
    return grids


def _tabs(data: bytes, values: bool) -> list[Any]:
    tabs = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values).worksheets
    for tab in tabs:
        tab.reset_dimensions()  # some programs write wrong ones
    return tabs


def _attachments(archive: ZipFile) -> list[str]:
    """What the workbook holds beside its cells."""
    found = []
    parts = archive.namelist()
    if any("comments" in part.lower() for part in parts):
        found.append("comments")
    # Some programs save an empty drawing with each tab. Whatever is drawn has an anchor.
    if any(b"Anchor>" in archive.read(part) for part in parts if part.startswith("xl/drawings/drawing")):
        found.append("charts or pictures")
    return found


def _shown(cell: Any) -> Any:
    value = cell.value
    if is_number(value) and "%" in cell.number_format and "%" in DECORATION.sub("", cell.number_format):
        return Percentage(float(f"{value * 100:.15g}"))  # without the product's rounding error
    return None if is_blank(value) else value


def _mark_uncalculated(rows: list[list[Any]], tab: Any, formula_tab: Any, awaits_calculation: bool) -> None:
    """A formula without a value must not pass for a blank, nor for the 0 that XlsxWriter saves in its place."""
    placeholders = (None, 0) if awaits_calculation else (None,)
    for row, values, formulas in zip(rows, tab.iter_rows(), formula_tab.iter_rows(), strict=True):
        for column, (value, formula) in enumerate(zip(values, formulas, strict=True)):
            shows_empty_text = value.data_type == "str"
            if formula.data_type == "f" and value.value in placeholders and not shows_empty_text:
                row[column] = Uncalculated(str(getattr(formula.value, "text", formula.value)))


def _fill_merged(rows: list[list[Any]], areas: list[str]) -> dict[tuple[int, int], Any]:
    """Copies each merged value down. Returns the cells to its right, which in a title are to stay blank."""
    width = max(map(len, rows), default=0)
    # A row with nothing of its own is only the lower half of a tall one.
    filled = [any(cell is not None for cell in row) for row in rows]
    across: dict[tuple[int, int], Any] = {}
    for area in areas:
        left, top, right, bottom = (edge - 1 for edge in range_boundaries(area))
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        for index in range(top, min(bottom + 1, len(rows))):
            if filled[index]:
                rows[index] += [None] * (width - len(rows[index]))
                rows[index][left] = value
                across |= {(index, column): value for column in range(left + 1, min(right + 1, width))}
    return across
