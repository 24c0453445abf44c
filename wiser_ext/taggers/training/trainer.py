"""The training loop."""

import dataclasses
import datetime
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from wiser_ext.core.config.bounds import Count, Weight
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError, WiserError, suggest
from wiser_ext.core.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.core.progress import Duration, with_progress
from wiser_ext.core.storage import write_json
from wiser_ext.documents.encoders.devices import Device, choose_device
from wiser_ext.documents.tagger_inputs.example_file import ExampleFile, lengths_of
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.archives.weights import Weights, copy_weights, restore_weights
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.networks.data_loader import DataLoader
from wiser_ext.taggers.networks.regularizers import name_pattern
from wiser_ext.taggers.training.callbacks import TrainerCallback
from wiser_ext.taggers.training.checkpoints import Checkpointer, History
from wiser_ext.taggers.training.optimizers import Adam, Optimizer
from wiser_ext.taggers.training.schedulers import Constant, LearningRateScheduler, Progress

logger = logging.getLogger(__name__)

_EXAMPLES_AT_ONCE = 10_000


@dataclass(frozen=True)
class Job:
    """What a trainer works on."""

    tagger: Tagger
    train: Sequence[Example]
    validation: Sequence[Example]
    loader: DataLoader
    folder: Path
    seed: int  # Of the order of the batches.
    # It makes new examples and their metrics from a tagger, a threshold and a folder.
    # It is None unless a label model made `train`.
    relabel: Callable[[Tagger, float, Path], tuple[Sequence[Example], dict[str, Any]]] | None = None
    group: ProcessGroup = SINGLE_PROCESS

    def precompute(self, examples: Sequence[Example]) -> None:
        """Fills the embedders' caches for this process's share of the examples."""
        positions = self.group.share(range(len(examples)))
        for first in range(0, len(positions), _EXAMPLES_AT_ONCE):
            part = [examples[position] for position in positions[first : first + _EXAMPLES_AT_ONCE]]
            for embedder in self.tagger.model.embedders:
                embedder.precompute(part)


@dataclass(kw_only=True)
class Trainer(Registrable):
    """Gradient descent with early stopping. It goes on from a checkpoint if the job's folder has one."""

    default_type = "gradient_descent"

    optimizer: Optimizer = field(default_factory=Adam)
    num_epochs: Count = 20
    patience: Count | None = None
    validation_metric: str | list[str] = "-loss"
    cuda_device: Device | None = None
    grad_norm: Weight | bool | None = None
    grad_clipping: Weight | None = None
    num_gradient_accumulation_steps: Count = 1
    use_amp: bool = False
    no_grad: list[str] = field(default_factory=list)
    learning_rate_scheduler: LearningRateScheduler | None = None
    checkpointer: Checkpointer | None = field(default_factory=Checkpointer)
    callbacks: list[TrainerCallback] = field(default_factory=list)
    run_confidence_checks: bool = False  # AllenNLP's own checks. They are not run here.

    def __post_init__(self) -> None:
        self.device = choose_device(self.cuda_device, "cuda_device")
        self._frozen_patterns = [name_pattern(pattern, "no_grad") for pattern in self.no_grad]
        metrics = self.validation_metric
        self.signed_metrics = [metrics] if isinstance(metrics, str) else metrics
        if not self.signed_metrics or any(metric[:1] not in ("+", "-") for metric in self.signed_metrics):
            raise ConfigError(
                "start it with + or -, as in '+f1-measure-overall' or '-loss'.", "validation_metric"
            )

    def input_files(self) -> list[Path]:
        """The files that it reads, beside the job's data."""
        return []

    def check_metrics(self, available: Sequence[str]) -> None:
        for metric in self.signed_metrics:
            if metric[1:] not in available:
                problem = f"the model has no metric '{metric[1:]}'. {suggest(metric[1:], available)}"
                raise ConfigError(problem, "trainer.validation_metric")

    def deciding_metrics(self, job: Job) -> list[str]:
        """The signed metrics that choose the weights. Without gold there is no F1, only a loss."""
        if not job.validation:
            return []
        has_gold = any(example.spans is not None for example in job.validation)
        return self.signed_metrics if has_gold else ["-loss"]

    def score(self, job: Job, metrics: dict[str, Any], prefix: str = "") -> float:
        """One number for a set of validation metrics. Higher is better."""
        signed = self.deciding_metrics(job)
        return sum(metrics.get(prefix + name[1:], 0.0) * (1 if name[0] == "+" else -1) for name in signed)

    def train(self, job: Job) -> dict[str, Any]:
        """Leaves the model with its best weights, and returns the run's metrics."""
        model = job.tagger.model.to(self.device)
        for name, parameter in model.named_parameters():
            if any(pattern.search(name) for pattern in self._frozen_patterns):
                parameter.requires_grad_(False)
        job.precompute(job.train)
        job.precompute(job.validation)
        job.group.broadcast_weights(model)
        in_an_epoch = sum(map(len, job.loader.epoch(lengths_of(job.train), job.seed, 0)))
        for embedder in model.embedders:
            embedder.expect_examples(repeatedly=self.num_epochs * in_an_epoch >= 2 * len(job.train))
        return _Run(self, dataclasses.replace(job, train=_in_tags_of(model.tag_set, job.train))).finish()


Trainer.register("gradient_descent")(Trainer)


def _in_tags_of(tag_set: TagSet, examples: Sequence[Example]) -> Sequence[Example]:
    """Converts the posteriors once, and not in every epoch. Sparse ones would grow too large."""
    return ExampleFile(
        dataclasses.replace(example, posterior=example.posterior.convert(tag_set))
        if type(example.posterior) is Posterior
        else example
        for example in examples
    )


class _Run:
    """One trainer's epochs on one job."""

    def __init__(self, trainer: Trainer, job: Job) -> None:
        self.trainer = trainer
        self.job = job
        self.model = job.tagger.model
        self.optimizer = trainer.optimizer.create(self.model.named_parameters())
        self.base_rates = [settings["lr"] for settings in self.optimizer.param_groups]
        self.uses_amp = trainer.use_amp and trainer.device.type == "cuda"
        self.scaler = torch.amp.GradScaler(enabled=self.uses_amp)
        self.history = History()
        self.best_weights: Weights = {}
        self.signed_metrics = trainer.deciding_metrics(job)
        if job.validation and self.signed_metrics != trainer.signed_metrics:
            logger.info(
                "The validation data has no gold, so epochs are compared by their loss on its posteriors."
            )

    def finish(self) -> dict[str, Any]:
        self._restore()
        while self.history.epochs < self.trainer.num_epochs and not self._is_out_of_patience():
            self._epoch()
            self.job.group.on_primary(self._save)
        restore_weights(self.model, self.best_weights)
        if self.signed_metrics:
            reason = f"the best by {' '.join(self.signed_metrics)} on the validation data"
        else:
            reason = "the last, since there is no validation data to choose by"
        logger.info("The final weights are those of epoch %d: %s.", self.history.best_epoch, reason)
        return self.history.metrics

    def _restore(self) -> None:
        checkpointer = self.trainer.checkpointer
        if checkpointer is None:
            return
        saved = checkpointer.restore(self.job.folder, self.model, self.optimizer, self.scaler)
        if saved is not None:
            self.history, self.best_weights = saved
            logger.info("Going on after epoch %d.", self.history.epochs - 1)

    def _save(self) -> None:
        trainer = self.trainer
        folder = self.job.folder
        write_json(folder / f"metrics_epoch_{self.history.epochs - 1}.json", self.history.metrics)
        for callback in trainer.callbacks:
            callback.on_epoch(folder, self.history.metrics)
        if trainer.checkpointer:
            trainer.checkpointer.save(folder, self.history, self.model, self.optimizer, self.scaler)

    def _is_out_of_patience(self) -> bool:
        patience = self.trainer.patience
        return patience is not None and self.history.epochs - 1 - self.history.best_epoch >= patience

    def _epoch(self) -> None:
        history = self.history
        epoch = history.epochs
        started = time.monotonic()
        training = self._train_epoch(epoch)
        validation = self.job.tagger.score(self.job.validation, self.job.group) if self.job.validation else {}
        score = self.trainer.score(self.job, validation)
        if not validation or score > max(history.scores, default=-math.inf) or not epoch:
            history.best_epoch = epoch
            self.best_weights = copy_weights(self.model)
            history.metrics |= with_prefix("best_validation", validation)
        if validation:
            history.scores.append(score)
        seconds = time.monotonic() - started
        history.epochs += 1
        history.seconds += seconds
        history.metrics |= {
            "best_epoch": history.best_epoch,
            "epoch": epoch,
            "training_duration": str(datetime.timedelta(seconds=history.seconds)),
            **with_prefix("training", training),
            **with_prefix("validation", validation),
        }
        shown = [f"training loss {training['loss']:.3f}"]
        shown += [
            f"validation {name[1:]} {validation.get(name[1:], 0.0):.4f}" for name in self.signed_metrics
        ]
        left = history.seconds / history.epochs * (self.trainer.num_epochs - history.epochs)
        timing = f"{seconds:.0f} s" + (f", at most {Duration(left)} left" if left >= 30 else "")
        logger.info("Epoch %d/%d: %s (%s)", epoch, self.trainer.num_epochs - 1, ", ".join(shown), timing)

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        self.model.train()
        self.model.get_metrics(reset=True)
        group = self.job.group
        group.reseed_each()
        batches = self.job.loader.epoch(lengths_of(self.job.train), self.job.seed, epoch)
        size = self.trainer.num_gradient_accumulation_steps * group.size
        steps = [batches[start : start + size] for start in range(0, len(batches), size)]
        scheduler = self.trainer.learning_rate_scheduler or Constant()
        total_loss = 0.0
        for step, step_batches in enumerate(
            with_progress(steps, f"Epoch {epoch}", (self.trainer.num_epochs - 1 - epoch) * len(steps)),
            start=epoch * len(steps) + 1,
        ):
            progress = Progress(step, self.trainer.num_epochs * len(steps), epoch, self.history.scores)
            for settings, base in zip(self.optimizer.param_groups, self.base_rates, strict=True):
                settings["lr"] = scheduler.rate(base, progress)
            total_loss += self._step(step_batches)
        self.model.pool_metrics(group.gather)
        return self.model.get_metrics(reset=True) | {"loss": sum(group.gather(total_loss)) / len(steps)}

    def _step(self, batches: list[list[int]]) -> float:
        """Makes one update from these batches, and returns their mean loss."""
        trainer = self.trainer
        step_loss = 0.0
        self.optimizer.zero_grad()
        for positions in self.job.group.share(batches):
            with torch.autocast(trainer.device.type, enabled=self.uses_amp):
                batch = self.job.tagger.batch([self.job.train[position] for position in positions])
                loss = self.model(batch).loss
                penalty = self.model.regularization_penalty()
            loss = (loss if penalty is None else loss + penalty) / len(batches)
            if not torch.isfinite(loss):
                raise WiserError(
                    f"The loss became {loss.item()}. Lower trainer.optimizer.lr, or set trainer.grad_norm."
                )
            self.scaler.scale(loss).backward()
            step_loss += loss.item()
        self.job.group.add_gradients(self.model)
        # The scaler starts at its first use, and a process may have had no batch.
        self.scaler.scale(torch.ones((), device=trainer.device))
        self.scaler.unscale_(self.optimizer)
        if trainer.grad_norm and not isinstance(trainer.grad_norm, bool):
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), trainer.grad_norm)
        if trainer.grad_clipping is not None:
            torch.nn.utils.clip_grad_value_(self.model.parameters(), trainer.grad_clipping)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return step_loss
