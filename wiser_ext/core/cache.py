"""A disk cache keyed by content. Entries are whole or absent, so jobs can share it and be killed."""

import contextlib
import functools
import hashlib
import json
import logging
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import diskcache

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import cache_root

logger = logging.getLogger(__name__)

T = TypeVar("T")

_CHECKSUM_SIZE = 4
_DEFAULT_GIGABYTES = "50"
_FAILURES = (OSError, sqlite3.Error, diskcache.Timeout)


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


class _BytesOnly(diskcache.Disk):
    """Others may be able to write to a shared cache, so no entry is ever unpickled."""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        is_bytes = mode in (diskcache.core.MODE_RAW, diskcache.core.MODE_BINARY)
        return super().fetch(mode, filename, value, read) if is_bytes else None


@functools.lru_cache(4)
def _opened(folder: Path, limit: int) -> diskcache.Cache:
    return diskcache.Cache(
        str(folder), disk=_BytesOnly, size_limit=limit, eviction_policy="least-recently-used"
    )


def open_store() -> diskcache.Cache:
    return _opened(cache_root().absolute() / "entries", size_limit())


class Cache:
    """One kind of entry. A cache that cannot be used only makes work be repeated."""

    def __init__(self, name: str) -> None:
        self._name, self._is_writable = name, bool(size_limit())

    def __contains__(self, key: str) -> bool:
        try:
            return f"{self._name} {key}" in open_store()
        except _FAILURES:
            return False

    def get(self, key: str) -> memoryview | None:
        try:
            entry = open_store().get(f"{self._name} {key}")
        except _FAILURES:
            return None
        if not isinstance(entry, bytes):
            return None
        content = memoryview(entry)[_CHECKSUM_SIZE:]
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
            store = open_store()
            # The checksum catches what a power cut leaves.
            store.set(f"{self._name} {key}", _checksum(content) + content)
            if store.volume() > store.size_limit:  # A write evicts only ten entries, however small they are.
                store.cull()
        except _FAILURES as error:
            self._is_writable = False
            logger.warning(
                "The cache in %s cannot be written (%s), so work is repeated. Delete it, or set WISER_CACHE.",
                *(cache_root(), error),
            )


def size_limit() -> int:
    """In bytes."""
    setting = os.environ.get("WISER_CACHE_GB") or _DEFAULT_GIGABYTES
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", setting):
        raise WiserError(f"WISER_CACHE_GB is '{setting}'. Set it to a number of gigabytes, such as 20.")
    return int(float(setting) * 1e9)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_SIZE, "little")
