"""Keeps Python's garbage collector from walking the same millions of objects again and again."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """For a process that is ours alone."""
    gc.set_threshold(200_000, 3, 3)
    atexit.register(gc.freeze)  # With torch imported, the last collections take seconds.


@contextmanager
def collection_paused() -> Iterator[None]:
    """For a block that makes many objects and no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
