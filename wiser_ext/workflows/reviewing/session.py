"""A review as the page sees it. Its spans count the characters of a sentence, so that one may cut a word."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from wiser_ext.answers.answer import DISPUTED, SEARCHED, Annotation, annotations_of, new_answer
from wiser_ext.answers.schema import Schema
from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import part_of
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.learner.reasons import MARKED, Reasons, Sources
from wiser_ext.learner.score import FEWEST_SENTENCES
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.workflows.reviewing.background import Background
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.loop import Loop, Question
from wiser_ext.workflows.reviewing.notes import Notes
from wiser_ext.workflows.reviewing.quality import contradictions, kinds_of_error, rule_rows
from wiser_ext.workflows.reviewing.sentences import Sentence, digest_of

_CONTEXT_TOKENS = 60
_SEARCH_RESULTS = 30
_LONGEST_HISTORY = 1000
_SECONDS_TO_LEARN_EARLIER_ANSWERS = 4


class Conflict(Exception):
    """The sentence has been answered elsewhere since the page showed it."""


class Session:
    def __init__(self, review: Review, seed: int) -> None:
        self._review = review
        self._seed = seed
        self._answers = review.answers
        self._notes = Notes(review.answers)
        self._sentences = review.sentences()
        self._is_whole = review.is_whole
        self._start_loop()
        self.background.has_started.wait(_SECONDS_TO_LEARN_EARLIER_ANSWERS if self._loop.answers else 0)

    @property
    def schema(self) -> Schema:
        """It is read for each request, since another tab or `wiser types` may have changed it."""
        return self._review.schema_file.read(self._sentences.model.tag_set.entity_types)

    def change_types(self, change: Callable[[Schema], Schema]) -> None:
        self._review.schema_file.change(change, self._sentences.model.tag_set.entity_types)
        self._refresh()

    def next(self, rechecks_only: bool = False) -> dict[str, Any] | None:
        self._refresh()
        question = (
            self._loop.next_recheck() if rechecks_only else self._loop.next(None if self._is_whole else False)
        )
        if question is None:
            return None
        if not self._is_whole and question.types is None:
            # One from the text's start alone is not drawn at random, and must not count in the score.
            question = question._replace(chosen=DISPUTED)
        return self._shown(question._replace(sentence=self._loop.standing.whole_answer(question.sentence)))

    def sentence(self, sentence_id: str, join: int = 0) -> dict[str, Any]:
        """A `join` of -1 or 1 takes in the sentence before or after. An answer always opens whole."""
        self._refresh()
        sentence = given = self._find(sentence_id)
        if join and (other := self._sentences.neighbour(sentence, join)):
            sentence = self._sentences.part(
                given.row, min(given.start, other.start), max(given.end, other.end)
            )
        sentence = self._loop.standing.whole_answer(sentence)
        offsets = self._sentences.stored_document(sentence.row).token_offsets
        shift = offsets[given.start][0] - offsets[sentence.start][0]
        return self._shown(Question(sentence, SEARCHED), may_encode=True) | {"shift": shift}

    def answer(
        self,
        sentence_id: str,
        spans: Sequence[Span],
        suggested: Sequence[Span],
        seen: str | None,
        chosen: str,
        types: Sequence[str] | None = None,
    ) -> str | None:
        """Saves an answer, and gives the sentence's new version.

        `seen` is the version that the page showed, and `types` are those that it asked about.
        """
        with self._answers.locked():
            sentence = self._unchanged(sentence_id, seen)
            schema = self.schema
            marks = _annotations(spans, schema)
            checked = [
                schema.new_names.get(name, name) for name in (schema.names if types is None else types)
            ]
            if not {mark.type for mark in marks} <= set(schema.names):
                raise WiserError("A span has a type that the task lacks. Add the type first.")
            try:
                answer = new_answer(
                    self._sentences.alone(sentence),
                    marks,
                    {*checked, *(mark.type for mark in marks)} & set(schema.names),
                    self._sentences.place_of(sentence),
                    _annotations(suggested, schema),
                    [earlier.id for earlier in self._loop.standing.answers_on(sentence)],
                    chosen=chosen,
                )
            except ValueError:
                raise WiserError(
                    "Spans must lie apart, and start and end at a letter of the sentence."
                ) from None
            self._answers.add(answer)
        self._refresh()
        return self._version_of(sentence)

    def take_back(self, sentence_id: str, seen: str | None) -> str | None:
        """Undoes the last answer on a sentence, so that it is as it was before. Gives its new version."""
        with self._answers.locked():
            sentence = self._unchanged(sentence_id, seen)
            for last in self._loop.standing.answers_on(sentence)[-1:]:
                self._answers.take_back(last)
        self._refresh()
        return self._version_of(sentence)

    def skip(self, sentence_id: str | None, is_skipped: bool) -> None:
        """Without an id, it is about all that are skipped. A sentence's copies are skipped with it."""
        if sentence_id is None:
            digests = self._notes.listed("skipped")
        else:
            sentence = self._find(sentence_id)
            digests = [digest_of(part.key) for part in {sentence, *self._sentences.within(sentence)}]
        self._notes.note("skipped", sorted(digests), is_skipped)

    def progress(self) -> dict[str, Any]:
        loop = self._loop
        by_people = [answered for answered in loop.answers if not answered.is_gold]
        history = [
            sentence for sentence in map(loop.standing.sentence_of, by_people[-_LONGEST_HISTORY:]) if sentence
        ]
        answered_digests = {digest_of(sentence.key) for sentence in loop.standing.answered}
        score = self.background.validation.result
        schema = self.schema
        return {
            "corrected": len(loop.standing.answered),
            "elsewhere": sum(answered.letters is None for answered in by_people),
            "isWhole": self._is_whole,
            "sentences": len(loop.askable),
            "skipped": len(set(self._notes.listed("skipped")) - answered_digests),
            "rechecks": sum(1 for _ in loop.rechecks()),
            "history": list(map(self._sentences.id_of, history)),
            "types": schema.names,
            "schema": list(map(asdict, schema.types)),
            "renamed": schema.renamed,
            "f1": score and score["overall"]["f1"],
            "problem": self.background.problem,
        }

    def search(self, query: str, first: int) -> dict[str, Any]:
        self._refresh()
        results = self._sentences.search(query)
        shown = [
            {
                "id": self._sentences.id_of(sentence),
                "document": self._sentences.letters[sentence.row].id,
                "text": text,
                "matches": matches,
                "isCorrected": sentence in self._loop.standing.answered,
            }
            for sentence, text, matches in results[first : first + _SEARCH_RESULTS]
        ]
        return {"count": len(results), "sentences": shown}

    def quality(self) -> dict[str, Any]:
        self._refresh()
        self.background.wake(wants_score=True)
        errors = Counter[str]()
        for answer in self._answers.current:
            if answer.suggested is not None:
                errors += kinds_of_error(answer.suggested, answer.spans)
        return {
            "random": sum(answered.is_random for answered in self._loop.answers),
            "needed": FEWEST_SENTENCES,
            "isScoring": self.background.is_scoring,
            "score": self.background.validation.result,
            "rules": rule_rows(self._loop),
            "contradictions": contradictions(self._loop),
            "errors": errors,
        }

    def answered_sentences(self) -> list[Document]:
        """The sentences that answers and gold stand on now, each with its verdict."""
        self._refresh()
        return [answered.sentence for answered in self._loop.answers]

    def _start_loop(self) -> None:
        schema = self.schema
        self._sentences.new_names = schema.new_names
        self._loop = Loop(self._sentences, self._review.encoder, self._seed)
        self._loop.tell(self._answers.current, schema.names)
        self.background = Background(self._loop, self._review.device)

    def _refresh(self) -> None:
        schema = self.schema
        if schema.new_names != self._sentences.new_names:  # All that was learned has the earlier names.
            self.background.stop()
            self._start_loop()
        self._loop.tell(self._answers.current, schema.names)
        self._loop.skipped = _Skipped(self._notes.listed("skipped"))
        self.background.wake()

    def _find(self, sentence_id: str) -> Sentence:
        sentence = self._sentences.with_id(sentence_id)
        if sentence is None:
            raise WiserError("The text no longer has this sentence. Reload the page.")
        return sentence

    def _unchanged(self, sentence_id: str, seen: str | None) -> Sentence:
        self._refresh()
        sentence = self._find(sentence_id)
        if self._version_of(sentence) != seen:
            raise Conflict
        return sentence

    def _version_of(self, sentence: Sentence) -> str | None:
        answers = self._loop.standing.answers_on(sentence)
        return content_key([answer.id for answer in answers])[:16] if answers else None

    def _shown(self, question: Question, may_encode: bool = False) -> dict[str, Any]:
        sentence = question.sentence
        document = self._sentences.stored_document(sentence.row)
        alone = self._sentences.alone(sentence)
        marks = self._loop.standing.marks_on(sentence, alone)
        marked = self._loop.standing.verdict_on(sentence).spans
        learner, evidence = self._loop.learner_and_evidence(sentence, may_encode)
        spans = self._loop.suggested_by(learner, evidence)
        guesses = [span for span in spans if span not in marked]
        suggested = _triples([*marks, *annotations_of(alone, guesses)])
        reasons = self._reasons(sentence, learner, evidence)
        version = self._version_of(sentence)
        before = self._sentences.neighbour(sentence, -1)
        after = self._sentences.neighbour(sentence, 1)
        return {
            "id": self._sentences.id_of(sentence),
            "document": document.metadata.get("source", document.id),
            "chosen": question.chosen,
            "types": question.types,
            "text": alone.text,
            "offsets": alone.token_offsets,
            "suggested": suggested,
            "reasons": [[*mark, _reason_for(mark, spans, alone, reasons)] for mark in suggested],
            "absent": [
                [*alone.character_range(span), span.label, reasons.why_not(span, spans)]
                for span in alone.predicted_spans or []
                if span not in spans
            ],
            "answer": _triples(marks) if version else None,
            "version": version,
            "votes": _votes_in(alone),
            "before": before
            and _text_of(document, max(before.start, before.end - _CONTEXT_TOKENS), before.end),
            "after": after and _text_of(document, after.start, min(after.end, after.start + _CONTEXT_TOKENS)),
        }

    def _reasons(self, sentence: Sentence, learner: Learner, evidence: Evidence) -> Reasons:
        new_names = self._sentences.new_names
        sources = Sources(self._sentences.model, learner, self._loop.fitted.evidence, new_names=new_names)
        as_voted = None
        if new_names:
            as_voted = part_of(self._sentences.stored_document(sentence.row), sentence.start, sentence.end)
        letters = self._sentences.letters[sentence.row]
        claims = self._loop.standing.located.own_claims(letters)
        return Reasons(sources, evidence, claims, letters.bounds[sentence.start : sentence.end + 1], as_voted)


class _Skipped:
    """The keys of the skipped sentences, of which the file has only digests."""

    def __init__(self, digests: Sequence[str]) -> None:
        self._digests = set(digests)

    def __contains__(self, key: object) -> bool:
        return bool(self._digests) and digest_of(str(key)) in self._digests


def _annotations(spans: Sequence[Span], schema: Schema) -> list[Annotation]:
    """A tab may still know a type by its earlier name."""
    return [Annotation(start, end, schema.new_names.get(label, label)) for start, end, label in sorted(spans)]


def _triples(annotations: Sequence[Annotation]) -> list[tuple[int, int, str]]:
    return sorted((annotation.start, annotation.end, annotation.type) for annotation in annotations)


def _reason_for(
    mark: tuple[int, int, str], spans: Sequence[Span], sentence: Document, reasons: Reasons
) -> str:
    """A mark counts characters. If it is a part of a word, no span of whole tokens may stand for it."""
    start, end, label = mark
    for span in spans:
        first, last = sentence.character_range(span)
        if span.label == label and first < end and start < last:
            return reasons.why(span)
    return MARKED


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
