"""An HMM in which what a rule does, abstaining included, depends on the move from one tag to the next.

There are C = 2K moves: move k stays in tag k, and move K + k enters it from another. A document starts
from O. A tagging rule's output also depends on whether it voted for an entity on the token before, and a
linking rule's on whether it voted SAME there. A long span thus counts as one vote and not as many.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.label_models.base import stored_probabilities
from wiser_ext.label_models.patterns import STRIDES
from wiser_ext.label_models.votes import Votes
from wiser_ext.sequences.chain import Chain, Floats, Ints, kernel

# Each distribution's prior is one made-up token, on which right votes are so much likelier than wrong.
_RIGHT_OVER_WRONG = 30.0
_TRANSITION_PRIOR = 0.5


def moves(num_tags: int) -> Ints:
    """(K, K) the move from the row's tag to the column's."""
    return np.arange(num_tags) + num_tags * (1 - np.eye(num_tags, dtype=np.int64))


def outputs(votes: Votes) -> Floats:
    """(V, K + 1) which outputs each code stands for: abstaining, or else one tag or several."""
    return np.hstack([~votes.choices.any(axis=1, keepdims=True), votes.choices]).astype(float)


def expected_pairs(chain: Chain, ids: Ints, num_ids: int) -> tuple[Floats, float]:
    """(M, K, K) how often each pair of tags goes with each id, and the chain's log partition."""
    log_partition, unary, pairs = chain.summed_marginals(ids, num_ids)
    first = _first_steps(chain.offsets)
    np.add.at(pairs[:, 0], ids[first], unary[first])
    return pairs, float(log_partition.sum())


def pairs_by_pattern(votes: Votes, scores: Floats) -> tuple[Floats, float]:
    """The same for the chain with these (M, K, K) scores, by the shortcut."""
    if not len(scores):
        return scores, 0.0
    commonest, steps, offsets = votes.shortcut
    strides, middles = [scores[commonest]], []
    for _ in range(STRIDES):
        halves = strides[-1][:, :, None] + strides[-1]  # (K, K, K): the tags before, halfway and at the end
        strides.append(np.logaddexp.reduce(halves, axis=1))
        middles.append(np.exp(halves - strides[-1][:, None]))
    pairs, log_partition = expected_pairs(
        _chain(np.vstack([scores, strides[1:]]), steps, offsets), steps, len(scores) + STRIDES
    )
    for level in reversed(range(STRIDES)):
        triples = pairs[len(scores) + level, :, None] * middles[level]
        pairs[len(scores) + level - 1 if level else commonest] += triples.sum(axis=2) + triples.sum(axis=0)
    return pairs[: len(scores)], log_partition


def _chain(scores: Floats, ids: Ints, offsets: Ints) -> Chain:
    unary, first = np.zeros((len(ids), scores.shape[1])), _first_steps(offsets)
    unary[first] = scores[ids[first], 0]
    return Chain(unary, scores, ids, offsets)


def _first_steps(offsets: Ints) -> Ints:
    return offsets[:-1][offsets[1:] > offsets[:-1]]


class Counts(NamedTuple):
    """The sufficient statistics. Their size does not depend on the corpus."""

    transitions: Floats  # (K, K)
    tagging: Floats  # (tagging rules, 2, V, C)
    linking: Floats  # (linking rules, 2, 3, C)
    log_partition: float

    @classmethod
    def of(cls, votes: Votes, pairs: Floats, log_partition: float) -> "Counts":
        """From (M, K, K) expected pairs."""
        patterns, by_move = votes.patterns, move_counts(pairs)
        return cls(
            pairs.sum(axis=0),
            _by_output(by_move, patterns.after_entity, patterns.codes, len(votes.choices)),
            _by_output(by_move, patterns.after_same, patterns.links, 3),
            log_partition,
        )

    def by_tag(self) -> Floats:
        """(tagging rules, V, K) how often each code goes with each true tag."""
        return sum(np.split(self.tagging.sum(axis=1), 2, axis=2), np.zeros(()))


@dataclass(frozen=True, eq=False)
class Tables:
    transitions: Floats  # (K, K)
    tagging: dict[str, Floats]  # By rule: (2, K + 1, C) p(output | the rule's last output, move)
    linking: dict[str, Floats]  # By rule: (2, 3, C)

    @classmethod
    def estimate(cls, layout: Votes, counts: Counts) -> "Tables":
        """The M step."""
        num_tags, transitions, codes = (
            layout.num_tags,
            counts.transitions + _TRANSITION_PRIOR,
            outputs(layout),
        )
        # A vote for several tags was for the true one if that is among them, and otherwise for any.
        tags = np.arange(2 * num_tags) % num_tags
        is_true = np.arange(num_tags + 1)[:, None] == tags + 1  # (K + 1, C)
        meant = codes[:, :, None] * np.where(codes[:, None, tags + 1], is_true, 1)
        meant /= meant.sum(axis=1, keepdims=True)
        tagging = _tables(np.einsum("rbvc,voc->rboc", counts.tagging, meant), is_true)
        stays = np.arange(2 * num_tags) < num_tags
        linking = _tables(counts.linking, np.array([stays & False, stays, ~stays]))
        return cls(
            transitions / transitions.sum(axis=1, keepdims=True),
            dict(zip(layout.tagging_rules, tagging, strict=True)),
            dict(zip(layout.linking_rules, linking, strict=True)),
        )

    def without_links(self) -> "Tables":
        return Tables(self.transitions, self.tagging, {})

    def chain(self, votes: Votes, weights: Floats) -> Chain:
        """log p(tags, votes), with each tagging rule's term multiplied by its weight."""
        return _chain(self.by_pattern(votes, weights), votes.patterns.ids, votes.offsets)

    def by_pattern(self, votes: Votes, weights: Floats) -> Floats:
        """(M, K, K) log p(tag, pattern | the tag before)."""
        patterns, codes = votes.patterns, outputs(votes)
        scores = np.zeros((len(patterns.codes), 2 * votes.num_tags))
        for column, rule in enumerate(votes.tagging_rules):
            if rule in self.tagging:
                by_code = weights[column] * np.log(codes @ self.tagging[rule])
                scores += by_code[patterns.after_entity[:, column], patterns.codes[:, column]]
        for column, rule in enumerate(votes.linking_rules):
            if rule in self.linking:
                scores += np.log(self.linking[rule])[
                    patterns.after_same[:, column], patterns.links[:, column]
                ]
        return scores[:, moves(votes.num_tags)] + np.log(self.transitions)

    def expected_pairs(self, votes: Votes, weights: Floats) -> tuple[Floats, float]:
        return pairs_by_pattern(votes, self.by_pattern(votes, weights))

    def expected_counts(self, votes: Votes, weights: Floats) -> Counts:
        """The E step."""
        return Counts.of(votes, *self.expected_pairs(votes, weights))

    def to_json(self) -> dict[str, Any]:
        by_kind = {"tagging": self.tagging, "linking": self.linking}
        tables = {
            kind: {rule: table.tolist() for rule, table in rules.items()} for kind, rules in by_kind.items()
        }
        return {"transitions": self.transitions.tolist(), **tables}

    @classmethod
    def from_json(cls, content: dict[str, Any], num_tags: int) -> "Tables":
        tagging, linking = (
            {
                rule: stored_probabilities(table, 2, size, 2 * num_tags)
                for rule, table in content[kind].items()
            }
            for kind, size in (("tagging", num_tags + 1), ("linking", 3))
        )
        return cls(stored_probabilities(content["transitions"], num_tags, num_tags), tagging, linking)


def move_counts(pairs: Floats) -> Floats:
    """(M, C) from (M, K, K)."""
    stays = np.einsum("mkk->mk", pairs)
    return np.hstack([stays, np.maximum(pairs.sum(axis=1) - stays, 0)])


def _tables(counts: Floats, is_right: np.ndarray) -> Floats:
    prior = (counts.sum(axis=3, keepdims=True) + 1e-3) * np.where(is_right, _RIGHT_OVER_WRONG, 1)
    smoothed = counts + prior / prior.sum(axis=2, keepdims=True)
    return smoothed / smoothed.sum(axis=2, keepdims=True)


def _by_output(by_move: Floats, before: Ints, codes: Ints, num_codes: int) -> Floats:
    """(rules, 2, codes, C)"""
    sums = np.zeros((codes.shape[1], 2 * num_codes, by_move.shape[1]))
    _add_rows(sums, np.ascontiguousarray(before * num_codes + codes), by_move)
    return sums.reshape(len(sums), 2, num_codes, by_move.shape[1])


@kernel
def _add_rows(sums: Floats, places: Ints, rows: Floats) -> None:
    for row in range(len(rows)):
        for rule in range(len(sums)):
            for column in range(rows.shape[1]):
                sums[rule, places[row, rule], column] += rows[row, column]
