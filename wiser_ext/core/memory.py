"""Keeps the garbage collector from needless walks, and torch from hoarding memory."""

import atexit
import gc
import os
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


def keep_few_kernels() -> None:
    """On a CPU, torch keeps a kernel for each shape of batch. In tagging, a shape seldom comes again.

    It must run before torch first computes. Worker processes inherit it.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
