"""A tagger trains in two stages: first on the labelled text, and last on people's answers."""

import dataclasses
import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.progress import followed_by
from wiser_ext.documents.parts import key_of
from wiser_ext.documents.tagger_inputs.example_file import ExampleFile
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.taggers.archives.weights import (
    WEIGHTS_FORMAT,
    copy_weights,
    load_tensors,
    restore_weights,
    save_tensors,
)
from wiser_ext.taggers.training.corrections import steps_on_corrections, train_on_corrections
from wiser_ext.taggers.training.estimate import score_on_answers
from wiser_ext.taggers.training.held_out import BeforeLastStage
from wiser_ext.taggers.training.trainer import Job, Trainer

logger = logging.getLogger(__name__)

FIRST_STAGE = "first_stage.safetensors"
_EXAMPLES_TO_COUNT_VOTES_IN = 2000


@dataclass(frozen=True)
class Stages:
    """The examples that each stage trains on, and those that score it."""

    splits: Mapping[str, Sequence[Example]]  # All examples of the text.
    answers: Sequence[Example]
    drawn: Sequence[tuple[AnsweredSentence, Example]]  # The answers to sentences that were drawn at random.
    first: Sequence[Example]
    last: Sequence[Example]

    @classmethod
    def share_out(
        cls,
        splits: Mapping[str, Sequence[Example]],
        answered: Sequence[AnsweredSentence],
        answers: Sequence[Example],
        known: int,
    ) -> "Stages":
        """Random answers wait for the last stage, so that they can score the first.

        Only the first `known` answers have taught its labels. The sentence of a later one stays in it, so
        that it need not be repeated, and has the labels' guess.
        """
        pairs = zip(answered, answers, strict=True)
        drawn = [(sentence, example) for sentence, example in pairs if sentence.is_random]
        first = splits["train"]
        if drawn_keys := {key_of(example.tokens) for sentence, example in drawn if sentence.answer < known}:
            others = ExampleFile(example for example in first if key_of(example.tokens) not in drawn_keys)
            first = others or first
        return cls(splits, answers, drawn, first, last=answers)

    def with_gold_in_last(self) -> "Stages":
        gold = [example for example in self.first if example.is_gold]
        return dataclasses.replace(self, last=[*self.last, *gold])

    def has_few_votes(self) -> bool:
        """Whether the rules find under half of the entities, so that a tagger cannot lean on them."""
        sample = list(itertools.islice(self.first, _EXAMPLES_TO_COUNT_VOTES_IN))
        voted = sum(len(example.voted.predicted_spans or []) for example in sample if example.voted)
        return voted < sum(len(example.spans or []) for example in sample) / 2

    def answers_with_news(self) -> list[Example]:
        """The answers with a word or a type that the training text lacks. Only they add to the vocabulary."""
        if not self.answers:
            return []
        new_words = {word for example in self.answers for word in example.tokens}
        new_types = {label for example in self.answers for label in _types_in(example)}
        for example in self.splits["train"]:
            new_words.difference_update(example.tokens)
            new_types.difference_update(_types_in(example))
            if example.posterior:
                new_types.difference_update(tag[2:] for tag in example.posterior.labels)
        return [
            example
            for example in self.answers
            if new_words.intersection(example.tokens) or new_types.intersection(_types_in(example))
        ]


def _types_in(example: Example) -> list[str]:
    return [span.label for span in example.spans or []]


def train_in_stages(trainer: Trainer, job: Job, stages: Stages, scores_test: bool) -> dict[str, Any]:
    """Leaves the job's tagger with its final weights, and returns the metrics."""
    metrics: dict[str, Any] = {}
    # Without any entity in the text, the first stage would only teach that there are none.
    if not stages.last or any(example.spans for example in stages.splits["train"]):
        with followed_by(steps=steps_on_corrections(len(stages.last))):
            metrics |= first_stage(trainer, job)
        if stages.drawn:
            predictions = dict(job.tagger.predict_examples([example for _, example in stages.drawn]))
            predicted = [(answered, predictions[number]) for number, (answered, _) in enumerate(stages.drawn)]
            metrics |= score_on_answers(predicted)
            before = BeforeLastStage(job, predicted)
            job.tagger.held_out = partial(before.held_out_for, job.tagger)
    if stages.last:
        metrics |= train_on_corrections(trainer, job, stages.last)
    if scores_test and stages.splits.get("test"):
        metrics |= with_prefix("test", job.tagger.score(stages.splits["test"], job.group))
    return metrics


def first_stage(trainer: Trainer, job: Job) -> dict[str, Any]:
    """Trains on the corpus, unless that is done. The weights stay, for when only the last stage changes."""
    model = job.tagger.model
    path = job.folder / FIRST_STAGE
    if path.exists():
        logger.info("The first stage of training is done, and is not repeated.")
        weights, content = load_tensors(path, WEIGHTS_FORMAT)
        restore_weights(model.to(trainer.device), weights)
        return dict(content["metrics"])
    metrics = trainer.train(job)
    job.group.on_primary(lambda: save_tensors(path, copy_weights(model), WEIGHTS_FORMAT, metrics=metrics))
    return metrics
