"""The files that the page offers: what each was made from, how good it is, and whether it is behind."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wiser_ext.answers.declared_values import declared_values
from wiser_ext.core.cache import content_key
from wiser_ext.core.config.loading import Config, map_strings
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import absolute
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.readers.source import split_part
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.score import ESTIMATE_KEYS, FEWEST_SENTENCES
from wiser_ext.tasks.run import LABEL_MODEL, Run
from wiser_ext.workflows.reviewing.files import Review

FORMAT = Format("wiser review downloads", 1)

# The name of the file that each job makes.
FILE_NAMES = {
    "train": "model.tar.gz",
    "distil": "student.tar.gz",
    "entities": "entities.xlsx",
    "documents": "documents.xlsx",
    "redact": "redacted.zip",
}
_MADE_OF_THE_TEXT = ("entities", "documents", "redact")

_REASONS = {
    "answers": "The answers have changed.",
    "types": "The types have changed.",
    "values": "The way that values are read has changed.",
    "rules": "The rules or their terms have changed.",
    "text": "The text has changed.",
    "settings": "The config has changed.",
    "tagger": "A newer tagger has been trained.",
    "teacher": "The tagger that it was made from is behind.",
}
_DEV_F1 = ("best_validation_f1-measure-overall", "validation_f1-measure-overall")


class Downloads:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._records_file = review.folders.jobs / "downloads.json"
        self.paths = {
            "train": Run(review.folders.tagger).archive,
            "distil": Run(review.folders.student).archive,
            **{job: review.folders.jobs / FILE_NAMES[job] for job in _MADE_OF_THE_TEXT},
        }
        self._content_stamp = functools.lru_cache(256)(lambda name, _: file_stamp(name))

    def sources_now(self) -> dict[str, Any]:
        """Stamps of all that a file is made from. They are taken before its job, so no change is missed."""
        config = self._review.config_as_written()
        answers = self._review.answers.current
        schema = self._review.schema_file.read()
        values = declared_values(self._review.schema_file.path)
        return {
            "count": len(answers),
            "answers": content_key([answer.id for answer in answers]),
            "types": schema.names,
            "renames": dict(schema.new_names),
            "values": content_key(values.as_json()) if values else None,
            "rules": self._stamps(self._rule_files(config)),
            "text": content_key(self._stamps(self._text_files(config))),
            "settings": content_key(_settings_in(config)),
            "tagger": _size_and_time(self.paths["train"]),
        }

    def record(self, job: str, made_from: dict[str, Any], metrics: dict[str, Any]) -> None:
        # The schema lists a type that rules vote for only later, and that is then no change.
        voted_for = LabelModel.load(self._review.labels_to_show / LABEL_MODEL).tag_set.entity_types
        made_from = made_from | {"types": sorted({*made_from["types"], *voted_for})}
        record = {"file": _size_and_time(self.paths[job]), "made_from": made_from, "metrics": metrics}
        write_json(self._records_file, FORMAT.stamp() | self._records() | {job: record})

    def described(self) -> list[dict[str, Any]]:
        """Those that exist, each with the reasons why it is `behind`."""
        jobs = [job for job, path in self.paths.items() if path.exists()]
        if not jobs:
            return []
        now = self.sources_now()
        changed_since_training: list[str] = []
        descriptions = []
        for job in jobs:
            status = self.paths[job].stat()
            record = self._records().get(job, {})
            if record.get("file") == _size_and_time(self.paths[job]):
                made_from = record["made_from"]
                metrics = record["metrics"]
                changed = self._changed_since(made_from, now)
                source = _source_of(job, made_from["count"], from_tagger=made_from["tagger"] is not None)
            else:
                metrics_file = Run(self.paths[job].parent).metrics_file
                metrics = read_json(metrics_file) if metrics_file.exists() else {}
                changed = self._written_after(status.st_mtime_ns)
                source = f"Made outside this page, with {_answers(metrics.get('corrections', 0))}."
            if job == "train":
                changed = [name for name in changed if name != "tagger"]
                changed_since_training = changed
            elif not changed and _is_handed_on(job, changed_since_training):
                changed = ["teacher"]
            descriptions.append(
                {
                    "job": job,
                    "name": FILE_NAMES[job],
                    "bytes": status.st_size,
                    "time": status.st_mtime,
                    "source": source,
                    "quality": summary_of(metrics),
                    "behind": [_REASONS[name] for name in changed],
                }
            )
        return descriptions

    def _changed_since(self, made_from: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
        # The job has also listed the files that Python rules read, which the config does not name.
        rules = now["rules"] | self._stamps(map(Path, made_from["rules"]))
        has_new_type = not set(now["types"]) <= set(made_from["types"])
        has_changed = {
            "answers": now["answers"] != made_from["answers"],
            "types": has_new_type or now["renames"] != made_from["renames"],
            "values": now["values"] != made_from.get("values"),
            "rules": rules != made_from["rules"],
            "text": now["text"] != made_from["text"],
            "settings": now["settings"] != made_from["settings"],
            "tagger": now["tagger"] != made_from["tagger"],
        }
        return [name for name in has_changed if has_changed[name]]

    def _written_after(self, time: int) -> list[str]:
        """A file that a command has made has no record, so it is judged by the times of the others."""
        review = self._review
        config = review.config_as_written()
        sources = {
            "answers": [review.corrections],
            "types": [review.schema_file.path],
            "rules": self._rule_files(config),
            "text": self._text_files(config),
            "settings": self._config_files(),
            "tagger": [self.paths["train"]],
        }
        return [
            name
            for name, paths in sources.items()
            if any(written > time for path in paths for _, _, written in _listing(path))
        ]

    def _rule_files(self, config: Config) -> list[Path]:
        """The files that the config's rules name, and a task's own modules."""
        names: list[str] = []
        reader = config.get("dataset_reader")
        if isinstance(reader, dict):
            map_strings(reader.get("rules"), lambda _, name: names.append(name))
        # Terms and patterns are strings too, so only those with an ending are tried.
        paths = [self._review.path_of(name) for name in names if Path(name).suffix[1:].isalpha()]
        files = [path for path in paths if path and _is_file(path)]
        if task := self._review.task:
            files += task.folder.glob("*.py")
        return files

    def _text_files(self, config: Config) -> list[Path]:
        names = [config.get("train_data_path"), config.get("validation_data_path")]
        paths = [self._review.path_of(split_part(name)[0]) for name in names if isinstance(name, str)]
        return [path for path in paths if path]

    def _config_files(self) -> list[Path]:
        origin = self._review.origin
        if origin is None or origin.file is None:
            return []
        return [origin.file, *origin.file.parent.glob("*.libsonnet")]

    def _stamps(self, paths: Iterable[Path]) -> dict[str, Any]:
        """A file is read again only when its size or its time has changed."""
        return {str(absolute(path)): self._content_stamp(str(path), _listing(path)) for path in paths}

    def _records(self) -> dict[str, Any]:
        if not self._records_file.exists():
            return {}
        records: dict[str, Any] = read_json(self._records_file)
        FORMAT.verify(records, self._records_file)
        return records


def summary_of(metrics: Mapping[str, Any]) -> str:
    """A sentence on how good a model is, or the figures of a redaction."""
    if "summary" in metrics:
        return " ".join(metrics["summary"])
    if "agreement" in metrics:
        size = metrics.get("size", "quick")  # Earlier releases had only that one.
        return (
            f"The {size} student agrees with its teacher at F1 {100 * metrics['agreement']:.0f}, "
            f"and tags {metrics['words_per_second']:,} words a second."
        )
    for key in _DEV_F1:
        if key in metrics:
            return f"F1 on your dev file: {100 * metrics[key]:.1f}."
    if ESTIMATE_KEYS[0] in metrics:
        f1, low, high = (100 * metrics[key] for key in ESTIMATE_KEYS)
        return f"Estimated F1, from your random answers: {f1:.0f} (95% interval: {low:.0f} to {high:.0f})."
    return f"It has no score, which takes a dev file or at least {FEWEST_SENTENCES} random answers."


def existing(path: Path, how_to_make: str) -> Path:
    if not path.exists():
        raise WiserError(f"There is no {path.name} yet. {how_to_make} first.")
    return path


def _source_of(job: str, count: int, from_tagger: bool) -> str:
    if job == "train":
        return f"Trained on your text, your rules and {_answers(count)}."
    model = "the tagger" if from_tagger else "your rules"
    return f"Made from {model} and {_answers(count)}."


def _answers(count: int) -> str:
    return "1 answer" if count == 1 else f"{count:,} answers"


def _is_handed_on(job: str, changed_since_training: list[str]) -> bool:
    """Whether a file is behind because the tagger is. A spreadsheet has the present answers and text."""
    made_up_for = {"answers", "text", "values"} if job in _MADE_OF_THE_TEXT else set()
    return bool(set(changed_since_training) - made_up_for)


def _settings_in(config: Config) -> Config:
    """A run's copy of its config gains these keys from the answers and the types, which have own stamps."""
    reader = config.get("dataset_reader")
    if not isinstance(reader, dict):
        return config
    left_out = ("corrections", "entity_types", "renamed_types")
    return config | {"dataset_reader": {key: value for key, value in reader.items() if key not in left_out}}


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A pattern may be too long for a file's name.
        return False


def _size_and_time(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None


def _listing(path: Path) -> tuple[tuple[str, int, int], ...]:
    """The name, size and time of a file, or of a folder and all that is below it."""
    entries = [path, *path.rglob("*")] if path.is_dir() else [path]
    statuses = [(entry, entry.stat()) for entry in entries if entry.exists()]
    return tuple((str(entry), status.st_size, status.st_mtime_ns) for entry, status in statuses)
