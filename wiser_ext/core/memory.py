"""Settings for a process that is ours alone."""

import gc


def collect_seldom() -> None:
    """A shard is millions of small objects, which Python's default would walk again and again."""
    gc.set_threshold(200_000, 3, 3)
