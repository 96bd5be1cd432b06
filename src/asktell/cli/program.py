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

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
GUARD = Path(__file__).with_name("guard.py")


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return file.read().decode(errors="replace").strip()


class Program:
    """Runs a command with `{name}` filled in, and reads the result from its last line of output."""

    def __init__(self, command: Sequence[str], names: Sequence[str], timeout: float | None) -> None:
        self._command, self._names, self._timeout = command, names, timeout
        self._lifelines: set[IO[bytes]] = set()
        used = [match[1] for argument in command for match in PLACEHOLDER.finditer(argument) if match[1]]
        if strange := [name for name in used if name not in names and re.fullmatch(r"[\w-]+", name)]:
            raise InvalidValue(f"{unknown('parameter', strange[0], names)} Write {{{{ and }}}} for literal braces.")
        if unused := [name for name in names if name not in used]:
            raise InvalidValue(f"The command never uses {unused[0]!r}. Put {{{unused[0]}}} among its arguments.")
        if not PLACEHOLDER.search(command[0]) and shutil.which(command[0]) is None:
            raise InvalidValue(f"Cannot run {command[0]!r}: no such executable. A local one needs ./ before it.")

    def _arguments(self, params: Mapping[str, Any]) -> list[str]:
        def fill(match: re.Match[str]) -> str:
            return match[0][0] if match[1] is None else str(params[match[1]]) if match[1] in params else match[0]

        absent = set(self._names) - set(params)
        return [
            PLACEHOLDER.sub(fill, argument)
            for argument in self._command
            if absent.isdisjoint(match[1] for match in PLACEHOLDER.finditer(argument))
        ]

    def __call__(self, /, **params: Any) -> Any:
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            guarded = [sys.executable, "-I", "-S", str(GUARD), *self._arguments(params)]
            guard = subprocess.Popen(guarded, stdin=subprocess.PIPE, stdout=out, stderr=err, start_new_session=True)
            assert guard.stdin
            self._lifelines.add(guard.stdin)
            try:
                problem = f"Exit status {guard.returncode}" if guard.wait(self._timeout) else ""
            except subprocess.TimeoutExpired:
                problem = f"Timed out after {self._timeout:g} s"
            finally:
                guard.stdin.close()
                self._lifelines.discard(guard.stdin)
                guard.wait()
            if problem:
                raise EvaluationError(f"{problem}. {_tail(err, 1000)}".strip())
            return self._result((_tail(out, 1_000_000).splitlines() or [""])[-1])

    def _result(self, line: str) -> Any:
        try:
            return json.loads(line) if line.lstrip().startswith("{") else float(line)
        except ValueError:
            raise EvaluationError(f"The last line of output is no number or JSON object: {line[:200]!r}") from None

    def stop(self) -> None:
        """Ends every command that is still running."""
        for lifeline in list(self._lifelines):
            lifeline.close()
