"""A sentence as the page shows it. Its spans count characters, so that one may cut a word."""

from collections.abc import Sequence
from typing import Any

from wiser_ext.answers.answer import Answer
from wiser_ext.answers.in_force import GOLD
from wiser_ext.core.cache import content_key
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.documents.parts import part_of
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.learner.reasons import MARKED, Reasons, Sources
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.workflows.reviewing.answered_document import is_by
from wiser_ext.workflows.reviewing.loop import Loop, Question
from wiser_ext.workflows.reviewing.marking import for_page, with_guesses
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

_CONTEXT_TOKENS = 60
_BY_NESTING = "Suggested from your answers that have spans inside spans."


def version_of(loop: Loop, *passages: Sentence) -> str | None:
    """It stands for the asker's own answers on the passages. No colleague can change it."""
    name = loop.asker.name
    return version_by([answer for passage in passages for answer in loop.standing.answers_on(passage, name)])


def version_by(answers: Sequence[Answer]) -> str | None:
    return content_key([answer.id for answer in answers])[:16] if answers else None


def shown(loop: Loop, question: Question, may_encode: bool = False) -> dict[str, Any]:
    """For the loop's asker."""
    sentence = question.sentence
    alone = loop.alone(sentence)
    annotator = loop.asker.name
    marks = loop.standing.marks_by(loop.standing.claims_on(sentence, annotator), sentence, alone)
    learner, evidence = loop.learner_and_evidence(sentence, may_encode)
    scored = loop.suggested_by(learner, evidence)
    spans = list(scored)
    suggested = with_guesses(marks, loop.with_structure(sentence, evidence, scored))
    reasons = _reasons(loop, sentence, learner, evidence)
    version = version_of(loop, sentence)
    # An answer on a string alone leaves its sentence in the queue.
    is_answered = not loop.standing.answered_by(annotator).isdisjoint(loop.sentences.within(sentence))
    return context_of(loop.sentences, sentence) | {
        "id": loop.sentences.id_of(sentence),
        "chosen": question.chosen,
        "types": question.types,
        "details": question.details,
        "text": alone.text,
        "offsets": alone.token_offsets,
        "suggested": for_page(suggested, loop.schema),
        "reasons": [
            [*mark, _reason_for(mark, spans, alone, reasons, is_marked=mark in marks.spans)]
            for mark in suggested.spans
        ],
        "absent": [
            [*alone.character_range(span), span.label, reasons.why_not(span, spans)]
            for span in alone.predicted_spans or []
            if span not in spans and Span(*alone.extent_of(span)) not in suggested.spans
        ],
        "answer": for_page(marks, loop.schema) if is_answered else None,
        "version": version,
        "colleagues": colleagues_on(loop, sentence),
        "votes": _votes_in(alone),
    }


def context_of(sentences: Sentences, sentence: Sentence) -> dict[str, Any]:
    """Its document's name, and the text next to it."""
    document = sentences.unlabelled_document(sentence.row)
    before = sentences.neighbour(sentence, -1)
    after = sentences.neighbour(sentence, 1)
    return {
        "document": document.metadata.get("source", document.id),
        "before": before and _text_of(document, max(before.start, before.end - _CONTEXT_TOKENS), before.end),
        "after": after and _text_of(document, after.start, min(after.end, after.start + _CONTEXT_TOKENS)),
    }


def _reasons(loop: Loop, sentence: Sentence, learner: Learner, evidence: Evidence) -> Reasons:
    new_names = loop.sentences.new_names
    sources = Sources(loop.sentences.model, learner, loop.fitted.evidence, new_names=new_names)
    as_voted = None
    if new_names:
        as_voted = part_of(loop.sentences.stored_document(sentence.row), sentence.start, sentence.end)
    letters = loop.sentences.letters[sentence.row]
    claims = loop.standing.claims_on(sentence, loop.asker.name)
    return Reasons(sources, evidence, claims, letters.bounds[sentence.start : sentence.end + 1], as_voted)


def colleagues_on(loop: Loop, sentence: Sentence) -> dict[str, list[str]]:
    """Who else has answered it, and who has settled it. In the share, that is told only after answering."""
    annotator = loop.asker.name
    claims = loop.standing.claims_on(sentence, annotator)
    if version_of(loop, sentence):
        claims = loop.standing.all_claims_on(sentence)
    others = [claim for claim in claims if claim.answer != GOLD and not is_by(claim, annotator)]
    return {
        "answered": sorted({claim.annotator or "" for claim in others if not claim.is_settled}),
        "settled": sorted({claim.annotator or "" for claim in claims if claim.is_settled}),
    }


def _reason_for(
    mark: Span, spans: Sequence[Span], sentence: Document, reasons: Reasons, is_marked: bool
) -> str:
    """A mark counts characters. If it is a part of a word, no span of whole tokens may stand for it."""
    span = Span(*tokens_touching(sentence.token_offsets, mark.start, mark.end), mark.label)
    if span in spans:
        return reasons.why(span)
    return MARKED if is_marked else _BY_NESTING


def _text_of(document: Document, start: int, end: int) -> str:
    return document.text_of(Span(start, end, ""))


def _votes_in(sentence: Document) -> list[list[Any]]:
    """Each rule's votes for an entity or a link, in characters. A link has no type."""
    votes = [
        (rule, span) for rule, spans in sentence.tag_votes.items() for span in spans if span.label != OUTSIDE
    ]
    votes += [
        (rule, Span(i - 1, i + 1, "")) for rule, links in sentence.link_votes.items() for i in links.same
    ]
    return [[rule, *sentence.character_range(span), span.label] for rule, span in votes]
