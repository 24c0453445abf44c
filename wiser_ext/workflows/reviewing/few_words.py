"""Saving the answer to a question about a phrase, or about some uses of a string."""

from collections.abc import Collection, Sequence
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.marking import Said
from wiser_ext.workflows.reviewing.passages import Passage, passages_at
from wiser_ext.workflows.reviewing.session import Given, Session
from wiser_ext.workflows.reviewing.showing import version_of


def given_on_just(words: Passage, said: Said) -> Given:
    """An earlier answer on more words, or on others, still holds for those, and so is not replaced."""
    earlier = [answer for answer in words.own_answers if answer.letters == words.sentence.key]
    return Given(words.sentence, words.alone, earlier, earlier or words.answers_on_just_it, said)


def save(
    session: Session,
    annotator: str | None,
    question_id: str,
    said: Said,
    chosen: str,
    types: Sequence[str] | None,
    suggested: Sequence[Span],
    left_out: Collection[str],
) -> dict[str, Any]:
    """Saves the same marks on each place of the question. Gives the answers' ids, and its new version.

    The sentences of the places that are `left_out` are skipped.
    """
    places = session.find_all(question_id)
    skipped = [place for place in map(session.sentences.phrase_id_of, places) if place in left_out]
    kept = [place for place in places if session.sentences.phrase_id_of(place) not in skipped]
    loop = session.loop_for(annotator)
    passages = [passage for place in kept for passage in passages_at(loop, [place])]
    if len({passage.alone.text for passage in passages}) > 1:
        raise WiserError("Not saved: these are not uses of one string. Skip this question.")
    if any(passage.is_inside_a_mark for passage in passages):
        raise WiserError("Not saved: a span that was marked meanwhile reaches out of these words. Skip them.")
    given = [given_on_just(passage, said)._replace(suggested=suggested) for passage in passages]
    answers = session.save_all(annotator, given, chosen, types) if given else []
    for place_id in skipped:
        session.skip(annotator, place_id, is_skipped=True)
    return {
        "answers": [answer.id for answer in answers],
        "version": version_of(session.loop_for(annotator), *places),
    }
