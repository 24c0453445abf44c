"""Readers of files with one tag per token."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal

from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers.base import DatasetReader, check_length
from wiser_ext.documents.readers.conll_layout import (
    DOCUMENT_START,
    LANGUAGE_PREFIX,
    Layout,
    Row,
    evidence,
    find_layout,
    is_token,
    rows_of,
    width_error,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.tag_spellings import TYPED_SPELLINGS, standard_tag
from wiser_ext.sequences.spans import OUTSIDE, Span, has_prefix, spans_from_tags

_SUFFIXES = (".conll", ".conll03", ".conll2003", ".iob", ".iob2", ".bio", ".bioes", ".bmes")


@DatasetReader.register("conll")
class ConllReader(DatasetReader):
    """A token a line, in any tag scheme. Without `-DOCSTART-` lines each sentence is a document.

    The columns count from 0, and are found by their content unless they are given.
    """

    def __init__(self, token_column: int | None = None, tag_column: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.token_column = token_column
        self.tag_column = tag_column

    def recognises(self, source: Source) -> bool:
        found = "strong" if source.suffix in _SUFFIXES else evidence(source)
        if found == "weak":
            raise DataError(f"{source.name} may be CoNLL or prose. Pass --format conll, or --format text.")
        return found == "strong"

    def parse(self, source: Source) -> Iterator[Document]:
        layout = find_layout(source, self.token_column, self.tag_column, not source.is_detected)
        for number, sentences in enumerate(_documents(source, layout), start=1):
            tokens: list[str] = []
            starts, spans = [], []
            for sentence in sentences:
                starts.append(first := len(tokens))
                tags = _tags(source, sentence, layout)
                spans += [
                    Span(start + first, end + first, label) for start, end, label in spans_from_tags(tags)
                ]
                tokens += [cells[layout.token_column] for _, cells in sentence]
            if layout.has_language_prefix:
                tokens = [LANGUAGE_PREFIX.sub("", token, count=1) for token in tokens]
            yield Document(
                str(number),
                tokens,
                sentence_starts=starts,
                spans=None if layout.tag_column is None else spans,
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
        lines = ((number, line.strip()) for number, line in source.lines() if line.strip())
        for position, (number, line) in enumerate(lines, start=1):
            pairs = [pair.rpartition(self.word_tag_delimiter) for pair in line.split(self.token_delimiter)]
            for token, delimiter, tag in pairs:
                if not delimiter or not tag:
                    raise source.error(number, f"write {token + tag!r} as WORD{self.word_tag_delimiter}TAG.")
            tokens, _, tags = zip(*pairs, strict=True)
            yield Document(str(position), list(tokens), spans=spans_from_tags(tags))


def _tags(source: Source, sentence: list[Row], layout: Layout) -> list[str]:
    if layout.tag_column is None:
        return []
    tags = [standard_tag(cells[layout.tag_column], layout.spelling) for _, cells in sentence]
    for (number, _), tag in zip(sentence, tags, strict=True):
        # A bare type among tags with a position is a slip.
        if not tag.strip() or (layout.spelling in TYPED_SPELLINGS and tag != OUTSIDE and not has_prefix(tag)):
            raise source.error(number, f"'{tag}' is not a tag such as O or B-PER. Fix or remove the line.")
    return tags


def _documents(source: Source, layout: Layout) -> Iterator[list[list[Row]]]:
    sentences: list[list[Row]] = [[]]
    size, has_begun = 0, False
    for number, cells in itertools.chain(_with_sentence_ends(source, layout), [(0, [DOCUMENT_START])]):
        if is_token(cells):
            sentences[-1].append((number, cells))
            # Cells take far more memory than text, so a document of very short tokens is stopped sooner.
            check_length(size := size + max(len(cells[0]) + 1, 5), source, sentences[0][0][0])
        elif cells or not layout.has_documents:
            if size or (layout.has_documents and has_begun):
                yield [sentence for sentence in sentences if sentence]
            sentences, size, has_begun = [[]], 0, True
        elif sentences[-1]:
            sentences.append([])


def _with_sentence_ends(source: Source, layout: Layout) -> Iterator[Row]:
    """A file that numbers its tokens or sentences may do without blank lines."""
    above = None
    for number, cells in rows_of(source, layout.is_comment):
        if is_token(cells) and len(cells) != layout.width:
            raise width_error(source, number, cells, layout.width)
        counter = (
            cells[layout.counter_column] if is_token(cells) and layout.counter_column is not None else None
        )
        restarts = counter in ("0", "1") and above != "0"
        if None not in (counter, above) and (counter != above if layout.counts_sentences else restarts):
            yield number, []
        above = counter
        yield number, cells
