"""A review as the page sees it. Its spans count the characters of a sentence, so that one may cut a word."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from wiser_ext.analysis.suggestions import Suggestion, suggest_terms
from wiser_ext.answers.records import DISPUTED, NEW_TYPES, SEARCHED, Correction, record_of
from wiser_ext.core.config.sections import language_of
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.parts import key_of
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.learner.score import FEWEST_SENTENCES
from wiser_ext.sequences.spans import OUTSIDE, Span, as_spans, without_overlaps
from wiser_ext.workflows.reviewing.answers import Answers, version_of
from wiser_ext.workflows.reviewing.background import Background
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.quality import contradictions, kinds_of_error, rule_rows
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences
from wiser_ext.workflows.workbench import open_labels

_CONTEXT_TOKENS = 60
_SHOWN = 30
_SUGGESTIONS = 500
_LONGEST_TYPE = 60
_SECONDS_TO_LEARN_EARLIER_ANSWERS = 4


class Session:
    def __init__(self, review: Review, answers: Answers, seed: int) -> None:
        self._review, self._run, self.answers = review, review.run, answers
        self._sentences, self._is_whole = Sentences(review.labels_to_show), review.read_the_rest is None
        self._loop = Loop(self._sentences, review.encoder, seed)
        self._loop.tell(answers.by_key())
        self.background = Background(self._loop, review.device)
        self.background.has_started.wait(_SECONDS_TO_LEARN_EARLIER_ANSWERS if answers.by_key() else 0)

    @property
    def types(self) -> list[str]:
        marked = (span.label for one in self.answers.by_key().values() for span in one.document.spans or [])
        listed = self._review.reader.get("entity_types") or []
        return list(
            dict.fromkeys([*listed, *self.answers.noted("types"), *self._loop.learner().crf.types, *marked])
        )

    def add_type(self, name: str) -> None:
        name = " ".join(name.split())
        if name == OUTSIDE or not re.fullmatch(rf"\w[^{TYPE_SEPARATOR},]{{0,{_LONGEST_TYPE}}}", name):
            raise WiserError("Give the type a short name other than O, with no comma or bar, such as Drug.")
        if same := [other for other in self.types if other.casefold() == name.casefold()]:
            raise WiserError(f"There is a type '{same[0]}' already.")
        self.answers.note("types", [*self.types, name])  # All of them, so that each keeps its key.

    def next(self) -> dict[str, Any] | None:
        self._refresh()
        if (found := self._loop.next(None if self._is_whole else False)) is None:
            return None
        # One from the text's start alone is not drawn at random, and must not count in the score.
        return self._shown(found[0], found[1] if self._is_whole else DISPUTED)

    def sentence(self, sentence_id: str, join: int = 0) -> dict[str, Any]:
        """With `join`, -1 or 1, it takes in the sentence before or after it."""
        self._refresh()
        sentence = given = self._find(sentence_id)
        if join and (other := self._sentences.neighbour(sentence, join)):
            sentence = self._sentences.joined(sentence, other)
        offsets = self._sentences.document(sentence.row).token_offsets
        shift = offsets[given.start][0] - offsets[sentence.start][0]
        return self._shown(sentence, SEARCHED, may_encode=True) | {"shift": shift}

    def answer(
        self, sentence_id: str, spans: list[Span] | None, suggested: list[Span], seen: str | None, chosen: str
    ) -> str | None:
        """Gives the answer's version. Without spans, it is taken back."""
        sentence, record = self._find(sentence_id), None
        if spans is not None:
            notes: dict[str, Any] = {"chosen": chosen}
            if earlier := self.answers.by_key().get(sentence.key):
                notes = {
                    k: v for k, v in earlier.document.metadata.items() if k not in ("simulated", NEW_TYPES)
                }
                suggested = self._in_characters(sentence, earlier, as_spans(notes.get("suggested") or []))
            alone = self._sentences.alone(sentence).replace(tag_votes={}, link_votes={})
            alone = with_cuts(alone, (bound for span in (*spans, *suggested) for bound in span[:2]))
            in_tokens = _in_tokens(alone, spans)
            if len(without_overlaps(in_tokens)) < len(spans) or key_of(alone.tokens) != sentence.key:
                raise WiserError("Spans must lie apart, and start and end at a letter of the sentence.")
            if not {span.label for span in spans} <= set(self.types):
                raise WiserError("A span has a type that the task lacks. Add the type first.")
            if not earlier or "suggested" in notes:
                notes["suggested"] = _in_tokens(alone, suggested)
            record = self._review.with_new_types(record_of(alone, in_tokens, **notes))
        self.answers.save(sentence.key, record, seen)
        self._refresh()
        return version_of(self.answers.by_key().get(sentence.key))

    def skip(self, sentence_id: str | None, is_skipped: bool) -> None:
        """Without an id, it is about all that are skipped."""
        ids = self.answers.noted("skipped") if sentence_id is None else [self._find(sentence_id).id]
        self.answers.note("skipped", ids, is_skipped)

    def progress(self) -> dict[str, Any]:
        corrections = self.answers.by_key()
        located, score = self._sentences.located(corrections.values()), self.background.validation.result
        return {
            "corrected": len(self._loop.answered),
            "elsewhere": len(corrections) - len(located),
            "isWhole": self._is_whole,
            "sentences": len(self._sentences.by_key),
            "skipped": len(self._skipped() - self._loop.answered),
            "history": [sentence.id for sentence in list(located.values())[-1000:]],
            "types": self.types,
            "f1": score and score["overall"]["f1"],
            "problem": self.background.problem,
        }

    def search(self, query: str, first: int) -> dict[str, Any]:
        found = self._sentences.search(query)
        shown = [
            {"id": one.id, "text": text, "matches": matches, "isCorrected": one.key in self._loop.answered}
            for one, text, matches in found[first : first + _SHOWN]
        ]
        return {"count": len(found), "sentences": shown}

    def quality(self) -> dict[str, Any]:
        self._refresh()
        self.background.wake(wants_score=True)
        answers, errors = self._loop.answers, Counter[str]()
        for answer in (one.document for one in self.answers.by_key().values()):
            if isinstance(suggested := answer.metadata.get("suggested"), list):
                errors += kinds_of_error(as_spans(suggested), answer.spans or [])
        in_corpus = [one for one in answers if one.sentence.predicted_spans is not None]
        return {
            "random": sum(one.is_random for one in answers),
            "needed": FEWEST_SENTENCES,
            "isScoring": self.background.is_scoring,
            "score": self.background.validation.result,
            "rules": rule_rows(self._sentences.model, answers),
            "contradictions": contradictions(in_corpus, self._loop.learner().memory),
            "errors": errors,
        }

    def terms(self) -> list[dict[str, Any]]:
        known = {*self.answers.accepted_terms(), *self.answers.noted("rejected_terms")}
        return [asdict(term) for term in self._suggestions if term.text.lower() not in known][:_SHOWN]

    @cached_property
    def _suggestions(self) -> list[Suggestion]:
        labels = open_labels(self._run)
        with on_device(self._review.device):
            return suggest_terms(labels.model, labels.train, _SUGGESTIONS, language_of(self._review.config))

    def _refresh(self) -> None:
        self._loop.tell(self.answers.by_key())
        self._loop.skipped = self._skipped()
        self.background.wake()

    def _skipped(self) -> set[str]:
        found = filter(None, map(self._sentences.with_id, self.answers.noted("skipped")))
        return {key for sentence in found for key in self._sentences.keys_within(sentence)}

    def _find(self, sentence_id: str) -> Sentence:
        if (sentence := self._sentences.with_id(sentence_id)) is None:
            raise WiserError("The corpus no longer has this sentence. Reload the page.")
        return sentence

    def _in_characters(self, sentence: Sentence, answer: Correction, spans: Sequence[Span]) -> list[Span]:
        """For spans of the answer's own tokens."""
        alone, own = self._sentences.alone(sentence), answer.document
        spans = [span for span in spans if 0 <= span.start < span.end <= len(own.tokens)]
        if own.text == alone.text:
            return in_characters(own, spans)
        return in_characters(alone, Correction(own.replace(spans=spans), 0).spans_on(alone.tokens))

    def _shown(self, sentence: Sentence, chosen: str, may_encode: bool = False) -> dict[str, Any]:
        document, alone = self._sentences.document(sentence.row), self._sentences.alone(sentence)
        answer = self.answers.by_key().get(sentence.key)
        before, after = (self._sentences.neighbour(sentence, step) for step in (-1, 1))
        votes = [
            (rule, span) for rule, spans in alone.tag_votes.items() for span in spans if span.label != OUTSIDE
        ]
        votes += [
            (rule, Span(i - 1, i + 1, "")) for rule, links in alone.link_votes.items() for i in links.same
        ]
        return {
            "id": sentence.id,
            "document": document.metadata.get("source", document.id),
            "chosen": answer.document.metadata.get("chosen", chosen) if answer else chosen,
            "text": alone.text,
            "offsets": alone.token_offsets,
            "suggested": in_characters(alone, self._loop.suggested(sentence, may_encode)),
            "answer": answer and self._in_characters(sentence, answer, answer.document.spans or []),
            "version": version_of(answer),
            "votes": [[rule, *alone.character_range(span), span.label] for rule, span in votes],
            "before": before
            and document.text_of(Span(max(before.start, before.end - _CONTEXT_TOKENS), before.end, "")),
            "after": after
            and document.text_of(Span(after.start, min(after.end, after.start + _CONTEXT_TOKENS), "")),
        }


def _in_tokens(sentence: Document, ranges: Sequence[Span]) -> list[Span]:
    """Those that do not start and end with a token are left out."""
    starts, ends = (
        {bounds[side]: i + side for i, bounds in enumerate(sentence.token_offsets)} for side in (0, 1)
    )
    return sorted(
        Span(starts[start], ends[end], label)
        for start, end, label in ranges
        if start in starts and end in ends and start < end
    )
