"""`wiser train`: from a config to an archive."""

import logging
import random
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.config.loading import Overrides, load_config
from wiser_ext.config.recipe import Recipe, check
from wiser_ext.core.errors import ConfigError, DataError, suggest
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.data.examples import Example
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.vocabulary import Vocabulary
from wiser_ext.labelling.experiment import Experiment
from wiser_ext.labelling.run_folder import differs_only_in_corrections, is_first_version, training_folder
from wiser_ext.models import Model
from wiser_ext.parallel.pool import Workers
from wiser_ext.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.pipeline.datasets import Corpus
from wiser_ext.pipeline.relabelling import relabel
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.sequences.spans import Span
from wiser_ext.tagging.archive import (
    ARCHIVE_NAME,
    find_archive,
    read_weights,
    starting_archive,
    unpacked,
    weights_in,
    with_archived_model,
    write_archive,
)
from wiser_ext.tagging.configs import model_section, reads_votes, with_first_defaults
from wiser_ext.tagging.data_loader import DataLoader
from wiser_ext.tagging.labeller import Labeller
from wiser_ext.tagging.opening import model_files
from wiser_ext.tagging.tagger import Tagger
from wiser_ext.tagging.weights import WEIGHTS_FORMAT, copy_weights, load_tensors, save_tensors
from wiser_ext.training.corrections import train_on_corrections
from wiser_ext.training.trainer import Job, Trainer
from wiser_ext.training.vocabulary_builder import VocabularyBuilder

logger = logging.getLogger(__name__)

FIRST_STAGE = "first_stage.safetensors"


def train(
    config: StrPath | Mapping[str, Any],
    serialization_dir: StrPath,
    overrides: Overrides = None,
    recover: bool = False,
    force: bool = False,
    dry_run: bool = False,
    *,
    workers: int = 1,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Runs an experiment, from its rules to `model.tar.gz`.

    Args:
        config: The path of a jsonnet experiment, or a dictionary.
        serialization_dir: The folder to write to.
        overrides: Changes to the config, by dotted keys.
        recover: Go on with an interrupted run.
        force: Delete what an earlier run wrote to the folder.
        dry_run: Stop before the first epoch, with the labels and the vocabulary written.
        workers: So many processes share the shards.
        scheduler: The address of a dask cluster that shares them.

    Returns:
        The run's metrics, under AllenNLP's names.

    Examples:
        >>> train("configs/sample/bilstm_crf.jsonnet", "runs/tagger", {"trainer.num_epochs": 1})["epoch"]
        0
    """
    loaded, folder, group = load_config(config, overrides), Path(serialization_dir), ProcessGroup.launched()
    # More corrections go on from the weights that the rules gave, and need no --recover.
    recover = recover or (not force and differs_only_in_corrections(folder, loaded))
    settings = with_archived_model(
        with_first_defaults(loaded) if recover and is_first_version(folder) else loaded
    )
    plan, labellers = Plan.from_config(settings, group), Workers(workers, scheduler)
    experiment, archive = plan.experiment, starting_archive(loaded)
    inputs = [*experiment.data_files(experiment.uses_test).values(), *plan.trainer.input_files()]
    inputs += [find_archive(archive)] if archive else []
    inputs += model_files(experiment.supervision.teacher.archive) if experiment.supervision.teacher else []
    # A broken module or a bad correction must stop the run before --force deletes anything.
    rules, corrections = experiment.supervision.stamps(), experiment.corrections
    check_output(folder, inputs)
    with (
        unpacked(archive) if archive else nullcontext() as start_from,
        group.connected(plan.trainer.device),
        ExitStack() as stack,
    ):
        assets = {"assets": start_from / "assets"} if start_from else {}
        plan.check_model(**assets)

        def start() -> Path | None:
            stack.enter_context(training_folder(folder, loaded, inputs, rules, recover, force))
            again = experiment.supervision.corrections is not None and (folder / FIRST_STAGE).exists()
            return Corpus.of_run(experiment, folder, experiment.uses_test, labellers, again).labels_folder

        corpus = Corpus(experiment, experiment.uses_test, group.on_primary(start), reads_votes(settings))
        examples, corrected = corpus.examples(), corpus.corrected(corrections)
        if start_from or (folder / FIRST_STAGE).exists():
            vocab = Vocabulary.load((start_from or folder) / "vocabulary")
        else:
            vocab = plan.build_vocabulary(
                examples | {"train": [*examples["train"], *corrected]} if corrected else examples
            )
        group.on_primary(lambda: vocab.save(folder / "vocabulary"))
        batch_seed = group.gather(seed_everything(experiment))[0]
        model = plan.model.build(vocab=vocab, **assets)
        _check_types(model, experiment)
        if start_from:
            model.load_state_dict(read_weights(start_from))
        else:
            model.prepare_for_training()
        if model.initializer is not None:
            model.initializer.apply(model, weights_in)
        if dry_run:
            return {}
        tagger = Tagger(model, experiment.reader, plan.validation_loader)
        if model.reads_votes and corpus.labels_folder is not None:
            tagger.labeller = Labeller.of_labels(corpus.labels_folder, trust_rules=True)
        refit = (
            partial(relabel, corpus, group) if examples["train"][0].posterior and corpus.has_votes() else None
        )
        job = Job(
            tagger, examples["train"], examples.get("dev", []), plan.loader, folder, batch_seed, refit, group
        )
        metrics = first_stage(plan.trainer, job, keeps=refit is not None or bool(corrections))
        if corrected:
            metrics |= train_on_corrections(plan.trainer, job, corrected)
            settings = settings | {"model": settings["model"] | {"entity_bias": 0}}
        group.on_primary(lambda: write_archive(folder / ARCHIVE_NAME, model, settings, corpus.labels_folder))
        if experiment.evaluate_on_test and examples.get("test"):
            metrics |= with_prefix("test", tagger.score(examples["test"], group))
        group.on_primary(lambda: write_json(folder / "metrics.json", metrics))
        logger.info("The tagger is in %s.", folder / ARCHIVE_NAME)
    return metrics


def first_stage(trainer: Trainer, job: Job, keeps: bool) -> dict[str, Any]:
    """Trains on the corpus, unless that is done. With `keeps`, the weights stay for later corrections."""
    model, path = job.tagger.model, job.folder / FIRST_STAGE
    if path.exists():
        logger.info("The first stage of training is done, and is not repeated.")
        weights, content = load_tensors(path, WEIGHTS_FORMAT)
        model.to(trainer.device).load_state_dict(weights)
        return dict(content["metrics"])
    metrics = trainer.train(job)
    if keeps:
        job.group.on_primary(lambda: save_tensors(path, copy_weights(model), WEIGHTS_FORMAT, metrics=metrics))
    return metrics


def _check_types(model: Model, experiment: Experiment) -> None:
    if not model.tag_set.entity_types:
        raise DataError(f"{experiment.train_data_path} marks no entity, so there is nothing to learn.")
    for correction in experiment.corrections:
        for label in {span.label for span in correction.document.spans or []} - {*model.tag_set.entity_types}:
            raise DataError(
                f"{experiment.supervision.corrections}, line {correction.line}: the tagger so far has no "
                "type "
                f"'{label}'. {suggest(label, model.tag_set.entity_types)} To add it, train afresh with "
                "--force."
            )


@dataclass(frozen=True)
class Plan:
    """A config with every key checked, and no data read yet."""

    experiment: Experiment
    model: Recipe[Model]
    loader: DataLoader
    validation_loader: DataLoader
    trainer: Trainer
    vocabulary: VocabularyBuilder

    @classmethod
    def from_config(cls, config: dict[str, Any], group: ProcessGroup = SINGLE_PROCESS) -> "Plan":
        experiment = Experiment.from_config(config)
        for key in ("model", "data_loader", "trainer"):
            if getattr(experiment, key) is None:
                raise ConfigError("this key is required for training. Add it.", key)
        loader = validation_loader = check(DataLoader, experiment.data_loader, "data_loader").build()
        if experiment.validation_data_loader is not None:
            validation_loader = check(
                DataLoader, experiment.validation_data_loader, "validation_data_loader"
            ).build()
        return cls(
            experiment,
            check(Model, model_section(config), "model"),
            loader,
            validation_loader,
            _build_trainer(experiment, group),
            check(VocabularyBuilder, experiment.vocabulary or {}, "vocabulary").build(),
        )

    def check_model(self, **assets: Path) -> None:
        """Scores one made-up example, which shows wrong sizes, indexers and metric names before slow work."""
        model = self.model.build(vocab=Vocabulary({}), **assets)
        example = Example(["a", "b"], spans=[Span(0, 1, "overall")], predicate=1)
        metrics = Tagger(model, self.experiment.reader, self.validation_loader).score([example])
        # Scores by type have names that only the data gives.
        by_type = [
            name[1:]
            for name in self.trainer.signed_metrics
            if name[1:].startswith(("precision-", "recall-", "f1-measure-"))
        ]
        self.trainer.check_metrics(
            [*metrics, *(by_type if self.model.arguments.get("verbose_metrics") else [])]
        )

    def build_vocabulary(self, examples: Mapping[str, Sequence[Example]]) -> Vocabulary:
        counted = (
            self.experiment.counted(split, example) for split in examples for example in examples[split]
        )
        return self.vocabulary.build(filter(None, counted), self.experiment.reader.token_indexers)


def _build_trainer(experiment: Experiment, group: ProcessGroup) -> Trainer:
    recipe = check(Trainer, experiment.trainer, "trainer")
    if experiment.distributed is not None:
        devices = experiment.distributed.get("cuda_devices")
        if (
            not isinstance(devices, list)
            or not devices
            or not all(isinstance(device, int) for device in devices)
        ):
            raise ConfigError(
                "should be a list of device numbers, such as [0, 1].", "distributed.cuda_devices"
            )
        recipe.arguments["cuda_device"] = devices[group.local_rank % len(devices)]
        if group.size == 1:
            workers = len(devices) * int(experiment.distributed.get("num_nodes", 1))
            logger.warning(
                "This is one process, on device %d. It averages %d batches per update, as the workers would. "
                "To run them in parallel, start it with `torchrun`.",
                devices[0],
                workers,
            )
            steps = recipe.arguments.get("num_gradient_accumulation_steps", 1) * workers
            recipe.arguments["num_gradient_accumulation_steps"] = steps
    elif group.size > 1 and recipe.arguments.get("cuda_device") != -1 and torch.cuda.is_available():
        recipe.arguments["cuda_device"] = group.local_rank
    return recipe.build()


def seed_everything(experiment: Experiment) -> int:
    """Returns the seed for the order of the batches. A null seed leaves its generator as it is."""
    if experiment.random_seed is not None:
        random.seed(experiment.random_seed)
    if experiment.numpy_seed is not None:
        np.random.seed(experiment.numpy_seed % 2**32)
    if experiment.pytorch_seed is not None:
        torch.manual_seed(experiment.pytorch_seed)
    return random.getrandbits(32)
