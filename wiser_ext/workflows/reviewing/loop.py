"""The loop of a review: choose a sentence, mark it, and learn from the answer.

The page and the oracle both run it. All slow work is in `step`, which may run in a thread of its own: it
only ever replaces what the other methods read.
"""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wiser_ext.answers.answer import (
    DISPUTED,
    EVERY_USE,
    FINISHED,
    PHRASE,
    RANDOM,
    RARE_TYPE,
    RECHECKED,
    SETTLED,
    SHARED,
    Answer,
)
from wiser_ext.answers.overlay import spans_in_force
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.forecast import sampled_sentences
from wiser_ext.learner.model import LIKELY_ENOUGH, Learner
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.agenda import Agenda, Planned
from wiser_ext.workflows.reviewing.mix import MIXED, ON_A_FEW_WORDS, SENTENCES, next_kind
from wiser_ext.workflows.reviewing.phrases import Phrase, phrase_for, use_for
from wiser_ext.workflows.reviewing.queue import Candidate, best_of, has_words, pools, weighed
from wiser_ext.workflows.reviewing.rechecks import (
    Recheck,
    ranked_rechecks,
    unchecked_details,
    unchecked_types,
    with_details,
)
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences
from wiser_ext.workflows.reviewing.shown_rules import ShownRules
from wiser_ext.workflows.reviewing.standing import Standing
from wiser_ext.workflows.reviewing.structuring import Structuring
from wiser_ext.workflows.reviewing.team import QUESTIONS_PER_SHARED, is_shared, lot_of

# So many tokens are encoded to choose from: at first, for each answer, and at most in memory.
_FIRST_TOKENS, _TOKENS_PER_ANSWER, _MOST_TOKENS = 12_000, 300, 70_000
_TOKENS_PER_PHRASE = 60
_TOKENS_PER_STEP, _RANDOM_AHEAD = 800, 6
_GROWTH = 1.5  # Answers are fitted afresh when they have grown by this factor, and in between only updated.
# After each answer the best candidates are weighed again, and as many of the others in turn.
_REWEIGHED = 40
# Earlier sentences come up again for a new type: so many in a row at first, and then by turns with new ones.
_FIRST_RECHECKS = 5
_WORTH_A_RECHECK = 0.2
_BEST_AHEAD = 3  # So many of the best candidates have the rest of their window encoded.
_MANY_ANSWERS = 100  # After so many, one more hardly moves the belief in a rule, which can wait for `learn`.
_OWN_PART = 4  # One with a name chooses from such a part of a short text, and leaves the rest to colleagues.


class Asker(NamedTuple):
    """The person whom a loop asks next. All its askers share one learner."""

    name: str | None = None
    left_out: Container[str] = ()  # The keys of what they have skipped, and what colleagues have on screen.


class Question(NamedTuple):
    sentence: Sentence
    chosen: str  # How it was chosen.
    types: list[str] | None = None  # Those to look for, if not all.
    details: Sequence[str] = ()  # The attributes and the relation types that a recheck is for.
    phrases: Sequence[Phrase] = ()  # If there are any, only these are asked about.


class _Fitted(NamedTuple):
    learner: Learner
    answers: Sequence[AnsweredSentence]
    evidence: Sequence[Evidence]  # Of each.


class _Rechecks(NamedTuple):
    schema: Schema  # The task's schema and answers, as they were when it was ranked.
    answers: Sequence[AnsweredSentence]
    ranked: list[Recheck]


class Loop:
    def __init__(
        self,
        sentences: Sentences,
        encoder: SentenceEncoder | None,
        seed: int,
        may_ask: Callable[[Sentence], bool] = lambda _: True,
        annotator: str | None = None,
        rules: ShownRules | None = None,
    ) -> None:
        """With `annotator`, it goes through the text in that person's own order.

        `rules` help to suggest inner spans, attributes and relations.
        """
        self.sentences = sentences
        self.encoder = encoder
        self.standing = Standing(sentences)
        self.askable = [sentence for sentence in sentences.all if has_words(sentence) and may_ask(sentence)]
        self.schema = Schema()  # The task's, as `tell` last gave it.
        self.types: Sequence[str] = []
        self.structuring = Structuring(rules)
        self._may_ask = may_ask
        self._window = 1  # So many sentences are asked at once, for the relations between them.
        self.asker = Asker(annotator)
        self.fitted = _Fitted(Learner.untrained(sentences.types), [], [])
        without_gold = (sentence for sentence in self.askable if not self.standing.has_gold(sentence))
        self._to_choose_from, self._at_random = pools(without_gold, seed, annotator)
        self._most_tokens_ahead = sum(map(_length, self._to_choose_from)) // (_OWN_PART if annotator else 1)
        self._shared_ahead: dict[str, list[Sentence]] = {}  # For each person with a name.
        self._unread = in_groups(self._to_choose_from, _TOKENS_PER_STEP, _length)
        self._answered_keys: set[str] = set()
        self._tokens_read = 0
        self._afresh_at = 0
        self._turn = 0
        self._has_just_learned = False
        self._ranked: list[Candidate] = []
        self._rechecks = _Rechecks(self.schema, self.fitted.answers, [])
        self._encoded: dict[Sentence, Evidence] = {}
        self.agenda = Agenda(set(self._to_choose_from).__contains__)
        self.asks_phrases = False  # Until somebody wants them, no time goes into planning them.
        self._planned_for: tuple[_Fitted, int] | None = None  # With the number of tokens that had been read.
        self._was_fitted_afresh = False
        # Those that would be drawn last give phrases too, and are still drawn when their turn comes.
        self._unread_at_random = in_groups(reversed(self._at_random), _TOKENS_PER_STEP, _length)
        self._current: tuple[_Fitted, Sequence[AnsweredSentence], Learner] = (
            self.fitted,
            [],
            self.fitted.learner,
        )

    def __contains__(self, key: object) -> bool:
        """Whether a sentence with these letters is answered, left out, or asked only as a shared one."""
        return key in self._answered_keys or self._is_kept_from_asker(str(key))

    @property
    def answers(self) -> Sequence[AnsweredSentence]:
        return self.standing.sentences

    def tell(self, answers: Sequence[Answer], schema: Schema) -> None:
        """Takes all the answers so far, in order, and the task's schema."""
        earlier = self.standing.located
        self.standing.tell(answers)
        if self.standing.located is not earlier:
            self._answered_keys = {sentence.key for sentence in self.standing.answered}
        if schema != self.schema:
            self.types = schema.names
            self._window = max((relation.window for relation in schema.active_relations), default=1)
            self.schema = schema

    def next(self, at_random: bool | None = None, kind: str = SENTENCES) -> Question | None:
        """By turns a sentence that the learner doubts, a random one, and an earlier one for a new type.

        With another `kind`, it is a question of that kind or the best of all kinds, while there is any.
        One who has a name also gets the sentences that all share, unless `at_random` is given.
        Copies of answered sentences, and those that have gold, come last.
        """
        own = [answer for answer in self._given() if answer.annotator == self.asker.name]
        shared = self._coming_shared()
        recheck = self.next_recheck()
        if recheck and self._is_time_to_recheck(own):
            return recheck
        if at_random is None:
            ways = [answer.notes.get("chosen") for answer in own]
            ways = [way for way in ways if way not in (RECHECKED, SETTLED, PHRASE, RARE_TYPE)]
            if shared and SHARED not in ways[1 - QUESTIONS_PER_SHARED :]:
                return Question(shared[0], SHARED)
            ways = [way for way in ways if way != SHARED]
            at_random = bool(ways) and ways[-1] != RANDOM
        if kind != SENTENCES:
            self.asks_phrases = True
            planned = self._first_planned()
            if kind == MIXED:
                kind = next_kind(own, {name: question.worth for name, question in planned.items()})
            if kind in planned:
                return self._question_for(kind, planned[kind])
            at_random = at_random or kind == RANDOM
        drawn = self._waiting(self._at_random, 1)
        best = best_of(self._ranked, self, self._unlearned_words())
        if best and not (at_random and drawn):
            return Question(best, DISPUTED)
        if drawn:
            return Question(drawn[0], RANDOM)
        if unranked := self._waiting(self._to_choose_from, 1):
            return Question(unranked[0], DISPUTED)
        if shared:
            return Question(shared[0], SHARED)
        return recheck or next((Question(sentence, DISPUTED) for sentence in self.unanswered()), None)

    def in_its_window(self, question: Question) -> Question:
        """A new sentence with its unanswered neighbours, if a relation may reach over several sentences.

        Asking for the pairs between them only where there is a relation would teach that all are related.
        """
        if question.chosen not in (RANDOM, DISPUTED):
            return question
        return question._replace(sentence=self._window_at(question.sentence))

    def next_recheck(self) -> Question | None:
        return next(
            (Question(due.sentence, RECHECKED, due.types, due.details) for due in self.rechecks()), None
        )

    def rechecks(self) -> Iterator[Recheck]:
        """The earlier sentences that lack a check for something, the likeliest to have it first."""
        if self._rechecks.schema is not self.schema:  # It has changed just now, and the person is waiting.
            self._rank_rechecks()
        known = self._rechecks
        name, left_out = self.asker
        rows_in_doubt = self._rows_changed_since(known.answers) | self.standing.rows_with_colleagues
        for due in itertools.chain(known.ranked, self._unranked_rechecks(known)):
            if due.sentence.row in rows_in_doubt:
                verdict = self.standing.verdict_on(due.sentence, name)
                length = _length(due.sentence)
                lacks_types = verdict.covers(0, length) and not verdict.covers(0, length, due.types)
                details = unchecked_details(verdict, length, self.schema)
                due = due._replace(types=due.types if lacks_types else [], details=details)
            if (due.types or due.details) and due.sentence.key not in left_out:
                yield due
        for sentence in sorted(self.standing.hidden & self.standing.answered_by(name)):
            types = self.standing.types_unchecked_by(name, sentence, self.types)
            details = []
            if self.schema.has_structure:
                verdict = self.standing.verdict_on(sentence, name)
                details = unchecked_details(verdict, _length(sentence), self.schema)
            if (types or details) and sentence.key not in left_out:
                yield Recheck(sentence, types, _WORTH_A_RECHECK, details)

    def unanswered(self) -> Iterator[Sentence]:
        """Those that nobody has answered, and then the shared ones that only colleagues have."""
        answered = self.standing.answered
        for sentence in self.askable:
            if sentence not in answered and sentence.key not in self.asker.left_out:
                yield sentence
        yield from filter(answered.__contains__, self._waiting_shared())

    def unanswered_evidence(self) -> list[Evidence]:
        """That of the sentences which were encoded to choose from."""
        encoded = self._encoded.copy()  # The thread that learns may be adding to it.
        return [evidence for sentence, evidence in encoded.items() if sentence.key not in self._answered_keys]

    def suggested(self, sentence: Sentence, may_encode: bool = False) -> Document:
        """The sentence with predictions by all that has been learned."""
        learner, evidence = self.learner_and_evidence(sentence, may_encode)
        return self.with_structure(sentence, evidence, self.suggested_by(learner, evidence))

    def with_structure(
        self, sentence: Sentence, evidence: Evidence, scored: Mapping[Span, float]
    ) -> Document:
        """The sentence with these spans, and with the inner spans, attributes and relations to suggest."""
        spans = sorted(scored)
        suggested = evidence.sentence.replace(
            predicted_spans=spans, predicted_confidences=list(map(scored.__getitem__, spans))
        )
        if not self.schema.has_structure:
            return suggested
        starts = [part.start - sentence.start for part in self.sentences.within(sentence)]
        suggested = suggested.replace(sentence_starts=starts).without_breaks_in(spans)
        has_vectors = evidence.vectors is not None or self.encoder is None
        return self.structuring.added_to(Evidence(suggested, evidence.vectors), self.schema, has_vectors)

    def alone(self, sentence: Sentence) -> Document:
        """One that was encoded ahead has its labels already, so the label model need not run."""
        evidence = self._encoded.get(sentence)
        return self.sentences.alone(sentence) if evidence is None else evidence.sentence

    def learner_and_evidence(self, sentence: Sentence, may_encode: bool = False) -> tuple[Learner, Evidence]:
        """A sentence that is not encoded yet gets only the rules and the memory."""
        learner = self.learner()
        evidence = self._encoded.get(sentence) or self._learned_evidence(sentence) or self._joined(sentence)
        if evidence is None:
            encoder = self.encoder if may_encode and self.encoder and self.encoder.is_loaded else None
            (evidence,) = evidence_of([self.sentences.alone(sentence)], encoder)
            if self.encoder and not encoder:
                learner = dataclasses.replace(learner, crf=Learner.untrained(learner.crf.types).crf)
        verdict = self.standing.verdict_on(sentence, self.asker.name)
        if verdict != (evidence.sentence.verdict or verdict.cut(0, 0)):
            evidence = Evidence(evidence.sentence.replace(verdict=verdict), evidence.vectors)
        return learner, evidence

    @staticmethod
    def suggested_by(learner: Learner, evidence: Evidence) -> dict[Span, float]:
        """The chain's spans that are worth showing, and the marked ones, each with its confidence."""
        verdict = evidence.sentence.verdict or Verdict()
        recalled = {known.span[:2]: known for known in learner.memory.recall(evidence.sentence)}
        chain = learner.offering_every_string().chain([evidence], obeys_answers=True)
        unary, pairs, path = learner.infer_spans(chain)
        decoded = Decoded(learner.tag_set, path, chain.offsets)
        shown = {}
        for span, confidence in zip(decoded.spans()[0], decoded.probabilities(unary, pairs)[0], strict=True):
            if (known := recalled.get(span[:2])) and known.is_undisputed:
                shown[known.span] = 1.0  # The weights may not have caught up with its type.
            elif (
                confidence >= LIKELY_ENOUGH
                or span in (evidence.sentence.predicted_spans or [])
                or any(span.start <= start < span.end for start, _ in recalled)
            ):
                shown[span] = confidence
        spans, confidences, _ = spans_in_force(verdict, list(shown), list(shown.values()))
        return dict(zip(spans, confidences, strict=True))

    def learner(self) -> Learner:
        """It remembers the strings of every answer, also of those that its weights have yet to learn."""
        fitted = self.fitted
        answers = self.answers
        if self._current[0] is not fitted:
            self._current = fitted, fitted.answers, fitted.learner
        _, known, learner = self._current
        if known is not answers:
            sentences = [answered.sentence for answered in answers]
            if len(known) < _MANY_ANSWERS or answers[: len(known)] != known:
                learner = fitted.learner.remembering(sentences)
            else:
                memory = learner.memory.extended(sentences[: len(known)], sentences[len(known) :])
                learner = dataclasses.replace(learner.with_types(sorted(memory.types)), memory=memory)
            self._current = fitted, answers, learner
        return learner

    @cached_property
    def sample(self) -> list[Evidence]:
        """The sentences on which the learner says how sure it is. It is slow the first time."""
        places = [self.sentences.part(*place) for place in sampled_sentences(self.sentences.training_letters)]
        return evidence_of(self.sentences.all_alone(places), self.encoder)

    @property
    def is_ready(self) -> bool:
        """Whether every answer is learned, and the next random and shared sentences are encoded."""
        return (
            self.fitted.answers is self.answers
            and self._are_encoded(self._coming(_RANDOM_AHEAD // 2))
            and not self.structuring.is_behind(self.fitted.evidence, self.schema)
        )

    @property
    def has_to_unlearn(self) -> bool:
        """Whether the weights still hold an answer that was taken back or changed."""
        return not _nothing_is_withdrawn(self.fitted.answers, self.answers)

    def step(self, plans_early: bool = True) -> bool:
        """Does the most urgent piece of work, if there is any."""
        is_plan_stale = self._planned_for is None or self._planned_for[0] is not self.fitted
        # A team can answer faster than the learner learns, which must not leave it with nothing to ask.
        is_urgent = len(self._shared_ahead) > 1 and self._has_just_learned
        self._has_just_learned = self.fitted.answers is not self.answers and not is_urgent
        if self._has_just_learned:
            self.learn()
        elif not self._are_encoded(self._coming(_RANDOM_AHEAD // 2)):
            self._encode(self._coming(_RANDOM_AHEAD))
        elif self.structuring.is_behind(self.fitted.evidence, self.schema):
            self.structuring.fit(self.fitted.evidence, self.schema)
        elif plans_early and is_plan_stale and self._is_plan_behind:
            self._plan()
        elif self._wants_more() and (group := next(self._unread, None)):
            self._tokens_read += sum(map(_length, group))
            group = [sentence for sentence in group if sentence.key not in self._answered_keys]
            self._rank(list(map(Candidate, group, self._encode(group))), self._ranked)
        elif self._wants_more_phrases() and (group := next(self._unread_at_random, None)):
            self._tokens_read += sum(map(_length, group))
            self._encode(group)
        elif self._is_plan_behind:
            self._plan()
        else:
            return is_urgent
        return True

    def catch_up(self) -> None:
        """Does all the work that there is. Nobody waits for a question, so it plans only at the end."""
        while self.step(plans_early=False):
            pass

    def evidence_of_answers(self, answers: Sequence[AnsweredSentence] | None = None) -> list[Evidence]:
        """That of each answered sentence. Those that are not learned yet are encoded."""
        answers = self.answers if answers is None else answers
        _, learned, learned_evidence = self.fitted
        by_answer = dict(zip(learned, learned_evidence, strict=True))
        new = [answered for answered in answers if answered not in by_answer]
        by_answer.update(
            zip(new, evidence_of([answered.sentence for answered in new], self.encoder), strict=True)
        )
        return [by_answer[answered] for answered in answers]

    def learn(self) -> None:
        answers = self.answers
        learner, earlier, earlier_evidence = self.fitted
        evidence = self.evidence_of_answers(answers)
        learned = set(earlier_evidence)
        new = [known for known in evidence if known not in learned]
        ranked = [
            candidate for candidate in self._ranked if candidate.sentence.key not in self._answered_keys
        ]
        if _nothing_is_withdrawn(earlier, answers) and len(answers) < self._afresh_at:
            if new:
                learner = learner.updated([known for known in evidence if known in learned] + new, len(new))
            turns = max(len(ranked) // _REWEIGHED, 1)
            self._turn = (self._turn + 1) % turns
            due = {*range(_REWEIGHED), *range(self._turn, len(ranked), turns)}
        else:
            learner = Learner.fit(evidence, self.sentences.types)
            self._was_fitted_afresh = True
            self._afresh_at = int(_GROWTH * len(answers)) + 1
            due = set(range(len(ranked)))
        self.fitted = _Fitted(learner, answers, evidence)
        self._rank_rechecks()
        if any(answer.notes.get("chosen") in ON_A_FEW_WORDS for answer in self._given()[-1:]):
            due = set()  # The agenda is choosing, so this ranking can wait for a sentence's answer.
        self._rank(
            [candidate for position, candidate in enumerate(ranked) if position in due],
            [candidate for position, candidate in enumerate(ranked) if position not in due],
        )

    @property
    def _is_plan_behind(self) -> bool:
        """A phrase's answer would say nothing of inner spans, attributes or relations, so those get none."""
        if not self.asks_phrases or self.schema.has_structure or not self.fitted.learner.memory.types:
            return False
        fitted, tokens_read = self._planned_for or (None, 0)
        return fitted is not self.fitted or tokens_read != self._tokens_read

    def _plan(self) -> None:
        fitted = self.fitted
        with_answers = dict(zip(map(self.standing.sentence_of, fitted.answers), fitted.evidence, strict=True))
        open_sentences = {
            sentence: with_answers.get(sentence, evidence)
            for sentence, evidence in self._encoded.items()
            if sentence.key not in self._answered_keys
        }
        learner = fitted.learner.with_types(self.types)
        self.agenda.plan(open_sentences, fitted.evidence, learner, self._was_fitted_afresh)
        self._was_fitted_afresh = False
        self._planned_for = fitted, self._tokens_read

    def _first_planned(self) -> dict[str, Planned]:
        """The best question of each kind that the asker may still be asked."""
        if self.schema.has_structure:
            return {}
        first = (
            (kind, next(filter(self._is_open, questions), None))
            for kind, questions in self.agenda.by_kind.items()
        )
        return {kind: question for kind, question in first if question}

    def _is_open(self, question: Planned) -> bool:
        """Whether its first doubt is still unanswered, and the asker has not skipped its sentence."""
        sentence, doubt = question.doubts[0]
        if is_shared(sentence.key) and self.standing.has_colleagues_of(None):
            return False  # Not even from one without a name, whose marks all the others would be shown.
        words = self.sentences.part(sentence.row, sentence.start + doubt.start, sentence.start + doubt.end)
        return bool(words.key) and sentence.key not in self and not self.standing.all_claims_on(words)

    def _question_for(self, kind: str, planned: Planned) -> Question:
        sentence, doubt = planned.doubts[0]
        if kind == DISPUTED:
            return Question(sentence, kind)
        if kind == EVERY_USE:
            still_open = (use for use in planned.doubts if self._is_open(planned._replace(doubts=[use])))
            guesses = ((place, doubt.readings[0].span) for place, doubt in still_open)
            uses = [use_for(span, place, self.sentences) for place, span in guesses if span]
            return Question(sentence, kind, phrases=uses)
        learner, evidence = self.learner_and_evidence(sentence)
        suggested = list(self.suggested_by(learner, evidence))
        verdict = evidence.sentence.verdict or Verdict()
        return Question(
            sentence, kind, phrases=[phrase_for(doubt, sentence, suggested, verdict, self.sentences)]
        )

    def _is_kept_from_asker(self, key: str) -> bool:
        name, left_out = self.asker
        return key in left_out or (name is not None and is_shared(key))

    def _given(self) -> Sequence[Answer]:
        return self.standing.located.answers

    def _is_time_to_recheck(self, own: Sequence[Answer]) -> bool:
        due = next(self.rechecks())
        wanted = {*due.types, *due.details}
        done = sum(
            _is_recheck(answer) and not wanted.isdisjoint(_checked_in(answer)) for answer in self._given()
        )
        if done < _FIRST_RECHECKS:
            return True
        return due.chance >= _WORTH_A_RECHECK and not any(map(_is_recheck, own[-1:]))

    @cached_property
    def _shared(self) -> list[Sentence]:
        pooled = [*self._to_choose_from, *self._at_random]
        shared = [sentence for sentence in pooled if is_shared(sentence.key)]
        return sorted(shared, key=lambda sentence: lot_of(sentence.key))

    def _waiting_shared(self) -> Iterator[Sentence]:
        """What was answered only without a name has been learned from, and is no longer shared."""
        name, left_out = self.asker
        if name is None:
            return
        standing = self.standing
        for sentence in self._shared:
            is_open = sentence in standing.hidden or sentence not in standing.answered
            if is_open and sentence not in standing.answered_by(name) and sentence.key not in left_out:
                yield sentence

    def _coming_shared(self) -> list[Sentence]:
        """It also has them encoded in time."""
        coming = list(itertools.islice(self._waiting_shared(), 2))
        if self.asker.name is not None:
            self._shared_ahead = self._shared_ahead | {self.asker.name: coming}
        return coming

    def _coming(self, random_count: int) -> list[Sentence]:
        """The sentences that will be asked whatever the learner thinks of them."""
        shared = self._shared_ahead
        at_random = self._waiting(self._at_random, random_count + len(shared))
        if self._window > 1:
            best = self._waiting((candidate.sentence for candidate in self._ranked), _BEST_AHEAD)
            windows = map(self._window_at, [*at_random, *best])
            at_random = [part for window in windows for part in self.sentences.within(window)]
        return list(dict.fromkeys(itertools.chain(at_random, *shared.values())))

    def _window_at(self, sentence: Sentence) -> Sentence:
        """It takes in the sentences after this one, or else those before."""
        window = sentence
        room = self._window - 1
        for step in (1, -1):
            while room and (other := self.sentences.neighbour(window, step)):
                start = min(window.start, other.start)
                wider = self.sentences.part(window.row, start, max(window.end, other.end))
                is_taken = other in self.standing.answered or self._is_kept_from_asker(other.key)
                if is_taken or not self._may_ask(wider):
                    break
                window = wider
                room -= 1
        return window

    def _joined(self, passage: Sentence) -> Evidence | None:
        """That of several sentences, if each was encoded ahead."""
        parts = self.sentences.within(passage) if self._window > 1 else []
        encoded = [self._encoded.get(part) for part in parts]
        vectors = [evidence.vectors for evidence in encoded if evidence and evidence.vectors is not None]
        if not parts or len(vectors) < len(parts):
            return None
        return Evidence(self.sentences.alone(passage), np.concatenate(vectors))

    def _are_encoded(self, sentences: Iterable[Sentence]) -> bool:
        return all(sentence in self._encoded for sentence in sentences)

    def _rows_changed_since(self, earlier: Sequence[AnsweredSentence]) -> set[int]:
        changed = () if earlier is self.answers else set(earlier).symmetric_difference(self.answers)
        return {self.sentences.row_of[answered.letters] for answered in changed if answered.letters}

    def _unranked_rechecks(self, known: _Rechecks) -> Iterator[Recheck]:
        """Those among the answers that the learner has yet to learn."""
        if known.answers is self.answers:
            return
        learned = set(known.answers)
        listed = {due.sentence for due in known.ranked}
        for answered in self.answers:
            if answered in learned:
                continue
            types = unchecked_types(answered.sentence, self.types)
            length = len(answered.sentence.tokens)
            if types or unchecked_details(verdict_on(answered.sentence), length, self.schema):
                sentence = self.standing.sentence_of(answered)
                if sentence is not None and sentence not in listed:
                    yield Recheck(sentence, types, 0.0)

    def _rank_rechecks(self) -> None:
        fitted = self.fitted
        schema = self.schema
        places = map(self.standing.sentence_of, fitted.answers)
        answered = [
            (sentence, evidence)
            for sentence, evidence in zip(places, fitted.evidence, strict=True)
            if sentence is not None
        ]
        ranked = ranked_rechecks(answered, fitted.learner, schema.names)
        if schema.has_structure:
            ranked = with_details(ranked, answered, schema)
        self._rechecks = _Rechecks(schema, fitted.answers, ranked)

    def _learned_evidence(self, sentence: Sentence) -> Evidence | None:
        _, answers, evidence = self.fitted
        letters = self.sentences.letters[sentence.row]
        for answered, known in zip(answers, evidence, strict=True):
            if answered.letters is letters and (answered.start, len(known)) == (
                sentence.start,
                _length(sentence),
            ):
                return known
        return None

    def _unlearned_words(self) -> set[str]:
        learned = set(self.fitted.answers)
        return {
            word for answered in self.answers if answered not in learned for word in answered.sentence.tokens
        }

    def _due_tokens(self) -> int:
        # Answers that were given by the hundred have used up none of the sentences to choose from.
        ways = Counter(answer.notes.get("chosen") for answer in self._given())
        phrases = ways[PHRASE] + ways[RARE_TYPE]
        sentences = ways.total() - phrases - ways[FINISHED] - ways[EVERY_USE]
        return _FIRST_TOKENS + _TOKENS_PER_ANSWER * sentences + _TOKENS_PER_PHRASE * phrases

    def _wants_more(self) -> bool:
        is_due = self._tokens_read < min(self._due_tokens(), self._most_tokens_ahead)
        return is_due or all(candidate.sentence.key in self for candidate in self._ranked)

    def _wants_more_phrases(self) -> bool:
        is_alone = self.asker.name is None  # In a team, the rest of the text is for colleagues.
        return self.asks_phrases and is_alone and self._tokens_read < min(self._due_tokens(), _MOST_TOKENS)

    def _waiting(self, pool: Iterable[Sentence], count: int) -> list[Sentence]:
        return list(itertools.islice((sentence for sentence in pool if sentence.key not in self), count))

    def _encode(self, sentences: Sequence[Sentence]) -> list[Evidence]:
        new = [sentence for sentence in sentences if sentence not in self._encoded]
        self._encoded.update(zip(new, evidence_of(self.sentences.all_alone(new), self.encoder), strict=True))
        return [self._encoded[sentence] for sentence in sentences]

    def _rank(self, due: Sequence[Candidate], others: Collection[Candidate]) -> None:
        learner, answers, _ = self.fitted
        ranked = [*weighed(due, learner, [answered.sentence for answered in answers]), *others]
        ranked.sort(key=lambda candidate: -candidate.worth)
        sizes = itertools.accumulate(len(candidate.evidence) for candidate in ranked)
        kept = 1 + sum(size <= _MOST_TOKENS for size in sizes)
        for candidate in ranked[kept:]:
            self._encoded.pop(candidate.sentence, None)
        self._ranked = ranked[:kept]


def _length(sentence: Sentence) -> int:
    return sentence.end - sentence.start


def _is_recheck(answer: Answer) -> bool:
    return answer.notes.get("chosen") == RECHECKED


def _checked_in(answer: Answer) -> set[str]:
    """The types, attributes and relation types that it has checked."""
    attributes = (name for annotation in answer.annotations for name in annotation.attributes)
    return {*(answer.types or ()), *attributes, *(answer.relation_types or ())}


def _nothing_is_withdrawn(earlier: Sequence[AnsweredSentence], answers: Sequence[AnsweredSentence]) -> bool:
    """Whether all that was learned still holds. An answer may since have been checked for more types."""
    current = set(answers)
    by_place = {(answered.letters, answered.start): answered for answered in answers if answered.letters}
    for answered in earlier:
        if answered not in current:
            later = by_place.get((answered.letters, answered.start)) if answered.letters else None
            verdict = answered.sentence.verdict
            if later is None or verdict is None:
                return False
            said_again = [span for span in verdict_on(later.sentence).spans if verdict.overrules(span)]
            if said_again != list(verdict.spans):
                return False
    return True
