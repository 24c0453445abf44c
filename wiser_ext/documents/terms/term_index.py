"""Finds terms in text, however the text and the terms were tokenised.

A term matches where the atoms are equal, and nothing but punctuation parts its ends from a token's edge.
"""

import functools
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.document import TYPE_SEPARATOR
from wiser_ext.documents.terms.atoms import Keys, cut_atoms
from wiser_ext.documents.terms.hashes import TakenTerm, salt_for, word_hash
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.documents.tokens.word_breaks import INVISIBLE
from wiser_ext.sequences.chain import Ints, kernel, offsets_of
from wiser_ext.sequences.spans import Span, as_spans

_TERMS_PER_BLOCK = 20_000


_INVISIBLE = re.compile(f"[{INVISIBLE}]")
# What a tokenizer may leave on a word. Signs such as + and - are part of a name, so they are not here.
_OPENING = "([{<\"'«‹„‚¿¡*_“‘（「『【"
_CLOSING = ")]}>\"'»›.,;:!?…*_”’®™。、，；：！？）」』】"


class Atoms:
    """A text's atoms, and for each the token that a match may start or end in with it, or else -1.

    With `whole_tokens`, a match must start and end on a token's very edge.
    """

    def __init__(
        self, text: str, token_offsets: Sequence[tuple[int, int]], whole_tokens: bool = False
    ) -> None:
        bounds = itertools.chain.from_iterable(token_offsets)
        tokens = np.fromiter(bounds, np.int64, 2 * len(token_offsets))
        if not text.isascii() and (hidden := [match.start() for match in _INVISIBLE.finditer(text)]):
            text, tokens = _INVISIBLE.sub("", text), tokens - np.searchsorted(hidden, tokens)
        self.keys, atom_bounds = cut_atoms(text)
        marks = (_keys_of_marks("" if whole_tokens else marks) for marks in (_OPENING, _CLOSING))
        self.edges = _edges(self.keys[0], atom_bounds, tokens, *marks)


@functools.cache
def _keys_of_marks(marks: str) -> Keys:
    return np.unique(cut_atoms(" ".join(marks))[0][0])


def without_marks(text: str, start: int, end: int) -> tuple[int, int]:
    """A token's range, less the punctuation and invisible characters at its ends."""
    word = _INVISIBLE.sub('"', text[start:end])
    core = word.lstrip(_OPENING).rstrip(_CLOSING)
    first = start + len(word) - len(word.lstrip(_OPENING))
    return (first, first + len(core)) if core else (start, end)


class _Table(NamedTuple):
    """A hash table of every run of atoms that begins a term."""

    keys: Keys  # 0 where a slot is free.
    votes: NDArray[np.int32]  # A position in `labels`, or 0 for what only begins a term.
    labels: list[str]


class HashedTerms(TypedDict):
    """Terms as JSON values that cannot be read. There is no key for a term's part, which is easy to guess."""

    uncased: bool
    salt: str
    most_atoms: int
    keys: dict[str, list[str]]  # By label, in hexadecimal.
    first_words: list[str]


class TermIndex:
    def __init__(self, uncased: bool) -> None:
        self._uncased = uncased
        self._terms: dict[str, list[str]] = {}  # By label.
        self._hashed: HashedTerms | None = None

    @classmethod
    def of_hashed(cls, hashed: HashedTerms) -> "TermIndex":
        index = cls(hashed["uncased"])
        index._hashed = hashed
        return index

    def add(self, terms: Iterable[str], label: str) -> None:
        self._terms.setdefault(label, []).extend(terms)
        self._forget_tables()

    def by_label(self) -> dict[str, list[str]]:
        return self._terms

    def stored(self) -> dict[str, Any]:
        """JSON values with the user's own terms as they are, and those from the text as hashes."""
        listed = {
            label: [term for term in terms if not isinstance(term, TakenTerm)]
            for label, terms in self._terms.items()
        }
        return {"listed": listed, "hashed": self.hashed()}

    def restore(self, stored: dict[str, Any]) -> None:
        """Takes back what `stored` gave."""
        for label, terms in stored["listed"].items():
            self.add(map(str, terms), label)
        self._hashed = stored["hashed"]
        self._forget_tables()
        if self._hashed is not None:
            _ = self._table  # Damage shows now, and not in the middle of tagging.

    def hashed(self) -> HashedTerms | None:
        """The terms that were taken from the user's text, if there are any."""
        taken = {
            label: own_terms
            for label, terms in self._terms.items()
            if (own_terms := [term for term in terms if isinstance(term, TakenTerm)])
        }
        if not taken:
            return self._hashed
        all_taken = list(itertools.chain.from_iterable(taken.values()))
        salt = salt_for(all_taken)
        keys = {}
        most_atoms = 0
        for label, terms in sorted(taken.items()):
            prefixes, last_atoms = self._prefixes(list(terms), np.uint64(int(salt, 16)))
            keys[label] = [f"{key:016x}" for key in np.unique(prefixes[last_atoms]).tolist()]
            most_atoms = max(most_atoms, int(np.diff(last_atoms, prepend=-1).max(initial=0)))
        first_words = sorted(word_hash(word, salt) for word in _first_words(all_taken))
        return HashedTerms(
            uncased=self._uncased, salt=salt, most_atoms=most_atoms, keys=keys, first_words=first_words
        )

    def terms(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self._terms.values())

    def find(self, atoms: Atoms, overlapping: bool = False) -> list[Span]:
        """The longest match from the left, then the next after it. A term with several types has them all.

        With `overlapping` it gives every match.
        """
        keys, votes, labels = self._table
        most_atoms = self._hashed["most_atoms"] if self._hashed else 0
        match = _match_all if overlapping else _match
        matches = match(keys, votes, atoms.keys[int(self._uncased)], atoms.edges, self._salt, most_atoms)
        starts, ends, found = matches.T.tolist()
        return as_spans(zip(starts, ends, map(labels.__getitem__, found), strict=True))

    def has_first_word(self, word: str) -> bool:
        """Whether a term that is not all ASCII starts with this word."""
        listed, hashed = self._first_words
        return word in listed or (
            self._hashed is not None and word_hash(word, self._hashed["salt"]) in hashed
        )

    def digest(self) -> str:
        """The same for the same terms, in any order."""
        digest = hashlib.sha256(f"{self._uncased} {self._hashed}".encode())
        for label, terms in sorted(self._terms.items()):
            digest.update(
                "\0".join([label, str(len(terms)), *sorted(terms), ""]).encode(errors="surrogatepass")
            )
        return digest.hexdigest()

    def _forget_tables(self) -> None:
        for name in ("_table", "_first_words", "_salt"):
            vars(self).pop(name, None)

    @cached_property
    def _salt(self) -> np.uint64:
        return np.uint64(int(self._hashed["salt"], 16) if self._hashed else 0)

    @cached_property
    def _first_words(self) -> tuple[set[str], set[str]]:
        return _first_words(self.terms()), set(self._hashed["first_words"] if self._hashed else [])

    @cached_property
    def _table(self) -> _Table:
        blocks = [
            (label, *self._prefixes(terms[first : first + _TERMS_PER_BLOCK], self._salt))
            for label, terms in self._terms.items()
            for first in range(0, len(terms), _TERMS_PER_BLOCK)
        ]
        if self._hashed is not None:
            for label, hashes in self._hashed["keys"].items():
                whole_terms = np.array([int(key, 16) for key in hashes], np.uint64)
                blocks.append((label, whole_terms, np.arange(len(whole_terms))))
        size = 3 * sum(len(prefixes) for _, prefixes, _ in blocks) // 2 + 1024
        keys, votes, numbers = np.zeros(size, np.uint64), np.zeros(size, np.int32), {"": 0}
        for label, prefixes, last_atoms in blocks:
            slots = _insert(keys, prefixes)[last_atoms]
            earlier, names = votes[slots], list(numbers)
            for number in np.unique(earlier).tolist():
                joined = TYPE_SEPARATOR.join(sorted({label, *names[number].split(TYPE_SEPARATOR)} - {""}))
                votes[slots[earlier == number]] = numbers.setdefault(joined, len(numbers))
        return _Table(keys, votes, list(numbers))

    def _prefixes(self, terms: list[str], salt: np.uint64) -> tuple[Keys, Ints]:
        """For each atom, the key of its term up to there; and which atoms end a term."""
        if not "".join(terms).isascii():  # A term with vowel marks also stands for the one without.
            terms = list(dict.fromkeys([*terms, *map(as_read, terms)]))
        if not (joined := " ".join(terms)).isascii() and _INVISIBLE.search(joined):
            joined = " ".join(terms := [_INVISIBLE.sub("", term) for term in terms])
        keys, bounds = cut_atoms(joined)
        starts = offsets_of(np.fromiter(map(len, terms), np.int64, len(terms)) + 1)
        firsts = np.unique(np.searchsorted(bounds[0], starts))
        return _accumulate(keys[int(self._uncased)], firsts, salt), firsts[1:] - 1


def _first_words(terms: Iterable[str]) -> set[str]:
    return {as_read(term).partition(" ")[0] for term in terms if not term.isascii()}


@kernel
def _extended(prefix: np.uint64, atom: np.uint64) -> np.uint64:
    mixed = (prefix ^ (prefix >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + atom
    return ((mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) | np.uint64(1)


@kernel
def _salted(prefix: np.uint64, salt: np.uint64) -> np.uint64:
    """A prefix's key in the table. Stored models hold such keys, so this and `_extended` must not change."""
    # Each step of `_extended` can be undone. Adding the input to their result keeps that from helping.
    return (_extended(_extended(prefix, salt), salt) + prefix) | np.uint64(1)


@kernel
def _slot(table: Keys, key: np.uint64) -> int:
    """Where the key is, or else where it would go."""
    slot: Any = np.int64(((key >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32))
    while table[slot] != 0 and table[slot] != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def _accumulate(atoms: Keys, firsts: Ints, salt: np.uint64) -> Keys:
    prefixes = np.empty(len(atoms), np.uint64)
    for term in range(len(firsts) - 1):
        key = np.uint64(0)
        for atom in range(firsts[term], firsts[term + 1]):
            key = _extended(key, atoms[atom])
            prefixes[atom] = _salted(key, salt)
    return prefixes


@kernel
def _insert(table: Keys, keys: Keys) -> Ints:
    slots = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        slots[position] = _slot(table, keys[position])
        table[slots[position]] = keys[position]
    return slots


@kernel
def _is_among(keys: Keys, key: np.uint64) -> bool:
    position = np.searchsorted(keys, key)
    return bool(position < len(keys) and keys[position] == key)


@kernel
def _edges(atoms: Keys, bounds: Ints, tokens: Ints, opening: Keys, closing: Keys) -> Ints:
    """(2, atoms) the token that each may start a match in, and end one in. `tokens` has starts and ends."""
    edges, first = np.full((2, len(atoms)), -1, np.int64), 0
    for token in range(len(tokens) // 2):
        while first < len(atoms) and bounds[1, first] <= tokens[2 * token]:
            first += 1
        last = first - 1  # The token touches the atoms from first to last.
        while last + 1 < len(atoms) and bounds[0, last + 1] < tokens[2 * token + 1]:
            last += 1
        for atom in range(first, last + 1 if tokens[2 * token] < tokens[2 * token + 1] else first):
            if bounds[0, atom] >= tokens[2 * token]:
                edges[0, atom] = token
            if atom == last or not _is_among(opening, atoms[atom]):
                break
        for atom in range(last, first - 1 if tokens[2 * token] < tokens[2 * token + 1] else last, -1):
            if bounds[1, atom] <= tokens[2 * token + 1]:
                edges[1, atom] = token
            if atom == first or not _is_among(closing, atoms[atom]):
                break
    return edges


@kernel
def _match(
    table: Keys, votes: NDArray[np.int32], atoms: Keys, edges: Ints, salt: np.uint64, most_atoms: int
) -> Ints:
    """(matches, 3) first token, end and vote. Terms of up to `most_atoms` may lack their prefixes' keys."""
    found, count, done = np.empty((len(atoms), 3), np.int64), 0, 0
    for first in range(len(atoms)):
        token, key = edges[0, first], np.uint64(0)
        if token < done:
            continue
        for atom in range(first, len(atoms)):
            key = _extended(key, atoms[atom])
            slot = _slot(table, _salted(key, salt))
            if table[slot] == 0 and atom - first + 1 >= most_atoms:
                break
            if votes[slot] and edges[1, atom] >= 0:
                done = edges[1, atom] + 1
                found[count, 0], found[count, 1], found[count, 2] = token, done, votes[slot]
        count += done > token
    return found[:count]


@kernel
def _match_all(
    table: Keys, votes: NDArray[np.int32], atoms: Keys, edges: Ints, salt: np.uint64, most_atoms: int
) -> Ints:
    """Like `_match`, but no match hides another."""
    matches = []
    for first in np.flatnonzero(edges[0] >= 0):
        key = np.uint64(0)
        for atom in range(first, len(atoms)):
            key = _extended(key, atoms[atom])
            slot = _slot(table, _salted(key, salt))
            if table[slot] == 0 and atom - first + 1 >= most_atoms:
                break
            if votes[slot] and edges[1, atom] >= 0:
                matches.extend([edges[0, first], edges[1, atom] + 1, np.int64(votes[slot])])
    return np.array(matches, np.int64).reshape(-1, 3)
