"""The likeliest errors among a task's answers and gold. The command and the page share this."""

from collections.abc import Callable, Iterator, Set
from functools import partial
from typing import NamedTuple

from wiser_ext.analysis.audit import Change, HiddenGold
from wiser_ext.analysis.audit_folds import suspects_among
from wiser_ext.answers.answer import Answer
from wiser_ext.answers.in_force import GOLD
from wiser_ext.answers.located import Located
from wiser_ext.answers.sentences import answered_sentences, sentences_alone
from wiser_ext.documents.document import Document
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

# In place of how a sentence was chosen: the person has judged a change, which the answer has as `suggested`.
AUDITED = "audited"


class TaskSuspect(NamedTuple):
    sentence: Sentence
    change: Change  # It counts the sentence's tokens.
    score: float


def suspects_in(
    sentences: Sentences,
    located: Located,
    encoder: SentenceEncoder | None,
    pause: Callable[[], None] = lambda: None,
    left_out: Set[Sentence] = frozenset(),
) -> list[TaskSuspect]:
    """An answer that has lost its place helps to judge the others, and is not listed itself."""
    places: list[Sentence] = []
    labelled: list[Document] = []
    for row, letters in enumerate(sentences.letters):
        pause()
        claims = located.own_claims(letters)
        for answered in answered_sentences(located, letters, claims, partial(sentences.document, row), 1.0):
            place = sentences.part(row, answered.start, answered.start + len(answered.sentence.tokens))
            if left_out.isdisjoint(sentences.within(place)):
                places.append(place)
                labelled.append(answered.sentence)
    labelled += [answered.sentence for answered in sentences_alone(located, located.lost)]
    suspects = [
        TaskSuspect(places[number], change, score)
        for number, change, score in suspects_among(labelled, encoder, pause)
        if number < len(places)
    ]
    rows_with_gold = {place.row for place in places if sentences.letters[place.row].gold is not None}
    hidden = {row: HiddenGold(sentences.stored_document(row)) for row in rows_with_gold}
    return [
        suspect
        for suspect in suspects
        if suspect.sentence.row not in hidden
        or not hidden[suspect.sentence.row].explains(suspect.change.shifted(suspect.sentence.start))
    ]


def was_judged(suspect: TaskSuspect, sentences: Sentences, located: Located) -> bool:
    """Whether a person has kept the label in an audit, at this place or at one that overlaps it."""
    sentence = suspect.sentence
    letters = sentences.letters[sentence.row]
    start = letters.bounds[sentence.start + suspect.change.start]
    end = letters.bounds[sentence.start + suspect.change.end]
    return any(
        claim.start + first < end and start < claim.start + last
        for claim in located.own_claims(letters)
        if claim.answer != GOLD and claim.start < end and start < claim.end
        for first, last in _refused_letters(located.answers[claim.answer])
    )


def _refused_letters(answer: Answer) -> Iterator[tuple[int, int]]:
    if answer.suggested is not None and (answer.is_settled or answer.notes.get("chosen") == AUDITED):
        for start, end, _ in set(answer.spans).symmetric_difference(answer.suggested):
            yield answer.letter_bounds[start], answer.letter_bounds[end]
