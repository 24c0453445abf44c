"""A label model's score on documents with gold."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.sequences.chain import Ints, offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.metrics import SpanScorer


def add_scores(scorer: SpanScorer, model: LabelModel, votes: Votes, documents: Sequence[Document]) -> None:
    decoded = Decoded(model.tag_set, model.best_path(model.counted(votes)), votes.offsets)
    for document, spans in zip(documents, decoded.spans(), strict=True):
        scorer.add(spans, document.spans or [], document.unaligned_spans)


def span_f1(model: LabelModel, votes: Votes, documents: Sequence[Document]) -> float:
    add_scores(scorer := SpanScorer(), model, votes, documents)
    return scorer.f1


def with_gold(shards: Iterable[Sequence[Document]]) -> Iterator[list[Document]]:
    """The labelled documents of each shard that has any."""
    return filter(None, ([document for document in shard if document.spans is not None] for shard in shards))


def entity_numbers(documents: Sequence[Document]) -> Ints:
    """(T,) 0 outside the gold, and a number of its own inside each entity."""
    offsets = offsets_of([len(document.tokens) for document in documents])
    numbers = np.zeros(offsets[-1], dtype=np.int64)
    for offset, document in zip(offsets, documents, strict=False):
        for start, end, _ in document.spans or []:
            numbers[offset + start : offset + end] = offset + start + 1
    return numbers


def brier_score(entity_probabilities: np.ndarray, documents: Sequence[Document]) -> float:
    """The mean squared error of P(the token is in an entity)."""
    return float(np.mean((entity_probabilities - (entity_numbers(documents) > 0)) ** 2))
