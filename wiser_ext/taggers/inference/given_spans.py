"""Documents that come with their spans, to which a model only adds attributes, relations, ids and values."""

from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import Mention, gold_mentions, predicted_mentions, tokens_touching
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.sequences.spans import Span


def given_mentions(document: Document) -> list[Mention]:
    """Its gold, or else another model's prediction."""
    if document.spans is not None:
        return gold_mentions(document)
    if document.predicted_spans is None:
        raise DataError(
            f"Document '{document.id}' has no spans to keep. Give a file with spans, where a text without "
            "any has an empty list, or leave out --given-spans."
        )
    return predicted_mentions(document)


def cut_for_mentions(document: Document, mentions: list[Mention]) -> Document:
    """The document in tokens that can express the mentions. Stored votes hold their tokens as they are."""
    if document.tag_votes or document.link_votes:
        return document
    return with_cuts(document, (bound for mention in mentions for bound in (mention.start, mention.end)))


def with_mentions(document: Document, mentions: list[Mention]) -> Document:
    """A copy that predicts the mentions with their concepts, and nothing else of them."""
    concepts = {}
    for mention in mentions:
        start, end = tokens_touching(document.token_offsets, mention.start, mention.end)
        if start < end:
            concepts[Span(start, end, mention.label)] = mention.concept or None
    spans = sorted(concepts)
    return document.without_breaks_in(spans).replace(
        predicted_spans=spans,
        predicted_confidences=[1.0] * len(spans),
        predicted_ids=[concepts[span] for span in spans] if any(concepts.values()) else [],
    )
