"""One run of a program, under the guard, and the files that take its output."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from asktell.errors import EvaluationError

STDOUT = "stdout.txt"
STDERR = "stderr.txt"
GUARD = Path(__file__).with_name("guard.py")
# The guard must outlive a Ctrl-C at the terminal, to clean up. On Windows this flag does what a new session does.
OWN_PROCESS_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
PYTHON_SETTINGS = {
    "PYTHONIOENCODING": "utf-8:surrogateescape",  # on Windows it would write a code page that lacks most characters
    "PYTHONUNBUFFERED": "1",  # or its lines would come late, and be lost when it is killed
}
POLL = 0.05  # seconds between two looks at a running program: nothing beside a step that is worth saving
REASON_BYTES = 1000  # of the end of the output: enough for the last frames of a traceback
BLOCK_BYTES = 1_000_000  # read at a time: a long line of JSON fits, and a huge log is never held whole
MAX_POSIX_STATUS = 255  # larger ones are Windows' codes, which are documented in hexadecimal


class Log:
    """What a program adds to a file, which may hold the output of an earlier try.

    Attributes:
        path: The file.
    """

    def __init__(self, path: Path) -> None:
        path.touch()
        self.path = path
        self._start = path.stat().st_size
        self._followed = self._start
        self._unfinished = b""

    def tail(self, size: int = BLOCK_BYTES) -> str:
        """The last `size` bytes, as text."""
        with self.path.open("rb") as file:
            end = file.seek(0, os.SEEK_END)
            file.seek(max(self._start, end - size))
            return file.read().decode(errors="replace").strip()

    def blocks(self) -> Iterator[str]:
        """All of it, in blocks of whole lines."""
        with self.path.open(encoding="utf-8", errors="replace") as file:
            file.seek(self._start)
            while lines := file.readlines(BLOCK_BYTES):
                yield "".join(lines)

    def new_lines(self, has_ended: bool) -> list[str] | None:
        """The next lines that are complete, or None if nothing has been added."""
        with self.path.open("rb") as file:
            file.seek(self._followed)
            block = file.read(BLOCK_BYTES)
        self._followed += len(block)
        if not block:
            if not (has_ended and self._unfinished):
                return None
            block = b"\n"
        *lines, rest = (self._unfinished + block).replace(b"\r", b"\n").split(b"\n")
        self._unfinished = rest[-BLOCK_BYTES:]
        return [line.decode(errors="replace") for line in lines]


class Process:
    """A program that has been started. Closing it ends the program, and all that the program has started.

    Args:
        arguments: The executable's path, and its arguments.
        cwd: Where it runs; None for the calling folder.
        logs: The folder for its output.
        timeout: The seconds that it may take.
        cancelled: Is set when nobody waits for it any more.

    Attributes:
        stdout: Its output.
    """

    def __init__(
        self, arguments: Sequence[str], cwd: Path | None, logs: Path, timeout: float | None, cancelled: threading.Event
    ) -> None:
        self.stdout = Log(logs / STDOUT)
        self._stderr = Log(logs / STDERR)
        self._timeout = timeout
        self._cancelled = cancelled
        self._began = time.monotonic()
        with self.stdout.path.open("ab") as out, self._stderr.path.open("ab") as err:
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", str(GUARD), *arguments],
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                env=os.environ | PYTHON_SETTINGS,
                start_new_session=True,
                creationflags=OWN_PROCESS_GROUP,
            )

    def bursts(self) -> Iterator[list[str]]:
        """The lines of its output as they come, until it ends: each time, all that are new."""
        has_ended = False
        while True:
            lines = self.stdout.new_lines(has_ended)
            if lines is None and has_ended:
                return
            if lines:
                yield lines
            has_ended = self._has_ended(wait=POLL if lines is None else 0)

    def is_ending(self) -> bool:
        """Whether it has ended, or does so in a moment, as after it has flushed its output on exit."""
        return self._has_ended(wait=POLL)

    def finish(self) -> None:
        """Waits for its end, and raises unless that is a success."""
        while not self._has_ended(wait=POLL):
            pass
        status = self._guard.returncode
        if status > MAX_POSIX_STATUS:
            raise EvaluationError(f"Exit status 0x{status:08X}.")
        if status:
            raise EvaluationError(f"Exit status {status}.")

    def last_words(self) -> str:
        """The end of stderr or, if that is empty, of stdout."""
        return self._stderr.tail(REASON_BYTES) or self.stdout.tail(REASON_BYTES)

    def close(self) -> None:
        """Has the guard kill whatever still runs, and waits for that."""
        assert self._guard.stdin
        self._guard.stdin.close()
        self._guard.wait()

    def _has_ended(self, wait: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._guard.wait(wait)
            return True
        self._check_time()
        return False

    def _check_time(self) -> None:
        if self._cancelled.is_set():
            raise EvaluationError("The run has ended.")
        is_late = self._timeout is not None and time.monotonic() - self._began > self._timeout
        if is_late and self._guard.poll() is None:
            raise EvaluationError(f"Timed out after {self._timeout:g} s.")
