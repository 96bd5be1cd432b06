"""Cells as people type them, and as spreadsheets keep them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from asktell.errors import InvalidValue

FORMULA = re.compile(r"'*[=+\-@\t\r]")
PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.IGNORECASE)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
SPACED = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
SWAP = str.maketrans(",.", ".,")


def fold(text: Any) -> str:
    """Text without the differences that people do not mean: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).replace("_", " ").casefold().split())


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def escape(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running CSV text as a formula."""
    return f"'{text}" if FORMULA.match(text) and not PLAIN.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def readings(text: str) -> dict[str, float]:
    """The number that the text is under each decimal mark that fits it."""
    text = SPACED.sub("", unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-"))
    found = {}
    for mark, spelled in ((".", text), (",", text.translate(SWAP))):
        if PLAIN.fullmatch(spelled) or GROUPED.fullmatch(spelled):
            found[mark] = float(spelled.replace(",", ""))
    return found


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    texts = {cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)}
    return {next(iter(found)) for found in map(readings, texts) if len(found) == 1}


def to_number(text: str, marks: set[str]) -> float:
    """`marks` are the decimal marks in use around the cell, which settle a text such as 1,234."""
    found = readings(text)
    if not found:
        raise InvalidValue(f"{text!r} is not a number. Write digits only, without units or comments.")
    if len(set(found.values())) == 1 or any(map(math.isnan, found.values())):
        return next(iter(found.values()))
    if len(marks) == 1:
        return found[next(iter(marks))]
    small, large = sorted(found.values(), key=abs)
    raise InvalidValue(f"{text!r} could be {small:g} or {large:.0f}. Write {text.strip()}0 or {large:.0f}.")
