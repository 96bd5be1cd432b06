"""A study in one SQLite file.

It has a rollback journal, so that the file alone holds every commit. Each transaction has a connection of its
own. So nothing is open between them: the file can be copied, a fork inherits nothing, and a file that has been
moved or made writable is noticed.
"""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from asktell.errors import NoStudy, StorageError
from asktell.study.storage.database import Database, Transaction
from asktell.study.storage.file_locks import FileLocks

BUSY_TIMEOUT = 0.1  # seconds that SQLite waits at a stretch; Ctrl-C is not heard meanwhile
MODE_BYTES = slice(18, 20)  # where the header gives the journal mode (sqlite.org/fileformat.html, 1.3)
WAL_MODE = b"\2\2"  # what stands there in write-ahead mode


def file_uri(path: PurePath) -> str:
    """The URI of an absolute path. SQLite refuses a host, so that of a Windows share stays in the path."""
    text = path.as_posix()
    rooted = text if text.startswith("/") else f"/{text}"
    return "file://" + quote(os.fsencode(rooted), safe="/:")


class SQLite(Database):
    """The database at a path."""

    errors = (sqlite3.Error,)
    longest_pause = 0.01  # others hold the file for milliseconds

    def __init__(self, path: str, create: bool) -> None:
        self.label = path
        self._path = Path(path).expanduser().resolve()
        self.locks = FileLocks(self._beside("-locks"))
        if os.path.isfile(self._path):
            return
        if not create:
            raise NoStudy(f"There is no study at {path}. Check the path, or create the study first.")
        if not os.path.isdir(self._path.parent) or os.path.isdir(self._path):
            raise StorageError(f"Cannot create the study {path!r}. Name a file in a folder that exists.")
        try:
            # SQLite itself would withhold the group's right to write, whatever the umask.
            with suppress(FileExistsError):
                self._path.touch(exist_ok=False)
        except OSError as error:
            raise StorageError(f"Cannot create the study {path!r}: {error.strerror}. Choose another folder.") from None

    def _beside(self, suffix: str) -> Path:
        return self._path.with_name(self._path.name + suffix)

    def _is_writable(self) -> bool:
        return os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)

    def _is_frozen_wal(self) -> bool:
        """Whether this is a format-1 file that we may only read, and that nobody has open.

        Reading it the usual way needs two more files, which could not be made, or not be removed again.
        """
        if self._is_writable() or os.path.exists(self._beside("-wal")):
            return False
        with suppress(OSError), self._path.open("rb") as file:
            return file.read(MODE_BYTES.stop)[MODE_BYTES] == WAL_MODE
        return False

    def attempt[T](self, work: Callable[[Transaction], T], write: bool, wait: float) -> T:
        """One try, on a connection of its own."""
        options = "mode=ro&immutable=1" if self._is_frozen_wal() else "mode=rw"
        uri = f"{file_uri(self._path)}?{options}"
        connection = sqlite3.connect(uri, uri=True, timeout=BUSY_TIMEOUT, isolation_level=None)
        try:
            if write:
                connection.execute("PRAGMA synchronous = EXTRA")  # a commit is the journal's deletion: sync that too
                connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
            with connection:
                connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
                result = work(connection)
            if connection.total_changes:
                _leave_wal(connection)
            return result
        finally:
            connection.close()

    def patience(self, error: Any, wait: float) -> float:
        """Only a file that another is using is waited for."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the primary code
        return wait if code == sqlite3.SQLITE_BUSY else 0

    def cause(self, error: Exception) -> str:
        """What went wrong, in the user's terms where SQLite's would mislead."""
        if not os.path.exists(self._path):
            return "the file has been moved or deleted; put it back, or open it at its new place"
        if "readonly" in str(error) and not self._is_writable():
            return "you have no permission to write the file or its folder"
        return str(error)

    def holds_study(self, transaction: Transaction) -> bool:
        """Whether the study's tables exist. Refuses another program's database."""
        tables = transaction.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        if tables and ("asktell_state",) not in tables:
            raise StorageError(f"{self.label} is not an asktell study. Choose another file.")
        return bool(tables)

    def prepare(self, transaction: Transaction) -> None:
        """A write has the whole file to itself from its start."""

    def exclude_writers(self, transaction: Transaction) -> None:
        """A write has the whole file to itself from its start."""


def _leave_wal(connection: sqlite3.Connection) -> None:
    """Gives a file that began in format 1 a rollback journal.

    That fails while an older program has it open. The checkpoint then keeps the one file whole until the next try.
    """
    with suppress(sqlite3.OperationalError):
        if connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
            connection.execute("PRAGMA wal_checkpoint(FULL)").fetchall()
            connection.execute("PRAGMA busy_timeout = 0").fetchall()
            connection.execute("PRAGMA journal_mode = DELETE").fetchall()
