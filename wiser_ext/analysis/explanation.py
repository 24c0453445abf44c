"""Why the label model believes, or does not believe, in one span."""

from dataclasses import dataclass

from wiser_ext.documents.document import Document
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.spans import Span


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


def explain_span(model: LabelModel, document: Document, start: int, end: int) -> Explanation:
    """For the span's most probable type. Votes on the tokens beside it count too: they set its bounds."""
    span = max(
        (Span(start, end, name) for name in model.tag_set.entity_types),
        key=lambda span: _probability(model, document, span, set()),
    )
    probability, votes = _probability(model, document, span, set()), _votes_near(document, start, end)
    influences = [
        Influence(
            rule,
            text,
            probability - _probability(model, document, span, {rule}),
            _probability(model, document, span, votes.keys() - {rule}),
        )
        for rule, text in votes.items()
    ]
    influences.sort(key=lambda influence: (-abs(round(influence.change, 3)), -influence.alone))
    return Explanation(document.id, span, document.text_of(span), probability, influences)


def _probability(model: LabelModel, document: Document, span: Span, left_out: set[str]) -> float:
    tag_set = model.tag_set
    votes = Votes.from_documents([document], tag_set.entity_types)
    unary, pairwise, _ = model.infer_spans(model.hide(votes, {*left_out, *model.muted_rules}))
    path = tag_set.encode([span], len(document.tokens))
    return Decoded(tag_set, path, votes.offsets).probabilities(unary, pairwise)[0][0]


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
