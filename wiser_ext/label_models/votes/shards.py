"""The training votes as fitting sees them: one shard at a time, each giving counts that add up."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wiser_ext.documents.terms.term_lists import ACCEPTED_TERMS
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.sequences.chain import Ints, offsets_of

logger = logging.getLogger(__name__)

Counts = TypeVar("Counts", bound=tuple)


def added(first: Counts, second: Counts) -> Counts:
    """Of two named tuples, field by field."""
    return type(first)(*(one + other for one, other in zip(first, second, strict=True)))


class VoteCounts(NamedTuple):
    tokens: int
    pairs: int  # Of neighbours in one document.
    tag_votes: Ints  # (tagging rules,)
    link_votes: Ints  # (linking rules,)

    @classmethod
    def of(cls, votes: Votes) -> "VoteCounts":
        (rows, counts), (patterns, ids) = votes.distinct_tags, votes.link_patterns
        links = np.bincount(ids, minlength=len(patterns)) @ (patterns != 0)
        return cls(votes.num_tokens, votes.num_tokens - len(votes.first_tokens), counts @ (rows > 0), links)


@dataclass(frozen=True, eq=False)
class VoteShards:
    layout: Votes  # Any votes with the rules, types and codes that every shard has.
    # Gives a function's result for each shard in turn. The function may be sent to another process.
    map: Callable[[Callable[[Votes], Any]], Iterable[Any]]
    is_one: bool = False  # Whether `layout` is all the votes.

    @classmethod
    def of(cls, votes: Votes) -> "VoteShards":
        return cls(votes, lambda function: [function(votes)], is_one=True)

    def sum(self, count: Callable[[Votes], Counts]) -> Counts:
        return functools.reduce(added, self.map(count))

    @cached_property
    def vote_counts(self) -> VoteCounts:
        return self.sum(VoteCounts.of)

    def changed(self, change: Callable[[Votes], Votes]) -> "VoteShards":
        if self.is_one:  # So that the change is made once.
            return VoteShards.of(change(self.layout))
        return VoteShards(
            change(self.layout), lambda function: self.map(functools.partial(_after, change, function))
        )

    def joined(self) -> Votes:
        """All votes in memory, for a model that cannot learn from counts."""
        parts = list(self.map(dataclasses.replace))
        if len(parts) == 1:
            return parts[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("tags", "links", "span_starts")
        }
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return dataclasses.replace(self.layout, offsets=offsets_of(lengths), **arrays)

    def warn_of_silent_rules(self, excused: Collection[str] = ()) -> None:
        rules = self.layout.tagging_rules + self.layout.linking_rules
        cast = [*self.vote_counts.tag_votes, *self.vote_counts.link_votes]
        if silent := [
            rule
            for rule, count in zip(rules, cast, strict=True)
            if not count and rule not in (ACCEPTED_TERMS, *excused)
        ]:
            logger.warning("These rules never vote on the training documents: %s.", ", ".join(silent))


def _after(change: Callable[[Votes], Votes], function: Callable[[Votes], Any], votes: Votes) -> Any:
    return function(change(votes))
