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
from wiser_ext.tasks.earlier_tasks import TASK_RECORD
from wiser_ext.tasks.text_settings import with_settings_from_data

FORMAT = Format("wiser task", 1)
CONFIG_FILE, TERMS_FILE = "config.jsonnet", "accepted_terms.tsv"


class Task:
    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.config_file, self.rules_file = self.folder / CONFIG_FILE, self.folder / "rules.py"
        self.terms_file, self.corrections_file = self.folder / TERMS_FILE, self.folder / DEFAULT_FILE
        self.labels, self.tagger = self.folder / "labels", self.folder / "tagger"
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
        """Those that a person's work is in, as far as they exist."""
        files = [self.config_file, self.rules_file, self.terms_file, self.corrections_file, self.schema_file]
        return [file for file in files if file.is_file()]

    @property
    def is_movable(self) -> bool:
        """The config of an earlier release's task has paths from the working folder."""
        return self._record.exists()

    def remember_place(self) -> None:
        write_json(self._record, FORMAT.stamp() | {"made_in": str(self.folder.resolve())})

    def with_text_found(self, config: Config) -> Config:
        """A task that has moved without its text still finds that, from where the task was made."""
        if not self._record.exists():
            return config
        FORMAT.verify(record := read_json(self._record), self._record)
        outside = (self.folder / "..").as_posix() + "/"

        def found(_: str, name: str) -> str:
            if not name.startswith(outside) or Path(split_part(name)[0]).exists():
                return name
            earlier = os.path.normpath(Path(record["made_in"], "..", name.removeprefix(outside)))
            return earlier if Path(split_part(earlier)[0]).exists() else name

        return dict(map_strings(config, found))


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
        if expand_path(config).is_dir() and not (expand_path(config) / CONFIG_FILE).exists():
            raise WiserError(f"{config} is a folder with no {CONFIG_FILE}. Name a task's folder or a config.")
        return cls(
            find_file(expand_path(config) / CONFIG_FILE if expand_path(config).is_dir() else config), changes
        )

    @property
    def file(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @property
    def task(self) -> Task | None:
        return Task(self.file.parent) if self.file and self.file.name == CONFIG_FILE else None

    def as_written(self) -> Config:
        config = load_config(self.source, self.overrides)
        if self.task is None:
            return config
        reader = config.get("dataset_reader")
        if (
            self.task.is_movable
            and isinstance(reader, dict)
            and "dataset_reader.corrections" in self.overrides
        ):
            reader.setdefault("schema", self.task.schema_file.as_posix())  # Other answers, of the same types.
        return self.task.with_text_found(config)

    def load(self) -> Config:
        return with_settings_from_data(self.as_written())

    def folder_for(self, given: StrPath | None, command: str) -> Path:
        """Where the command writes."""
        if given is not None:
            return Path(given)
        if self.task is None:
            raise WiserError("Name the folder to write to with -s DIR, or give a task's folder.")
        return self.task.labels if command == "label" else self.task.tagger
