"""Whether a task's labels were made from its files as they are now."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import content_key
from wiser_ext.core.config.loading import Config
from wiser_ext.core.paths import absolute, expand_path
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.core.user_files import file_stamp
from wiser_ext.core.version import VERSION
from wiser_ext.documents.readers.source import split_part
from wiser_ext.tasks.run import MADE_FROM, METRICS
from wiser_ext.tasks.task import Origin, Task

FORMAT = Format("wiser inputs", 1)


def inputs_of(task: Task, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A digest of the task's config, and of the files that a person edits."""
    config = Origin(absolute(task.config_file), overrides).as_written()
    files = [*task.folder.glob("*.py"), task.terms_file, task.schema_file, *_named_files(config)]
    return {"config": content_key(config, VERSION), "files": _stamps(files)}


def record_inputs(inputs: dict[str, Any], read_by_rules: Iterable[str], folder: Path) -> None:
    """`inputs` were taken before the run, so that an answer which comes in meanwhile is not missed."""
    stamps = _stamps(map(Path, read_by_rules))
    write_json(folder / MADE_FROM, FORMAT.stamp() | inputs | {"read_by_rules": stamps})


def has_current_labels(task: Task, overrides: Mapping[str, Any]) -> bool:
    if not all((task.labels / name).exists() for name in (MADE_FROM, METRICS)):
        return False
    recorded = read_json(task.labels / MADE_FROM)
    FORMAT.verify(recorded, task.labels / MADE_FROM)
    read_by_rules = recorded.get("read_by_rules", {})
    is_same = all(recorded.get(key) == value for key, value in inputs_of(task, overrides).items())
    return is_same and read_by_rules == _stamps(map(Path, read_by_rules))


def _named_files(config: Config) -> list[Path]:
    reader = config.get("dataset_reader")
    names = [config.get("train_data_path"), config.get("validation_data_path")]
    if isinstance(reader, dict):
        names += [reader.get("corrections"), reader.get("schema")]
    return [expand_path(split_part(name)[0]) for name in names if isinstance(name, str)]


def _stamps(paths: Iterable[Path]) -> dict[str, str]:
    return {name: content_key(file_stamp(name)) for name in sorted({str(absolute(path)) for path in paths})}
