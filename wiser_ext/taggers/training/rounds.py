"""Training in rounds, each on data that the tagger of the round before helped to label."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.core.config.bounds import Count, Index, Probability
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.progress import followed_by
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.taggers.archives.weights import (
    WEIGHTS_FORMAT,
    copy_weights,
    load_tensors,
    restore_weights,
    save_tensors,
)
from wiser_ext.taggers.training.trainer import Job, Trainer

logger = logging.getLogger(__name__)

ROUND_WEIGHTS = "best.safetensors"

# It takes a round's number and folder, and gives the round's training data with its metrics.
NextData = Callable[[int, Path], tuple[Sequence[Example], dict[str, Any]]]


@dataclass(kw_only=True)
class RoundsTrainer(Trainer):
    """Round 0 is ordinary training. The final weights are those of the best round."""

    rounds: Index = 3
    threshold: Probability = 0.9
    epochs_per_round: Count | None = None
    restart: bool = False

    def train_in_rounds(self, job: Job, next_data: NextData) -> dict[str, Any]:
        model = job.tagger.model.to(self.device)
        first_weights = copy_weights(model) if self.restart else None
        results = []
        for number in range(self.rounds + 1):
            folder = job.folder / f"round_{number}"
            if not (folder / "metrics.json").exists():
                examples, data_metrics = next_data(number, folder)
                if number and first_weights is not None:
                    restore_weights(model, first_weights)
                round_job = dataclasses.replace(job, train=examples, folder=folder)
                with followed_by(epochs=(self.rounds - number) * (self.epochs_per_round or self.num_epochs)):
                    metrics = self._train_round(number, round_job)
                job.group.on_primary(partial(_save_round, folder, model, metrics | data_metrics))
            restore_weights(model, load_tensors(folder / ROUND_WEIGHTS, WEIGHTS_FORMAT)[0])
            results.append(read_json(folder / "metrics.json"))

        scores = [self.score(job, metrics, "best_validation_") for metrics in results]
        best = int(np.argmax(scores)) if job.validation else self.rounds
        logger.info(
            "The final weights are those of round %d, the %s.", best, "best" if job.validation else "last"
        )
        restore_weights(model, load_tensors(job.folder / f"round_{best}" / ROUND_WEIGHTS, WEIGHTS_FORMAT)[0])
        return results[best] | {"best_round": best}

    def _train_round(self, number: int, job: Job) -> dict[str, Any]:
        if number == 0:
            return Trainer.train(self, job)
        # A recovered run skips finished rounds, so no round may depend on their random numbers.
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(job.seed + number)
            later = dataclasses.replace(self, num_epochs=self.epochs_per_round or self.num_epochs)
            return Trainer.train(later, dataclasses.replace(job, seed=job.seed + number))


def _save_round(folder: Path, model: torch.nn.Module, metrics: dict[str, Any]) -> None:
    save_tensors(folder / ROUND_WEIGHTS, copy_weights(model), WEIGHTS_FORMAT)
    write_json(folder / "metrics.json", metrics)


@Trainer.register("relabelling")
@dataclass(kw_only=True)
class RelabellingTrainer(RoundsTrainer):
    """In each later round the tagger votes as one more rule, on spans as probable as `threshold`."""

    rounds: Index = 1
    threshold: Probability = 0.5

    def train(self, job: Job) -> dict[str, Any]:
        relabel = job.relabel
        if relabel is None:
            raise ConfigError(
                "it fits the label model again, so it needs rules or stored votes. "
                "For gold, use 'pseudo_labelling'.",
                "trainer.type",
            )

        def next_data(number: int, folder: Path) -> tuple[Sequence[Example], dict[str, Any]]:
            if number == 0:
                return job.train, {}
            return relabel(job.tagger, self.threshold, folder)

        return self.train_in_rounds(job, next_data)
