"""The locks of an SQLite study: empty files in a folder beside it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import attrs
import filelock

ANYONE = 0o666  # the files hold no data, and the folder decides who may reach them


class _FileLock:
    """A `Lock` that the operating system holds on a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = filelock.FileLock(path, mode=ANYONE, thread_local=False)

    def acquire(self) -> bool:
        folder = self._path.parent
        study_folder = folder.parent
        if not os.path.exists(self._path):
            self.release()  # someone has deleted it, so others could no longer see that it is held
        if self._lock.is_locked or not os.path.isdir(study_folder):  # filelock would make the folder anew
            return True
        with suppress(OSError):
            folder.mkdir()
            shutil.copymode(study_folder, folder)  # for all who share the study's folder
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
        """The lock of that name, not yet acquired."""
        return _FileLock(self.folder / name)

    def is_held(self, name: str) -> bool:
        """Whether anyone holds it, this process included."""
        if not os.path.exists(self.folder / name):
            return False
        try:
            with filelock.FileLock(self.folder / name, mode=ANYONE, blocking=False):
                return False
        except OSError:  # it is held, or we may not look
            return True
