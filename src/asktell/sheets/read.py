"""Finding the table in a file."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
from charset_normalizer import from_bytes

from asktell.errors import InvalidType, InvalidValue, unknown
from asktell.sheets.cells import decimal_marks, fold, is_blank, readings, to_number, unescape

MAX_BYTES = 500_000_000
HEADER_WITHIN = 50  # rows from the top
IN_MEMORY = "The table"
# Short files give a detector little to go on, so it chooses among the encodings that spreadsheets write.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class Sheet:
    """A table whose index holds each row's number, as its owner sees it."""

    def __init__(self, frame: pd.DataFrame, source: str, expected: Sequence[str], separator: str = ",") -> None:
        self.source, self._separator = source, separator
        self.in_memory = source == IN_MEMORY
        folded = {fold(name): name for name in expected}
        names = [str(name) if name in expected else folded.get(fold(name), str(name).strip()) for name in frame]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InvalidValue(f"{source} has the column {repeated[0]!r} twice. Rename or remove one.")
        self.frame = frame.set_axis(names, axis=1)
        self._marks: dict[str | None, set[str]] = {}

    def require(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.frame:
                raise InvalidValue(f"{self.source} lacks a column. {unknown('column', name, self.frame)}")

    def error(self, row: Any, column: str | None, cause: object) -> InvalidValue:
        return InvalidValue(f"{self.source}, row {row}{f', column {column!r}' if column else ''}: {cause}")

    def _decimal_marks(self, column: str | None) -> set[str]:
        if column not in self._marks:
            cells = self.frame.head(10_000) if column is None else self.frame[column].head(10_000)
            self._marks[column] = decimal_marks(cells.to_numpy().ravel())
        return self._marks[column]

    def number(self, text: str, column: str) -> float:
        """Text such as 1,234 is read like the rest of its column or, failing that, of the sheet."""
        marks = self._decimal_marks(column) or self._decimal_marks(None)
        if not self._decimal_marks(column) and ("," in text or self._separator != ","):
            marks = marks & set(text)  # a column typed by hand need not group as the others do
        elif not marks:
            marks = {"."}
        return to_number(text, marks)

    def typed(self, names: Sequence[str]) -> pd.DataFrame:
        """The columns as numbers where they hold numbers, and otherwise as trimmed text."""
        return pd.DataFrame({name: self._typed(name) for name in names})

    def _typed(self, name: str) -> pd.Series:
        column = self.frame[name].infer_objects()
        if column.dtype.kind in "iufb":
            return column
        distinct = column.dropna().unique()
        if self._separator == "," and all(isinstance(cell, str) for cell in distinct[:1]):
            try:
                return _narrowed(column.astype(float))
            except ValueError:
                pass
        texts = [cell for cell in distinct if isinstance(cell, str) and not readings(cell)]
        if len(texts) * 2 >= len(distinct):
            self._check_labels(name, texts)
            return column.map({cell: cell.strip() if isinstance(cell, str) else cell for cell in distinct})
        numbers = {}
        for cell in distinct:
            try:
                numbers[cell] = self.number(cell, name) if isinstance(cell, str) else cell
            except InvalidValue as error:
                raise self.error((column == cell).idxmax(), name, error) from None
        return _narrowed(column.map(numbers).astype(float))

    def _check_labels(self, name: str, texts: Sequence[str]) -> None:
        column, spelling = self.frame[name], dict[str, str]()
        if name == self.frame.columns[0] and fold(column.iloc[-1]).rstrip(":") in ("total", "totals", "sum"):
            raise self.error(column.index[-1], name, "This looks like a row of totals. Remove it.")
        for text in texts:
            if (other := spelling.setdefault(fold(text), text.strip())) != text.strip():
                cause = f"Is {text!r} the same as {other!r}? Spell them alike, or more differently."
                raise self.error((column == text).idxmax(), name, cause)


def _narrowed(numbers: pd.Series) -> pd.Series:
    return numbers.astype(int) if ((numbers % 1 == 0) & (numbers.abs() < 2**52)).all() else numbers


def read_text(path: Path) -> str:
    text = from_bytes(_read_bytes(path), cp_isolation=ENCODINGS, threshold=1.0).best()
    if text is None:
        raise InvalidValue(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(text)


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InvalidValue(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InvalidValue(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _header(rows: Sequence[Sequence[Any]], expected: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest row looks like a header, and its index: it is the first of the fullest."""
    wanted = set(map(fold, expected))
    scores = []
    for row in rows[:HEADER_WITHIN]:
        cells = [fold(unescape(str(cell))) for cell in row if not is_blank(cell)]
        unnamed_index = bool(cells) and is_blank(row[0])
        scores.append((len(wanted.intersection(cells)), len(cells) + unnamed_index))
    if not expected and scores:  # the width that most rows have: a stray cell should not make its row the header
        usual = Counter(width for _, width in reversed(scores) if width).most_common(1)
        scores = [(0, min(width, usual[0][0])) if usual else (0, 0) for _, width in scores]
    return (max(scores), scores.index(max(scores))) if scores else ((0, 0), 0)


def _csv_rows(path: Path, expected: Sequence[str]) -> tuple[list[list[Any]], str]:
    text = read_text(path)

    def parse(separator: str) -> Any:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != "\t")

    def merit(separator: str) -> tuple[int, int]:
        rows = list(islice(parse(separator), HEADER_WITHIN))
        (matches, width), start = _header(rows, expected)
        if not width or re.fullmatch(r"\d+", rows[start][0]):
            return matches, -1
        return matches, sum(len(row) == len(rows[start]) for row in rows[start:]) * (width > 1)

    try:
        separator = max(",;\t|", key=merit)
        rows = list(parse(separator))
    except csv.Error as error:
        raise InvalidValue(f"{path} is not valid CSV ({error}). Check its quotes, or save it again.") from None
    return [[unescape(cell) if cell.strip() else None for cell in row] for row in rows], separator


def _xlsx_rows(path: Path, expected: Sequence[str]) -> list[list[Any]]:
    import openpyxl

    def load(values: bool) -> list[list[list[Any]]]:
        book = openpyxl.load_workbook(io.BytesIO(_read_bytes(path)), read_only=True, data_only=values)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
        return [list(map(list, sheet.iter_rows(values_only=True))) for sheet in book.worksheets]

    try:
        sheets = load(values=True)
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise InvalidValue(f"{path} is not an xlsx workbook ({error}). Save it again as xlsx or CSV.") from None
    chosen = max(range(len(sheets)), key=lambda i: _header(sheets[i], expected)[0])
    rows = sheets[chosen]
    if any(None in row for row in rows):  # a formula that was never calculated must not pass for a blank
        for row, written in zip(rows, load(values=False)[chosen], strict=True):
            row[:] = [source if cell is None else cell for cell, source in zip(row, written, strict=True)]
    return [[None if is_blank(cell) else cell for cell in row] for row in rows]


def read_sheet(table: Any, expected: Sequence[str]) -> Sheet:
    """A DataFrame or file as a sheet. Columns that are spelt much like `expected` names get those names."""
    if isinstance(table, pd.DataFrame):
        return Sheet(table.set_axis(range(1, len(table) + 1)), IN_MEMORY, expected)
    if not isinstance(table, str | os.PathLike):
        raise InvalidType(f"Expected a DataFrame, or the path of a CSV or xlsx file, not {table!r:.80}.")
    path = Path(table).expanduser()
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InvalidValue(f"Cannot read {path.suffix} files. Save {path.name} as xlsx or CSV.")
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows, separator = (_xlsx_rows(path, expected), ",") if workbook else _csv_rows(path, expected)
    (_, width), start = _header(rows, expected)
    if not width:
        raise InvalidValue(f"{path} is empty. It needs a header row, and a row per experiment.")
    header = rows[start]
    body = {n: row for n, row in enumerate(rows[start + 1 :], start + 2) if row != header}
    for number, row in body.items():
        if not workbook and any(row[len(header) :]):
            raise InvalidValue(
                f"{path}, row {number}: it has more cells than the header. Quote any text or number that holds "
                f"a {separator!r}."
            )
    frame = pd.DataFrame(list(body.values()), index=list(body), dtype=object).dropna(how="all")
    frame = frame.reindex(columns=range(max(len(header), frame.shape[1])))
    labels = dict(enumerate(header))
    # An unnamed first column is the row index that pandas and R write.
    kept = [i for i in frame if labels.get(i) is not None or (i and frame[i].notna().any())]
    names = [f"column {i + 1}" if labels.get(i) is None else labels[i] for i in kept]
    return Sheet(frame[kept].set_axis(names, axis=1), str(path), expected, separator)
