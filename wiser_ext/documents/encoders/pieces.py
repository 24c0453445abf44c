"""Cuts words into a transformer's pieces, and long runs of pieces into windows. It needs no torch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

# A longer word is a sequence, an address or noise. Its first pieces stand for it.
_MAX_PIECES_PER_WORD, _LONGEST_WORD = 32, 64
CAPITAL = 1 << 24  # It is added to the id of a piece that starts with one. No vocabulary is as large.
_SHARED_PIECE = 5.0  # Large enough to be learned at the rate that suits the other outputs.


class Pieces(NamedTuple):
    ids: list[int]
    words: list[int]  # The word that each piece is part of. Every word has at least one.
    uses: list[int] | None = None  # If words may share a piece: the piece that each of `words` is about.

    def shared(self) -> np.ndarray:
        """(words, 1) marks each word that starts inside a piece, since its vector cannot tell."""
        uses, starts = np.array([-1, *(self.uses or range(len(self.ids)))]), np.diff([-1, *self.words]) > 0
        return _SHARED_PIECE * (np.diff(uses) <= 0)[starts, None].astype(np.float32)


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


def as_written(tokens: Sequence[str], unspaced: Sequence[int]) -> list[str]:
    """The tokens, each after a space unless its position is among `unspaced`."""
    words = [f" {token[:_LONGEST_WORD]}" for token in tokens]
    for position in unspaced:
        words[position] = words[position][1:]
    return words


def with_capitals(ids: list[int], offsets: Sequence[tuple[int, int]], text: str) -> list[int]:
    """For a transformer that reads only small letters."""
    starts = (text[start:end].lstrip()[:1] for start, end in offsets)
    return [piece + CAPITAL * letter.isupper() for piece, letter in zip(ids, starts, strict=True)]


def running_pieces(
    words: Sequence[str], ids: list[int], offsets: Sequence[tuple[int, int]], unknown: int
) -> Pieces:
    """For the pieces of the words' joined text. A piece may hold several words, as in Japanese."""
    ids, bounds = ids or [unknown], np.array(offsets or [(0, 0)])
    ends = np.cumsum(list(map(len, words)))
    starts = ends - [len(word.lstrip(" ")) for word in words]
    # A word that the tokenizer has dropped gets the next piece.
    first = np.minimum(np.searchsorted(bounds[:, 1], starts, "right"), len(ids) - 1)
    counts = np.maximum(np.searchsorted(bounds[:, 0], ends) - first, 1)
    uses = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
    return Pieces(ids, np.arange(len(words)).repeat(counts).tolist(), uses.tolist())
