"""The folder that a run writes to. Only files that runs write are ever deleted."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wiser_ext.core.config import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import (
    LOCK,
    PARTIAL_SUFFIX,
    Format,
    flush,
    locked,
    read_json,
    remove,
    remove_leftovers,
    scratch_folder,
    write_json,
)
from wiser_ext.core.version import VERSION

FORMAT = Format("wiser run", 1)
LABEL_OUTPUTS = (
    "metrics.json",
    "train.parquet",
    "dev.parquet",
    "test.parquet",
    "label_model.json",
    "rules.json",
)

SHARDS = ".wiser.shards"
_INNER_FOLDERS = ("labels", "vocabulary", "round_[0-9]*", "round_[0-9]*/labels")
# Checkpoints go first and the config last, so that what a killed --force leaves is still a valid run.
_OUTPUTS = (
    *("model.tar.gz", "training_state_epoch_*.safetensors", "weights_epoch_*.safetensors", "round_[0-9]*"),
    *("best.th", "model_state_e*.th", "training_state_e*.th"),
    *LABEL_OUTPUTS,
    *(
        "labels",
        SHARDS,
        "report.html",
        "vocabulary",
        "log",
        "out.log",
        "out_worker*.log",
        "metrics_epoch_*.json",
        "config.json",
    ),
)


class _RunLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the next write that matters."""


@contextmanager
def training_folder(
    folder: Path, config: Config, inputs: Iterable[Path], recover: bool, force: bool
) -> Iterator[None]:
    """Starts or resumes a run, keeps other runs out, and copies the log to `out.log`."""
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
    with locked(folder):
        if recover:
            _check_can_recover(folder, config)
        else:
            _clear(folder, inputs)
        for inner in (path for pattern in _INNER_FOLDERS for path in folder.glob(pattern)):
            remove_leftovers(inner)
        _start(folder, "train", config)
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


def check_label_folder(folder: Path, inputs: Iterable[Path], force: bool) -> None:
    """Labels may replace earlier labels, and may lie beside the user's files if no name clashes."""
    _check_is_folder(folder)
    if not _is_run(folder):
        for name in (*LABEL_OUTPUTS, "config.json", "meta.json"):
            if (folder / name).exists():
                raise WiserError(f"{folder / name} exists, and no run made it. Choose another folder.")
    elif _command(folder) != "label" and not force:
        raise WiserError(
            f"{folder} holds a training run. Choose another folder, or pass --force to delete it."
        )
    elif not force:
        FORMAT.verify(_meta(folder), folder)
    _check_inputs_survive([folder / name for name in LABEL_OUTPUTS], inputs)


@contextmanager
def label_folder(folder: Path, config: Config, inputs: Iterable[Path]) -> Iterator[Path]:
    """Keeps other runs out. What is in the folder stays until all new files are written."""
    with locked(folder), staged_labels(folder) as staging:
        yield staging
        if _is_run(folder) and _command(folder) != "label":
            _clear(folder, inputs)
        _start(staging, "label", config)


@contextmanager
def staged_labels(folder: Path) -> Iterator[Path]:
    """A place to write to. `metrics.json` goes first and returns last, so it marks a whole set of files."""
    with scratch_folder(folder) as staging:
        yield staging
        for path in staging.iterdir():
            flush(path)
        (folder / "metrics.json").unlink(missing_ok=True)
        for name in ("meta.json", "config.json", *reversed(LABEL_OUTPUTS)):
            if (staging / name).exists():
                (staging / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _check_is_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise WiserError(f"{folder} is a file. Name a folder for the run.")


def _entries(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.exists() else []
    return [entry for entry in entries if entry.name not in (LOCK, SHARDS) and entry.suffix != PARTIAL_SUFFIX]


def _meta(folder: Path) -> dict[str, object]:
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


def _check_can_recover(folder: Path, config: Config) -> None:
    if _command(folder) in ("allennlp", "label"):
        maker = "`allennlp train`" if _command(folder) == "allennlp" else "`wiser label`"
        raise WiserError(
            f"{folder} was made by {maker}, so `wiser train` cannot go on from it. Pass --force."
        )
    if (folder / "config.json").exists():
        FORMAT.verify(_meta(folder), folder)
        if differences := _differences(read_json(folder / "config.json"), config, ""):
            raise WiserError(
                f"--recover needs the config that {folder} was started with, but this one differs at: "
                f"{', '.join(differences)}. Undo that, or pass --force to start again."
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


def _clear(folder: Path, inputs: Iterable[Path]) -> None:
    outputs = [path for pattern in _OUTPUTS for path in folder.glob(pattern)]
    _check_inputs_survive(outputs, inputs)
    for path in outputs:
        remove(path)


def _check_inputs_survive(outputs: list[Path], inputs: Iterable[Path]) -> None:
    for path in inputs:
        if any(path.resolve().is_relative_to(output.resolve()) for output in outputs):
            raise WiserError(
                f"This run reads {path}, and would delete it. Choose another folder for the run."
            )


def _start(folder: Path, command: str, config: Config) -> None:
    write_json(folder / "meta.json", FORMAT.stamp() | {"version": VERSION, "command": command})
    write_json(folder / "config.json", config)
