"""Progress bars for terminals. Logs and pipes get a line now and then."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from threading import current_thread, main_thread
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")

_SECONDS_BETWEEN_BEATS = 15
_console = Console(stderr=True)
_bars = Progress(console=_console, transient=True)  # One display, since work with a bar may hold more.


def with_progress(items: Sequence[T], description: str, later: int = 0) -> Iterable[T]:
    """The time left includes so many `later` items, which take as long."""
    if len(items) < 2:
        return items
    has_bar = _console.is_terminal and not _console.quiet and current_thread() is main_thread()
    return _with_bar(items, description) if has_bar else _with_lines(items, description, later)


def _with_bar(items: Sequence[T], description: str) -> Iterator[T]:
    task = _bars.add_task(escape(description), total=len(items))
    _bars.start()
    try:
        for item in items:
            yield item
            _bars.advance(task)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks:
            _bars.stop()


def _with_lines(items: Sequence[T], description: str, later: int) -> Iterator[T]:
    given = os.environ.get("WISER_PROGRESS_SECONDS", "")
    seconds = int(given) if given.isdecimal() else 4 * _SECONDS_BETWEEN_BEATS
    heartbeat, started = Heartbeat(seconds), time.monotonic()
    for done, item in enumerate(items):
        if done:
            left = (time.monotonic() - started) * (len(items) + later - done) / done
            heartbeat.log("%s: %d of %d, about %s left.", description, done, len(items), Duration(left))
        yield item


class Duration(float):
    """Seconds, shown as a person would say them."""

    def __str__(self) -> str:
        return (
            f"{self:.0f} s"
            if self < 90
            else f"{self / 60:.0f} min"
            if self < 5400
            else f"{self / 3600:.1f} h"
        )


class Heartbeat:
    """Logs now and then during work of unknown length."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds, self._last = seconds or _SECONDS_BETWEEN_BEATS, time.monotonic()

    def log(self, message: str, *arguments: object) -> None:
        if time.monotonic() - self._last > self._seconds:
            self._last = time.monotonic()
            logging.getLogger(__name__).info(message, *arguments)


def hide_progress() -> None:
    _console.quiet = True
