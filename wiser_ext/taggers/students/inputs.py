"""What the student reads of a text, alike in training and in tagging."""

import functools
import itertools
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.documents.terms.term_tags import TermTags
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.sequences.chain import Ints, offsets_of

INNER = "##"  # Starts a piece that does not start a word.
_LONGEST_PIECE, _LONGEST_WORD, _REMEMBERED_WORDS = 16, 40, 50_000
_SENTENCE_END = "\ue000"  # No term matches across it.
_REPEATS = re.compile(r"(.)\1\1+")


class Inputs(NamedTuple):
    """T tokens of W different words, in N sentences."""

    words: Ints  # (T,) which word each is
    flags: Ints  # (T,) twice its tag in the terms' matches, and 1 more if no space stands before it
    rows: Ints  # Of the table, word by word. A word's vector is their weighted sum.
    weights: np.ndarray
    word_offsets: Ints  # (W + 1,) into those two
    offsets: Ints  # (N + 1,) into the tokens


class _Kinds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        c = chr(code)
        return self.setdefault(
            code, "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c
        )


_KINDS = _Kinds()


def features_of(word: str) -> tuple[str, ...]:
    lower = word.lower()
    return _shape(word.translate(_KINDS)), f"word {lower}", f"start {lower[:3]}", f"end {lower[-3:]}"


@functools.lru_cache(1000)
def _shape(kinds: str) -> str:
    return "shape " + _REPEATS.sub(r"\1\1", kinds)


def _key(name: str, salt: int) -> int:
    """A hash of 32 bits. A slower one would be no harder to guess at, and each new word needs a dozen."""
    return zlib.crc32(name.encode("utf-8", "surrogatepass"), salt)


class Lexicon:
    """The table has a row for each of an encoder's `pieces`, and then for each of `features`.

    The text decides which there are, so both are known only by their keys. `terms` are those of `TermTags`.
    """

    def __init__(
        self, pieces: Sequence[int], features: Sequence[int], terms: Sequence[Any], uncased: bool, salt: int
    ) -> None:
        self.pieces = pieces
        self.features = features
        self.uncased = uncased
        self.salt = salt
        self.term_tags = TermTags(terms)
        self._piece_rows = dict(zip(pieces, itertools.count()))
        self._feature_rows = dict(zip(features, itertools.count(len(pieces))))
        self._rows_of = functools.lru_cache(_REMEMBERED_WORDS)(self._look_up)

    @classmethod
    def of_names(
        cls, pieces: Sequence[str], features: Sequence[str], terms: Sequence[Any], uncased: bool
    ) -> "Lexicon":
        salt = _key("\n".join(features), 0)
        piece_keys = [_key(piece, salt) for piece in pieces]
        feature_keys = [_key(feature, salt) for feature in features]
        return cls(piece_keys, feature_keys, terms, uncased, salt)

    @property
    def num_flags(self) -> int:
        return 2 * len(self.term_tags.tag_set)

    def pieces_of(self, word: str) -> list[int]:
        """The longest from the left. An unknown character is left out."""
        word, found, start = word.lower() if self.uncased else word, [], 0
        rows, salt = self._piece_rows, self.salt
        if not rows:
            return []
        if (row := rows.get(_key(word, salt))) is not None:
            return [row]
        while start < len(word):
            for end in range(min(len(word), start + _LONGEST_PIECE), start, -1):
                part = word[start:end]
                row = rows.get(_key(INNER + part if start else part, salt))
                if row is None and end == start + 1:
                    row = rows.get(_key(part if start else INNER + part, salt))
                if row is not None:
                    found.append(row)
                    break
            start = end
        return found

    def inputs(self, documents: Sequence[Document]) -> Inputs:
        tokens = list(itertools.chain.from_iterable(one.tokens for one in documents))
        numbers = dict(zip(dict.fromkeys(tokens), itertools.count()))
        looked_up = [self._rows_of(word[:_LONGEST_WORD]) for word in numbers]
        firsts = itertools.accumulate((len(one.tokens) for one in documents), initial=0)
        starts = [
            first + start
            for one, first in zip(documents, firsts, strict=False)
            for start in one.sentence_starts
        ]
        offsets = np.array([*starts, len(tokens)], np.int64)
        pairs = itertools.chain.from_iterable(one.token_offsets for one in documents)
        bounds = np.fromiter(itertools.chain.from_iterable(pairs), np.int64, 2 * len(tokens))
        is_unspaced = np.zeros(len(tokens), np.int64)
        is_unspaced[1:] = bounds[2::2] == bounds[1:-1:2]
        is_unspaced[offsets[:-1]] = 0
        return Inputs(
            np.fromiter(map(numbers.__getitem__, tokens), np.int64, len(tokens)),
            2 * self._matches(tokens, offsets) + is_unspaced,
            np.fromiter(itertools.chain.from_iterable(rows for rows, _ in looked_up), np.int64),
            np.fromiter(itertools.chain.from_iterable(weights for _, weights in looked_up), np.float32),
            offsets_of([len(rows) for rows, _ in looked_up]),
            offsets,
        )

    def _look_up(self, word: str) -> tuple[tuple[int, ...], tuple[float, ...]]:
        pieces = self.pieces_of(word := as_read(word))
        rows = [self._feature_rows.get(_key(name, self.salt)) for name in features_of(word)]
        features = [row for row in rows if row is not None]
        return (*pieces, *features), (1 / max(len(pieces), 1),) * len(pieces) + (1.0,) * len(features)

    def _matches(self, tokens: list[str], offsets: Ints) -> Ints:
        if not self.term_tags.terms:
            return np.zeros(len(tokens), np.int64)
        parted: list[str] = []
        for start, end in itertools.pairwise(offsets.tolist()):
            parted += tokens[start:end]
            parted.append(_SENTENCE_END)
        return np.delete(self.term_tags.of(parted), offsets[1:] + np.arange(len(offsets) - 1))
