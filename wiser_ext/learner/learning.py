"""Corrections teach the learner, and replace the posterior where they apply."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from wiser_ext.answers.records import Correction, Match, find_matches
from wiser_ext.core.cache import content_key
from wiser_ext.documents.columns import to_documents, values_of
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.parts import part_of
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.model import Learner
from wiser_ext.learner.score import estimate
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.tag_set import TagSet


def fit_learner(
    corrections: Sequence[Correction],
    found: Mapping[str, Document],
    model: LabelModel,
    transformer: Mapping[str, Any] | None,
) -> Learner:
    """`found` has those of the corrected sentences that rules have voted on."""
    encoder = SentenceEncoder(transformer) if transformer else None
    learner = Learner.fit(_evidence(corrections, found, encoder), model.tag_set.entity_types)
    return dataclasses.replace(learner, encoder=encoder, learned_from=digest_of(corrections))


def estimated_scores(
    corrections: Sequence[Correction], found: Mapping[str, Document], model: LabelModel, learner: Learner
) -> dict[str, float]:
    is_random = [one.is_random and one.key in found for one in corrections]
    return estimate(_evidence(corrections, found, learner.encoder), is_random, model.tag_set.entity_types)


def _evidence(
    corrections: Sequence[Correction], found: Mapping[str, Document], encoder: SentenceEncoder | None
) -> list[Evidence]:
    return evidence_of([found.get(one.key) or one.without_votes() for one in corrections], encoder)


def digest_of(corrections: Sequence[Correction]) -> str:
    return content_key([(one.document.tokens, one.document.spans) for one in corrections])


def corrected_sentences(
    corrections: Sequence[Correction], tables: Iterable[pa.Table], model: LabelModel
) -> dict[str, Document]:
    """The first use of each, with the rules' votes, the label model's spans, and the correction as gold."""
    found: dict[str, Document] = {}
    for table in tables:
        waiting = [correction for correction in corrections if correction.key not in found]
        matches = {match.key: match for match in reversed(matches_in_table(waiting, table))}
        if rows := sorted({match.document for match in matches.values()}):
            labelled = dict(zip(rows, model.label(list(to_documents(table.take(rows)))), strict=True))
            for key, (row, start, end, spans, _) in matches.items():
                found[key] = part_of(labelled[row], start, end).replace(spans=spans, posterior=None)
    return found


def matches_in_table(corrections: Sequence[Correction], table: pa.Table) -> list[Match]:
    if not corrections:
        return []
    return list(find_matches(corrections, values_of(table["tokens"]), values_of(table["sentence_starts"])))


def trusted_votes(table: pa.Table, rules: Sequence[str]) -> Iterator[Match]:
    """A person's labels hold whatever the label model is, as corrections do."""
    for number, document in enumerate(to_documents(table) if rules else ()):
        for start, end, label in (span for rule in rules for span in document.tag_votes.get(rule, [])):
            if TYPE_SEPARATOR not in label:
                yield Match(number, start, end, [] if label == OUTSIDE else [Span(0, end - start, label)], "")


def apply_matches(
    matches: Iterable[Match],
    tag_set: TagSet,
    posteriors: list[Posterior],
    spans: list[list[Span]],
    confidences: list[list[float]],
) -> None:
    """Changes the three lists, which have an item for each document."""
    by_document = defaultdict(list)
    for match in matches:
        by_document[match.document].append(match)
    for number, own in by_document.items():
        unary, pairwise = posteriors[number].unary.copy(), posteriors[number].pairwise.copy()
        scored = dict(zip(spans[number], confidences[number], strict=True))
        for _, start, end, gold, _ in own:
            unary[start:end] = np.eye(len(tag_set))[tag_set.encode(gold, end - start)]
            around = slice(max(start - 1, 0), end + 1)
            pairwise[around.start : end] = Posterior.independent(tag_set.tags, unary[around]).pairwise
            scored = {span: p for span, p in scored.items() if span.end <= start or span.start >= end}
            scored |= {Span(start + first, start + last, label): 1.0 for first, last, label in gold}
        posteriors[number] = Posterior(tag_set.tags, unary, pairwise)
        spans[number], confidences[number] = sorted(scored), [scored[span] for span in sorted(scored)]
