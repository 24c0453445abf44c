"""A disk cache keyed by content. Entries are whole or absent, so jobs can share it and be killed."""

import contextlib
import hashlib
import json
import logging
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import cache_root
from wiser_ext.core.storage import atomic_path

logger = logging.getLogger(__name__)

T = TypeVar("T")

EARLIER_ANSWERS = "llm"  # Where format version 2 kept paid answers. Nothing there is deleted.
_CHECKSUM_SIZE = 4
_DEFAULT_GIGABYTES = "50"
_SECONDS_BETWEEN_MEASURES = 3600


_fills = ContextVar("fills", default=True)


@contextlib.contextmanager
def filling(is_wanted: bool) -> Iterator[None]:
    """Turns writing off for work that would only push all else out of the cache."""
    token = _fills.set(is_wanted)
    try:
        yield
    finally:
        _fills.reset(token)


def is_filling() -> bool:
    return _fills.get()


def content_key(*parts: object) -> str:
    """A digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Cache:
    def __init__(self, name: str) -> None:
        self._folder = cache_root() / name
        self._is_writable = True
        self._limit = size_limit()
        self._written: int | None = None  # Since this object last looked at the cache's size.

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> memoryview | None:
        try:
            entry = memoryview(self._path(key).read_bytes())
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path(key))  # The entries that were used longest ago go first.
        content = entry[_CHECKSUM_SIZE:]
        return content if entry[:_CHECKSUM_SIZE] == _checksum(content) else None

    def get_decoded(self, key: str, decode: Callable[[bytes], T]) -> T | None:
        """An entry that cannot be decoded counts as absent."""
        content = self.get(key)
        try:
            return None if content is None else decode(bytes(content))
        except (ValueError, RecursionError):
            return None

    def put(self, key: str, content: bytes) -> None:
        if not self._is_writable or not is_filling():
            return
        try:
            # The checksum catches what a power cut leaves, at less cost than flushing every entry.
            with atomic_path(self._path(key), durable=False, recorded=False) as temporary:
                temporary.write_bytes(_checksum(content) + content)
            self._keep_within_limit(len(content))
        except OSError as error:
            self._is_writable = False
            logger.warning(
                "The cache in %s cannot be written (%s), so work is repeated. Set WISER_CACHE to move it.",
                self._folder,
                error.strerror,
            )

    def _keep_within_limit(self, added: int) -> None:
        """Measuring takes a while, so it is done after each twentieth of the limit, and once an hour."""
        marker = self._folder.parent / ".measured"
        if self._written is None:
            is_recent = marker.exists() and time.time() - marker.stat().st_mtime < _SECONDS_BETWEEN_MEASURES
            self._written = 0 if is_recent else self._limit
        self._written += added
        if self._written >= self._limit / 20:
            marker.touch()
            shrink_to(self._limit)
            self._written = 0

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key


def size_limit() -> int:
    """In bytes."""
    setting = os.environ.get("WISER_CACHE_GB") or _DEFAULT_GIGABYTES
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", setting):
        raise WiserError(f"WISER_CACHE_GB is '{setting}'. Set it to a number of gigabytes, such as 20.")
    return int(float(setting) * 1e9)


def entries() -> list[tuple[float, int, Path]]:
    """When each was last used, its size and its path. Other files in the folder are not ours."""
    found = []
    for path in cache_root().glob("*/??/*"):
        name = re.fullmatch(r"([0-9a-f]{64})|\.([0-9a-f]{64})\.\w+\.partial", path.name)
        if name and (name[1] or name[2]).startswith(path.parent.name) and path.parts[-3] != EARLIER_ANSWERS:
            with contextlib.suppress(FileNotFoundError):  # Another job may be shrinking it too.
                status = path.stat()
                if name[1] or time.time() - status.st_mtime > _SECONDS_BETWEEN_MEASURES:  # A killed job's.
                    found.append((status.st_mtime, status.st_size, path))
    return found


def shrink_to(limit: int) -> None:
    total = 0
    for _, size, path in sorted(entries(), reverse=True):
        total += size
        if total > limit:
            path.unlink(missing_ok=True)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_SIZE, "little")
