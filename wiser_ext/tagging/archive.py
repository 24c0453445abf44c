"""`model.tar.gz`: the config, the vocabulary, the weights, and what embedders need beside them."""

import gzip
import pickle
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from wiser_ext.config.loading import Config
from wiser_ext.core import limits
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.storage import DISK_IS_FULL, Format, atomic_path, read_json, write_json
from wiser_ext.core.version import VERSION
from wiser_ext.models.model import Model
from wiser_ext.tagging.configs import model_section, with_first_defaults
from wiser_ext.tagging.labeller import copy_into_archive
from wiser_ext.tagging.opening import ARCHIVE_NAME
from wiser_ext.tagging.weights import WEIGHTS_FORMAT, Weights, copy_weights, load_tensors, save_tensors

FORMAT = Format("wiser archive", 2)

_WEIGHTS = "weights.safetensors"
_ALLENNLP_WEIGHTS = "weights.th"
# AllenNLP writes meta.json itself, but packs all of this folder and ignores its hidden files.
ALLENNLP_MARK = "vocabulary/.wiser_format_2"
_LARGEST_READ = 2**20


def write_archive(path: Path, model: Model, config: dict[str, Any], labels: Path | None = None) -> None:
    """`labels` is the folder with the rules and the label model, which a tagger that reads votes holds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_json(folder / "config.json", config)
        write_json(folder / "meta.json", FORMAT.stamp() | {"version": VERSION, "labels": model.tag_set.tags})
        model.vocab.save(folder / "vocabulary")
        if labels is not None:
            copy_into_archive(labels, folder, model.reads_votes)
        save_tensors(folder / _WEIGHTS, copy_weights(model), WEIGHTS_FORMAT)
        for embedder in model.embedders:
            embedder.save_assets(folder / "assets")
        # Weights hardly compress, so the fastest level loses little.
        with (
            atomic_path(path) as temporary,
            temporary.open("wb") as file,
            tarfile.open(path.name, "w:gz", file, compresslevel=1) as archive,
        ):
            for entry in sorted(folder.iterdir()):
                archive.add(entry, entry.name, filter=_without_owner)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Archives are shared, and should not tell who made them."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def find_archive(archive: StrPath) -> Path:
    return find_file(expand_path(archive) / ARCHIVE_NAME if expand_path(archive).is_dir() else archive)


@contextmanager
def unpacked(archive: StrPath) -> Iterator[Path]:
    """A temporary folder with the content of an archive, or of the one in a run's folder."""
    path = find_archive(archive)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            _extract(path, folder)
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
                f"{path} is not a whole model archive ({cause}). Give a run's {ARCHIVE_NAME}."
            ) from None
        if not (folder / "config.json").is_file() or not (folder / "meta.json").is_file():
            raise DataError(f"{path} is not a model archive: it lacks config.json or meta.json.")
        if not (folder / _ALLENNLP_WEIGHTS).exists():
            FORMAT.verify(read_json(folder / "meta.json"), path)
        if not isinstance(read_json(folder / "config.json"), dict):
            raise DataError(f"{path} is not a model archive: its config.json is no object.")
        yield folder


def archived_config(folder: Path) -> Config:
    """Of an unpacked archive, or of a folder of `allennlp train`."""
    config, meta = read_json(folder / "config.json"), folder / "meta.json"
    if any(folder.glob("*.th")):
        is_first = not (folder / ALLENNLP_MARK).exists()
    else:
        is_first = meta.exists() and read_json(meta).get("format_version") == 1
    return with_archived_model(with_first_defaults(config) if is_first else config)


def starting_archive(config: Config) -> str | None:
    """The archive that `model: {type: 'from_archive'}` names."""
    model = config.get("model")
    if not isinstance(model, dict) or model.get("type") != "from_archive":
        return None
    if model.keys() != {"type", "archive_file"}:
        raise ConfigError("'from_archive' takes one key, 'archive_file'.", "model")
    return str(model["archive_file"])


def with_archived_model(config: Config) -> Config:
    """With the model's own section in place of `from_archive`."""
    if (archive := starting_archive(config)) is None:
        return config
    with unpacked(archive) as folder:
        model = dict(model_section(archived_config(folder)))
    return config | {"model": {key: value for key, value in model.items() if key != "initializer"}}


def weights_in(path: Path) -> Weights:
    """Of an archive, or of a checkpoint of either trainer."""
    if path.suffix == ".safetensors":
        return load_tensors(path, WEIGHTS_FORMAT)[0]
    if path.suffix == ".th":
        return _allennlp_weights(path)
    with unpacked(path) as folder:
        return read_weights(folder)


def read_weights(folder: Path) -> Weights:
    if not (folder / _ALLENNLP_WEIGHTS).exists():
        return load_tensors(folder / _WEIGHTS, WEIGHTS_FORMAT)[0]
    return _allennlp_weights(folder / _ALLENNLP_WEIGHTS)


def _allennlp_weights(path: Path) -> Weights:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, ValueError, LookupError):
        raise DataError(f"The file {path.name} is damaged, or holds more than tensors.") from None


class _InSmallReads(gzip.GzipFile):
    """tarfile reads a header whole, at whatever size that claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _LARGEST_READ:
            raise tarfile.ReadError("a header is too large")
        return super().read(size)


def _extract(path: Path, folder: Path) -> None:
    total = 0
    with _InSmallReads(path) as content, tarfile.open(fileobj=content, mode="r:") as archive:
        for count, member in enumerate(archive, start=1):
            total += abs(member.size)
            target = folder / member.name
            for is_refused, reason in (
                (
                    not target.resolve().is_relative_to(folder.resolve()),
                    f"its member '{member.name}' points outside it",
                ),
                (
                    not (member.isfile() or member.isdir()),
                    f"its member '{member.name}' is a link or a device",
                ),
                (total > limits.ARCHIVE_BYTES, f"it unpacks to more than {limits.ARCHIVE_BYTES >> 30} GiB"),
                (count > limits.ARCHIVE_MEMBERS, f"it has more than {limits.ARCHIVE_MEMBERS:,} members"),
            ):
                if is_refused:
                    raise DataError(f"{path} is refused: {reason}. Give a run's {ARCHIVE_NAME}.")
            if source := archive.extractfile(member):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file, _LARGEST_READ)
        # gzip checks its checksum only at the very end.
        if content.read(_LARGEST_READ) and content.read(1):
            raise tarfile.ReadError("it goes on after its last member")
