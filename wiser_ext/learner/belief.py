"""How far the label model's spans are believed, by what the answers say of the rules behind them.

The CRF cannot learn this alone from a few answers: it would rather blame each wrong word than the rule.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from wiser_ext.documents.document import Document
from wiser_ext.sequences.spans import OUTSIDE, Span

_PRIOR_RIGHT, _PRIOR_WRONG = 2.0, 1.0
_SPANS_OF_A_TEST = 5
_USEFUL_PRECISION = 0.35  # Below about half of the F1, a span lowers the F1.


def beliefs_from(answers: Sequence[Document]) -> dict[str, float]:
    """For each rule, the probability that it is useful where no more precise rule votes. It starts at 1."""
    uses = [
        (
            rules,
            any(gold.start <= token < gold.end for gold in answer.spans or []),
            1 / (span.end - span.start),
        )
        for answer in answers
        for span in answer.predicted_spans or []
        for token, rules in enumerate(_rules_within(answer, span), span.start)
        if rules
    ]
    overall, alone = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
    for rules, is_entity, share in uses:
        overall.update(dict.fromkeys(((rule, is_entity) for rule in rules), share))
    useful = {rule: _chance_of_use(overall[rule, True], overall[rule, False]) for rule, _ in overall}
    for rules, is_entity, share in uses:
        alone.update({(max(rules, key=useful.__getitem__), is_entity): share})
    found = {
        rule: min(useful[rule], _chance_of_use(alone[rule, True], alone[rule, False])) for rule in useful
    }
    return {rule: min(chance / _chance_of_use(0, 0), 1.0) for rule, chance in found.items()}


def is_untested(answers: Sequence[Document]) -> bool:
    """Whether they hold few of the label model's spans, and refute none.

    The first answers that add a span shift all scores, which must not cost the rules their own spans.
    """
    spans = ((span, one.spans or []) for one in answers for span in one.predicted_spans or [])
    first = list(itertools.islice(spans, _SPANS_OF_A_TEST))
    return len(first) < _SPANS_OF_A_TEST and all(
        any(one.start <= span.start and span.end <= one.end for one in gold) for span, gold in first
    )


def believed(sentence: Document, span: Span, beliefs: Mapping[str, float]) -> list[float]:
    """For each token of a span of the label model. One that only a link has added goes with the others."""
    own = [
        max((beliefs.get(rule, 1.0) for rule in rules), default=None)
        for rules in _rules_within(sentence, span)
    ]
    best = max((belief for belief in own if belief is not None), default=1.0)
    return [best if belief is None else belief for belief in own]


def _rules_within(sentence: Document, span: Span) -> Iterator[list[str]]:
    """Those that vote for an entity, on each of its tokens."""
    near = [
        (rule, start, end)
        for rule, votes in sentence.tag_votes.items()
        for start, end, label in votes
        if start < span.end and span.start < end and label != OUTSIDE
    ]
    for token in range(span.start, span.end):
        yield [rule for rule, start, end in near if start <= token < end]


def _chance_of_use(right: float, wrong: float) -> float:
    from scipy.special import betainc  # It is slow to import, and most commands never get here.

    return float(1 - betainc(_PRIOR_RIGHT + right, _PRIOR_WRONG + wrong, _USEFUL_PRECISION))
