"""Runs a label model a window of tokens at a time, since pairwise marginals grow with types x types."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.sequences.chain import Floats, Ints, StreamedChain
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import MOST_TAGS_WITH_ALL_PAIRS, Posterior, SpanPosterior, SparsePosterior
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

# What a caller needs: the spans with their confidences, each token's marginals too, or the pairs' as well.
Keep = Literal["spans", "tokens", "pairs"]

_CELLS_PER_WINDOW = 20_000_000
# Where a window has to cut a document, it sees so many tokens more. A chain has long forgotten by then.
_MARGIN = 100
_MOST_DENSE_TAGS = 25
_NEXT_TO_NOTHING = 1e-6
_NOTHING = 1e-9
_TABLES_OF_TAGS = 24  # At most so many (T, K) arrays are alive at once.


class Inference(NamedTuple):
    unary: Floats  # (T, K)
    pairwise: Floats  # (T, K, K): row t is tokens t - 1 and t, and is unused where a document starts
    path: Ints  # (T,) the most probable tags


class Labelled(NamedTuple):
    """Of N documents that lie end to end."""

    posterior: Posterior | None  # None if only the spans were kept.
    offsets: Ints
    spans: list[list[Span]]
    confidences: list[list[float]]

    def posteriors(self) -> list[Posterior]:
        assert self.posterior is not None, "Only the spans were kept."
        return [self.posterior.cut(*bounds) for bounds in itertools.pairwise(self.offsets.tolist())]

    def by_document(self) -> Iterator[tuple[Posterior | None, list[Span], list[float]]]:
        posteriors = [None] * len(self.spans) if self.posterior is None else self.posteriors()
        return zip(posteriors, self.spans, self.confidences, strict=True)


def labelled(
    infer: Callable[[Any], Inference],
    infer_spans: Callable[[Any], Inference] | None,
    tag_set: TagSet,
    tokens: Votes | StreamedChain,
    keep: Keep,
) -> Labelled:
    """`infer_spans`, if the model has it, gives of the pairwise marginals only the continuing pairs."""
    needs_all_pairs = keep == "pairs" and len(tag_set) <= MOST_TAGS_WITH_ALL_PAIRS
    chosen = infer if needs_all_pairs or infer_spans is None else infer_spans
    path = np.zeros(tokens.num_tokens, np.int64)
    confidences = np.zeros(tokens.num_tokens)  # Of the span that starts at each token.
    marginals = _Marginals(tag_set, tokens.num_tokens, needs_all_pairs)
    for window, first, kept in _windows(tokens, len(tag_set), gives_all_pairs=chosen is infer):
        unary, pairwise, window_path = Inference._make(map(np.asarray, chosen(window)))
        decoded = Decoded(tag_set, window_path, window.offsets)
        probabilities = np.fromiter(itertools.chain(*decoded.probabilities(unary, pairwise)), float)
        is_kept = (kept.start <= decoded.starts) & (decoded.starts < kept.stop)
        confidences[first + decoded.starts[is_kept]] = probabilities[is_kept]
        path[first + kept.start : first + kept.stop] = window_path[kept]
        if keep != "spans":
            marginals.add(first + kept.start, unary[kept], pairwise[kept])
    decoded = Decoded(tag_set, path, tokens.offsets)
    in_order = confidences[decoded.starts].tolist()
    return Labelled(marginals.posterior(), tokens.offsets, decoded.spans(), decoded.by_sequence(in_order))


class _Marginals:
    """Gathers the windows' marginals into one posterior."""

    def __init__(self, tag_set: TagSet, num_tokens: int, has_all_pairs: bool) -> None:
        self._tag_set = tag_set
        self._num_tokens = num_tokens
        self._has_all_pairs = has_all_pairs
        self._is_sparse = has_all_pairs and len(tag_set) > _MOST_DENSE_TAGS
        self._tables: dict[str, np.ndarray] = {}
        self._cells: list[Ints] = []
        self._values: list[np.ndarray] = []

    def add(self, start: int, unary: Floats, pairwise: Floats) -> None:
        self._put("unary", start, unary)
        if self._is_sparse:
            cells = np.flatnonzero(pairwise > _NEXT_TO_NOTHING)
            self._cells.append(cells + (start - 1) * len(self._tag_set) ** 2)
            self._values.append(pairwise.ravel()[cells].astype(np.float32))
        elif self._has_all_pairs:
            self._put("pairs", start, pairwise)
        else:
            continuing = pairwise if pairwise.ndim == 2 else pairwise[:, *self._tag_set.continuing_pairs]
            self._put("pairs", start, continuing * (continuing > _NOTHING))  # Zeros take no room in a file.

    def posterior(self) -> Posterior | None:
        if not self._tables:
            return None
        tags, unary = self._tag_set.tags, self._tables["unary"]
        if self._is_sparse:
            first = np.searchsorted(self._cells[0], 0)
            return SparsePosterior(tags, unary, _joined(self._cells)[first:], _joined(self._values)[first:])
        kind = Posterior if self._has_all_pairs else SpanPosterior
        return kind(tags, unary, self._tables["pairs"][1:])

    def _put(self, name: str, start: int, rows: Floats) -> None:
        if len(rows) == self._num_tokens:
            self._tables[name] = rows
            return
        if name not in self._tables:
            self._tables[name] = np.empty((self._num_tokens, *rows.shape[1:]), np.float32)
        self._tables[name][start : start + len(rows)] = rows


def best_path(
    infer: Callable[[Votes], Inference], tag_set: TagSet, votes: Votes, gives_all_pairs: bool
) -> Ints:
    windows = _windows(votes, len(tag_set), gives_all_pairs)
    return _joined([np.asarray(infer(window)[2])[kept] for window, _, kept in windows])


def _windows(
    tokens: Votes | StreamedChain, num_tags: int, gives_all_pairs: bool
) -> Iterator[tuple[Any, int, slice]]:
    """Each with the position of its first token, and those of its tokens that count."""
    # With few tags the windows are the same whatever is asked for, so that the results are too.
    is_narrow = gives_all_pairs or num_tags <= MOST_TAGS_WITH_ALL_PAIRS
    cells_per_token = num_tags * (num_tags if is_narrow else _TABLES_OF_TAGS)
    size = max(_CELLS_PER_WINDOW // cells_per_token, 4 * _MARGIN)
    if tokens.num_tokens <= size:
        whole = tokens if isinstance(tokens, Votes) else tokens.cut(0, tokens.num_tokens)
        yield whole, 0, slice(0, tokens.num_tokens)
        return
    offsets, start = tokens.offsets, 0
    while start < tokens.num_tokens:
        own, last = offsets[np.searchsorted(offsets, [start, start + size], "right") - 1].tolist()
        end = last if last > start else start + size
        first, after = max(own, start - _MARGIN), min(offsets[np.searchsorted(offsets, end)], end + _MARGIN)
        yield tokens.cut(first, int(after)), first, slice(start - first, end - first)
        start = end


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
