"""Where a study is kept: an append-only journal, a little state, and named locks."""

import os

from asktell.errors import InvalidType
from asktell.storage.base import Storage
from asktell.storage.memory import MemoryStorage

Location = str | os.PathLike[str]


def connect(location: Location | None, create: bool) -> Storage:
    if location is None:
        return MemoryStorage()
    if not isinstance(location, str | os.PathLike):
        raise InvalidType(f"storage must be None, a path or a database URL, not a {type(location).__name__}.")
    from asktell.storage.sql import SQLStorage

    return SQLStorage(os.fspath(location), create)
