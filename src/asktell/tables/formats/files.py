"""A file's bytes, and its text."""

from pathlib import Path

from bs4 import UnicodeDammit

from asktell.errors import InvalidValue

MAX_BYTES = 500_000_000  # about the largest pool, as CSV


def read_bytes(path: Path) -> bytes:
    """The whole file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InvalidValue(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InvalidValue(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    """The file's text, in the encodings that editors and spreadsheets write."""
    return UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
