"""Atomic writes, and the version stamp that each of our formats carries."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary path that replaces `path` only if the block ends without an error."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        yield path  # A pipe or /dev/stdout must be written to, not replaced.
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        if durable:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged ({error}). Restore it, or make it again.") from None


@dataclass(frozen=True)
class Format:
    """A stored format. Readers must keep opening every version up to `version`."""

    name: str
    version: int

    def stamp(self) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version}

    def verify(self, stamp: object, path: object) -> None:
        if not isinstance(stamp, Mapping) or stamp.get("format") != self.name:
            raise DataError(f"{path} is not a {self.name} file. Check the path.")
        version = stamp.get("format_version")
        if not isinstance(version, int) or version > self.version:
            raise DataError(
                f"{path} has version {version} of the {self.name} format, and this release reads up to "
                f"version {self.version}. Upgrade wiser-ext."
            )
