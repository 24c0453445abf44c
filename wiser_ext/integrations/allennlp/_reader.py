"""Our readers as AllenNLP's. An instance is one field that holds one of our examples."""

import dataclasses
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from wiser_ext.integrations.allennlp.compat import mend

mend()

from allennlp.data import DatasetReader as AllenReader, Field, Instance
from filelock import FileLock

from wiser_ext.core.config.earlier_formats import (
    ALLENNLP_MARK,
    is_first_version,
    reader_with_first_defaults,
    stored_reader,
)
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.sections import reads_votes
from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.readers import DatasetReader, read_documents
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import TokenIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Counts
from wiser_ext.integrations.allennlp._archives import KeptRules, corpus_of, training_config
from wiser_ext.integrations.allennlp._model import AllenModel, ModelAdapter
from wiser_ext.taggers.archives.archive import archived_config
from wiser_ext.taggers.archives.layout import with_paths_in
from wiser_ext.taggers.inference.base import examples_to_tag
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.training.labelling import check_rules_travel, label_for_training
from wiser_ext.taggers.training.trainer import Trainer
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import LABELS, METRICS, Run
from wiser_ext.tasks.settings import data_sections

logger = logging.getLogger(__name__)

_REPEATS_OF_A_CORRECTION = 4


@dataclass
class ExampleField(Field):
    """Reaches the model as it is. The model's adapter indexes and pads it, as `wiser train` does."""

    example: Example
    indexers: Mapping[str, TokenIndexer]
    counted: Example | None = None

    def count_vocab_items(self, counter: Mapping[str, dict[str, int]]) -> None:
        counts: Counts = defaultdict(Counter)
        if self.counted is not None:
            self.counted.count(self.indexers, counts)
        for namespace, found in counts.items():
            for entry, count in found.items():
                counter[namespace][entry] += count

    def get_padding_lengths(self) -> dict[str, int]:
        return {}

    def as_tensor(self, padding_lengths: dict[str, int]) -> "ExampleField":
        return self

    def batch_tensors(self, fields: list["ExampleField"]) -> list["ExampleField"]:
        return fields

    def human_readable_repr(self) -> list[str]:
        return self.example.tokens

    to_json = human_readable_repr

    def __len__(self) -> int:
        return len(self.example)

    def __str__(self) -> str:
        return " ".join(self.example.tokens)


class TrainerRefusal:
    """Stands for a trainer of ours, which AllenNLP's cannot replace."""

    type_name: ClassVar[str]

    @classmethod
    def from_params(cls, *_: Any, **__: Any) -> NoReturn:
        raise _refusal(cls.type_name)


def _refusal(trainer: str) -> ConfigError:
    return ConfigError(
        f"AllenNLP's trainer cannot run '{trainer}'. Use `wiser train` with the same arguments.",
        "trainer.type",
    )


class ReaderAdapter(AllenReader):
    type_name: ClassVar[str]

    def __init__(
        self, reader: DatasetReader, run: "_TrainingRun | None" = None, rules: KeptRules | None = None
    ) -> None:
        super().__init__()
        self.reader = reader
        self._run, self._rules = run, rules

    @classmethod
    def from_params(cls, params: Any, serialization_dir: str | None = None, **extras: Any) -> "ReaderAdapter":
        section = {**params.as_dict(quiet=True), "type": cls.type_name}
        if serialization_dir is None:
            return cls(build_reader(section, "dataset_reader"))
        folder = Path(serialization_dir)
        section = with_paths_in(
            reader_with_first_defaults(section) if is_first_version(folder) else section, folder
        )
        reader = build_reader(section, "dataset_reader")
        if not (folder / "config.json").exists():
            return cls(reader)
        # A folder with weights is an archive that is being opened, unless a trainer is recovering from it.
        if "local_rank" in extras or not any(folder.glob("*.th")):
            return cls(reader, _TrainingRun(folder))
        reader = build_reader(stored_reader(section), "dataset_reader")
        reader.tokenizer.tokenize("", "")  # While the archive's files are there.
        return cls(reader, rules=KeptRules(folder) if reads_votes(archived_config(folder)) else None)

    def _read(self, file_path: str) -> Iterator[Instance]:
        fields = self._run.fields(str(file_path)) if self._run else None
        if fields is None:
            labeller = self._rules.labeller if self._rules else None
            parts = examples_to_tag(read_documents(file_path, reader=self.reader), self.reader, labeller)
            examples = self.reader.limited(itertools.chain.from_iterable(parts))
            fields = [ExampleField(example, self.reader.token_indexers) for example in examples]
        return (Instance({"tokens": field}) for field in fields)

    def __reduce__(self) -> tuple[Any, ...]:
        # Its own class is made at run time, and cannot be pickled.
        return ReaderAdapter, (self.reader, self._run)


class _TrainingRun:
    """AllenNLP does not tell a reader which split it reads, so that is looked up in the run's config."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not any(folder.glob("*.th")):
            (folder / ALLENNLP_MARK).parent.mkdir(exist_ok=True)
            (folder / ALLENNLP_MARK).touch()
        config, self._start = training_config(folder)
        _check_before_slow_work(config)
        self._reads_votes = reads_votes(config)
        self._experiment = Experiment.from_config(data_sections(config))
        self._examples: dict[str, Sequence[Example]] | None = None

    def fields(self, path: str) -> list[ExampleField] | None:
        experiment = self._experiment
        splits = [split for split, given in experiment.given_paths().items() if given == path]
        if not splits:
            return None
        if self._examples is None:
            # One of several workers labels, and the rest read back.
            with FileLock(self._folder / ".labels.lock"):
                labels = self._folder / LABELS
                if not (labels / METRICS).exists():
                    label_for_training(experiment, Run(self._folder), experiment.uses_test)
                    if self._reads_votes and labels.exists():
                        check_rules_travel(experiment, labels)
            corpus = corpus_of(self._folder, experiment, self._reads_votes)
            # As lists, since forked loaders would share one place in a file.
            self._examples = {split: list(examples) for split, examples in corpus.examples().items()}
            if corrected := corpus.examples_of(corpus.answered()):
                logger.warning(
                    "AllenNLP's trainer has no last stage, so the %d corrected sentences are mixed in with "
                    "the others. `wiser train` gains more from them.",
                    len(corrected),
                )
                self._examples["train"] = [*self._examples["train"], *corrected * _REPEATS_OF_A_CORRECTION]
        examples = self._examples.get(splits[0])
        if examples is None:
            return None
        if splits[0] == "train" and len(splits) > 1:
            examples = _with_gold(examples, self._examples.get(splits[1], []))
        indexers = experiment.reader.token_indexers
        return [
            ExampleField(example, indexers, experiment.counted(splits[0], example)) for example in examples
        ]


def _with_gold(train: Sequence[Example], scored: Sequence[Example]) -> list[Example]:
    """For a file that is trained and scored on: the loss takes the posterior, and scores take the gold."""
    gold = {(example.inputs, example.start): example for example in scored}
    matches = [
        gold.get((example.inputs, example.start), dataclasses.replace(example, spans=None))
        for example in train
    ]
    return [
        example if example.posterior is None else dataclasses.replace(match, posterior=example.posterior)
        for example, match in zip(train, matches, strict=True)
    ]


def _type_of(section: Any) -> Any:
    return section.get("type") if isinstance(section, dict) else section


def _check_before_slow_work(config: Config) -> None:
    trainer = _type_of(config.get("trainer"))
    if trainer in Trainer.list_available() and trainer != Trainer.default_type:
        raise _refusal(trainer)
    model = _type_of(config.get("model"))
    if model not in AllenModel.list_available():
        return  # AllenNLP reports it.
    if not issubclass(AllenModel.resolve_class_name(model)[0], ModelAdapter):
        raise ConfigError(
            f"AllenNLP's own '{model}' cannot take our readers' output. Use 'wiser_crf_tagger'.", "model.type"
        )
    check(Model, config["model"], "model")
