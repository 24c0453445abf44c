"""An HMM in which what a rule does, abstaining included, depends on the move from one tag to the next.

There are C = 2K moves: move k stays in tag k, and move K + k enters it from another. A document starts
from O. A tagging rule's output also depends on whether it voted for an entity on the token before, and a
linking rule's on whether it voted SAME there. A long span thus counts as one vote and not as many.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit

from wiser_ext.core.chain import Chain, Floats, Ints
from wiser_ext.label_models.votes import Votes, distinct_rows

# Each distribution's prior is one made-up token, on which right votes are so much likelier than wrong.
_RIGHT_OVER_WRONG = 30.0
_TRANSITION_PRIOR = 0.5


def moves(num_tags: int) -> Ints:
    """(K, K) the move from the row's tag to the column's."""
    return np.arange(num_tags) + num_tags * (1 - np.eye(num_tags, dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Patterns:
    """The M distinct things that the rules do at a token. Counts by pattern are all that fitting needs."""

    votes: Votes
    ids: Ints  # (T,)
    codes: Ints  # (M, tagging rules)
    after_entity: Ints  # (M, tagging rules): 1 if the rule voted for an entity on the token before
    links: Ints  # (M, linking rules): 0 abstains, 1 is SAME and 2 is DIFF
    after_same: Ints  # (M, linking rules)

    @classmethod
    def of(cls, votes: Votes) -> "Patterns":
        before = np.roll(np.hstack([votes.for_entity, votes.links == 1]), 1, axis=0)
        before[votes.first_tokens] = False
        rows, ids = distinct_rows(2 * np.hstack([votes.tags, votes.links % 3]) + before)
        (codes, links), (after_entity, after_same) = (
            np.hsplit(part.astype(np.int64), [len(votes.tagging_rules)]) for part in np.divmod(rows, 2)
        )
        return cls(votes, ids, codes, after_entity, links, after_same)

    @cached_property
    def outputs(self) -> Floats:
        """(V, K + 1) which outputs each code stands for: abstaining, or else one tag or several."""
        return np.hstack([~self.votes.choices.any(axis=1, keepdims=True), self.votes.choices]).astype(float)

    def expected_pairs(self, chain: Chain) -> tuple[Floats, float]:
        """(M, K, K) how often each pair of tags goes with each pattern, and the chain's log partition."""
        log_partition, unary, pairwise = chain.marginals()
        pairwise[self.votes.first_tokens, 0] = unary[self.votes.first_tokens]
        return _sum_by_id(pairwise, self.ids, len(self.codes)), float(log_partition.sum())


@dataclass(frozen=True, eq=False)
class Tables:
    transitions: Floats  # (K, K)
    tagging: dict[str, Floats]  # By rule: (2, K + 1, C) p(output | the rule's last output, move)
    linking: dict[str, Floats]  # By rule: (2, 3, C)

    @classmethod
    def estimate(cls, patterns: Patterns, pairs: Floats) -> "Tables":
        """The M step, from (M, K, K) expected pairs."""
        votes, by_move = patterns.votes, move_counts(pairs)
        transitions = pairs.sum(axis=0) + _TRANSITION_PRIOR
        # A vote for several tags was for the true one if that is among them, and otherwise for any.
        tags = np.arange(by_move.shape[1]) % votes.num_tags
        is_true = np.arange(votes.num_tags + 1)[:, None] == tags + 1  # (K + 1, C)
        meant = patterns.outputs[:, :, None] * np.where(patterns.outputs[:, None, tags + 1], is_true, 1)
        meant /= meant.sum(axis=1, keepdims=True)
        tagging = {
            rule: _table(
                np.einsum("bvc,voc->boc", _counts(by_move, before, codes, len(meant)), meant), is_true
            )
            for rule, codes, before in zip(
                votes.tagging_rules, patterns.codes.T, patterns.after_entity.T, strict=True
            )
        }
        stays = np.arange(by_move.shape[1]) < votes.num_tags
        linking = {
            rule: _table(_counts(by_move, before, links, 3), np.array([stays & False, stays, ~stays]))
            for rule, links, before in zip(
                votes.linking_rules, patterns.links.T, patterns.after_same.T, strict=True
            )
        }
        return cls(transitions / transitions.sum(axis=1, keepdims=True), tagging, linking)

    def chain(self, patterns: Patterns, weights: Floats) -> Chain:
        """log p(tags, votes), with each tagging rule's term multiplied by its weight."""
        votes = patterns.votes
        scores = np.zeros((len(patterns.codes), 2 * votes.num_tags))
        for column, rule in enumerate(votes.tagging_rules):
            if rule in self.tagging:
                by_code = weights[column] * np.log(patterns.outputs @ self.tagging[rule])
                scores += by_code[patterns.after_entity[:, column], patterns.codes[:, column]]
        for column, rule in enumerate(votes.linking_rules):
            if rule in self.linking:
                scores += np.log(self.linking[rule])[
                    patterns.after_same[:, column], patterns.links[:, column]
                ]
        transitions = scores[:, moves(votes.num_tags)] + np.log(self.transitions)
        unary = np.zeros((votes.num_tokens, votes.num_tags))
        unary[votes.first_tokens] = transitions[patterns.ids[votes.first_tokens], 0]
        return Chain(unary, transitions, patterns.ids, votes.offsets)

    def to_json(self) -> dict[str, Any]:
        by_kind = {"tagging": self.tagging, "linking": self.linking}
        tables = {
            kind: {rule: table.tolist() for rule, table in rules.items()} for kind, rules in by_kind.items()
        }
        return {"transitions": self.transitions.tolist(), **tables}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Tables":
        tagging, linking = (
            {rule: np.array(table, dtype=float) for rule, table in content[kind].items()}
            for kind in ("tagging", "linking")
        )
        return cls(np.array(content["transitions"], dtype=float), tagging, linking)


def move_counts(pairs: Floats) -> Floats:
    """(M, C) from (M, K, K)."""
    stays = np.einsum("mkk->mk", pairs)
    return np.hstack([stays, np.maximum(pairs.sum(axis=1) - stays, 0)])


def _counts(by_move: Floats, before: Ints, outputs: Ints, num_outputs: int) -> Floats:
    """(2, outputs, C) for one rule."""
    sums = _sum_by_id(by_move[:, None], before * num_outputs + outputs, 2 * num_outputs)
    return sums.reshape(2, num_outputs, -1)


def _table(counts: Floats, is_right: np.ndarray) -> Floats:
    prior = (counts.sum(axis=2, keepdims=True) + 1e-3) * np.where(is_right, _RIGHT_OVER_WRONG, 1)
    smoothed = counts + prior / prior.sum(axis=1, keepdims=True)
    return smoothed / smoothed.sum(axis=1, keepdims=True)


@njit(cache=True, nogil=True)
def _sum_by_id(values: Floats, ids: Ints, num_ids: int) -> Floats:
    sums = np.zeros((num_ids, values.shape[1], values.shape[2]))
    for t in range(len(ids)):
        for i in range(values.shape[1]):
            for j in range(values.shape[2]):
                sums[ids[t], i, j] += values[t, i, j]
    return sums
