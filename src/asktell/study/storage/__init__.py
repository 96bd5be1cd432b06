"""Where a study is kept: an append-only journal, a little state, and named locks."""

import os
import re

from asktell.errors import InvalidType, InvalidValue, StorageError
from asktell.study.storage.base import Storage
from asktell.study.storage.memory import MemoryStorage

type Location = str | os.PathLike[str]


def connect(location: Location | None, create: bool) -> Storage:
    """The storage at a path or URL, or one in memory. Raises `NoStudy` if there is none and `create` is false."""
    if location is None:
        return MemoryStorage()
    if not isinstance(location, str | os.PathLike):
        raise InvalidType(f"storage must be None, a path or a database URL, not a {type(location).__name__}.")
    from asktell.study.storage.sql import SQLStorage
    from asktell.study.storage.sqlite import SQLite

    text = os.fspath(location)
    if url := re.fullmatch(r"\s*sqlite:///(.+)", text):
        return SQLStorage(SQLite(url[1], create), create)
    if re.match(r"\s*postgres(ql)?(\+\w+)?:/", text):
        try:
            from asktell.study.storage.postgresql import PostgreSQL
        except ImportError:
            raise StorageError("PostgreSQL needs psycopg. Install asktell with its [postgresql] extra.") from None
        return SQLStorage(PostgreSQL(text), create)
    if re.match(r"\s*[\w+]{2,}:/|.*\bpassword=", text):  # it may hold a password, so it is not shown
        raise InvalidValue("Cannot store a study at that URL. Use a path, or postgresql://user:password@host/database.")
    return SQLStorage(SQLite(text, create), create)
