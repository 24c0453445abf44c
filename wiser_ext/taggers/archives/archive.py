"""Opens `model.tar.gz`: the config, the vocabulary, the weights, and what embedders need beside them."""

import gzip
import pickle
import tarfile
import zlib
from pathlib import Path

import torch

from wiser_ext.core import limits
from wiser_ext.core.config.earlier_formats import (
    FORMAT_FILE,
    is_first_version,
    unhide_rules,
    with_first_defaults,
    with_stored_tokenizer,
)
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import model_section
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.paths import StrPath, expand_path, find_file, private_scratch
from wiser_ext.core.storage import DISK_IS_FULL, Format, read_json
from wiser_ext.taggers.archives.layout import with_paths_in
from wiser_ext.taggers.archives.weights import WEIGHTS_FORMAT, Weights, load_tensors
from wiser_ext.tasks.run import ARCHIVE, CONFIG
from wiser_ext.tasks.task import Task

FORMAT = Format("wiser archive", 4)

WEIGHTS, ALLENNLP_WEIGHTS = "weights.safetensors", "weights.th"
_LARGEST_READ = 2**20


class Archive:
    """An archive of either trainer, unpacked into a folder that lasts as long as this object."""

    def __init__(self, archive: StrPath) -> None:
        self.path = find_archive(archive)
        self._scratch = private_scratch()
        self.folder = folder = self._scratch.path
        try:
            _extract(self.path, folder)
        except (
            tarfile.TarError,
            EOFError,
            zlib.error,
            OSError,
            ValueError,
            IndexError,
            RecursionError,
        ) as error:
            if isinstance(error, OSError) and error.errno in DISK_IS_FULL:
                raise
            cause = str(error).partition("\n")[0]
            raise DataError(
                f"{self.path} is not a whole model archive ({cause}). Give a run's {ARCHIVE}."
            ) from None
        if not (folder / CONFIG).is_file() or not (folder / "meta.json").is_file():
            raise DataError(f"{self.path} is not a model archive: it lacks config.json or meta.json.")
        stamp = folder / (FORMAT_FILE if (folder / ALLENNLP_WEIGHTS).exists() else "meta.json")
        if stamp.exists():
            FORMAT.verify(read_json(stamp), self.path)
        if not isinstance(read_json(folder / CONFIG), dict):
            raise DataError(f"{self.path} is not a model archive: its config.json is no object.")
        unhide_rules(folder, folder)
        self.config = with_stored_tokenizer(archived_config(folder))
        self._start = Archive(start) if (start := starting_archive(self.config)) else None
        self.config = with_model_of(self._start, self.config)

    def weights(self) -> Weights:
        if (self.folder / ALLENNLP_WEIGHTS).exists():
            return _allennlp_weights(self.folder / ALLENNLP_WEIGHTS)
        return load_tensors(self.folder / WEIGHTS, WEIGHTS_FORMAT)[0]


def find_archive(archive: StrPath) -> Path:
    folder = task.tagger if (task := Task.at(archive)) else expand_path(archive)
    return find_file(folder / ARCHIVE if task or folder.is_dir() else archive)


def archived_config(folder: Path) -> Config:
    config = read_json(folder / CONFIG)
    return dict(with_paths_in(with_first_defaults(config) if is_first_version(folder) else config, folder))


def starting_archive(config: Config) -> str | None:
    """The archive that `model: {type: 'from_archive'}` names."""
    model = config.get("model")
    if not isinstance(model, dict) or model.get("type") != "from_archive":
        return None
    if model.keys() != {"type", "archive_file"}:
        raise ConfigError("'from_archive' takes one key, 'archive_file'.", "model")
    return str(model["archive_file"])


def with_model_of(archive: Archive | None, config: Config) -> Config:
    """With the model's own section in place of `from_archive`."""
    if archive is None:
        return config
    model = model_section(archive.config)
    return config | {"model": {key: value for key, value in model.items() if key != "initializer"}}


def weights_in(path: Path) -> Weights:
    """Of an archive, or of a checkpoint of either trainer."""
    if path.suffix == ".safetensors":
        # A checkpoint leaves a transformer's frozen weights to the archive of its run.
        archives = (folder / ARCHIVE for folder in path.absolute().parents[:2])
        archive = next(filter(Path.exists, archives), None)
        return (Archive(archive).weights() if archive else {}) | load_tensors(path, WEIGHTS_FORMAT)[0]
    if path.suffix == ".th":
        return _allennlp_weights(path)
    return Archive(path).weights()


def _allennlp_weights(path: Path) -> Weights:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, ValueError, LookupError):
        raise DataError(f"The file {path.name} is damaged, or holds more than tensors.") from None


class _Member(tarfile.TarInfo):
    """tarfile reads an extended header whole, at whatever size that claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and not 0 <= self.size <= _LARGEST_READ:
            raise tarfile.ReadError("a header is too large")
        return super()._proc_member(archive)  # type: ignore[misc]


def _extract(path: Path, folder: Path) -> None:
    total = count = 0

    def checked(member: tarfile.TarInfo, target: str) -> tarfile.TarInfo | None:
        nonlocal total, count
        total, count = total + abs(member.size), count + 1
        for is_refused, reason in (
            (member.name.startswith("/"), f"its member '{member.name}' points outside it"),
            (not (member.isfile() or member.isdir()), f"its member '{member.name}' is a link or a device"),
            (total > limits.ARCHIVE_BYTES, f"it unpacks to more than {limits.ARCHIVE_BYTES >> 30} GiB"),
            (count > limits.ARCHIVE_MEMBERS, f"it has more than {limits.ARCHIVE_MEMBERS:,} members"),
        ):
            if is_refused:
                raise DataError(f"{path} is refused: {reason}. Give a run's {ARCHIVE}.")
        return tarfile.data_filter(member, target)

    with gzip.open(path) as content, tarfile.open(fileobj=content, mode="r:", tarinfo=_Member) as archive:
        archive.extractall(folder, filter=checked)
        # gzip checks its checksum only at the very end.
        if content.read(_LARGEST_READ) and content.read(1):
            raise tarfile.ReadError("it goes on after its last member")
