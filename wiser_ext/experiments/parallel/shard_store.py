"""Finished shards on disk, for a rerun to skip. They are no stored format: a new release redoes them."""

import hashlib
import io
import pickle
import re
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.watching import package_stamp
from wiser_ext.data.drafts import Draft

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
    OSError,
)


def pack(parts: Mapping[str, bytes]) -> bytes:
    """As a zip file, for its checksums."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compresslevel=1) as file:
        for name, part in parts.items():
            file.writestr(name, part, zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED)
    return content.getvalue()


def add_part(content: bytes, name: str, part: bytes) -> bytes:
    with zipfile.ZipFile(longer := io.BytesIO(content), "a") as file:
        file.writestr(name, part)
    return longer.getvalue()


def unpack(shard: Path | bytes, name: str) -> bytes:
    try:
        with zipfile.ZipFile(shard if isinstance(shard, Path) else io.BytesIO(shard)) as file:
            return file.read(name)
    except _DAMAGE as error:
        raise DataError(
            f"A finished shard was damaged or deleted during the run ({error}). Run this again."
        ) from None


class ShardStore:
    """`job` is all that a shard's result depends on, beside its documents."""

    def __init__(self, folder: Path, job: object) -> None:
        self._folder = folder
        self._job = content_key(package_stamp(), job)

    def path_of(self, drafts: Sequence[Draft], *context: object) -> Path:
        return self._folder / f"{content_key(self._job, digest_of(drafts), context)}.zip"

    @staticmethod
    def is_whole(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as file:
                return file.testzip() is None
        except _DAMAGE:
            return False

    @staticmethod
    def put(path: Path, content: bytes) -> None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)


def digest_of(drafts: Sequence[Draft]) -> str:
    pickler = pickle.Pickler(content := io.BytesIO())
    pickler.fast = True  # Without it the bytes depend on which equal strings are one object.
    pickler.dump(drafts)
    return hashlib.sha256(content.getbuffer()).hexdigest()


def clear_shards(folder: Path, keeping: Collection[object] = ()) -> None:
    if not folder.is_dir() or folder.is_symlink():
        return
    for path in folder.iterdir():
        if path not in keeping and re.fullmatch(r"\.?[0-9a-f]{64}\.zip(\..*)?", path.name):
            path.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
