"""Lets a run tidy up when the process is asked to end, as it does on Ctrl-C."""

import os
import signal
import threading
from typing import Any

SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]  # Windows has no SIGHUP


class Terminated(BaseException):
    """Unwinds a run whose process is about to end."""


class Termination:
    """Within the block, notes those signals. One that would have ended the process does so when the block ends."""

    def __init__(self) -> None:
        self.requested = False
        self._fatal: int | None = None
        self._previous: dict[int, Any] = {}
        self._pid = os.getpid()

    def __enter__(self) -> Termination:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def _handle(self, number: int, frame: Any) -> None:
        self.requested = True
        if callable(previous := self._previous[number]):
            previous(number, frame)
            return
        signal.signal(number, signal.SIG_DFL)
        if os.getpid() != self._pid:  # a forked child has no run to tidy up
            signal.raise_signal(number)
        self._fatal = number
        raise Terminated

    def check(self) -> None:
        """Goes on unwinding, if the user's function has caught the exception."""
        if self._fatal is not None:
            raise Terminated

    def __exit__(self, *exception: object) -> None:
        for number, previous in self._previous.items():
            if signal.getsignal(number) == self._handle:  # unless the function has set its own
                signal.signal(number, previous)
        if self._fatal is not None:
            signal.raise_signal(self._fatal)
