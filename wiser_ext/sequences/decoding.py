"""The spans of many sequences at once, and how probable each is. Sequences lie end to end, as in a chain."""

import itertools
from typing import TypeVar

import numpy as np

from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.posterior import ratio
from wiser_ext.sequences.spans import Span, as_spans, split_tag
from wiser_ext.sequences.tag_set import TagSet

T = TypeVar("T")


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

    def probabilities(self, unary: Floats, pairwise: Floats) -> list[list[float]]:
        """That each span's tokens have their tags, and no neighbour extends it.

        Row t of `pairwise` is tokens t - 1 and t.
        """
        path, inside, starts, ends = self._path, self._inside, self.starts, self.ends
        extends, first, last = self._tag_set.continuations, path[starts], path[ends - 1]
        steps = ratio(pairwise[inside, path[inside - 1], path[inside]], unary[inside - 1, path[inside - 1]])
        steps[self._begins] = unary[starts, first]
        from_left = (pairwise[starts, :, first] * extends.T[first]).sum(axis=1) * ~self._is_edge[starts]
        to_right = (pairwise[ends % max(len(path), 1), last] * extends[last]).sum(axis=1) * ~self._is_edge[
            ends
        ]
        whole = np.multiply.reduceat(steps, np.flatnonzero(self._begins))
        alone = (1 - ratio(from_left, unary[starts, first])) * (1 - ratio(to_right, unary[ends - 1, last]))
        return self.by_sequence((whole * alone).tolist())

    def by_sequence(self, values: list[T]) -> list[list[T]]:
        bounds = np.searchsorted(self.starts, self._offsets).tolist()
        return [values[start:end] for start, end in itertools.pairwise(bounds)]
