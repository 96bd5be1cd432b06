"""A study that lasts as long as its process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from asktell.storage.base import Change, Entry


class MemoryStorage:
    def __init__(self) -> None:
        self._journal: list[Entry] = []
        self._reserved, self._memory = 0, "{}"
        self._locks: dict[str, threading.Lock] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_locks": {}, "_journal": self._journal[:]}

    def read(self, start: int) -> list[Entry]:
        return self._journal[start:]

    @contextmanager
    def write(self, start: int) -> Iterator[Change]:
        # The one Study that owns this storage already makes its writers take turns.
        change = Change(self.read(start), self._reserved)
        yield change
        self._journal += change.entries
        self._reserved = self._reserved if change.reserve is None else change.reserve
        self._memory = change.memory or self._memory

    def memory(self) -> str:
        return self._memory

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[bool]:
        lock = self._locks.setdefault(name, threading.Lock())
        held = lock.acquire(wait)
        try:
            yield held
        finally:
            if held:
                lock.release()
