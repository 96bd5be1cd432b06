"""An external program as the function to optimize."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from asktell.errors import EvaluationError, InvalidValue, unknown

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")  # a doubled brace, or {name}
NAME = re.compile(r"[\w-]+")  # braces around anything else, such as JSON, are no misspelt parameter
BATCH_SUFFIXES = (".bat", ".cmd")  # Windows runs these through its shell, asked or not
BATCH_SYNTAX = re.compile(r'[&|<>^%!"\r\n]')  # what that shell acts on
GUARD = Path(__file__).with_name("guard.py")
# The guard must outlive a Ctrl-C at the terminal, to clean up. On Windows this flag does what a new session does.
OWN_PROCESS_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
REASON_BYTES = 1000  # of the end of stderr: enough for the last frames of a traceback
RESULT_BYTES = 1_000_000  # of the end of stdout: a long line of JSON fits, and a huge log is not read
MAX_POSIX_STATUS = 255  # larger ones are Windows' codes, which are documented in hexadecimal


class Program:
    """Runs a command with `{name}` filled in, and reads the result from its last line of output."""

    def __init__(self, command: Sequence[str], names: Sequence[str], timeout: float | None) -> None:
        _check_command(command, names)
        self._command = command
        self._names = names
        self._timeout = timeout
        self._lifelines: set[IO[bytes]] = set()  # the input of each running guard

    def __call__(self, /, **params: Any) -> Any:
        """Runs the command at one point."""
        arguments = self._arguments(params)
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            problem = self._run(arguments, out, err)
            if problem:
                raise EvaluationError(f"{problem}. {_tail(err, REASON_BYTES)}".strip())
            lines = _tail(out, RESULT_BYTES).splitlines()
        return self._result(lines[-1] if lines else "")

    def _arguments(self, params: Mapping[str, Any]) -> list[str]:
        """The command at one point, less the arguments that name an inactive parameter."""
        inactive = set(self._names) - set(params)
        kept = [argument for argument in self._command if inactive.isdisjoint(_placeholders(argument))]
        name, *arguments = [_fill(argument, params) for argument in kept]
        executable = _find_executable(name)
        if executable.lower().endswith(BATCH_SUFFIXES):
            _check_batch_arguments(arguments)
        return [executable, *arguments]

    def _run(self, arguments: Sequence[str], out: IO[bytes], err: IO[bytes]) -> str | None:
        """Runs a command under the guard, until it ends or its time is up. Returns what went wrong, if anything."""
        guard = subprocess.Popen(
            [sys.executable, "-I", "-S", str(GUARD), *arguments],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            # On Windows, a Python program would write to these files in a code page that lacks most characters.
            env=os.environ | {"PYTHONIOENCODING": "utf-8:surrogateescape"},
            start_new_session=True,
            creationflags=OWN_PROCESS_GROUP,
        )
        assert guard.stdin
        self._lifelines.add(guard.stdin)
        try:
            status = guard.wait(self._timeout)
        except subprocess.TimeoutExpired:
            return f"Timed out after {self._timeout:g} s"
        finally:
            guard.stdin.close()
            self._lifelines.discard(guard.stdin)
            guard.wait()
        if status > MAX_POSIX_STATUS:
            return f"Exit status 0x{status:08X}"
        return f"Exit status {status}" if status else None

    def _result(self, line: str) -> Any:
        try:
            return json.loads(line) if line.lstrip().startswith("{") else float(line)
        except ValueError:
            raise EvaluationError(f"The last line of output is no number or JSON object: {line[:200]!r}") from None

    def stop(self) -> None:
        """Ends every command that is still running."""
        for lifeline in list(self._lifelines):
            lifeline.close()


def _check_command(command: Sequence[str], names: Sequence[str]) -> None:
    """Refuses a command that would fail, or ignore a parameter, in every trial."""
    used = [name for argument in command for name in _placeholders(argument)]
    for name in used:
        if name not in names and NAME.fullmatch(name):
            raise InvalidValue(f"{unknown('parameter', name, names)} Write {{{{ and }}}} for literal braces.")
    for name in names:
        if name not in used:
            raise InvalidValue(f"The command never uses {name!r}. Put {{{name}}} among its arguments.")
    if not PLACEHOLDER.search(command[0]):
        _find_executable(command[0])


def _check_batch_arguments(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if syntax := BATCH_SYNTAX.search(argument):
            raise EvaluationError(
                f"Cannot pass {argument!r} to a batch file, whose shell would act on the {syntax[0]!r}. "
                "Call the program itself, or change the value."
            )


def _find_executable(name: str) -> str:
    """The program's path. Given a bare name, Windows would prefer the running Python's folder to PATH."""
    path = shutil.which(name)
    if path is None:
        raise InvalidValue(f"Cannot run {name!r}: no such executable. A local one needs ./ before it.")
    return path


def _placeholders(argument: str) -> list[str]:
    """The names that stand in braces."""
    return [name for name in PLACEHOLDER.findall(argument) if name]


def _fill(argument: str, params: Mapping[str, Any]) -> str:
    """The argument with values in place of their names, and single braces in place of doubled ones."""

    def replacement(match: re.Match[str]) -> str:
        text = match[0]
        name = match[1]
        if name is None:
            return text[0]
        return str(params[name]) if name in params else text

    return PLACEHOLDER.sub(replacement, argument)


def _tail(file: IO[bytes], size: int) -> str:
    """The last `size` bytes, as text."""
    end = file.seek(0, os.SEEK_END)
    file.seek(max(0, end - size))
    return file.read().decode(errors="replace").strip()
