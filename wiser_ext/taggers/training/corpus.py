"""The examples that a tagger trains on and is scored on, under either trainer."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import LOCATED_FILE, Located
from wiser_ext.answers.sentences import AnsweredSentence, Shard, sentences_in
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import read_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.tagger_inputs.examples import Example, cut_examples
from wiser_ext.posteriors.step import MilestoneLabels
from wiser_ext.posteriors.trusted_votes import verdict_of_votes
from wiser_ext.rules.stored import RULES_FILE
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.taggers.inference.base import unanswered_examples
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import METRICS

logger = logging.getLogger(__name__)

_in_groups = partial(by_tokens, tokens=10_000)
TAGGER_RULE = "previous_round"  # The votes of a tagger, when the label model is fitted again.


@dataclass(frozen=True)
class Corpus:
    """A run's documents: those that its generative step wrote, or else those that its config names."""

    experiment: Experiment
    with_test: bool
    labels_folder: Path | None
    with_votes: bool = False  # Whether the tagger reads them.
    at_milestone: MilestoneLabels | None = None  # If they are given, they are the labels to train on.

    @property
    def splits(self) -> list[str]:
        return list(self.experiment.given_paths(self.with_test))

    @cached_property
    def labeller(self) -> Labeller | None:
        """The rules as the archive will hold them."""
        if not self.with_votes or self.labels_folder is None:
            return None
        if not (self.labels_folder / RULES_FILE).exists():
            return None
        return Labeller(self.labels_folder, trust_rules=True, cuda_device=self.experiment.cuda_device)

    def metrics_of_labels(self) -> dict[str, Any]:
        """The scores that the generative step gave its own labels."""
        return {} if self.labels_folder is None else dict(read_json(self.labels_folder / METRICS))

    def documents(self, split: str, folder: Path | None = None) -> Iterator[Document]:
        """A split's documents. If `folder` is given, they have its labels in place of the run's."""
        folder = folder or self.labels_folder
        if folder is None:
            return self.experiment.stream(split)
        return _read(folder / f"{split}.parquet")

    def examples(self) -> dict[str, Sequence[Example]]:
        """Each split's examples."""
        if self.labels_folder is None:
            self.experiment.check_data(self.with_test)
        folder = self.at_milestone.folder if self.at_milestone else None
        return {
            split: self.training(folder) if split == "train" else self._scoring(split)
            for split in self.splits
        }

    def answers_behind_labels(self) -> int:
        """How many of the answers, from the first on, have taught the labels that are trained on."""
        return self.at_milestone.answers if self.at_milestone else len(self.answers.answers)

    @cached_property
    def answers(self) -> Located:
        if self.labels_folder is not None and (self.labels_folder / LOCATED_FILE).exists():
            return Located.load(self.labels_folder / LOCATED_FILE)
        return self.experiment.locate_in(self.documents("train"))

    def answered(self, answers: Located | None = None) -> list[AnsweredSentence]:
        """The sentences of the run's answers, or of others. Their votes are those that tagging would give."""
        answers = answers or self.answers
        if not answers.answers:
            return []
        sentences = sentences_in(answers, [map(self._shard_of, _in_groups(self.documents("train")))])
        # An answer's own tokens are final, since its verdict counts them.
        alone = [
            answered.sentence.replace(splittable=False) for answered in sentences if not answered.letters
        ]
        voted = iter(self._as_in_tagging(alone))
        return [
            answered if answered.letters else dataclasses.replace(answered, sentence=next(voted))
            for answered in sentences
        ]

    def examples_of(self, sentences: Iterable[AnsweredSentence]) -> list[Example]:
        """Gives an example for each sentence. Its loss sums over whatever the answers leave open."""
        return [
            dataclasses.replace(example, verdict=sentence.verdict)
            for sentence in (answered.sentence for answered in sentences)
            for example in cut_examples(sentence, False, False, sentence if self.with_votes else None)
        ]

    def _shard_of(self, documents: list[Document]) -> Shard:
        return [(Letters.of(document), partial(self._one_as_in_tagging, document)) for document in documents]

    def _one_as_in_tagging(self, document: Document) -> Document:
        return self._as_in_tagging([document])[0]

    def marks_entities(self) -> bool:
        return any(
            document.spans or (document.posterior and document.predicted_spans != [])
            for document in self.documents("train")
        )

    def has_votes(self) -> bool:
        return any(document.tag_votes for document in self.documents("train"))

    def training(self, folder: Path | None = None) -> Sequence[Example]:
        """The examples of the training text, with their posteriors if it has any, and else their gold."""
        reader = self.experiment.reader
        use_posterior = not self.experiment.supervision.use_gold and any(
            document.posterior for document in self.documents("train", folder)
        )
        # The tagger must learn from the votes that it will get, not from other rules' or the learner's.
        votes_again = self.labeller and (folder or self.answers or self.labeller.rules.in_training_only)
        without_targets = unlabelled = 0

        def usable() -> Iterator[Example]:
            nonlocal without_targets, unlabelled
            for group in _in_groups(self.documents("train", folder)):
                shown = self._as_in_tagging(group) if votes_again else group
                for document, voted in zip(group, shown, strict=True):
                    if (document.posterior if use_posterior else document.spans) is None:
                        without_targets += 1
                        continue
                    gaps = document.unlabelled_ranges() if use_posterior else []
                    gold = self._gold_in(document)
                    votes = voted if self.with_votes else None
                    for example in cut_examples(document, reader.split_sentences, use_posterior, votes):
                        if _overlaps(example, gaps):
                            unlabelled += 1
                        elif not use_posterior or gold.covers(example.start, example.start + len(example)):
                            yield dataclasses.replace(example, is_gold=True)
                        else:
                            yield example

        examples = reader.limited(usable())
        source = "posteriors" if use_posterior else "gold"
        if not examples:
            raise DataError(
                f"{self.experiment.settings.paths['train']} has nothing to train on: no text with gold, "
                "votes or posteriors. Name rule modules in dataset_reader.rules."
            )
        if without_targets:
            logger.warning("%d training documents have no %s and are left out.", without_targets, source)
        if unlabelled:
            logger.info("%d sequences that no model or person has labelled are left out.", unlabelled)
        logger.info("Training on the %s of %d sequences.", source, len(examples))
        return examples

    def _gold_in(self, document: Document) -> Verdict:
        """The part of a training document whose labels are those of a file of gold."""
        if self.experiment.learns_from_gold and document.spans is not None:
            return Verdict.complete([], len(document.tokens))
        return verdict_of_votes(document, self.experiment.supervision.trusted_rules)

    def _as_in_tagging(self, documents: list[Document]) -> list[Document]:
        """Gives the documents the votes that the archive's rules would cast on them."""
        if self.labeller is None or not documents:
            return documents
        return self.labeller.label(self.without_rule_votes(documents))

    def without_rule_votes(self, documents: list[Document]) -> list[Document]:
        """Takes away the votes that the archive's rules cast again. Stored votes stay."""
        hidden = {*self.labeller.rules.names, TAGGER_RULE} if self.labeller else {TAGGER_RULE}
        return [document.without_votes(hidden) for document in documents]

    def _scoring(self, split: str) -> Sequence[Example]:
        """The examples of documents with gold. If there are none, posteriors still give a loss."""
        reader = self.experiment.validation_reader
        if any(document.spans is not None for document in self.documents(split)):
            return reader.limited(self._unseen(split))
        examples = reader.limited(self._with_posteriors(split))
        if not examples:
            logger.warning("The %s data has neither gold nor posteriors, so it is not used.", split)
        return examples

    def _with_posteriors(self, split: str) -> Iterator[Example]:
        split_sentences = self.experiment.validation_reader.split_sentences
        labelled = (document for document in self.documents(split) if document.posterior is not None)
        for group in _in_groups(labelled):
            for document, voted in zip(group, self._as_in_tagging(group), strict=True):
                votes = voted if self.with_votes else None
                for example in cut_examples(document, split_sentences, True, votes):
                    yield dataclasses.replace(example, spans=None)

    def _unseen(self, split: str) -> Iterator[Example]:
        """Reads the file as `wiser evaluate` does, and leaves out the answers that the tagger trains on."""
        with_gold = (document for document in self.experiment.stream(split) if document.spans is not None)
        for group in _in_groups(with_gold):
            yield from unanswered_examples(
                group, self.experiment.validation_reader, self.labeller, self.answers
            )


def _read(path: Path) -> Iterator[Document]:
    return read_posterior_dataset(path, str(path))


def _overlaps(example: Example, ranges: Iterable[tuple[int, int]]) -> bool:
    return any(start < example.start + len(example) and example.start < end for start, end in ranges)
