"""How far the learner gives way to the label model, where the answers show it to be no better than that.

Its weights fit every answer, by margins that favour entities. That suits a task with no rules. Where good
rules have found most entities, though, most of what such weights add or change is wrong.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.learner.belief import believed, is_confirmed
from wiser_ext.learner.memory import Words, words_of
from wiser_ext.sequences.chain import Floats
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span, split_tag
from wiser_ext.sequences.tag_set import TagSet

# In the CRF's scores: for each tag of the label model's spans, and against an entity elsewhere.
_BONUS = 4.0
_PENALTY = 5.0
# The learner gives way fully at the first of each pair, and not at all at the second.
_F1_OF_RULES = (0.65, 0.4)  # Answers are chosen for being hard, so rules score less on them than elsewhere.
# In F1. On answers that were chosen for its doubts, even a learner that is no better leads by a few points.
_LEAD_OF_LEARNER = (0.08, 0.16)
_ANSWERS = (50, 20)  # Few answers cannot show that the learner finds what the rules miss.
_BORROWED_SPANS = 10  # A type's F1 counts as if it had so many more spans, with the F1 of all types.


@dataclass(frozen=True)
class Deference:
    """What is added to the CRF's scores in favour of the label model. The default adds nothing."""

    shares: Mapping[str, float] = field(default_factory=dict)  # For each of the rules' types, from 0 to 1.
    # Strings whose spans by the label model were mostly wrong. They get no bonus.
    refuted: frozenset[Words] = frozenset()
    # Marked strings that the label model always had. Where it lacks one, it may well have a reason.
    confirmed: frozenset[Words] = frozenset()

    @classmethod
    def measured(cls, answers: Sequence[Document], guesses: Sequence[Sequence[Span]]) -> "Deference":
        """`guesses` are the spans that the learner gave each answer before it learned from that one."""
        by_rules = [answer.predicted_spans or [] for answer in answers]
        of_rules = scored_on(answers, by_rules)
        # Single phrases are asked where rules tend to fail, so whole sentences may give a fairer score.
        whole = [answer for answer in answers if verdict_on(answer).covers(0, len(answer.tokens))]
        of_rules_on_whole = scored_on(whole, [answer.predicted_spans or [] for answer in whole])
        # On the first third the learner knew too little to show what it can do, so they compete on the rest.
        first = len(answers) // 3
        later_of_rules = scored_on(answers[first:], by_rules[first:])
        later_of_learner = scored_on(answers[first:], guesses[first:])
        types = sorted(of_rules.predicted)
        shares = {}
        for name in types:
            f1_of_rules = max(_f1(of_rules, name, types), _f1(of_rules_on_whole, name, types))
            lead = _f1(later_of_learner, name, types) - _f1(later_of_rules, name, types)
            shares[name] = (
                _share(f1_of_rules, *_F1_OF_RULES)
                * _share(lead, *_LEAD_OF_LEARNER)
                * _share(len(answers), *_ANSWERS)
            )
        return cls(shares).with_strings_of(answers)

    def with_strings_of(self, answers: Sequence[Document]) -> "Deference":
        """The same shares, with the strings that these answers refute and confirm."""
        right = Counter[Words]()
        wrong = Counter[Words]()
        marked = set[Words]()
        added = set[Words]()
        for answer in answers:
            verdict = verdict_on(answer)
            by_rules = answer.predicted_spans or []
            for span in filter(verdict.overrules, by_rules):
                counts = right if is_confirmed(span, verdict) else wrong
                counts[words_of(answer, span)] += 1
            marked.update(words_of(answer, span) for span in verdict.spans)
            added.update(words_of(answer, span) for span in verdict.spans if span not in by_rules)
        return Deference(self.shares, frozenset(wrong - right), frozenset(marked - added))

    def stored(self) -> dict[str, Any]:
        return {
            "shares": self.shares,
            "refuted": sorted(self.refuted),
            "confirmed": sorted(self.confirmed),
        }

    @classmethod
    def restored(cls, content: Mapping[str, Any]) -> "Deference":
        refuted = frozenset(map(tuple, content["refuted"]))
        confirmed = frozenset(map(tuple, content["confirmed"]))
        return cls(content["shares"], refuted, confirmed)

    def scores(self, sentence: Document, tag_set: TagSet, beliefs: Mapping[str, float]) -> Floats:
        """(T, K) what is added to the CRF's scores. A span counts as far as its rules are believed."""
        penalties = _PENALTY * np.array([self.shares.get(split_tag(tag)[1], 0.0) for tag in tag_set.tags])
        scores = np.tile(-penalties, (len(sentence.tokens), 1))
        for span in sentence.predicted_spans or []:
            if span.label not in tag_set.entity_types:
                continue
            tokens = np.arange(span.start, span.end)
            belief = np.array(believed(sentence, span, beliefs))
            scores[tokens] *= 1 - belief[:, None]
            if words_of(sentence, span) not in self.refuted:
                scores[tokens, tag_set.path_of(span)] += belief * _BONUS * self.shares.get(span.label, 0.0)
        return scores


def scored_on(answers: Sequence[Document], predictions: Sequence[Sequence[Span]]) -> SpanScorer:
    """Only the spans count that an answer says anything of."""
    scorer = SpanScorer()
    for answer, predicted in zip(answers, predictions, strict=True):
        verdict = verdict_on(answer)
        scorer.add(filter(verdict.overrules, predicted), verdict.spans)
    return scorer


def _f1(scorer: SpanScorer, name: str, types: Sequence[str]) -> float:
    """The F1 of one of these types. That of a rare one is drawn towards the F1 of all."""
    sizes = {other: (scorer.predicted[other] + scorer.gold[other]) / 2 for other in types}
    overall = sum(scorer.right[other] for other in types) / max(sum(sizes.values()), 1)
    return (scorer.right[name] + _BORROWED_SPANS * overall) / (sizes[name] + _BORROWED_SPANS)


def _share(value: float, full: float, none: float) -> float:
    """It rises evenly from 0 at `none` to 1 at `full`."""
    return float(np.clip((value - none) / (full - none), 0, 1))
