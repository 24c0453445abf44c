"""Tokens differ far less in their votes than in number, so most work is done once for each distinct row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Ints, kernel

STRIDES = 6


class Patterns(NamedTuple):
    """The M distinct things that the rules do at a token."""

    ids: Ints  # (T,)
    codes: Ints  # (M, tagging rules)
    after_entity: Ints  # (M, tagging rules): 1 if the rule voted for an entity on the token before
    links: Ints  # (M, linking rules): 0 abstains, 1 is SAME and 2 is DIFF
    after_same: Ints  # (M, linking rules)

    @classmethod
    def of(
        cls, tags: np.ndarray, for_entity: np.ndarray, links: np.ndarray, first_tokens: Ints
    ) -> "Patterns":
        now, ids = distinct_rows(np.hstack([tags, links % 3]) if links.size else tags)
        opens = np.hstack([for_entity[now[:, : tags.shape[1]]], now[:, tags.shape[1] :] == 1])
        opens, open_ids = distinct_rows(np.vstack([np.zeros(opens.shape[1], bool), opens]))
        before = np.roll(open_ids[1:][ids], 1)
        before[first_tokens] = 0
        pairs, ids = distinct_rows(np.stack([ids, before], axis=1))
        (codes, voted), (after_entity, after_same) = (
            np.hsplit(
                part.astype(np.int64).reshape(len(pairs), tags.shape[1] + links.shape[1]), [tags.shape[1]]
            )
            for part in (now[pairs[:, 0]], opens[pairs[:, 1]])
        )
        return cls(ids, codes, after_entity, voted, after_same)


class Shortcut(NamedTuple):
    """A far shorter chain with the same counts. Most tokens have one pattern, whose runs it takes in strides.

    Step M + k stands for 2 ** (k + 1) tokens of that pattern.
    """

    commonest: int
    steps: Ints
    offsets: Ints

    @classmethod
    def of(cls, patterns: Patterns, offsets: Ints) -> "Shortcut":
        commonest = int(np.bincount(patterns.ids, minlength=1).argmax())
        return cls(
            commonest,
            *_in_strides(patterns.ids, np.asarray(offsets, np.int64), commonest, len(patterns.codes)),
        )


@kernel
def _in_strides(ids: Ints, offsets: Ints, commonest: int, num_patterns: int) -> tuple[Ints, Ints]:
    steps, ends, count = np.empty_like(ids), np.zeros_like(offsets), 0
    for sequence in range(len(offsets) - 1):
        t, end = offsets[sequence], offsets[sequence + 1]
        while t < end:
            run = level = 0
            while (
                t > offsets[sequence] and t + run < end and run < 1 << STRIDES and ids[t + run] == commonest
            ):
                run += 1
            while 2 << level <= run:
                level += 1
            steps[count] = num_patterns + level - 1 if level else ids[t]
            t, count = t + (1 << level), count + 1
        ends[sequence + 1] = count
    return steps[:count], ends


def distinct_rows(array: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct rows in the order of their first use, and which of them each row is."""
    firsts, ids = _number_rows(np.ascontiguousarray(array, dtype=np.int32))
    return array[firsts], ids


@kernel
def _number_rows(rows: NDArray[np.int32]) -> tuple[Ints, Ints]:
    """By a hash table, since numpy would sort the rows."""
    bits = 1
    while 1 << bits < 2 * len(rows):
        bits += 1
    number_in_slot, ids = np.zeros(1 << bits, np.int32), np.empty(len(rows), np.int64)
    firsts, count = np.empty(len(rows), np.int64), 0
    for t in range(len(rows)):
        digest = np.uint64(0)
        for column in range(rows.shape[1]):
            digest = (digest + np.uint64(rows[t, column])) * np.uint64(0x9E3779B97F4A7C15)
        slot, column = np.int64(digest >> np.uint64(64 - bits)), 0
        while number_in_slot[slot] and column < rows.shape[1]:
            if rows[firsts[number_in_slot[slot] - 1], column] == rows[t, column]:
                column += 1
            else:
                slot, column = (slot + 1) % len(number_in_slot), 0
        if not number_in_slot[slot]:
            firsts[count], count = t, count + 1
            number_in_slot[slot] = count
        ids[t] = number_in_slot[slot] - 1
    return firsts[:count], ids
