"""Tokens differ far less in their votes than in number, so most work is done once for each distinct row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Floats, Ints, kernel

Codes = NDArray[np.int16]


class Patterns(NamedTuple):
    """The M distinct things that the rules do at a token."""

    ids: Ints  # (T,)
    codes: Codes  # (M, tagging rules)
    after_entity: Codes  # (M, tagging rules): 1 if the rule voted for an entity on the token before
    links: Codes  # (M, linking rules): 0 abstains, 1 is SAME and 2 is DIFF
    after_same: Codes  # (M, linking rules)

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
                part.astype(np.int16).reshape(len(pairs), tags.shape[1] + links.shape[1]), [tags.shape[1]]
            )
            for part in (now[pairs[:, 0]], opens[pairs[:, 1]])
        )
        return cls(ids, *map(np.ascontiguousarray, (codes, after_entity, voted, after_same)))


def pair_sums(values: np.ndarray, weights: np.ndarray, if_equal: bool = False) -> Floats:
    """(R, R, C) from (M, R) and (M, C): the sum of the weights of the rows where neither of two values is 0.

    The work follows the votes cast, and not the rules that abstain.
    """
    return _pair_sums(
        np.ascontiguousarray(values, np.int16), np.ascontiguousarray(weights, np.float64), if_equal
    )


@kernel
def _pair_sums(values: NDArray[np.int16], weights: Floats, if_equal: bool) -> Floats:
    sums = np.zeros((values.shape[1], values.shape[1], weights.shape[1]))
    for row in range(len(values)):
        cast = np.flatnonzero(values[row])
        for first in cast:
            for second in cast:
                if not if_equal or values[row, first] == values[row, second]:
                    for column in range(weights.shape[1]):
                        sums[first, second, column] += weights[row, column]
    return sums


def distinct_rows(array: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct rows in the order of their first use, and which of them each row is."""
    firsts, ids = _number_rows(np.ascontiguousarray(array, np.int16 if array.itemsize <= 2 else np.int32))
    return array[firsts], ids


@kernel
def _number_rows(rows: NDArray[np.integer]) -> tuple[Ints, Ints]:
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
