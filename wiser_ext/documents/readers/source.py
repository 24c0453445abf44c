"""One input file, and the file or folder behind a data path."""

import os
import re
import shutil
import sys
import weakref
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from wiser_ext.core.paths import StrPath, expand_path, find_file, private_scratch
from wiser_ext.core.text_files import TextFile
from wiser_ext.core.workbooks import Sheet, sheets_of

_STANDARD_INPUT = Path("-")
_START_CHARACTERS = 100_000
_XML_START = re.compile(
    r"(?:<\?.*?\?>|<!--.*?-->|<![^>\[]*+(?:\[.*?\])?\s*>|\s)*+<([A-Za-z][\w.:-]*)[\s>/]", re.DOTALL
)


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
        self.is_detected = False  # Whether its format was told from its content, and not named.
        self.notes: Counter[str] = Counter()  # What a reader skipped or left unlabelled, for one warning.
        # What a reader has found out about the whole folder. All its files share this, for one reading.
        self.of_folder: dict[str, Any] = {}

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
        scratch = private_scratch()
        source = cls(scratch.path / "input", name)
        weakref.finalize(source, scratch.__exit__)
        with source.path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return source

    @property
    def file_name(self) -> str:
        return self.name_in_folder or Path(self.name).name

    @property
    def folder(self) -> Path:
        """The folder that is being read, or else the one that the file lies in."""
        return self.path.absolute().parents[(self.name_in_folder or "").count("/")]

    @property
    def suffix(self) -> str:
        """In lower case, without a further `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def content(self) -> bytes:
        return self.read_bytes()

    @cached_property
    def text(self) -> str:
        return self.read_text()

    @cached_property
    def sheets(self) -> list[Sheet]:
        """The sheets, if this is a workbook."""
        return sheets_of(self.content, self.name)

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

    @cached_property
    def xml_root(self) -> str | None:
        """The first element's name, if the text starts as XML does."""
        root = _XML_START.match(self.start)
        return root[1] if root else None
