"""Between mentions, which count characters, and spans of tokens."""

import bisect
import logging
import operator
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.documents.document import LARGEST_OFFSET, Document, Extent, GoldId, GoldRelation
from wiser_ext.sequences.relations import Attributes, PredictedRelation
from wiser_ext.sequences.spans import OUTSIDE, Span

logger = logging.getLogger(__name__)

# In a spaCy document's user data: its entities are a model's.
PREDICTED = "wiser_predicted"
# The type of a relation that a tool let people draw without choosing one.
UNTYPED = "related"


class Arc(NamedTuple):
    """A relation as its head holds it. It names its tail, so it still holds when offsets are put right."""

    tail: str
    label: str


class Mention(NamedTuple):
    """A span as other tools' files have it, in characters."""

    start: int
    end: int
    label: str
    text: str
    concept: str = ""  # Its id in an ontology.
    attributes: tuple[tuple[str, str], ...] = ()  # The name and the choice of each.
    name: str = ""  # What the arcs of the document's other mentions call it.
    arcs: tuple[Arc, ...] = ()

    @property
    def extent(self) -> Extent:
        return Extent(self.start, self.end, self.label)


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
    document.gold_attributes = {}
    named = []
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
        if mention.attributes:
            extent = Extent(start, end, mention.label)
            document.gold_attributes.setdefault(extent, {}).update(mention.attributes)
        if mention.name:
            named.append(mention._replace(start=start, end=end))
    document.spans.sort()
    if (relations := relations_between(named)) or document.gold_relations is not None:
        document.gold_relations = relations


def expect_relations(document: Document) -> None:
    """For a file that has relations: a labelled document without one says that there is none."""
    if document.spans is not None and document.gold_relations is None:
        document.gold_relations = []
    if document.predicted_spans is not None and document.predicted_relations is None:
        document.predicted_relations = []


def set_predictions(document: Document, mentions: Iterable[Mention]) -> None:
    """For spans that nobody has reviewed. Those that miss the tokens are counted and dropped."""
    aligned = document.replace(spans=None, unaligned_spans=[], predicted_spans=None)
    set_gold(aligned, mentions)
    if aligned.unaligned_spans:
        logger.warning(
            "Document '%s': %d predicted spans cut a token, and are left out.",
            document.id,
            len(aligned.unaligned_spans),
        )
    predicted = with_gold_as_predicted(aligned)
    document.predicted_spans = predicted.predicted_spans
    document.predicted_ids = predicted.predicted_ids
    document.predicted_attributes = predicted.predicted_attributes
    document.predicted_relations = predicted.predicted_relations


def with_gold_as_predicted(document: Document) -> Document:
    """A copy that predicts its own gold spans, with their concepts, attributes and relations."""
    spans = sorted(set(document.spans or []))
    extents = [document.extent_of(span) for span in spans]
    copy = document.replace(predicted_spans=spans, predicted_confidences=[])
    if document.gold_ids:
        concepts = {gold_id[:3]: gold_id.concept for gold_id in reversed(document.gold_ids)}
        copy.predicted_ids = [concepts.get(extent) for extent in extents]
    if document.gold_attributes:
        copy.predicted_attributes = [dict(document.gold_attributes.get(extent, {})) for extent in extents]
    if document.gold_relations is not None:
        places = {extent: place for place, extent in enumerate(extents)}
        copy.predicted_relations = [
            PredictedRelation(places[head], places[tail], label, 1.0)
            for head, tail, label in document.gold_relations
            if head in places and tail in places
        ]
    return copy


def linked_mentions(document: Document) -> list[Mention]:
    """`shown_spans` in characters, with their concepts, attributes and relations."""
    return gold_mentions(document) if document.predicted_spans is None else predicted_mentions(document)


def gold_mentions(document: Document) -> list[Mention]:
    """The gold in order, with the mentions that the tokens cannot express."""
    if document.predicted_spans is not None:
        document = document.replace(predicted_spans=None)
    mentions = _mentions_at(document, gold_in_characters(document))
    return with_structure(mentions, document.gold_attributes, document.gold_relations or [])


def predicted_mentions(document: Document) -> list[Mention]:
    """The predicted spans in order."""
    ranges = in_characters(document, document.predicted_spans)
    extents = [Extent(*span) for span in ranges]
    attributes = dict(zip(extents, document.predicted_attributes, strict=False))
    relations = [
        GoldRelation(extents[head], extents[tail], label)
        for head, tail, label, _ in document.predicted_relations or []
    ]
    return with_structure(_mentions_at(document, ranges), attributes, relations)


def _mentions_at(document: Document, ranges: Iterable[Span]) -> list[Mention]:
    ranges = sorted(ranges)
    return [
        Mention(start, end, label, document.text[start:end], concept)
        for (start, end, label), concept in zip(ranges, concepts_of(document, ranges), strict=True)
    ]


def with_structure(
    mentions: list[Mention], attributes: Mapping[Extent, Attributes], relations: Sequence[GoldRelation]
) -> list[Mention]:
    """The mentions with these attributes and relations, and with the names T1, T2 and so on if there are any.

    What belongs to none of the mentions is left out.
    """
    if not attributes and not relations:
        return mentions
    names: dict[Extent, str] = {}
    for number, mention in enumerate(mentions, start=1):
        names.setdefault(mention.extent, f"T{number}")
    arcs: dict[Extent, list[Arc]] = {}
    for head, tail, label in relations:
        if tail in names:
            arcs.setdefault(head, []).append(Arc(names[tail], label))
    return [
        mention._replace(
            attributes=tuple(attributes.get(mention.extent, {}).items()),
            name=f"T{number}",
            arcs=tuple(arcs.pop(mention.extent, ())),
        )
        for number, mention in enumerate(mentions, start=1)
    ]


def related_mentions(mentions: Iterable[Mention]) -> list[tuple[Mention, Mention, str]]:
    """The head, the tail and the type of each arc. A region of several types is a mention for each."""
    by_name: dict[str, list[Mention]] = {}
    for mention in mentions:
        if mention.name:
            by_name.setdefault(mention.name, []).append(mention)
    return [
        (head, tail, arc.label)
        for heads in by_name.values()
        for head in heads
        for arc in head.arcs
        for tail in by_name.get(arc.tail, [])
    ]


def relations_between(mentions: Iterable[Mention]) -> list[GoldRelation]:
    """The relations that these mentions hold, each once and in order."""
    related = related_mentions(mentions)
    return sorted({GoldRelation(head.extent, tail.extent, label) for head, tail, label in related})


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


def rename_gold_details(document: Document, type_map: Mapping[str, str]) -> None:
    """Keeps concepts, attributes and relations with their mentions when `type_map` renames or drops types."""
    if not type_map:
        return

    def renamed(start: int, end: int, label: str) -> Extent:
        return Extent(start, end, type_map.get(label, type_map.get("*", label)))

    gold_ids = (GoldId(*renamed(*gold_id[:3]), gold_id.concept) for gold_id in document.gold_ids)
    document.gold_ids = [gold_id for gold_id in gold_ids if gold_id.label != OUTSIDE]
    attributes: dict[Extent, Attributes] = {}
    for extent, chosen in document.gold_attributes.items():
        if (new_extent := renamed(*extent)).label != OUTSIDE:
            attributes.setdefault(new_extent, {}).update(chosen)
    document.gold_attributes = attributes
    if document.gold_relations:
        relations = {
            GoldRelation(renamed(*head), renamed(*tail), label)
            for head, tail, label in document.gold_relations
        }
        document.gold_relations = sorted(
            relation for relation in relations if OUTSIDE not in (relation.head.label, relation.tail.label)
        )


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
        return sum(_composed(text[start:end]) == _composed(quoted) for start, end, _, quoted, *_ in reading)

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
