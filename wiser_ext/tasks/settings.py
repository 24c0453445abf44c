"""A config's values, checked and typed. The code that labels text reads these, and never the dictionary.

The sections that need torch are checked by `Plan`, since labelling does without it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.schema_file import SchemaFile
from wiser_ext.core.config.bounds import Index
from wiser_ext.core.config.earlier_formats import without_contextual_hmm
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.registry import Configurable
from wiser_ext.core.config.sections import (
    language_of,
    learners_transformer,
    reads_votes,
    transformer_sections,
)
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.paths import expand_path, find_file
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.posterior_dataset import TOKENIZER_KEYS
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.sections import SUPERVISION_KEYS, build_reader
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.documents.tokens.tokenizers import Tokenizer

Section = dict[str, Any] | str

# AllenNLP's name for each split, by the name that its files have here.
SPLIT_NAMES = {"train": "train", "dev": "validation", "test": "test"}

_TYPED_READER_KEYS = ("corrections", "schema", "entity_types", "renamed_types", "use_gold", "learn_from_gold")
_KEYS_THAT_CHANGE_NO_VOTE = ("label_model", "grid_search", "corrections", "schema")


@dataclass(frozen=True)
class ReaderSettings(Configurable):
    """A reader's section, which says how text is read and where the training labels come from."""

    section: dict[str, Any] = field(default_factory=dict)
    place: str = "dataset_reader"
    corrections: str | None = None
    schema: str | None = None
    entity_types: list[str] | None = None
    renamed_types: dict[str, str] = field(default_factory=dict)
    use_gold: bool = False
    learn_from_gold: bool = False

    @classmethod
    def read(cls, section: Section, place: str = "dataset_reader") -> "ReaderSettings":
        if isinstance(section, str):
            section = {"type": section}
        typed_keys = {key: section[key] for key in _TYPED_READER_KEYS if key in section}
        return check(cls, typed_keys, place).build(section=section, place=place)

    def build_reader(self) -> DatasetReader:
        return build_reader(self.section, self.place)

    def answers(self, tokenizer: Tokenizer | None = None) -> Answers:
        """The answers that it names. A file of the default name need not be there yet, but any other must."""
        if self.corrections is None:
            return Answers(None)
        if Path(self.corrections).name == DEFAULT_FILE:
            return Answers(expand_path(self.corrections), tokenizer)
        return Answers(find_file(self.corrections), tokenizer)

    def schema_file(self, answers: Answers) -> SchemaFile | None:
        """The file of its types, or None if it names neither answers nor a schema."""
        if self.schema is not None:
            return SchemaFile(answers, self.section, expand_path(self.schema))
        return None if answers.path is None else SchemaFile(answers, self.section)

    @property
    def tokenizer_keys(self) -> dict[str, Any]:
        """The keys that decide how text is cut, which a posterior dataset records."""
        return {key: value for key, value in self.section.items() if key in TOKENIZER_KEYS}

    @property
    def voting_keys(self) -> dict[str, Any]:
        """The keys that may change a rule's votes."""
        return {key: value for key, value in self.section.items() if key not in _KEYS_THAT_CHANGE_NO_VOTE}

    @property
    def supervision_keys(self) -> dict[str, Any]:
        """The keys that `Supervision` is built from."""
        if self.use_gold:
            # The supervised benchmark must not need the rules' resources.
            return {"use_gold": True, "corrections": self.corrections}
        keys = {key: self.section[key] for key in SUPERVISION_KEYS if key in self.section}
        keys = without_contextual_hmm(keys)
        if isinstance(keys.get("rules"), str):
            keys["rules"] = [keys["rules"]]
        language = language_of({"dataset_reader": self.section})
        if language != ENGLISH:
            # Then `is_stop` and the like are the language's own.
            keys.setdefault("spacy_model", f"blank:{language}")
        return keys

    def trains_on_gold_in(self, path: str) -> bool:
        """Whether the gold of this training file teaches the tagger, directly or through a rule."""
        if self.use_gold or self.learn_from_gold:
            return True
        rules = self.section.get("rules")
        if not (rules or self.section.get("label_model") or self.section.get("teacher")):
            return True
        return isinstance(rules, list) and any(
            isinstance(rule, dict) and rule.get("type") == "partial_labels" and rule.get("path") == path
            for rule in rules
        )


class Seeds(NamedTuple):
    """The seed of each random generator. None leaves that generator as it is."""

    python: int | None
    numpy: int | None
    pytorch: int | None


@dataclass
class _TopLevel(Configurable):
    """The keys that a config may have. They are AllenNLP's."""

    dataset_reader: Section
    train_data_path: str
    validation_data_path: str | None = None
    test_data_path: str | None = None
    evaluate_on_test: bool = False
    validation_dataset_reader: Section | None = None
    model: Section | None = None
    data_loader: Section | None = None
    validation_data_loader: Section | None = None
    trainer: Section | None = None
    vocabulary: Section | None = None
    datasets_for_vocab_creation: list[Literal["train", "validation", "test"]] | None = None
    distributed: dict[str, Any] | None = None
    random_seed: Index | None = 13370
    numpy_seed: Index | None = 1337
    pytorch_seed: Index | None = 133


@dataclass(frozen=True)
class Settings:
    """What an experiment is made from. It holds plain values only, so it can be sent to a worker."""

    config: Config  # What these values were read from. A run stores it as `config.json`.
    reader: ReaderSettings
    validation_reader: ReaderSettings | None  # None if `reader` reads all splits.
    paths: dict[str, str]  # Each split's path, as the config spells it.
    evaluate_on_test: bool
    vocabulary_splits: list[str]  # Those that the config names for the vocabulary.
    seeds: Seeds
    cuda_device: Device | None
    transformer: dict[str, Any] | None  # The arguments of the encoder that the learner reads the text with.
    tagger_reads_votes: bool

    @classmethod
    def read(cls, config: Config) -> "Settings":
        """Refuses a wrong key with its place. It opens no file."""
        keys = check(_TopLevel, config).build()
        reader = ReaderSettings.read(keys.dataset_reader)
        validation_reader = None
        if keys.validation_dataset_reader is not None:
            validation_reader = ReaderSettings.read(
                keys.validation_dataset_reader, "validation_dataset_reader"
            )
            _check_same_supervision(reader, validation_reader)
        paths = {"train": keys.train_data_path, "dev": keys.validation_data_path, "test": keys.test_data_path}
        for_vocabulary = keys.datasets_for_vocab_creation or []
        return cls(
            config=config,
            reader=reader,
            validation_reader=validation_reader,
            paths={split: path for split, path in paths.items() if path is not None},
            evaluate_on_test=keys.evaluate_on_test,
            vocabulary_splits=[split for split, name in SPLIT_NAMES.items() if name in for_vocabulary],
            seeds=Seeds(keys.random_seed, keys.numpy_seed, keys.pytorch_seed),
            cuda_device=device_in(config),
            transformer=learners_transformer(config),
            tagger_reads_votes=reads_votes(config),
        )


def _check_same_supervision(reader: ReaderSettings, validation_reader: ReaderSettings) -> None:
    for key in SUPERVISION_KEYS:
        if key in validation_reader.section and validation_reader.section[key] != reader.section.get(key):
            raise ConfigError(
                "that of dataset_reader holds for all splits. Remove it.", f"validation_dataset_reader.{key}"
            )


def device_in(config: Config) -> Device | None:
    """The trainer's device, which the encoders of rules use too. A wrong value is the trainer's to report."""
    trainer = config.get("trainer")
    device = trainer.get("cuda_device") if isinstance(trainer, dict) else None
    distributed = config.get("distributed")
    devices = distributed.get("cuda_devices") if isinstance(distributed, dict) else None
    if isinstance(devices, list) and devices:
        device = devices[0]
    if isinstance(device, int):
        return device
    return "mps" if device == "mps" else None


def data_sections(config: Config) -> Config:
    """The part of a config that labelling needs. AllenNLP allows further keys, and checks them itself."""
    endings = ("dataset_reader", "_data_path", "evaluate_on_test", "datasets_for_vocab_creation")
    kept = {key: value for key, value in config.items() if key.endswith(endings)}
    model = {"text_field_embedder": {"token_embedders": dict(transformer_sections(config))}}
    return kept | {"model": model, "trainer": {"cuda_device": device_in(config)}}
