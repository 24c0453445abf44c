"""Gives each of our names an adapter in AllenNLP's registries, unless AllenNLP has that name itself."""

import os
from typing import Any

from wiser_ext.core.config.loading import Config
from wiser_ext.core.paths import data_root
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.integrations.allennlp._archives import packing_as_we_do
from wiser_ext.integrations.allennlp._model import AllenModel, ModelAdapter
from wiser_ext.integrations.allennlp._reader import AllenReader, ReaderAdapter, TrainerRefusal
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.training.trainer import Trainer


def register() -> None:
    from allennlp.commands import train
    from allennlp.training import Trainer as AllenTrainer

    os.environ.setdefault("WISER_DATA", str(data_root()))  # So that std.extVar finds it, as under `wiser`.
    train.archive_model = packing_as_we_do(train.archive_model, _is_ours)
    DatasetReader.observe(lambda name: _adapt(AllenReader, ReaderAdapter, name))
    Model.observe(lambda name: _adapt(AllenModel, ModelAdapter, name))
    Trainer.observe(lambda name: _adapt(AllenTrainer, TrainerRefusal, name))


def _is_ours(config: Config) -> bool:
    """Whether both the reader and the model are. AllenNLP's own classes keep its way of packing."""
    for key, registry, adapter in (
        ("dataset_reader", AllenReader, ReaderAdapter),
        ("model", AllenModel, ModelAdapter),
    ):
        name = config[key].get("type") if isinstance(config[key], dict) else config[key]
        if name not in registry.list_available() or not issubclass(
            registry.resolve_class_name(name)[0], adapter
        ):
            return False
    return True


def _adapt(registry: Any, adapter: type, name: str) -> None:
    if name not in registry.list_available():
        registry.register(name)(
            type(adapter.__name__, (adapter,), {"type_name": name, "__module__": adapter.__module__})
        )
