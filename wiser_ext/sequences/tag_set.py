"""The tags of a scheme over some entity types, and which may follow which."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.spans import OUTSIDE, Span, continues, split_tag, without_overlaps

Scheme = Literal["IO", "IOB1", "BIO", "BILUO", "BIOUL", "BIOES"]

# The prefixes of an entity's first, inner and last token, and of an entity's only token.
# IOB1 says what BIO says, with tags that depend on the entity before, so models use BIO for it.
_PREFIXES = {"IO": "IIII", "IOB1": "BIIB", "BIO": "BIIB", "BILUO": "BILU", "BIOUL": "BILU", "BIOES": "BIES"}


class TagSet:
    """`O` has index 0. The other tags are ordered by prefix and then by type."""

    def __init__(self, entity_types: Iterable[str], scheme: Scheme = "IO") -> None:
        self.entity_types = list(entity_types)
        self._prefixes = list(_PREFIXES[scheme])
        prefixes = dict.fromkeys(self._prefixes)
        self.tags = [OUTSIDE] + [f"{prefix}-{name}" for prefix in prefixes for name in self.entity_types]
        self.index = {tag: index for index, tag in enumerate(self.tags)}
        self.marks_beginnings = len(prefixes) > 1
        self.marks_ends = len(prefixes) > 2

    @classmethod
    def of_tags(cls, tags: list[str]) -> "TagSet":
        """Exactly these, of which the first is O."""
        positions, types = zip(*map(split_tag, tags), strict=True)
        scheme: Scheme = "BILUO" if "L" in positions else "BIO" if "B" in positions else "IO"
        tag_set = cls(dict.fromkeys(types[1:]), scheme)
        tag_set.tags, tag_set.index = tags, {tag: index for index, tag in enumerate(tags)}
        return tag_set

    def __len__(self) -> int:
        return len(self.tags)

    def at_positions(self, positions: str) -> NDArray[np.bool_]:
        """(K,) which tags stand at one of the positions B, I, L, U and O."""
        return np.array([split_tag(tag)[0] in positions for tag in self.tags])

    @cached_property
    def as_io(self) -> "TagSet":
        return TagSet(self.entity_types, "IO")

    @cached_property
    def as_bio(self) -> "TagSet":
        return TagSet(self.entity_types, "BIO")

    @cached_property
    def continuations(self) -> NDArray[np.bool_]:
        """(K, K) whether the column's tag extends the entity of the row's tag."""
        return _continuations(tuple(self.tags)).copy()

    @cached_property
    def continuing_pairs(self) -> NDArray[np.int64]:
        """(2, C) the rows and columns of `continuations`. A span's probability needs no other pairs."""
        return np.array(np.nonzero(self.continuations), np.int64)

    @cached_property
    def allowed_starts(self) -> NDArray[np.bool_]:
        return self.at_positions("OBU" if self.marks_beginnings else "OI")

    @cached_property
    def allowed_ends(self) -> NDArray[np.bool_]:
        return self.at_positions("OLU" if self.marks_ends else "OBI")

    @cached_property
    def allowed_transitions(self) -> NDArray[np.bool_]:
        """(K, K) a tag continues the entity before it, or else that one may end and this one may start."""
        return self.continuations | np.outer(self.allowed_ends, self.allowed_starts)

    def encode(self, spans: Iterable[Span], length: int) -> NDArray[np.int64]:
        """Tag indices for `length` tokens. Spans of other types are left out, and long ones are cut."""
        first, inner, last, only = self._prefixes
        clipped = [Span(max(start, 0), min(end, length), label) for start, end, label in spans]
        path = np.zeros(length, dtype=np.int64)
        for start, end, label in without_overlaps(
            span for span in clipped if span.label in self.entity_types
        ):
            path[start:end] = self.index[f"{inner}-{label}"]
            path[end - 1] = self.index[f"{last}-{label}"]
            path[start] = self.index[f"{first if end - start > 1 else only}-{label}"]
        return path

    def names(self, path: Sequence[int] | NDArray[np.int64]) -> list[str]:
        return [self.tags[index] for index in path]

    def decode(self, path: NDArray[np.int64], strict: bool = False) -> list[Span]:
        """The spans of a path. `strict` drops those that the scheme would have written otherwise."""
        inside = np.flatnonzero(path)  # Most tokens are O, and need no look.
        begins = np.r_[
            True, (np.diff(inside) > 1) | ~self.continuations[path[inside[:-1]], path[inside[1:]]]
        ][: len(inside)]
        starts, ends = inside[begins].tolist(), (inside[np.roll(begins, -1)] + 1).tolist()
        spans = [
            Span(start, end, split_tag(self.tags[path[start]])[1])
            for start, end in zip(starts, ends, strict=True)
        ]
        if strict:
            return [span for span in spans if np.array_equal(path[span.start : span.end], self.path_of(span))]
        return spans

    def path_of(self, span: Span) -> NDArray[np.int64]:
        """The tag indices of the tokens inside `span`."""
        length = span.end - span.start
        return self.encode([Span(0, length, span.label)], length)


@lru_cache(32)
def _continuations(tags: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.array([[continues(previous, tag) for tag in tags] for previous in tags])
