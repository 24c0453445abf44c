"""Documents that come with their spans, to which a model only adds attributes, relations, ids and values."""

from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import (
    gold_in_characters,
    gold_mentions,
    predicted_mentions,
    tokens_touching,
)
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.sequences.spans import Span

Mentions = dict[Span, str]  # For each range of characters, its concept's id or "".


def given_mentions(document: Document) -> Mentions:
    """Its gold, or else another model's prediction."""
    if document.spans is None and document.predicted_spans is None:
        raise DataError(
            f"Document '{document.id}' has no spans to keep. Give a file with spans, where a text without "
            "any has an empty list, or leave out --given-spans."
        )
    if document.spans is not None and not document.gold_ids:
        return dict.fromkeys(gold_in_characters(document), "")
    mentions = predicted_mentions(document) if document.spans is None else gold_mentions(document)
    return {Span(mention.start, mention.end, mention.label): mention.concept for mention in mentions}


def cut_for_mentions(document: Document) -> Document:
    """The document in tokens that can express its gold. Stored votes hold their tokens as they are."""
    if document.tag_votes or document.link_votes or not document.unaligned_spans:
        return document
    return with_cuts(document, (bound for span in document.unaligned_spans for bound in span[:2]))


def with_mentions(document: Document, mentions: Mentions) -> Document:
    """A copy that predicts the mentions with their concepts, and nothing else of them."""
    concepts = {}
    for mention, concept in mentions.items():
        start, end = tokens_touching(document.token_offsets, mention.start, mention.end)
        if start < end:
            concepts[Span(start, end, mention.label)] = concept or None
    spans = sorted(concepts)
    whole = document.without_breaks_in(spans) if len(document.sentence_starts) > 1 else document
    return whole.replace(
        predicted_spans=spans,
        predicted_confidences=[1.0] * len(spans),
        predicted_ids=[concepts[span] for span in spans] if any(concepts.values()) else [],
    )
