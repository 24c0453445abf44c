"""The examples that a tagger trains on and is scored on, under either trainer."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.data.corrections import Correction, matches_in, part_of
from wiser_ext.data.document import Document
from wiser_ext.data.example_file import ExampleFile
from wiser_ext.data.examples import Example, cut_examples
from wiser_ext.data.posterior_dataset import read_posterior_dataset
from wiser_ext.labelling.experiment import Experiment
from wiser_ext.labelling.job import write_labels
from wiser_ext.parallel.pool import Workers
from wiser_ext.pipeline.distillation import write_teachers_labels
from wiser_ext.tagging.labeller import Labeller

logger = logging.getLogger(__name__)

LABELS_FOLDER = "labels"
_DOCUMENTS_AT_ONCE = 1000


class Corpus(NamedTuple):
    """A run's documents: those that its generative step wrote, or else those that its config names."""

    experiment: Experiment
    with_test: bool
    labels_folder: Path | None
    with_votes: bool = False  # Whether the tagger reads them.

    @classmethod
    def of_run(
        cls,
        experiment: Experiment,
        run_folder: Path,
        with_test: bool,
        workers: Workers = Workers(),
        again: bool = False,
    ) -> "Corpus":
        """Runs the generative step if the config calls for it, and an earlier attempt has not."""
        folder = run_folder / LABELS_FOLDER
        if (teacher := experiment.supervision.teacher) is not None:
            if not (folder / "metrics.json").exists():
                write_teachers_labels(experiment, teacher, with_test, folder)
        elif again or not (folder / "metrics.json").exists():
            if not experiment.needs_labelling():
                return cls(experiment, with_test, None)
            metrics = write_labels(experiment, with_test, folder, workers).metrics
            if (score := metrics.get("validation_f1-measure-overall")) is not None:
                logger.info("The label model's own F1 on the validation data is %.4f.", score)
        return cls(experiment, with_test, folder)

    @property
    def splits(self) -> list[str]:
        return list(self.experiment.given_paths(self.with_test))

    def documents(self, split: str) -> Iterator[Document]:
        if self.labels_folder is None:
            return self.experiment.stream(split)
        return read_posterior_dataset(path := self.labels_folder / f"{split}.parquet", str(path))

    def examples(self) -> dict[str, Sequence[Example]]:
        if self.labels_folder is None:
            self.experiment.check_data(self.with_test)
        return {
            split: self._training() if split == "train" else self._scoring(split) for split in self.splits
        }

    def corrected(self, given: Sequence[Correction]) -> list[Example]:
        """An example for each correction. Its votes are those in the corpus, or else those on it alone."""
        corrections, found = {one.key: one for one in given}, dict[str, Document]()
        labeller = (
            Labeller.of_labels(self.labels_folder, True) if self.labels_folder and self.with_votes else None
        )
        for split in [split for split in self.splits if split != "test" and corrections]:
            documents = self.documents(split)
            while group := list(itertools.islice(documents, _DOCUMENTS_AT_ONCE)):
                matches = {
                    m.key: m
                    for m in matches_in([c for c in corrections.values() if c.key not in found], group)
                }
                sources = {match.document: group[match.document] for match in matches.values()}
                # The dataset has the corrections in place of the label model's posterior, which is the input.
                if labeller and sources:
                    sources = dict(zip(sources, labeller.model.label(list(sources.values())), strict=True))
                for key, (number, start, end, spans, _) in matches.items():
                    found[key] = part_of(sources[number], start, end).replace(spans=spans)
        others = [one.document for key, one in corrections.items() if key not in found]
        sentences = [*found.values(), *(labeller.label(others) if labeller and others else others)]
        return [example for one in sentences for example in cut_examples(one, False, False, self.with_votes)]

    def has_votes(self) -> bool:
        return any(document.tag_votes for document in self.documents("train"))

    def _training(self) -> Sequence[Example]:
        may_use_posterior = not self.experiment.supervision.use_gold
        use_posterior = may_use_posterior and any(document.posterior for document in self.documents("train"))
        source, left_out = "posteriors" if use_posterior else "gold", itertools.count()

        def is_usable(document: Document) -> bool:
            if is_missing := (document.posterior if use_posterior else document.spans) is None:
                next(left_out)
            return not is_missing

        examples = self.experiment.reader.examples(
            filter(is_usable, self.documents("train")), use_posterior, self.with_votes
        )
        if not examples:
            raise DataError(
                f"{self.experiment.train_data_path} has nothing to train on: no text with gold, votes or "
                "posteriors. Name rule modules in dataset_reader.rules."
            )
        if count := next(left_out):
            logger.warning("%d training documents have no %s and are left out.", count, source)
        logger.info("Training on the %s of %d sequences.", source, len(examples))
        return examples

    def _scoring(self, split: str) -> Sequence[Example]:
        """From the documents with gold. If none has any, posteriors still give a loss, but no F1."""
        reader = self.experiment.validation_reader
        if examples := reader.examples(
            (d for d in self.documents(split) if d.spans is not None), False, self.with_votes
        ):
            return examples
        examples = reader.examples(
            (d for d in self.documents(split) if d.posterior is not None), True, self.with_votes
        )
        if not examples:
            logger.warning("The %s data has neither gold nor posteriors, so it is not used.", split)
        return ExampleFile(dataclasses.replace(example, spans=None) for example in examples)
