"""A document cut into passages, each with the spans that one person may see on it.

A passage is a sentence, or several that a marked span or relation runs through. All of a document's passages
are made in one pass over its answers, since asking about them one by one would take seconds in a long one.
"""

import bisect
import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property

from wiser_ext.answers.answer import Answer
from wiser_ext.answers.in_force import GOLD, Claim, in_force
from wiser_ext.documents.document import Document
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.answered_document import is_by, passage_bounds, with_own_on_top
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.marking import in_characters_of, marks_of, with_guesses
from wiser_ext.workflows.reviewing.rechecks import unchecked_details
from wiser_ext.workflows.reviewing.sentences import Sentence


class Passage:
    """It is for the loop's asker. `claims` are those that they may see, cut to the passage."""

    def __init__(self, loop: Loop, sentence: Sentence, alone: Document, claims: Sequence[Claim]) -> None:
        self.sentence = sentence
        self.alone = alone
        self._loop = loop
        self._letters = loop.sentences.letters[sentence.row]
        annotator = loop.asker.name
        self._claims = with_own_on_top(claims, annotator)
        self.own_answers = self._answers_of(claim for claim in claims if is_by(claim, annotator))

    @property
    def answers_on_just_it(self) -> list[Answer]:
        """Those of anybody's that are shown, and that have the passage's own range."""
        answers = self._answers_of(claim for claim in self._claims if claim.answer != GOLD)
        return [answer for answer in answers if answer.letters == self.sentence.key]

    @cached_property
    def verdict(self) -> Verdict:
        if not self._claims:
            return Verdict()
        return in_force(self._claims, self._letters).cut(self.sentence.start, self.sentence.end)

    @property
    def is_answered(self) -> bool:
        """Whether all its words are checked for all types, and its spans for all attributes and relations."""
        length = len(self.alone.tokens)
        has_open_details = unchecked_details(self.verdict, length, self._loop.schema)
        return self.verdict.covers(0, length, self._loop.types) and not has_open_details

    @property
    def is_inside_a_mark(self) -> bool:
        """Whether a span in force reaches out of it. Only a part of a passage can be."""
        spans = in_force(self._claims, self._letters).spans
        return any(span.start < self.sentence.start or self.sentence.end < span.end for span in spans)

    @cached_property
    def marks(self) -> Marks:
        """What is in force, in characters."""
        edges = (edge for claim in self._claims for mark in claim.marks for edge in mark[:2])
        if all(map(self._letters.is_token_bound, edges)):
            return in_characters_of(self.alone, marks_of(self.verdict))
        return self._loop.standing.marks_by(self._claims, self.sentence, self.alone)

    def with_quick_guesses(self) -> Marks:
        """Its marks, the strings that were marked elsewhere, and the rules' spans. They need no encoder."""
        if self.is_answered:
            return self.marks
        recalled = [known.span for known in self._loop.learner().memory.recall(self.alone)]
        guesses: list[Span] = []
        # The longer of two stands, and a remembered one comes before a rule's that is as long.
        for span in sorted(
            [*recalled, *(self.alone.predicted_spans or [])], key=lambda span: span.start - span.end
        ):
            if not any(other.start < span.end and span.start < other.end for other in guesses):
                guesses.append(span)
        spans = sorted([*self.verdict.all_spans, *self._still_open(guesses)])
        return with_guesses(self.marks, self.alone.replace(verdict=self.verdict, predicted_spans=spans))

    def with_guesses(self, learner: Learner, encoded: Evidence) -> Marks:
        """Its marks, and what the queue would suggest."""
        if self.is_answered:
            return self.marks
        evidence = Evidence(self.alone.replace(verdict=self.verdict), encoded.vectors)
        scored = Loop.suggested_by(learner, evidence)
        scored = {span: scored[span] for span in [*self.verdict.all_spans, *self._still_open(scored)]}
        return with_guesses(self.marks, self._loop.with_structure(self.sentence, evidence, scored))

    def _answers_of(self, claims: Iterable[Claim]) -> list[Answer]:
        numbers = dict.fromkeys(claim.answer for claim in claims)
        return [self._loop.standing.located.answers[number] for number in numbers]

    def _still_open(self, spans: Iterable[Span]) -> list[Span]:
        return [span for span in spans if span.label in self._loop.types and not self.verdict.overrules(span)]


class Passages:
    """Those of one document, as the loop's asker may see them."""

    def __init__(self, loop: Loop, row: int) -> None:
        self._loop = loop
        self._row = row
        self._letters = loop.sentences.letters[row]
        self._claims = loop.standing.claims_in_document(row, loop.asker.name)

    @cached_property
    def sentences(self) -> list[Sentence]:
        bounds = self._letters.bounds
        # As its id does, a passage leaves out the tokens without letters at its ends.
        return [
            self._loop.sentences.part(self._row, *self._letters.tokens_touching(bounds[start], bounds[end]))
            for start, end in passage_bounds(self._claims, self._letters)
            if bounds[start] < bounds[end]
        ]

    def number_at(self, token: int) -> int:
        """The number of the passage that has this token."""
        return max(bisect.bisect_right(self.sentences, token, key=lambda sentence: sentence.start) - 1, 0)

    def at(self, sentences: Sequence[Sentence]) -> list[Passage]:
        """For ranges of the document that are in order and apart."""
        ranges = list(map(self._loop.sentences.letter_range, sentences))
        parts = zip(
            sentences, self._loop.sentences.all_alone(sentences), self._claims_in(ranges), strict=True
        )
        return [Passage(self._loop, sentence, alone, claims) for sentence, alone, claims in parts]

    def _claims_in(self, ranges: Sequence[tuple[int, int]]) -> list[list[Claim]]:
        starts = [start for start, _ in ranges]
        ends = [end for _, end in ranges]

        def numbers_under(start: int, end: int) -> range:
            return range(bisect.bisect_right(ends, start), bisect.bisect_left(starts, end))

        claims: list[list[Claim]] = [[] for _ in ranges]
        for claim in self._claims:
            marks: dict[int, list[tuple[int, int, str]]] = {
                number: [] for number in numbers_under(claim.start, claim.end)
            }
            if not marks:
                continue
            for mark in claim.marks:
                for number in numbers_under(*mark[:2]):
                    marks[number].append(mark)
            for number, inside in marks.items():
                start = max(claim.start, starts[number])
                end = min(claim.end, ends[number])
                claims[number].append(claim._replace(start=start, end=end, marks=tuple(inside)))
        return claims


def are_in_order_and_apart(sentences: Sequence[Sentence]) -> bool:
    return all(
        (first.row, first.end) <= (second.row, second.start)
        for first, second in itertools.pairwise(sentences)
    )


def passages_at(loop: Loop, sentences: Sequence[Sentence]) -> list[Passage]:
    """For ranges of any documents, which are in order and apart."""
    return [
        passage
        for row, group in itertools.groupby(sentences, lambda sentence: sentence.row)
        for passage in Passages(loop, row).at(list(group))
    ]
