"""Spans, and how they are read from tags in any scheme."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"

# BIOES and BMES name BILUO's positions with other letters.
_POSITIONS = {"B": "B", "I": "I", "M": "I", "L": "L", "E": "L", "U": "U", "S": "U"}


class Span(NamedTuple):
    """A run of tokens with a type.

    Attributes:
        start: Its first token.
        end: The token after its last.
        label: Its entity type.

    Examples:
        >>> Document("1", ["in", "New", "York"]).text_of(Span(1, 3, "City"))
        'New York'
    """

    start: int
    end: int
    label: str


def as_spans(triples: Iterable[Iterable[object]]) -> list[Span]:
    """Three times as quick as calling `Span` on each."""
    return list(map(tuple.__new__, itertools.repeat(Span), triples))


def has_prefix(tag: str) -> bool:
    return len(tag) > 2 and tag[0] in _POSITIONS and tag[1] == "-"


def split_tag(tag: str) -> tuple[str, str]:
    """A tag's position (B, I, L, U or O) and its type. A bare type counts as I."""
    if tag == OUTSIDE:
        return OUTSIDE, OUTSIDE
    return (_POSITIONS[tag[0]], tag[2:]) if has_prefix(tag) else ("I", tag)


def continues(previous: str, tag: str) -> bool:
    """Whether `tag` extends the entity that `previous` is in."""
    previous_position, previous_type = split_tag(previous)
    position, entity_type = split_tag(tag)
    return previous_position in "BI" and position in "IL" and previous_type == entity_type


def spans_from_tags(tags: Sequence[str]) -> list[Span]:
    """Spans from IO, IOB1, BIO, BIOES or BILUO tags. Ill-formed sequences are read as conlleval does."""
    spans: list[Span] = []
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        if index and continues(tags[index - 1], tag):
            spans[-1] = spans[-1]._replace(end=index + 1)
        else:
            spans.append(Span(index, index + 1, split_tag(tag)[1]))
    return spans


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """The spans in order. Of those that overlap, the longest stays."""
    spans = list(spans)
    if all(one[0] < one[1] <= other[0] < other[1] for one, other in itertools.pairwise(spans)):
        return spans
    taken: set[int] = set()
    kept = []
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if taken.isdisjoint(range(span.start, span.end)):
            taken.update(range(span.start, span.end))
            kept.append(span)
    return sorted(kept)


def holds(outer: Span, inner: Span) -> bool:
    """Whether `inner` lies within `outer`, and is shorter."""
    return outer.start <= inner.start and inner.end <= outer.end and outer[:2] != inner[:2]


def clash(span: Span, other: Span) -> bool:
    """Whether two spans that overlap have the same tokens or cross, so that neither holds the other."""
    return not (holds(span, other) or holds(other, span))


class SpansByToken:
    """Spans that may overlap. The time to look some up does not grow with the length of the text."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._spans: dict[int, list[Span]] = defaultdict(list)
        for span in spans:
            self.add(span)

    def add(self, span: Span) -> None:
        for token in range(span.start, span.end):
            self._spans[token].append(span)

    def overlapping(self, span: Span) -> set[Span]:
        return {other for token in range(span.start, span.end) for other in self._spans.get(token, ())}
