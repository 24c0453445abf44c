"""Cuts a stream into lists, so that little of it is in memory at once."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_groups(items: Iterable[T], size: int, weight: Callable[[T], int] = lambda _: 1) -> Iterator[list[T]]:
    """Each group ends with the item that brings its weight to `size`."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + weight(item)) >= size:
            yield group
            group, total = [], 0
    if group:
        yield group
