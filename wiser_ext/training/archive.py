"""`model.tar.gz`: the config, the vocabulary, the weights, and what embedders need beside them."""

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

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.storage import Format, atomic_path, read_json, write_json
from wiser_ext.core.version import VERSION
from wiser_ext.models.model import Model
from wiser_ext.training.checkpoints import WEIGHTS_FORMAT, Weights, copy_weights, load_tensors, save_tensors

FORMAT = Format("wiser archive", 1)
ARCHIVE_NAME = "model.tar.gz"

_WEIGHTS = "weights.safetensors"
_ALLENNLP_WEIGHTS = "weights.th"
_MAX_UNPACKED_BYTES = 64 * 2**30


def write_archive(path: Path, model: Model, config: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_json(folder / "config.json", config)
        write_json(folder / "meta.json", FORMAT.stamp() | {"version": VERSION, "labels": model.tag_set.tags})
        model.vocab.save(folder / "vocabulary")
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
        except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
            cause = str(error).splitlines()[0]
            raise DataError(
                f"{path} is not a whole model archive ({cause}). Give a run's {ARCHIVE_NAME}."
            ) from None
        if not (folder / "config.json").is_file() or not (folder / "meta.json").is_file():
            raise DataError(f"{path} is not a model archive: it lacks config.json or meta.json.")
        if not (folder / _ALLENNLP_WEIGHTS).exists():
            FORMAT.verify(read_json(folder / "meta.json"), path)
        yield folder


def read_weights(folder: Path) -> Weights:
    if not (folder / _ALLENNLP_WEIGHTS).exists():
        return load_tensors(folder / _WEIGHTS, WEIGHTS_FORMAT)[0]
    try:
        return torch.load(folder / _ALLENNLP_WEIGHTS, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        raise DataError(
            f"The archive's {_ALLENNLP_WEIGHTS} is damaged, or holds more than tensors."
        ) from None


def _extract(path: Path, folder: Path) -> None:
    total = 0
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            total += member.size
            if not (folder / member.name).resolve().is_relative_to(folder.resolve()):
                raise DataError(f"{path} is refused: its member '{member.name}' points outside the archive.")
            if not (member.isfile() or member.isdir()):
                raise DataError(f"{path} is refused: its member '{member.name}' is a link or a device.")
            if total > _MAX_UNPACKED_BYTES:
                raise DataError(
                    f"{path} is refused: it unpacks to more than {_MAX_UNPACKED_BYTES >> 30} GiB."
                )
            if content := archive.extractfile(member):
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / member.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
        # gzip checks its checksum only at the very end.
        while archive.fileobj.read(2**20):
            pass
