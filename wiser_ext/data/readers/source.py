"""The files behind a data path."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.text_files import TextFile

_STANDARD_INPUT = Path("-")
_START_CHARACTERS = 100_000


def split_part(path: StrPath) -> tuple[StrPath, str | None]:
    """The path without its ending `#train` or `#dev`, and that ending."""
    file, _, part = os.fspath(path).rpartition("#")
    return (file, part) if file and part in ("train", "dev") else (path, None)


def find_source(path: StrPath) -> Path:
    """The file or folder behind a data path."""
    name, _ = split_part(path)
    return expand_path(name) if expand_path(name).is_dir() else find_file(name)


class Source(TextFile):
    """One input file. `lines` reads it bit by bit, and `text` and `content` read it whole."""

    def __init__(self, path: Path, name: str | None = None, name_in_folder: str | None = None) -> None:
        super().__init__(path, name)
        self.name_in_folder = name_in_folder  # If it was found by reading a folder.

    @classmethod
    def open(cls, path: StrPath) -> "Source":
        if Path(path) == _STANDARD_INPUT:
            return cls._copied(sys.stdin.buffer, "standard input")
        if (found := find_file(path)).is_file():
            return cls(found)
        with found.open("rb") as pipe:
            return cls._copied(pipe, str(found))

    @classmethod
    def _copied(cls, pipe: BinaryIO, name: str) -> "Source":
        """Readers go through a file more than once, which a pipe does not allow."""
        descriptor, path = tempfile.mkstemp()
        source = cls(Path(path), name)
        weakref.finalize(source, source.path.unlink)
        with os.fdopen(descriptor, "wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return source

    @classmethod
    def open_all(cls, path: StrPath, pattern: str) -> Iterator["Source"]:
        """The file, or those below a folder that match `pattern` and are not hidden."""
        folder = expand_path(path)
        if not folder.is_dir():
            yield cls.open(path)
            return
        if pattern == "*" and any(folder.rglob("*.ann")):
            pattern = "*.ann"  # brat's reader opens the text beside each.
        names = sorted(file.relative_to(folder) for file in folder.rglob(pattern) if file.is_file())
        visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
        if not visible:
            raise DataError(f"The folder {folder} holds no file that matches '{pattern}'. Check the path.")
        for name in visible:
            yield cls(folder / name, name_in_folder=name.as_posix())

    @cached_property
    def content(self) -> bytes:
        return self.read_bytes()

    @cached_property
    def text(self) -> str:
        return self.read_text()

    @cached_property
    def first_bytes(self) -> bytes:
        return next(self.byte_chunks(), b"")

    @cached_property
    def start(self) -> str:
        """The first part of the text, by which a format is told."""
        start = ""
        for chunk in self.chunks():
            if len(start := (start + chunk).lstrip()) > _START_CHARACTERS:
                break
        return start

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank."""
        return [line.strip() for line in self.start[:_START_CHARACTERS].split("\n") if line.strip()][:100]

    def has_element(self, tag: str) -> bool:
        pattern, before = re.compile(rf"<{tag}[\s>/]"), ""
        for chunk in self.chunks():
            if pattern.search(text := before + chunk):
                return True
            before = text[-len(tag) - 1 :]
        return False

    def is_xml_with(self, tag: str) -> bool:
        return self.start.startswith("<") and re.search(rf"<{tag}[\s>/]", self.start) is not None
