"""A config for training, with every key checked and no data read yet."""

import dataclasses
import itertools
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.core.config.recipe import Recipe, check
from wiser_ext.core.config.sections import model_section
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import HashedIdIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.networks.data_loader import DataLoader
from wiser_ext.taggers.networks.embedders import Embedding
from wiser_ext.taggers.training.trainer import Trainer
from wiser_ext.taggers.training.vocabulary_builder import VocabularyBuilder
from wiser_ext.tasks.experiment import Experiment

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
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

    def with_network_of(self, config: dict[str, Any]) -> "Plan":
        """With that config's model and training batches."""
        loader = check(DataLoader, config["data_loader"], "data_loader").build()
        return dataclasses.replace(self, model=check(Model, model_section(config), "model"), loader=loader)

    def check_model(self, **assets: Path) -> None:
        """Scores one made-up example, which shows wrong sizes, indexers and metric names before slow work."""
        model = self.model.build(vocab=Vocabulary({}), **assets)
        self._check_pretrained_vectors(model)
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

    def _check_pretrained_vectors(self, model: Model) -> None:
        for key, embedder in model.text_field_embedder.embedders.items():
            is_hashed = isinstance(self.experiment.reader.token_indexers.get(key), HashedIdIndexer)
            if is_hashed and isinstance(embedder, Embedding) and embedder._pretrained_file:
                raise ConfigError(
                    "'hashed_id' keeps no word to look up in 'pretrained_file'. Use 'single_id', with which "
                    "the archive lists the words of your text.",
                    f"dataset_reader.token_indexers.{key}",
                )

    def build_vocabulary(
        self, examples: Mapping[str, Sequence[Example]], more: Sequence[Example] = ()
    ) -> Vocabulary:
        counted = (
            self.experiment.counted(split, example) for split in examples for example in examples[split]
        )
        return self.vocabulary.build(
            itertools.chain(filter(None, counted), more), self.experiment.reader.token_indexers
        )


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
