"""A study that lasts as long as its process."""

from collections.abc import Callable
from typing import Any

import attrs

from asktell.study.storage.base import Change, Entry


@attrs.frozen(eq=False)
class _Lock:
    """A `Lock`, held by whichever stands under its name in `holders`."""

    holders: dict[str, _Lock]
    name: str

    def acquire(self) -> bool:
        return self.holders.setdefault(self.name, self) is self

    def release(self) -> None:
        if self.holders.get(self.name) is self:
            del self.holders[self.name]

    def remove(self) -> None:
        self.release()


class _Locks:
    """The `Locks` of one study."""

    lease = 0.0  # none is ever lost

    def __init__(self) -> None:
        self._holders: dict[str, _Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Locks, ()  # nobody holds the locks of a copy

    def get(self, name: str) -> _Lock:
        return _Lock(self._holders, name)

    def is_held(self, name: str) -> bool:
        return name in self._holders


class MemoryStorage:
    """A `Storage` in a list. The one study that owns it already makes its writers take turns."""

    def __init__(self) -> None:
        self.locks = _Locks()
        self._journal: list[Entry] = []
        self._reserved = 0
        self._memory = "{}"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_journal": self._journal[:]}

    def read(self, start: int) -> list[Entry]:
        """The journal from position `start` on."""
        return self._journal[start:]

    def write(self, start: int, decide: Callable[[Change], None], wait: float) -> None:
        """Calls `decide` with other writers shut out, and saves the change unless it raises."""
        change = Change(self.read(start), self._reserved, self._memory)
        decide(change)
        self._journal += change.entries
        self._reserved = change.reserved
        self._memory = change.memory
