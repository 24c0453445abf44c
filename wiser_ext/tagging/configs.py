"""What a stored config means: the defaults of the release that trained with it, and AllenNLP's twin keys."""

import copy
from collections.abc import Iterator
from typing import Any

from wiser_ext.config.loading import Config

_TRANSFORMER = "pretrained_transformer_mismatched"


def with_first_defaults(config: Config) -> Config:
    """A config of format version 1, with the defaults that have changed since written out."""
    config = copy.deepcopy(config)
    for key in ("dataset_reader", "validation_dataset_reader"):
        if config.get(key) is not None:
            config[key] = reader_with_first_defaults(config[key])
    for _, embedder in _transformers(config):
        embedder.setdefault("tokenizer_kwargs", {"do_lower_case": None})
        embedder.setdefault("precision", "fp32")
    return config


def reader_with_first_defaults(section: Any) -> Any:
    reader = {"type": section} if isinstance(section, str) else section
    if not isinstance(reader, dict):
        return section
    return reader | {"tokenizer_version": reader.get("tokenizer_version", 1)}


def model_section(config: Config) -> Any:
    """AllenNLP tokenises in the indexer and we in the embedder, which so gets the indexer's settings."""
    config = copy.deepcopy(config)
    indexers = _part(config, "dataset_reader", "token_indexers")
    for key, embedder in _transformers(config):
        if settings := _part(indexers, key, "tokenizer_kwargs"):
            embedder["tokenizer_kwargs"] = settings | _part(embedder, "tokenizer_kwargs")
    return config.get("model")


def _transformers(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, embedder in _part(config, "model", "text_field_embedder", "token_embedders").items():
        if isinstance(embedder, dict) and embedder.get("type") == _TRANSFORMER:
            yield key, embedder


def _part(section: Any, *keys: str) -> dict[str, Any]:
    """Empty where the config has another shape, which is reported when it is checked."""
    for key in keys:
        section = section.get(key) if isinstance(section, dict) else None
    return section if isinstance(section, dict) else {}


def reads_votes(config: Config) -> bool:
    embedders = _part(config, "model", "text_field_embedder", "token_embedders").values()
    return any((one.get("type") if isinstance(one, dict) else one) == "rule_votes" for one in embedders)
