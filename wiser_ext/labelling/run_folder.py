"""The folder that a run writes to. Its meta.json lists the files that the run may replace or delete."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from wiser_ext.config.loading import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.manifest import Manifest, claim, discard
from wiser_ext.core.storage import (
    LOCK,
    PARTIAL_SUFFIX,
    Format,
    atomic_path,
    flush,
    locked,
    read_json,
    remove_leftovers,
    scratch_folder,
    write_json,
)
from wiser_ext.core.version import VERSION
from wiser_ext.parallel.shard_store import clear_shards

FORMAT = Format("wiser run", 2)
LABEL_OUTPUTS = (
    "metrics.json",
    "train.parquet",
    "dev.parquet",
    "test.parquet",
    "label_model.json",
    "rules.json",
    "stored_rules.json",
    "concepts.json",
)

SHARDS = ".wiser.shards"
_INNER_FOLDERS = ("labels", "vocabulary", "corrections", "round_[0-9]*", "round_[0-9]*/labels")
# What a run wrote whose meta.json has no list: one of version 1, or of `allennlp train`.
_TRAINING_OUTPUTS = (
    *("model.tar.gz", "best.th", "model_state_e*.th", "training_state_e*.th", "out.log", "out_worker*.log"),
    *(
        "vocabulary/non_padded_namespaces.txt",
        "vocabulary/.lock",
        "vocabulary/.wiser_*",
        "log/*/events.out.tfevents.*",
    ),
    *("vocabulary/labels.txt", "vocabulary/tokens.txt", "vocabulary/token_characters.txt"),
    *(
        "round_[0-9]*/best.safetensors",
        "round_[0-9]*/pseudo_labels.jsonl",
        "round_[0-9]*/log/*/events.out.tfevents.*",
    ),
    *(
        f"{folder}{name}"
        for folder in ("", "round_[0-9]*/")
        for name in (
            "metrics.json",
            "metrics_epoch_*.json",
            "weights_epoch_*.safetensors",
            "training_state_epoch_*.safetensors",
        )
    ),
)


class _RunLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the next write that matters."""


@contextmanager
def training_folder(
    folder: Path, config: Config, inputs: Iterable[Path], rules: Mapping[str, Any], recover: bool, force: bool
) -> Iterator[None]:
    """Starts or resumes a run, keeps other runs out, and copies the log to `out.log`.

    `rules` has a stamp of each file that the rules were made from.
    """
    if recover and force:
        raise WiserError("--recover goes on with a run, and --force starts it again. Pass one of them.")
    _check_is_folder(folder)
    if _entries(folder):
        if not _is_run(folder):
            raise WiserError(
                f"{folder} holds files that no run made. Nothing was deleted. Choose a new folder."
            )
        if not recover and not force:
            raise WiserError(
                f"{folder} holds an earlier run. Pass --recover to go on, or --force to start again."
            )
    with locked(folder), (manifest := _manifest(folder)).recording():
        if recover:
            _check_can_recover(folder, config, rules)
        else:
            _clear(manifest, inputs)
        for inner in (path for pattern in _INNER_FOLDERS for path in folder.glob(pattern)):
            remove_leftovers(inner)
        # A run of version 1 goes on as one, with the defaults that it started with.
        stamp = {"format_version": 1} if recover and is_first_version(folder) else {}
        _write_meta(
            folder,
            FORMAT.stamp()
            | stamp
            | {"version": VERSION, "command": "train", "rules": rules, "files": sorted(manifest.files)},
        )
        for name in ("model.tar.gz", "metrics.json"):
            manifest.check(folder / name)
        write_json(folder / "config.json", config)
        claim(folder / "out.log")
        handler = _RunLog(folder / "out.log", encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger = logging.getLogger("wiser_ext")
        level = logger.level
        logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
            handler.close()


def differs_only_in_corrections(folder: Path, config: Config) -> bool:
    """Whether `config` names corrections, and is otherwise that of the training run in `folder`."""
    reader = config.get("dataset_reader")
    if not (isinstance(reader, dict) and reader.get("corrections") and _command(folder) == "train"):
        return False
    return (folder / "config.json").exists() and not _config_differences(folder, config)


def _config_differences(folder: Path, config: Config) -> list[str]:
    found = _differences(read_json(folder / "config.json"), config, "")
    return [place for place in found if place != "dataset_reader.corrections"]


def is_first_version(folder: Path) -> bool:
    return _command(folder) == "train" and _meta(folder).get("format_version") == 1


def check_label_folder(folder: Path, splits: Iterable[str], inputs: Iterable[Path], force: bool) -> None:
    """Labels may replace earlier labels, and may lie beside the user's files if no name clashes."""
    _check_is_folder(folder)
    if not _is_run(folder):
        if (folder / "meta.json").exists():
            raise WiserError(f"{folder / 'meta.json'} exists, and no run made it. Choose another folder.")
    elif _command(folder) != "label" and not force:
        raise WiserError(
            f"{folder} holds a training run. Choose another folder, or pass --force to delete it."
        )
    elif not force:
        FORMAT.verify(_meta(folder), folder)
    manifest = _manifest(folder)
    for name in (*_label_files(splits), "rules.json", "stored_rules.json", "concepts.json", "config.json"):
        manifest.check(folder / name)
    _check_inputs_survive(manifest, inputs)


@contextmanager
def label_folder(folder: Path, config: Config, inputs: Iterable[Path]) -> Iterator[Path]:
    """Keeps other runs out. What is in the folder stays until all new files are written."""
    with locked(folder), (manifest := _manifest(folder)).recording(), staged_labels(folder) as staging:
        yield staging
        write_json(staging / "config.json", config)
        if _is_run(folder) and _command(folder) != "label":
            _clear(manifest, inputs)
        _write_meta(
            folder, FORMAT.stamp() | {"version": VERSION, "command": "label", "files": sorted(manifest.files)}
        )


@contextmanager
def staged_labels(folder: Path) -> Iterator[Path]:
    """A place to write to. `metrics.json` goes first and returns last, so it marks a whole set of files."""
    with scratch_folder(folder) as staging:
        yield staging
        for path in staging.iterdir():
            flush(path)
            claim(folder / path.name)
        (folder / "metrics.json").unlink(missing_ok=True)
        for name in ("config.json", *reversed(LABEL_OUTPUTS)):
            if (staging / name).exists():
                (staging / name).replace(folder / name)
            else:
                discard(folder / name)


def adding_to(folder: Path) -> AbstractContextManager[None]:
    """For a file that is written into a finished run's folder, or into its folder of labels."""
    run = next((place for place in (folder, folder.parent) if _command(place) in ("train", "label")), None)
    return nullcontext() if run is None else _manifest(run).recording()


def _label_files(splits: Iterable[str]) -> list[str]:
    return ["metrics.json", "label_model.json", *(f"{split}.parquet" for split in splits)]


def _manifest(folder: Path) -> Manifest:
    def save(files: list[str]) -> None:
        if _meta(folder).get("format") == FORMAT.name:
            _write_meta(folder, _meta(folder) | {"files": files})

    listed = _meta(folder).get("files") if _is_run(folder) else []
    files = listed if isinstance(listed, list) else _unlisted_outputs(folder)
    # The list is a file that anyone may have edited.
    inside = [
        name
        for name in files
        if isinstance(name, str) and (folder / name).parent.resolve().is_relative_to(folder.resolve())
    ]
    return Manifest(folder, inside, save)


def _unlisted_outputs(folder: Path) -> list[str]:
    try:
        config = dict(read_json(folder / "config.json"))
    except (WiserError, TypeError, ValueError):
        config = {}
    is_label = _command(folder) == "label"
    uses_test = (
        is_label
        or config.get("evaluate_on_test")
        or "test" in (config.get("datasets_for_vocab_creation") or [])
    )
    splits = [
        "train",
        *["dev"] * bool(config.get("validation_data_path")),
        *["test"] * bool(uses_test and config.get("test_data_path")),
    ]
    if is_label:
        patterns = [*_label_files(splits), "rules.json"]
    else:
        places = ("labels", "round_[0-9]*/labels")
        namespaces = re.findall(r'"namespace": "(\w+)"', json.dumps(config))
        patterns = [
            *_TRAINING_OUTPUTS,
            *(
                ["labels/stored_rules.json", "labels/concepts.json", "vocabulary/rules.txt"]
                if _command(folder) == "allennlp"
                else []
            ),
            *(f"{place}/{name}" for place in places for name in _label_files(splits)),
            *(f"vocabulary/{name}.txt" for name in namespaces),
        ]
    found = (path for pattern in (*patterns, "config.json", "report.html") for path in folder.glob(pattern))
    return [path.relative_to(folder).as_posix() for path in found]


def _write_meta(folder: Path, meta: Mapping[str, Any]) -> None:
    with atomic_path(folder / "meta.json", recorded=False) as temporary:
        temporary.write_text(json.dumps(meta, indent=2) + "\n")


def _check_is_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise WiserError(f"{folder} is a file. Name a folder for the run.")


def _entries(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.exists() else []
    return [entry for entry in entries if entry.name not in (LOCK, SHARDS) and entry.suffix != PARTIAL_SUFFIX]


def _meta(folder: Path) -> dict[str, Any]:
    try:
        meta = read_json(folder / "meta.json")
    except WiserError:
        return {}
    return meta if isinstance(meta, dict) else {}


def _command(folder: Path) -> object:
    meta = _meta(folder)
    if meta.get("format") == FORMAT.name:
        return meta.get("command")
    is_allennlp = (
        list(meta) == ["version"] and (folder / "config.json").exists() and (folder / "out.log").exists()
    )
    return "allennlp" if is_allennlp else None


def _is_run(folder: Path) -> bool:
    return _command(folder) is not None


def _check_can_recover(folder: Path, config: Config, rules: Mapping[str, Any]) -> None:
    if _command(folder) in ("allennlp", "label"):
        maker = "`allennlp train`" if _command(folder) == "allennlp" else "`wiser label`"
        raise WiserError(
            f"{folder} was made by {maker}, so `wiser train` cannot go on from it. Pass --force."
        )
    if (folder / "config.json").exists():
        FORMAT.verify(_meta(folder), folder)
        if differences := _config_differences(folder, config):
            raise WiserError(
                f"--recover needs the config that {folder} was started with, but this one differs at: "
                f"{', '.join(differences)}. Undo that, or pass --force to start again."
            )
    edited = _differences(_meta(folder).get("rules", rules), rules, "")
    if edited and (folder / "labels/metrics.json").exists():
        raise WiserError(
            f"Going on with {folder} needs the rules that it was labelled with, but these have changed "
            "since: "
            f"{', '.join(edited)}. Undo that, or pass --force to start again."
        )


def _differences(old: object, new: object, place: str) -> list[str]:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return [] if old == new else [place.lstrip(".")]
    keys = sorted({*old, *new})
    return [
        found
        for key in keys
        for found in _differences(old.get(key, ...), new.get(key, ...), f"{place}.{key}")
    ]


def _clear(manifest: Manifest, inputs: Iterable[Path]) -> None:
    _check_inputs_survive(manifest, inputs)
    clear_shards(manifest.folder / SHARDS)
    clear_shards(manifest.folder / "labels" / SHARDS)
    # In this order, what a killed --force leaves is still a valid run.
    order = ("model.tar.gz", "first_stage", "training_state", "weights_", "best", "metrics.json")
    for name in sorted(
        manifest.files,
        key=lambda name: (name == "config.json", [not Path(name).name.startswith(start) for start in order]),
    ):
        discard(manifest.folder / name)


def _check_inputs_survive(manifest: Manifest, inputs: Iterable[Path]) -> None:
    outputs = {(manifest.folder / name).resolve() for name in manifest.files}
    for path in inputs:
        if any(output.is_relative_to(path.resolve()) for output in outputs):
            raise WiserError(
                f"This run reads {path}, and would delete it. Choose another folder for the run."
            )
