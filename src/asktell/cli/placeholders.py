"""Putting a trial's values into a command and into template files."""

import re
import shutil
import stat
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from asktell.errors import EvaluationError, InvalidValue, unknown
from asktell.study.trial import Trial

ID = "id"
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")  # a doubled brace, or {name}
NAME = re.compile(r"[\w-]+")  # braces around anything else, such as JSON, are no misspelt parameter
BATCH_SUFFIXES = (".bat", ".cmd")  # Windows runs these through its shell, asked or not
BATCH_SYNTAX = re.compile(r'[&|<>^%!"\r\n]')  # what that shell acts on


def values_of(trial: Trial, names: Collection[str]) -> dict[str, Any]:
    """What the placeholders stand for. A parameter called "id" hides the trial's, even while it is inactive."""
    return dict(trial.params) if ID in names else {ID: trial.id, **trial.params}


class Command:
    """A program and its arguments. Making it refuses one that would fail in every trial.

    Attributes:
        used: The names that stand in it.
    """

    def __init__(self, words: Sequence[str], names: Sequence[str]) -> None:
        self._words = words
        self._names = names
        self.used = [name for word in words for name in _placeholders(word)]
        for name in self.used:
            if name not in [*names, ID] and NAME.fullmatch(name):
                raise InvalidValue(f"{unknown('parameter', name, names)} Write {{{{ and }}}} for literal braces.")
        if not PLACEHOLDER.search(words[0]):
            _find_executable(words[0])

    def filled(self, values: Mapping[str, Any]) -> list[str]:
        """The command at one point, less the arguments that name an inactive parameter."""
        inactive = set(self._names) - set(values)
        kept = [word for word in self._words if inactive.isdisjoint(_placeholders(word))]
        name, *arguments = [_fill(word, values) for word in kept]
        executable = _find_executable(name)
        if executable.lower().endswith(BATCH_SUFFIXES):
            _check_batch_arguments(arguments)
        return [executable, *arguments]


class Template:
    """A file to copy for each trial. It is read once, so that an edit cannot change a run halfway.

    Attributes:
        name: That of the file, and of its copies.
        used: The names that stand in it.
    """

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.name = path.name
        self._content = path.read_bytes()
        self._mode = stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR
        self._names = {_encoded(f"{{{name}}}"): name for name in [*names, ID]}
        self._placeholder = re.compile(b"|".join(map(re.escape, self._names)))
        self.used = [self._names[found] for found in self._placeholder.findall(self._content)]

    def write(self, folder: Path, values: Mapping[str, Any]) -> None:
        """Writes the copy, with nothing in place of an inactive parameter."""

        def replacement(match: re.Match[bytes]) -> bytes:
            return _encoded(values.get(self._names[match[0]], ""))

        copy = folder / self.name
        copy.touch()
        copy.chmod(self._mode)
        copy.write_bytes(self._placeholder.sub(replacement, self._content))


def _encoded(value: Any) -> bytes:
    return str(value).encode(errors="surrogateescape")


def _check_batch_arguments(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if syntax := BATCH_SYNTAX.search(argument):
            raise EvaluationError(
                f"Cannot pass {argument!r} to a batch file, whose shell would act on the {syntax[0]!r}. "
                "Call the program itself, or change the value."
            )


def _find_executable(name: str) -> str:
    """The program's path, from any folder. Given a bare name, Windows would prefer the running Python's to PATH."""
    path = shutil.which(name)
    if path is None:
        raise InvalidValue(f"Cannot run {name!r}: no such executable. A local one needs ./ before it.")
    return str(Path(path).absolute())


def _placeholders(word: str) -> list[str]:
    """The names that stand in braces."""
    return [name for name in PLACEHOLDER.findall(word) if name]


def _fill(word: str, values: Mapping[str, Any]) -> str:
    """The word with values in place of their names, and single braces in place of doubled ones."""

    def replacement(match: re.Match[str]) -> str:
        text = match[0]
        name = match[1]
        if name is None:
            return text[0]
        return str(values[name]) if name in values else text

    return PLACEHOLDER.sub(replacement, word)
