"""The storage protocol."""

from collections.abc import Callable
from typing import Protocol

import attrs

from asktell.study.curves import Report
from asktell.study.definition import Definition, Ruling
from asktell.study.trial import Trial

type Entry = Definition | Ruling | Trial | Report
LOCK_WAIT = 600.0  # seconds that a write waits for its turn: longer than the largest import takes


@attrs.define
class Change:
    """One atomic write. The storage fills it in, and saves what it holds afterwards.

    Attributes:
        unseen: The journal from the position that the writer gave.
        reserved: The ids below this one are spoken for, if an ask is under way.
        memory: The strategy's memory, as JSON.
        entries: What to append to the journal.
    """

    unseen: list[Entry]
    reserved: int
    memory: str
    entries: list[Entry] = attrs.Factory(list)


class Lock(Protocol):
    """A lock that dies with its process. It only saves work: it can be lost, so no write may rely on it."""

    def acquire(self) -> bool:
        """Takes the lock, or takes it again if it was lost. False if another holds it. Never waits."""

    def release(self) -> None:
        """Lets go, if it is held."""

    def remove(self) -> None:
        """Lets go for good, and clears away whatever stood for the lock."""


class Locks(Protocol):
    """A study's locks, by name."""

    lease: float  # seconds for which a live holder may be without its lock

    def get(self, name: str) -> Lock:
        """The lock of that name, not yet acquired."""

    def is_held(self, name: str) -> bool:
        """Whether anyone holds it, this process included."""


class Storage(Protocol):
    """An append-only journal and a little state. One thread uses it at a time."""

    @property
    def locks(self) -> Locks:
        """The study's named locks."""

    def read(self, start: int) -> list[Entry]:
        """The journal from position `start` on."""

    def write(self, start: int, decide: Callable[[Change], None], wait: float) -> None:
        """Calls `decide` with other writers shut out, and saves the change durably unless it raises.

        `decide` is called again if the transaction has to be repeated; the last change is saved, once.
        """
