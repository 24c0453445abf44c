"""The answers as they stand on a review's sentences. A new answer changes only its document."""

import bisect
from collections.abc import Sequence
from functools import partial

from wiser_ext.answers.answer import Annotation, Answer
from wiser_ext.answers.in_force import GOLD, Claim, in_force
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located, Search
from wiser_ext.answers.sentences import (
    AnsweredSentence,
    answered_sentences,
    gold_share_of,
    in_order,
    sentences_alone,
)
from wiser_ext.documents.document import Document
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences


class Standing:
    def __init__(self, sentences: Sentences) -> None:
        self._sentences = sentences
        self._search = Search([])
        self._search.look_in(sentences.index)
        self._rows = {
            (letters.digest, letters.id): row for letters, row in reversed(sentences.row_of.items())
        }
        self._by_row: dict[int, tuple[list[Claim], list[AnsweredSentence], set[Sentence]]] = {}
        self._told: Sequence[Answer] | None = None
        self.located = Located()
        self.sentences: Sequence[AnsweredSentence] = []  # What the learner learns from.
        self.answered: set[Sentence] = set()  # The single sentences that people have answered in full.

    def tell(self, answers: Sequence[Answer]) -> None:
        """Takes all the answers so far. A sentence whose verdict is unchanged stays the same object."""
        if answers is self._told:
            return
        self._search.follow(answers, self._sentences.index)
        located = self._search.result(self._sentences.new_names)
        gold_share = gold_share_of(located)
        by_row = {}
        for digest, copies in located.claims.items():
            for document_id, claims in copies.items():
                row = self._rows[digest, document_id]
                known = self._by_row.get(row)
                if known and known[0] == claims:
                    by_row[row] = known
                elif claims:
                    document = partial(self._sentences.document, row)
                    taught = answered_sentences(
                        located, self._sentences.letters[row], claims, document, gold_share
                    )
                    by_row[row] = claims, taught, self._answered_in(row, claims)
        in_text = [answered for _, taught, _ in by_row.values() for answered in taught]
        earlier = {_identity(answered): answered for answered in self.sentences}
        current = in_order([*in_text, *sentences_alone(located, located.lost)])
        self.sentences = [earlier.get(_identity(answered), answered) for answered in current]
        self.answered = set().union(*(answered for _, _, answered in by_row.values()))
        self.located = located
        self._by_row = by_row
        self._told = answers

    def sentence_of(self, answered: AnsweredSentence) -> Sentence | None:
        """None for an answer that has lost its place."""
        if answered.letters is None:
            return None
        end = answered.start + len(answered.sentence.tokens)
        return self._sentences.part(self._sentences.row_of[answered.letters], answered.start, end)

    def has_gold(self, sentence: Sentence) -> bool:
        return self._sentences.letters[sentence.row].gold is not None

    def answers_on(self, sentence: Sentence) -> list[Answer]:
        """The people's answers that touch it, with the one that has the last word last."""
        numbers = dict.fromkeys(claim.answer for claim in self._claims_on(sentence) if claim.answer != GOLD)
        return [self.located.answers[number] for number in numbers]

    def verdict_on(self, sentence: Sentence) -> Verdict:
        claims = self._claims_on(sentence)
        if not claims:
            return Verdict()
        return in_force(claims, self._sentences.letters[sentence.row]).cut(sentence.start, sentence.end)

    def marks_on(self, sentence: Sentence, alone: Document) -> list[Annotation]:
        """What is marked in it, to the character, which its tokens may be too coarse for."""
        start, end = self._sentences.letter_range(sentence)
        claims = [_within(claim, start, end) for claim in self._claims_on(sentence)]
        letter_by_letter = Letters("", self._sentences.letters[sentence.row].text[start:end], [0])
        bounds = Letters.of(alone).bounds
        return [
            Annotation(_character(alone, bounds, first, 0), _character(alone, bounds, last - 1, 1), label)
            for first, last, label in in_force(claims, letter_by_letter).spans
        ]

    def whole_answer(self, sentence: Sentence) -> Sentence:
        """The sentence, widened until it cuts no answer and no span of gold."""
        letters = self._sentences.letters[sentence.row]
        while True:
            start, end = self._sentences.letter_range(sentence)
            ranges = [(start, end)]
            for claim in self._claims_on(sentence):
                ranges += [mark[:2] for mark in claim.marks] if claim.answer == GOLD else [claim[1:3]]
            ranges = [(first, last) for first, last in ranges if first < end and start < last]
            tokens = letters.tokens_touching(min(ranges)[0], max(last for _, last in ranges))
            widened = self._sentences.around(sentence.row, *tokens)
            if widened == sentence:
                return sentence
            sentence = widened

    def _claims_on(self, sentence: Sentence) -> list[Claim]:
        claims = self.located.own_claims(self._sentences.letters[sentence.row])
        if not claims:
            return []
        start, end = self._sentences.letter_range(sentence)
        return [claim for claim in claims if claim.start < end and start < claim.end]

    def _answered_in(self, row: int, claims: Sequence[Claim]) -> set[Sentence]:
        by_people = [claim._replace(annotator=None) for claim in claims if claim.answer != GOLD]
        if not by_people:
            return set()
        verdict = in_force(by_people, self._sentences.letters[row])
        return {
            sentence
            for part in verdict.ranges
            for sentence in self._sentences.within(self._sentences.around(row, part.start, part.end))
            if verdict.covers(sentence.start, sentence.end)
        }


def _identity(answered: AnsweredSentence) -> tuple[object, ...]:
    sentence = answered.sentence
    place = answered.letters or sentence.text
    return place, answered.start, len(sentence.tokens), sentence.verdict, answered.is_random, answered.is_gold


def _within(claim: Claim, start: int, end: int) -> Claim:
    """What a claim says of these letters, counted from `start`."""
    marks = tuple(
        (max(first, start) - start, min(last, end) - start, label)
        for first, last, label in claim.marks
        if first < end and start < last
    )
    return claim._replace(start=max(claim.start, start) - start, end=min(claim.end, end) - start, marks=marks)


def _character(document: Document, bounds: Sequence[int], letter: int, side: int) -> int:
    """Where a letter starts in the text, for side 0, or ends, for side 1."""
    token = bisect.bisect_right(bounds, letter) - 1
    start, end = document.token_offsets[token]
    if end - start != bounds[token + 1] - bounds[token]:  # It is not spelt as it is read.
        return end if side else start
    return start + letter - bounds[token] + side
