"""An HMM in which what a rule does, abstaining included, depends on the move from one tag to the next.

A tagging rule's output also depends on whether it voted for an entity on the token before, and a linking
rule's on whether it voted SAME there. A long span thus counts as one vote and not as many.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.label_models.base import stored_probabilities
from wiser_ext.label_models.move_chain import ExpectedMoves, MoveChain
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.patterns import Codes
from wiser_ext.sequences.chain import Floats, kernel

# Each distribution's prior is one made-up token, on which right votes are so much likelier than wrong.
_RIGHT_OVER_WRONG = 30.0
_TRANSITION_PRIOR = 0.5
# With many types, nearly all of a rule's expected counts are next to nothing, and only the largest are kept.
_MOST_CELLS = 1024


def outputs(votes: Votes) -> Floats:
    """(V, K + 1) which outputs each code stands for: abstaining, or else one tag or several."""
    return np.hstack([~votes.choices.any(axis=1, keepdims=True), votes.choices]).astype(float)


def chain_by_pattern(votes: Votes, transitions: Floats, by_move: Floats) -> MoveChain:
    return MoveChain(transitions, by_move, votes.patterns.ids, votes.offsets, np.zeros((0, votes.num_tags)))


def moves_by_pattern(votes: Votes, chain: MoveChain) -> ExpectedMoves:
    return chain.expected_moves(votes.patterns.ids, len(votes.patterns.codes))


class Counts(NamedTuple):
    """The sufficient statistics. Their size does not depend on the corpus."""

    transitions: Floats  # (K, K)
    tagging: Floats  # (tagging rules, 2, V, C)
    linking: Floats  # (linking rules, 2, 3, C)
    log_partition: float

    @classmethod
    def of(cls, votes: Votes, chain: MoveChain) -> "Counts":
        """The E step."""
        patterns, (transitions, by_move, log_partition) = votes.patterns, moves_by_pattern(votes, chain)
        return cls(
            transitions,
            _by_output(by_move, patterns.after_entity, patterns.codes, len(votes.choices)),
            _by_output(by_move, patterns.after_same, patterns.links, 3),
            log_partition,
        )

    def by_tag(self) -> Floats:
        """(tagging rules, V, K) how often each code goes with each true tag."""
        return sum(np.split(self.tagging.sum(axis=1), 2, axis=2), np.zeros(()))


class OutputCounts(NamedTuple):
    """The same by rule, with a vote for several tags shared among them. This is what a model stores."""

    transitions: Floats  # (K, K)
    tagging: dict[str, Floats]  # By rule: (2, K + 1, C)
    linking: dict[str, Floats]  # By rule: (2, 3, C)

    @classmethod
    def of(cls, layout: Votes, counts: Counts) -> "OutputCounts":
        # A vote for several tags was for the true one if that is among them, and otherwise for any.
        size, codes = layout.num_tags, outputs(layout)[layout.num_tags + 1 :]
        meant = codes[:, :, None] * np.where(
            codes[:, None, np.arange(2 * size) % size + 1], _is_true(size), 1
        )
        meant /= meant.sum(axis=1, keepdims=True)
        single, several = np.split(counts.tagging, [size + 1], axis=2)
        tagging = single + np.einsum("rbvc,voc->rboc", several, meant) if len(meant) else single
        return cls(
            counts.transitions,
            dict(zip(layout.tagging_rules, tagging, strict=True)),
            dict(zip(layout.linking_rules, counts.linking, strict=True)),
        )

    def pruned(self) -> "OutputCounts":
        def largest(counts: Floats) -> Floats:
            cells = np.argsort(-counts, axis=None, kind="stable")[:_MOST_CELLS]
            return _from_cells(cells, counts.flat[cells], *counts.shape)

        return self._replace(tagging={rule: largest(counts) for rule, counts in self.tagging.items()})

    def to_json(self) -> dict[str, Any]:
        def cells(counts: Floats) -> dict[str, list[float]]:
            return {"cells": np.flatnonzero(counts).tolist(), "counts": counts[counts != 0].tolist()}

        return {
            "transitions": cells(self.transitions),
            "tagging": {rule: cells(counts) for rule, counts in self.tagging.items()},
            "linking": {rule: cells(counts) for rule, counts in self.linking.items()},
        }

    @classmethod
    def from_json(cls, content: dict[str, Any], size: int) -> "OutputCounts":
        def table(stored: dict[str, Any], *shape: int) -> Floats:
            return _from_cells(np.array(stored["cells"], int), np.array(stored["counts"], float), *shape)

        return cls(
            table(content["transitions"], size, size),
            {rule: table(stored, 2, size + 1, 2 * size) for rule, stored in content["tagging"].items()},
            {rule: table(stored, 2, 3, 2 * size) for rule, stored in content["linking"].items()},
        )


@dataclass(frozen=True, eq=False)
class Tables:
    transitions: Floats  # (K, K)
    tagging: dict[str, Floats]  # By rule: (2, K + 1, C) p(output | the rule's last output, move)
    linking: dict[str, Floats]  # By rule: (2, 3, C)

    @classmethod
    def estimate(cls, counts: OutputCounts) -> "Tables":
        """The M step."""
        size, transitions = len(counts.transitions), counts.transitions + _TRANSITION_PRIOR
        stays = np.arange(2 * size) < size
        return cls(
            transitions / transitions.sum(axis=1, keepdims=True),
            _tables(counts.tagging, _is_true(size)),
            _tables(counts.linking, np.array([stays & False, stays, ~stays])),
        )

    def without_links(self) -> "Tables":
        return Tables(self.transitions, self.tagging, {})

    def chain(self, votes: Votes, weights: Floats) -> MoveChain:
        """log p(tags, votes), with each tagging rule's term multiplied by its weight."""
        patterns, size = votes.patterns, votes.num_tags
        tagging = _stacked(self.tagging, votes.tagging_rules, size + 1, size)
        by_code = np.concatenate([tagging, outputs(votes)[size + 1 :] @ tagging], axis=2)
        scores = np.zeros((len(patterns.codes), 2 * size))
        _add_scores(
            scores, weights[:, None, None, None] * np.log(by_code), patterns.after_entity, patterns.codes
        )
        linking = _stacked(self.linking, votes.linking_rules, 3, size)
        _add_scores(scores, np.log(linking), patterns.after_same, patterns.links)
        return chain_by_pattern(votes, np.log(self.transitions), scores)

    def expected_counts(self, votes: Votes, weights: Floats) -> Counts:
        return Counts.of(votes, self.chain(votes, weights))

    def to_json(self) -> dict[str, Any]:
        by_kind = {"tagging": self.tagging, "linking": self.linking}
        tables = {
            kind: {rule: table.tolist() for rule, table in rules.items()} for kind, rules in by_kind.items()
        }
        return {"transitions": self.transitions.tolist(), **tables}

    @classmethod
    def from_json(cls, content: dict[str, Any], num_tags: int) -> "Tables":
        """As version 1 of the format has them."""
        tagging, linking = (
            {
                rule: stored_probabilities(table, 2, size, 2 * num_tags)
                for rule, table in content[kind].items()
            }
            for kind, size in (("tagging", num_tags + 1), ("linking", 3))
        )
        return cls(stored_probabilities(content["transitions"], num_tags, num_tags), tagging, linking)


def _is_true(num_tags: int) -> np.ndarray:
    """(K + 1, C) whether the output is a vote for the tag that the move ends in."""
    return np.arange(num_tags + 1)[:, None] == np.arange(2 * num_tags) % num_tags + 1


def _from_cells(cells: np.ndarray, counts: Floats, *shape: int) -> Floats:
    """Raises a ValueError if stored counts have been edited out of shape."""
    table = np.zeros(shape)
    if cells.shape != counts.shape or not np.all((cells >= 0) & (cells < table.size) & (counts >= 0)):
        raise ValueError("a count is negative, or lies outside its table")
    table.flat[cells] = counts
    return table


def _tables(by_rule: dict[str, Floats], is_right: np.ndarray) -> dict[str, Floats]:
    counts = np.array(list(by_rule.values())).reshape(len(by_rule), 2, *is_right.shape)
    prior = (counts.sum(axis=3, keepdims=True) + 1e-3) * np.where(is_right, _RIGHT_OVER_WRONG, 1)
    smoothed = counts + prior / prior.sum(axis=2, keepdims=True)
    return dict(zip(by_rule, smoothed / smoothed.sum(axis=2, keepdims=True), strict=True))


def _stacked(tables: dict[str, Floats], rules: list[str], num_outputs: int, num_tags: int) -> Floats:
    """A rule without a table says nothing."""
    silent = np.ones((2, num_outputs, 2 * num_tags))
    return np.array([tables.get(rule, silent) for rule in rules]).reshape(len(rules), *silent.shape)


# Most rules abstain on a token and on the one before. The kernels take that case once, for all tokens.


@kernel
def _add_scores(scores: Floats, logs: Floats, before: Codes, codes: Codes) -> None:
    scores += logs[:, 0, 0].sum(axis=0)
    for row in range(len(scores)):
        for rule in range(len(logs)):
            last, code = before[row, rule], codes[row, rule]
            for move in range(scores.shape[1] if last or code else 0):
                scores[row, move] += logs[rule, last, code, move] - logs[rule, 0, 0, move]


@kernel
def _by_output(by_move: Floats, before: Codes, codes: Codes, num_codes: int) -> Floats:
    """(rules, 2, codes, C)"""
    sums = np.zeros((codes.shape[1], 2, num_codes, by_move.shape[1]))
    sums[:, 0, 0] = by_move.sum(axis=0)
    for row in range(len(by_move)):
        for rule in range(len(sums)):
            last, code = before[row, rule], codes[row, rule]
            for move in range(by_move.shape[1] if last or code else 0):
                sums[rule, last, code, move] += by_move[row, move]
                sums[rule, 0, 0, move] = max(sums[rule, 0, 0, move] - by_move[row, move], 0.0)
    return sums
