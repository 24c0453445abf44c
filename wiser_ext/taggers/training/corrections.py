"""The last stage of training, on corrected sentences."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import Any

import torch

from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.taggers.networks.data_loader import BucketSampler, DataLoader
from wiser_ext.taggers.training.scaling import Batches, gold_batch_size
from wiser_ext.taggers.training.schedulers import Progress, SlantedTriangular
from wiser_ext.taggers.training.trainer import Job, Trainer

logger = logging.getLogger(__name__)

_RATE = 0.5  # The learning rate, as a share of the first stage's.
# Few sentences are gone through more often: so many in all, within these passes.
_SENTENCES_TO_SEE = 700
_FEWEST_PASSES = 3
_MOST_PASSES = 6


def train_on_corrections(trainer: Trainer, job: Job, corrected: Sequence[Example]) -> dict[str, Any]:
    """Trains the last stage. No validation data chooses its epoch, since answers may come from there."""
    logger.info("Training on %d corrected sentences.", len(corrected))
    epochs, batches = _schedule_for(len(corrected))
    settings = {field.name: getattr(trainer, field.name) for field in dataclasses.fields(Trainer)}
    settings |= {
        "num_epochs": epochs,
        "learning_rate_scheduler": _Slower(),
        "num_gradient_accumulation_steps": 1,
        "patience": None,
        "checkpointer": None,
        "callbacks": [],
    }
    loader = DataLoader(batch_sampler=BucketSampler(batches.size), batches_per_epoch=batches.per_epoch)
    job.tagger.model.start_corrections()
    torch.manual_seed(job.seed)  # So that it ends alike, whether or not the first stage has just run.
    folder = job.folder / "corrections"
    last_job = dataclasses.replace(job, train=corrected, validation=[], loader=loader, folder=folder)
    Trainer(**settings).train(last_job)
    scores = job.tagger.score(job.validation, job.group) if job.validation else {}
    return {"corrections": len(corrected)} | with_prefix("best_validation", scores)


def steps_on_corrections(sentences: int) -> int:
    """How many steps the last stage takes."""
    if not sentences:
        return 0
    epochs, batches = _schedule_for(sentences)
    return epochs * batches.per_epoch


def _schedule_for(sentences: int) -> tuple[int, Batches]:
    """The epochs and their batches. Only a part of the last pass may be needed."""
    passes = min(max(_SENTENCES_TO_SEE / sentences, _FEWEST_PASSES), _MOST_PASSES)
    epochs = math.ceil(passes)
    size = gold_batch_size(sentences)
    return epochs, Batches(size, math.ceil(passes / epochs * math.ceil(sentences / size)))


class _Slower(SlantedTriangular):
    def rate(self, base: float, progress: Progress) -> float:
        return super().rate(_RATE * base, progress)
