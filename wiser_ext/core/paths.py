"""Where corpora, shipped files and caches are."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import platformdirs

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.file_reads import note_read
from wiser_ext.core.scratch import Scratch

StrPath = str | os.PathLike[str]

DATA_VARIABLE = "$WISER_DATA"
_SHIPPED_FOLDERS = ("configs", "rules", "data/sample")


class Relocation(NamedTuple):
    """Where the user's paths lead on a cluster's worker, or among the files of stored rules."""

    data_folder: Path  # In place of $WISER_DATA.
    copy_of: Callable[[str, Path], Path | None]  # From a name, and the path that it would stand for.


_relocation: ContextVar[Relocation | None] = ContextVar("relocation", default=None)


@contextmanager
def relocated(relocation: Relocation) -> Iterator[None]:
    token = _relocation.set(relocation)
    try:
        yield
    finally:
        _relocation.reset(token)


def below(root: Path, absolute: StrPath) -> Path:
    return root.joinpath(*Path(absolute).parts[1:])


def data_root() -> Path:
    if relocation := _relocation.get():
        return relocation.data_folder
    return Path(os.environ.get("WISER_DATA") or "data")


def absolute(path: StrPath) -> Path:
    """With no `..` in it, and with links left as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative_path(path: StrPath, start: StrPath) -> str:
    """The way from the folder `start` to `path`. Between Windows's drives there is none."""
    target, origin = Path(path).resolve(), Path(start).resolve()
    return Path(os.path.relpath(target, origin) if target.drive == origin.drive else target).as_posix()


def cache_root() -> Path:
    return Path(os.environ.get("WISER_CACHE") or platformdirs.user_cache_path("wiser"))


def private_scratch() -> Scratch:
    """A self-cleaning folder in the cache. Use it in a `with` block, or keep it and read its `path`."""
    try:
        return Scratch(cache_root() / "scratch")
    except OSError:  # A server may have no folder that it can write to but the system's.
        return Scratch(Path(tempfile.gettempdir()))


def shipped_root() -> Path:
    """The folder with the shipped configs, rules and sample: inside a wheel, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / "_bundled" if (package / "_bundled").is_dir() else package.parent


def expand_path(name: StrPath) -> Path:
    """Expands `~` and `$WISER_DATA`, and finds shipped files from any working folder."""
    path = Path(os.fspath(name).replace(DATA_VARIABLE, str(data_root())))
    if not os.path.lexists(path):
        path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a name such as ~x.txt)
    if (relocation := _relocation.get()) and (copy := relocation.copy_of(os.fspath(name), path)):
        return copy
    is_shipped = any(path.is_relative_to(folder) for folder in _SHIPPED_FOLDERS)
    if is_shipped and not path.exists() and (shipped_root() / path).exists():
        return shipped_root() / path
    return path


def folder_stamp(folder: Path) -> list[tuple[str, int, int]]:
    """What changes when a model is saved or copied to the folder. Empty for a name that is no folder."""
    files = ((path, path.stat()) for path in sorted(folder.rglob("*")) if path.is_file())
    return [(str(path), status.st_mtime_ns, status.st_ctime_ns) for path, status in files]


def find_file(name: StrPath) -> Path:
    """`expand_path` for a file that must exist."""
    path = expand_path(name)
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file.")
    if path.exists():
        note_read(os.fspath(name), path, is_ours=True)
        return path
    if DATA_VARIABLE in os.fspath(name):
        fix = (
            f"WISER_DATA is '{data_root()}'; set it to the folder of the corpora, or run `wiser data fetch`."
        )
    else:
        siblings = [entry.name for entry in path.parent.glob(f"*{path.suffix}")]
        fix = suggest(path.name, siblings) if 0 < len(siblings) < 20 else "Check the path."
    raise DataError(f"{path} does not exist. {fix}")
