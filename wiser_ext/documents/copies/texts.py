"""Copies that are plain text: of text files, and of formats that cannot be cleaned in their own form."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import BinaryIO

from wiser_ext.core.errors import DataError
from wiser_ext.documents.copies.base import (
    Choices,
    Copier,
    Edit,
    Passage,
    has_byte_order_mark,
    line_end_of,
)
from wiser_ext.documents.readers.base import check_length
from wiser_ext.documents.readers.html import HtmlReader
from wiser_ext.documents.readers.joining import with_annotators_joined
from wiser_ext.documents.readers.pdf import PdfReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.text import usual_unit

# A longer file of lines or paragraphs is a corpus, and not one note.
_PASSAGE_CHARACTERS = 500_000
_UNITS = {
    "line": re.compile(r"(?m)^.*\S.*"),
    "paragraph": re.compile(r"(?m)^.*\S.*(?:\n.*\S.*)*"),
    "file": re.compile(r"(?s)\A.*\S"),
}
# No model can read a name in these parts of a mail or a visiting card, or in a stretch of UTF-16.
_ENCODED = re.compile(r"(?i)encoding[:=] ?(?:base64|quoted-printable)|=\?[\w-]+\?[bq]\?\S+\?=|\0\w\0")


class TextCopier(Copier):
    """Keeps every line. The model reads the same texts as the reader gives, and they form one passage."""

    def passages(self) -> Iterator[Passage]:
        unit = getattr(self.choices.reader, "documents", None) or usual_unit(self.source)
        for line, block in self._blocks(unit):
            if _ENCODED.search(block):
                raise DataError(f"{self.source.name} has encoded parts, as mails do. Save it as plain text.")
            matches = list(_UNITS[unit].finditer(block))
            starts = [match.start() for match in matches]
            yield Passage([match[0].rstrip() for match in matches], (block, starts), line)

    def _blocks(self, unit: str) -> Iterator[tuple[int, str]]:
        lines: list[str] = []
        size = 0
        for number, line in self.source.lines():
            may_cut = unit == "line" or (unit == "paragraph" and not line.strip())
            if size > _PASSAGE_CHARACTERS and may_cut:
                yield number, "\n".join(lines) + "\n"
                lines = []
                size = 0
            lines.append(line)
            size += len(line) + 1
            check_length(size, self.source, None, "Split it, or pass --format text:documents=line.")
        yield number, "\n".join(lines)

    def put(self, passage: Passage, edits: Sequence[Sequence[Edit]], file: BinaryIO) -> None:
        block, starts = passage.layout
        moved = [
            edit._replace(start=start + edit.start, end=start + edit.end)
            for start, edits_of_text in zip(starts, edits, strict=True)
            for edit in edits_of_text
        ]
        if not file.tell() and has_byte_order_mark(self.source):
            file.write(codecs.BOM_UTF8)
        file.write(self.redacted(block, moved).replace("\n", self._line_end).encode())

    @cached_property
    def _line_end(self) -> str:
        return line_end_of(self.source)


class ExtractCopier(Copier):
    """Writes only the text that the reader gives, with a blank line after each page or document."""

    def __init__(self, source: Source, choices: Choices) -> None:
        super().__init__(source, choices)
        self.suffix = ".txt"
        self._is_one_document = isinstance(choices.reader, PdfReader | HtmlReader)
        if self._is_one_document:
            self.note = "A PDF or a web page comes out as text, without its pictures and layout."
            self.held_bytes = len(source.content)
        else:
            self.note = "An annotated file comes out as text, without its annotations."

    def passages(self) -> Iterator[Passage]:
        reader = self.choices.reader
        drafts = with_annotators_joined(reader._drafts_of(self.source), self.source.name)
        texts = ((draft.finish(reader.tokenizer).text, draft.line or 0) for draft in drafts)
        if self._is_one_document:
            pages = [text for text, _ in texts]
            check_length(max(map(len, pages), default=0), self.source, None)
            yield Passage(pages)
        else:
            yield from (Passage([text], line=line) for text, line in texts)
        for note, count in self.source.notes.items():
            self.left_out[f"{count} {note}"] = 0

    def put(self, passage: Passage, edits: Sequence[Sequence[Edit]], file: BinaryIO) -> None:
        for text, edits_of_text in zip(passage.texts, edits, strict=True):
            separator = "\n" if file.tell() else ""
            file.write(f"{separator}{self.redacted(text, edits_of_text)}\n".encode())
