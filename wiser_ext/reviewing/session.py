"""A folder's sentences as the review page sees them. It speaks in token positions, never in characters."""

import bisect
import hashlib
import itertools
import logging
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

from wiser_ext.analysis.suggestions import Suggestion, suggest_terms
from wiser_ext.config.sections import language_of
from wiser_ext.core.errors import WiserError
from wiser_ext.corrections.records import RANDOM, SEARCHED, record_of
from wiser_ext.documents.document import Document
from wiser_ext.encoders.devices import on_device
from wiser_ext.label_models import Votes
from wiser_ext.reviewing.answers import Answers
from wiser_ext.reviewing.files import Review
from wiser_ext.reviewing.quality import FEWEST_SENTENCES, kinds_of_error, quality
from wiser_ext.reviewing.queue import Sentence, pools, sentences_of
from wiser_ext.reviewing.ranking import doubts_by, doubts_of
from wiser_ext.runs.experiment import device_in
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.spans import OUTSIDE, Span, as_spans, without_overlaps
from wiser_ext.workflows.workbench import open_labels

logger = logging.getLogger(__name__)

_DISPUTED_AHEAD = 100
_CONTEXT_TOKENS = 60
_SHOWN = 30
_SUGGESTIONS = 500


class Session:
    def __init__(self, review: Review, answers: Answers, seed: int) -> None:
        self._review, self.answers, self._labels = review, answers, open_labels(review.run)
        self.types = self._labels.model.tag_set.entity_types
        self._sentences = sentences_of(self._labels.train)
        self._keys = {_id_of(key): key for key in self._sentences}
        self._uncorrected: dict[int, Document] = {}
        self._disputed: list[Sentence] = []
        self._ranking, self._at_random = pools(self._sentences, self._doubts, {*answers.by_key()}, seed)
        self._ranker = threading.Thread(target=self._rank, daemon=True)
        self._ranker.start()
        self._ranker.join(3)  # A tagger takes longer. Random sentences come until it is done.

    def next(self) -> dict[str, Any] | None:
        """A disputed sentence or a random one, whichever kind has been answered less often."""
        answered = self.answers.by_key()
        done, kinds = (
            answered.keys(),
            Counter(one.document.metadata.get("chosen") for one in answered.values()),
        )
        skipped = self.answers.noted("skipped")

        def waiting(queue: list[Sentence]) -> Iterator[Sentence]:
            return (one for one in queue if (key := one.key) not in done and _id_of(key) not in skipped)

        if not list(itertools.islice(waiting(self._disputed), 10, 11)) and not self._ranker.is_alive():
            self._ranker = threading.Thread(target=self._rank, daemon=True)
            self._ranker.start()
        if not any(waiting(self._at_random)) and not any(waiting(self._disputed)):
            self._ranker.join()
        queues = [self._disputed, self._at_random][:: 1 if 2 * kinds[RANDOM] >= kinds.total() else -1]
        sentence = next(itertools.chain(*map(waiting, queues)), None)
        return sentence and self._shown(sentence)

    def sentence(self, sentence_id: str) -> dict[str, Any]:
        return self._shown(self._find(sentence_id)._replace(chosen=SEARCHED))

    def answer(
        self, sentence_id: str, spans: list[Span] | None, seen: list[Span] | None, chosen: str
    ) -> None:
        document, start, end, _ = sentence = self._find(sentence_id)
        record = None
        if spans is not None:
            is_valid = all(
                0 <= first < last <= end - start and label in self.types for first, last, label in spans
            )
            if not is_valid or len(without_overlaps(spans)) < len(spans):
                raise WiserError(
                    "Spans must lie within the sentence, apart, and have one of the task's types."
                )
            earlier = self.answers.by_key().get(sentence.key)
            notes = (
                earlier.document.metadata
                if earlier
                else {"chosen": chosen, "suggested": sentence.alone().predicted_spans}
            )
            notes = {key: value for key, value in notes.items() if key != "simulated"}
            record = record_of(document, start, end, spans, **notes)
        self.answers.save(sentence.key, document.tokens[start:end], record, seen)

    def skip(self, sentence_id: str, is_skipped: bool) -> None:
        self._find(sentence_id)
        self.answers.note("skipped", sentence_id, is_skipped)

    def progress(self) -> dict[str, Any]:
        answered = self.answers.by_key()
        history = [_id_of(key) for key in answered if key in self._sentences]
        return {"corrected": len(answered), "sentences": len(self._sentences), "history": history[-1000:]}

    def search(self, query: str) -> list[dict[str, Any]]:
        wanted, answered = "".join(query.casefold().split()), self.answers.by_key()
        found = (key for key in self._sentences if wanted and wanted in key.casefold())
        return [
            {"id": _id_of(key), "text": self._sentences[key].alone().text, "isCorrected": key in answered}
            for key in itertools.islice(found, _SHOWN)
        ]

    def quality(self) -> dict[str, Any]:
        drawn, errors = [], Counter[str]()
        for key, correction in self.answers.by_key().items():
            notes = correction.document.metadata
            if isinstance(notes.get("suggested"), list):
                errors += kinds_of_error(as_spans(notes["suggested"]), correction.document.spans or [])
            if notes.get("chosen") == RANDOM and (sentence := self._sentences.get(key)):
                alone = sentence._replace(document=self._as_the_rules_see(sentence.document)).alone()
                drawn.append(alone.replace(spans=correction.spans_on(alone.tokens)))
        return {"random": len(drawn), "needed": FEWEST_SENTENCES, "rows": quality(drawn), "errors": errors}

    def terms(self) -> list[dict[str, Any]]:
        known = self.answers.accepted_terms() | self.answers.noted("rejected_terms")
        return [asdict(term) for term in self._suggestions if term.text.lower() not in known][:_SHOWN]

    @cached_property
    def _suggestions(self) -> list[Suggestion]:
        with on_device(device_in(self._review.run.config)):
            return suggest_terms(
                self._labels.model, self._labels.train, _SUGGESTIONS, language_of(self._review.run.config)
            )

    @cached_property
    def _doubts_of_folder(self) -> Any:
        try:
            return doubts_of(self._review, self._labels)
        except WiserError as error:
            logger.warning("The tagger does not help to choose sentences: %s", error)
            return doubts_by(None)

    def _doubts(self, sentences: Any) -> Any:
        return self._doubts_of_folder(sentences)

    def _rank(self) -> None:
        for sentence in itertools.islice(self._ranking, _DISPUTED_AHEAD):
            self._disputed.append(sentence)

    def _as_the_rules_see(self, document: Document) -> Document:
        """The dataset has corrections in place of the label model's spans, and those would be perfect."""
        if id(document) not in self._uncorrected:
            model = self._labels.model
            votes = model.counted(Votes.from_documents([document], self.types))
            (spans,) = Decoded(model.tag_set, model.best_path(votes), votes.offsets).spans()
            self._uncorrected[id(document)] = document.replace(predicted_spans=spans)
        return self._uncorrected[id(document)]

    def _find(self, sentence_id: str) -> Sentence:
        if sentence_id not in self._keys:
            raise WiserError("The corpus no longer has this sentence. Reload the page.")
        return self._sentences[self._keys[sentence_id]]

    def _shown(self, sentence: Sentence) -> dict[str, Any]:
        document, start, end, chosen = sentence
        alone, answer = sentence.alone(), self.answers.by_key().get(sentence.key)
        next_starts = [*(first for first, _ in alone.token_offsets[1:]), len(alone.text)]
        bounds = [*document.sentence_starts, len(document.tokens)]
        place = bisect.bisect_left(bounds, start)
        before = Span(max(bounds[max(place - 1, 0)], start - _CONTEXT_TOKENS), start, "")
        after = Span(end, min(bounds[min(place + 2, len(bounds) - 1)], end + _CONTEXT_TOKENS), "")
        return {
            "id": _id_of(sentence.key),
            "document": document.id,
            "chosen": answer.document.metadata.get("chosen", chosen) if answer else chosen,
            "tokens": alone.tokens,
            "gaps": [
                alone.text[last:first]
                for (_, last), first in zip(alone.token_offsets, next_starts, strict=True)
            ],
            "suggested": alone.predicted_spans,
            "answer": answer and answer.spans_on(alone.tokens),
            "votes": [
                *(
                    [rule, *span]
                    for rule, spans in alone.tag_votes.items()
                    for span in spans
                    if span.label != OUTSIDE
                ),
                *([rule, i - 1, i + 1, None] for rule, links in alone.link_votes.items() for i in links.same),
            ],
            "before": document.text_of(before) if before.start < before.end else "",
            "after": document.text_of(after) if after.start < after.end else "",
        }


def _id_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]
