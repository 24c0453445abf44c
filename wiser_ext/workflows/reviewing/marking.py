"""Spans with their attributes and relations, on their way between the page and the answers.

The page has a span as `[start, end, type]` in characters. A fourth item holds its attributes that are not at
their usual choice, and the relations that start from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wiser_ext.answers.answer import Annotation
from wiser_ext.answers.schema import Schema
from wiser_ext.documents.document import Document, Extent, GoldRelation
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.documents.structure import predicted_attributes_by_span, predicted_relations_of_spans
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict, by_head


@dataclass(frozen=True)
class Details:
    """`links` name the spans that its relations lead to, each with the relation's type."""

    attributes: Attributes = field(default_factory=dict)
    links: tuple[tuple[int, int, str, str], ...] = ()


class PageSpan(NamedTuple):
    start: int
    end: int
    label: str
    details: Details | None = None


@dataclass(frozen=True)
class Offered:
    """The attributes and relation types that a person had before them, and so has checked."""

    attributes: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # The choices, by entity type.
    relations: tuple[str, ...] = ()


class Said(NamedTuple):
    """What a person says of a passage. It counts characters."""

    marks: Marks
    relation_types: Sequence[str] = ()  # Those that were checked.


def from_page(spans: Sequence[PageSpan], offered: Offered = Offered()) -> Said:
    """An attribute that was offered and left alone has its usual choice."""
    attributes = {}
    relations = []
    for start, end, label, details in spans:
        span = Span(start, end, label)
        details = details or Details()
        usual = {name: choices[0] for name, choices in offered.attributes.get(label, {}).items() if choices}
        attributes[span] = usual | details.attributes
        relations += [Relation(span, Span(*link[:3]), link[3]) for link in details.links]
    return Said(Marks(sorted(attributes), attributes, relations), offered.relations)


def for_page(marks: Marks, schema: Schema) -> list[list[Any]]:
    """In the order in which the page goes through them: a span comes before those inside it."""
    relations = by_head(sorted(marks.relations or []))
    shown = []
    for span in sorted(marks.spans, key=lambda span: (span.start, -span.end, span.label)):
        details = {
            "attributes": unusual_choices(span, marks.attributes, schema),
            "links": [[*tail, label] for _, tail, label in relations.get(span, [])],
        }
        filled = {name: value for name, value in details.items() if value}
        shown.append([*span, filled] if filled else [*span])
    return shown


def unusual_choices(span: Span, attributes: Mapping[Span, Attributes], schema: Schema) -> Attributes:
    chosen = attributes.get(span)
    if not chosen:
        return {}
    choices = schema.attributes_of(span.label)
    return {name: choice for name, choice in sorted(chosen.items()) if [choice] != choices.get(name, [])[:1]}


def marks_of(verdict: Verdict) -> Marks:
    return Marks(verdict.all_spans, verdict.attributes, verdict.relations)


def predicted_marks(document: Document) -> Marks:
    attributes = predicted_attributes_by_span(document)
    return Marks(document.predicted_spans or [], attributes, predicted_relations_of_spans(document))


def in_characters_of(document: Document, marks: Marks) -> Marks:
    return marks.moved(lambda span: Span(*document.extent_of(span)))


def with_guesses(marked: Marks, suggested: Document) -> Marks:
    """Adds a document's predictions, which obey its verdict, to its marks in characters.

    A mark may be a part of a word. It stays so, and takes what is predicted for its whole tokens.
    """
    in_force = set((suggested.verdict or Verdict()).all_spans)
    exact = {
        Span(*tokens_touching(suggested.token_offsets, mark.start, mark.end), mark.label): mark
        for mark in marked.spans
    }
    guessed = predicted_marks(suggested).moved(
        lambda span: exact.get(span) if span in in_force else Span(*suggested.extent_of(span))
    )
    spans = sorted({*marked.spans, *guessed.spans})
    attributes = {span: guessed.attributes.get(span, {}) | marked.attributes.get(span, {}) for span in spans}
    return Marks(spans, attributes, sorted({*(marked.relations or []), *(guessed.relations or [])}))


def annotations_and_relations(marks: Marks) -> tuple[list[Annotation], list[GoldRelation]]:
    """Marks in characters, as an answer holds them."""
    annotations = [
        Annotation(*span, attributes=dict(marks.attributes.get(span, {}))) for span in sorted(marks.spans)
    ]
    relations = marks.relations or []
    return annotations, [GoldRelation(Extent(*head), Extent(*tail), label) for head, tail, label in relations]
