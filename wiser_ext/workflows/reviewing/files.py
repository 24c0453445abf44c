"""The files of a review: where its answers go, which labels it shows, and where its jobs write."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.schema_file import SchemaFile
from wiser_ext.core.config.earlier_formats import stored_reader
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, absolute, expand_path, private_scratch
from wiser_ext.core.scratch import Scratch
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.posterior_dataset import TOKENIZER_KEYS
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.terms.term_lists import ACCEPTED_TERMS
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.tasks.run import LABEL_MODEL, Run
from wiser_ext.tasks.settings import device_in
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.reviewing.sentences import Sentences
from wiser_ext.workflows.reviewing.shown_rules import ShownRules
from wiser_ext.workflows.reviewing.team import Screens, checked_name
from wiser_ext.workflows.reviewing.voting import has_long_text, label_for_review
from wiser_ext.workflows.workbench import labels_in

# It is hidden, so that no reader takes it for text and no run for a file in its way.
_JOBS_FOLDER = ".wiser.review"


class Folders(NamedTuple):
    """Where the jobs of a review write."""

    labels: Path
    tagger: Path
    student: Path
    jobs: Path  # For their state, their log and the spreadsheet.

    @classmethod
    def of_task(cls, task: Task) -> "Folders":
        return cls(task.labels, task.tagger, task.student, task.folder / _JOBS_FOLDER)

    @classmethod
    def of_run(cls, run: Run) -> "Folders":
        task = run.origin.task if run.origin else None
        folder = run.folder.resolve()
        if task and folder in (task.labels.resolve(), task.tagger.resolve()):
            return cls.of_task(task)
        student = folder.with_name("student")
        if run.labels == run.folder:
            return cls(run.folder, folder.with_name("tagger"), student, folder / _JOBS_FOLDER)
        # A training run keeps the labels that it trained on, so new ones go beside it.
        return cls(folder.with_name(f"{folder.name}-labels"), run.folder, student, folder / _JOBS_FOLDER)


class Review:
    """The files of the review of a task, or of a run's folder.

    A task is labelled first. With `starts_early`, only the start of a long text is: `is_whole` is then
    false, and the caller is to label all of it into `votes_folder`, and to `show` that.
    """

    def __init__(
        self,
        folder: StrPath,
        corrections: StrPath | None,
        starts_early: bool = False,
        annotator: str | None = None,
    ) -> None:
        self.annotator = checked_name(annotator)  # For whoever gives no name of their own.
        given_task = Task.at(folder)
        self._is_a_task = given_task is not None
        self.run = Run(given_task.labels if given_task else folder)  # The one whose labels are shown.
        self.origin = Origin(given_task.config_file) if given_task else self.run.origin
        self.task = self.origin.task if self.origin else None
        self.folders = Folders.of_task(given_task) if given_task else Folders.of_run(self.run)
        self.working_folder = Path.cwd() if given_task else self.run.working_folder

        self._reader = _reader_in(self.config_as_written())
        self.named_corrections = self.path_of(self._reader.get("corrections"))
        self.corrections = self._chosen_corrections(corrections)
        self.answers = Answers(self.corrections)
        self.screens = Screens(self.answers)
        self.schema_file = SchemaFile(self.answers, self._reader, self._schema_path())
        self._encoder: SentenceEncoder | None = None
        self._encoder_settings: dict[str, Any] | None = None

        if given_task:
            self._label(Origin(given_task.config_file), starts_early)
        else:
            self.show(_later_labelled(self.run, Run(self.folders.labels)))

    def show(self, run: Run, is_whole: bool = True) -> None:
        """From now on, sentences and votes come from this run."""
        self.labels_to_show = labels_in(run)
        self.run = run
        self.config = run.config
        self.is_whole = is_whole

    def sentences(self, splits: Sequence[str] = ("train",)) -> Sentences:
        with_gold = _reader_in(self.config).get("learn_from_gold") is True
        sentences = Sentences(self.labels_to_show, splits, with_gold)
        sentences.new_names = self.schema_file.read(sentences.model.tag_set.entity_types).new_names
        return sentences

    def rules(self) -> ShownRules:
        return ShownRules(self.labels_to_show, self.origin if self._is_a_task else None)

    @cached_property
    def votes_folder(self) -> Path:
        """Where labels go that have not learned from the answers. They replace none that may have."""
        if self.annotator is not None:  # Colleagues' servers may be starting on the same folder.
            return self._scratch.path / "labels"
        labels = self.folders.labels
        named = self.named_corrections
        has_answers = named is not None and named.exists() and named.stat().st_size > 0
        may_have_learned = has_answers or (labels / LEARNER_FILE).exists()
        return self._scratch.path / "labels" if may_have_learned and Run(labels).labels else labels

    @property
    def device(self) -> Device | None:
        return device_in(self.config)

    @property
    def encoder(self) -> SentenceEncoder | None:
        """It stays the same for as long as the config names it, so that it is loaded once."""
        settings = learners_transformer(self.config)
        if settings is None:
            return None
        if settings != self._encoder_settings:
            folder = self.working_folder / expand_path(settings["model_name"])
            name = str(folder) if folder.exists() else settings["model_name"]
            self._encoder = SentenceEncoder(settings | {"model_name": name})
            self._encoder_settings = settings
        return self._encoder

    @property
    def terms_file(self) -> Path | None:
        """The dictionary of accepted terms, if the config reads one."""
        rules = self._reader.get("rules")
        if not isinstance(rules, list):
            return None
        for rule in rules:
            if isinstance(rule, dict) and rule.get("name") == ACCEPTED_TERMS:
                return self.path_of(rule.get("terms"))
        return None

    def config_as_written(self) -> Config:
        """The user's own config as it is now. A mistake in it must not stop the review of a run."""
        if self.origin is None or self.origin.file is None:
            return self.run.config
        try:
            return Origin(absolute(self.origin.file), self.origin.overrides).as_written()
        except WiserError:
            if self.task is None or self.run.command is None:
                return self.run.config
            # The task may have moved, so its files are not looked for where the run's copy has them.
            terms = {"name": ACCEPTED_TERMS, "terms": str(absolute(self.task.terms_file))}
            reader = {"corrections": str(absolute(self.task.corrections_file)), "rules": [terms]}
            return {"dataset_reader": reader}

    def path_of(self, name: object) -> Path | None:
        """The path that a value of the config stands for. It is relative where that is short."""
        if not isinstance(name, str):
            return None
        path = absolute(self.working_folder / expand_path(name))
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    @cached_property
    def _scratch(self) -> Scratch:
        return private_scratch()

    def _label(self, origin: Origin, starts_early: bool) -> None:
        start_only = starts_early and has_long_text(origin)
        folder = self._scratch.path / "start" if start_only else self.votes_folder
        label_for_review(origin, folder, start_only=start_only)
        self.show(Run(folder), is_whole=not start_only)

    def _chosen_corrections(self, given: StrPath | None) -> Path:
        path = expand_path(given) if given else self.named_corrections or Path(DEFAULT_FILE)
        run_folder = self.run.folder.resolve()
        if path.resolve().is_relative_to(run_folder) and run_folder != Path.cwd():
            raise WiserError(
                f"{path} lies in the run's folder, where your work would be easy to lose. Name another."
            )
        return path

    def _schema_path(self) -> Path | None:
        """None leaves the schema beside the answers."""
        if named := self.path_of(self._reader.get("schema")):
            return named
        return self.task.schema_file if self.task and self.task.is_movable else None


def reader_like(config: Config) -> DatasetReader:
    """A reader of any format, which cuts text as a run with this config did."""
    reader = stored_reader(config.get("dataset_reader", {}))
    return build_reader({key: reader[key] for key in (*TOKENIZER_KEYS, "type_map") if key in reader}, "")


def _reader_in(config: Config) -> dict[str, Any]:
    reader = config.get("dataset_reader")
    return reader if isinstance(reader, dict) else {}


def _later_labelled(given: Run, beside: Run) -> Run:
    """An earlier review of a training run may have written newer labels beside it."""
    if given.labels is None or beside.labels is None:
        return given
    is_newer = (beside.labels / LABEL_MODEL).stat().st_mtime > (given.labels / LABEL_MODEL).stat().st_mtime
    return beside if is_newer else given
