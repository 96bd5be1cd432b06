"""A study in SQLite or PostgreSQL."""

import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import sqlalchemy as sa

from asktell.errors import NoStudy, StorageError
from asktell.storage import format
from asktell.storage.base import Change, Entry
from asktell.storage.database import open_database

TABLES = sa.MetaData()
STATE = sa.Table(
    "asktell_state", TABLES, sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Text, nullable=False)
)
JOURNAL = sa.Table(
    "asktell_journal",
    TABLES,
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("checksum", sa.BigInteger, nullable=False),
    sa.Column("entry", sa.Text, nullable=False),
)
READ = (
    sa.select(JOURNAL.c.position, JOURNAL.c.checksum, JOURNAL.c.entry)
    .where(JOURNAL.c.position >= sa.bindparam("start"))
    .order_by(JOURNAL.c.position)
)
APPEND = JOURNAL.insert()
GET = sa.select(STATE.c.value).where(STATE.c.name == sa.bindparam("key"))
SET = STATE.update().where(STATE.c.name == sa.bindparam("key")).values(value=sa.bindparam("text"))
# An update that changes nothing takes the write lock, in either database.
LOCK = STATE.update().where(STATE.c.name == "reserved").values(value=STATE.c.value).returning(STATE.c.value)


class SQLStorage:
    def __init__(self, location: str, create: bool) -> None:
        self._database = open_database(location, create)
        if not self._exists():
            if not create:
                raise NoStudy(f"There is no study in {self._database.label}. Create it first.")
            self._create()
        with self._connection() as connection:
            version = connection.scalar(GET, {"key": "format"})
        if version != str(format.VERSION):
            raise StorageError(
                f"{self._database.label} has study format {version}, and this asktell reads format "
                f"{format.VERSION}. It was written by a newer version: upgrade asktell."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return SQLStorage, (self._database.location, False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, OSError) as error:
            cause = self._database.scrub(str(getattr(error, "orig", error)).strip())
            raise StorageError(
                f"Cannot use the study {self._database.label}: {cause}. Results told earlier were not changed. "
                "Check that it is an undamaged study that can be reached and written, and that the disk is not full."
            ) from None  # the cause may quote the password

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        with self._explained(), self._database.engine.begin() as connection:
            yield connection

    def _exists(self) -> bool:
        with self._connection() as connection:
            tables = sa.inspect(connection).get_table_names()
        if STATE.name not in tables and self._database.is_foreign(tables):
            raise StorageError(f"{self._database.label} is not an asktell study. Choose another file.")
        return STATE.name in tables

    def _create(self) -> None:
        with self.lock("ask", wait=True):
            if not self._exists():
                with self._connection() as connection:
                    self._database.begin_creating(connection)
                    TABLES.create_all(connection)
                    state = {"format": str(format.VERSION), "reserved": "0", "memory": "{}"}
                    connection.execute(STATE.insert(), [{"name": k, "value": v} for k, v in state.items()])

    def _read(self, connection: sa.Connection, start: int) -> list[Entry]:
        rows = connection.execute(READ, {"start": start}).all()
        for expected, (position, checksum, text) in enumerate(rows, start):
            if position != expected or checksum != zlib.crc32(str(text).encode()):
                raise StorageError(
                    f"The study {self._database.label} is damaged at journal entry {expected}. Restore a backup."
                )
        return format.load(row[2] for row in rows)

    def read(self, start: int) -> list[Entry]:
        with self._connection() as connection:
            return self._read(connection, start)

    @contextmanager
    def write(self, start: int) -> Iterator[Change]:
        with self._connection() as connection:
            reserved = int(connection.execute(LOCK).scalar_one())
            change = Change(self._read(connection, start), reserved)
            yield change
            rows = [
                {"position": position, "time": time.time(), "checksum": zlib.crc32(text.encode()), "entry": text}
                for position, text in enumerate(map(format.dump, change.entries), start + len(change.unseen))
            ]
            if rows:
                connection.execute(APPEND, rows)
            for key, value in (("reserved", change.reserve), ("memory", change.memory)):
                if value is not None:
                    connection.execute(SET, {"key": key, "text": str(value)})

    def memory(self) -> str:
        with self._connection() as connection:
            return connection.execute(GET, {"key": "memory"}).scalar_one()

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[bool]:
        with ExitStack() as stack:
            with self._explained():
                held = stack.enter_context(self._database.lock(name, wait))
            yield held
