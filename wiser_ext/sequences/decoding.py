"""The spans of many sequences at once, and how probable each is. Sequences lie end to end, as in a chain."""

import itertools
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Floats, Ints, Marginals, PickedMarginals
from wiser_ext.sequences.posterior import MOST_TAGS_WITH_ALL_PAIRS, Posterior, SpanPosterior, ratio
from wiser_ext.sequences.spans import Span, as_spans, split_tag
from wiser_ext.sequences.tag_set import TagSet

T = TypeVar("T")


class HasMarginals(Protocol):
    """A chain, on the CPU or on another device."""

    def marginals(self) -> Marginals: ...

    def picked_marginals(self, pairs: Ints) -> PickedMarginals: ...


class Decoded:
    """The entities on a path of tags."""

    def __init__(self, tag_set: TagSet, path: Ints, offsets: Ints) -> None:
        self._tag_set, self._path, self._offsets = tag_set, path, offsets
        self._is_edge = np.zeros(len(path) + 1, dtype=bool)
        self._is_edge[offsets] = True
        self._inside = inside = np.flatnonzero(path)  # Most tokens are O, and need no look.
        self._begins = self._is_edge[inside] | ~tag_set.continuations[path[inside - 1], path[inside]]
        self.starts, self.ends = inside[self._begins], inside[np.roll(self._begins, -1)] + 1

    def spans(self) -> list[list[Span]]:
        """For each sequence, counted from its start."""
        origins = self._offsets[np.searchsorted(self._offsets, self.starts, side="right") - 1]
        types = [split_tag(tag)[1] for tag in self._tag_set.tags]
        labels = [types[tag] for tag in self._path[self.starts].tolist()]
        starts, ends = (self.starts - origins).tolist(), (self.ends - origins).tolist()
        return self.by_sequence(as_spans(zip(starts, ends, labels, strict=True)))

    def confidences(self, chain: HasMarginals) -> list[list[float]]:
        """Each span's probability in the chain, for which no (T, K, K) array is made."""
        return self.probabilities(*chain.picked_marginals(self._tag_set.continuing_pairs))

    def posteriors(self, chain: HasMarginals) -> list[Posterior]:
        """Each sequence's posterior in the chain."""
        kind: type[Posterior]
        if len(self._tag_set) > MOST_TAGS_WITH_ALL_PAIRS:
            kind = SpanPosterior
            unary, pairs = chain.picked_marginals(self._tag_set.continuing_pairs)
        else:
            kind = Posterior
            _, unary, pairs = chain.marginals()
        bounds = itertools.pairwise(self._offsets.tolist())
        tags = self._tag_set.tags
        return [kind(tags, unary[start:end], pairs[start + 1 : end]) for start, end in bounds]

    def probabilities(self, unary: Floats, pairwise: Floats) -> list[list[float]]:
        """That each span's tokens have their tags, and no neighbour extends it.

        `pairwise` is (T, K, K), or (T, C) for the tag set's continuing pairs. Row t is tokens t - 1 and t.
        """
        path, inside, starts, ends = self._path, self._inside, self.starts, self.ends
        earlier_tags, later_tags = self._tag_set.continuing_pairs
        first, last = path[starts], path[ends - 1]

        def continuing(tokens: Ints, is_counted: NDArray[np.bool_]) -> Floats:
            """For each token, the sum of those continuing pairs into it that are counted."""
            if pairwise.ndim == 2:
                return (pairwise[tokens] * is_counted).sum(axis=1)
            return (pairwise[tokens[:, None], earlier_tags, later_tags] * is_counted).sum(axis=1)

        is_on_path = (earlier_tags == path[inside - 1, None]) & (later_tags == path[inside, None])
        steps = ratio(continuing(inside, is_on_path), unary[inside - 1, path[inside - 1]])
        steps[self._begins] = unary[starts, first]
        from_left = continuing(starts, later_tags == first[:, None]) * ~self._is_edge[starts]
        to_right = continuing(ends % max(len(path), 1), earlier_tags == last[:, None]) * ~self._is_edge[ends]
        whole = np.multiply.reduceat(steps, np.flatnonzero(self._begins))
        alone = (1 - ratio(from_left, unary[starts, first])) * (1 - ratio(to_right, unary[ends - 1, last]))
        return self.by_sequence((whole * alone).tolist())

    def by_sequence(self, values: list[T]) -> list[list[T]]:
        bounds = np.searchsorted(self.starts, self._offsets).tolist()
        return [values[start:end] for start, end in itertools.pairwise(bounds)]
