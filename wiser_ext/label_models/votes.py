"""Votes as integer arrays: all that a label model sees of the documents."""

import dataclasses
import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from wiser_ext.core.chain import Floats, Ints, offsets_of
from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.spans import OUTSIDE
from wiser_ext.data.document import TYPE_SEPARATOR, Document

logger = logging.getLogger(__name__)

Codes = NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Votes:
    """N documents of T tokens in all, end to end. Of the K tags, 0 is O and the rest are `entity_types`."""

    entity_types: list[str]
    offsets: Ints  # (N + 1,)
    tagging_rules: list[str]
    tags: Codes  # (T, tagging rules): a row of `choices`. 0 abstains, and k + 1 votes for tag k alone.
    choices: NDArray[np.bool_]  # (V, K): the tags that each code votes for
    linking_rules: list[str]
    links: NDArray[np.int8]  # (T, linking rules): 1 (SAME), -1 (DIFF) or 0, on this token and the one before
    span_starts: NDArray[np.bool_] | None = (
        None  # (T, tagging rules). Without it, each run of a code is a span.
    )

    @classmethod
    def from_documents(
        cls, documents: Sequence[Document], entity_types: Sequence[str] | None = None
    ) -> "Votes":
        types = voted_types(documents) if entity_types is None else list(entity_types)
        offsets = offsets_of([len(document.tokens) for document in documents])
        tagging_rules = list(dict.fromkeys(rule for document in documents for rule in document.tag_votes))
        linking_rules = list(dict.fromkeys(rule for document in documents for rule in document.link_votes))
        names = [OUTSIDE, *types]
        codes = {name: code for code, name in enumerate(names, start=1)}
        tags = np.zeros((offsets[-1], len(tagging_rules)), dtype=np.int16)
        links = np.zeros((offsets[-1], len(linking_rules)), dtype=np.int8)
        span_starts = np.zeros(tags.shape, dtype=bool)
        placed = list(zip(offsets.tolist(), documents, strict=False))
        for column, rule in enumerate(tagging_rules):
            spans = [
                (
                    offset + start,
                    offset + end,
                    codes.get(label) or _add_code(label, codes, names, rule, document),
                )
                for offset, document in placed
                for start, end, label in document.tag_votes.get(rule, ())
            ]
            _fill_spans(tags, span_starts, column, np.array(spans, dtype=np.int64).reshape(-1, 3))
        for column, rule in enumerate(linking_rules):
            voted = [
                (offset, document.link_votes[rule])
                for offset, document in placed
                if rule in document.link_votes
            ]
            links[[offset + i for offset, votes in voted for i in votes.same], column] = 1
            links[[offset + i for offset, votes in voted for i in votes.diff], column] = -1
        choices = np.array(
            [[name in label.split(TYPE_SEPARATOR) for name in names] for label in ["", *codes]]
        )
        return cls(types, offsets, tagging_rules, tags, choices, linking_rules, links, span_starts)

    @property
    def num_tokens(self) -> int:
        return len(self.tags)

    @property
    def num_tags(self) -> int:
        return len(self.entity_types) + 1

    @cached_property
    def first_tokens(self) -> Ints:
        """Where each document that has tokens starts."""
        return self.offsets[:-1][np.diff(self.offsets) > 0]

    @cached_property
    def link_patterns(self) -> tuple[NDArray[np.int8], Ints]:
        """The M distinct rows of `links`, and (T,) which of them each token has. Row 0 is all abstentions."""
        patterns, ids = distinct_rows(
            np.vstack([np.zeros((1, self.links.shape[1]), dtype=np.int8), self.links])
        )
        return patterns, ids[1:]

    @cached_property
    def distinct_tags(self) -> tuple[Codes, Ints]:
        """The distinct rows of `tags`, and how many tokens have each."""
        rows, ids = distinct_rows(self.tags)
        return rows, np.bincount(ids)

    @cached_property
    def shares(self) -> Floats:
        """(V, K) `choices`, with a vote for several tags shared among them."""
        return self.choices / np.maximum(self.choices.sum(axis=1, keepdims=True), 1)

    @cached_property
    def voted_together(self) -> Floats:
        """(tagging rules, tagging rules) on how many tokens both vote."""
        rows, counts = self.distinct_tags
        voted = (rows > 0).astype(float)
        return (voted.T * counts) @ voted

    @cached_property
    def for_entity(self) -> NDArray[np.bool_]:
        """(T, tagging rules) where a rule votes for an entity."""
        return self.choices[:, 1:].any(axis=1)[self.tags]

    @cached_property
    def inside_spans(self) -> NDArray[np.bool_]:
        """(T, tagging rules) where one vote for an entity covers this token and the one before."""
        starts = self.tags != np.roll(self.tags, 1, axis=0) if self.span_starts is None else self.span_starts
        inside = self.for_entity & ~starts
        inside[self.first_tokens] = False
        return inside

    def reached_from(self, tokens: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(T,) these tokens, and those that a run of SAME votes joins to one of them."""
        runs = np.cumsum(~(self.links == 1).any(axis=1))
        return np.bincount(runs, tokens)[runs] > 0

    def without(self, rules: Collection[str]) -> "Votes":
        tagging, linking = (
            [i for i, rule in enumerate(own) if rule not in rules]
            for own in (self.tagging_rules, self.linking_rules)
        )
        return dataclasses.replace(
            self,
            tagging_rules=[self.tagging_rules[i] for i in tagging],
            tags=self.tags.take(tagging, axis=1),
            span_starts=None if self.span_starts is None else self.span_starts.take(tagging, axis=1),
            linking_rules=[self.linking_rules[i] for i in linking],
            links=self.links.take(linking, axis=1),
        )

    def without_links(self) -> "Votes":
        return dataclasses.replace(self, linking_rules=[], links=self.links[:, :0])

    def silent_rules(self) -> list[str]:
        has_voted = [*self.tags.any(axis=0), *self.links.any(axis=0)]
        return [
            rule
            for rule, voted in zip(self.tagging_rules + self.linking_rules, has_voted, strict=True)
            if not voted
        ]

    def warn_of_silent_rules(self) -> None:
        if silent := self.silent_rules():
            logger.warning("These rules never vote on the training documents: %s.", ", ".join(silent))

    def sum_scores(self, scores: Floats) -> Floats:
        """(T, K) each token's sum over the rules of `scores[rule, code]`, abstentions left out."""
        return _sum_scores(self.tags, np.ascontiguousarray(scores, dtype=np.float64))

    def count_codes(self, weights: Floats) -> Floats:
        """(rules, V, K) the sum of `weights[token]` over the tokens where each rule gave each code but 0."""
        return _count_codes(self.tags, weights, len(self.choices))


def distinct_rows(array: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct rows in the order of their first use, and which of them each row is."""
    firsts, ids = _number_rows(np.ascontiguousarray(array, dtype=np.int32))
    return array[firsts], ids


def voted_types(documents: Iterable[Document]) -> list[str]:
    labels = {span.label for document in documents for spans in document.tag_votes.values() for span in spans}
    return sorted({name for label in labels for name in label.split(TYPE_SEPARATOR)} - {OUTSIDE})


def _add_code(label: str, codes: dict[str, int], names: list[str], rule: str, document: Document) -> int:
    for name in label.split(TYPE_SEPARATOR):
        if name not in names:
            raise DataError(
                f"Rule '{rule}' votes for '{name}' in document '{document.id}', "
                f"which is not among the entity types. {suggest(name, names)}"
            )
    codes[label] = len(codes) + 1
    return codes[label]


@njit(cache=True, nogil=True)
def _fill_spans(tags: Codes, starts: NDArray[np.bool_], column: int, spans: Ints) -> None:
    for start, end, code in spans:
        starts[start, column] = tags[start, column] == 0  # Overlapping spans are one.
        starts[start + 1 : end, column] = False
        tags[start:end, column] = code


@njit(cache=True, nogil=True)
def _number_rows(rows: NDArray[np.int32]) -> tuple[Ints, Ints]:
    """By a hash table, since numpy would sort the rows."""
    size = 2 * len(rows) + 1
    first_in_slot, ids = np.full(size, -1), np.empty(len(rows), np.int64)
    firsts, count = np.empty(len(rows), np.int64), 0
    for t in range(len(rows)):
        digest = 0
        for value in rows[t]:
            digest = digest * 1_000_003 + value
        slot, column = digest % size, 0
        while first_in_slot[slot] >= 0 and column < rows.shape[1]:
            if rows[first_in_slot[slot], column] == rows[t, column]:
                column += 1
            else:
                slot, column = (slot + 1) % size, 0
        if first_in_slot[slot] < 0:
            first_in_slot[slot], firsts[count], ids[t] = t, t, count
            count += 1
        ids[t] = ids[first_in_slot[slot]]
    return firsts[:count], ids


@njit(cache=True, nogil=True)
def _sum_scores(tags: Codes, scores: Floats) -> Floats:
    total = np.zeros((len(tags), scores.shape[2]))
    for t in range(len(tags)):
        for rule in range(tags.shape[1]):
            if tags[t, rule]:
                for k in range(scores.shape[2]):
                    total[t, k] += scores[rule, tags[t, rule], k]
    return total


@njit(cache=True, nogil=True)
def _count_codes(tags: Codes, weights: Floats, num_codes: int) -> Floats:
    counts = np.zeros((tags.shape[1], num_codes, weights.shape[1]))
    for t in range(len(tags)):
        for rule in range(tags.shape[1]):
            if tags[t, rule]:
                for k in range(weights.shape[1]):
                    counts[rule, tags[t, rule], k] += weights[t, k]
    return counts
