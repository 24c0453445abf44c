"""Cuts text into atoms: runs of letters, runs of digits and single other characters.

An atom is known by a 64-bit FNV-1a hash, so that a dictionary of millions is two arrays.
"""

import functools
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.tokens.finer_tokens import UNSPACED
from wiser_ext.sequences.chain import Ints, kernel

Keys = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

_SPACE, _LETTER, _ACCENT, _DIGIT, _OTHER = range(5)
# In scripts written without spaces, each character is an atom.
_KIND = re.compile(rf"(\s)|([^\W\d_{UNSPACED}])|([\u0300-\u036f])|(\d)|(.)")
_LOOKALIKES = str.maketrans("‐‑‒–—−‘’“”", "------''\"\"")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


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
    # Turkish has a dotted and a dotless i in both cases, so without case they are one letter.
    forms = (
        _bytes(form, "utf-8")
        for form in (normal, normal.casefold().replace("i\u0307", "i").replace("\u0131", "i"))
    )
    # Each form is hashed as one run of letters.
    return np.array([_cut(_bytes(chr(_LETTER) * len(form), "ascii"), form)[0][0, 0] for form in forms])


def _bytes(text: str, encoding: str) -> Bytes:
    return np.frombuffer(text.encode(encoding, errors="replace"), np.uint8)


@kernel
def _cut(kinds: Bytes, letters: Bytes) -> tuple[Keys, Ints]:
    """Without branches, which a processor could not foresee at the ends of words."""
    found = np.empty((4, len(kinds) + 1), np.uint64)  # Its column 0 takes what is written for spaces.
    count, run, start, cased, uncased = 0, _SPACE, 0, _FNV_START, _FNV_START
    for position in range(len(kinds)):
        kind = _LETTER if (kinds[position] == _ACCENT) & (run == _LETTER) else kinds[position]
        begins = (kind != run) | (kind == _ACCENT) | (kind == _OTHER)
        letter = letters[position]
        lowered = letter + 32 * ((letter >= 65) & (letter <= 90))
        cased = ((_FNV_START if begins else cased) ^ np.uint64(letter)) * _FNV_PRIME
        uncased = ((_FNV_START if begins else uncased) ^ np.uint64(lowered)) * _FNV_PRIME
        start, run, count = position if begins else start, kind, count + (begins & (kind != _SPACE))
        last = np.uint64(count * (kind != _SPACE))
        found[0, last], found[1, last], found[2, last], found[3, last] = cased, uncased, start, position + 1
    keys, bounds = np.empty((2, count), np.uint64), np.empty((2, count), np.int64)
    for side in range(2):
        for atom in range(count):
            keys[side, atom], bounds[side, atom] = found[side, atom + 1], found[side + 2, atom + 1]
    return keys, bounds
