"""Finished shards on disk, for a rerun to skip. They are no stored format: a new release redoes them."""

import hashlib
import io
import logging
import pickle
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError
from wiser_ext.core.parallel.pool import Pool
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.user_files import package_stamp
from wiser_ext.documents.drafts import Draft

logger = logging.getLogger(__name__)

State = TypeVar("State")
Task = TypeVar("Task")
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

    def fill(
        self,
        pool: Pool[State],
        function: Callable[[State, Task], bytes],
        tasks: Iterable[tuple[Task, list[Any], Sequence[Draft]]],
        description: str,
    ) -> list[tuple[Path, list[Any]]]:
        """Stores the result of each task that no earlier run has finished, and gives the files of all.

        A task comes with its drafts, and with any context that its result depends on.
        """
        stored: list[tuple[Path, list[Any]]] = []
        running: deque[Path] = deque()
        done, heartbeat = 0, Heartbeat()

        def unfinished() -> Iterator[Task]:
            for task, context, drafts in tasks:
                path = self._folder / f"{content_key(self._job, digest_of(drafts), context)}.zip"
                stored.append((path, context))
                if not self.is_whole(path):
                    running.append(path)
                    yield task

        for done, content in enumerate(pool.map(function, unfinished()), start=1):
            with atomic_path(running.popleft()) as temporary:
                temporary.write_bytes(content)
            heartbeat.log("%s: %d", description, done)
        if done < len(stored):
            logger.info(
                "Skipped %d of %d shards, which an earlier run finished.", len(stored) - done, len(stored)
            )
        return stored

    @staticmethod
    def is_whole(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as file:
                return file.testzip() is None
        except _DAMAGE:
            return False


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
