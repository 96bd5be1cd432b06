"""A study in one schema of a PostgreSQL database.

Nothing is kept in the session: settings and locks last for one transaction. So a connection can be replaced at
any time, and may go through a pooler in transaction mode.
"""

import os
import re
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import psycopg
from psycopg import sql

from asktell.errors import InvalidValue
from asktell.study.storage.database import Database, Transaction

RESTART_WAIT = 20.0  # seconds for which a server that has answered before is given time to come back
# Unless the URL says otherwise, a connection that has gone silent is given up within about a minute.
CONNECTION_DEFAULTS = {"connect_timeout": 20, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
# These override the server's defaults. A write must see all that was committed while it waited for its turn,
# may wait for long, and must be on disk when it returns.
BEGIN = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL tcp_keepalives_idle = 30;
    SET LOCAL tcp_keepalives_interval = 10;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
"""
# The study is in the first schema of the search path, even if that is yet to be made. Only "$user" may be absent.
FIND_SCHEMA = """
    SELECT CASE WHEN first IN ('$user', '"$user"', '', '""') THEN current_schema() ELSE (parse_ident(first))[1] END
    FROM btrim(split_part(coalesce(?, current_setting('search_path')), ',', 1)) AS first
"""


def _settings(url: str) -> dict[str, Any]:
    """A URL as libpq's connection settings."""
    malformed = InvalidValue(
        "The storage URL is malformed. Write postgresql://user:password@host:port/database, "
        "with any @ in the password as %40."
    )
    parts = re.fullmatch(r"[\w+]+://(?:([^:/@]*)(?::([^@]*))?@)?([^@]*)", url.strip())
    if parts is None:
        raise malformed
    user, password, rest = parts.groups()
    login = user or ""
    if password:
        login += ":" + quote(unquote(password), safe="")  # encoded once, whether or not it was typed so
    try:
        return CONNECTION_DEFAULTS | psycopg.conninfo.conninfo_to_dict(f"postgresql://{login}@{rest}")
    except psycopg.Error:
        raise malformed from None  # its message may quote the password


def _close(connection: psycopg.Connection[Any], owner: int) -> None:
    if os.getpid() == owner:  # a forked child would end its parent's session
        connection.close()


class _Session:
    """A connection that is made when it is needed, and again after it was dropped or the process forked."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._connection: psycopg.Connection[Any] | None = None
        self._owner = os.getpid()

    @property
    def in_transaction(self) -> bool:
        idle = psycopg.pq.TransactionStatus.IDLE
        return self._is_open() and self._connect().info.transaction_status != idle

    def _is_open(self) -> bool:
        return self._connection is not None and self._owner == os.getpid()

    def _connect(self) -> psycopg.Connection[Any]:
        if self._connection is None or not self._is_open():
            self._connection = psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)
            self._owner = os.getpid()
            self._finalizer = weakref.finalize(self, _close, self._connection, self._owner)
        return self._connection

    def execute(self, statement: Any, arguments: Sequence[Any] = (), /) -> Any:
        if arguments:
            return self._connect().execute(statement.replace("?", "%s"), arguments)
        return self._connect().execute(statement)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connect().cursor().executemany(statement.replace("?", "%s"), rows)

    def drop(self) -> None:
        """Closes the connection, which rolls back its transaction and frees its locks."""
        connection = self._connection
        self._connection = None
        if connection is not None:
            _close(connection, self._owner)
            self._finalizer.detach()


class _AdvisoryLock:
    """A transaction, on a connection of its own, that stays open for as long as the lock is held."""

    def __init__(self, settings: dict[str, Any], key: int) -> None:
        self._session = _Session(settings)
        self._key = key

    def acquire(self) -> bool:
        for _ in range(2):  # the first try may only find that the connection is gone
            try:
                if not self._session.in_transaction:
                    self._session.execute(BEGIN)
                (held,) = self._session.execute(f"SELECT pg_try_advisory_xact_lock({self._key})").fetchone()
            except psycopg.Error:
                self._session.drop()
                continue
            if not held:
                self.release()
            return held
        return True  # a lock only saves work, so while none can be had we go on without

    def release(self) -> None:
        try:
            if self._session.in_transaction:
                self._session.execute("ROLLBACK")
        except psycopg.Error:
            self._session.drop()
        except BaseException:
            self._session.drop()
            raise

    def remove(self) -> None:
        self.release()
        self._session.drop()


class PostgreSQL(Database):
    """The database at a URL, which is also its own `Locks`."""

    errors = (psycopg.Error,)
    longest_pause = 0.5  # a restart takes a second or more
    lease = 5.0  # a run tries for a lock that it has lost twice a second

    def __init__(self, url: str) -> None:
        self._url = url
        self._settings = _settings(url)
        self._search_path = None
        if named := re.fullmatch(r"-c\s*search_path=(\S+)", self._settings.get("options", "")):
            self._search_path = named[1]
            del self._settings["options"]  # PgBouncer refuses any
        self.label = f"postgresql://{self._settings.get('host', '')}/{self._settings.get('dbname', '')}"
        self._session = _Session(self._settings)
        self._guard = threading.RLock()
        self._schema: str | None = None  # known once the server has answered

    def __reduce__(self) -> tuple[Any, ...]:
        return PostgreSQL, (self._url,), {"_schema": self._schema}

    @property
    def locks(self) -> PostgreSQL:  # type: ignore[override]
        """The study's named locks."""
        return self

    def attempt[T](self, work: Callable[[Transaction], T], write: bool, wait: float) -> T:
        """One try. If it fails, the connection is dropped, and its transaction with it."""
        with self._guard:
            try:
                if self._schema is None:
                    (found,) = self._session.execute(FIND_SCHEMA, [self._search_path]).fetchone()
                    self._schema = found or "public"
                settings = sql.SQL("SET LOCAL search_path = {}; SET LOCAL lock_timeout = {}")
                milliseconds = round(1000 * wait)
                self._session.execute(sql.SQL(BEGIN) + settings.format(sql.Identifier(self._schema), milliseconds))
                result = work(self._session)
                self._session.execute("COMMIT")
            except BaseException:
                self._session.drop()
                raise
            return result

    def patience(self, error: Any, wait: float) -> float:
        """Only a server that has answered before is waited for: otherwise the URL may be wrong."""
        answered_before = self._schema is not None
        return min(wait, RESTART_WAIT) if answered_before and isinstance(error, psycopg.OperationalError) else 0

    def cause(self, error: Exception) -> str:
        """The driver's message, without the password."""
        text = str(error).strip()
        password = self._settings.get("password")
        return text.replace(password, "***") if password else text

    def holds_study(self, transaction: Transaction) -> bool:
        """Whether the study's tables exist in its schema."""
        listed = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'asktell_state'"
        return bool(transaction.execute(listed).fetchall())

    def prepare(self, transaction: Transaction) -> None:
        """Shuts out others who would create the study, and makes its schema if there is none."""
        transaction.execute(f"SELECT pg_advisory_xact_lock({self._key('create')})")
        if not transaction.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", [self._schema]).fetchall():
            self._session.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(str(self._schema))))

    def exclude_writers(self, transaction: Transaction) -> None:
        """Makes other writers wait until the transaction ends."""
        transaction.execute("LOCK TABLE asktell_state IN EXCLUSIVE MODE")  # readers are not held up

    def _key(self, name: str) -> int:
        # Advisory locks span the database, and each schema may hold a study.
        return zlib.crc32(f"asktell/{self._schema}/{name}".encode())

    def get(self, name: str) -> _AdvisoryLock:
        """The lock of that name, not yet acquired."""
        return _AdvisoryLock(self._settings, self._key(name))

    def is_held(self, name: str) -> bool:
        """Whether anyone holds it, this process included."""
        probe = f"SELECT pg_try_advisory_xact_lock_shared({self._key(name)})"
        with self._guard:
            if self._session.in_transaction:
                return not self._session.execute(probe).fetchone()[0]
            with suppress(psycopg.Error):
                return not self._session.execute(probe).fetchone()[0]
            self._session.drop()
            return True  # nobody can hold a lock during an outage, so it says nothing against them
