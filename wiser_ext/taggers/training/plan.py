"""A config for training, with every key checked and no data read yet."""

import copy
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

from wiser_ext.answers.file import Answers
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.recipe import Recipe, check
from wiser_ext.core.config.sections import model_section, transformer_sections
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import HashedIdIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.archives.archive import Archive, starting_archive, weights_in, with_model_of
from wiser_ext.taggers.inference.loading import model_files
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.networks.data_loader import DataLoader
from wiser_ext.taggers.networks.embedders import Embedding
from wiser_ext.taggers.training.scaling import (
    FULL_DEPTH,
    USUAL_DEPTH,
    Batches,
    affords_full_depth,
    batches_for_gold,
)
from wiser_ext.taggers.training.trainer import Trainer
from wiser_ext.taggers.training.vocabulary_builder import VocabularyBuilder
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.settings import Seeds, Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """An experiment, with the parts that train its tagger."""

    experiment: Experiment
    model: Recipe[Model]
    loader: DataLoader
    validation_loader: DataLoader
    trainer: Trainer
    vocabulary: VocabularyBuilder
    start: Archive | None  # The trained tagger that training goes on from.
    archive_config: Config  # It describes the model as it is trained, after `from_archive` and `auto_scale`.

    @classmethod
    def from_config(
        cls, config: Config, answers: Answers | None = None, group: ProcessGroup = SINGLE_PROCESS
    ) -> "Plan":
        """`answers` are those of the config, if they have been read already."""
        start_name = starting_archive(config)
        start = Archive(start_name) if start_name else None
        config = with_model_of(start, config)
        experiment = Experiment(Settings.read(config), answers)
        for key in ("model", "data_loader", "trainer"):
            if config.get(key) is None:
                raise ConfigError("this key is required for training. Add it.", key)
        loader = _build_loader(config, "data_loader")
        validation_loader = loader
        if config.get("validation_data_loader") is not None:
            validation_loader = _build_loader(config, "validation_data_loader")
        return cls(
            experiment=experiment,
            model=check(Model, model_section(config), "model"),
            loader=loader,
            validation_loader=validation_loader,
            trainer=_build_trainer(config, group),
            vocabulary=check(VocabularyBuilder, config.get("vocabulary") or {}, "vocabulary").build(),
            start=start,
            archive_config=config,
        )

    @property
    def auto_scale(self) -> Sequence[str]:
        """What follows the amount of gold. A tagger that starts from an archive stays as it is."""
        if self.start is not None:
            return []
        return self.model.arguments.get("auto_scale") or []

    def scaled_to(self, gold_sentences: int, is_all_gold: bool) -> "Plan":
        """The plan whose depth and batches suit that much gold."""
        config = scaled(self.archive_config, gold_sentences, is_all_gold, self.trainer.device.type)
        return dataclasses.replace(
            self,
            model=check(Model, model_section(config), "model"),
            loader=_build_loader(config, "data_loader"),
            archive_config=config,
        )

    def trainer_sections(self) -> dict[str, Any]:
        """The trainer's settings without its paths, since a file that has only moved changes nothing."""
        trainer = self.archive_config["trainer"]
        if isinstance(trainer, dict):
            trainer = {key: value for key, value in trainer.items() if not key.endswith("_path")}
        return {"trainer": trainer, "distributed": self.archive_config.get("distributed")}

    def input_files(self) -> list[Path]:
        """The files that the run reads, and therefore must not replace."""
        experiment = self.experiment
        files = [*experiment.data_files(experiment.uses_test).values(), *self.trainer.input_files()]
        if self.start is not None:
            files.append(self.start.path)
        if experiment.supervision.teacher is not None:
            files += model_files(experiment.supervision.teacher.archive)
        return files

    def check_model(self) -> None:
        """Scores one made-up example, which shows wrong sizes, indexers and metric names before slow work."""
        model = self._build_model(Vocabulary({}))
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
        """Counts each split's examples as far as the config allows, and `more` in full."""
        counted = (
            self.experiment.counted(split, example) for split in examples for example in examples[split]
        )
        return self.vocabulary.build(
            itertools.chain(filter(None, counted), more), self.experiment.reader.token_indexers
        )

    def new_model(self, vocab: Vocabulary) -> Model:
        """A model with the weights that training starts from."""
        model = self._build_model(vocab)
        if self.start is not None:
            model.load_state_dict(self.start.weights())
        else:
            model.prepare_for_training()
        if model.initializer is not None:
            model.initializer.apply(model, weights_in)
        return model

    def _build_model(self, vocab: Vocabulary) -> Model:
        if self.start is None:
            return self.model.build(vocab=vocab)
        return self.model.build(vocab=vocab, assets=self.start.folder / "assets")


def scaled(config: Config, gold_sentences: int, is_all_gold: bool, device_type: str) -> Config:
    """A copy of the config with what `model.auto_scale` allows. The archive has to record those values."""
    config = copy.deepcopy(config)
    wanted = config["model"].get("auto_scale") or []
    if "depth" in wanted and affords_full_depth(gold_sentences, device_type):
        for _, embedder in transformer_sections(config):
            arguments = embedder.get("transformer_kwargs") or {}
            if arguments.get("num_hidden_layers") == USUAL_DEPTH and embedder.get("train_parameters", True):
                logger.info("Up to %d of the encoder's layers are used.", FULL_DEPTH)
                arguments["num_hidden_layers"] = FULL_DEPTH
                embedder.pop("low_rank", None)
    loader = config["data_loader"]
    sampler = loader.get("batch_sampler") or loader
    if "steps" in wanted and is_all_gold and loader.get("batches_per_epoch") and "batch_size" in sampler:
        given = Batches(int(sampler["batch_size"]), int(loader["batches_per_epoch"]))
        batches = batches_for_gold(given, gold_sentences)
        sampler["batch_size"] = batches.size
        loader["batches_per_epoch"] = batches.per_epoch
    return config


def _build_loader(config: Config, key: str) -> DataLoader:
    return check(DataLoader, config[key], key).build()


def _build_trainer(config: Config, group: ProcessGroup) -> Trainer:
    """The trainer of this process, on its own device."""
    recipe = check(Trainer, config["trainer"], "trainer")
    distributed = config.get("distributed")
    if distributed is not None:
        devices = _cuda_devices(distributed)
        recipe.arguments["cuda_device"] = devices[group.local_rank % len(devices)]
        if group.size == 1:
            workers = len(devices) * int(distributed.get("num_nodes", 1))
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


def _cuda_devices(distributed: Mapping[str, Any]) -> list[int]:
    devices = distributed.get("cuda_devices")
    if isinstance(devices, list) and devices and all(isinstance(device, int) for device in devices):
        return devices
    raise ConfigError("should be a list of device numbers, such as [0, 1].", "distributed.cuda_devices")


def seed_everything(seeds: Seeds) -> int:
    """Seeds the global generators, and returns the seed for the order of the batches."""
    if seeds.python is not None:
        random.seed(seeds.python)
    if seeds.numpy is not None:
        np.random.seed(seeds.numpy % 2**32)
    if seeds.pytorch is not None:
        torch.manual_seed(seeds.pytorch)
    return random.getrandbits(32)
