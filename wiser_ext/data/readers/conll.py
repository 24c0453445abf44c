"""Readers of files with one tag per token."""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from wiser_ext.core.errors import abridge
from wiser_ext.core.spans import OUTSIDE, Span, has_prefix, spans_from_tags
from wiser_ext.data.document import Document
from wiser_ext.data.drafts import Draft
from wiser_ext.data.readers.base import DatasetReader, check_length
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

    def sketch(self, source: Source) -> Iterator[Draft]:
        width, has_documents = self._survey(source)
        has_prefixes = width > 1 and self._has_prefixes(source)
        for number, sentences in enumerate(_documents(source, has_documents), start=1):
            tokens: list[str] = []
            starts, spans = [], []
            for sentence in sentences:
                starts.append(len(tokens))
                tags = self._tags(source, sentence, has_prefixes) if width > 1 else []
                spans += [
                    Span(s + len(tokens), e + len(tokens), label) for s, e, label in spans_from_tags(tags)
                ]
                tokens += [cells[self.token_column] for _, cells in sentence]
            document = Document(
                str(number), tokens, sentence_starts=starts, spans=spans if width > 1 else None
            )
            yield Draft.of_document(document)

    def _survey(self, source: Source) -> tuple[int, bool]:
        """The number of columns, and whether the file marks its documents."""
        widths: Counter[int] = Counter()
        firsts: dict[int, _Row] = {}
        has_documents = False
        for number, cells in _rows(source):
            has_documents |= cells == [_DOCUMENT_START]
            if _is_token(cells):
                widths[len(cells)] += 1
                firsts.setdefault(len(cells), (number, cells))
        if not widths:
            return 0, has_documents
        width = widths.most_common(1)[0][0]
        for number, cells in firsts.values():
            if len(cells) != width:
                raise source.error(
                    number,
                    f"{abridge(cells)} has {len(cells)} columns, and most lines have {width}. "
                    "Give each token its tag, and use tabs if a token holds a space.",
                )
        for column in (self.token_column, self.tag_column):
            if not -width <= column < width:
                raise source.error(
                    firsts[width][0], f"there is no column {column}: the {width} columns count from 0."
                )
        return width, has_documents

    def _has_prefixes(self, source: Source) -> bool:
        """Without any, the tags are bare types, or else they stand in another column."""
        first, prefixed, other = 0, set(), set()
        for number, cells in _rows(source):
            if _is_token(cells):
                if has_prefix(cells[self.tag_column]):
                    return True
                first = first or number
                prefixed |= {column for column, cell in enumerate(cells) if has_prefix(cell)}
                other |= {column for column, cell in enumerate(cells) if not _is_tag(cell)}
        if self.tag_column == -1 and prefixed - other:
            raise source.error(
                first, "the tags are not in the last column. Set 'token_column' and 'tag_column'."
            )
        return False

    def _tags(self, source: Source, sentence: list[_Row], has_prefixes: bool) -> list[str]:
        """A bare type among prefixed tags is a header or a slip."""
        for number, cells in sentence:
            if not (tag := cells[self.tag_column]).strip() or (has_prefixes and not _is_tag(tag)):
                raise source.error(
                    number, f"'{tag}' is not a tag such as O or B-PER. Mend or remove the line."
                )
        return [_UNTYPED_TAGS.get(cells[self.tag_column], cells[self.tag_column]) for _, cells in sentence]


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
        lines = ((number, line.strip()) for number, line in source.lines() if line.strip())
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
    line = line.strip(" \t")
    cells = line.split("\t" if "\t" in line else " ")
    return [cell.strip() or cell.strip(" ") for cell in cells if cell.strip(" ")] or [""]


def _rows(source: Source) -> Iterator[_Row]:
    """Without comments. A blank line has no cells, and a document's start has only its mark."""
    split, is_in_sentence = _splitter(source), False
    for number, line in source.lines():
        cells = split(line)
        if not "".join(cells).strip():
            cells = []
        elif cells[0] == _DOCUMENT_START:
            cells = cells[:1]
        elif not is_in_sentence and not _is_tag(cells[-1]) and _COMMENT.match(line):
            continue
        is_in_sentence = _is_token(cells)
        yield number, cells


def _is_token(cells: list[str]) -> bool:
    return bool(cells) and cells[0] != _DOCUMENT_START


def _documents(source: Source, are_marked: bool) -> Iterator[list[list[_Row]]]:
    sentences: list[list[_Row]] = [[]]
    size, has_begun = 0, False
    for number, cells in itertools.chain(_rows(source), [(0, [_DOCUMENT_START])]):
        if _is_token(cells):
            sentences[-1].append((number, cells))
            # Cells take far more memory than text, so a document of very short tokens is stopped sooner.
            check_length(size := size + max(len(cells[0]) + 1, 5), source, sentences[0][0][0])
        elif cells or not are_marked:
            if size or (are_marked and has_begun):
                yield [sentence for sentence in sentences if sentence]
            sentences, size, has_begun = [[]], 0, True
        elif sentences[-1]:
            sentences.append([])
