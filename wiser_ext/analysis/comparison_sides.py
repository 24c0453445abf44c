"""Lays two sides' predictions on the gold's text, however each of them cut, spaced or ordered it."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.analysis.comparison import Paired
from wiser_ext.core.errors import DataError, abridge
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, in_characters
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.spans import Span


class Found(NamedTuple):
    """What one side says of a document. Positions count its letters, which are all but the spaces."""

    id: str
    letters: str
    spans: list[Span]
    answered: list[Span]  # The ranges that a person has labelled for this side. Their types mean nothing.

    @classmethod
    def of(cls, document: Document, spans: Iterable[Span]) -> "Found":
        """The spans count characters."""
        places = _places_of_letters(document.text)
        answered = in_characters(document, _answered_tokens(document))
        return cls(document.id, _letters(document), _in_letters(spans, places), _in_letters(answered, places))


def matched(gold: Sequence[Document], found: Sequence[Found], name: object) -> list[Found]:
    """What a side says of each document with gold."""
    texts = list(map(_letters, gold))
    if [side.letters for side in found] == texts and [side.id for side in found] == [d.id for d in gold]:
        return [side for side, document in zip(found, gold, strict=True) if document.spans is not None]
    by_text = defaultdict(list)
    for side in found:
        by_text[side.letters].append(side)
    labelled = [
        (document, text) for document, text in zip(gold, texts, strict=True) if document.spans is not None
    ]
    lacking = [document for document, text in labelled if text and text not in by_text]
    if not lacking:
        return [_take_copy(by_text[text], document) for document, text in labelled]
    if "".join(side.letters for side in found) == "".join(texts):
        return [
            side
            for side, document in zip(_cut_anew(found, texts), gold, strict=True)
            if document.spans is not None
        ]
    raise DataError(
        f"{name} lacks the text of {len(lacking):,} of the {len(labelled):,} documents with gold, such as "
        f"'{lacking[0].id}': {abridge(lacking[0].text)}. Give predictions for the same text."
    )


def paired(document: Document, a: Found, b: Found) -> Paired | None:
    """Without the spans that start where either side was told the answer. None if that is everywhere."""
    places = _places_of_letters(document.text)
    is_answered = np.zeros(len(places) + 1, bool)
    for start, end, _ in (*a.answered, *b.answered):
        is_answered[start:end] = True
    if is_answered[:-1].all():
        return None
    # A span of spaces alone, or one beyond the text, has no letters. It still counts, and matches nothing.
    starts = [*places.tolist(), len(document.text)]
    ends = [0, *(places + 1).tolist()]

    def unanswered(spans: Iterable[Span]) -> list[Span]:
        return [
            Span(starts[start], max(starts[start], ends[min(end, len(places))]), label)
            for start, end, label in spans
            if not is_answered[start]
        ]

    gold = _in_letters(gold_in_characters(document), places)
    return Paired(document, unanswered(gold), set(unanswered(a.spans)), set(unanswered(b.spans)))


def _answered_tokens(document: Document) -> list[Span]:
    """A file of predictions says only which spans a person marked, so their sentences count as answered."""
    if document.verdict:
        return [Span(part.start, part.end, "") for part in document.verdict.ranges]
    checked = list(itertools.compress(document.predicted_spans or [], document.predicted_checked))
    if not checked:
        return []
    bounds = [*document.sentence_starts, len(document.tokens)]
    return [
        Span(bounds[bisect.bisect_right(bounds, start) - 1], bounds[bisect.bisect_left(bounds, end)], "")
        for start, end, _ in checked
    ]


def _take_copy(copies: list[Found], document: Document) -> Found:
    """Of a text's copies, the one with the same id, or else the next. The last serves for all that follow."""
    if not copies:
        return Found(document.id, "", [], [])
    number = next((number for number, copy in enumerate(copies) if copy.id == document.id), 0)
    return copies.pop(number) if len(copies) > 1 else copies[0]


def _cut_anew(found: Sequence[Found], texts: Sequence[str]) -> Iterator[Found]:
    """For the same running text in other documents, as when a file has one for each sentence."""
    spans: list[Span] = []
    answered: list[Span] = []
    position = 0
    for side in found:
        spans += _shifted(sorted(side.spans), position)
        answered += _shifted(sorted(side.answered), position)
        position += len(side.letters)

    def starting_in(ranges: list[Span], start: int, end: int) -> list[Span]:
        return _shifted(
            ranges[bisect.bisect_left(ranges, (start,)) : bisect.bisect_left(ranges, (end,))], -start
        )

    position = 0
    for text in texts:
        end = position + len(text)
        yield Found("", text, starting_in(spans, position, end), starting_in(answered, position, end))
        position = end


def _shifted(spans: Iterable[Span], shift: int) -> list[Span]:
    return [Span(start + shift, end + shift, label) for start, end, label in spans]


def _letters(document: Document) -> str:
    return "".join(document.text.split())


def _places_of_letters(text: str) -> Ints:
    return np.flatnonzero(~np.fromiter(map(str.isspace, text), bool, len(text)))


def _in_letters(spans: Iterable[Span], places: Ints) -> list[Span]:
    return [
        Span(int(places.searchsorted(start)), int(places.searchsorted(end)), label)
        for start, end, label in spans
    ]
