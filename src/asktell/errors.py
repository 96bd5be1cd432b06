"""The errors and the warning that asktell raises."""

import inspect
import os
import traceback
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile

MAX_LISTED = 20  # known names in a message: more would bury the closest match


class AsktellError(Exception):
    """The base of every error that asktell raises."""


class InvalidValue(AsktellError, ValueError):
    """An argument has a value that cannot be used. Nothing was changed."""


class InvalidType(InvalidValue, TypeError):
    """An argument has a type that cannot be used. Nothing was changed."""


class SpaceExhausted(AsktellError):
    """The space has fewer untried points left than were asked for."""


class StrategyError(AsktellError):
    """A strategy could not be loaded, or broke the strategy protocol."""


class StorageError(AsktellError):
    """A stored study could not be read or written."""


class NoStudy(StorageError):
    """There is no study at the given place."""


class EvaluationError(AsktellError):
    """An evaluation in `run` gave no result."""


class AsktellWarning(UserWarning):
    """Something was accepted that may be a mistake."""


def warn(message: str) -> None:
    """Warns, pointing at the user's line that led here."""
    package = os.path.dirname(__file__) + os.sep
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own_frames = list(takewhile(lambda file: file.startswith((package, "<attrs generated")), files))
    warnings.warn(message, AsktellWarning, stacklevel=len(own_frames) + 1)


def unknown(what: str, given: object, known: Iterable[object]) -> InvalidValue:
    """The error for a name that is not among `known`, with the closest match."""
    names = {repr(name).casefold(): repr(name) for name in known}
    closest = get_close_matches(repr(given).casefold(), names, n=1, cutoff=0)
    hint = f" Did you mean {names[closest[0]]}?" if closest else ""
    listed = ", ".join(list(names.values())[:MAX_LISTED])
    if len(names) > MAX_LISTED:
        listed += ", ..."
    return InvalidValue(f"Unknown {what} {given!r}.{hint} Known: {listed or 'none'}.")
