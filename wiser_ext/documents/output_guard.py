"""Keeps a command's output off its inputs, and off files that a person may have edited."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.storage import before_replacing
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.readers.source import split_part


def check_output(output: StrPath | None, inputs: Iterable[StrPath | None]) -> None:
    """Refuses an output that is an input, lies in an input folder, or cannot be written."""
    if output is None or ((target := Path(output)).exists() and not target.is_file() and not target.is_dir()):
        return  # A pipe or a terminal.
    for name in filter(None, inputs):
        path = expand_path(split_part(name)[0])
        if path.is_dir() and _is_read_with(target, path):
            raise WiserError(
                f"{output} lies in the input folder {path}, where it would be read as input. "
                "Write it elsewhere."
            )
        if target.is_file() and any(os.path.samestat(target.stat(), read) for read in _files_read(path)):
            raise WiserError(
                f"{output} is an input of this command, and is left as it is. Name another output."
            )
    folder = next(place for place in (target.absolute(), *target.absolute().parents) if place.is_dir())
    if not os.access(folder, os.W_OK):
        raise WiserError(f"{output} cannot be written: the folder {folder} is read-only. Write it elsewhere.")


@contextlib.contextmanager
def replacing(output: StrPath | None, command: object, force: bool) -> Iterator[None]:
    """Lets the block write `output` if that is new, or is just as `command` once left it.

    With a `command` of None, the file is meant to be worked on, and is never replaced without `force`.
    The content is noted before it takes its place, so that a kill at any moment leaves a known file.
    """
    written = Cache("outputs")

    path = Path(output or "")

    def key(content: Path) -> str:
        return content_key(command, str(path.resolve()), file_stamp(str(content)))

    has_content = path.is_file() and path.stat().st_size and not _is_standard_output(path)
    if has_content and not force and (command is None or key(path) not in written):
        raise WiserError(
            f"{output} exists and may hold your own work, so it is left as it is. "
            "Name another file, or pass --force to replace it."
        )

    def note_written(content: Path) -> None:
        if command is not None and content.is_file():
            written.put(key(content), b"")

    with before_replacing(path, note_written):
        yield


def _is_standard_output(path: Path) -> bool:
    return path.absolute().parent in (Path("/dev"), Path("/dev/fd"))


def _is_read_with(target: Path, folder: Path) -> bool:
    if not target.resolve().is_relative_to(folder.resolve()):
        return target.is_file() and any(file.exists() and target.samefile(file) for file in folder.rglob("*"))
    # Hidden files are not read, but an existing one is still the user's.
    return target.is_file() or not any(
        part.startswith(".") for part in target.resolve().relative_to(folder.resolve()).parts
    )


def _files_read(path: Path) -> list[os.stat_result]:
    if path == Path("-"):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            return [os.fstat(sys.stdin.fileno())]
    companions = {".ann": path.with_suffix(".txt"), ".json": path.with_name("meta.json")} if path.name else {}
    return [file.stat() for file in (path, companions.get(path.suffix, path)) if file.is_file()]
