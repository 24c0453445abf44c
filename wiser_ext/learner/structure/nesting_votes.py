"""The rules' votes that a chain of tags has no room for, and how far the answers bear them out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.rules.base import Rule, name_of
from wiser_ext.rules.built_in.dictionaries import DictionaryMatcher
from wiser_ext.sequences.spans import OUTSIDE, Span, SpansByToken, clash
from wiser_ext.sequences.verdict import Verdict

INSIDE, AROUND = "inside", "around"
# A vote has the same words as a span, or crosses it. Mostly a rule has erred, unless it cast both itself.
AGAINST, BESIDE_ITS_OWN = "against", "beside its own"
_FIRST_BELIEFS = {INSIDE: 0.7, AROUND: 0.7, BESIDE_ITS_OWN: 0.7, AGAINST: 0.15}
_WEIGHT_OF_A_PRIOR = 2.0  # In judged votes.


class Case(NamedTuple):
    """How a vote stands to another span. The answers weigh the votes of one case together."""

    rule: str
    place: str
    label: str = ""  # The vote's type and the other span's. Without them it stands for all types.
    other_label: str = ""


@dataclass(frozen=True)
class VoteBeliefs:
    counts: Mapping[Case, tuple[float, float]]  # Of the votes that were right, and of all that were judged.

    @classmethod
    def fit(cls, lessons: Sequence[Document]) -> "VoteBeliefs":
        """The lessons have all their votes, as `with_all_votes` gives them."""
        right = Counter[Case]()
        judged = Counter[Case]()
        for lesson in lessons:
            verdict = lesson.verdict or Verdict()
            marked = set(verdict.all_spans)
            for vote, case in _cases(lesson, sorted(marked)):
                is_checked = verdict.covers(vote.start, vote.end, [vote.label])
                if vote in marked or (is_checked and vote not in verdict.disputed_spans):
                    for counted in (case, Case(case.rule, case.place)):
                        right[counted] += vote in marked
                        judged[counted] += 1
        return cls({case: (right[case], count) for case, count in sorted(judged.items())})

    def chances(self, document: Document) -> dict[Span, float]:
        """For the votes that overlap another of the document's predicted spans."""
        chances: dict[Span, float] = {}
        for vote, case in _cases(document, document.predicted_spans or []):
            belief = _FIRST_BELIEFS[case.place]
            for counted in (Case(case.rule, case.place), case):
                right, judged = self.counts.get(counted, (0, 0))
                belief = (right + _WEIGHT_OF_A_PRIOR * belief) / (judged + _WEIGHT_OF_A_PRIOR)
            chances[vote] = max(belief, chances.get(vote, 0))
        return chances


def with_all_votes(document: Document, rules: Sequence[Rule]) -> Document:
    """With every match of the term lists among its `tag_votes`, and with all other `covered_votes`.

    A term list votes only for its longest matches at first, so that a flat task pays nothing for the others.
    """
    if not document.tag_votes:
        return document
    votes = {
        rule: [*spans, *document.covered_votes.get(rule, [])] for rule, spans in document.tag_votes.items()
    }
    for rule in rules:
        if isinstance(rule, DictionaryMatcher) and votes.get(name_of(rule)):
            votes[name_of(rule)] = sorted({*votes[name_of(rule)], *rule.all_matches(document)})
    return document.replace(tag_votes=votes)


def _cases(document: Document, spans: Sequence[Span]) -> Iterator[tuple[Span, Case]]:
    """Each vote that overlaps one of `spans` other than itself, with how it stands to the longest."""
    if not document.tag_votes:
        return
    by_token = SpansByToken(spans)
    for rule, votes in document.tag_votes.items():
        covered = SpansByToken(document.covered_votes.get(rule, []))
        for start, end, labels in votes:
            for label in labels.split(TYPE_SEPARATOR) if labels != OUTSIDE else ():
                vote = Span(start, end, label)
                if others := by_token.overlapping(vote) - {vote}:
                    other = max(others, key=lambda span: (span.end - span.start, span))
                    if not clash(vote, other):
                        place = INSIDE if end - start < other.end - other.start else AROUND
                    elif covered.overlapping(vote).isdisjoint([vote, other]):
                        place = AGAINST
                    else:
                        place = BESIDE_ITS_OWN
                    yield vote, Case(rule, place, label, other.label)
