"""A label model's score on documents with gold."""

import itertools
from collections.abc import Sequence

from wiser_ext.core.metrics import SpanScorer
from wiser_ext.data.document import Document
from wiser_ext.label_models import LabelModel, Votes


def span_f1(model: LabelModel, votes: Votes, documents: Sequence[Document]) -> float:
    scorer, path, tag_set = SpanScorer(), model.infer(votes).path, model.tag_set
    for document, (start, end) in zip(documents, itertools.pairwise(votes.offsets), strict=True):
        scorer.add(tag_set.decode(path[start:end]), document.spans or [], document.unaligned_spans)
    return scorer.metrics()["f1-measure-overall"]
