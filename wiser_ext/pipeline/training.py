"""`wiser train`: from a config to an archive."""

import logging
import random
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.config.loading import Overrides, load_config
from wiser_ext.config.recipe import Recipe, check
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.data.examples import Example
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.vocabulary import Vocabulary
from wiser_ext.labelling.experiment import Experiment
from wiser_ext.labelling.run_folder import is_first_version, training_folder
from wiser_ext.models import Model
from wiser_ext.parallel.pool import Workers
from wiser_ext.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.pipeline.datasets import Corpus
from wiser_ext.pipeline.relabelling import relabel
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.sequences.spans import Span
from wiser_ext.tagging.archive import ARCHIVE_NAME, write_archive
from wiser_ext.tagging.configs import model_section, with_first_defaults
from wiser_ext.tagging.data_loader import DataLoader
from wiser_ext.tagging.tagger import Tagger
from wiser_ext.training.trainer import Job, Trainer
from wiser_ext.training.vocabulary_builder import VocabularyBuilder

logger = logging.getLogger(__name__)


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
    settings = with_first_defaults(loaded) if recover and is_first_version(folder) else loaded
    plan, labellers = Plan.from_config(settings, group), Workers(workers, scheduler)
    experiment = plan.experiment
    inputs = [*experiment.data_files(experiment.uses_test).values(), *plan.trainer.input_files()]
    rules = (
        experiment.supervision.stamps()
    )  # A broken module must stop the run before --force deletes anything.
    check_output(folder, inputs)
    plan.check_model()
    with group.connected(plan.trainer.device), ExitStack() as stack:

        def start() -> Path | None:
            stack.enter_context(training_folder(folder, loaded, inputs, rules, recover, force))
            return Corpus.of_run(experiment, folder, experiment.uses_test, labellers).labels_folder

        corpus = Corpus(experiment, experiment.uses_test, group.on_primary(start))
        examples = corpus.examples()
        vocab = plan.build_vocabulary(examples)
        group.on_primary(lambda: vocab.save(folder / "vocabulary"))
        batch_seed = group.gather(_seed_everything(experiment))[0]
        model = plan.model.build(vocab=vocab)
        if not model.tag_set.entity_types:
            raise DataError(f"{experiment.train_data_path} marks no entity, so there is nothing to learn.")
        model.prepare_for_training()
        if dry_run:
            return {}
        tagger = Tagger(model, experiment.reader, plan.validation_loader)
        refit = (
            partial(relabel, corpus, group) if examples["train"][0].posterior and corpus.has_votes() else None
        )
        metrics = plan.trainer.train(
            Job(
                tagger,
                examples["train"],
                examples.get("dev", []),
                plan.loader,
                folder,
                batch_seed,
                refit,
                group,
            )
        )
        group.on_primary(lambda: write_archive(folder / ARCHIVE_NAME, model, settings))
        if experiment.evaluate_on_test and examples.get("test"):
            metrics |= with_prefix("test", tagger.score(examples["test"], group))
        group.on_primary(lambda: write_json(folder / "metrics.json", metrics))
        logger.info("The tagger is in %s.", folder / ARCHIVE_NAME)
    return metrics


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

    def check_model(self) -> None:
        """Scores one made-up example, which shows wrong sizes, indexers and metric names before slow work."""
        model = self.model.build(vocab=Vocabulary({}))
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


def _seed_everything(experiment: Experiment) -> int:
    """Returns the seed for the order of the batches. A null seed leaves its generator as it is."""
    if experiment.random_seed is not None:
        random.seed(experiment.random_seed)
    if experiment.numpy_seed is not None:
        np.random.seed(experiment.numpy_seed % 2**32)
    if experiment.pytorch_seed is not None:
        torch.manual_seed(experiment.pytorch_seed)
    return random.getrandbits(32)
