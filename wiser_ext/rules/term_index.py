"""Finds terms in text, however the text and the terms were tokenised.

A term matches where the atoms are equal and the match starts and ends on a token's edge.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.chain import Ints, kernel, offsets_of
from wiser_ext.core.spans import Span, as_spans
from wiser_ext.data.document import TYPE_SEPARATOR
from wiser_ext.rules.atoms import Keys, cut_atoms

_TERMS_PER_BLOCK = 20_000


class Atoms:
    """A text's atoms, and its tokens' bounds."""

    def __init__(self, text: str, token_offsets: Sequence[tuple[int, int]]) -> None:
        self.keys, self.bounds = cut_atoms(text)
        bounds = itertools.chain.from_iterable(token_offsets)
        self.tokens = np.fromiter(bounds, np.int64, 2 * len(token_offsets))


class _Table(NamedTuple):
    """A hash table of every run of atoms that begins a term."""

    keys: Keys  # 0 where a slot is free.
    votes: NDArray[np.int32]  # A position in `labels`, or 0 for what only begins a term.
    labels: list[str]


class TermIndex:
    def __init__(self, uncased: bool) -> None:
        self._uncased = uncased
        self._terms: dict[str, list[str]] = {}  # By label.

    def add(self, terms: Iterable[str], label: str) -> None:
        self._terms.setdefault(label, []).extend(terms)
        vars(self).pop("_table", None)

    def terms(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self._terms.values())

    def find(self, atoms: Atoms) -> list[Span]:
        """The longest match from the left, then the next after it. A term with several types has them all."""
        keys, votes, labels = self._table
        starts, ends, found = _match(
            keys, votes, atoms.keys[int(self._uncased)], atoms.bounds, atoms.tokens
        ).T.tolist()
        return as_spans(zip(starts, ends, map(labels.__getitem__, found), strict=True))

    def __getstate__(self) -> dict[str, object]:
        """In one order and as long strings, which are far quicker to digest than a term at a time."""
        joined = {label: "\0".join(sorted(terms)) for label, terms in sorted(self._terms.items())}
        return {"uncased": self._uncased, "terms": joined}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._uncased = state["uncased"]
        self._terms = {label: terms.split("\0") for label, terms in state["terms"].items()}

    @cached_property
    def _table(self) -> _Table:
        blocks = [
            (label, *self._prefixes(terms[first : first + _TERMS_PER_BLOCK]))
            for label, terms in self._terms.items()
            for first in range(0, len(terms), _TERMS_PER_BLOCK)
        ]
        size = 3 * sum(len(prefixes) for _, prefixes, _ in blocks) // 2 + 1024
        keys, votes, numbers = np.zeros(size, np.uint64), np.zeros(size, np.int32), {"": 0}
        for label, prefixes, last_atoms in blocks:
            slots = _insert(keys, prefixes)[last_atoms]
            earlier, names = votes[slots], list(numbers)
            for number in np.unique(earlier).tolist():
                joined = TYPE_SEPARATOR.join(sorted({label, *names[number].split(TYPE_SEPARATOR)} - {""}))
                votes[slots[earlier == number]] = numbers.setdefault(joined, len(numbers))
        return _Table(keys, votes, list(numbers))

    def _prefixes(self, terms: list[str]) -> tuple[Keys, Ints]:
        """For each atom, the key of its term up to there; and which atoms end a term."""
        keys, bounds = cut_atoms(" ".join(terms))
        starts = offsets_of(np.fromiter(map(len, terms), np.int64, len(terms)) + 1)
        firsts = np.unique(np.searchsorted(bounds[0], starts))
        return _accumulate(keys[int(self._uncased)], firsts), firsts[1:] - 1


@kernel
def _extended(prefix: np.uint64, atom: np.uint64) -> np.uint64:
    mixed = (prefix ^ (prefix >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + atom
    return ((mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) | np.uint64(1)


@kernel
def _slot(table: Keys, key: np.uint64) -> int:
    """Where the key is, or else where it would go."""
    slot: Any = np.int64(((key >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32))
    while table[slot] != 0 and table[slot] != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def _accumulate(atoms: Keys, firsts: Ints) -> Keys:
    prefixes = np.empty(len(atoms), np.uint64)
    for term in range(len(firsts) - 1):
        key = np.uint64(0)
        for atom in range(firsts[term], firsts[term + 1]):
            prefixes[atom] = key = _extended(key, atoms[atom])
    return prefixes


@kernel
def _insert(table: Keys, keys: Keys) -> Ints:
    slots = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        slots[position] = _slot(table, keys[position])
        table[slots[position]] = keys[position]
    return slots


@kernel
def _match(table: Keys, votes: NDArray[np.int32], atoms: Keys, bounds: Ints, tokens: Ints) -> Ints:
    """(matches, 3) first token, end and vote. `tokens` has each token's start and then its end."""
    num_tokens = len(tokens) // 2
    found, count, first, token = np.empty((num_tokens, 3), np.int64), 0, 0, 0
    while token < num_tokens:
        while first < len(atoms) and bounds[0, first] < tokens[2 * token]:
            first += 1
        key, last, end = np.uint64(0), token, token
        can_start = first < len(atoms) and bounds[0, first] == tokens[2 * token] < tokens[2 * token + 1]
        for atom in range(first, len(atoms) if can_start else first):
            key = _extended(key, atoms[atom])
            slot = _slot(table, key)
            if table[slot] == 0:
                break
            while last + 1 < num_tokens and tokens[2 * last + 1] < bounds[1, atom]:
                last += 1
            if votes[slot] and tokens[2 * last + 1] == bounds[1, atom]:
                end = last + 1
                found[count, 0], found[count, 1], found[count, 2] = token, end, votes[slot]
        count, token = count + (end > token), max(end, token + 1)
    return found[:count]
