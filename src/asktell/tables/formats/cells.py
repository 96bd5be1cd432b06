"""Cells as people type them, and as spreadsheets keep them."""

import math
import re
import unicodedata
from typing import Any

import attrs

from asktell.values import is_number

FORMULA = re.compile(r"'*[=+\-@\t\r]")
PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.IGNORECASE)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
SPACED = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
RAISED_OR_LOWERED = re.compile("[\u00b2\u00b3\u00b9\u2070-\u2089]")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SWAP_MARKS = str.maketrans(",.", ".,")
MAX_CHARACTERS = 32_767  # in a cell of Excel
MIN_DECIMALS = 6  # a number rounded more coarsely was rounded by a person, who then ran it so
FRACTION_TOLERANCE = 1e-9  # Excel saves a CSV file with the ten digits that it shows
WHOLE_TOLERANCE = 1e-14  # and keeps fifteen digits of any number


@attrs.frozen
class Percentage:
    """A number that a workbook shows with a percent sign: 85 for the 0.85 that it stores."""

    shown: float

    def __str__(self) -> str:
        return f"{self.shown:.15g}%"


@attrs.frozen
class Uncalculated:
    """A formula that was saved without its value, as programs other than spreadsheets do."""

    formula: str
    cause = "The formula has never been calculated. Open the file in a spreadsheet, recalculate all, and save it."

    def __str__(self) -> str:
        return self.formula


def legible(text: str) -> str:
    """As much of the text as a workbook's cell can hold."""
    return NOT_IN_XML.sub("\ufffd", text[:MAX_CHARACTERS])


def fold(text: Any) -> str:
    """Text without the differences that people do not mean: case, spacing and Unicode form."""
    normal = unicodedata.normalize("NFKC", str(text))
    return " ".join(normal.replace("_", " ").casefold().split())


def is_blank(cell: Any) -> bool:
    """Whether the cell looks empty."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def escape(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running CSV text as a formula."""
    return f"'{text}" if FORMULA.match(text) and not PLAIN.fullmatch(text) else text


def unescape(text: str) -> str:
    """Undoes `escape`."""
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def readings(text: str) -> dict[str, float]:
    """The number that the text is under each decimal mark that fits it."""
    if RAISED_OR_LOWERED.search(text):
        return {}  # normalizing would make 102 of ten squared
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    text = SPACED.sub("", text)
    found = {}
    for mark, spelled in ((".", text), (",", text.translate(SWAP_MARKS))):
        if PLAIN.fullmatch(spelled) or GROUPED.fullmatch(spelled):
            found[mark] = float(spelled.replace(",", ""))
    return found


def same_value(given: Any, recorded: Any) -> bool:
    """Whether a cell is the recorded value, less the digits that a spreadsheet drops when it saves."""
    if not (is_number(given) and is_number(recorded)):
        return repr(given) == repr(recorded)
    if given == recorded:
        return True
    try:
        given = float(given)
        recorded = float(recorded)
    except OverflowError:
        return False
    decimals = len(repr(given).partition(".")[2])
    if decimals >= MIN_DECIMALS and "e" not in repr(given) and round(recorded, decimals) == given:
        return True
    return math.isclose(given, recorded, rel_tol=WHOLE_TOLERANCE if recorded.is_integer() else FRACTION_TOLERANCE)
