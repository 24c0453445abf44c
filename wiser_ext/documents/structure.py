"""A document's attributes and relations by their spans of tokens, and how they follow spans that change."""

from collections.abc import Iterable, Sequence
from typing import Any

from wiser_ext.documents.document import Document, GoldRelation, verdict_of_gold
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span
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
    return dict(verdict_of_gold(document).attributes) if document.gold_attributes else {}


def gold_relations_of_spans(document: Document) -> list[Relation]:
    """The gold relations between spans of tokens. That leaves out those of unaligned mentions."""
    return list(verdict_of_gold(document).relations) if document.gold_relations else []


def with_verdict_as_gold(document: Document) -> Document:
    """A copy whose gold is what its verdict marks: all spans, their attributes and their relations."""
    verdict = document.verdict or Verdict()
    relations = relations_of(document, verdict.relations)
    return document.replace(
        spans=verdict.all_spans,
        gold_attributes={document.extent_of(span): chosen for span, chosen in verdict.attributes.items()},
        gold_relations=relations if verdict.relation_ranges else None,
    )


def relations_of(document: Document, relations: Iterable[Relation]) -> list[GoldRelation]:
    """Relations between spans of the document, counted in characters as gold and answers hold them."""
    extent_of = document.extent_of
    return [GoldRelation(extent_of(head), extent_of(tail), label) for head, tail, label in relations]
