"""What differs between SQLite and PostgreSQL: connecting, and locks that die with their process."""

import os
import re
import sqlite3
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import sqlalchemy as sa

from asktell.errors import InvalidValue, NoStudy, StorageError

_engines: weakref.WeakSet[sa.Engine] = weakref.WeakSet()


def _close_idle_connections() -> None:
    # A connection that a forked child inherits can corrupt the database (sqlite.org/howtocorrupt.html, 2.6).
    for engine in list(_engines):
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)


class Database:
    engine: sa.Engine
    label: str  # safe to show
    location: str  # finds the same database from any folder

    def _adopt(self, engine: sa.Engine) -> None:
        self.engine = engine
        _engines.add(engine)
        weakref.finalize(self, engine.dispose)  # SQLite folds its log into the file on the last close

    def scrub(self, message: str) -> str:
        return message


class SQLite(Database):
    def __init__(self, path: str, create: bool) -> None:
        self.path, self.label = Path(path).expanduser().resolve(), path
        self.location = str(self.path)
        if not create and not self.path.is_file():
            raise NoStudy(f"There is no study at {path}. Check the path, or create the study first.")
        if not self.path.parent.is_dir() or self.path.is_dir():
            raise StorageError(f"Cannot create the study {path!r}. Name a file in a folder that exists.")
        uri = f"{self.path.as_uri()}?mode={'rwc' if create else 'rw'}"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(uri, uri=True, timeout=600, check_same_thread=False)
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
            return connection

        self._adopt(sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool))

    def is_foreign(self, tables: list[str]) -> bool:
        return bool(tables)

    def begin_creating(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver starts no transaction for CREATE

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[bool]:
        lock = filelock.FileLock(self.path.with_name(f"{self.path.name}-locks") / name)
        try:
            lock.acquire(blocking=wait, poll_interval=0.005)
        except filelock.Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()


class PostgreSQL(Database):
    def __init__(self, url: sa.URL, location: str) -> None:
        self.location = location
        self.label = f"postgresql://{(url.host or '').rpartition('@')[2]}/{url.database or ''}"
        self._secrets = [str(secret) for secret in (url.password, url.query.get("password")) if secret]
        try:
            self._adopt(sa.create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, max_overflow=-1))
        except ImportError:
            raise StorageError("PostgreSQL needs psycopg. Install asktell with its [postgresql] extra.") from None

    def scrub(self, message: str) -> str:
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return message

    def is_foreign(self, tables: list[str]) -> bool:
        return False  # a server's database is often shared

    def begin_creating(self, connection: sa.Connection) -> None:
        pass

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[bool]:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            # Advisory locks span the database, and each schema may hold a study.
            key = zlib.crc32(f"asktell/{connection.dialect.default_schema_name}/{name}".encode())
            acquire = sa.func.pg_advisory_lock if wait else sa.func.pg_try_advisory_lock
            try:
                yield connection.scalar(sa.select(acquire(sa.cast(key, sa.BigInteger)))) is not False
            finally:
                try:
                    connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
                except sa.exc.SQLAlchemyError:
                    connection.invalidate()  # a lost connection holds no lock


def open_database(location: str, create: bool) -> SQLite | PostgreSQL:
    if not re.match(r"\s*[\w+]{2,}:/|.*\bpassword=", location):
        return SQLite(location, create)
    try:
        url = sa.make_url(location.strip())
        if location.count("@") > 1 and url.get_backend_name() != "sqlite":
            raise ValueError
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidValue(
            "The storage URL is malformed. Write postgresql://user:password@host:port/database, "
            "with any @ in the password as %40."
        ) from None
    if url.get_backend_name() == "sqlite" and url.database:
        return SQLite(url.database, create)
    if url.get_backend_name() in ("postgresql", "postgres"):
        return PostgreSQL(url, location)
    raise InvalidValue(f"Cannot store a study at a {url.drivername}:// URL. Use a path or postgresql://.")
