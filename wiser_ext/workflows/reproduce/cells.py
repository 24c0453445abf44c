"""Runs that are done once: a finished cell is skipped, and several processes may share a folder."""

import itertools
import logging
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from wiser_ext.core.cache import content_key
from wiser_ext.core.storage import read_json, write_json

logger = logging.getLogger(__name__)

Key = TypeVar("Key")


@dataclass(frozen=True)
class Cell:
    """`settings` is all that the result depends on. `compute` gets a folder, which may hold a killed run."""

    parent: Path
    name: str
    settings: Any
    compute: Callable[[Path], Any]
    keeps_files: bool = False  # The weights of all cells would take gigabytes.

    @property
    def folder(self) -> Path:
        return self.parent / "cells" / f"{self.name}_{content_key(self.settings)[:8]}"

    def result(self, wait: bool = True) -> Any:
        result_file = Path(f"{self.folder}.json")
        result_file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock", timeout=-1 if wait else 0):
            if not result_file.exists() or (self.keeps_files and not self.folder.exists()):
                logger.info("Running %s.", self.name)
                write_json(result_file, self.compute(self.folder))
                if not self.keeps_files:
                    shutil.rmtree(self.folder, ignore_errors=True)
        return read_json(result_file)


def results_of(cells: Mapping[Key, Cell]) -> dict[Key, Any]:
    """First does the cells that no other process holds, and then waits for those that one does."""
    results: dict[Key, Any] = dict.fromkeys(cells)
    for wait, (key, cell) in itertools.product((False, True), cells.items()):
        try:
            results[key] = cell.result(wait)
        except Timeout:
            continue
    return results
