"""Overlap, attributes, values and relations in spaCy's documents.

They lie in `doc.user_data` as plain values that count characters. So they outlast `to_bytes`, other processes
and new token borders, and two spans of the same words do not share them, as with spaCy's stored extensions.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wiser_ext.documents.document import Document, Extent, GoldRelation
from wiser_ext.sequences.relations import Attributes
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import has_overlaps

SPAN_GROUP = "sc"  # The one that spaCy's span categoriser trains on.

_ATTRIBUTES = "wiser_attributes"
_VALUES = "wiser_values"
_RELATIONS = "wiser_relations"


class SpanRelation(NamedTuple):
    """A typed link from one of spaCy's spans to another."""

    head: Any
    tail: Any
    label: str
    confidence: float


def has_structure(document: Document) -> bool:
    """Whether its predictions need more than spaCy's entities can hold."""
    overlaps = has_overlaps(document.predicted_spans or [])
    return overlaps or bool(document.predicted_attributes) or document.predicted_relations is not None


def store_structure(doc: Any, document: Document) -> None:
    """Gives a spaCy document of the same text the predicted attributes, values and relations, if any."""
    extents = [document.extent_of(span) for span in document.predicted_spans or []]
    for name, items in ((_ATTRIBUTES, document.predicted_attributes), (_VALUES, document.predicted_values)):
        if items:
            added = dict(zip(map(_key, extents), items, strict=True))
            doc.user_data[name] = doc.user_data.get(name, {}) | added
    if document.predicted_relations is not None:
        doc.user_data[_RELATIONS] = [
            *doc.user_data.get(_RELATIONS, ()),
            *(
                [list(extents[head]), list(extents[tail]), label, float(confidence)]
                for head, tail, label, confidence in document.predicted_relations
            ),
        ]


def stored_attributes(span: Any) -> Attributes:
    return _stored(_ATTRIBUTES, span) or {}


def stored_relations(doc: Any) -> list[GoldRelation] | None:
    if _RELATIONS not in doc.user_data:
        return None
    return [
        GoldRelation(Extent(*head), Extent(*tail), label)
        for head, tail, label, _ in doc.user_data[_RELATIONS]
    ]


def add_extensions() -> None:
    """Makes `span._.wiser_attributes`, `span._.wiser_value` and `doc._.wiser_relations` work."""
    from spacy import tokens

    tokens.Span.set_extension("wiser_attributes", getter=stored_attributes, force=True)
    tokens.Span.set_extension("wiser_value", getter=_stored_value, force=True)
    tokens.Doc.set_extension("wiser_relations", getter=_span_relations, force=True)


def spacy_spans(doc: Any, document: Document) -> dict[Span, Any]:
    """The predicted spans as spaCy's, with their concepts. One that cuts a token of `doc` is left out."""
    ids = document.ids_by_span
    spans = {
        span: doc.char_span(*document.character_range(span), span.label, ids.get(span, ""))
        for span in document.predicted_spans or []
    }
    return {span: spacy_span for span, spacy_span in spans.items() if spacy_span is not None}


def _key(extent: Sequence[object]) -> str:
    return " ".join(map(str, extent))


def _stored(name: str, span: Any) -> Any:
    return span.doc.user_data.get(name, {}).get(_key((span.start_char, span.end_char, span.label_)))


def _stored_value(span: Any) -> Any:
    return _stored(_VALUES, span)


def _span_relations(doc: Any) -> list[SpanRelation]:
    """A later component may have merged tokens, so a span may have to grow."""
    return [
        SpanRelation(
            doc.char_span(*head, alignment_mode="expand"),
            doc.char_span(*tail, alignment_mode="expand"),
            *rest,
        )
        for head, tail, *rest in doc.user_data.get(_RELATIONS, ())
    ]
