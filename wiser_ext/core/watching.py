"""Finds the user's files that some code depends on, and tells when they have changed."""

import functools
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wiser_ext.core.paths import cache_root

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        _PACKAGE,
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
_LARGEST_HASHED_FILE = 2**26

_watchers: list[set[str]] = []


def is_library_file(path: str) -> bool:
    return f"{path}{os.sep}".startswith(_LIBRARIES) and f"{os.sep}_bundled{os.sep}" not in path


@functools.cache
def package_stamp() -> list[int]:
    return sorted(path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py"))


def file_stamp(name: str) -> Any:
    path = Path(name)
    try:
        if path.is_dir():
            return sorted(entry.name for entry in path.iterdir())
        if not path.is_file():
            return None
        if path.stat().st_size > _LARGEST_HASHED_FILE:
            return [path.stat().st_size, path.stat().st_mtime_ns]
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None


@contextmanager
def noting_reads(files: set[str]) -> Iterator[None]:
    """Adds the files and folders that the block reads to `files`. Those of libraries do not count."""
    _install_hook()
    _watchers.append(opened := set[str]())
    try:
        yield
    finally:
        _watchers.pop()
    ignored = (os.path.abspath(cache_root()), "/proc/", "/sys/", "/dev/")  # noqa: PTH100
    files.update(file for file in opened if not file.startswith(ignored) and not is_library_file(file))


def user_file_of(module: object) -> str | None:
    """None for a module that is installed."""
    file = getattr(module, "__dict__", {}).get("__file__")  # Some load more code when asked for an attribute.
    return file if isinstance(file, str) and not is_library_file(file) and Path(file).is_file() else None


def user_modules() -> set[str]:
    files = (user_file_of(module) for name, module in list(sys.modules.items()) if name != "__main__")
    return set(filter(None, files))


def user_import_path() -> list[str]:
    folders = (os.path.abspath(entry) for entry in ["", *sys.path])  # noqa: PTH100
    return [folder for folder in folders if Path(folder).is_dir() and not is_library_file(folder)]


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_on_audit)


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watchers or event not in ("open", "os.scandir", "os.listdir"):
        return
    is_written = event == "open" and arguments[2] & os.O_WRONLY
    # Python lists each folder on its path for an import, and reads a module's compiled copy.
    is_import = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
    if isinstance(arguments[0], str | os.PathLike) and not is_written and not is_import:
        _watchers[-1].add(os.path.abspath(arguments[0]))  # noqa: PTH100 (resolving would raise more events)
