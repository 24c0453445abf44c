"""The numbers that stand for each token when heads are looked for. Many sentences are read in one go.

T is the number of tokens, D the width of a vector, F the number of sparse features and C that of the scores.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.document import Document
from wiser_ext.learner.evidence import Evidence, hash_of, standardisation, word_hashes
from wiser_ext.sequences.chain import Ints, offsets_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Singles = NDArray[np.float32]

# The sizes of the features that `word_hashes` gives, beside a vector of length 1.
_BIAS, _WORD, _NEIGHBOUR, _VOTE, _SHARED_PIECE = 0.3, 0.12, 0.06, 0.3, 0.3
_WORD_VALUES = np.array([_BIAS, *[_WORD] * 4, *[_NEIGHBOUR] * 4], np.float32)
_OWN, _FOR_THE_NEXT, _FOR_THE_PREVIOUS = slice(0, 5), slice(5, 7), slice(7, 9)
_WHOLE_WORD = 1
# The model is shared, and a whole CRC of a short word could be undone. Many words have each of these hashes.
_HASHES = 2**18
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class TokenInputs:
    dense: Singles  # (T, D)
    sparse: "csr_array"  # (T, F)
    room: Ints  # (2, T) how many tokens of its sentence lie before each, and how many after it.
    is_rare: NDArray[np.bool_]  # (T,) whether the lessons had its word at most once.

    def __len__(self) -> int:
        return len(self.dense)

    def times(self, weights: Singles) -> Singles:
        """(T, C) for (D + F, C) weights."""
        width = self.dense.shape[1]
        return self.dense @ weights[:width] + self.sparse @ weights[width:]

    def transposed_times(self, scores: Singles) -> Singles:
        """(D + F, C) for (T, C) scores."""
        return np.vstack([(scores.T @ self.dense).T, self.sparse.T @ scores])


@dataclass(frozen=True)
class TokenReader:
    centre: Singles  # (D,) and the next standardise a vector.
    scale: Singles
    hashes: Ints  # (F,) of the features that the lessons had, in order.
    repeated: Ints  # The places among them of the words that the lessons had more than once.

    @classmethod
    def fit(cls, lessons: Sequence[Evidence]) -> "TokenReader":
        words = Counter(itertools.chain([""], *(lesson.sentence.tokens for lesson in lessons)))
        others = {name for lesson in lessons for _, name in _vote_features(lesson.sentence)}
        hashes = np.unique([*itertools.chain(*map(_hashes_of, words)), *map(_short_hash, [*others, "piece"])])
        repeated = [_hashes_of(word)[_WHOLE_WORD] for word, count in words.items() if count > 1]
        return cls(*standardisation(lessons), hashes, np.flatnonzero(np.isin(hashes, repeated)))

    @property
    def size(self) -> int:
        return len(self.centre) + len(self.hashes)

    def inputs(self, evidence: Sequence[Evidence]) -> TokenInputs:
        offsets = offsets_of(list(map(len, evidence))).tolist()
        starts = [
            offset + start
            for item, offset in zip(evidence, offsets, strict=False)
            for start in item.sentence.sentence_starts
        ]
        bounds = np.array([*starts, offsets[-1]])
        lengths = np.diff(bounds)
        before = np.arange(offsets[-1]) - bounds[:-1].repeat(lengths)
        room = np.stack([before, lengths.repeat(lengths) - 1 - before])
        dense = self._dense(evidence, offsets)
        columns = self._word_columns(evidence, room)
        is_rare = ~np.isin(columns[:, _WHOLE_WORD], self.repeated)
        return TokenInputs(dense, self._sparse(evidence, offsets, columns, dense), room, is_rare)

    def _dense(self, evidence: Sequence[Evidence], offsets: Sequence[int]) -> Singles:
        dense = np.empty((offsets[-1], len(self.centre)), np.float32)
        for item, (start, end) in zip(evidence, itertools.pairwise(offsets), strict=True):
            has_vectors = item.vectors is not None and len(self.centre) and start < end
            dense[start:end] = item.vectors if has_vectors else self.centre
        dense -= self.centre
        dense *= self.scale
        dense /= np.sqrt(np.einsum("td,td->t", dense, dense))[:, None] + 1e-6
        return dense

    def _word_columns(self, evidence: Sequence[Evidence], room: Ints) -> Ints:
        """(T, 9) those of the features of each token's word and its neighbours, or -1."""
        tokens = list(itertools.chain.from_iterable(item.sentence.tokens for item in evidence))
        numbers = {word: number for number, word in enumerate(dict.fromkeys(["", *tokens]))}
        words = np.fromiter(map(numbers.__getitem__, tokens), np.int64, len(tokens))
        of_words = self._columns(np.array(list(map(_hashes_of, numbers)), np.int64))
        previous_words = np.roll(words, 1) * (room[0] > 0)
        next_words = np.roll(words, -1) * (room[1] > 0)
        return np.hstack(
            [
                of_words[words, _OWN],
                of_words[previous_words, _FOR_THE_NEXT],
                of_words[next_words, _FOR_THE_PREVIOUS],
            ]
        )

    def _sparse(
        self, evidence: Sequence[Evidence], offsets: Sequence[int], columns: Ints, dense: Singles
    ) -> "csr_array":
        from scipy.sparse import csr_array  # It is slow to import, and most commands never get here.

        shape = (len(columns), len(self.hashes))
        rows = np.arange(len(columns) + 1) * columns.shape[1]
        values = _WORD_VALUES * (columns >= 0)
        sparse = csr_array((values.ravel(), columns.clip(min=0).ravel(), rows), shape=shape)

        cells = [
            (offset + token, _short_hash(name), _VOTE)
            for item, offset in zip(evidence, offsets, strict=False)
            if item.sentence.tag_votes
            for token, name in _vote_features(item.sentence)
        ]
        # Tokens that share one of the encoder's pieces, as in Japanese, differ in nothing else.
        shares_piece = (dense[1:, :8] == dense[:-1, :8]).all(axis=1) & dense[1:, :8].any(axis=1)
        cells += [(token + 1, _short_hash("piece"), _SHARED_PIECE) for token in np.flatnonzero(shares_piece)]
        if not cells:
            return sparse
        places, hashes, sizes = map(np.array, zip(*cells, strict=True))
        others = self._columns(hashes)
        sizes = (sizes * (others >= 0)).astype(np.float32)
        return sparse + csr_array((sizes, (places, others.clip(min=0))), shape=shape)

    def _columns(self, hashes: Ints) -> Ints:
        """The place of each among the known features, or -1."""
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, places, -1)


@functools.lru_cache(2**16)
def _hashes_of(word: str) -> tuple[int, ...]:
    """All digits are alike, since every date or card number could be tried against a hash."""
    return tuple(full % _HASHES for full in word_hashes(_DIGIT.sub("0", word)))


def _short_hash(name: str) -> int:
    return hash_of(name) % _HASHES


def _vote_features(document: Document) -> Iterator[tuple[int, str]]:
    for rule, votes in document.tag_votes.items():
        for start, end, label in votes:
            yield start, f"rule {rule} starts {label}"
            yield end - 1, f"rule {rule} ends {label}"
            yield from ((token, f"rule {rule} covers {label}") for token in range(start, end))
