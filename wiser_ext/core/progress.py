"""Progress bars for terminals. Logs and pipes get a line now and then, and a listener gets data."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import NamedTuple, TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")

_SECONDS_BETWEEN_BEATS = 15
_console = Console(stderr=True)
_bars = Progress(console=_console, transient=True)  # One display, since work with a bar may hold more.


class Tick(NamedTuple):
    """How far a loop has come."""

    description: str
    done: int
    total: int
    later: int | None  # In a loop of training, how many steps the whole run has after this loop's.


class _Stage(NamedTuple):
    steps: int
    epochs: int


_later_stages: list[_Stage] = []
_listeners: list[Callable[[Tick], None]] = []


@contextmanager
def followed_by(steps: int = 0, epochs: int = 0) -> Iterator[None]:
    """Declares the training that comes after the block's, so that the time left is that of the whole run."""
    _later_stages.append(_Stage(steps, epochs))
    try:
        yield
    finally:
        _later_stages.pop()


@contextmanager
def reported_to(listener: Callable[[Tick], None]) -> Iterator[None]:
    """In the block, progress goes to the listener and is not shown."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def with_progress(items: Sequence[T], description: str, later: int | None = None) -> Iterable[T]:
    """A loop of training gives `later`: the number of steps in its stage's later epochs."""
    if later is not None:
        later += sum(stage.steps + stage.epochs * len(items) for stage in _later_stages)
    if _listeners and (later is not None or len(items) > 1):
        return _with_ticks(items, description, later)
    if len(items) < 2:
        return items
    has_bar = _console.is_terminal and not _console.quiet and current_thread() is main_thread()
    return _with_bar(items, description) if has_bar else _with_lines(items, description, later or 0)


def _with_ticks(items: Sequence[T], description: str, later: int | None) -> Iterator[T]:
    listener = _listeners[-1]
    listener(Tick(description, 0, len(items), later))
    for done, item in enumerate(items, start=1):
        yield item
        listener(Tick(description, done, len(items), later))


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
        if self < 90:
            return f"{self:.0f} s"
        if self < 5400:
            return f"{self / 60:.0f} min"
        return f"{self / 3600:.1f} h"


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
