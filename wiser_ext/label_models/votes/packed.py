"""A shard's votes as fitting keeps them between its passes: encoded once, and small."""

import zlib
from functools import cached_property
from typing import Any

import numpy as np

from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.patterns import Patterns

_AS_THEY_ARE = ("entity_types", "offsets", "tagging_rules", "choices", "linking_rules")


class PackedVotes(Votes):
    """Holds the patterns. The arrays with a cell for each token and rule are made only if they are read."""

    _patterns: Patterns
    _span_starts: bytes

    @classmethod
    def of(cls, votes: Votes) -> "PackedVotes":
        patterns, packed = votes.patterns, object.__new__(cls)
        vars(packed).update(
            {name: getattr(votes, name) for name in _AS_THEY_ARE},
            _patterns=patterns._replace(ids=patterns.ids.astype(np.min_scalar_type(len(patterns.codes)))),
            _span_starts=zlib.compress(np.packbits(np.asarray(votes.span_starts)).tobytes(), 1),
        )
        return packed

    @cached_property
    def patterns(self) -> Patterns:
        if "_patterns" not in vars(self):  # A copy with other votes.
            return super().patterns
        return self._patterns._replace(ids=self._patterns.ids.astype(np.int64))

    @cached_property
    def tags(self) -> Any:
        return self.patterns.codes.take(self.patterns.ids, axis=0)

    @cached_property
    def links(self) -> Any:
        return np.array([0, 1, -1], np.int8)[self.patterns.links].take(self.patterns.ids, axis=0)

    @cached_property
    def span_starts(self) -> Any:
        bits = np.unpackbits(
            np.frombuffer(zlib.decompress(self._span_starts), np.uint8), count=self.tags.size
        )
        return bits.view(bool).reshape(self.tags.shape)
