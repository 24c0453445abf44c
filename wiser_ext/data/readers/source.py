"""The files behind a data path."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.text_files import STANDARD_INPUT, decode, read_bytes


def split_part(path: StrPath) -> tuple[StrPath, str | None]:
    """The path without its ending `#train` or `#dev`, and that ending."""
    file, _, part = os.fspath(path).rpartition("#")
    return (file, part) if file and part in ("train", "dev") else (path, None)


def find_source(path: StrPath) -> Path:
    """The file or folder behind a data path."""
    name, _ = split_part(path)
    return expand_path(name) if expand_path(name).is_dir() else find_file(name)


@dataclass
class Source:
    """The content of one input file."""

    name: str
    content: bytes
    name_in_folder: str | None = None  # If it was found by reading a folder.

    @classmethod
    def open(cls, path: StrPath) -> "Source":
        if Path(path) == STANDARD_INPUT:
            return cls("standard input", read_bytes(STANDARD_INPUT))
        found = find_file(path)
        return cls(str(found), read_bytes(found))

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
            yield cls(str(folder / name), read_bytes(folder / name), name.as_posix())

    @cached_property
    def text(self) -> str:
        return decode(self.content, self.name)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. Only a line feed ends a line."""
        return enumerate(self.text.split("\n"), start=1)

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank, by which a format is told."""
        return [line.strip() for line in self.text[:100_000].split("\n") if line.strip()][:100]

    @property
    def is_markup(self) -> bool:
        return bool(self.head) and self.head[0].startswith("<")

    def xml(self) -> Element:
        try:
            return ElementTree.fromstring(self.text.lstrip())
        except ParseError as error:
            raise DataError(f"{self.name} is not well-formed XML ({error}). Mend it there.") from None
        except DefusedXmlException:
            raise DataError(
                f"{self.name} declares XML entities, which are not expanded. Remove them."
            ) from None

    def error(self, line: int, problem: str) -> DataError:
        return DataError(f"{self.name}, line {line}: {problem}")
