"""Pseudo-labelling (Lee, 2013): train, tag unlabelled text, keep the confident sequences, and train again."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.core.config.bounds import Count
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.readers.source import find_source
from wiser_ext.documents.tagger_inputs.example_file import ExampleFile
from wiser_ext.documents.tagger_inputs.examples import Example, cut_examples
from wiser_ext.documents.writers import write_documents
from wiser_ext.taggers.training.rounds import RoundsTrainer
from wiser_ext.taggers.training.trainer import Job, Trainer

logger = logging.getLogger(__name__)


@Trainer.register("pseudo_labelling")
@dataclass(kw_only=True)
class PseudoLabellingTrainer(RoundsTrainer):
    """Each later round adds the sequences whose tags all pass `threshold`."""

    unlabelled_data_path: str | None = None
    max_unlabelled: Count | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unlabelled_data_path is not None:
            try:
                find_source(self.unlabelled_data_path)
            except DataError as error:
                raise ConfigError(str(error), "unlabelled_data_path") from None

    def input_files(self) -> list[Path]:
        return [] if self.unlabelled_data_path is None else [find_source(self.unlabelled_data_path)]

    def train(self, job: Job) -> dict[str, Any]:
        pool = self._pool(job)
        job.tagger.model.to(self.device)
        job.precompute(pool)

        def next_data(number: int, folder: Path) -> tuple[Sequence[Example], dict[str, Any]]:
            if not number:
                return job.train, {"pseudo_labelled": 0}
            pseudo_labelled = job.group.on_primary(lambda: self._confident(job, pool, folder))
            logger.info("Round %d: %d of %d sequences pass.", number, len(pseudo_labelled), len(pool))
            return _merged(job.train, pseudo_labelled), {"pseudo_labelled": len(pseudo_labelled)}

        return self.train_in_rounds(job, next_data)

    def _pool(self, job: Job) -> list[Example]:
        """The distinct sequences to tag, without their gold. Dev and gold training sequences are left out."""
        reader = job.tagger.reader
        examples = job.train
        if self.unlabelled_data_path is not None:
            documents = read_documents(self.unlabelled_data_path, reader=reader)
            examples = [
                part
                for document in documents
                for part in cut_examples(document, reader.split_sentences, False)
            ]
        taken = {example.inputs for example in job.train if example.posterior is None}
        taken |= {example.inputs for example in job.validation}
        distinct = dict.fromkeys(example.inputs for example in examples if example.inputs not in taken)
        pool = [Example(list(tokens), predicate=predicate) for tokens, predicate in distinct]
        if not pool:
            raise ConfigError(
                "name a file with text that is not labelled already.", "trainer.unlabelled_data_path"
            )
        chosen = np.random.default_rng(job.seed).permutation(len(pool))[: self.max_unlabelled]
        return [pool[position] for position in sorted(chosen)]

    def _confident(self, job: Job, pool: list[Example], folder: Path) -> list[Example]:
        """Tags the pool, and keeps the sequences in which every tag is probable enough."""
        spans = {}
        for position, prediction in job.tagger.predict_examples(pool):
            probabilities = prediction.posterior.unary[np.arange(len(prediction.path)), prediction.path]
            if probabilities.min() >= self.threshold:
                spans[position] = prediction.spans
        kept = [dataclasses.replace(pool[position], spans=spans[position]) for position in sorted(spans)]
        _write_pseudo_labels(kept, folder / "pseudo_labels.jsonl")
        return kept


def _merged(train: Sequence[Example], pseudo_labelled: list[Example]) -> ExampleFile:
    """A pseudo-label replaces the rules' posterior for the same sequence."""
    relabelled = {example.inputs for example in pseudo_labelled}
    others = (example for example in train if example.inputs not in relabelled)
    return ExampleFile(itertools.chain(others, pseudo_labelled))


def _write_pseudo_labels(examples: list[Example], path: Path) -> None:
    documents = [
        Document(str(number), example.tokens, predicted_spans=example.spans)
        for number, example in enumerate(examples, start=1)
    ]
    write_documents(documents, path)
