"""Tells the user's files from those of libraries, and when they have changed."""

import functools
import hashlib
import os
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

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


def is_library_file(path: str) -> bool:
    return f"{path}{os.sep}".startswith(_LIBRARIES) and f"{os.sep}_bundled{os.sep}" not in path


@functools.cache
def package_stamp() -> list[int]:
    return sorted(path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py"))


def file_stamp(name: str) -> Any:
    """What changes with the content of a file, or of the files below a folder."""
    path = Path(name)
    try:
        if path.is_dir():
            return [[entry.name, file_stamp(str(entry))] for entry in sorted(path.iterdir())]
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def user_file_of(module: object) -> str | None:
    """None for a module that is installed."""
    file = getattr(module, "__dict__", {}).get("__file__")  # Some load more code when asked for an attribute.
    return file if isinstance(file, str) and not is_library_file(file) and Path(file).is_file() else None


def user_modules() -> set[str]:
    files = (
        user_file_of(module)
        for name, module in list(sys.modules.items())
        if name not in ("__main__", "__mp_main__")
    )
    return set(filter(None, files))


def user_import_path() -> list[str]:
    folders = (os.path.abspath(entry) for entry in ["", *sys.path])  # noqa: PTH100
    return [folder for folder in folders if Path(folder).is_dir() and not is_library_file(folder)]
