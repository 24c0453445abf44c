"""One document with the answers on it: who has answered what, who may see that, and where they differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from wiser_ext.answers.differences import Difference, has_colleagues, unsettled_differences
from wiser_ext.answers.in_force import GOLD, UNNAMED, Claim, in_force
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences
from wiser_ext.workflows.reviewing.team import is_shared


class Visit(NamedTuple):
    """A passage that a person has answered. Answers that overlap are one."""

    answer: int  # The number of the first.
    sentence: Sentence  # The whole sentences that it lies in.
    sentence_id: str
    phrase_id: str | None  # That of its own words, if it is only a part of those.


def is_by(claim: Claim, annotator: str | None) -> bool:
    return claim.answer != GOLD and claim.annotator == (annotator or UNNAMED)


def with_own_on_top(claims: Sequence[Claim], annotator: str | None) -> list[Claim]:
    """The claims on one passage, so that the person's own have the last word."""
    own = [claim for claim in claims if is_by(claim, annotator)]
    if not own:
        return list(claims)
    others = [claim._replace(is_settled=False) for claim in claims if not is_by(claim, annotator)]
    return [claim._replace(annotator=None) for claim in (*others, *own)]


def runs_in(claim: Claim) -> list[tuple[int, int]]:
    """The letters that a passage must hold whole: each mark's, and each relation's from end to end."""
    runs = [mark[:2] for mark in claim.marks]
    if claim.structure and (by_head := claim.structure.relations):
        for mark in map(Span._make, claim.marks):
            for head, tail, _ in by_head.get(mark, ()):
                runs.append((min(head.start, tail.start), max(head.end, tail.end)))
    return runs


def passage_bounds(claims: Sequence[Claim], letters: Letters) -> list[tuple[int, int]]:
    """The tokens of each sentence. Those that a span or a relation of these claims joins count as one."""
    return letters.sentences_around(
        Span(*letters.tokens_touching(*run), "") for claim in claims for run in runs_in(claim)
    )


def _is_named(claim: Claim) -> bool:
    return claim.answer != GOLD and claim.annotator != UNNAMED


class AnsweredDocument:
    """It never changes. `answered` are its sentences with their verdicts, as a learner takes them."""

    def __init__(
        self, sentences: Sentences, row: int, claims: Sequence[Claim], answered: Sequence[AnsweredSentence]
    ) -> None:
        self._sentences = sentences
        self._row = row
        self._letters = sentences.letters[row]
        self.claims = claims
        self.has_colleagues = has_colleagues(claims)
        # The sentences of the share that somebody with a name has answered. Only they may see how.
        self.hidden = {
            sentence
            for claim in filter(_is_named, claims)
            for sentence in sentences.within(self._around(claim.start, claim.end))
            if is_shared(sentence.key)
        }
        self.taught = [sentence for sentence in answered if not self._is_hidden(sentence)]
        by_annotator = defaultdict(list)
        for claim in claims:
            if claim.answer != GOLD:
                by_annotator[claim.annotator or None].append(claim)
        self.verdict_by = {name: in_force(own, self._letters) for name, own in by_annotator.items()}
        self.answered_by = {name: self._covered_by(verdict) for name, verdict in self.verdict_by.items()}
        self.history_by = {name: self._history_of(own) for name, own in by_annotator.items()}

    def claims_seen_by(self, annotator: str | None) -> Sequence[Claim]:
        if not self.hidden:
            return self.claims
        hidden = sorted(map(self._sentences.letter_range, self.hidden))
        seen: list[Claim] = []
        for claim in self.claims:
            is_colleagues = _is_named(claim) and not is_by(claim, annotator)
            seen += _outside(claim, hidden) if is_colleagues else [claim]
        return seen

    @cached_property
    def disputed(self) -> dict[Sentence, list[Difference]]:
        """The passages with differences that nobody has settled. None cuts anybody's span or relation."""
        differences = unsettled_differences(self.claims, self._letters)
        if not differences:
            return {}
        bounds = self._letters.bounds
        return {
            self._sentences.part(self._row, start, end): inside
            for start, end in passage_bounds(self.claims, self._letters)
            if (inside := [place for place in differences if bounds[start] <= place.start < bounds[end]])
        }

    def _around(self, start: int, end: int) -> Sentence:
        return self._sentences.around(self._row, *self._letters.tokens_touching(start, end))

    def _is_hidden(self, answered: AnsweredSentence) -> bool:
        end = answered.start + len(answered.sentence.tokens)
        return any(hidden.start < end and answered.start < hidden.end for hidden in self.hidden)

    def _covered_by(self, verdict: Verdict) -> set[Sentence]:
        return {
            sentence
            for part in verdict.ranges
            for sentence in self._sentences.within(self._sentences.around(self._row, part.start, part.end))
            if verdict.covers(sentence.start, sentence.end)
        }

    def _history_of(self, claims: Sequence[Claim]) -> list[Visit]:
        passages: list[tuple[int, int, int]] = []
        for start, end, number in sorted(
            (claim.start, claim.end, claim.answer) for claim in claims if claim.teaches
        ):
            if passages and start < passages[-1][1]:
                first, last, earliest = passages.pop()
                passages.append((first, max(last, end), min(earliest, number)))
            else:
                passages.append((start, end, number))
        return [self._visit(*passage) for passage in passages]

    def _visit(self, start: int, end: int, number: int) -> Visit:
        sentence = self._around(start, end)
        words = self._sentences.part(self._row, *self._letters.tokens_touching(start, end))
        phrase_id = None if words.key == sentence.key else self._sentences.phrase_id_of(words)
        return Visit(number, sentence, self._sentences.id_of(sentence), phrase_id)


def _outside(claim: Claim, ranges: Sequence[tuple[int, int]]) -> Iterator[Claim]:
    """The pieces of a claim between these ranges of letters, which are in order."""
    start = claim.start
    for first, last in [*ranges, (claim.end, claim.end)]:
        end = min(first, claim.end)
        if start < end:
            marks = tuple(mark for mark in claim.marks if start <= mark[0] and mark[1] <= end)
            yield claim._replace(start=start, end=end, marks=marks)
        start = max(start, last)
