"""How deep a network is, and how large its batches are, for an amount of gold and a device."""

import math
from typing import NamedTuple

MUCH_GOLD = 2000  # Sentences. With fewer, the upper layers are not worth their time on a CPU.
USUAL_DEPTH = 8
FULL_DEPTH = 12


class Batches(NamedTuple):
    size: int
    per_epoch: int


def affords_full_depth(gold_sentences: int, device_type: str) -> bool:
    return gold_sentences >= MUCH_GOLD or device_type != "cpu"


def gold_batch_size(sentences: int) -> int:
    """Few sentences get small batches, because they need more steps."""
    if sentences < MUCH_GOLD:
        return 8
    return 16 if sentences < 10 * MUCH_GOLD else 32


def batches_for_gold(given: Batches, gold_sentences: int) -> Batches:
    """Makes an epoch go through all gold. Batches only shrink, since a larger one may not fit in memory."""
    sentences = max(given.size * given.per_epoch, gold_sentences)
    size = min(given.size, gold_batch_size(gold_sentences))
    return Batches(size, math.ceil(sentences / size))
