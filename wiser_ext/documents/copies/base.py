"""What the copies of all formats share."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import Source

LEFT_OUT = "[LEFT OUT]"
# A picture or a file in base64, on one line or on many. A sequence of genes has no digits.
_BASE64 = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{60,}+(?:\n[A-Za-z0-9+/]{60,}+)*+(?:\n?[A-Za-z0-9+/]*+=+)?")
_SHORTEST_ENCODED_FILE = 130  # A long checksum is shorter.


class Edit(NamedTuple):
    """New text for a range of characters."""

    start: int
    end: int
    new_text: str
    type: str


class Passage(NamedTuple):
    """Texts that belong together, such as a PDF's pages or a row's cells."""

    texts: list[str]
    layout: Any = None  # What the copier needs to put the texts back.
    line: int = 0


class Choices(NamedTuple):
    """What the user said about the input."""

    reader: DatasetReader
    drop: Collection[str]  # Columns and keys to leave out.
    keep: Collection[str]  # Columns and keys whose short values are redacted, and not left out.
    names_met: set[str]  # The copiers add those of both that some file has, in lower case.


class Copier:
    """Cuts one file into passages, and writes its copy as they come back with their edits, in order."""

    def __init__(self, source: Source, choices: Choices) -> None:
        self.source = source
        self.choices = choices
        self.suffix: str | None = None  # The copy's, if it has another format than the file.
        self.note = ""  # Says so, in that case.
        self.left_out: Counter[str] = Counter()  # What is not counted has a count of 0.
        self.held_bytes = 0  # How much of the file stays in memory until the copy is written.

    def passages(self) -> Iterator[Passage]:
        raise NotImplementedError

    def put(self, passage: Passage, edits: Sequence[Sequence[Edit]], file: BinaryIO) -> None:
        """Takes a passage with the edits for each of its texts."""
        raise NotImplementedError

    def finish(self, file: BinaryIO) -> None:
        """Writes what had to wait for the last passage."""

    def count_lines(self) -> int:
        """Returns the number that the passages' lines go up to."""
        return 1 + sum(chunk.count(b"\n") for chunk in self.source.byte_chunks())

    def hidden_parts(self, passage: Passage, edits: Sequence[Sequence[Edit]]) -> Iterator[tuple[str, Edit]]:
        """Yields the texts and ranges that the copy hides, so that no name or header shows them either."""
        return ((text, edit) for text, in_text in zip(passage.texts, edits, strict=True) for edit in in_text)

    def listed_left_out(self) -> list[str]:
        return [f"{what}: {count:,}" if count else what for what, count in self.left_out.items()]

    def redacted(self, text: str, edits: Sequence[Edit]) -> str:
        """Applies the edits, and leaves out encoded files, which no model can read."""
        return edited(text, self.with_encoded_files(text, edits))

    def with_encoded_files(self, text: str, edits: Sequence[Edit]) -> Sequence[Edit]:
        for match in _BASE64.finditer(text):
            if len(match[0]) < _SHORTEST_ENCODED_FILE or match[0].isalpha():
                continue
            self.left_out["files that are encoded in the text"] += 1
            inside = [edit for edit in edits if edit.start < match.end() and match.start() < edit.end]
            start = min([match.start(), *(edit.start for edit in inside)])
            end = max([match.end(), *(edit.end for edit in inside)])
            edits = sorted([*(edit for edit in edits if edit not in inside), Edit(start, end, LEFT_OUT, "")])
        return edits


def edited(text: str, edits: Sequence[Edit]) -> str:
    """The edits must be sorted, and must not overlap."""
    pieces: list[str] = []
    position = 0
    for edit in edits:
        pieces += (text[position : edit.start], edit.new_text)
        position = edit.end
    return "".join(pieces) + text[position:]


def line_end_of(source: Source) -> str:
    # UTF-16 has a zero byte between the two.
    return "\r\n" if re.search(rb"\r\0?\n", source.first_bytes) else "\n"


def has_byte_order_mark(source: Source) -> bool:
    return source.first_bytes.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
