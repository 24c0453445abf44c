"""An HMM in which what a rule does, abstaining included, depends on the move from one tag to the next.

A tagging rule's output also depends on whether it voted for an entity on the token before, and a linking
rule's on whether it voted SAME there. A long span thus counts as one vote and not as many.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.label_models.base import stored_probabilities
from wiser_ext.label_models.move_chain import ExpectedMoves, MoveChain
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.patterns import Codes
from wiser_ext.sequences.chain import Floats, Ints, kernel

# Each distribution's prior is one made-up token, on which right votes are so much likelier than wrong.
_RIGHT_OVER_WRONG = 30.0
_TRANSITION_PRIOR = 0.5
_UNSEEN_OUTPUT = 1e-3
# With many types, nearly all of a rule's expected counts are next to nothing, and only the largest are kept.
_MOST_CELLS = 1024
_MOST_CELLS_IN_MEMORY = 2_000_000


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
    # By rule: (2, K + 1, C) p(output | the rule's last output, move)
    tagging: Mapping[str, "Floats | Smoothed"]
    linking: Mapping[str, "Floats | Smoothed"]  # By rule: (2, 3, C)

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
        scores = np.zeros((len(patterns.codes), 2 * size))
        several = outputs(votes)[size + 1 :]
        tagging = [self.tagging.get(rule) for rule in votes.tagging_rules]
        _add_rules(scores, tagging, weights, several, patterns.after_entity, patterns.codes)
        linking = [self.linking.get(rule) for rule in votes.linking_rules]
        _add_rules(
            scores, linking, np.ones(len(linking)), np.zeros((0, 3)), patterns.after_same, patterns.links
        )
        return chain_by_pattern(votes, np.log(self.transitions), scores)

    def expected_counts(self, votes: Votes, weights: Floats) -> Counts:
        return Counts.of(votes, self.chain(votes, weights))

    def to_json(self) -> dict[str, Any]:
        by_kind = {"tagging": self.tagging, "linking": self.linking}
        tables = {
            kind: {rule: np.asarray(table).tolist() for rule, table in rules.items()}
            for kind, rules in by_kind.items()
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


class Smoothed:
    """A rule's (2, K + 1, C) table, of which a row is computed when it is asked for.

    With hundreds of types and a rule for each, whole tables would take most of the memory. The counts take
    little, since they are nearly all 0 and such pages are never written.
    """

    def __init__(self, counts: Floats, odds: Floats) -> None:
        self._counts = counts
        self._odds = odds
        self._by_output = counts.sum(axis=2) + _UNSEEN_OUTPUT
        prior = self._by_output[:, :, None] * odds
        self._prior_totals = prior.sum(axis=1)
        self._totals = (counts + prior / self._prior_totals[:, None]).sum(axis=1)

    def __getitem__(self, is_wanted: NDArray[np.bool_]) -> Floats:
        """The rows that a (2, K + 1) mask picks."""
        last, output = np.nonzero(is_wanted)
        prior = self._by_output[last, output, None] * self._odds[output] / self._prior_totals[last]
        return (self._counts[last, output] + prior) / self._totals[last]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self[np.ones(self._by_output.shape, bool)].reshape(self._counts.shape)


def _tables(by_rule: dict[str, Floats], is_right: np.ndarray) -> dict[str, Floats | Smoothed]:
    odds = np.where(is_right, _RIGHT_OVER_WRONG, 1)
    if 2 * odds.size * len(by_rule) > _MOST_CELLS_IN_MEMORY:
        return {rule: Smoothed(counts, odds) for rule, counts in by_rule.items()}
    counts = np.array(list(by_rule.values())).reshape(len(by_rule), 2, *is_right.shape)
    prior = (counts.sum(axis=3, keepdims=True) + _UNSEEN_OUTPUT) * odds
    smoothed = counts + prior / prior.sum(axis=2, keepdims=True)
    return dict(zip(by_rule, smoothed / smoothed.sum(axis=2, keepdims=True), strict=True))


def _add_rules(
    scores: Floats,
    tables: list[Floats | Smoothed | None],
    weights: Floats,
    several: Floats,
    before: Codes,
    codes: Codes,
) -> None:
    """Adds the rules' weighted log probabilities to the (M, C) scores. A rule without a table says nothing.

    `several` has the outputs of each code that votes for several tags. With many types a rule gives few of
    the codes, so only the rows that occur are taken from its table.
    """
    if not tables:
        return
    silent = np.ones((2, several.shape[1], scores.shape[1]))
    is_used = _used_outputs(before, codes, sum(several.shape))
    rows = []
    for table, used in zip(tables, is_used, strict=True):
        by_code = silent if table is None else table
        if len(several):
            whole = np.asarray(by_code)
            by_code = np.concatenate([whole, several @ whole], axis=1)
        rows.append(by_code[used])
    logs = weights.repeat(is_used.sum(axis=(1, 2)))[:, None] * np.log(np.concatenate(rows))
    _add_scores(scores, logs, is_used.cumsum().reshape(is_used.shape) - 1, before, codes)


# Most rules abstain on a token and on the one before. The kernels take that case once, for all tokens.


@kernel
def _used_outputs(before: Codes, codes: Codes, num_codes: int) -> np.ndarray:
    """(rules, 2, codes)"""
    is_used = np.zeros((codes.shape[1], 2, num_codes), np.bool_)
    is_used[:, 0, 0] = True
    for row in range(len(codes)):
        for rule in range(len(is_used)):
            is_used[rule, before[row, rule], codes[row, rule]] = True
    return is_used


@kernel
def _add_scores(scores: Floats, logs: Floats, places: Ints, before: Codes, codes: Codes) -> None:
    """`places[rule, last, code]` is a row of `logs`."""
    abstaining = logs[places[:, 0, 0]]
    scores += abstaining.sum(axis=0)
    for row in range(len(scores)):
        for rule in range(len(places)):
            last, code = before[row, rule], codes[row, rule]
            for move in range(scores.shape[1] if last or code else 0):
                scores[row, move] += logs[places[rule, last, code], move] - abstaining[rule, move]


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
