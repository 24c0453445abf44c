"""Whole documents in a review: listing them, showing one, and saving what a person corrects in it.

A document is saved as an answer on each of its sentences. So they open one by one in the queue, and an edit
of the text costs at most the answer that it touches.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from wiser_ext.answers.answer import FINISHED
from wiser_ext.answers.finished import progress_of
from wiser_ext.answers.in_force import GOLD
from wiser_ext.core.errors import WiserError
from wiser_ext.learner.evidence import Evidence
from wiser_ext.sequences.marks import Marks
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.marking import Offered, PageSpan, for_page, from_page
from wiser_ext.workflows.reviewing.mix import ON_A_FEW_WORDS
from wiser_ext.workflows.reviewing.passages import Passage, Passages, are_in_order_and_apart, passages_at
from wiser_ext.workflows.reviewing.sentences import Sentence
from wiser_ext.workflows.reviewing.session import Given, Session
from wiser_ext.workflows.reviewing.showing import version_by

_DOCUMENTS_AT_ONCE = 50
_OPENING_TOKENS = 30
_SENTENCES_AROUND = 4


class Marked(NamedTuple):
    """A passage as the page had it. Spans count its characters."""

    id: str
    spans: list[PageSpan]
    suggested: list[PageSpan]
    seen: str | None  # The version that the page showed.


def listing(session: Session, annotator: str | None, name: str, status: str, first: int) -> dict[str, Any]:
    """The documents with `name` in their id, in the text's order. An empty `status` stands for any."""
    loop = session.loop_for(annotator)
    statuses = {
        row: _status_of(loop, row)
        for row, letters in enumerate(loop.sentences.letters)
        if letters.text and name.casefold() in letters.id.casefold()
    }
    rows = [row for row in statuses if status in ("", statuses[row])]
    return {
        "counts": Counter(statuses.values()),
        "count": len(rows),
        "isWhole": session.is_whole,
        "documents": [_summary(loop, row, statuses[row]) for row in rows[first : first + _DOCUMENTS_AT_ONCE]],
    }


def document(session: Session, annotator: str | None, sentence_id: str) -> dict[str, Any]:
    """All of the document that has this sentence. Its suggestions are the quick ones."""
    loop = session.loop_for(annotator)
    sentence = session.find(sentence_id)
    passages = Passages(loop, sentence.row)
    every_passage = passages.at(passages.sentences)
    stored = loop.sentences.stored_document(sentence.row)
    own_answers = (answer for passage in every_passage for answer in passage.own_answers)
    return {
        "name": stored.id,
        "place": passages.number_at(sentence.start),
        "passages": [_shown(loop, passage, passage.with_quick_guesses()) for passage in every_passage],
        "status": _status_of(loop, sentence.row),
        "finishing": [answer.id for answer in own_answers if answer.notes.get("chosen") == FINISHED],
    }


def surroundings(session: Session, annotator: str | None, sentence_id: str) -> dict[str, Any]:
    """The passages before and after a sentence."""
    loop = session.loop_for(annotator)
    sentence = session.find(sentence_id)
    passages = Passages(loop, sentence.row)
    before = [other for other in passages.sentences if other.start < sentence.start]
    after = [other for other in passages.sentences if other.end > sentence.end]
    sides = {"before": before[-_SENTENCES_AROUND:], "after": after[:_SENTENCES_AROUND]}
    return {
        side: [_shown(loop, passage, passage.with_quick_guesses()) for passage in passages.at(sentences)]
        for side, sentences in sides.items()
    }


def joined(session: Session, annotator: str | None, first_id: str, last_id: str) -> dict[str, Any]:
    """One passage from the start of the first to the end of the last."""
    first = session.find(first_id)
    last = session.find(last_id)
    if first.row != last.row or last.end <= first.start:
        raise WiserError("Only a passage and a later one of the same document can be joined.")
    loop = session.loop_for(annotator)
    (passage,) = passages_at(loop, [loop.sentences.part(first.row, first.start, last.end)])
    return _shown(loop, passage, passage.with_quick_guesses())


def passages_with_ids(session: Session, annotator: str | None, ids: Sequence[str]) -> list[Passage]:
    sentences = list(map(session.find, ids))
    if not are_in_order_and_apart(sentences):
        raise WiserError("The passages must be in the order of the text, and lie apart.")
    return passages_at(session.loop_for(annotator), sentences)


def with_suggestions(
    session: Session,
    annotator: str | None,
    sentence_id: str,
    ids: Sequence[str],
    encoded: Sequence[Evidence] | None,
) -> dict[str, Any]:
    """These passages as the queue would show them, and the status of the document that has the sentence.

    `encoded` has each one's vectors. It is None while the encoder is still being loaded.
    """
    passages = passages_with_ids(session, annotator, ids)
    loop = session.loop_for(annotator)
    if encoded is None:
        guesses = [passage.with_quick_guesses() for passage in passages]
    else:
        guesses = [
            passage.with_guesses(loop.learner(), evidence)
            for passage, evidence in zip(passages, encoded, strict=True)
        ]
    return {
        "passages": [_shown(loop, *pair) for pair in zip(passages, guesses, strict=True)],
        "status": _status_of(loop, session.find(sentence_id).row),
        "areProvisional": encoded is None or loop.has_to_unlearn,
    }


def save(
    session: Session,
    annotator: str | None,
    marked: Sequence[Marked],
    chosen: str,
    types: Sequence[str],
    offered: Offered,
) -> dict[str, Any]:
    """Saves an answer on each passage, for what the page had. Gives their ids and versions."""
    with session.answers.locked():
        passages = passages_with_ids(session, annotator, [entry.id for entry in marked])
        given = []
        for passage, entry in zip(passages, marked, strict=True):
            if version_by(passage.own_answers) != entry.seen:
                raise WiserError(
                    "Not saved: a sentence was changed in another tab. It is now shown as it is."
                )
            own = passage.own_answers
            seen = own or passage.answers_on_just_it
            said = from_page(entry.spans, offered)
            suggested = from_page(entry.suggested).marks.spans
            given.append(Given(passage.sentence, passage.alone, own, seen, said, suggested))
        answers = session.save_all(annotator, given, chosen, types)
    return {
        "answers": [answer.id for answer in answers],
        "versions": [
            version_by([*passage.own_answers, answer])
            for passage, answer in zip(passages, answers, strict=True)
        ],
    }


def take_back(session: Session, annotator: str | None, answer_ids: Sequence[str]) -> None:
    """Takes back those of these answers that are the person's own, in one write."""
    wanted = set(answer_ids)
    with session.answers.locked():
        current = session.answers.current
        if own := [answer for answer in current if answer.id in wanted and answer.annotator == annotator]:
            session.answers.take_back(*own)


def _whole(loop: Loop, row: int) -> Sentence:
    letters = loop.sentences.letters[row]
    return Sentence(letters.text, row, 0, len(letters.tokens))


def _status_of(loop: Loop, row: int) -> str:
    """A "finished" document is one that `wiser convert` would write, whoever has answered it."""
    claims = loop.standing.all_claims_on(_whole(loop, row))
    if not claims:
        return "new"
    progress = progress_of(claims, loop.sentences.letters[row], loop.types, loop.schema)
    if progress.is_finished:
        return "finished"
    if progress.has_unanswered_words:
        answers = loop.standing.located.answers
        has_only_strings = all(
            claim.answer != GOLD and answers[claim.answer].notes.get("chosen") in ON_A_FEW_WORDS
            for claim in claims
        )
        return "new" if has_only_strings else "begun"
    return "unchecked" if progress.unchecked_types else "unsettled"


def _summary(loop: Loop, row: int, status: str) -> dict[str, Any]:
    sentences = loop.sentences
    whole = _whole(loop, row)
    parts = [sentence for sentence in sentences.within(whole) if sentence.key]
    return {
        "id": sentences.id_of(parts[0]),
        "name": sentences.letters[row].id,
        "opening": sentences.text_of(sentences.part(row, 0, min(whole.end, _OPENING_TOKENS))),
        "sentences": len(parts),
        "answered": len(loop.standing.answered.intersection(parts)),
        "status": status,
    }


def _shown(loop: Loop, passage: Passage, with_guesses: Marks) -> dict[str, Any]:
    spans = for_page(with_guesses, loop.schema)
    marked = set(passage.marks.spans)
    sentence = passage.sentence
    stored = loop.sentences.stored_document(sentence.row)
    previous_end = stored.token_offsets[sentence.start - 1][1] if sentence.start else 0
    gap = stored.text[previous_end : stored.token_offsets[sentence.start][0]]
    return {
        "id": loop.sentences.id_of(sentence),
        "text": passage.alone.text,
        "offsets": passage.alone.token_offsets,
        "marks": [span for span in spans if tuple(span[:3]) in marked],
        "guesses": [span for span in spans if tuple(span[:3]) not in marked],
        "isAnswered": passage.is_answered,
        "startsParagraph": "\n" in gap,
        "version": version_by(passage.own_answers),
    }
