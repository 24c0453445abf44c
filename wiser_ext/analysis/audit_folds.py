"""Judges labelled sentences with the learner's model, fitted in folds so that none has seen what it judges.

Errors in the labels also mislead the models that learn from them. So a fold's judge may overrule a label
that a first model doubts. That first model has seen neither the label nor the fold.
"""

import itertools
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.analysis.audit import Judged, Suspect, ranked_suspects, rival_changes
from wiser_ext.analysis.audit_strings import with_other_uses
from wiser_ext.core.errors import DataError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.documents.parts import key_of
from wiser_ext.learner.belief import beliefs_from
from wiser_ext.learner.crf import Allowed, Crf, Inputs
from wiser_ext.learner.evidence import MEMORY, Evidence, evidence_of, votes_for
from wiser_ext.learner.memory import Memory
from wiser_ext.learner.vectors import SentenceEncoder

FOLDS = 5
FEWEST_SENTENCES = 2 * FOLDS
LEAST_SCORE = 0.03  # A place with a lower score is not worth a person's look.

_FIRST_EPOCHS, _EPOCHS = 2, 4  # The learner's own 12 would learn the errors by heart.
_FEWEST_STEPS = 150
_TEMPERATURE = 2.9  # Margins make scores larger than the logarithms of probabilities are.
# How sure a first model must be of another tag. People overlook more mentions than they invent.
_TO_OVERRULE_OUTSIDE, _TO_OVERRULE_A_MARK = 0.25, 0.7
# A linear model gains little from more text. The rest is only judged, so that memory has a bound.
_MOST_TOKENS_TO_LEARN = 60_000
_TOKENS_AT_ONCE = 4000

# It is called between small pieces of work. It may wait, or raise to end the work.
Pause = Callable[[], None]


class Judge(NamedTuple):
    """The learner's weights, strings and beliefs. Unlike the learner, it takes no label for certain."""

    crf: Crf
    memory: Memory
    beliefs: Mapping[str, float]

    def inputs(self, evidence: Evidence, is_learned: bool = False) -> Inputs:
        recalled = (known.span for known in self.memory.recall(evidence.sentence, is_counted=is_learned))
        votes = [*votes_for(MEMORY, recalled), *evidence.votes(self.beliefs)]
        return self.crf.inputs([evidence], [votes])

    def judged(self, evidence: Evidence) -> Judged:
        emissions = self.crf.scores(self.inputs(evidence))
        return Judged(
            verdict_on(evidence.sentence),
            emissions / _TEMPERATURE,
            self.crf.allowed_transitions / _TEMPERATURE,
        )


class Folds:
    """Some labelled sentences, each in one fold with its copies."""

    def __init__(
        self, sentences: Sequence[Document], encoder: SentenceEncoder | None, pause: Pause = lambda: None
    ) -> None:
        self._sentences = sentences
        self._encoder = encoder
        self._pause = pause
        keys = [key_of(sentence.tokens).casefold() for sentence in sentences]
        # Only one of a sentence's copies teaches, so that a form letter does not outweigh the rest.
        teaching = dict(zip(keys, range(len(keys)), strict=True))
        shuffled = sorted(teaching, key=lambda key: zlib.crc32(key.encode(errors="replace")))
        types = sorted({span.label for sentence in sentences for span in verdict_on(sentence).spans})
        if len(shuffled) < FEWEST_SENTENCES or not types:
            raise DataError(
                f"An audit needs {FEWEST_SENTENCES} different labelled sentences, and a mention in one. "
                f"There are {len(shuffled)}{'' if types else ', with no mention'}. Label more first."
            )
        fold_of_key = dict(zip(shuffled, itertools.cycle(range(FOLDS)), strict=False))
        self.fold_of = [fold_of_key[key] for key in keys]
        self._originals = [teaching[key] for key in keys]
        self._distinct = [teaching[key] for key in shuffled]
        sizes = itertools.accumulate(len(sentences[number].tokens) for number in self._distinct)
        count = max(sum(size <= _MOST_TOKENS_TO_LEARN for size in sizes), FEWEST_SENTENCES)
        self._learned = dict(self._with_evidence(self._distinct[:count], "Reading the text"))
        evidence = list(self._learned.values())
        self._untrained = Crf.untrained(types, evidence).widened(evidence)
        self.tag_set = self._untrained.tag_set

    def judged(self) -> Iterator[tuple[int, Judged]]:
        """Each sentence's number, with the scores of its fold's judge."""
        judges = self._judges()
        others = [number for number in range(len(self._sentences)) if number not in self._learned]
        for number, evidence in itertools.chain(
            self._learned.items(), self._with_evidence(others, "Judging the rest")
        ):
            self._pause()
            yield number, judges[self.fold_of[number]].judged(evidence)

    def ranked(self, judged: Iterable[tuple[int, Judged]]) -> list[Suspect]:
        """Every place where a change can be imagined, with the likeliest error first."""
        by_number = {number: rival_changes(sentence, self.tag_set) for number, sentence in judged}
        changes = [by_number[number] for number in range(len(self._sentences))]
        weighed = list(with_other_uses(changes, self._sentences, self._originals))
        return ranked_suspects(weighed, len(self.tag_set.entity_types))

    def _judges(self) -> list[Judge]:
        as_given = {
            number: verdict_on(evidence.sentence).allowed_tags(self.tag_set, len(evidence))
            for number, evidence in self._learned.items()
        }
        lessons: list[dict[int, Allowed]] = [{} for _ in range(FOLDS)]  # For each fold's judge.
        for pair in with_progress(list(itertools.combinations(range(FOLDS), 2)), "Fitting first models"):
            outside = {number: tags for number, tags in as_given.items() if self.fold_of[number] not in pair}
            first_model = self._fitted(outside, pair, _FIRST_EPOCHS)
            for fold, other_fold in itertools.permutations(pair):
                for number, evidence in self._learned.items():
                    if self.fold_of[number] == other_fold:
                        self._pause()
                        lessons[fold][number] = _loosened(as_given[number], first_model.judged(evidence))
        return [
            self._fitted(lessons[fold], [fold], _EPOCHS)
            for fold in with_progress(range(FOLDS), "Fitting judges")
        ]

    def _fitted(self, lessons: Mapping[int, Allowed], unseen_folds: Collection[int], epochs: int) -> Judge:
        seen = [
            self._sentences[number] for number in self._distinct if self.fold_of[number] not in unseen_folds
        ]
        judge = Judge(self._untrained.widened([]), Memory.of(seen), beliefs_from(seen))
        examples = []
        for number, allowed in lessons.items():
            self._pause()
            examples.append((judge.inputs(self._learned[number], is_learned=True), allowed))
        random = np.random.default_rng(list(unseen_folds))
        epochs = max(epochs, _FEWEST_STEPS // len(examples))
        order = np.concatenate([random.permutation(len(examples)) for _ in range(epochs)])
        judge.crf.train(_Steps([examples[number] for number in order.tolist()], self._pause))
        return judge

    def _with_evidence(self, numbers: Sequence[int], activity: str) -> Iterator[tuple[int, Evidence]]:
        groups = in_groups(numbers, _TOKENS_AT_ONCE, lambda number: len(self._sentences[number].tokens))
        for group in with_progress(list(groups), activity):
            self._pause()
            evidence = evidence_of([self._sentences[number] for number in group], self._encoder)
            yield from zip(group, evidence, strict=True)


def suspects_among(
    sentences: Sequence[Document], encoder: SentenceEncoder | None, pause: Pause = lambda: None
) -> list[Suspect]:
    """The likeliest errors first. A sentence's labels are its verdict, or else its gold."""
    folds = Folds(sentences, encoder, pause)
    return [suspect for suspect in folds.ranked(folds.judged()) if suspect.score >= LEAST_SCORE]


def _loosened(allowed: Allowed, judged: Judged) -> Allowed:
    """The tags that a sentence's labels allow, and beside them those that a model is sure of."""
    chain = judged.chain()
    probabilities = chain.summed_marginals(chain.transition_ids, 1).unary
    needed = np.where(allowed[:, :1], _TO_OVERRULE_OUTSIDE, _TO_OVERRULE_A_MARK)
    return allowed | (probabilities > needed)


class _Steps(list[tuple[Inputs, Allowed]]):
    """The examples of a fit, with a pause before each."""

    def __init__(self, examples: Sequence[tuple[Inputs, Allowed]], pause: Pause) -> None:
        super().__init__(examples)
        self._pause = pause

    def __iter__(self) -> Iterator[tuple[Inputs, Allowed]]:
        for example in super().__iter__():
            self._pause()
            yield example
