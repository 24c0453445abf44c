"""What is said of spans beyond their types: their attributes, and the relations between two of them."""

from typing import NamedTuple

from wiser_ext.sequences.spans import Span

# A span's choice for each attribute, as in {"negated": "yes"}.
Attributes = dict[str, str]


class Relation(NamedTuple):
    """A typed link from one span to another."""

    head: Span
    tail: Span
    label: str


class PredictedRelation(NamedTuple):
    """A relation that a model gives. Its head and its tail are places in the document's `predicted_spans`."""

    head: int
    tail: int
    label: str
    confidence: float
