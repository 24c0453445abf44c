"""Folders for work in progress. Each is removed after use, or by a later run if its process was killed."""

import contextlib
import os
import shutil
import uuid
import weakref
from pathlib import Path

from filelock import BaseFileLock, FileLock

_PREFIX = "wiser-scratch-"


class Scratch:
    """A new folder in `parent` that only this user can read. It lasts as long as this object, or its block.

    A lock beside the folder shows that it is in use. The system frees the lock of a process that dies.
    """

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent)
        self.path = parent.resolve() / f"{_PREFIX}{uuid.uuid4().hex}"
        lock = _lock_of(self.path)
        lock.acquire()
        self.cleanup = weakref.finalize(self, _remove, self.path, lock, os.getpid())
        self.path.mkdir(0o700)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.cleanup()


def _lock_of(folder: Path) -> BaseFileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0, mode=0o600, thread_local=False)


def _remove(folder: Path, lock: BaseFileLock, owner: int) -> None:
    if os.getpid() != owner:  # A forked worker ends before the process that made the folder.
        return
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with contextlib.suppress(OSError):
        Path(lock.lock_file).unlink()


def _remove_abandoned(parent: Path) -> None:
    for folder in list(parent.glob(f"{_PREFIX}*/")):
        # Taking the lock fails if the folder is in use, or is another user's.
        with contextlib.suppress(OSError):
            lock = _lock_of(folder)
            lock.acquire()
            _remove(folder, lock, os.getpid())
