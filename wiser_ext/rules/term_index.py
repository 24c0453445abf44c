"""Finds terms in text, however the text and the terms were tokenised.

Both are cut into atoms: runs of letters, runs of digits and single other characters. A term matches
where the atoms are equal and the match starts and ends on a token's edge.
"""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from wiser_ext.core.spans import Span

# Scripts written without spaces (Thai, kana, Han): each character is an atom.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_ATOM = re.compile(rf"(?:[^\W\d_{_UNSPACED}][\u0300-\u036f]*)+|\d+|\S")
_ASCII_ATOM = re.compile(r"[A-Za-z]+|[0-9]+|\S")  # The same, and quicker.
_LOOKALIKES = str.maketrans("‐‑‒–—−‘’“”", "------''\"\"")


class Atoms:
    """A text's atoms, each with the space that leads it in a term's key."""

    def __init__(self, text: str, token_offsets: Sequence[tuple[int, int]]) -> None:
        starts = {start: index for index, (start, end) in enumerate(token_offsets) if end > start}
        ends = {end: index + 1 for index, (start, end) in enumerate(token_offsets) if end > start}
        is_ascii = text.isascii()
        bounds = [match.span() for match in (_ASCII_ATOM if is_ascii else _ATOM).finditer(text)]
        self.keys = [" " + text[start:end] for start, end in bounds]
        if not is_ascii:
            self.keys = [" " + _normal(key[1:]) for key in self.keys]
        # The token that starts with each atom, and the position after the one that ends with it, if any does.
        self.first_tokens = [starts.get(start) for start, _ in bounds]
        self.end_tokens = [ends.get(end) for _, end in bounds]

    @cached_property
    def folded_keys(self) -> list[str]:
        return list(map(str.casefold, self.keys))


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

    def terms(self) -> Iterator[str]:
        return (key for key, labels in self._labels.items() if labels)

    def __getstate__(self) -> dict[str, object]:
        """As one string, which is far quicker to digest than an entry at a time."""
        return {"uncased": self._uncased, "labels": json.dumps(self._labels, sort_keys=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._uncased = state["uncased"]
        self._labels = {key: tuple(labels) for key, labels in json.loads(state["labels"]).items()}

    def find(self, atoms: Atoms, separator: str) -> Iterator[Span]:
        """The longest match from the left, then the next after it. `separator` joins a term's types."""
        keys, known = atoms.folded_keys if self._uncased else atoms.keys, self._labels
        free_from = 0
        for first in itertools.compress(itertools.count(), map(known.__contains__, keys)):
            if (start := atoms.first_tokens[first]) is None or start < free_from:
                continue
            key, longest = "", None
            for position in range(first, len(keys)):
                key += keys[position]
                if (labels := known.get(key)) is None:
                    break
                if labels and (end := atoms.end_tokens[position]) is not None:
                    longest = Span(start, end, separator.join(sorted(labels)))
            if longest is not None:
                free_from = longest.end
                yield longest

    def _fold(self, atom: str) -> str:
        return atom.casefold() if self._uncased else atom
