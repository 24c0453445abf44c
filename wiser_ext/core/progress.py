"""Progress bars for terminals. Logs and pipes get none."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

T = TypeVar("T")

_console = Console(stderr=True)


def with_progress(items: Sequence[T], description: str) -> Iterable[T]:
    if _console.quiet or not _console.is_terminal or len(items) < 2:
        return items
    return track(items, escape(description), console=_console, transient=True)


def hide_progress() -> None:
    _console.quiet = True
