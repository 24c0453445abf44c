"""Finds terms in text, however the text and the terms were tokenised.

Both are cut into atoms: runs of letters, runs of digits and single other characters. A term matches
where the atoms are equal and the match starts and ends on a token's edge.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wiser_ext.core.spans import Span

# Scripts written without spaces (Thai, kana, Han): each character is an atom.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_ATOM = re.compile(rf"(?:[^\W\d_{_UNSPACED}][\u0300-\u036f]*)+|\d+|\S")
_LOOKALIKES = str.maketrans("‐‑‒–—−‘’“”", "------''\"\"")


class Atom(NamedTuple):
    text: str
    first_token: int | None  # The token that starts with it, if one does.
    end_token: int | None  # The position after the token that ends with it, if one does.


def atoms_of(text: str, token_offsets: Sequence[tuple[int, int]]) -> list[Atom]:
    starts = {start: index for index, (start, end) in enumerate(token_offsets) if end > start}
    ends = {end: index + 1 for index, (start, end) in enumerate(token_offsets) if end > start}
    return [Atom(_normal(m[0]), starts.get(m.start()), ends.get(m.end())) for m in _ATOM.finditer(text)]


def _normal(atom: str) -> str:
    return atom if atom.isascii() else unicodedata.normalize("NFKC", atom).translate(_LOOKALIKES)


class TermIndex:
    def __init__(self, uncased: bool) -> None:
        self._uncased = uncased
        # Every term's types, and no types for what only begins a term.
        self._labels: dict[str, tuple[str, ...]] = {}

    def add(self, term: str, label: str) -> None:
        key = ""
        for atom in _ATOM.findall(term):
            key += " " + self._fold(_normal(atom))
            self._labels.setdefault(key, ())
        if key and label not in self._labels[key]:
            self._labels[key] += (label,)

    def find(self, atoms: Sequence[Atom], separator: str) -> Iterator[Span]:
        """The longest match from the left, then the next after it. `separator` joins a term's types."""
        keys = [" " + self._fold(atom.text) for atom in atoms]
        free_from = 0
        for first, (_, start, _) in enumerate(atoms):
            if start is None or start < free_from or keys[first] not in self._labels:
                continue
            key, longest = "", None
            for position in range(first, len(atoms)):
                key += keys[position]
                if (labels := self._labels.get(key)) is None:
                    break
                if labels and (end := atoms[position].end_token) is not None:
                    longest = Span(start, end, separator.join(sorted(labels)))
            if longest is not None:
                free_from = longest.end
                yield longest

    def _fold(self, atom: str) -> str:
        return atom.casefold() if self._uncased else atom
