"""Tells, without labels, whether a fit that assumes independent errors can be believed."""

from typing import NamedTuple

import numpy as np

from wiser_ext.label_models.conditional import Counts, Tables, moves_by_pattern
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.patterns import pair_sums
from wiser_ext.sequences.chain import Floats

# Rules that vote this much alike are copies. They are discounted, so their dependence does no harm.
_COPIES = 0.9
# Three rules always fit, so it takes a fourth to test the model.
_FEWEST_RULES = 4
_STANDARD_ERRORS = 2.0
_MOST_BY_CHANCE = 0.18
_LOWEST_RECALL = 0.1
_DEFINING_RECALL = 0.98


class Cooccurrence(NamedTuple):
    started: Floats  # (2 x rules, 2 x rules) how often both start a vote: for an entity, and then for O
    free: Floats  # (C, rules, rules) how often neither is within a vote for an entity, by move

    @classmethod
    def of(cls, votes: Votes, tables: Tables, weights: Floats) -> "Cooccurrence":
        patterns, by_move = votes.patterns, moves_by_pattern(votes, tables.chain(votes, weights)).by_group
        is_free, for_entity = patterns.after_entity == 0, votes.choices[:, 1:].any(axis=1)[patterns.codes]
        started = np.hstack([for_entity, (patterns.codes > 0) & ~for_entity]) & np.tile(is_free, 2)
        both_busy = pair_sums(patterns.after_entity, by_move).transpose(2, 0, 1)
        busy = np.einsum("crr->cr", both_busy)
        free = by_move.sum(axis=0)[:, None, None] - busy[:, :, None] - busy[:, None, :] + both_busy
        return cls(pair_sums(started, by_move.sum(axis=1, keepdims=True))[:, :, 0], np.maximum(free, 0))


def is_testable(votes_for_entities: np.ndarray, overlaps: Floats) -> bool:
    return bool(np.sum(votes_for_entities & _is_distinct(overlaps)) >= _FEWEST_RULES)


def _is_distinct(overlaps: Floats) -> np.ndarray:
    return ~np.tril(overlaps >= _COPIES, -1).any(axis=1)


def misfit(together: Cooccurrence, tables: Tables, overlaps: Floats) -> float:
    """From 0 to 1: how far two rules start votes together more, or less, often than the model expects.

    What chance explains is taken off. This is the mean over the rules, so that small ones count too.
    It is 1 if the votes are so few that chance would explain a gross misfit.
    """
    observed = together.started
    after_no_entity = (np.asarray(table)[0] for table in tables.tagging.values())
    # (2, rules, C) how often a rule starts a vote for an entity, and for O
    rates = np.stack([[rows[2:].sum(axis=0), rows[1]] for rows in after_no_entity], axis=1)
    expected = np.einsum("arc,bsc,crs->arbs", rates, rates, together.free).reshape(observed.shape)
    is_compared = np.tile((overlaps < _COPIES) & ~np.eye(len(overlaps), dtype=bool), (2, 2))
    larger = np.maximum(observed, expected) * is_compared
    by_chance = _STANDARD_ERRORS * np.sqrt(larger)
    unexplained = np.maximum(np.abs(observed - expected) - by_chance, 0) * is_compared
    has_votes = larger.sum(axis=1) >= 1
    totals = larger.sum(axis=1)[has_votes]
    if not len(totals) or np.mean(by_chance.sum(axis=1)[has_votes] / totals) > _MOST_BY_CHANCE:
        return 1.0
    return float(np.mean(unexplained.sum(axis=1)[has_votes] / totals))


def has_evidence(layout: Votes, counts: Counts, overlaps: Floats) -> bool:
    """Whether, for each type, two different rules find a fair part of it and are mostly right."""
    by_tag, voted, tags = counts.by_tag(), layout.choices[:, 1:], counts.transitions.sum(axis=0)[1:]
    right, cast = (by_tag[:, :, 1:] * voted).sum(axis=1), by_tag.sum(axis=2) @ voted  # (rules, types)
    is_evidence = (right > cast / 2) & (right > _LOWEST_RECALL * tags)
    # A rule that finds nearly all of a type may have defined it, and the fit then passes any test.
    needed = np.where((right > _DEFINING_RECALL * tags).any(axis=0), 4, 2)
    return bool(np.all((is_evidence[_is_distinct(overlaps)].sum(axis=0) >= needed) | (cast.sum(axis=0) == 0)))
