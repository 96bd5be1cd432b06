"""The storage protocol."""

from contextlib import AbstractContextManager
from typing import Protocol

import attrs

from asktell.definition import Definition
from asktell.trial import Trial

Entry = Definition | Trial  # a later entry for the same trial, or a later definition, supersedes the earlier


@attrs.define
class Change:
    """One atomic write. The storage fills in the first two fields, and saves what is put in the others."""

    unseen: list[Entry]
    reserved: int  # ids below this one are spoken for by an ask in progress
    entries: list[Entry] = attrs.Factory(list)
    reserve: int | None = None
    memory: str | None = None


class Storage(Protocol):
    def read(self, start: int) -> list[Entry]:
        """The journal from position `start` on."""

    def write(self, start: int) -> AbstractContextManager[Change]:
        """Excludes other writers, and saves the change durably unless the block raises."""

    def memory(self) -> str:
        """The strategy's memory as last saved."""

    def lock(self, name: str, wait: bool) -> AbstractContextManager[bool]:
        """A lock that dies with its process. The block is told whether it was acquired."""
