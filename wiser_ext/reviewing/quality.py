"""How good labels and rules are, from corrected sentences that were drawn at random."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.sequences.spans import OUTSIDE, Span

FEWEST_SENTENCES, _FEWEST_SPANS = 15, 8
_RESAMPLES = 1000


def quality(sentences: Sequence[Document]) -> list[dict[str, Any]]:
    """For the labels, and each rule that votes for entities. The sentences have gold, spans and votes."""
    rules = dict.fromkeys(
        rule
        for sentence in sentences
        for rule, spans in sentence.tag_votes.items()
        if any(s.label != OUTSIDE for s in spans)
    )
    rows = [
        {"name": None}
        | _scores([_counts(sentence.predicted_spans or [], sentence) for sentence in sentences])
    ]
    return rows + [
        {"name": rule}
        | _scores([_counts(sentence.tag_votes.get(rule, []), sentence) for sentence in sentences])
        for rule in rules
    ]


def _counts(found: Iterable[Span], sentence: Document) -> tuple[int, int, int]:
    """Right, wrong and missed spans."""
    gold, voted = set(sentence.spans or []), [span for span in found if span.label != OUTSIDE]
    right = sum(any((*span[:2], name) in gold for name in span.label.split(TYPE_SEPARATOR)) for span in voted)
    return right, len(voted) - right, len(gold) - right


def _scores(counts: list[tuple[int, int, int]]) -> dict[str, Any]:
    """Each is [estimate, low, high], or None from too few. The 95% intervals are a Bayesian bootstrap's.

    It resamples whole sentences, since their errors go together. Half a made-up span of each kind keeps the
    interval open where no error has been seen yet.
    """
    table, random = np.array(counts, float).reshape(-1, 3), np.random.default_rng(0)
    totals = table.sum(axis=0)
    drawn = random.exponential(size=(_RESAMPLES, len(table))) @ table + random.gamma(
        0.5, size=(_RESAMPLES, 3)
    )
    scores: dict[str, Any] = {"spans": int(totals[:2].sum())}
    for name, weights in (("precision", [1, 1, 0]), ("recall", [1, 0, 1]), ("f1", [1, 0.5, 0.5])):
        if len(table) < FEWEST_SENTENCES or totals @ weights < _FEWEST_SPANS:
            scores[name] = None
        else:
            estimate, (low, high) = (
                totals[0] / (totals @ weights),
                np.quantile(drawn[:, 0] / (drawn @ weights), [0.025, 0.975]),
            )
            scores[name] = [float(estimate), float(min(low, estimate)), float(max(high, estimate))]
    return scores


def kinds_of_error(suggested: Sequence[Span], gold: Sequence[Span]) -> Counter[str]:
    def overlaps(one: Span, others: Sequence[Span]) -> list[Span]:
        return [other for other in others if one.start < other.end and other.start < one.end]

    kinds = Counter("missed" for span in gold if not overlaps(span, suggested))
    for span in set(suggested) - set(gold):
        met = overlaps(span, gold)
        kinds[
            "wrong type"
            if any(other[:2] == span[:2] for other in met)
            else "wrong boundary"
            if met
            else "spurious"
        ] += 1
    return kinds
