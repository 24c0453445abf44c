"""A disk cache keyed by content. Entries are whole or absent, so jobs can share it and be killed."""

import hashlib
import json
import logging
import zlib
from pathlib import Path

from wiser_ext.core.paths import cache_root
from wiser_ext.core.storage import atomic_path

logger = logging.getLogger(__name__)

_CHECKSUM_SIZE = 4


def content_key(*parts: object) -> str:
    """A digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Cache:
    def __init__(self, name: str) -> None:
        self._folder = cache_root() / name
        self._is_writable = True

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> memoryview | None:
        try:
            entry = memoryview(self._path(key).read_bytes())
        except OSError:
            return None
        content = entry[_CHECKSUM_SIZE:]
        return content if entry[:_CHECKSUM_SIZE] == _checksum(content) else None

    def put(self, key: str, content: bytes) -> None:
        if not self._is_writable:
            return
        try:
            # The checksum catches what a power cut leaves, at less cost than flushing every entry.
            with atomic_path(self._path(key), durable=False) as temporary:
                temporary.write_bytes(_checksum(content) + content)
        except OSError as error:
            self._is_writable = False
            logger.warning(
                "The cache in %s cannot be written (%s), so work is repeated. Set WISER_CACHE to move it.",
                self._folder,
                error.strerror,
            )

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_SIZE, "little")
