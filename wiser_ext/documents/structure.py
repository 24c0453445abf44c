"""A document's attributes and relations by their spans of tokens, and how they follow spans that change."""

from collections.abc import Sequence
from typing import Any

from wiser_ext.documents.document import Document, Extent
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import Verdict

# The fields of a document that have an item for each predicted span, unless they are empty.
_OF_EACH_PREDICTED_SPAN = (
    "predicted_confidences",
    "predicted_ids",
    "predicted_checked",
    "predicted_attributes",
    "predicted_values",
)


def with_spans_replaced(document: Document, new_spans: Sequence[Span | None]) -> Document:
    """A copy in which each predicted span is replaced by the one in its place, or dropped for None.

    A span keeps its confidence, concept, attributes, value and relations. Equal spans become one.
    """
    first_places: dict[Span, int] = {}
    for place, span in enumerate(new_spans):
        if span is not None:
            first_places.setdefault(span, place)
    spans = sorted(first_places)
    changes: dict[str, Any] = {"predicted_spans": spans}
    for name in _OF_EACH_PREDICTED_SPAN:
        items = getattr(document, name)
        changes[name] = [items[first_places[span]] for span in spans] if items else []
    if document.predicted_relations is not None:
        places: dict[Span | None, int] = {span: place for place, span in enumerate(spans)}
        moved = {}
        for relation in document.predicted_relations:
            head = places.get(new_spans[relation.head])
            tail = places.get(new_spans[relation.tail])
            if head is not None and tail is not None and head != tail:
                moved[head, tail, relation.label] = relation._replace(head=head, tail=tail)
        changes["predicted_relations"] = list(moved.values())
    return document.replace(**changes)


def predicted_attributes_by_span(document: Document) -> dict[Span, Attributes]:
    """The attributes of the predicted spans. It is empty if the model knows none."""
    return dict(zip(document.predicted_spans or [], document.predicted_attributes, strict=False))


def predicted_relations_of_spans(document: Document) -> list[Relation]:
    """The predicted relations, with spans in place of their numbers."""
    spans = document.predicted_spans or []
    relations = document.predicted_relations or []
    return [Relation(spans[head], spans[tail], label) for head, tail, label, _ in relations]


def gold_attributes_by_span(document: Document) -> dict[Span, Attributes]:
    """The attributes of the gold spans that have any."""
    if not document.gold_attributes:
        return {}
    spans = _gold_spans_by_extent(document)
    return {spans[extent]: chosen for extent, chosen in document.gold_attributes.items() if extent in spans}


def gold_relations_of_spans(document: Document) -> list[Relation]:
    """The gold relations between spans of tokens. That leaves out those of unaligned mentions."""
    if not document.gold_relations:
        return []
    spans = _gold_spans_by_extent(document)
    return [
        Relation(spans[head], spans[tail], label)
        for head, tail, label in document.gold_relations
        if head in spans and tail in spans
    ]


def verdict_with_structure(document: Document) -> Verdict:
    """Like `verdict_on`, but plain gold also settles its attributes, and its relations if it has a list."""
    if document.verdict:
        return document.verdict
    outermost = without_overlaps(document.spans or [])
    chain = Verdict.complete(outermost, len(document.tokens))
    return Verdict(
        chain.spans,
        chain.ranges,
        inner=tuple(sorted(set(document.spans or []).difference(outermost))),
        attributes=gold_attributes_by_span(document),
        relations=tuple(sorted(gold_relations_of_spans(document))),
        relation_ranges=() if document.gold_relations is None else chain.ranges,
    )


def _gold_spans_by_extent(document: Document) -> dict[Extent, Span]:
    return {document.extent_of(span): span for span in document.spans or []}
