"""How far the label model's spans are believed, by what the answers say of the rules behind them.

The CRF cannot learn this alone from a few answers: it would rather blame each wrong word than the rule.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.verdict import Verdict

_PRIOR_RIGHT, _PRIOR_WRONG = 2.0, 1.0
SPANS_OF_A_TEST = 5
_USEFUL_PRECISION = 0.35  # Below about half of the F1, a span lowers the F1.


def beliefs_from(answers: Sequence[Document]) -> dict[str, float]:
    """For each rule, the probability that it is useful where no more precise rule votes. It starts at 1."""
    uses = [
        (rules, bool(verdict.all_spans_touching(token, token + 1)), 1 / (span.end - span.start))
        for answer, verdict, span in _judged_spans(answers)
        for token, rules in enumerate(_rules_within(answer, span), span.start)
        if rules
    ]
    overall = Counter[tuple[str, bool]]()  # The tokens of each rule, by whether they are in an entity.
    for rules, is_entity, share in uses:
        overall.update(dict.fromkeys(((rule, is_entity) for rule in rules), share))
    useful = {rule: _chance_of_use(overall[rule, True], overall[rule, False]) for rule, _ in overall}
    alone = Counter[tuple[str, bool]]()  # The same, with each token counted for its best rule only.
    for rules, is_entity, share in uses:
        alone.update({(max(rules, key=useful.__getitem__), is_entity): share})
    chances = {
        rule: min(useful[rule], _chance_of_use(alone[rule, True], alone[rule, False])) for rule in useful
    }
    return {rule: min(chance / _chance_of_use(0, 0), 1.0) for rule, chance in chances.items()}


def spans_tested(answers: Sequence[Document]) -> dict[str, int]:
    """How many of the label model's spans of each type were judged. One that is refuted is a full test.

    The first answers that add a span shift all scores, which must not cost the rules their own spans.
    """
    counts = Counter[str]()
    for _, verdict, span in _judged_spans(answers):
        counts[span.label] += 1 if is_confirmed(span, verdict) else SPANS_OF_A_TEST
    return dict(counts)


def is_confirmed(span: Span, verdict: Verdict) -> bool:
    """Whether all of it lies in a marked span."""
    marked = verdict.all_spans_touching(span.start, span.end)
    return any(gold.start <= span.start and span.end <= gold.end for gold in marked)


def _judged_spans(answers: Sequence[Document]) -> Iterator[tuple[Document, Verdict, Span]]:
    """The label model's spans that an answer says anything of."""
    for answer in answers:
        verdict = verdict_on(answer)
        yield from (
            (answer, verdict, span) for span in answer.predicted_spans or [] if verdict.overrules(span)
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
