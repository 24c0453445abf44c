"""Lays two sides' predictions on the gold's text, however each of them cut, spaced or ordered it."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wiser_ext.analysis.comparison import Paired
from wiser_ext.core.errors import DataError, abridge
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.scoring import gold_marks
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span


class Found(NamedTuple):
    """What one side says of a document. Positions count its letters, which are all but the spaces."""

    id: str
    letters: str
    marks: Marks
    answered: list[Span]  # The ranges that a person has labelled for this side. Their types mean nothing.

    @classmethod
    def of(cls, document: Document, marks: Marks) -> "Found":
        """The marks count characters."""
        places = _places_of_letters(document.text)
        answered = in_characters(document, _answered_tokens(document))
        in_letters = partial(_in_letters, places)
        return cls(document.id, _letters(document), marks.moved(in_letters), list(map(in_letters, answered)))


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

    def unanswered(span: Span) -> Span | None:
        start, end, label = span
        if is_answered[start]:
            return None
        return Span(starts[start], max(starts[start], ends[min(end, len(places))]), label)

    gold = gold_marks(document).moved(partial(_in_letters, places))
    return Paired(document, gold.moved(unanswered), a.marks.moved(unanswered), b.marks.moved(unanswered))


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
        return Found(document.id, "", Marks([], {}, None), [])
    number = next((number for number, copy in enumerate(copies) if copy.id == document.id), 0)
    return copies.pop(number) if len(copies) > 1 else copies[0]


def _cut_anew(found: Sequence[Found], texts: Sequence[str]) -> Iterator[Found]:
    """For the same running text in other documents, as when a file has one for each sentence."""
    starts = list(itertools.accumulate(map(len, texts), initial=0))
    spans: list[list[Span]] = [[] for _ in starts]
    answered: list[list[Span]] = [[] for _ in starts]
    attributes: list[dict[Span, Attributes]] = [{} for _ in starts]
    relations: list[list[Relation]] = [[] for _ in starts]

    def placed(span: Span, position: int) -> tuple[int, Span]:
        """The number of the text in which a span starts, and the span as that text counts."""
        number = bisect.bisect_right(starts, position + span.start) - 1
        return number, _shifted(span, position - starts[number])

    position = 0
    for side in found:
        for span in side.answered:
            number, moved = placed(span, position)
            answered[number].append(moved)
        for span in side.marks.spans:
            number, moved = placed(span, position)
            spans[number].append(moved)
            if span in side.marks.attributes:
                attributes[number][moved] = side.marks.attributes[span]
        for head, tail, label in side.marks.relations or []:
            number, moved = placed(head, position)
            relations[number].append(Relation(moved, _shifted(tail, position - starts[number]), label))
        position += len(side.letters)
    has_relations = any(side.marks.relations is not None for side in found)
    for number, text in enumerate(texts):
        marks = Marks(spans[number], attributes[number], relations[number] if has_relations else None)
        yield Found("", text, marks, answered[number])


def _shifted(span: Span, shift: int) -> Span:
    return Span(span.start + shift, span.end + shift, span.label)


def _letters(document: Document) -> str:
    return "".join(document.text.split())


def _places_of_letters(text: str) -> Ints:
    return np.flatnonzero(~np.fromiter(map(str.isspace, text), bool, len(text)))


def _in_letters(places: Ints, span: Span) -> Span:
    return Span(int(places.searchsorted(span.start)), int(places.searchsorted(span.end)), span.label)
