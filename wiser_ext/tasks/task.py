"""A task is a folder, with all that a person has put into it and the runs that are made from that."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wiser_ext.answers.file import DEFAULT_FILE
from wiser_ext.answers.schema import SCHEMA_FILE
from wiser_ext.core.config.loading import Config, Overrides, load_config, map_strings, parsed_overrides
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.readers.source import split_part
from wiser_ext.tasks.completion import Completed, complete
from wiser_ext.tasks.earlier_tasks import TASK_RECORD

FORMAT = Format("wiser task", 1)
CONFIG_FILE = "config.jsonnet"
TERMS_FILE = "accepted_terms.tsv"


class Task:
    """The paths of a task's files and runs. None of them need exist yet."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.config_file = self.folder / CONFIG_FILE
        self.rules_file = self.folder / "rules.py"
        self.terms_file = self.folder / TERMS_FILE
        self.corrections_file = self.folder / DEFAULT_FILE
        self.labels = self.folder / "labels"
        self.tagger = self.folder / "tagger"
        self.student = self.folder / "student"
        self.schema_file = self.folder / SCHEMA_FILE
        self._record = self.folder / TASK_RECORD

    @classmethod
    def at(cls, path: StrPath) -> "Task | None":
        """The task with this folder. A folder that is a run itself is taken as that."""
        task = cls(expand_path(path))
        return task if task.config_file.is_file() and not (task.folder / "meta.json").exists() else None

    @classmethod
    def that_made(cls, folder: Path) -> "Task | None":
        """The task whose labels, tagger or student the folder holds."""
        task = cls.at(folder.resolve().parent)
        return task if task and folder.resolve() in (task.labels, task.tagger, task.student) else None

    @property
    def own_files(self) -> list[Path]:
        """The files that hold a person's work, as far as they exist."""
        files = [self.config_file, self.rules_file, self.terms_file, self.corrections_file, self.schema_file]
        return [file for file in files if file.is_file()]

    @property
    def is_movable(self) -> bool:
        """Whether its config's paths start from its folder. Earlier releases used the working folder."""
        return self._record.exists()

    def remember_place(self) -> None:
        write_json(self._record, FORMAT.stamp() | {"made_in": str(self.folder.resolve())})

    def with_text_found(self, config: Config) -> Config:
        """A task that has moved without its text still finds that, from where the task was made."""
        if not self._record.exists():
            return config
        record = read_json(self._record)
        FORMAT.verify(record, self._record)
        outside = (self.folder / "..").as_posix() + "/"

        def existing_path(_: str, name: str) -> str:
            if not name.startswith(outside) or Path(split_part(name)[0]).exists():
                return name
            earlier = os.path.normpath(Path(record["made_in"], "..", name.removeprefix(outside)))
            return earlier if Path(split_part(earlier)[0]).exists() else name

        return dict(map_strings(config, existing_path))


@dataclass(frozen=True)
class Origin:
    """What a command was given: a config or a task, and changes to it."""

    source: Path | Mapping[str, Any]
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        config: StrPath | Mapping[str, Any],
        overrides: Overrides = None,
        corrections: StrPath | None = None,
    ) -> "Origin":
        changes = parsed_overrides(overrides)
        if corrections is not None:
            find_file(corrections)
            changes["dataset_reader.corrections"] = os.fspath(corrections)
        if isinstance(config, Mapping):
            return cls(config, changes)
        path = expand_path(config)
        if not path.is_dir():
            return cls(find_file(config), changes)
        if not (path / CONFIG_FILE).exists():
            raise WiserError(f"{config} is a folder with no {CONFIG_FILE}. Name a task's folder or a config.")
        return cls(find_file(path / CONFIG_FILE), changes)

    @property
    def file(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @property
    def task(self) -> Task | None:
        return Task(self.file.parent) if self.file and self.file.name == CONFIG_FILE else None

    def as_written(self) -> Config:
        """The config after the overrides. No text and no answers are read for it."""
        config = load_config(self.source, self.overrides)
        if self.task is None:
            return config
        reader = config.get("dataset_reader")
        has_other_answers = "dataset_reader.corrections" in self.overrides
        if has_other_answers and self.task.is_movable and isinstance(reader, dict):
            reader.setdefault("schema", self.task.schema_file.as_posix())  # They have the task's types.
        return self.task.with_text_found(config)

    def complete(self) -> Completed:
        """The config with what its files say of tokens and types, and the answers that it names."""
        return complete(self.as_written())

    def load(self) -> Config:
        """The config as a run stores it."""
        return self.complete().config

    def folder_for(self, given: StrPath | None, command: str) -> Path:
        """The folder that the command writes to."""
        if given is not None:
            return Path(given)
        if self.task is None:
            raise WiserError("Name the folder to write to with -s DIR, or give a task's folder.")
        return self.task.labels if command == "label" else self.task.tagger
