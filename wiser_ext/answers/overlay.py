"""Makes a model's result agree with what people have answered."""

import bisect
from collections.abc import Iterable, Sequence

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.documents.scoring import add_document
from wiser_ext.documents.structure import (
    predicted_attributes_by_span,
    predicted_relations_of_spans,
    with_spans_replaced,
)
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.relations import Attributes, PredictedRelation
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict


def spans_in_force(
    verdict: Verdict, spans: Sequence[Span], confidences: Sequence[float]
) -> tuple[list[Span], list[float], list[bool]]:
    """The marked spans among those of a model's that may stay, with confidences and who gave each."""
    scored = zip(spans, confidences, strict=True)
    kept = {span: confidence for span, confidence in scored if not verdict.overrules(span)}
    ordered = sorted([*kept, *verdict.spans, *verdict.inner])
    unchecked = kept | {Span(start, end, label): chance for start, end, label, chance in verdict.weighed}
    return (
        ordered,
        [unchecked.get(span, 1.0) for span in ordered],
        [span not in unchecked for span in ordered],
    )


def with_verdict_laid_over(document: Document) -> Document:
    """For a document with a model's predictions, and with the verdict on it if it has one."""
    predicted = document.predicted_spans or []
    verdict = document.verdict
    if not verdict:
        return document.replace(predicted_checked=[False] * len(predicted))
    spans, confidences, checked = spans_in_force(verdict, predicted, document.predicted_confidences)
    return document.replace(
        predicted_spans=spans,
        predicted_confidences=confidences,
        predicted_checked=checked,
        predicted_ids=list(map(document.ids_by_span.get, spans)) if document.predicted_ids else [],
        predicted_attributes=_attributes_in_force(verdict, document, spans),
        predicted_relations=_relations_in_force(verdict, document, spans),
        posterior=document.posterior and verdict.laid_over(document.posterior),
    )


def _attributes_in_force(verdict: Verdict, document: Document, spans: Sequence[Span]) -> list[Attributes]:
    """For each of the spans, the answered attributes and the model's for those that are open."""
    if not (document.predicted_attributes or verdict.attributes):
        return []
    predicted = predicted_attributes_by_span(document)
    return [predicted.get(span, {}) | verdict.attributes.get(span, {}) for span in spans]


def _relations_in_force(
    verdict: Verdict, document: Document, spans: Sequence[Span]
) -> list[PredictedRelation] | None:
    """The marked relations and those of the model's that may stay, by their places among these spans."""
    if document.predicted_relations is None and not verdict.relation_ranges:
        return None
    predicted = zip(predicted_relations_of_spans(document), document.predicted_relations or [], strict=True)
    confidences = {
        relation: stored.confidence
        for relation, stored in predicted
        if not verdict.has_checked_relation(relation)
    }
    confidences |= dict.fromkeys(verdict.relations, 1.0)
    places = {span: place for place, span in enumerate(spans)}
    return sorted(
        PredictedRelation(places[head], places[tail], label, confidence)
        for (head, tail, label), confidence in confidences.items()
        if head in places and tail in places
    )


def cut_for_answers(documents: Sequence[Document], answers: Located) -> list[Document]:
    """The documents in tokens that can express what was marked in them, such as a part of a word."""
    all_letters = list(map(Letters.of, documents))
    finer = []
    for document, letters, claims in zip(documents, all_letters, answers.claims_on(all_letters), strict=True):
        has_votes = document.tag_votes or document.link_votes
        bounds = [bound for claim in claims for mark in claim.marks for bound in mark[:2]]
        cuts = [] if has_votes else list(_characters_inside_tokens(document, letters, bounds))
        finer.append(with_cuts(document, cuts) if cuts else document)
    return finer


def _characters_inside_tokens(document: Document, letters: Letters, positions: list[int]) -> Iterable[int]:
    for position in positions:
        if not letters.is_token_bound(position):
            token = bisect.bisect_right(letters.bounds, position) - 1
            start, end = document.token_offsets[token]
            if document.text[start:end] == document.tokens[token]:
                yield start + position - letters.bounds[token]


def outside_answers(document: Document) -> Document:
    """The document without the gold and the predictions that start where a person has answered.

    A score on those would flatter the model.
    """
    verdict = document.verdict
    if not verdict:
        return document

    def unanswered(span: Span) -> Span | None:
        return None if verdict.ranges_touching(span.start, span.start + 1) else span

    def is_answered(character: int) -> bool:
        token, _ = tokens_touching(document.token_offsets, character, character + 1)
        return bool(verdict.ranges_touching(token, token + 1))

    rest = document.replace(
        spans=None if document.spans is None else list(filter(unanswered, document.spans)),
        unaligned_spans=[span for span in document.unaligned_spans if not is_answered(span.start)],
        predicted_confidences=[],
    )
    if rest.predicted_spans is None:
        return rest
    return with_spans_replaced(rest, list(map(unanswered, rest.predicted_spans)))


def add_unanswered(scorer: SpanScorer, document: Document) -> None:
    """Scores a document's predictions, but for what a person has answered."""
    if not (document.verdict and document.verdict.covers(0, len(document.tokens))):
        document = outside_answers(document)
        add_document(scorer, document)
