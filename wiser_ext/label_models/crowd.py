"""A label model for people: an HMM over BIO tags that learns, with no gold, how each of them errs.

Unlike rules, people err independently enough for expectation maximisation. A person counts only where they
looked, and there an unmarked token is a vote for O. T is the tokens, K the tags and A the annotators.
"""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Chain, Floats, Ints
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

# What a person does at a token, seen from its true tag.
LEAVES, GOES_ON, BEGINS_ITS_TYPE, BEGINS_ANOTHER = range(4)
# What they did at the token before. So a long span counts as one decision, and not as one for each token.
WAS_OUTSIDE, WAS_IN_ITS_TYPE, WAS_IN_ANOTHER = range(3)
_ACTS, _CONTEXTS = 4, 3

_STEPS = 3  # More of them begin to explain the habits that people share as the truth.
_OUTSIDE_VOTE = 0.5  # Its weight in the first guess. People miss more mentions than they invent.
_TOKENS_OF_PRIOR = 20.0  # By so many a table of errors leans on a more general one.
_USES_OF_PRIOR = 2.0  # By so many a word's tags lean on those of all words.
_NEXT_TO_NO_TOKENS = 0.01
_LIKELY = 0.3  # A span raises the F1 if its probability is above about half of that F1.


class Looks(NamedTuple):
    """One entry for each token that each person looked at."""

    tokens: Ints
    annotators: Ints
    tags: Ints
    previous_tags: Ints  # What the same person gave the token before, or O if they did not look at it.
    scopes: Ints  # The row of `Crowd.scopes` with the types that they looked for.


@dataclass(frozen=True)
class Crowd:
    """What people marked in sequences that lie end to end."""

    tag_set: TagSet  # In BIO.
    looks: Looks
    scopes: NDArray[np.bool_]  # (scopes, K) whether a tag is O, or its type was looked for
    allowed: NDArray[np.bool_]  # (T, K) the tags that are left by what nobody disputes
    words: Ints  # (T,) equal words have equal numbers
    offsets: Ints


def weigh(crowd: Crowd) -> Chain:
    """The distribution over the true tags, after a few steps that start from a vote."""
    votes = _Votes(crowd)
    unary = _normalised((votes.shares() + 1e-9) * crowd.allowed)
    pairs = unary[:-1].T @ unary[1:]
    for _ in range(_STEPS):
        scores = votes.log_likelihoods(unary) + _word_evidence(crowd.words, unary)
        chain = _chain(crowd, scores, pairs)
        _, unary, (pairs,) = chain.summed_marginals(chain.transition_ids, 1)
    return chain


def likely_spans(
    chain: Chain, tag_set: TagSet, marked: Container[tuple[int, int]]
) -> list[tuple[Span, float]]:
    """The likeliest spans that do not overlap, in order, each with its probability.

    They are chosen one by one. Where the edges are in doubt, the best path would keep a span that is
    probably wrong, and so lower the F1. Only a start and end that somebody has `marked` can be chosen.
    """
    unary, continuing = chain.picked_marginals(tag_set.continuing_pairs)
    pair_of = {earlier: pair for pair, earlier in enumerate(tag_set.continuing_pairs[0].tolist())}
    type_count = len(tag_set.entity_types)
    candidates = []
    for start, column in np.argwhere(unary[:, 1 : type_count + 1] > _LIKELY).tolist():
        tag = 1 + column
        inner_tag = tag + type_count
        end = start + 1
        so_far = unary[start, tag]  # That a span starts here, and reaches at least to `end`.
        while so_far > _LIKELY:
            goes_on = continuing[end, pair_of[tag]] / unary[end - 1, tag] if end < len(unary) else 0.0
            chance = so_far * (1 - goes_on)
            if chance > _LIKELY and (start, end) in marked:
                candidates.append((Span(start, end, tag_set.entity_types[column]), min(float(chance), 1.0)))
            so_far *= goes_on
            tag = inner_tag
            end += 1
    is_taken = np.zeros(len(unary), bool)
    chosen = []
    for span, chance in sorted(candidates, key=lambda candidate: -candidate[1]):
        if not is_taken[span.start : span.end].any():
            is_taken[span.start : span.end] = True
            chosen.append((span, chance))
    return sorted(chosen)


def _chain(crowd: Crowd, scores: Floats, pairs: Floats) -> Chain:
    """`pairs` counts how often each tag follows each other."""
    tag_set = crowd.tag_set
    chances = _normalised((pairs + _NEXT_TO_NO_TOKENS) * tag_set.allowed_transitions)
    with np.errstate(divide="ignore"):
        transitions = np.log(chances)
    scores = np.where(crowd.allowed, scores, -np.inf)
    scores[crowd.offsets[:-1]] += transitions[0]  # A sequence starts as if after O.
    return Chain(scores, transitions[None], np.zeros(len(scores), np.int64), crowd.offsets)


class _Votes:
    """The looks, grouped into the few patterns that they take. P is the patterns."""

    def __init__(self, crowd: Crowd) -> None:
        from scipy.sparse import csr_array  # It is slow to import, and most commands never get here.

        looks = crowd.looks
        type_count = len(crowd.tag_set.entity_types)
        # For each tag, its type counted from 1, and whether it is O, B or I.
        self._type_of = np.r_[0, np.tile(np.arange(type_count) + 1, 2)]
        self._position_of = np.repeat([0, 1, 2], [1, type_count, type_count])
        columns = (looks.annotators, looks.tags, self._type_of[looks.previous_tags], looks.scopes)
        sizes = [int(column.max()) + 1 for column in columns]
        codes, pattern_ids = np.unique(np.ravel_multi_index(columns, sizes), return_inverse=True)
        annotators, tags, previous_types, scopes = (
            column[:, None] for column in np.unravel_index(codes, sizes)
        )
        cells = np.ones(len(pattern_ids)), (looks.tokens, pattern_ids)
        self._patterns_at = csr_array(cells, shape=(len(crowd.words), len(codes)))  # (T, P)
        self._annotator_count = sizes[0]

        # These are (P, K). To someone who did not look for a type, its tags are O.
        all_tags = np.arange(len(crowd.tag_set))
        true_tags = np.where(crowd.scopes[scopes[:, 0]], all_tags, 0)
        true_types = self._type_of[true_tags]
        marked_types = np.broadcast_to(self._type_of[tags], true_tags.shape)
        contexts = np.select(
            [previous_types == 0, previous_types == true_types],
            [WAS_OUTSIDE, WAS_IN_ITS_TYPE],
            WAS_IN_ANOTHER,
        )
        acts = np.select(
            [tags == 0, self._position_of[tags] == 2, marked_types == true_types],
            [LEAVES, GOES_ON, BEGINS_ITS_TYPE],
            BEGINS_ANOTHER,
        )
        self._cells = (annotators, contexts, true_tags, acts)
        self._is_confused = acts == BEGINS_ANOTHER
        self._confusions = (true_types[self._is_confused], marked_types[self._is_confused])
        self._first_guess = np.where(tags == 0, _OUTSIDE_VOTE * (all_tags == 0), tags == all_tags)

    def shares(self) -> Floats:
        """(T, K) each tag's share of the votes."""
        return _normalised(self._patterns_at @ self._first_guess)

    def log_likelihoods(self, unary: Floats) -> Floats:
        """(T, K) of what people did, if they err as they would under these marginals."""
        expected = self._patterns_at.T @ unary  # (P, K)
        chances = self._chances_of_acts(expected)[self._cells]
        chances[self._is_confused] *= self._chances_of_confusions(expected)[self._confusions]
        return self._patterns_at @ np.log(chances)

    def _chances_of_acts(self, expected: Floats) -> Floats:
        """(A, contexts, K, acts). Few counts lean on the person's other types, and those on everybody."""
        counts = np.zeros((self._annotator_count, _CONTEXTS, len(self._type_of), _ACTS))
        np.add.at(counts, self._cells, expected)
        same_position = (self._position_of[:, None] == self._position_of).astype(float)
        over_types = same_position @ counts
        of_everybody = _normalised(over_types.sum(axis=0) + _NEXT_TO_NO_TOKENS)
        of_each_person = _normalised(over_types + _TOKENS_OF_PRIOR * of_everybody)
        return _normalised(counts + _TOKENS_OF_PRIOR * of_each_person)

    def _chances_of_confusions(self, expected: Floats) -> Floats:
        """For each true type, which other one is begun in its place. All people share this table."""
        size = self._type_of.max() + 1
        counts = 1 - np.eye(size)
        counts[:, 0] = 0
        np.add.at(counts, self._confusions, expected[self._is_confused])
        return _normalised(counts)


def _word_evidence(words: Ints, unary: Floats) -> Floats:
    """(T, K) the log of how much likelier each tag is for a word, by its other uses, than for any word."""
    totals = np.zeros((words.max() + 1, unary.shape[1]))
    np.add.at(totals, words, unary)
    overall = _normalised(unary.sum(axis=0) + _NEXT_TO_NO_TOKENS)
    elsewhere = np.maximum(totals[words] - unary, 0)
    return np.log(_normalised(elsewhere + _USES_OF_PRIOR * overall) / overall)


def _normalised(counts: Floats) -> Floats:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
