"""A study's journal and state in the tables of a database."""

import time
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from asktell.errors import NoStudy, StorageError
from asktell.study.storage import format, migration
from asktell.study.storage.base import LOCK_WAIT, Change, Entry, Locks
from asktell.study.storage.database import Database, Transaction

CREATE = [
    "CREATE TABLE asktell_state (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE asktell_journal (position INTEGER PRIMARY KEY, time DOUBLE PRECISION NOT NULL, "
    "checksum BIGINT NOT NULL, entry TEXT NOT NULL)",
]


class _Row(NamedTuple):
    """One of `asktell_journal`. The first three fields tell it from that of any other study."""

    position: int
    time: float
    checksum: int
    entry: str = ""


def _checksum(text: Any) -> int:
    return zlib.crc32(str(text).encode())


def _holds(transaction: Transaction, row: _Row) -> bool:
    query = "SELECT 1 FROM asktell_journal WHERE position = ? AND time = ? AND checksum = ?"
    return bool(transaction.execute(query, [row.position, row.time, row.checksum]).fetchall())


class SQLStorage:
    """A `Storage` in a `Database`. Each transaction checks that this is still the study that was opened."""

    def __init__(self, database: Database, create: bool) -> None:
        self._database = database
        self._last_seen: _Row | None = None
        if database.transact(database.holds_study, write=False, wait=LOCK_WAIT):
            return
        if not create:
            raise NoStudy(f"There is no study in {database.label}. Create it first.")
        database.transact(self._create, write=True, wait=LOCK_WAIT)

    @property
    def locks(self) -> Locks:
        """The study's named locks."""
        return self._database.locks

    def _create(self, transaction: Transaction) -> None:
        self._database.prepare(transaction)
        if self._database.holds_study(transaction):
            return  # another process was quicker
        for statement in CREATE:
            transaction.execute(statement)
        state = {"format": str(format.VERSION), "next_free_id": "0", "memory": "{}"}
        transaction.executemany("INSERT INTO asktell_state VALUES (?, ?)", state.items())

    def _version(self, transaction: Transaction) -> int:
        rows = transaction.execute("SELECT value FROM asktell_state WHERE name = 'format'").fetchall()
        version = rows[0][0] if rows else None
        if version not in [str(known) for known in range(1, format.VERSION + 1)]:
            raise StorageError(
                f"{self._database.label} has study format {version}, and this asktell reads formats up to "
                f"{format.VERSION}. It was written by a newer version: upgrade asktell."
            )
        return int(str(version))

    def _rows(self, transaction: Transaction, start: int) -> list[Any]:
        if self._last_seen and not _holds(transaction, self._last_seen):
            raise StorageError(
                f"The study {self._database.label} has been replaced since it was opened, perhaps by a backup. "
                "Put it back, or open it again and tell what it lacks."
            )
        query = "SELECT position, time, checksum, entry FROM asktell_journal WHERE position >= ? ORDER BY position"
        return transaction.execute(query, [start]).fetchall()

    def _entries(self, rows: list[Any], start: int) -> list[Entry]:
        for expected, (position, _, checksum, text) in enumerate(rows, start):
            if position != expected or checksum != _checksum(text):
                raise StorageError(
                    f"The study {self._database.label} is damaged at journal entry {expected}. Restore a backup."
                )
        self._note_seen(rows)
        return format.load(text for *_, text in rows)

    def _note_seen(self, rows: list[Any]) -> None:
        if rows:
            self._last_seen = _Row(*rows[-1][:3])

    def read(self, start: int) -> list[Entry]:
        """The journal from position `start` on."""

        def work(transaction: Transaction) -> list[Any]:
            self._version(transaction)
            return self._rows(transaction, start)

        rows = self._database.transact(work, write=False, wait=LOCK_WAIT)
        return self._entries(rows, start)

    def write(self, start: int, decide: Callable[[Change], None], wait: float) -> None:
        """Calls `decide` with other writers shut out, and saves the change unless it raises."""
        appended: list[_Row] = []

        def work(transaction: Transaction) -> None:
            self._database.exclude_writers(transaction)
            if appended and _holds(transaction, appended[-1]):
                return  # the last attempt was committed, and only its answer was lost
            version = self._version(transaction)
            stored = dict(transaction.execute("SELECT name, value FROM asktell_state").fetchall())
            state = migration.upgrade_state(stored, version)
            rows = self._rows(transaction, start)
            unseen = self._entries(rows, start)
            change = Change(unseen, int(state["next_free_id"]), state["memory"])
            decide(change)

            texts = enumerate(map(format.dump, change.entries), start + len(unseen))
            appended[:] = [_Row(position, time.time(), _checksum(text), text) for position, text in texts]
            changed = state | {"next_free_id": str(change.reserved), "memory": change.memory}
            if appended:
                transaction.executemany("INSERT INTO asktell_journal VALUES (?, ?, ?, ?)", appended)
            if appended or changed != state:  # so a write that changes nothing migrates nothing
                _save_state(transaction, stored, changed)

        self._database.transact(work, write=True, wait=wait)
        self._note_seen(appended)


def _save_state(transaction: Transaction, old: dict[str, str], new: dict[str, str]) -> None:
    for name in old.keys() - new.keys():
        transaction.execute("DELETE FROM asktell_state WHERE name = ?", [name])
    for name, value in new.items():
        if name not in old:
            transaction.execute("INSERT INTO asktell_state VALUES (?, ?)", [name, value])
        elif value != old[name]:
            transaction.execute("UPDATE asktell_state SET value = ? WHERE name = ?", [value, name])
