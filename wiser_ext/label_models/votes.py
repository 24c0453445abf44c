"""Votes as integer arrays: all that a label model sees of the documents."""

import logging
from collections.abc import Iterable, Sequence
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
            _fill_spans(tags, column, np.array(spans, dtype=np.int64).reshape(-1, 3))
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
        return cls(types, offsets, tagging_rules, tags, choices, linking_rules, links)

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
        voted = self.links.any(axis=1)
        patterns, which = np.unique(self.links[voted], axis=0, return_inverse=True)
        pattern_ids = np.zeros(self.num_tokens, dtype=np.int64)
        pattern_ids[voted] = which.ravel() + 1
        return np.concatenate([np.zeros((1, self.links.shape[1]), dtype=np.int8), patterns]), pattern_ids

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
def _fill_spans(tags: Codes, column: int, spans: Ints) -> None:
    for start, end, code in spans:
        tags[start:end, column] = code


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
