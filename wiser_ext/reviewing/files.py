"""The files that a review reads and writes."""

import math
from pathlib import Path

from wiser_ext.config.loading import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, absolute, expand_path
from wiser_ext.corrections.records import DEFAULT_FILE
from wiser_ext.runs.run import LABEL_MODEL, Run
from wiser_ext.runs.task import Origin, Task
from wiser_ext.terms.term_lists import ACCEPTED_TERMS
from wiser_ext.workflows.label import label


class Review:
    """The files that a review of a task or a run reads and writes."""

    def __init__(self, folder: StrPath, corrections: StrPath | None) -> None:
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
        self.has_tagger = self.task is not None or self.tagger == given.folder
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
        if task:
            label(task.folder, corrections=corrections if self.corrections.exists() else None)
        elif (newer := Run(self.labels)).labels and _written(newer) > _written(given):
            self.run = newer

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


def _written(run: Run) -> float:
    return (run.labels / LABEL_MODEL).stat().st_mtime if run.labels else math.inf
