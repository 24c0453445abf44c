"""Refuses a folder in which a command would harm the user's files or another run."""

import re
from collections.abc import Iterable
from pathlib import Path

from wiser_ext.core.config.loading import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.manifest import Manifest
from wiser_ext.core.storage import LOCK, PARTIAL_SUFFIX
from wiser_ext.tasks.run import CONFIG, FORMAT, LABEL_MODEL, META, METRICS, RULE_OUTPUTS, SHARDS, Run
from wiser_ext.tasks.task import Origin

# These keys may change while the user's config stays the same.
_FOLLOWS_THE_DATA = re.compile(
    r"\w*dataset_reader\.(corrections|tokenizer|entity_types|schema|renamed_types)"
)


def check_can_label(run: Run, splits: Iterable[str], inputs: Iterable[Path], force: bool) -> None:
    """Labels may replace earlier labels, and may lie beside the user's files if no name clashes."""
    _check_is_folder(run.folder)
    if run.command is None:
        if (run.folder / META).exists():
            raise WiserError(f"{run.folder / META} exists, and no run made it. Choose another folder.")
    elif not force:
        if run.command != "label":
            raise WiserError(
                f"{run.folder} holds a training run. Choose another folder, or pass --force to delete it."
            )
        FORMAT.verify(run.meta, run.folder)
    manifest = run.manifest()
    datasets = [f"{split}.parquet" for split in splits]
    for name in (METRICS, LABEL_MODEL, *datasets, *RULE_OUTPUTS, CONFIG):
        manifest.check(run.folder / name)
    check_inputs_survive(manifest, inputs)


def check_can_train(run: Run, origin: Origin, config: Config, recover: bool, force: bool) -> None:
    """Training needs an empty folder, or one with an earlier run of the same experiment."""
    if recover and force:
        raise WiserError("--recover goes on with a run, and --force starts it again. Pass one of them.")
    _check_is_folder(run.folder)
    if run.command is None:
        _check_is_empty(run.folder)
        return
    if force:
        return
    if run.command != "train":
        maker = "`allennlp train`" if run.command == "allennlp" else f"`wiser {run.command}`"
        raise WiserError(
            f"{run.folder} was made by {maker}, so `wiser train` cannot go on from it. Pass --force."
        )
    FORMAT.verify(run.meta, run.folder)
    _check_is_same_experiment(run, origin, config, recover)


def check_can_distil(run: Run) -> None:
    _check_is_folder(run.folder)
    if run.command is None:
        _check_is_empty(run.folder)
    elif run.command != "distil":
        raise WiserError(f"{run.folder} holds a run that is no student's. Choose another folder.")


def check_inputs_survive(manifest: Manifest, inputs: Iterable[Path]) -> None:
    outputs = {(manifest.folder / name).resolve() for name in manifest.files}
    for path in inputs:
        if any(output.is_relative_to(path.resolve()) for output in outputs):
            raise WiserError(
                f"This run reads {path}, and would delete it. Choose another folder for the run."
            )


def _check_is_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise WiserError(f"{folder} is a file. Name a folder for the run.")


def _check_is_empty(folder: Path) -> None:
    entries = folder.iterdir() if folder.exists() else []
    if any(entry.name not in (LOCK, SHARDS) and entry.suffix != PARTIAL_SUFFIX for entry in entries):
        raise WiserError(f"{folder} holds files that no run made. Nothing was deleted. Choose a new folder.")


def _check_is_same_experiment(run: Run, origin: Origin, config: Config, recover: bool) -> None:
    if not run.config:
        return
    changed = [place for place in _differences(run.config, config) if not _FOLLOWS_THE_DATA.match(place)]
    if not changed:
        return
    has_same_source = _has_same_source(run, origin, config)
    if recover and (not has_same_source or origin.task is None):
        raise WiserError(
            f"--recover needs the config that {run.folder} was started with, but this one differs at: "
            f"{', '.join(changed)}. Undo that, or leave out --recover to repeat what has changed."
        )
    if not has_same_source:
        raise WiserError(
            f"{run.folder} holds an earlier run of another experiment, which differs at: "
            f"{', '.join(changed[:5])}. Choose another folder, or pass --force to replace it."
        )


def _has_same_source(run: Run, origin: Origin, config: Config) -> bool:
    """Whether the run came from the same config file. If a file is not known, the text's name decides."""
    earlier_origin = run.origin
    if origin.file and earlier_origin and earlier_origin.file:
        file = origin.file.resolve()
        earlier_file = earlier_origin.file.resolve()
        if CONFIG not in (file.name, earlier_file.name):
            return file == earlier_file
    return _name_of_text(config) == _name_of_text(run.config)


def _name_of_text(config: Config) -> str:
    return Path(str(config.get("train_data_path"))).name


def _differences(old: object, new: object, place: str = "") -> list[str]:
    """The dotted keys at which two configs differ."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return [] if old == new else [place.lstrip(".")]
    places = []
    missing = object()
    for key in sorted({*old, *new}):
        places += _differences(old.get(key, missing), new.get(key, missing), f"{place}.{key}")
    return places
