"""What a training text says of the way to cut it: its language, and the words that people's spans cut."""

import contextlib
import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wiser_ext.answers.answer import Answer
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import find_source
from wiser_ext.documents.tokens.languages import ENGLISH, detect_language
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer, WhitespaceTokenizer
from wiser_ext.sequences.spans import Span

logger = logging.getLogger(__name__)

_DOCUMENTS_TO_DETECT_FROM = 200
_TOKENS_OF_GOLD = 500_000


class Words(NamedTuple):
    """Words that the tokenizer has to treat otherwise. The fields are named as its settings are."""

    split_words: set[str]
    abbreviations: set[str]


def language_of_text(reader: DatasetReader, path: str) -> str:
    """A pipe, which can be read only once, counts as English. So does a file that cannot be read."""
    language = ENGLISH
    with _quietly():
        if not find_source(path).is_fifo():
            drafts = reader.drafts(path.partition("#")[0])
            first_drafts = itertools.islice(drafts, _DOCUMENTS_TO_DETECT_FROM)
            language = detect_language(draft.finish(_UNCUT).text for draft in first_drafts)
    if language != ENGLISH:
        logger.info(
            "The text's language is taken for '%s'. To change that, set the tokenizer's language.", language
        )
    return language


class _Uncut(WhitespaceTokenizer):
    """A quick tokenizer, for when only a document's text is wanted."""

    def for_records(self) -> Tokenizer:
        return SpacyTokenizer().for_records()


_UNCUT = _Uncut()


def words_to_cut_otherwise(reader: DatasetReader, gold_path: str | None, answers: Sequence[Answer]) -> Words:
    """Finds them in the answers, and in the gold that the run trains on."""
    marked: list[Document] = []
    with _quietly():
        marked = list(_marked_by_people(reader, gold_path, answers))
    return Words(set(_split_words(marked)), _abbreviations(marked))


def _marked_by_people(
    reader: DatasetReader, gold_path: str | None, answers: Sequence[Answer]
) -> Iterator[Document]:
    """The gold and the answers, as documents in our own tokens."""
    if gold_path is not None and not find_source(gold_path).is_fifo():
        yield from next(by_tokens(reader.stream(gold_path), _TOKENS_OF_GOLD), [])
    for answer in answers:
        ranges = [Span(mark.start, mark.end, mark.type) for mark in answer.annotations]
        yield reader.tokenizer.tokenize("", answer.passage.text).replace(unaligned_spans=ranges)


def _split_words(documents: Iterable[Document]) -> Iterator[str]:
    """The tokens that a span starts or ends in, with bars at those places."""
    for document in documents:
        if not (document.splittable and document.unaligned_spans):
            continue
        cuts = (bound for span in document.unaligned_spans for bound in (span.start, span.end))
        finer_offsets = iter(with_cuts(document, cuts).token_offsets)
        for _, token_end in document.token_offsets:
            parts = [next(finer_offsets)]
            while parts[-1][1] < token_end:
                parts.append(next(finer_offsets))
            if len(parts) > 1 and "|" not in document.text[parts[0][0] : token_end]:
                yield "|".join(document.text[start:end] for start, end in parts)


def _abbreviations(documents: Iterable[Document]) -> set[str]:
    """The words with a full stop after which a span goes on, unless more often a sentence does end there."""
    balance = Counter[str]()
    for document in documents:
        if not document.splittable:
            continue
        ranges = [document.character_range(span) for span in document.spans or []]
        ranges += [(span.start, span.end) for span in document.unaligned_spans]
        for first in document.sentence_starts:
            if first > 1 and document.tokens[first - 1] in ".!?":
                word = "".join(document.tokens[first - 2 : first])
                is_inside = any(start < document.token_offsets[first][0] < end for start, end in ranges)
                balance[word] += 1 if is_inside else -1
    return {word for word, count in balance.items() if count > 0}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hides warnings and errors. The files are read again later, and those are reported then."""
    package_logger = logging.getLogger("wiser_ext")
    level = package_logger.level
    package_logger.setLevel(logging.ERROR)
    try:
        with contextlib.suppress(WiserError):
            yield
    finally:
        package_logger.setLevel(level)
