"""All that the learner sees of a sentence."""

import functools
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.encoders.service import Vectors
from wiser_ext.learner.belief import believed
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.spans import OUTSIDE, Span

Vote = tuple[str, int, str, float]  # The voter, a token, a tag and how strongly.

LABEL_MODEL, NO_SPAN, MEMORY = "label model", "label model O", "memory"
# Beside a vector of length 1. The larger a feature, the sooner it is learned.
_BIAS, _WORD, _NEIGHBOUR, _SHAPE, _VOTE, _SHARED_PIECE = 0.3, 0.2, 0.12, 0.2, 0.2, 0.6
_TOKENS_OF_PRIOR = 20  # That a dimension's variance is shrunk by, towards that of the median one.


class Features(NamedTuple):
    """The cells of a sparse matrix, token by token. A column is the hash of a feature's name."""

    tokens: Ints
    hashes: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    sentence: Document  # With its votes, the label model's spans as predicted, and an answer as gold.
    vectors: Vectors | None = None

    def __len__(self) -> int:
        return len(self.sentence.tokens)

    @cached_property
    def features(self) -> Features:
        table = np.array(list(map(word_hashes, ["", *self.sentence.tokens, ""])), np.int64)
        hashes = np.hstack([table[1:-1, :5], table[:-2, 5:7], table[2:, 7:]]).ravel()
        values = np.tile([_BIAS, _WORD, _WORD, _WORD, _SHAPE, *[_NEIGHBOUR] * 4], len(self))
        cells = [(token, hash_of(name), value) for token, name, value in self._other_features()]
        tokens, others, sizes = np.array(cells, float).reshape(-1, 3).T
        tokens = np.concatenate([np.arange(len(self)).repeat(9), tokens.astype(np.int64)])
        order = np.argsort(tokens, kind="stable")
        return Features(
            tokens[order], np.r_[hashes, others.astype(np.int64)][order], np.r_[values, sizes][order]
        )

    def _other_features(self) -> Iterator[tuple[int, str, float]]:
        """Where two tokens share one of the encoder's pieces, and where a rule votes, whatever for."""
        if self.vectors is not None:
            for i in np.flatnonzero((self.vectors[1:, :8] == self.vectors[:-1, :8]).all(axis=1)).tolist():
                yield from ((i + side, f"piece {side}", _SHARED_PIECE) for side in (0, 1))
        for rule, spans in self.sentence.tag_votes.items():
            for start, end, label in spans:
                for i in range(start, end):
                    yield i, f"rule {rule} {OUTSIDE if label == OUTSIDE else i == start}", _VOTE
        for rule, links in self.sentence.link_votes.items():
            for side, positions in enumerate(links):
                yield from (
                    (i - back, f"link {rule} {side} {back}", _VOTE) for i in positions for back in (0, 1)
                )

    def votes(self, beliefs: Mapping[str, float]) -> Iterator[Vote]:
        """Of the label model and the rules. A token of a span counts as O as far as it is not believed."""
        outside = [1.0] * len(self)
        for span in self.sentence.predicted_spans or []:
            own = believed(self.sentence, span, beliefs)
            for token, (before, belief) in enumerate(itertools.pairwise([0.0, *own]), span.start):
                yield LABEL_MODEL, token, f"B-{span.label}", belief * (1 - before)
                yield LABEL_MODEL, token, f"I-{span.label}", belief * before
                outside[token] = 1 - belief
        yield from ((NO_SPAN, token, OUTSIDE, strength) for token, strength in enumerate(outside))
        for rule, spans in self.sentence.tag_votes.items():
            yield from votes_for(f"rule {rule}", spans)


def votes_for(voter: str, spans: Iterable[Span]) -> Iterator[Vote]:
    for start, end, label in spans:
        for name, token in itertools.product(label.split(TYPE_SEPARATOR), range(start, end)):
            yield voter, token, name if name == OUTSIDE else f"{'I' if token > start else 'B'}-{name}", 1.0


def evidence_of(sentences: Sequence[Document], encoder: SentenceEncoder | None) -> list[Evidence]:
    return list(map(Evidence, sentences, encoder.vectors(sentences) if encoder else [None] * len(sentences)))


def standardisation(answers: Sequence[Evidence]) -> tuple[np.ndarray, np.ndarray]:
    """(D,) the mean of their vectors, and what gives each dimension a variance of about 1."""
    known = [answer.vectors for answer in answers if answer.vectors is not None]
    vectors = np.concatenate(known).astype(np.float32) if known else np.zeros((1, 0), np.float32)
    variance = vectors.var(axis=0)
    variance += (np.median(variance) if known else 0) * _TOKENS_OF_PRIOR / len(vectors) + 1e-6
    return vectors.mean(axis=0), variance**-0.5


@functools.lru_cache(2**16)
def word_hashes(word: str) -> tuple[int, ...]:
    """Five features of the word itself, two for the word after it, and two for the one before."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word[:32])
    lower, shape = word.lower(), re.sub(r"(.)\1+", r"\1", "".join(kinds))
    names = ["bias", f"word {lower}", f"start {word[:3]}", f"end {lower[-3:]}", f"shape {shape}"]
    names += [f"{side} {value}" for side in ("after", "before") for value in (lower, f"shape {shape}")]
    return tuple(map(hash_of, names))


def hash_of(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))
