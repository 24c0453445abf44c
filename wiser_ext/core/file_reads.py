"""Notes which files users' Python reads, so that a tagger can take along those and no others."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple


class Read(NamedTuple):
    name: str  # As the code spelled it.
    path: Path  # Absolute.
    is_ours: bool  # Whether one of our functions, such as `read_terms`, was given the name.
    reader: object  # The built-in rule whose constructor read it, if any.


_noting: ContextVar[tuple[set[Read], object] | None] = ContextVar("noting", default=None)


@contextmanager
def noting_reads(reads: set[Read]) -> Iterator[None]:
    token = _noting.set((reads, None))
    try:
        yield
    finally:
        _noting.reset(token)


@contextmanager
def reading_for(reader: object) -> Iterator[None]:
    noting = _noting.get()
    token = _noting.set(noting and (noting[0], reader))
    try:
        yield
    finally:
        _noting.reset(token)


def note_read(name: str, path: str | Path, is_ours: bool) -> None:
    if (noting := _noting.get()) is not None:
        noting[0].add(Read(name, Path(os.path.abspath(path)), is_ours, noting[1]))  # noqa: PTH100


@functools.cache
def watch_opened_files() -> None:
    """An audit hook cannot be removed again, so it is added only when users' Python is about to run."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "sqlite3.connect" or (event == "open" and not arguments[2] & os.O_WRONLY)
        if is_read and isinstance(arguments[0], str | os.PathLike):
            note_read(name := os.fsdecode(arguments[0]), name, is_ours=False)

    sys.addaudithook(hook)
