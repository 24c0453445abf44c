"""Scores a document's predictions on its gold: spans, inner spans, attributes and relations."""

from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.documents.structure import predicted_attributes_by_span, predicted_relations_of_spans
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.relations import Relation
from wiser_ext.sequences.spans import Span


def add_document(scorer: SpanScorer, document: Document) -> None:
    """Gold that the tokens cannot express counts as missed, and so do its attributes and relations."""
    scorer.add(document.predicted_spans or [], document.spans or [], document.unaligned_spans)
    scorer.add_structure(predicted_marks(document), gold_marks(document))


def gold_marks(document: Document) -> Marks:
    """The gold, in characters."""
    relations = [
        Relation(Span(*head), Span(*tail), label) for head, tail, label in document.gold_relations or []
    ]
    marks = Marks(
        gold_in_characters(document),
        {Span(*extent): chosen for extent, chosen in document.gold_attributes.items()},
        None if document.gold_relations is None else relations,
    )
    # Some spans may have been taken out of the document, such as those that a person has answered.
    return marks.moved(lambda span: span) if marks.attributes or relations else marks


def predicted_marks(document: Document) -> Marks:
    """The predictions, in characters."""
    marks = Marks(
        document.predicted_spans or [],
        predicted_attributes_by_span(document),
        None if document.predicted_relations is None else predicted_relations_of_spans(document),
    )
    return marks.moved(lambda span: Span(*document.character_range(span), span.label))
