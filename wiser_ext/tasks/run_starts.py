"""How each command takes a folder for its run. Other runs are kept out until it is done."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.registry import registering_modules
from wiser_ext.core.manifest import Manifest, claim
from wiser_ext.core.paths import relative_path
from wiser_ext.core.storage import locked, remove_leftovers, write_json
from wiser_ext.core.version import VERSION
from wiser_ext.documents.shard_store import clear_shards
from wiser_ext.tasks.run import ARCHIVE, CONFIG, FORMAT, LABELS, LOG, METRICS, SHARDS, Run
from wiser_ext.tasks.run_checks import (
    check_can_distil,
    check_can_label,
    check_can_train,
    check_inputs_survive,
)
from wiser_ext.tasks.staging import staged_labels
from wiser_ext.tasks.task import Origin

logger = logging.getLogger(__name__)

_INNER_FOLDERS = (LABELS, "vocabulary", "corrections", "round_[0-9]*", "round_[0-9]*/labels")


@contextmanager
def labelling_in(
    run: Run, origin: Origin, config: Config, splits: Iterable[str], inputs: Iterable[Path], force: bool
) -> Iterator[Path]:
    """Gives a place to write to. What is in the folder stays until all new files are written."""
    check_can_label(run, splits, inputs, force)
    with _taken(run) as manifest, staged_labels(run.folder) as staging:
        if force:
            clear_shards(run.folder / SHARDS)
        yield staging
        write_json(staging / CONFIG, config)
        if run.command not in (None, "label"):
            clear_shards(run.folder / LABELS / SHARDS)
            run.discard(lambda _: True)
        run.write_meta(_new_meta("label", manifest) | _record_of(origin, run))


@contextmanager
def training_in(
    run: Run, origin: Origin, config: Config, inputs: Iterable[Path], recover: bool, force: bool
) -> Iterator[None]:
    """Starts a run or goes on with one, and copies the log to `out.log`."""
    check_can_train(run, origin, config, recover, force)
    with _taken(run) as manifest:
        check_inputs_survive(manifest, inputs)
        for pattern in _INNER_FOLDERS:
            for folder in run.folder.glob(pattern):
                remove_leftovers(folder)
        is_of_earlier_release = run.command == "train" and "steps" not in run.meta
        steps = {} if force else run.meta.get("steps", {})
        run.write_meta(_new_meta("train", manifest) | _record_of(origin, run) | {"steps": steps})
        if force:
            clear_shards(run.folder / SHARDS)
            clear_shards(run.folder / LABELS / SHARDS)
            run.discard(lambda name: name == LOG)
        for name in (ARCHIVE, METRICS):
            manifest.check(run.folder / name)
        write_json(run.folder / CONFIG, config)
        with _logging_to(run.folder / LOG):
            if is_of_earlier_release and not force:
                logger.info(
                    "Training from the start, because an earlier release made %s and did not record its "
                    "inputs. Its archive, if it has one, stays until the new one is whole.",
                    run.folder,
                )
            yield


@contextmanager
def distilling_in(run: Run, inputs: Iterable[Path], force: bool) -> Iterator[None]:
    """An earlier student stays until the new one is whole."""
    check_can_distil(run)
    with _taken(run) as manifest:
        check_inputs_survive(manifest, inputs)
        steps = {} if force else run.meta.get("steps", {})
        run.write_meta(_new_meta("distil", manifest) | {"steps": steps})
        for name in (ARCHIVE, METRICS):
            manifest.check(run.folder / name)
        if force:
            clear_shards(run.folder / SHARDS)
        yield


@contextmanager
def _taken(run: Run) -> Iterator[Manifest]:
    """Locks the folder, and lists each file that is written there as the run's own."""
    with locked(run.folder):
        manifest = run.manifest()
        with manifest.recording():
            yield manifest


def _new_meta(command: str, manifest: Manifest) -> dict[str, Any]:
    return FORMAT.stamp() | {"version": VERSION, "command": command, "files": sorted(manifest.files)}


def _record_of(origin: Origin, run: Run) -> dict[str, Any]:
    """What later commands need to find the user's config and classes again."""
    record: dict[str, Any] = {"packages": registering_modules()}
    if origin.file is None:
        record["origin"] = {"config": CONFIG, "overrides": {}}
    elif origin.file.resolve() == (run.folder / CONFIG).resolve():
        # The run was started from its own copy of the config, so it still comes from where it did.
        earlier = run.meta
        return record | {key: earlier[key] for key in ("origin", "working_folder") if key in earlier}
    else:
        record["origin"] = {"config": relative_path(origin.file, run.folder), "overrides": origin.overrides}
    return record | {"working_folder": relative_path(".", run.folder)}


class _RunLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the next write that matters."""


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    claim(path)
    handler = _RunLog(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    package_logger = logging.getLogger("wiser_ext")
    level = package_logger.level
    package_logger.setLevel(min(package_logger.getEffectiveLevel(), logging.INFO))
    package_logger.addHandler(handler)
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(level)
        handler.close()
