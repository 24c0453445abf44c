"""The votes of rules that repeat people's labels, which hold whatever the label model is."""

from collections.abc import Sequence

import pyarrow as pa

from wiser_ext.documents.columns import to_documents
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.sequences.spans import OUTSIDE, without_overlaps
from wiser_ext.sequences.verdict import CheckedRange, Verdict


def verdicts_of_votes(table: pa.Table, rules: Sequence[str]) -> list[Verdict]:
    """One for each document, or none at all without such rules."""
    return [verdict_of_votes(document, rules) for document in to_documents(table)] if rules else []


def verdict_of_votes(document: Document, rules: Sequence[str]) -> Verdict:
    votes = [span for rule in rules for span in document.tag_votes.get(rule, [])]
    certain = without_overlaps(sorted(span for span in votes if TYPE_SEPARATOR not in span.label))
    return Verdict(
        tuple(span for span in certain if span.label != OUTSIDE),
        tuple(CheckedRange(span.start, span.end, None) for span in certain),
    )
