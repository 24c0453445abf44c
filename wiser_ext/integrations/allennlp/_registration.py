"""Gives each of our names an adapter in AllenNLP's registries, unless AllenNLP has that name itself."""

import os
from typing import Any

from wiser_ext.core.paths import data_root
from wiser_ext.data.readers import DatasetReader
from wiser_ext.integrations.allennlp._model import AllenModel, ModelAdapter
from wiser_ext.integrations.allennlp._reader import AllenReader, ReaderAdapter, TrainerRefusal
from wiser_ext.models import Model
from wiser_ext.training.trainer import Trainer


def register() -> None:
    from allennlp.training import Trainer as AllenTrainer

    os.environ.setdefault("WISER_DATA", str(data_root()))  # So that std.extVar finds it, as under `wiser`.
    DatasetReader.observe(lambda name: _adapt(AllenReader, ReaderAdapter, name))
    Model.observe(lambda name: _adapt(AllenModel, ModelAdapter, name))
    Trainer.observe(lambda name: _adapt(AllenTrainer, TrainerRefusal, name))


def _adapt(registry: Any, adapter: type, name: str) -> None:
    if name not in registry.list_available():
        registry.register(name)(
            type(adapter.__name__, (adapter,), {"type_name": name, "__module__": adapter.__module__})
        )
