"""Readers of files with one tag per token."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from wiser_ext.core.errors import abridge
from wiser_ext.core.spans import OUTSIDE, Span, has_prefix, spans_from_tags
from wiser_ext.data.document import Document
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source

_DOCUMENT_START = "-DOCSTART-"
_COMMENT = re.compile(r"#\s*[\w.\s-]+=|#\s*id\s")
_UNTYPED_TAGS = {"B": "B-ENT", "I": "I-ENT"}

# The line's number and its cells.
_Row = tuple[int, list[str]]


@DatasetReader.register("conll")
class ConllReader(DatasetReader):
    """A token a line, in any tag scheme. Without `-DOCSTART-` lines each sentence is a document."""

    def __init__(self, token_column: int = 0, tag_column: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.token_column = token_column
        self.tag_column = tag_column

    def recognises(self, source: Source) -> bool:
        rows = list(map(_splitter(source), source.head))
        return _is_table(rows) or any(cells[0] == _DOCUMENT_START for cells in rows)

    def parse(self, source: Source) -> Iterator[Document]:
        documents = _documents(source)
        rows = [row for sentences in documents for sentence in sentences for row in sentence]
        width = self._common_width(source, rows)
        if width > 1:
            self._check_tags(source, rows)
        for number, sentences in enumerate(documents, start=1):
            tokens: list[str] = []
            starts, spans = [], []
            for sentence in sentences:
                starts.append(len(tokens))
                if width > 1:
                    tags = [
                        _UNTYPED_TAGS.get(cells[self.tag_column], cells[self.tag_column])
                        for _, cells in sentence
                    ]
                    spans += [
                        Span(s + len(tokens), e + len(tokens), label) for s, e, label in spans_from_tags(tags)
                    ]
                tokens += [cells[self.token_column] for _, cells in sentence]
            yield Document(str(number), tokens, sentence_starts=starts, spans=spans if width > 1 else None)

    def _common_width(self, source: Source, rows: list[_Row]) -> int:
        if not rows:
            return 0
        width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        for number, cells in rows:
            if len(cells) != width:
                raise source.error(
                    number,
                    f"{abridge(cells)} has {len(cells)} columns, and most lines have {width}. "
                    "Give each token its tag, and use tabs if a token holds a space.",
                )
        for column in (self.token_column, self.tag_column):
            if not -width <= column < width:
                raise source.error(
                    rows[0][0], f"there is no column {column}: the {width} columns count from 0."
                )
        return width

    def _check_tags(self, source: Source, rows: list[_Row]) -> None:
        """Bare types are IO tags. Among prefixed tags they are a header or a slip."""
        if not any(has_prefix(cells[self.tag_column]) for _, cells in rows):
            columns = list(zip(*(cells for _, cells in rows), strict=True))
            others = [column for column in columns[:-1] if any(map(has_prefix, column))]
            if self.tag_column == -1 and any(all(map(_is_tag, column)) for column in others):
                raise source.error(
                    rows[0][0], "the tags are not in the last column. Set 'token_column' and 'tag_column'."
                )
            return
        for number, cells in rows:
            if not _is_tag(tag := cells[self.tag_column]):
                raise source.error(
                    number, f"'{tag}' is not a tag such as O or B-PER. Mend or remove the line."
                )


@DatasetReader.register("conll2003")
class Conll2003Reader(ConllReader):
    """AllenNLP's name and keys for the CoNLL-2003 columns. The model's `label_encoding` sets the scheme."""

    def __init__(
        self,
        tag_label: Literal["ner", "pos", "chunk"] = "ner",
        convert_to_coding_scheme: Literal["BIOUL"] | None = None,
        coding_scheme: Literal["IOB1", "BIOUL"] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"tag_column": {"pos": 1, "chunk": 2, "ner": -1}[tag_label], **kwargs})


@DatasetReader.register("sequence_tagging")
class SequenceTaggingReader(DatasetReader):
    """A sentence a line, as `WORD###TAG WORD###TAG`."""

    def __init__(
        self, word_tag_delimiter: str = "###", token_delimiter: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.word_tag_delimiter = word_tag_delimiter
        self.token_delimiter = token_delimiter

    def recognises(self, source: Source) -> bool:
        return all(self.word_tag_delimiter in line for line in source.head)

    def parse(self, source: Source) -> Iterator[Document]:
        lines = [(number, line.strip()) for number, line in source.lines() if line.strip()]
        for position, (number, line) in enumerate(lines, start=1):
            pairs = [pair.rpartition(self.word_tag_delimiter) for pair in line.split(self.token_delimiter)]
            for token, delimiter, tag in pairs:
                if not delimiter or not tag:
                    raise source.error(number, f"write {token + tag!r} as WORD{self.word_tag_delimiter}TAG.")
            tokens, _, tags = zip(*pairs, strict=True)
            yield Document(str(position), list(tokens), spans=spans_from_tags(tags))


def _is_tag(cell: str) -> bool:
    return cell == OUTSIDE or cell in _UNTYPED_TAGS or has_prefix(cell)


def _is_table(rows: list[list[str]]) -> bool:
    """Whether most rows have the same number of cells, with a tag in the same place."""
    shapes = Counter(
        (len(cells), column)
        for cells in rows
        for column, cell in enumerate(cells)
        # A sentence may well start with "I".
        if len(cells) > 1 and _is_tag(cell) and (column or cell not in _UNTYPED_TAGS)
    )
    return max(shapes.values(), default=0) > len(rows) / 2


def _splitter(source: Source) -> Callable[[str], list[str]]:
    """Cells are set apart by tabs or spaces, unless a spreadsheet has saved the file."""
    if not _is_table([_cells(line) for line in source.head]):
        for delimiter in "\t,;":
            split = functools.partial(_spreadsheet_cells, delimiter=delimiter)
            if _is_table([cells for cells in map(split, source.head) if any(cells)]):
                return split
    return _cells


def _spreadsheet_cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter)) if cell.strip()] or [
            ""
        ]
    except csv.Error:
        return [line]


def _cells(line: str) -> list[str]:
    # Only spaces and tabs separate: a no-break space may be a token.
    cells = re.split(r" *\t[ \t]*" if "\t" in line.strip(" \t") else r" +", line.strip(" \t"))
    return [cell.strip() or cell for cell in cells]


def _documents(source: Source) -> list[list[list[_Row]]]:
    documents: list[list[list[_Row]]] = [[[]]]
    split = _splitter(source)
    for number, line in source.lines():
        cells, sentences = split(line), documents[-1]
        if not "".join(cells).strip():
            sentences.append([])
        elif cells[0] == _DOCUMENT_START:
            documents.append([[]])
        elif sentences[-1] or _is_tag(cells[-1]) or not _COMMENT.match(line):
            sentences[-1].append((number, cells))
    filled = [[sentence for sentence in sentences if sentence] for sentences in documents]
    if len(filled) == 1:
        return [[sentence] for sentence in filled[0]]
    return filled if filled[0] else filled[1:]
