"""The top level of a config. Sections that need torch are checked where they are used."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from wiser_ext.analysis.checks import shared_documents, text_digests
from wiser_ext.answers.file import Answers
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.core.cache import filling
from wiser_ext.core.config.bounds import Index
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.registry import Configurable
from wiser_ext.core.config.sections import learners_transformer, transformer_sections
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.paths import absolute, expand_path
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.posterior_dataset import TOKENIZER_KEYS
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.sections import SUPERVISION_KEYS, build_reader
from wiser_ext.documents.readers.source import find_source, split_part
from wiser_ext.documents.renaming import NewNames, with_renamed_gold
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tokens.remembered_tokens import with_remembered_tokens
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.tasks.answer_files import answers_of, warn_of_stray_answers
from wiser_ext.tasks.supervision import Supervision, build_supervision

logger = logging.getLogger(__name__)

Section = dict[str, Any] | str
# Later shards of a split are not cached: they would only push all else out.
CACHED_SHARDS = 10
_TOKENS_AT_ONCE = 200_000

# AllenNLP's name for each split, by the name that its files have here.
SPLIT_NAMES = {"train": "train", "dev": "validation", "test": "test"}


@dataclass
class Experiment(Configurable):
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

    @classmethod
    def from_config(cls, config: Config) -> "Experiment":
        return check(cls, config).build()

    def __post_init__(self) -> None:
        self.reader = self.validation_reader = build_reader(self.dataset_reader, "dataset_reader")
        if self.validation_dataset_reader is not None:
            self.validation_reader = build_reader(self.validation_dataset_reader, "validation_dataset_reader")
        self.most_shards: int | None = None  # Of each split, for a first look at a long text.

    @cached_property
    def supervision(self) -> Supervision:
        """Runs the rule modules, which an archive does without."""
        own, other = (
            s if isinstance(s, dict) else {} for s in (self.dataset_reader, self.validation_dataset_reader)
        )
        for key in SUPERVISION_KEYS:
            if key in other and other[key] != own.get(key):
                raise ConfigError(
                    "that of dataset_reader holds for all splits. Remove it.",
                    f"validation_dataset_reader.{key}",
                )
        supervision = build_supervision(self.dataset_reader, "dataset_reader")
        names = [*self.given_paths().values(), supervision.corrections]
        supervision.private_files = [absolute(expand_path(split_part(name)[0])) for name in names if name]
        return supervision

    @cached_property
    def answers(self) -> Answers:
        """Those in the file of corrections. A line with an unknown type is refused."""
        answers = answers_of(self._reader_section, self.reader.tokenizer)
        warn_of_stray_answers(answers)
        if declared := self._reader_section.get("entity_types"):
            answers.check_types(declared, self.renamed_types, "'{}' is not among the entity types.")
        return answers

    def check_inputs(self) -> None:
        """A bad line or a broken rule module must stop a run before that touches its folder."""
        self.supervision, self.answers.current  # noqa: B018

    def locate(self, shards: Iterable[Sequence[Letters]]) -> Located:
        """Finds the answers in the training text, which is read only if there are any."""
        is_needed = self.answers.current or self.learns_from_gold
        return self.answers.locate(shards if is_needed else [], self.renamed_types)

    def locate_in(self, documents: Iterable[Document]) -> Located:
        groups = by_tokens(documents, _TOKENS_AT_ONCE)
        return self.locate(
            [Letters.of(document, self.learns_from_gold) for document in group] for group in groups
        )

    @property
    def learns_from_gold(self) -> bool:
        return self._reader_section.get("learn_from_gold") is True and not self._reader_section.get(
            "use_gold"
        )

    @property
    def renamed_types(self) -> NewNames:
        return self._reader_section.get("renamed_types") or {}

    @property
    def _reader_section(self) -> dict[str, Any]:
        return self.dataset_reader if isinstance(self.dataset_reader, dict) else {}

    @property
    def cuda_device(self) -> Device | None:
        return device_in(vars(self))

    @property
    def transformer(self) -> dict[str, Any] | None:
        return learners_transformer({"dataset_reader": self.dataset_reader, "model": self.model})

    @property
    def tokenizer_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self._reader_section.items() if key in TOKENIZER_KEYS}

    @property
    def uses_test(self) -> bool:
        """Whether training has any reason to open the test file."""
        return self.evaluate_on_test or "test" in (self.datasets_for_vocab_creation or [])

    def given_paths(self, with_test: bool = True) -> dict[str, str]:
        """Each split's path as the config spells it."""
        paths = {"train": self.train_data_path, "dev": self.validation_data_path}
        paths["test"] = self.test_data_path if with_test else None
        return {split: path for split, path in paths.items() if path is not None}

    def data_files(self, with_test: bool = True) -> dict[str, Path]:
        files = {}
        for split, path in self.given_paths(with_test).items():
            try:
                files[split] = find_source(path)
            except DataError as error:
                raise ConfigError(str(error), f"{SPLIT_NAMES[split]}_data_path") from None
        return files

    def counted(self, split: str, example: Example) -> Example | None:
        """What the vocabulary may learn from an example. Tags come from the training split alone."""
        if split == "train":
            return example
        return (
            Example(example.tokens)
            if SPLIT_NAMES[split] in (self.datasets_for_vocab_creation or [])
            else None
        )

    def reader_of(self, split: str) -> DatasetReader:
        return self.reader if split == "train" else self.validation_reader

    def shards(self, split: str) -> Iterator[list[Draft]]:
        return itertools.islice(self.reader_of(split).shards(self.given_paths()[split]), self.most_shards)

    def finish(self, split: str, number: int, drafts: list[Draft]) -> list[Document]:
        """The documents of one shard."""
        with filling(number < CACHED_SHARDS):
            documents = with_remembered_tokens(
                drafts, self.reader_of(split).tokenizer, [self.given_paths()[split], number]
            )
        return [with_renamed_gold(document, self.renamed_types) for document in documents]

    def check_is_rereadable(self, split: str) -> None:
        if (path := find_source(self.given_paths()[split])).is_fifo():
            raise DataError(
                f"{path} is a pipe, and this run reads its data more than once. Save it as a file."
            )

    def stream(self, split: str, stats: CorpusStats | None = None) -> Iterator[Document]:
        self.check_is_rereadable(split)
        for number, drafts in enumerate(self.shards(split)):
            documents = self.finish(split, number, drafts)
            if stats is not None:
                stats.add(documents, (draft.format for draft in drafts))
            yield from documents

    def needs_labelling(self) -> bool:
        """Whether a label model is to be fitted: one is asked for, or there are votes and no posteriors."""
        if self.supervision.use_gold or self.supervision.asks_for_labelling:
            return not self.supervision.use_gold
        has_votes = False
        for document in self.stream("train"):
            if document.posterior is not None:
                return False
            has_votes |= bool(document.tag_votes)
        return has_votes

    def check_data(self, with_test: bool) -> None:
        """The warnings that labelling would give, for a run without it."""

        def texts(split: str, path: str) -> Iterator[tuple[str, str]]:
            stats = CorpusStats()
            for document in self.stream(split, stats):
                yield from text_digests([document])
            stats.log(path)

        for problem in shared_documents(
            {split: texts(split, path) for split, path in self.given_paths(with_test).items()}
        ):
            logger.warning("%s", problem)

    def vote_settings(self) -> list[object]:
        """What votes depend on, beside the rules and the text."""
        sections = [
            {
                key: value
                for key, value in section.items()
                if key not in ("label_model", "grid_search", "corrections", "schema")
            }
            if isinstance(section, dict)
            else section
            for section in (self.dataset_reader, self.validation_dataset_reader)
        ]
        tokenizers = (reader.tokenizer for reader in (self.reader, self.validation_reader))
        return [
            sections,
            [tokenizer.identity() for tokenizer in tokenizers if isinstance(tokenizer, SpacyTokenizer)],
        ]


def device_in(config: Config) -> Device | None:
    """The trainer's device, which the encoders of rules use too. A wrong value is the trainer's to report."""
    trainer, distributed = (
        one if isinstance(one, dict) else {} for one in map(config.get, ("trainer", "distributed"))
    )
    devices = distributed.get("cuda_devices")
    device = devices[0] if isinstance(devices, list) and devices else trainer.get("cuda_device")
    return device if isinstance(device, int) else "mps" if device == "mps" else None


def data_sections(config: Config) -> Config:
    """What labelling needs: on a worker, or under AllenNLP, which checks the other keys itself."""
    endings = ("dataset_reader", "_data_path", "evaluate_on_test", "datasets_for_vocab_creation")
    kept = {key: value for key, value in config.items() if key.endswith(endings)}
    model = {"text_field_embedder": {"token_embedders": dict(transformer_sections(config))}}
    return kept | {"model": model, "trainer": {"cuda_device": device_in(config)}}
