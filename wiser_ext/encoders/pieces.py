"""Cuts words into a transformer's pieces, and long runs of pieces into windows. It needs no torch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# A longer word is a sequence, an address or noise. Its first pieces stand for it.
_MAX_PIECES_PER_WORD = 32


class Pieces(NamedTuple):
    ids: list[int]
    words: list[int]  # The word that each piece is part of. Every word has at least one.


class Window(NamedTuple):
    """Pieces `start` to `end` are encoded together, and those from `keep_start` to `keep_end` are used."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def windows(length: int, size: int) -> list[Window]:
    """Overlapping windows, so that every piece has context on both sides."""
    margin, found, kept = size // 8, [], 0
    while kept < length:
        start = max(min(kept - margin, length - size), 0)
        end = min(start + size, length)
        found.append(Window(start, end, kept, end if end == length else end - margin))
        kept = found[-1].keep_end
    return found


def split(
    sentences: Sequence[Sequence[str]], encode: Callable[[list[str]], Sequence[list[int]]], unknown: int
) -> list[Pieces]:
    """`encode` gives the pieces of each of some words."""
    words = list({word for sentence in sentences for word in sentence})
    # The space is what marks a word's start for byte-level tokenizers. The others ignore it.
    encoded = encode([f" {word}" for word in words])
    ids_of = {word: ids[:_MAX_PIECES_PER_WORD] or [unknown] for word, ids in zip(words, encoded, strict=True)}
    return [
        Pieces(
            [piece for word in sentence for piece in ids_of[word]],
            [position for position, word in enumerate(sentence) for _ in ids_of[word]],
        )
        for sentence in sentences
    ]
