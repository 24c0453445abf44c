"""The spans of some documents as arrays, so that the features of all of them are computed at once.

Tokens, sentences and spans are numbered through all the documents. T counts the tokens, and S the spans.
"""

import functools
import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.softmax import Singles
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.chain import Floats, Ints, offsets_of

Keys = NDArray[np.uint64]
EDGE = np.uint64(1)  # Stands for a word or a span beyond the end of the sentence.

_MOST_DIMENSIONS = 192
_MOST_TOKENS_OF_A_FIT = 3000
_POWER_STEPS = 2


@dataclass(frozen=True)
class Projection:
    """Standardises the tokens' vectors, and keeps their main directions, the strongest first."""

    centre: Singles  # (width,)
    basis: Singles  # (width, dimensions)

    @classmethod
    def fit(cls, lessons: Sequence[Evidence]) -> "Projection":
        """By a randomised singular value decomposition. A projected vector has a length of about 1."""
        encoded = [lesson.vectors for lesson in lessons if lesson.vectors is not None and lesson.vectors.size]
        if not encoded:
            return cls(np.zeros(0, np.float32), np.zeros((0, 0), np.float32))
        stride = -(-sum(map(len, encoded)) // _MOST_TOKENS_OF_A_FIT)
        sample = np.concatenate([vectors[::stride] for vectors in encoded]).astype(np.float32)
        centre = sample.mean(axis=0)
        variance = sample.var(axis=0)
        scale = (variance + 0.1 * np.median(variance) + 1e-6) ** -0.5
        sample = (sample - centre) * scale
        size = (sample.shape[1], min(_MOST_DIMENSIONS, *sample.shape))
        basis = np.random.default_rng(0).standard_normal(size, np.float32)
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        projected = sample @ basis
        strengths, turn = np.linalg.eigh(projected.T @ projected / len(sample))
        length = np.sqrt(max(strengths.sum(), 1.0))
        return cls(centre, (scale[:, None] * (basis @ turn[:, ::-1]) / length).astype(np.float32))

    def of(self, evidence: Evidence) -> Singles:
        """(tokens, dimensions). Tokens that have no vectors get the mean one."""
        if evidence.vectors is None or not len(self.centre):
            return np.zeros((len(evidence), self.basis.shape[1]), np.float32)
        return (evidence.vectors.astype(np.float32) - self.centre) @ self.basis


class SpanTable:
    """It holds each document's `predicted_spans`, which are in order."""

    def __init__(self, evidence: Sequence[Evidence], projection: Projection) -> None:
        self._evidence = evidence
        self._projection = projection
        self.documents = [item.sentence for item in evidence]
        by_document = [document.predicted_spans or [] for document in self.documents]
        self.spans = list(itertools.chain.from_iterable(by_document))
        self.first_spans = offsets_of(list(map(len, by_document)))
        self.first_tokens = offsets_of(list(map(len, evidence)))
        # Each of the following has a value for each span.
        self.owners = np.arange(len(evidence)).repeat(np.diff(self.first_spans))
        shifts = self.first_tokens[self.owners]
        self.starts = np.array([span.start for span in self.spans], np.int64) + shifts
        self.ends = np.array([span.end for span in self.spans], np.int64) + shifts
        self.type_names = sorted({span.label for span in self.spans})
        numbers = {name: number for number, name in enumerate(self.type_names)}
        self.type_numbers = np.array([numbers[span.label] for span in self.spans], np.int64)
        self.types = keys_of(self.type_names)[self.type_numbers]
        sentence_starts = [
            first + start
            for first, document in zip(self.first_tokens.tolist(), self.documents, strict=False)
            for start in document.sentence_starts
        ]
        bounds = np.array([*sentence_starts, self.first_tokens[-1]])
        self.first_sentences = np.searchsorted(bounds, self.starts, "right") - 1
        self.last_sentences = np.searchsorted(bounds, self.ends, "left") - 1
        self.sentence_starts = bounds[self.first_sentences]
        self.sentence_ends = bounds[self.last_sentences + 1]

        self.instances: list[tuple[Instance, list[str | None]]] | None = None  # Once a rule has read them.

    def __len__(self) -> int:
        return len(self.spans)

    def has_type(self, names: Sequence[str]) -> NDArray[np.bool_]:
        """For each of `type_names`, whether it is one of these. No names stand for every type."""
        return np.array([not names or name in names for name in self.type_names], bool)

    @cached_property
    def confidences(self) -> Floats:
        """(S,) the chance that each span is right. It is 1 for a span that was given."""
        by_document = (
            document.predicted_confidences if len(document.predicted_confidences) == count else [1.0] * count
            for document, count in zip(self.documents, np.diff(self.first_spans).tolist(), strict=True)
        )
        return np.fromiter(itertools.chain.from_iterable(by_document), float, len(self))

    @cached_property
    def tokens(self) -> list[str]:
        return [token for document in self.documents for token in document.tokens]

    @cached_property
    def words(self) -> Keys:
        """(T,) each token without case."""
        return keys_of(list(map(str.lower, self.tokens)))

    @cached_property
    def keys(self) -> Keys:
        """(S,) a number for each span that stays the same from run to run."""
        return self.words[self.starts] + (self.ends - self.first_tokens[self.owners]).astype(np.uint64)

    def word_at(self, positions: Ints, starts: Ints, ends: Ints) -> Keys:
        """The words at these positions, or `EDGE` for a position outside its range."""
        is_inside = (starts <= positions) & (positions < ends)
        return np.where(is_inside, self.words.take(positions, mode="clip"), EDGE)

    def mean_vectors(self, starts: Ints, ends: Ints, dimensions: int | None = None) -> Singles:
        """The mean over each range of tokens. It is zero for an empty one."""
        sums = self._vector_sums[:, :dimensions]
        return (sums[ends] - sums[starts]) / np.maximum(ends - starts, 1).astype(np.float32)[:, None]

    @cached_property
    def _vector_sums(self) -> Singles:
        start = np.zeros((1, self._projection.basis.shape[1]), np.float32)
        return np.concatenate([start, *map(self._projection.of, self._evidence)]).cumsum(axis=0)


def keys_of(texts: Sequence[str]) -> Keys:
    return np.fromiter(map(_key_of, texts), np.uint64, len(texts))


@functools.lru_cache(2**16)
def _key_of(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) + 2
