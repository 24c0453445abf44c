"""Votes as integer arrays: all that a label model sees of the documents."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.memory import collection_paused
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.label_models.votes.patterns import Codes, Patterns, distinct_rows, pair_sums
from wiser_ext.label_models.votes.sparse import SparseVotes, VoteSchema
from wiser_ext.sequences.chain import Floats, Ints, kernel
from wiser_ext.sequences.spans import OUTSIDE


@dataclass(frozen=True, eq=False)
class Votes:
    """What a label model sees: N documents of T tokens in all, end to end. Of the K tags, 0 is O and the rest
    are `entity_types`.

    Args:
        entity_types: The K - 1 types.
        offsets: (N + 1,) where each document starts, and T.
        tagging_rules: Their names.
        tags: (T, tagging rules) a row of `choices`. 0 abstains, and k + 1 votes for tag k alone.
        choices: (V, K) the tags that each code votes for.
        linking_rules: Their names.
        links: (T, linking rules) 1 (SAME), -1 (DIFF) or 0, on a token and the one before.
        span_starts: (T, tagging rules) where a vote starts. Without it, each run of a code is one vote.

    Examples:
        >>> document = Document("1", ["Take", "aspirin"], tag_votes={"drugs": [Span(1, 2, "Drug")]})
        >>> Votes.from_documents([document]).tags.tolist()
        [[0], [2]]
    """

    entity_types: list[str]
    offsets: Ints
    tagging_rules: list[str]
    tags: Codes
    choices: NDArray[np.bool_]
    linking_rules: list[str]
    links: NDArray[np.int8]
    span_starts: NDArray[np.bool_] | None = None

    @classmethod
    @collection_paused()
    def from_documents(
        cls, documents: Sequence[Document], entity_types: Sequence[str] | None = None
    ) -> "Votes":
        return cls.from_sparse(SparseVotes.from_documents(documents), entity_types)

    @classmethod
    def from_sparse(
        cls,
        sparse_votes: SparseVotes,
        entity_types: Sequence[str] | None = None,
        schema: VoteSchema | None = None,
    ) -> "Votes":
        """With the `schema` of a whole split, all its shards get the same columns and codes."""
        own, schema = sparse_votes.schema, schema or sparse_votes.schema
        types = schema.types() if entity_types is None else list(entity_types)
        names = [OUTSIDE, *types]
        _check_types(schema, names)
        labels = list(dict.fromkeys(["", *names, *schema.labels]))
        choices = np.array([[name in label.split(TYPE_SEPARATOR) for name in names] for label in labels])

        tags = np.zeros((sparse_votes.offsets[-1], len(schema.tagging_rules)), dtype=np.int16)
        span_starts = np.zeros(tags.shape, dtype=bool)
        rules, starts, ends, voted = sparse_votes.spans
        columns = _positions(own.tagging_rules, schema.tagging_rules)[rules]
        _fill_spans(
            tags, span_starts, np.array([columns, starts, ends, _positions(own.labels, labels)[voted]])
        )

        links = np.zeros((len(tags), len(schema.linking_rules)), dtype=np.int8)
        rules, tokens, voted = sparse_votes.links
        links[tokens, _positions(own.linking_rules, schema.linking_rules)[rules]] = voted
        return cls(
            types,
            sparse_votes.offsets,
            schema.tagging_rules,
            tags,
            choices,
            schema.linking_rules,
            links,
            span_starts,
        )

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
    def patterns(self) -> Patterns:
        return Patterns.of(self.tags, self.choices[:, 1:].any(axis=1), self.links, self.first_tokens)

    @cached_property
    def distinct_tags(self) -> tuple[Codes, Ints]:
        """Rows of `tags`, far fewer than tokens, and how many tokens each stands for."""
        return self.patterns.codes, np.bincount(self.patterns.ids)

    @cached_property
    def shares(self) -> Floats:
        """(V, K) `choices`, with a vote for several tags shared among them."""
        return self.choices / np.maximum(self.choices.sum(axis=1, keepdims=True), 1)

    @cached_property
    def voted_together(self) -> Floats:
        """(tagging rules, tagging rules) on how many tokens both vote."""
        rows, counts = self.distinct_tags
        return pair_sums(rows, counts[:, None])[:, :, 0]

    @cached_property
    def for_entity(self) -> NDArray[np.bool_]:
        """(T, tagging rules) where a rule votes for an entity."""
        return self.choices[:, 1:].any(axis=1).take(self.tags)

    @cached_property
    def inside_spans(self) -> NDArray[np.bool_]:
        """(T, tagging rules) where one vote for an entity covers this token and the one before."""
        starts = self.tags != np.roll(self.tags, 1, axis=0) if self.span_starts is None else self.span_starts
        inside = self.for_entity & ~starts
        inside[self.first_tokens] = False
        return inside

    @cached_property
    def has_entity_vote(self) -> NDArray[np.bool_]:
        """(T,) where any rule votes for an entity."""
        return self.choices[:, 1:].any(axis=1)[self.patterns.codes].any(axis=1)[self.patterns.ids]

    @cached_property
    def is_spanned(self) -> NDArray[np.bool_]:
        """(T,) `inside_spans` for any rule."""
        return any_in_row(self.inside_spans)

    @cached_property
    def is_linked(self) -> NDArray[np.bool_]:
        """(T,) where any rule votes SAME."""
        return any_in_row(self.links == 1)

    def reached_from(self, tokens: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(T,) these tokens, and those that a run of SAME votes joins to one of them."""
        if not self.is_linked.any():
            return tokens
        runs = np.cumsum(~self.is_linked)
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

    def cut(self, start: int, end: int) -> "Votes":
        """Tokens `start` to `end`. A document that is cut starts or ends there."""
        inner = self.offsets[(self.offsets > start) & (self.offsets < end)]
        links = self.links[start:end].copy()
        links[:1] = 0
        return dataclasses.replace(
            self,
            offsets=np.r_[start, inner, end] - start,
            tags=self.tags[start:end],
            links=links,
            span_starts=None if self.span_starts is None else self.span_starts[start:end],
        )

    def without_links(self) -> "Votes":
        return dataclasses.replace(self, linking_rules=[], links=self.links[:, :0])

    def sum_scores(self, scores: Floats) -> Floats:
        """(T, K) each token's sum over the rules of `scores[rule, code]`, abstentions left out."""
        return sum_scores(self.tags, scores)

    def count_codes(self, weights: Floats) -> Floats:
        """(rules, V, K) the sum of `weights[token]` over the tokens where each rule gave each code but 0."""
        return _count_codes(self.tags, weights, len(self.choices))


def sum_scores(codes: Codes, scores: Floats, tables: Ints | None = None) -> Floats:
    """`tables` says which of the (V, K) tables in `scores` each rule has. By default each has its own."""
    tables = np.arange(len(scores)) if tables is None else tables
    return _sum_scores(np.ascontiguousarray(codes), np.ascontiguousarray(scores, dtype=np.float64), tables)


def any_in_row(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`flags.any(axis=1)`, which is slow on many short rows."""
    found = np.zeros(len(flags), dtype=bool)
    found[np.flatnonzero(flags) // max(flags.shape[1], 1)] = True
    return found


def _positions(names: Iterable[str], among: list[str]) -> Ints:
    return np.array([among.index(name) for name in names], dtype=np.int64)


def _check_types(schema: VoteSchema, names: list[str]) -> None:
    for label, (rule, document_id) in schema.labels.items():
        for name in set(label.split(TYPE_SEPARATOR)) - set(names):
            raise DataError(
                f"Rule '{rule}' votes for '{name}' in document '{document_id}', "
                f"which is not among the entity types. {suggest(name, names)}"
            )


@kernel
def _fill_spans(tags: Codes, starts: NDArray[np.bool_], spans: Ints) -> None:
    for span in range(spans.shape[1]):
        column, start, end, code = spans[0, span], spans[1, span], spans[2, span], spans[3, span]
        if not 0 <= start < end <= len(tags):
            raise IndexError("A vote lies outside its shard.")
        for t in range(start, end):
            starts[t, column] = t == start and tags[t, column] == 0  # Overlapping spans are one.
            tags[t, column] = code


@kernel
def _sum_scores(tags: Codes, scores: Floats, tables: Ints) -> Floats:
    total = np.zeros((len(tags), scores.shape[2]))
    for t in range(len(tags)):
        for rule in range(tags.shape[1]):
            if tags[t, rule]:
                for k in range(scores.shape[2]):
                    total[t, k] += scores[tables[rule], tags[t, rule], k]
    return total


@kernel
def _count_codes(tags: Codes, weights: Floats, num_codes: int) -> Floats:
    counts = np.zeros((tags.shape[1], num_codes, weights.shape[1]))
    for t in range(len(tags)):
        for rule in range(tags.shape[1]):
            if tags[t, rule]:
                for k in range(weights.shape[1]):
                    counts[rule, tags[t, rule], k] += weights[t, k]
    return counts
