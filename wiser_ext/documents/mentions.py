"""Between mentions, which count characters, and spans of tokens."""

import bisect
import logging
import operator
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.documents.document import LARGEST_OFFSET, Document, GoldId
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps

logger = logging.getLogger(__name__)

# In a spaCy document's user data: its entities are a model's.
PREDICTED = "wiser_predicted"


class Mention(NamedTuple):
    start: int
    end: int
    label: str
    text: str
    concept: str = ""  # Its id in an ontology.


def tokens_touching(offsets: Sequence[tuple[int, int]], start: int, end: int) -> tuple[int, int]:
    """The first of the tokens that share a character with this range, and the token after the last."""
    first = bisect.bisect_right(offsets, start, key=operator.itemgetter(1))
    return first, max(bisect.bisect_left(offsets, end, key=operator.itemgetter(0)), first)


def tokens_exactly_at(offsets: Sequence[tuple[int, int]], start: int, end: int) -> tuple[int, int] | None:
    """The tokens that have just these characters, if both ends of the range are those of a token."""
    first, after = tokens_touching(offsets, start, end)
    is_exact = first < after and (offsets[first][0], offsets[after - 1][1]) == (start, end)
    return (first, after) if is_exact else None


def in_tokens(ranges: Iterable[Span], offsets: Sequence[tuple[int, int]]) -> list[Span]:
    """For ranges of characters, the tokens that each touches. One that touches none is left out."""
    spans = (Span(*tokens_touching(offsets, start, end), label) for start, end, label in ranges)
    return [span for span in spans if span.start < span.end]


def set_gold(document: Document, mentions: Iterable[Mention]) -> None:
    """A mention that cuts a token, or whose offsets miss its text, is kept as unaligned."""
    document.spans = []
    document.gold_ids = list(document.gold_ids)  # A copy of the document may share the list.
    for mention in _placed(document.text, sorted(mentions)):
        covered = document.text[mention.start : mention.end]
        first_letter = mention.start + len(covered) - len(covered.lstrip())
        tokens = tokens_exactly_at(
            document.token_offsets, first_letter, mention.start + len(covered.rstrip())
        )
        if tokens is None or _letters(covered) != _letters(mention.text):
            start, end = (min(max(bound, 0), LARGEST_OFFSET) for bound in (mention.start, mention.end))
            document.unaligned_spans.append(Span(start, end, mention.label))
        else:
            document.spans.append(Span(*tokens, mention.label))
            start, end = document.character_range(document.spans[-1])
        if mention.concept:
            document.gold_ids.append(GoldId(start, end, mention.label, mention.concept))


def set_predictions(document: Document, mentions: Iterable[Mention]) -> None:
    """For spans that nobody has reviewed. Those that miss the tokens or overlap are counted and dropped."""
    set_gold(aligned := document.replace(unaligned_spans=[], gold_ids=[], predicted_spans=None), mentions)
    document.predicted_spans = without_overlaps(aligned.spans or [])
    if dropped := len(gold_in_characters(aligned)) - len(document.predicted_spans):
        logger.warning(
            "Document '%s': %d predicted spans cut a token or overlap another, and are left out.",
            document.id,
            dropped,
        )
    if aligned.gold_ids:
        concepts = concepts_of(aligned, in_characters(aligned, document.predicted_spans))
        document.predicted_ids = [concept or None for concept in concepts]


def linked_mentions(document: Document) -> list[Mention]:
    """`shown_spans` in characters, with their concepts. Gold includes what the tokens cannot express."""
    if document.predicted_spans is None:
        ranges = sorted(gold_in_characters(document))
    else:
        ranges = sorted(in_characters(document, document.predicted_spans))
    return [
        Mention(start, end, label, document.text[start:end], concept)
        for (start, end, label), concept in zip(ranges, concepts_of(document, ranges), strict=True)
    ]


def concepts_of(document: Document, ranges: Iterable[Span]) -> list[str]:
    """The concept of each of these shown spans, which count characters. It is "" if a span has none."""
    # A corpus may list one mention several times, each time with another concept.
    concepts: dict[Span, list[str]] = {}
    if document.predicted_spans is None:
        for start, end, label, concept in document.gold_ids:
            concepts.setdefault(Span(start, end, label), []).append(concept)
    else:
        for span, concept in document.ids_by_span.items():
            concepts[Span(*document.character_range(span), span.label)] = [concept]
    return [concepts[span].pop(0) if concepts.get(span) else "" for span in ranges]


def rename_gold_ids(document: Document, type_map: Mapping[str, str]) -> None:
    """Keeps each concept with its mention when `type_map` renames or drops the gold's types."""
    renamed = (
        gold_id._replace(label=type_map.get(gold_id.label, type_map.get("*", gold_id.label)))
        for gold_id in document.gold_ids
    )
    document.gold_ids = [gold_id for gold_id in renamed if gold_id.label != OUTSIDE]


def _placed(text: str, mentions: list[Mention]) -> list[Mention]:
    """If accents were parted from their letters after the text was annotated, the offsets are moved along."""
    if not mentions or unicodedata.is_normalized("NFC", text):
        return mentions
    starts = []  # Of each character that the text had before.
    letter = ""
    for position, character in enumerate(text):
        composed = _composed(letter + character)
        if letter and len(composed) == 1:
            letter = composed
        else:
            starts.append(position)
            letter = character
    starts.append(len(text))
    moved = [
        mention._replace(start=starts[mention.start], end=starts[mention.end])
        if 0 <= mention.start <= mention.end < len(starts)
        else mention
        for mention in mentions
    ]

    def matches(reading: list[Mention]) -> int:
        return sum(_composed(text[start:end]) == _composed(quoted) for start, end, _, quoted, _ in reading)

    return max(mentions, moved, key=matches)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _letters(text: str) -> str:
    # Corpora drop quotation marks and change spaces between a text and its mentions.
    return "".join(filter(str.isalnum, _composed(text))).casefold()


def in_characters(document: Document, spans: Iterable[Span] | None) -> list[Span]:
    return [Span(*document.character_range(span), span.label) for span in spans or []]


def gold_in_characters(document: Document) -> list[Span]:
    """With the mentions that its tokens cannot express."""
    return [*in_characters(document, document.spans), *document.unaligned_spans]
