"""The locks of an SQLite study: empty files in a folder beside it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import attrs
import filelock

ANYONE = 0o666  # the files hold no data, and the folder decides who may reach them


class _FileLock:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = filelock.FileLock(path, mode=ANYONE, thread_local=False)

    def acquire(self) -> bool:
        if not os.path.exists(self._path):
            self.release()  # someone has deleted it, so others could no longer see that it is held
        if self._lock.is_locked or not os.path.isdir(self._path.parent.parent):  # filelock would make the folder anew
            return True
        with suppress(OSError):
            self._path.parent.mkdir()
            shutil.copymode(self._path.parent.parent, self._path.parent)  # for all who share the study's folder
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        except OSError:
            pass  # a lock only saves work, so where none can be made we go on without
        return True

    def release(self) -> None:
        self._lock.release(force=True)

    def remove(self) -> None:
        self.release()
        with suppress(OSError):
            self._path.unlink()


@attrs.frozen
class FileLocks:
    """The `Locks` in a folder."""

    folder: Path

    lease = 0.0  # the operating system takes no lock from a live process

    def get(self, name: str) -> _FileLock:
        return _FileLock(self.folder / name)

    def is_held(self, name: str) -> bool:
        if not os.path.exists(self.folder / name):
            return False
        try:
            with filelock.FileLock(self.folder / name, mode=ANYONE, blocking=False):
                return False
        except OSError:  # it is held, or we may not look
            return True
