"""Looks into a config before it is checked: one that is being read, or one that a model has stored."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Config

_TRANSFORMER = "pretrained_transformer_mismatched"


def model_section(config: Config) -> Any:
    """AllenNLP tokenises in the indexer and we in the embedder, which so gets the indexer's settings."""
    config = copy.deepcopy(config)
    indexers = _part(config, "dataset_reader", "token_indexers")
    for key, embedder in transformer_sections(config):
        if settings := _part(indexers, key, "tokenizer_kwargs"):
            embedder["tokenizer_kwargs"] = settings | _part(embedder, "tokenizer_kwargs")
    return config.get("model")


def transformer_sections(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, embedder in _part(config, "model", "text_field_embedder", "token_embedders").items():
        if isinstance(embedder, dict) and embedder.get("type") == _TRANSFORMER:
            yield key, embedder


def learners_transformer(config: Config) -> dict[str, Any] | None:
    """The learner reads the text with the tagger's transformer, unless that comes out of an archive."""
    for _, section in transformer_sections(config | {"model": model_section(config)}):
        name = section.get("model_name")
        if isinstance(name, str):
            assets = (folder for folder in Path(name).parents if folder.name == "assets")
            return None if any(folder.with_name("vocabulary").is_dir() for folder in assets) else section
    return None


def _part(section: Any, *keys: str) -> dict[str, Any]:
    """The section under these keys. It is empty for a config of another shape, which its check reports."""
    for key in keys:
        section = section.get(key) if isinstance(section, dict) else None
    return section if isinstance(section, dict) else {}


def reads_votes(config: Config) -> bool:
    """Whether the tagger takes the rules' votes as an input."""
    embedders = _part(config, "model", "text_field_embedder", "token_embedders").values()
    names = (embedder.get("type") if isinstance(embedder, dict) else embedder for embedder in embedders)
    return "rule_votes" in names


def has_default_tokenizer(reader: dict[str, Any]) -> bool:
    """Whether it is spaCy's rules with our additions, which have versions."""
    tokenizer = reader.get("tokenizer") or "spacy"
    if isinstance(tokenizer, dict):
        return tokenizer.get("type", "spacy") == "spacy" and not tokenizer.get("pipeline")
    return tokenizer == "spacy"


def language_of(config: Config) -> str:
    return str(_part(config, "dataset_reader", "tokenizer").get("language", "en"))


def with_tokenizer_version(config: Config, version: int) -> Config:
    """Gives the version to each reader that names none. The validation reader follows the other."""
    for key in ("dataset_reader", "validation_dataset_reader"):
        reader = {"type": config[key]} if isinstance(config.get(key), str) else config.get(key)
        if isinstance(reader, dict) and has_default_tokenizer(reader):
            config = config | {key: {"tokenizer_version": version} | reader}
            version = config[key]["tokenizer_version"]
    return config
