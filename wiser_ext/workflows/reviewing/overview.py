"""What the page tells of a review as a whole: the progress, search results, and the quality of the labels."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from wiser_ext.learner.forecast import gain_of
from wiser_ext.learner.score import FEWEST_SENTENCES
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.mix import seconds_of
from wiser_ext.workflows.reviewing.notes import SKIPPED, kind_for
from wiser_ext.workflows.reviewing.quality import contradictions, kinds_of_error, rule_rows
from wiser_ext.workflows.reviewing.sentences import Sentence, digest_of
from wiser_ext.workflows.reviewing.session import Session

_SEARCH_RESULTS = 30
_LONGEST_HISTORY = 1000


def progress(session: Session, annotator: str | None) -> dict[str, Any]:
    loop = session.loop_for(annotator)
    standing = loop.standing
    skipped = set(session.notes.listed(kind_for(SKIPPED, annotator)))
    if skipped:
        skipped -= {digest_of(sentence.key) for sentence in standing.answered if _is_done(loop, sentence)}
    score = session.background.validation.result
    schema = loop.schema
    phrases = standing.phrases_by_annotator()
    return {
        "corrected": len(standing.answered),
        "own": len(standing.answered_by(annotator)),
        "phrases": len(set().union(*phrases.values())),
        "ownPhrases": len(phrases.get(annotator, ())),
        "hasColleagues": standing.has_colleagues_of(annotator),
        "elsewhere": standing.lost_count,
        "isWhole": session.is_whole,
        "sentences": len(loop.askable),
        "skipped": len(skipped),
        "rechecks": sum(1 for _ in loop.rechecks()),
        "history": standing.history_of(annotator, with_phrases=not schema.has_structure)[-_LONGEST_HISTORY:],
        "types": schema.names,
        "schema": list(map(asdict, schema.types)),
        "renamed": schema.renamed,
        "relations": list(map(asdict, schema.active_relations)),
        "isNested": schema.is_nested,
        "renamedDetails": {
            "attributes": schema.renamed_attributes,
            "choices": schema.renamed_choices,
            "relations": schema.renamed_relations,
        },
        "f1": score and score["overall"]["f1"],
        "gain": _gain_of_ten_minutes(session, loop),
        "problem": session.background.problem or loop.structuring.problem,
    }


def search(session: Session, annotator: str | None, query: str, first: int) -> dict[str, Any]:
    loop = session.loop_for(annotator)
    sentences = session.sentences
    results = sentences.search(query)
    shown = [
        {
            "id": sentences.id_of(sentence),
            "document": sentences.letters[sentence.row].id,
            "text": text,
            "matches": matches,
            "isCorrected": _is_done(loop, sentence),
        }
        for sentence, text, matches in results[first : first + _SEARCH_RESULTS]
    ]
    return {"count": len(results), "sentences": shown}


def quality(session: Session, annotator: str | None) -> dict[str, Any]:
    """It comes from what the learner has, and so from no answer in the share."""
    loop = session.loop_for(annotator)
    session.background.wake(wants_score=True)
    errors = Counter[str]()
    for answer in session.answers.current:
        if answer.suggested is not None and answer.annotator == annotator:
            errors += kinds_of_error(answer.suggested, answer.spans)
    return {
        "random": sum(answered.is_random for answered in loop.answers),
        "needed": FEWEST_SENTENCES,
        "isScoring": session.background.is_scoring,
        "score": session.background.validation.result,
        "structure": session.background.structure_scores,
        "rules": rule_rows(loop),
        "contradictions": contradictions(loop),
        "errors": errors,
    }


def _gain_of_ten_minutes(session: Session, loop: Loop) -> float | None:
    score = session.background.validation.result
    interval = score and score["overall"]["f1"]
    minutes = sum(map(seconds_of, session.answers.current)) / 60 if interval else 0
    if not interval or not minutes or any(answered.is_gold for answered in loop.answers[:1]):
        return None  # Nobody knows how long the gold took.
    return gain_of(10, minutes, interval[0], loop.fitted.learner)


def _is_done(loop: Loop, sentence: Sentence) -> bool:
    """Whether it needs no answer from the loop's asker."""
    standing = loop.standing
    return sentence in (
        standing.answered_by(loop.asker.name) if sentence in standing.hidden else standing.answered
    )
