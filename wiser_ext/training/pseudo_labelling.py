"""Pseudo-labelling (Lee, 2013): train, tag unlabelled text, keep the confident sequences, and train again."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.core.bounds import Count, Index, Probability
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.data.document import Document
from wiser_ext.data.examples import Example, cut_examples
from wiser_ext.data.readers import read_documents
from wiser_ext.data.readers.source import find_source
from wiser_ext.data.writers import write_documents
from wiser_ext.training.checkpoints import WEIGHTS_FORMAT, copy_weights, load_tensors, save_tensors
from wiser_ext.training.trainer import Job, Trainer

logger = logging.getLogger(__name__)

ROUND_WEIGHTS = "best.safetensors"


@Trainer.register("pseudo_labelling")
@dataclass(kw_only=True)
class PseudoLabellingTrainer(Trainer):
    """Round 0 is ordinary training. Each later one adds the sequences whose tags all pass `threshold`."""

    unlabelled_data_path: str | None = None
    rounds: Index = 3
    threshold: Probability = 0.9
    epochs_per_round: Count | None = None
    max_unlabelled: Count | None = None
    restart: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unlabelled_data_path is not None:
            try:
                find_source(self.unlabelled_data_path)
            except DataError as error:
                raise ConfigError(str(error), "unlabelled_data_path") from None

    def train(self, job: Job) -> dict[str, Any]:
        model, pool = job.tagger.model.to(self.device), self._pool(job)
        first_weights = copy_weights(model) if self.restart else None
        for embedder in model.embedders:
            embedder.precompute(pool)
        results = []
        for number in range(self.rounds + 1):
            folder = job.folder / f"round_{number}"
            if not (folder / "metrics.json").exists():
                pseudo_labelled = self._confident(job, pool) if number else []
                if number:
                    logger.info("Round %d: %d of %d sequences pass.", number, len(pseudo_labelled), len(pool))
                    _write_pseudo_labels(pseudo_labelled, folder / "pseudo_labels.jsonl")
                    if first_weights is not None:
                        model.load_state_dict(first_weights)
                round_job = dataclasses.replace(job, train=_merged(job.train, pseudo_labelled), folder=folder)
                metrics = self._train_round(number, round_job) | {"pseudo_labelled": len(pseudo_labelled)}
                save_tensors(folder / ROUND_WEIGHTS, copy_weights(model), WEIGHTS_FORMAT)
                write_json(folder / "metrics.json", metrics)
            model.load_state_dict(load_tensors(folder / ROUND_WEIGHTS, WEIGHTS_FORMAT)[0])
            results.append(read_json(folder / "metrics.json"))

        scores = [self.score(job, metrics, "best_validation_") for metrics in results]
        best = int(np.argmax(scores)) if job.validation else self.rounds
        logger.info(
            "The final weights are those of round %d, the %s.", best, "best" if job.validation else "last"
        )
        model.load_state_dict(load_tensors(job.folder / f"round_{best}" / ROUND_WEIGHTS, WEIGHTS_FORMAT)[0])
        return results[best] | {"best_round": best}

    def _train_round(self, number: int, job: Job) -> dict[str, Any]:
        if number == 0:
            return super().train(job)
        # A recovered run skips finished rounds, so no round may depend on their random numbers.
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(job.seed + number)
            later = dataclasses.replace(self, num_epochs=self.epochs_per_round or self.num_epochs)
            return Trainer.train(later, dataclasses.replace(job, seed=job.seed + number))

    def _pool(self, job: Job) -> list[Example]:
        """The distinct sequences to tag, without their gold. Dev and gold training sequences are left out."""
        reader, examples = job.tagger.reader, job.train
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

    def _confident(self, job: Job, pool: list[Example]) -> list[Example]:
        kept = []
        for example, prediction in zip(pool, job.tagger.predict_examples(pool), strict=True):
            if prediction.posterior.unary[np.arange(len(example)), prediction.path].min() >= self.threshold:
                kept.append(dataclasses.replace(example, spans=prediction.spans))
        return kept


def _merged(train: Sequence[Example], pseudo_labelled: list[Example]) -> list[Example]:
    """A pseudo-label replaces the rules' posterior for the same sequence."""
    relabelled = {example.inputs for example in pseudo_labelled}
    return [example for example in train if example.inputs not in relabelled] + pseudo_labelled


def _write_pseudo_labels(examples: list[Example], path: Path) -> None:
    numbered = enumerate(examples, start=1)
    write_documents(
        [Document(str(n), example.tokens, predicted_spans=example.spans) for n, example in numbered], path
    )
