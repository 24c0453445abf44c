"""Runs a label model a window of tokens at a time, since pairwise marginals grow with types x types."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.sequences.chain import Chain, Floats, Ints
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior, SparsePosterior
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

Tokens = TypeVar("Tokens", Votes, Chain)

_CELLS_PER_WINDOW = 20_000_000
# Where a window has to cut a document, it sees so many tokens more. A chain has long forgotten by then.
_MARGIN = 100
_MOST_DENSE_TAGS = 25
_NEXT_TO_NOTHING = 1e-6


class Inference(NamedTuple):
    unary: Floats  # (T, K)
    pairwise: Floats  # (T, K, K): row t is tokens t - 1 and t, and is unused where a document starts
    path: Ints  # (T,) the most probable tags


class Labelled(NamedTuple):
    """Of N documents that lie end to end."""

    posterior: Posterior
    offsets: Ints
    spans: list[list[Span]]
    confidences: list[list[float]]

    def posteriors(self) -> list[Posterior]:
        return [self.posterior.cut(*bounds) for bounds in itertools.pairwise(self.offsets.tolist())]


def labelled(infer: Callable[[Tokens], Inference], tag_set: TagSet, votes: Tokens) -> Labelled:
    size, is_dense = len(tag_set), len(tag_set) <= _MOST_DENSE_TAGS
    paths, unaries, pairs, cells = [], [], [], []
    confidences = np.zeros(votes.num_tokens)  # Of the span that starts at each token.
    for window, first, kept in _windows(votes, size):
        unary, pairwise, path = Inference._make(map(np.asarray, infer(window)))
        decoded = Decoded(tag_set, path, window.offsets)
        found = np.fromiter(itertools.chain(*decoded.probabilities(unary, pairwise)), float)
        is_kept = (kept.start <= decoded.starts) & (decoded.starts < kept.stop)
        confidences[first + decoded.starts[is_kept]] = found[is_kept]
        paths.append(path[kept])
        unaries.append(unary[kept] if window is votes else unary[kept].astype(np.float32))
        if is_dense:
            pairs.append(pairwise[kept] if window is votes else pairwise[kept].astype(np.float32))
        else:
            own = np.flatnonzero(pairwise[kept] > _NEXT_TO_NOTHING)
            cells.append(own + (first + kept.start - 1) * size * size)
            pairs.append(pairwise[kept].ravel()[own].astype(np.float32))
    unary, decoded = _joined(unaries), Decoded(tag_set, _joined(paths), votes.offsets)
    if is_dense:
        posterior = Posterior(tag_set.tags, unary, _joined(pairs)[1:])
    else:
        first_pair = np.searchsorted(cells[0], 0)
        posterior = SparsePosterior(
            tag_set.tags, unary, _joined(cells)[first_pair:], _joined(pairs)[first_pair:]
        )
    in_order = confidences[decoded.starts].tolist()
    return Labelled(posterior, votes.offsets, decoded.spans(), decoded.by_sequence(in_order))


def best_path(infer: Callable[[Votes], Inference], tag_set: TagSet, votes: Votes) -> Ints:
    return _joined([np.asarray(infer(window)[2])[kept] for window, _, kept in _windows(votes, len(tag_set))])


def _windows(votes: Tokens, num_tags: int) -> Iterator[tuple[Tokens, int, slice]]:
    """Each with the position of its first token, and those of its tokens that count."""
    size, offsets, start = max(_CELLS_PER_WINDOW // num_tags**2, 4 * _MARGIN), votes.offsets, 0
    if votes.num_tokens <= size:
        yield votes, 0, slice(0, votes.num_tokens)
        return
    while start < votes.num_tokens:
        own, last = offsets[np.searchsorted(offsets, [start, start + size], "right") - 1].tolist()
        end = last if last > start else start + size
        first, after = max(own, start - _MARGIN), min(offsets[np.searchsorted(offsets, end)], end + _MARGIN)
        yield votes.cut(first, int(after)), first, slice(start - first, end - first)
        start = end


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
