"""A simulated person who answers for so many minutes. They know the gold only of what they are shown."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wiser_ext.answers.answer import EVERY_USE, Annotation, Answer, annotations_of, new_answer
from wiser_ext.documents.document import Document
from wiser_ext.documents.structure import (
    predicted_attributes_by_span,
    predicted_relations_of_spans,
    relations_of,
)
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.loop import Question
from wiser_ext.workflows.reviewing.minutes import (
    SECONDS_FOR_A_KEY,
    SECONDS_FOR_A_SCREEN,
    SECONDS_FOR_A_WORD,
    SECONDS_TO_MARK,
    seconds_to_answer,
    words_in,
)
from wiser_ext.workflows.reviewing.mix import MIXED, SENTENCES
from wiser_ext.workflows.reviewing.phrases import Phrase
from wiser_ext.workflows.reviewing.simulation import Simulation
from wiser_ext.workflows.reviewing.slips import with_a_slip

# The page learns after each answer. To save time, a simulation does so only after this share of its time.
_SHARE_BETWEEN_FITS = 0.1
_LONGEST_WAIT = 120.0  # In seconds.


class Screen(NamedTuple):
    """The answers to one question, and the simulated seconds that they took."""

    answers: list[Answer]
    seconds: float


class TimedPerson:
    def __init__(self, simulation: Simulation, slips: float = 0.0, seed: int = 0) -> None:
        """`slips` is the share of questions in which the person makes a mistake."""
        self._simulation = simulation
        self._loop = simulation.loop
        self._slips = slips
        self._choice = random.Random(seed)

    def screens(self, minutes: float, kind: str = MIXED) -> Iterator[Screen]:
        """Those that are done within the time. There are fewer if the text runs out."""
        self._loop.asks_phrases = kind != SENTENCES
        spent = 0.0
        next_fit = 0.0
        while True:
            if spent >= next_fit:
                self._loop.catch_up()
                next_fit = spent + min(_SHARE_BETWEEN_FITS * spent, _LONGEST_WAIT)
            question = self._simulation.next_question(kind=kind)
            if question is None:
                return
            screen = self._on(question)
            spent += screen.seconds
            if spent > 60 * minutes:
                return
            yield screen
            self._simulation.tell(screen.answers)

    def _on(self, question: Question) -> Screen:
        if not question.phrases:
            return self._on_a_sentence(question)
        return self._on_uses(question) if question.chosen == EVERY_USE else self._on_a_phrase(question)

    def _on_a_sentence(self, question: Question) -> Screen:
        suggested = self._loop.suggested(question.sentence, may_encode=True)
        marks = self._simulation.gold.marks_in(question.sentence)
        spans = suggested.predicted_spans or []
        marked = self._as_given(marks.spans, spans, range(len(suggested.tokens)))
        answer = self._simulation.answer(question, spans, marks._replace(spans=marked))
        seconds = seconds_to_answer([suggested.text], answer.suggested or [], answer.spans)
        return Screen([answer], seconds + _seconds_for_details(suggested, answer))

    def _on_a_phrase(self, question: Question) -> Screen:
        (phrase,) = question.phrases
        text_of = self._loop.sentences.text_of
        gold = self._gold_on(phrase)
        marked = self._as_given(gold, phrase.suggested, range(phrase.words.end - phrase.words.start))
        shown = [text_of(phrase.context), *(alternative.caption for alternative in phrase.alternatives)]
        alternatives = [alternative.spans for alternative in phrase.alternatives]
        seconds = seconds_to_answer(shown, phrase.suggested, marked, alternatives)
        if not all(_is_shown(span, phrase) for span in gold):
            # The person has to call up the rest of the sentence, to see where a span ends.
            unread = words_in(text_of(phrase.sentence)) - words_in(text_of(phrase.context))
            seconds += SECONDS_FOR_A_SCREEN + SECONDS_FOR_A_WORD * unread
        return Screen([self._answer(question, phrase, marked)], seconds)

    def _on_uses(self, question: Question) -> Screen:
        """One answer is for all uses. Each that it does not fit is left out first, by a key."""
        first = question.phrases[0]
        length = first.words.end - first.words.start
        gold = [self._gold_on(phrase) for phrase in question.phrases]
        on_just_it = [spans for spans in gold if all(span[:2] == (0, length) for span in spans)]
        commonest = max(on_just_it, key=gold.count, default=first.suggested)
        marked = [
            Span(0, length, span.label) for span in self._as_given(commonest, first.suggested, range(length))
        ]
        answers = []
        seconds = seconds_to_answer(
            [self._loop.sentences.text_of(phrase.context) for phrase in question.phrases],
            first.suggested,
            marked,
        )
        for phrase, spans in zip(question.phrases, gold, strict=True):
            if spans == commonest:
                answers.append(self._answer(question, phrase, marked))
            else:
                seconds += SECONDS_FOR_A_KEY
                self._simulation.skip(phrase.sentence)
        return Screen(answers, seconds)

    def _gold_on(self, phrase: Phrase) -> list[Span]:
        """The spans that touch its words, counted from the first of those."""
        first = phrase.words.start - phrase.sentence.start
        last = phrase.words.end - phrase.sentence.start
        return [
            Span(start - first, end - first, label)
            for start, end, label in self._simulation.gold.marks_in(phrase.sentence).spans
            if start < last and first < end and label in self._loop.types
        ]

    def _as_given(self, gold: Sequence[Span], suggested: Sequence[Span], tokens: range) -> list[Span]:
        if self._choice.random() >= self._slips:
            return list(gold)
        return with_a_slip(gold, suggested, tokens, self._loop.types, self._choice)

    def _answer(self, question: Question, phrase: Phrase, marked: Sequence[Span]) -> Answer:
        """It stands on the phrase's words, and on the rest of a span that goes on beyond them."""
        sentences = self._loop.sentences
        before = -min([0, *(span.start for span in marked)])
        end = max([phrase.words.end, *(phrase.words.start + span.end for span in marked)])
        words = sentences.part(phrase.words.row, phrase.words.start - before, end)
        passage = sentences.alone(words)

        def annotations(spans: Sequence[Span]) -> list[Annotation]:
            return annotations_of(
                passage, [Span(span.start + before, span.end + before, span.label) for span in spans]
            )

        return new_answer(
            passage,
            annotations(marked),
            self._loop.types,
            sentences.place_of(words),
            annotations(phrase.suggested),
            annotator=self._loop.asker.name,
            chosen=question.chosen,
            simulated=True,
        )


def _is_shown(span: Span, phrase: Phrase) -> bool:
    first = phrase.words.start
    return phrase.context.start <= first + span.start and first + span.end <= phrase.context.end


def _seconds_for_details(suggested: Document, answer: Answer) -> float:
    """Changing an attribute takes a key. A relation takes as long as a span does."""
    guessed = {
        suggested.extent_of(span): chosen for span, chosen in predicted_attributes_by_span(suggested).items()
    }
    changed = sum(
        guessed.get(annotation.extent, {}).get(name, choice) != choice
        for annotation in answer.annotations
        for name, choice in annotation.attributes.items()
    )
    if not answer.relation_types:
        return SECONDS_FOR_A_KEY * changed
    relations = set(relations_of(suggested, predicted_relations_of_spans(suggested)))
    removed = relations.difference(answer.relations or ())
    added = set(answer.relations or ()) - relations
    return SECONDS_FOR_A_KEY * (changed + len(removed)) + SECONDS_TO_MARK * len(added)
