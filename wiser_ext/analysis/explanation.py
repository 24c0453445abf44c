"""Why the labels have one span, or lack it."""

from dataclasses import dataclass

from wiser_ext.analysis.stored_reasons import StoredReasons, counted_from
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.learner.reasons import probability_in
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet


@dataclass(frozen=True)
class Influence:
    rule: str
    votes: str
    change: float  # The span's probability with this rule, less that without it.
    alone: float  # Its probability if this rule alone, of those that vote here, had voted.


@dataclass(frozen=True)
class Explanation:
    document_id: str
    span: Span
    text: str
    probability: float  # Of exactly this span with this type.
    influences: list[Influence]
    reason: str = ""  # Why the labels have it, or lack it, in full sentences.
    is_labelled: bool = False  # Whether they have it.


def explain_span(stored: StoredReasons, document: Document, start: int, end: int) -> Explanation:
    """For a document of the labels. Votes on the tokens beside the span count too: they set its bounds."""
    span, probability = _likeliest_span(document, start, end)
    ((first, _, reasons),) = next(stored.around([document], [[span]]))
    in_sentence = counted_from(first, span)
    labels = document.predicted_spans or []
    if span in labels:
        reason = reasons.why(in_sentence)
    else:
        reason = reasons.why_not(in_sentence, [counted_from(first, label) for label in labels])
    votes = _votes_near(document, start, end)
    influences = [
        Influence(
            rule,
            text,
            reasons.probability(in_sentence) - reasons.probability(in_sentence, [rule]),
            reasons.probability(in_sentence, votes.keys() - {rule}),
        )
        for rule, text in votes.items()
    ]
    influences.sort(key=lambda influence: (-abs(round(influence.change, 3)), -influence.alone))
    text = document.text_of(span)
    return Explanation(document.id, span, text, probability, influences, reason, span in labels)


def _likeliest_span(document: Document, start: int, end: int) -> tuple[Span, float]:
    """With the type that the labels give these tokens, or else the likeliest of those that have a vote."""
    posterior = document.posterior
    types = TagSet.of_tags(posterior.labels).entity_types if posterior else []
    if posterior is None or not types:
        raise WiserError(
            "The labels have no types yet, so there is nothing to explain. Add a rule or answer."
        )
    voted_types = {
        name
        for votes in document.tag_votes.values()
        for vote in votes
        if vote.start < end and start < vote.end
        for name in vote.label.split(TYPE_SEPARATOR)
    }
    labels = document.predicted_spans or []
    probabilities = {
        Span(start, end, name): probability_in(posterior, Span(start, end, name)) for name in types
    }
    span = max(
        probabilities,
        key=lambda span: (span in labels, span.label in voted_types, probabilities[span]),
    )
    return span, probabilities[span]


def _votes_near(document: Document, start: int, end: int) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for rule, spans in document.tag_votes.items():
        found[rule] = [
            f"{span.label}: {document.text_of(span)}"
            for span in spans
            if span.start <= end and span.end >= start
        ]
    for rule, links in document.link_votes.items():
        found[rule] = [
            f"{vote}: {' + '.join(document.tokens[i - 1 : i + 1])}"
            for vote, positions in zip(("SAME", "DIFF"), links, strict=True)
            for i in positions
            if start <= i <= end
        ]
    return {rule: "; ".join(votes) for rule, votes in found.items() if votes}
