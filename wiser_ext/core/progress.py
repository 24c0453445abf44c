"""Progress bars for terminals. Logs and pipes get none."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

T = TypeVar("T")


def with_progress(items: Sequence[T], description: str) -> Iterable[T]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return track(items, escape(description), console=console, transient=True)
