"""The examples that a tagger trains on and is scored on, under either trainer."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from wiser_ext.answers.records import Correction, matches_in
from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens, part_of
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.tagger_inputs.examples import Example, cut_examples
from wiser_ext.rules.stored import RULES_FILE
from wiser_ext.taggers.inference.base import examples_to_tag
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.tasks.experiment import Experiment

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

    @property
    def splits(self) -> list[str]:
        return list(self.experiment.given_paths(self.with_test))

    @cached_property
    def labeller(self) -> Labeller | None:
        """The rules as the archive will hold them."""
        if (
            not self.with_votes
            or self.labels_folder is None
            or not (self.labels_folder / RULES_FILE).exists()
        ):
            return None
        return Labeller(self.labels_folder, trust_rules=True, cuda_device=self.experiment.cuda_device)

    def documents(self, split: str, folder: Path | None = None) -> Iterator[Document]:
        """`folder` has other labels of the same text."""
        if (folder := folder or self.labels_folder) is None:
            return self.experiment.stream(split)
        return _read(folder / f"{split}.parquet")

    def examples(self) -> dict[str, Sequence[Example]]:
        if self.labels_folder is None:
            self.experiment.check_data(self.with_test)
        return {split: self.training() if split == "train" else self._scoring(split) for split in self.splits}

    def corrected(self, given: Sequence[Correction]) -> list[Example]:
        """An example for each correction. Its votes are those in the training text, or else its own."""
        corrections, found = {one.key: one for one in given}, dict[str, Document]()
        for group in _in_groups(self.documents("train") if corrections else ()):
            waiting = [one for key, one in corrections.items() if key not in found]
            matches = {match.key: match for match in matches_in(waiting, group)}
            numbers = sorted({match.document for match in matches.values()})
            sources = dict(zip(numbers, self._as_in_tagging([group[i] for i in numbers]), strict=True))
            for key, (number, start, end, spans, _) in matches.items():
                found[key] = part_of(sources[number], start, end).replace(spans=spans)
        others = [one.document for key, one in corrections.items() if key not in found]
        sentences = [*found.values(), *self._as_in_tagging(others)]
        return [
            example
            for sentence in sentences
            for example in cut_examples(sentence, False, False, sentence if self.with_votes else None)
        ]

    def marks_entities(self) -> bool:
        return any(
            document.spans or (document.posterior and document.predicted_spans != [])
            for document in self.documents("train")
        )

    def has_votes(self) -> bool:
        return any(document.tag_votes for document in self.documents("train"))

    def training(self, folder: Path | None = None) -> Sequence[Example]:
        reader, may_use_posterior = self.experiment.reader, not self.experiment.supervision.use_gold
        use_posterior = may_use_posterior and any(
            document.posterior for document in self.documents("train", folder)
        )
        # The tagger must learn from the votes that it will get, not from other rules' or the learner's.
        votes_again = self.labeller and (
            folder or self.experiment.corrections or self.labeller.rules.in_training_only
        )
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
                    trusted = _voted_on(document, self.experiment.supervision.trusted_rules)
                    for example in cut_examples(
                        document, reader.split_sentences, use_posterior, voted if self.with_votes else None
                    ):
                        if _overlaps(example, gaps):
                            unlabelled += 1
                        elif not use_posterior or trusted[example.start : example.start + len(example)].all():
                            yield dataclasses.replace(example, is_gold=True)
                        else:
                            yield example

        examples, source = reader.limited(usable()), "posteriors" if use_posterior else "gold"
        if not examples:
            raise DataError(
                f"{self.experiment.train_data_path} has nothing to train on: no text with gold, votes or "
                "posteriors. Name rule modules in dataset_reader.rules."
            )
        if without_targets:
            logger.warning("%d training documents have no %s and are left out.", without_targets, source)
        if unlabelled:
            logger.info("%d sequences that no model or person has labelled are left out.", unlabelled)
        logger.info("Training on the %s of %d sequences.", source, len(examples))
        return examples

    def _as_in_tagging(self, documents: list[Document]) -> list[Document]:
        if (labeller := self.labeller) is None or not documents:
            return documents
        hidden = {*labeller.rules.names, TAGGER_RULE}
        return labeller.label([document.without_votes(hidden) for document in documents])

    def _scoring(self, split: str) -> Sequence[Example]:
        """From the documents with gold. If none has any, posteriors still give a loss, but no F1."""
        reader = self.experiment.validation_reader
        if any(document.spans is not None for document in self.documents(split)):
            return reader.limited(self._unseen(split))
        examples = reader.limited(
            dataclasses.replace(example, spans=None)
            for group in _in_groups(
                document for document in self.documents(split) if document.posterior is not None
            )
            for document, voted in zip(group, self._as_in_tagging(group), strict=True)
            for example in cut_examples(
                document, reader.split_sentences, True, voted if self.with_votes else None
            )
        )
        if not examples:
            logger.warning("The %s data has neither gold nor posteriors, so it is not used.", split)
        return examples

    def _unseen(self, split: str) -> Iterator[Example]:
        """As `wiser evaluate` reads the file, less the corrected sentences, which the tagger trains on."""
        left_out = 0
        for group in _in_groups(one for one in self.experiment.stream(split) if one.spans is not None):
            group = self.labeller.rules.split(group) if self.labeller else group
            matches = list(matches_in(self.experiment.corrections, group))
            parts = examples_to_tag(group, self.experiment.validation_reader, self.labeller)
            for number, examples in enumerate(parts):
                seen = [(match.start, match.end) for match in matches if match.document == number]
                kept = [example for example in examples if not _overlaps(example, seen)]
                left_out += len(examples) - len(kept)
                yield from kept
        if left_out:
            logger.info(
                "%d sequences of the %s split are corrected, and are left out of its score.", left_out, split
            )


def _read(path: Path) -> Iterator[Document]:
    return read_posterior_dataset(path, str(path))


def _voted_on(document: Document, rules: Sequence[str]) -> np.ndarray:
    """(T,) whether one of these rules votes on each token."""
    found = np.zeros(len(document.tokens), bool)
    for start, end, _ in (span for rule in rules for span in document.tag_votes.get(rule, [])):
        found[start:end] = True
    return found


def _overlaps(example: Example, ranges: Iterable[tuple[int, int]]) -> bool:
    return any(start < example.start + len(example) and example.start < end for start, end in ranges)
