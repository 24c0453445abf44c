"""Atomic writes, and the version stamp that each of our formats carries."""

import errno
import glob
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.json_stream import is_too_deep
from wiser_ext.core.manifest import claim

PARTIAL_SUFFIX = ".partial"
LOCK = ".wiser.lock"
DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEFTOVER = re.compile(r"\.(wiser\.\w+|.+\.[0-9a-f]{8})\.partial")
_BEFORE_REPLACING: dict[Path, Callable[[Path], None]] = {}


@contextmanager
def atomic_path(path: Path, durable: bool = True, recorded: bool = True) -> Iterator[Path]:
    """A temporary path that replaces `path` only if the block ends without an error."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        yield path  # A pipe or /dev/stdout must be written to, not replaced.
        return
    if recorded:
        claim(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        if path.exists():  # Before anything is written, so that the new content is as private as the old.
            temporary.touch(0o600)
        yield temporary
        if path.exists():
            _copy_permissions(path, temporary)
        if durable:
            flush(temporary)
        if note := _BEFORE_REPLACING.get(path):
            note(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def before_replacing(path: Path, note: Callable[[Path], None]) -> Iterator[None]:
    """Within the block, `atomic_path` gives `note` the finished file just before that becomes `path`."""
    path = path.resolve()
    _BEFORE_REPLACING[path] = note
    try:
        yield
    finally:
        _BEFORE_REPLACING.pop(path, None)


def _copy_permissions(source: Path, target: Path) -> None:
    if not os.access(source, os.W_OK):
        raise DataError(
            f"{source} is read-only, and is left as it is. Make it writable, or name another file."
        )
    with suppress(OSError, AttributeError):  # Only a group's members may give a file to it.
        os.chown(target, -1, source.stat().st_gid)
    shutil.copymode(source, target)


def flush(path: Path) -> None:
    """So that a power cut leaves the file whole."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, on the same disk as where its files are to go."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".wiser.", parent) as name:
        yield Path(name)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder that becomes `path` only if the block ends without an error."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise DataError(f"{path} exists, and is left as it is. Name a new folder.")
    with scratch_folder(path.parent) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        (scratch / "new").replace(path)


@contextmanager
def locked(folder: Path, name: object = None) -> Iterator[None]:
    """Keeps other runs out of a folder. If it is new and stays empty, it is taken away again."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise WiserError(
            f"Another run is writing to {name or folder}. Wait for it, or choose another."
        ) from None
    try:
        remove_leftovers(folder)
        yield
    finally:
        if not any(entry.name != LOCK for entry in folder.iterdir()):
            with suppress(OSError):
                (folder / LOCK).unlink()
                for path in made or ([folder] if folder.name.startswith(".") else []):
                    path.rmdir()
        lock.release()


def remove_leftovers(folder: Path, name: str = "") -> None:
    """What killed runs were writing, or with `name` only their attempts at that file."""
    for path in list(folder.glob(f".{glob.escape(name) + '.' if name else ''}*{PARTIAL_SUFFIX}")):
        if _LEFTOVER.fullmatch(path.name):
            remove(path)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > limits.WHOLE_FILE_BYTES:
            raise ValueError(f"it is over {limits.WHOLE_FILE_BYTES >> 30} GiB")
        content = json.loads(path.read_bytes())
        if is_too_deep(content):
            raise ValueError(f"it is nested over {limits.NESTING} levels deep")
        return content
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged ({error}). Restore it, or make it again.") from None


@dataclass(frozen=True)
class Format:
    """A stored format. Readers must keep opening every version up to `version`."""

    name: str
    version: int

    def stamp(self) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version}

    def verify(self, stamp: object, path: object) -> None:
        if not isinstance(stamp, Mapping) or stamp.get("format") != self.name:
            raise DataError(f"{path} is not a {self.name} file. Check the path.")
        version = stamp.get("format_version")
        if not isinstance(version, int):
            raise DataError(f"{path} is damaged: it names no version. Restore it, or make it again.")
        if version > self.version:
            raise DataError(
                f"{path} has version {version} of the {self.name} format, and this release reads up to "
                f"version {self.version}. Upgrade wiser-ext."
            )
