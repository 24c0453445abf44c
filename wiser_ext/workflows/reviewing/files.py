"""The files that a review reads and writes."""

import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.schema_file import SchemaFile
from wiser_ext.core.config.earlier_formats import stored_reader
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, absolute, expand_path
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.posterior_dataset import TOKENIZER_KEYS
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.terms.term_lists import ACCEPTED_TERMS
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.tasks.experiment import device_in
from wiser_ext.tasks.run import LABEL_MODEL, Run
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.reviewing.sentences import Sentences
from wiser_ext.workflows.reviewing.voting import vote, vote_elsewhere, vote_on_start
from wiser_ext.workflows.workbench import labels_in


class Review:
    """The files that a review of a task or a run reads and writes."""

    def __init__(self, folder: StrPath, corrections: StrPath | None, starts_early: bool = False) -> None:
        task, given = Task.at(folder), Run(folder)
        self.origin = Origin(task.config_file) if task else given.origin
        self.task = self.origin.task if self.origin else None
        # A training run keeps the labels that it trained on, so new ones go beside it.
        if (own := self.task) and (task or given.folder.resolve() == own.tagger.resolve()):
            self.labels, self.tagger = own.labels, own.tagger
        elif given.labels == given.folder:
            self.labels, self.tagger = given.folder, given.folder.parent / "tagger"
        else:
            self.labels, self.tagger = (
                given.folder.resolve().with_name(f"{given.folder.resolve().name}-labels"),
                given.folder,
            )
        self.working_folder = Path.cwd() if task else given.working_folder
        self.run = Run(self.labels) if task else given
        reader = self._config().get("dataset_reader")
        self.reader = reader if isinstance(reader, dict) else {}
        self.named_corrections = self._path(self.reader.get("corrections"))
        self.corrections = (
            expand_path(corrections) if corrections else self.named_corrections or Path(DEFAULT_FILE)
        )
        if (
            self.corrections.resolve().is_relative_to(self.run.folder.resolve())
            and self.run.folder.resolve() != Path.cwd()
        ):
            raise WiserError(
                f"{self.corrections} lies in the run's folder, where your work would be easy to lose. "
                "Name another."
            )
        self.answers = Answers(self.corrections)
        own_schema = self.task.schema_file if self.task and self.task.is_movable else None
        self.schema_file = SchemaFile(
            self.answers, self.reader, self._path(self.reader.get("schema")) or own_schema
        )
        self._scratch = tempfile.TemporaryDirectory()
        self.scratch = Path(self._scratch.name)
        self._encoder: tuple[dict[str, Any], SentenceEncoder] | None = None
        self.read_the_rest: Callable[[], None] | None = None  # Set while only the text's start is shown.
        if task:
            self._vote(task, starts_early)
        else:
            self.show(
                newer if (newer := Run(self.labels)).labels and _written(newer) > _written(given) else given
            )

    def show(self, run: Run) -> None:
        self.run, self.labels_to_show, self.config, self.read_the_rest = run, labels_in(run), run.config, None

    def _vote(self, task: Task, starts_early: bool) -> None:
        """The task's own labels are not replaced by ones that have not learned from its corrections."""
        has_answers = (file := self.named_corrections) and file.exists() and file.stat().st_size
        has_learned = has_answers or (task.labels / LEARNER_FILE).exists()
        folder = self.scratch / "labels" if has_learned and Run(task.labels).labels else task.labels
        start = self.scratch / "start"
        if not (starts_early and vote_on_start(config := Origin(task.config_file).load(), start)):
            vote(task, folder)
            self.show(Run(folder))
            return

        def read_the_rest() -> None:
            vote_elsewhere(task, folder)
            self.show(Run(folder))

        self.show(Run(start))
        self.config, self.read_the_rest = config, read_the_rest

    @property
    def device(self) -> Device | None:
        return device_in(self.config)

    @property
    def encoder(self) -> SentenceEncoder | None:
        """The same one for as long as the config names it, so that it is loaded once."""
        if (settings := learners_transformer(self.config)) is None:
            return None
        if self._encoder is None or self._encoder[0] != settings:
            folder = self.working_folder / expand_path(settings["model_name"])
            self._encoder = (
                settings,
                SentenceEncoder(settings | ({"model_name": str(folder)} if folder.exists() else {})),
            )
        return self._encoder[1]

    def sentences(self, splits: Sequence[str] = ("train",)) -> Sentences:
        sentences = Sentences(self.labels_to_show, splits, _learns_from_gold(self.config))
        sentences.new_names = self.schema_file.read(sentences.model.tag_set.entity_types).new_names
        return sentences

    @property
    def terms_file(self) -> Path | None:
        """The dictionary of accepted terms that the config reads."""
        rules = self.reader.get("rules")
        if isinstance(rules, list):
            for rule in rules:
                if isinstance(rule, dict) and rule.get("name") == ACCEPTED_TERMS:
                    return self._path(rule.get("terms"))
        return None

    def _config(self) -> Config:
        """The user's own, since the task may have moved. A mistake in it must not stop the review."""
        try:
            return (
                Origin(absolute(self.origin.file), self.origin.overrides).as_written()
                if self.origin and self.origin.file
                else self.run.config
            )
        except WiserError:
            if self.task is None or self.run.command is None:
                return self.run.config
            rule = {"name": ACCEPTED_TERMS, "terms": str(absolute(self.task.terms_file))}
            return {
                "dataset_reader": {"corrections": str(absolute(self.task.corrections_file)), "rules": [rule]}
            }

    def _path(self, name: object) -> Path | None:
        if not isinstance(name, str):
            return None
        path = absolute(self.working_folder / expand_path(name))
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _learns_from_gold(config: Config) -> bool:
    reader = config.get("dataset_reader")
    return isinstance(reader, dict) and reader.get("learn_from_gold") is True


def _written(run: Run) -> float:
    return (run.labels / LABEL_MODEL).stat().st_mtime if run.labels else math.inf


def reader_like(config: Config) -> DatasetReader:
    """It reads any format, and cuts text as a run with this config did."""
    reader = stored_reader(config.get("dataset_reader", {}))
    return build_reader({key: reader[key] for key in (*TOKENIZER_KEYS, "type_map") if key in reader}, "")
