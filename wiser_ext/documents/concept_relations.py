"""Relations between concepts, which hold for a whole document, as BC5CDR's do."""

from collections.abc import Iterable
from typing import NamedTuple

from wiser_ext.documents.document import CONCEPT_RELATIONS, Document
from wiser_ext.documents.mentions import Mention, gold_mentions, predicted_mentions, related_mentions

_BETWEEN_CONCEPTS = "|"  # A mention such as "renal and hepatic failure" has several.
_NO_CONCEPT = ("", "-1")  # The second is PubTator's.


class ConceptRelation(NamedTuple):
    """A typed link from one concept's id to another's."""

    head: str
    tail: str
    label: str


def gold_concept_relations(document: Document) -> list[ConceptRelation]:
    """Those that the file stated for the whole document, and those that its related mentions imply."""
    if document.spans is None:
        return []
    stated = [ConceptRelation(*relation) for relation in document.metadata.get(CONCEPT_RELATIONS, [])]
    implied = _between(gold_mentions(document)) if document.gold_relations else []
    return list(dict.fromkeys([*stated, *implied]))


def predicted_concept_relations(document: Document) -> list[ConceptRelation]:
    """Two concepts are related if any two of their predicted spans are. It needs `predicted_ids`."""
    return _between(predicted_mentions(document)) if document.predicted_relations else []


def shown_concept_relations(document: Document) -> list[ConceptRelation]:
    """Those of `shown_spans`."""
    is_gold = document.predicted_spans is None
    return gold_concept_relations(document) if is_gold else predicted_concept_relations(document)


def concepts_in(concept: str) -> list[str]:
    """The ids that a mention's concept stands for."""
    return [part for part in concept.split(_BETWEEN_CONCEPTS) if part not in _NO_CONCEPT]


def _between(mentions: Iterable[Mention]) -> list[ConceptRelation]:
    relations = (
        ConceptRelation(head_id, tail_id, label)
        for head, tail, label in related_mentions(mentions)
        for head_id in concepts_in(head.concept)
        for tail_id in concepts_in(tail.concept)
    )
    return list(dict.fromkeys(relations))
