"""The rules' votes that a chain of tags has no room for, and how far the answers bear them out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.renaming import NewNames, renamed_spans
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.learner.evidence import Evidence
from wiser_ext.rules.base import Rule, name_of
from wiser_ext.rules.built_in.dictionaries import DictionaryMatcher
from wiser_ext.rules.outputs import TypeNames, to_tag_votes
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
        """The lessons have all their votes, as `TermLists.with_all_votes` gives them."""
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


class TermLists:
    """The task's dictionaries. Each votes only for its longest matches, so a flat task pays for no others."""

    def __init__(
        self, rules: Sequence[Rule] = (), types: Sequence[str] = (), new_names: NewNames | None = None
    ) -> None:
        self._rules = [rule for rule in rules if isinstance(rule, DictionaryMatcher) and not rule.helper]
        self._new_names = dict(new_names or {})
        self._known_types = {*types, *self._new_names}
        if len(types) == 1 and UNTYPED not in self._known_types:
            self._new_names[UNTYPED] = types[0]

    def types(self) -> set[str]:
        """Those of all their terms."""
        examples = (
            self._named(rule, [Span(0, 1, label) for label in rule.labels], 1) for rule in self._rules
        )
        return {name for spans in examples for span in spans for name in span.label.split(TYPE_SEPARATOR)}

    def with_all_votes(self, evidence: Evidence) -> Evidence:
        """With their shorter matches among its `tag_votes`, and with the other rules' `covered_votes`."""
        document = evidence.sentence
        if not any(document.tag_votes.values()):
            return evidence
        votes = {
            rule: [*spans, *document.covered_votes.get(rule, [])]
            for rule, spans in document.tag_votes.items()
        }
        for rule in self._rules:
            if votes.get(name_of(rule)):
                matches = self._named(rule, list(rule.all_matches(document)), len(document.tokens))
                votes[name_of(rule)] = sorted({*votes[name_of(rule)], *matches})
        return Evidence(document.replace(tag_votes=votes), evidence.vectors)

    def _named(self, rule: DictionaryMatcher, matches: list[Span], length: int) -> list[Span]:
        """With their types named as those of the rule's votes are."""
        types = TypeNames(name_of(rule), None, self._known_types)
        return renamed_spans(to_tag_votes(matches, length, types), self._new_names)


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
