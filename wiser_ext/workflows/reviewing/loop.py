"""The loop of a review: choose a sentence, mark it, and learn from the answer.

The page and the oracle both run it. All slow work is in `step`, which may run in a thread of its own: it
only ever replaces what the other methods read.
"""

import dataclasses
import itertools
import operator
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.answers.records import DISPUTED, RANDOM, Correction
from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.model import Learner
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.base import tagged_by
from wiser_ext.workflows.reviewing.queue import ONE_RANDOM_IN, Candidate, best_of, pools, weighed
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

# So many tokens are encoded to choose from: at first, for each answer, and at most in memory.
_FIRST_TOKENS, _TOKENS_PER_ANSWER, _MOST_TOKENS = 8000, 300, 70_000
_TOKENS_PER_STEP, _RANDOM_AHEAD = 800, 6
_GROWTH = 1.5  # Answers are fitted afresh when they have grown by this factor, and in between only updated.
# After each answer the best candidates are weighed again, and as many of the others in turn.
_REWEIGHED = 40
_SURE_ENOUGH = 0.3  # A less likely span would more often have to be removed than it saves marking.


class Answer(NamedTuple):
    key: str
    sentence: Document  # With the answer as gold.
    is_random: bool


class _Fitted(NamedTuple):
    learner: Learner
    answers: Sequence[Answer]
    evidence: Sequence[Evidence]  # Of each.


class Loop:
    def __init__(
        self,
        sentences: Sentences,
        encoder: SentenceEncoder | None,
        seed: int,
        among: Container[str] | None = None,
    ) -> None:
        """With `among`, it asks only about the sentences with these keys."""
        self.sentences, self.encoder = sentences, encoder
        asked = (one for one in sentences.by_key.values() if among is None or one.key in among)
        self._to_choose_from, self._at_random = pools(asked, seed)
        self._unread = in_groups(self._to_choose_from, _TOKENS_PER_STEP, lambda one: one.end - one.start)
        self._tokens_read = self._afresh_at = self._turn = 0
        self._types = sentences.model.tag_set.entity_types
        self.answers: Sequence[Answer] = []
        self.fitted = _Fitted(Learner.untrained(self._types), self.answers, [])
        self.answered: set[str] = set()  # The keys of the corpus's sentences that they cover.
        self.skipped: Container[str] = ()
        self._ranked: list[Candidate] = []
        self._encoded: dict[str, Evidence] = {}
        self._told: Mapping[str, Correction] = {}
        self._current: tuple[_Fitted, Sequence[Answer], Learner] = (self.fitted, [], self.fitted.learner)

    def __contains__(self, key: object) -> bool:
        """Whether the sentence is not to be asked about."""
        return key in self.answered or key in self.skipped

    def tell(self, corrections: Mapping[str, Correction]) -> None:
        """Of all answers so far, in order."""
        if corrections is self._told:
            return
        located, earlier = (
            self.sentences.located(corrections.values()),
            {one.key: one for one in self.answers},
        )
        answers = []
        for key, correction in corrections.items():
            known = earlier.get(key)
            if known is None or self._told[key] is not correction:
                sentence = correction.without_votes()
                if key in located:
                    sentence = known.sentence if known else self.sentences.alone(located[key])
                    sentence = sentence.replace(spans=correction.spans_on(sentence.tokens))
                is_random = key in located and correction.is_random
                known = known if known and known.sentence == sentence else Answer(key, sentence, is_random)
            answers.append(known)
        self.answered = {key for one in located.values() for key in self.sentences.keys_within(one)}
        self.answers, self._told = answers, corrections

    def next(self, at_random: bool | None = None) -> tuple[Sentence, str] | None:
        """A sentence that the learner doubts, or by turns a random one, with which of the two it is."""
        learned = {one.key for one in self.fitted.answers}
        unlearned = {word for one in self.answers if one.key not in learned for word in one.sentence.tokens}
        if at_random is None:
            at_random = bool(self.answers) and not any(
                one.is_random for one in self.answers[1 - ONE_RANDOM_IN :]
            )
        drawn = self._waiting(self._at_random, 1)
        if (best := best_of(self._ranked, self, unlearned)) and not (at_random and drawn):
            return best, DISPUTED
        if drawn:
            return drawn[0], RANDOM
        return next(((one, DISPUTED) for one in self._waiting(self._to_choose_from, 1)), None)

    def count_waiting(self) -> int:
        return sum(one.key not in self for one in (*self._to_choose_from, *self._at_random))

    def suggested(self, sentence: Sentence, may_encode: bool = False) -> list[Span]:
        """By all that has been learned. A sentence that is not encoded yet gets the rules and the memory."""
        learner = self.learner()
        if (evidence := self._encoded.get(sentence.key)) is None:
            encoder = self.encoder if may_encode and self.encoder and self.encoder.is_loaded else None
            (evidence,) = evidence_of([self.sentences.alone(sentence)], encoder)
            if self.encoder and not encoder:
                learner = dataclasses.replace(learner, crf=Learner.untrained(learner.crf.types).crf)
        recalled = {one.span[:2]: one for one in learner.memory.recall(evidence.sentence)}
        found = tagged_by(learner.chain([evidence]), learner.tag_set)[0]
        shown = []
        for span, confidence in zip(found.spans, found.confidences, strict=True):
            if (known := recalled.get(span[:2])) and known.is_undisputed:
                shown.append(known.span)  # The weights may not have caught up with its type.
            elif (
                confidence >= _SURE_ENOUGH
                or span in (evidence.sentence.predicted_spans or [])
                or any(span.start <= start < span.end for start, _ in recalled)
            ):
                shown.append(span)
        return shown

    def learner(self) -> Learner:
        """It remembers the strings of every answer, also of those that its weights have yet to learn."""
        fitted, answers = self.fitted, self.answers
        if self._current[0] is not fitted or self._current[1] is not answers:
            sentences = [one.sentence for one in answers]
            learner = fitted.learner if fitted.answers is answers else fitted.learner.remembering(sentences)
            self._current = fitted, answers, learner
        return self._current[2]

    @property
    def is_ready(self) -> bool:
        """Whether every answer is learned, and the next random sentences are encoded."""
        coming = self._waiting(self._at_random, _RANDOM_AHEAD // 2)
        return self.fitted.answers is self.answers and all(one.key in self._encoded for one in coming)

    def step(self) -> bool:
        """Does the most urgent piece of work, if there is any."""
        if self.fitted.answers is not self.answers:
            self.learn()
        elif not self.is_ready:
            self._encode(self._waiting(self._at_random, _RANDOM_AHEAD))
        elif self._wants_more() and (group := next(self._unread, None)):
            self._tokens_read += sum(one.end - one.start for one in group)
            group = [one for one in group if one.key not in self.answered]
            self._rank(list(map(Candidate, group, self._encode(group))), self._ranked)
        else:
            return False
        return True

    def catch_up(self) -> None:
        while self.step():
            pass

    def _wants_more(self) -> bool:
        is_due = self._tokens_read < _FIRST_TOKENS + _TOKENS_PER_ANSWER * len(self.answers)
        return is_due or all(one.sentence.key in self for one in self._ranked)

    def _waiting(self, pool: Iterable[Sentence], count: int) -> list[Sentence]:
        return list(itertools.islice((one for one in pool if one.key not in self), count))

    def _encode(self, sentences: Sequence[Sentence]) -> list[Evidence]:
        new = [one for one in sentences if one.key not in self._encoded]
        found = evidence_of(list(map(self.sentences.alone, new)), self.encoder)
        self._encoded.update(zip((one.key for one in new), found, strict=True))
        return [self._encoded[one.key] for one in sentences]

    def learn(self) -> None:
        answers, (learner, earlier, evidence) = self.answers, self.fitted
        known = {id(one): own for one, own in zip(earlier, evidence, strict=True)}
        new = [one for one in answers if id(one) not in known]
        known |= zip(map(id, new), evidence_of([one.sentence for one in new], self.encoder), strict=True)
        evidence = [known[id(one)] for one in answers]
        only_grew = len(earlier) + len(new) == len(answers) and all(map(operator.is_, earlier, answers))
        ranked = [one for one in self._ranked if one.sentence.key not in self.answered]
        if only_grew and len(answers) < self._afresh_at:
            self.fitted = _Fitted(learner.updated(evidence, len(new)) if new else learner, answers, evidence)
            self._turn = (self._turn + 1) % max(len(ranked) // _REWEIGHED, 1)
            due = {*range(_REWEIGHED), *range(self._turn, len(ranked), max(len(ranked) // _REWEIGHED, 1))}
        else:
            self.fitted = _Fitted(Learner.fit(evidence, self._types), answers, evidence)
            self._afresh_at, due = int(_GROWTH * len(answers)) + 1, set(range(len(ranked)))
        self._rank(*([one for i, one in enumerate(ranked) if (i in due) == side] for side in (True, False)))

    def _rank(self, due: Sequence[Candidate], others: Collection[Candidate]) -> None:
        learner, answers, _ = self.fitted
        ranked = [*weighed(due, learner, [one.sentence for one in answers]), *others]
        ranked.sort(key=lambda one: -one.worth)
        sizes = itertools.accumulate(len(one.evidence) for one in ranked)
        kept = 1 + sum(size <= _MOST_TOKENS for size in sizes)
        for one in ranked[kept:]:
            self._encoded.pop(one.sentence.key, None)
        self._ranked = ranked[:kept]
