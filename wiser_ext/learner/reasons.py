"""Why a span is in the labels, or is not. The review page, the report and `wiser explain` all ask here.

A rule is named only if the span's probability changes when the sentence is labelled again without it.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wiser_ext.answers.in_force import GOLD, Claim, claims_by_colleague
from wiser_ext.documents.document import TYPE_SEPARATOR, Document, Links
from wiser_ext.documents.renaming import NewNames, renamed_spans
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.likeness import most_alike
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span, clash
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import includes

# Rules have moved a span if it loses this share of its probability without them, and not next to nothing.
_MOVED_SHARE = 0.25
_LEAST_CHANGE = 0.02
_REFUTED = 0.5  # A rule that is believed less than this.
_NAMED_ANSWERS = 3

MARKED = "A person marked it."
_WEIGHED = "Annotators differ here, and it wins when each is weighed by how they err."


@dataclass(frozen=True)
class Sources:
    """All that labels a sentence."""

    label_model: LabelModel
    learner: Learner | None = None
    answers: Sequence[Evidence] = ()  # Those that the learner was fitted on.
    trusted_rules: Collection[str] = ()  # Those that repeat people's labels, which hold whatever else votes.
    new_names: NewNames = field(default_factory=dict)  # Of types that changed since the label model's fit.


class Reasons:
    """The reasons for the spans of one sentence.

    Args:
        sources: What has labelled it.
        evidence: The sentence with its votes, the label model's spans and its verdict.
        claims: What answers and gold say of it. They count letters, as `letter_bounds` does.
        letter_bounds: Where each of its tokens starts, and where the last one ends.
        as_voted: The sentence with its votes under the label model's names, if types were renamed since.
    """

    def __init__(
        self,
        sources: Sources,
        evidence: Evidence,
        claims: Sequence[Claim],
        letter_bounds: Sequence[int],
        as_voted: Document | None = None,
    ) -> None:
        self._sources = sources
        self._evidence = evidence
        self._sentence = evidence.sentence
        self._claims = claims
        self._letter_bounds = letter_bounds
        self._as_voted = as_voted or evidence.sentence
        self._votes: Votes | None = None
        self._posteriors: dict[frozenset[str], Posterior] = {}

    def probability(self, span: Span, without: Iterable[str] = ()) -> float:
        """The probability of exactly this span, if these rules had not voted."""
        hidden = frozenset(without)
        if hidden not in self._posteriors:
            self._posteriors[hidden] = self._posterior(hidden)
        return probability_in(self._posteriors[hidden], span)

    def why(self, span: Span) -> str:
        """The reason for a span that the labels have."""
        verdict = self._sentence.verdict
        if verdict and verdict.is_weighed(span):
            return _WEIGHED
        if verdict and span in verdict.all_spans:
            return MARKED if self._is_answered(span) else "The text's gold has it."
        if trusted := [rule for rule in self._voters_for(span) if rule in self._sources.trusted_rules]:
            return f"It is one of the labels that people gave, by way of {_rules_named(trusted)}."
        reasons = []
        if times := self._times_marked(span):
            reasons.append(f"The same words were marked as {span.label} {_times(times)} elsewhere.")
        if rules := self._rules_that_moved(span):
            reasons.append(f"It comes from {_rules_named(rules)}.")
        return " ".join(reasons) or self._likeness(span)

    def why_not(self, span: Span, labels: Sequence[Span]) -> str:
        """The reason why the sentence's `labels` lack a span."""
        verdict = self._sentence.verdict
        rivals = [other for other in labels if _overlap(span, other)]
        if verdict and verdict.is_nested:  # One span may hold the other, so that neither is in the way.
            rivals = [other for other in rivals if clash(span, other)]
        rival = next(iter(rivals), None)
        instead = rival and f"{_quoted(self._sentence.text_of(rival))} as {rival.label}"
        if verdict and verdict.overrules(span):
            if rival and verdict.is_weighed(rival):
                return f"The labels have {instead} instead. {_WEIGHED}"
            if not rival and self._is_outvoted(span):
                return "Annotators differ here, and it loses when each is weighed by how they err."
            is_answered = self._is_answered(span)
            if rival in verdict.all_spans:
                subject = "A person marked" if is_answered else "The text's gold has"
                return f"{subject} {instead} instead."
            return (
                "A person checked it, and left it unmarked." if is_answered else "The text's gold lacks it."
            )
        if rival:
            return f"The labels have {instead} instead. {self.why(rival)}"
        learner = self._sources.learner
        voters = self._voters_for(span)
        if learner and voters and all(learner.beliefs.get(rule, 1.0) < _REFUTED for rule in voters):
            return f"It has the vote of {_rules_named(voters)}, which the answers have refuted."
        if times := self._uses_of(span).get(OUTSIDE):
            return f"The same words were left unmarked {_times(times)} elsewhere."
        if not voters:
            return "No rule votes for it" + (", and the learner does not find it." if learner else ".")
        if learner and any(_overlap(span, other) for other in self._sentence.predicted_spans or []):
            return f"It has the vote of {_rules_named(voters)}, but the learner doubts it after the answers."
        if opponents := self._rules_that_lowered(span, voters):
            return f"It has the vote of {_rules_named(voters)}, which loses to {_rules_named(opponents)}."
        return f"It has the vote of {_rules_named(voters)}, which is too little for the label model."

    def _posterior(self, hidden: frozenset[str]) -> Posterior:
        learner = self._sources.learner
        model = self._sources.label_model
        evidence = self._evidence
        if hidden or learner is None:
            if self._votes is None:
                self._votes = Votes.from_documents([self._as_voted], model.tag_set.entity_types)
            labelled = model.labelled(model.hide(self._votes, hidden))
            if learner is None:
                return labelled.posteriors()[0]
            spans = renamed_spans(labelled.spans[0], self._sources.new_names)
            sentence = _abstaining(self._sentence, hidden).replace(predicted_spans=spans)
            evidence = Evidence(sentence, evidence.vectors)
        _, unary, pairwise = learner.chain([evidence], obeys_answers=True).marginals()
        return Posterior(learner.tag_set.tags, unary, pairwise[1:])

    def _is_answered(self, span: Span) -> bool:
        """Whether a person had the last word on it, rather than the gold."""
        start = self._letter_bounds[span.start]
        end = self._letter_bounds[span.end]
        return any(
            includes(claim.types, span.label)
            or any(first < end and start < last for first, last, _ in claim.marks)
            for claim in self._claims
            if claim.answer != GOLD and claim.start < end and start < claim.end
        )

    def _is_outvoted(self, span: Span) -> bool:
        """Whether one of several colleagues marked some of it, and nobody has settled that."""
        start = self._letter_bounds[span.start]
        end = self._letter_bounds[span.end]
        claims = [claim for claim in self._claims if claim.start < end and start < claim.end]
        marks = (mark for said in claims_by_colleague(claims).values() for mark in said[-1].marks)
        is_marked = any(first < end and start < last for first, last, _ in marks)
        return is_marked and not any(claim.is_settled for claim in claims)

    def _uses_of(self, span: Span) -> dict[str, int]:
        """How often the answers gave its words each type, with O for none."""
        learner = self._sources.learner
        if learner is None:
            return {}
        first, *others = self._sentence.tokens[span.start : span.end]
        counts = learner.memory.counts
        in_lower_case = (
            counts.get((first.lower(), *others), {}) if span.start == 0 and first.istitle() else {}
        )
        return dict(counts.get((first, *others), in_lower_case))

    def _times_marked(self, span: Span) -> int:
        """It is 0 unless the learner has recalled the span."""
        learner = self._sources.learner
        if learner is None or span not in (known.span for known in learner.memory.recall(self._sentence)):
            return 0
        return self._uses_of(span).get(span.label, 0)

    def _voters_for(self, span: Span) -> list[str]:
        """The rules that vote for its type on some of its tokens."""
        return [
            rule
            for rule, votes in self._sentence.tag_votes.items()
            if any(_overlap(span, vote) and span.label in vote.label.split(TYPE_SEPARATOR) for vote in votes)
        ]

    def _rules_that_moved(self, span: Span) -> list[str]:
        """A rule counts if the span needs it, or if it would do without the others that agree with it."""
        voters = [
            rule
            for rule, votes in self._sentence.tag_votes.items()
            if any(_overlap(span, vote) and vote.label != OUTSIDE for vote in votes)
        ]
        linkers = [
            rule
            for rule, links in self._sentence.link_votes.items()
            if any(span.start < position < span.end for position in links.same)
        ]
        if not voters and not linkers:
            return []
        with_all = self.probability(span)
        with_none = self.probability(span, [*voters, *linkers])
        if not _is_moved(with_none, with_all):
            return []
        movers = [
            rule
            for rule in voters
            if _is_moved(with_none, self.probability(span, {*voters} - {rule}))
            or _is_moved(self.probability(span, [rule]), with_all)
        ]
        movers += [rule for rule in linkers if _is_moved(self.probability(span, [rule]), with_all)]
        return movers or [*voters, *linkers]  # None is enough or needed alone, so they did it together.

    def _rules_that_lowered(self, span: Span, voters: Sequence[str]) -> list[str]:
        others = [
            rule
            for rule, votes in self._sentence.tag_votes.items()
            if rule not in voters and any(_overlap(span, vote) for vote in votes)
        ]
        return others if others and _is_moved(self.probability(span), self.probability(span, others)) else []

    def _likeness(self, span: Span) -> str:
        learner = self._sources.learner
        alike = most_alike(self._evidence, span, self._sources.answers, learner.crf) if learner else []
        if alike:
            named = _listed(map(_quoted, alike[:_NAMED_ANSWERS]))
            return f"The learner found it. Of what was marked as {span.label}, it is most like {named}."
        if span in (self._sentence.predicted_spans or []):
            return "The label model infers it from the votes around it."
        if learner and any(span.label in types for types in learner.files.values()):
            return "The learner found it, after learning from the labelled files."
        return f"The learner guessed it, though nothing that it has learned from is marked as {span.label}."


def probability_in(posterior: Posterior, span: Span) -> float:
    """The probability that these tokens, and no more, are one entity of this type."""
    tag_set = TagSet.of_tags(posterior.labels)
    if span.label not in tag_set.entity_types:
        return 0.0
    start = max(span.start - 1, 0)
    around = posterior.cut(start, span.end + 1)
    length = len(around.unary)
    path = tag_set.encode([Span(span.start - start, span.end - start, span.label)], length)
    pairwise = np.concatenate([np.zeros((1, len(tag_set), len(tag_set))), around.pairwise])
    return Decoded(tag_set, path, np.array([0, length])).probabilities(around.unary, pairwise)[0][0]


def _abstaining(sentence: Document, rules: Collection[str]) -> Document:
    return sentence.replace(
        tag_votes={rule: [] if rule in rules else votes for rule, votes in sentence.tag_votes.items()},
        link_votes={
            rule: Links([], []) if rule in rules else links for rule, links in sentence.link_votes.items()
        },
    )


def _is_moved(before: float, after: float) -> bool:
    return after - before > max(_MOVED_SHARE * after, _LEAST_CHANGE)


def _overlap(first: Span, second: Span) -> bool:
    return first.start < second.end and second.start < first.end


def _rules_named(rules: Sequence[str]) -> str:
    return f"the {'rule' if len(rules) == 1 else 'rules'} {_listed(rules)}"


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _quoted(text: str) -> str:
    return f"“{' '.join(text.split())}”"


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
