"""Tells a word's entity type from its vector alone, without having seen that word.

Words are dealt into folds, and each is judged by a logistic regression on the other folds. Otherwise it
would only learn the dictionaries by heart.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.encoders.service import Encoder
from wiser_ext.sequences.chain import Ints

Matrix = NDArray[np.float32]

FOLDS = 5
_USES_PER_WORD = 8  # So that frequent words do not drown out the rest.
_SHRINKAGE = 0.1
_L2_PENALTY = 300.0
_NEVER = -30.0  # The logit of a tag that a fold has not seen.
_SENTENCES_AT_ONCE = 200


@dataclass(frozen=True, eq=False)
class Text:
    """The T tokens of some sentences."""

    sentences: Sequence[Sequence[str]]
    encoder: Encoder

    @cached_property
    def _distinct(self) -> tuple[list[str], Ints]:
        numbers: dict[str, int] = {}
        ids = [numbers.setdefault(word, len(numbers)) for sentence in self.sentences for word in sentence]
        return list(numbers), np.array(ids, np.int64)

    @cached_property
    def word_ids(self) -> Ints:
        """(T,) the same for a word's other cases and its plural."""
        words, ids = self._distinct
        stems = (word.lower().rstrip("s").encode(errors="replace") for word in words)
        return np.array(list(map(zlib.crc32, stems)), np.int64)[ids]

    def vectors(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Some tokens at a time, with their positions."""
        firsts, start = range(0, len(self.sentences), _SENTENCES_AT_ONCE), 0
        for part in self.encoder.encode_texts(self.sentences[i : i + _SENTENCES_AT_ONCE] for i in firsts):
            yield slice(start, start := start + len(part)), part[:, 0]


@dataclass(frozen=True, eq=False)
class Sample:
    """A few uses of each word, with vectors that are whitened and end in a constant 1."""

    tokens: Ints  # (S,) positions in the text
    features: Matrix  # (S, width + 1)
    from_vectors: Matrix  # (width + 1, width + 1): gives the features of a vector that ends in 1

    @classmethod
    def of(cls, text: Text) -> "Sample":
        shuffled = np.random.default_rng(0).permutation(len(text.word_ids))
        by_word = shuffled[np.argsort(text.word_ids[shuffled], kind="stable")]
        words, is_kept = text.word_ids[by_word], np.zeros(len(shuffled), bool)
        is_kept[by_word[np.arange(len(words)) - np.searchsorted(words, words) < _USES_PER_WORD]] = True
        vectors = np.concatenate([part[is_kept[place]] for place, part in text.vectors()], dtype=np.float32)
        mean, transform = vectors.mean(axis=0), np.eye(vectors.shape[1] + 1, dtype=np.float32)
        variances, axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
        shrinkage = max(_SHRINKAGE, 2 * vectors.shape[1] / len(vectors))  # Few words show only the main axes.
        transform[:-1, :-1] = axes / np.sqrt(np.abs(variances) + shrinkage * variances.mean() + 1e-9)
        transform[-1, :-1] = -mean @ transform[:-1, :-1]
        return cls(np.flatnonzero(is_kept), vectors @ transform[:-1] + transform[-1], transform)


@dataclass(frozen=True, eq=False)
class TextClassifier:
    weights: Matrix  # (folds, width + 1, K), the last row being the bias

    @classmethod
    def fit(cls, text: Text, sample: Sample, tags: Ints, num_tags: int) -> "TextClassifier":
        """To (T,) IO tags."""
        from sklearn.linear_model import LogisticRegression

        features, targets = sample.features[:, :-1], tags[sample.tokens]
        weights = np.zeros((FOLDS, features.shape[1] + 1, num_tags), np.float32)
        weights[:, -1] = _NEVER
        for fold in range(FOLDS):
            is_used = text.word_ids[sample.tokens] % FOLDS != fold
            if len(seen := np.unique(targets[is_used])) < 2:
                weights[fold, -1, seen] = 0
                continue
            # Two classes share one vector, which has half the penalty of one for each.
            model = LogisticRegression(
                C=(2 if len(seen) == 2 else 1) / l2_penalty(len(features)), max_iter=1000
            )
            model.fit(features[is_used], targets[is_used])
            weights[fold][:, seen] = 0
            weights[fold][:, seen[-len(model.coef_) :]] = np.c_[model.coef_, model.intercept_].T
        return cls(sample.from_vectors @ weights)

    def probabilities(self, text: Text) -> Matrix:
        """(T, K)"""
        from scipy.special import softmax  # It is slow to import, and a review starts without it.

        logits = np.zeros((len(text.word_ids), self.weights.shape[2]), np.float32)
        for (place, vectors), fold in ((part, fold) for part in text.vectors() for fold in range(FOLDS)):
            own = text.word_ids[place] % FOLDS == fold
            logits[place][own] = (
                vectors[own].astype(np.float32) @ self.weights[fold, :-1] + self.weights[fold, -1]
            )
        return softmax(logits, axis=-1)


def l2_penalty(num_tokens: int) -> float:
    """A short text would otherwise be left with no opinion."""
    return min(_L2_PENALTY, num_tokens**2 / 100_000)
