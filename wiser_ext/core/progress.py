"""Progress bars for terminals. Logs and pipes get none."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

T = TypeVar("T")

_SECONDS_BETWEEN_BEATS = 15
_console = Console(stderr=True)


def with_progress(items: Sequence[T], description: str) -> Iterable[T]:
    if _console.quiet or not _console.is_terminal or len(items) < 2:
        return items
    return track(items, escape(description), console=_console, transient=True)


class Heartbeat:
    """Logs now and then during work of unknown length."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def log(self, message: str, *arguments: object) -> None:
        if time.monotonic() - self._last > _SECONDS_BETWEEN_BEATS:
            self._last = time.monotonic()
            logging.getLogger(__name__).info(message, *arguments)


def hide_progress() -> None:
    _console.quiet = True
