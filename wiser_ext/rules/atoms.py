"""Cuts text into atoms: runs of letters, runs of digits and single other characters.

An atom is known by a 64-bit hash, so that a dictionary of millions is two arrays.
"""

import functools
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.chain import Ints, kernel

Keys = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

_SPACE, _LETTER, _ACCENT, _DIGIT, _OTHER = range(5)
# In scripts written without spaces (Thai, kana, Han), each character is an atom.
_KIND = re.compile(r"(\s)|([^\W\d_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])|([\u0300-\u036f])|(\d)|(.)")
_LOOKALIKES = str.maketrans("‐‑‒–—−‘’“”", "------''\"\"")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


class _Kinds(dict[int, int]):
    def __missing__(self, code: int) -> int:
        match = _KIND.match(chr(code))
        return self.setdefault(code, match.lastindex - 1 if match and match.lastindex else _OTHER)


_KINDS = _Kinds()


def cut_atoms(text: str) -> tuple[Keys, Ints]:
    """(2, atoms) hashes, as written and without case, and (2, atoms) starts and ends in characters."""
    keys, bounds = _cut(_bytes(text.translate(_KINDS), "ascii"), _bytes(text, "ascii"))
    if not text.isascii():
        places = [match.start() for match in _NOT_ASCII.finditer(text)]
        for atom in set(np.searchsorted(bounds[0], places, side="right").tolist()) - {0}:
            keys[:, atom - 1] = _keys_of(text[bounds[0, atom - 1] : bounds[1, atom - 1]])
    return keys, bounds


@functools.lru_cache(2**16)
def _keys_of(atom: str) -> Keys:
    normal = unicodedata.normalize("NFKC", atom).translate(_LOOKALIKES)
    forms = (_bytes(form, "utf-8") for form in (normal, normal.casefold()))
    return np.array([_hash(form, 0, len(form), False) for form in forms], dtype=np.uint64)


def _bytes(text: str, encoding: str) -> Bytes:
    return np.frombuffer(text.encode(encoding, errors="replace"), np.uint8)


@kernel
def _cut(kinds: Bytes, letters: Bytes) -> tuple[Keys, Ints]:
    edges, count, run = np.empty((len(kinds), 2), np.int64), 0, _SPACE
    for position in range(len(kinds)):
        kind = _LETTER if kinds[position] == _ACCENT and run == _LETTER else kinds[position]
        if kind != _SPACE:
            if kind != run or kind == _ACCENT or kind == _OTHER:  # noqa: SIM109 (a tuple is slower here)
                edges[count, 0], count = position, count + 1
            edges[count - 1, 1] = position + 1
        run = kind
    keys, bounds = np.empty((2, count), np.uint64), np.empty((2, count), np.int64)
    for atom in range(count):
        for side in range(2):
            bounds[side, atom] = edges[atom, side]
            keys[side, atom] = _hash(letters, edges[atom, 0], edges[atom, 1], side == 1)
    return keys, bounds


@kernel
def _hash(letters: Bytes, start: int, end: int, without_case: bool) -> np.uint64:
    """FNV-1a."""
    digest = np.uint64(0xCBF29CE484222325)
    for position in range(start, end):
        letter = letters[position]
        letter += 32 * (without_case & (65 <= letter) & (letter <= 90))  # noqa: SIM300
        digest = (digest ^ np.uint64(letter)) * np.uint64(0x100000001B3)
    return digest
