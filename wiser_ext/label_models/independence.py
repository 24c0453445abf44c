"""Tells, without labels, whether a fit that assumes independent errors can be believed."""

import numpy as np

from wiser_ext.core.chain import Floats
from wiser_ext.label_models.conditional import Patterns, Tables, move_counts

# Rules that vote this much alike are copies. They are discounted, so their dependence does no harm.
_COPIES = 0.9
# Three rules always fit, so it takes a fourth to test the model.
_FEWEST_RULES = 4
_STANDARD_ERRORS = 2.0
_WITNESS_RECALL = 0.1
_DEFINING_RECALL = 0.98


def is_testable(patterns: Patterns, overlaps: Floats) -> bool:
    return bool(np.sum(patterns.votes.for_entity.any(axis=0) & _is_distinct(overlaps)) >= _FEWEST_RULES)


def _is_distinct(overlaps: Floats) -> np.ndarray:
    return ~np.tril(overlaps >= _COPIES, -1).any(axis=1)


def misfit(patterns: Patterns, pairs: Floats, tables: Tables, overlaps: Floats) -> float:
    """From 0 to 1: how far two rules start votes together more, or less, often than the model expects.

    What chance explains is taken off. This is the mean over the rules, so that small ones count too.
    """
    by_move, rules = move_counts(pairs), patterns.votes.tagging_rules
    is_free = (patterns.after_entity == 0).astype(float)  # (M, rules)
    for_entity = patterns.votes.choices[:, 1:].any(axis=1)[patterns.codes]
    started = np.hstack([for_entity, (patterns.codes > 0) & ~for_entity]) * np.tile(is_free, 2)
    observed = (started.T * by_move.sum(axis=1)) @ started

    rows = np.array([tables.tagging[rule][0] for rule in rules])
    rates = np.vstack([rows[:, 2:].sum(axis=1), rows[:, 1]])  # (2 x rules, C)
    expected = sum(
        np.outer(rate, rate) * np.tile((is_free.T * counts) @ is_free, (2, 2))
        for rate, counts in zip(rates.T, by_move.T, strict=True)
    )
    is_compared = np.tile((overlaps < _COPIES) & ~np.eye(len(rules), dtype=bool), (2, 2))
    larger = np.maximum(observed, expected) * is_compared
    unexplained = (
        np.maximum(np.abs(observed - expected) - _STANDARD_ERRORS * np.sqrt(larger), 0) * is_compared
    )
    has_votes = larger.sum(axis=1) >= 1
    return (
        float(np.mean(unexplained.sum(axis=1)[has_votes] / larger.sum(axis=1)[has_votes]))
        if has_votes.any()
        else 1.0
    )


def has_witnesses(patterns: Patterns, pairs: Floats, overlaps: Floats) -> bool:
    """Whether, for each type, two different rules find a fair part of it and are mostly right."""
    tags = pairs.sum(axis=1)[:, 1:]  # (M, types)
    voted = patterns.votes.choices[patterns.codes][:, :, 1:]  # (M, rules, types)
    right, cast = np.einsum("mk,mrk->rk", tags, voted), np.einsum("m,mrk->rk", pairs.sum(axis=(1, 2)), voted)
    is_witness = (right > cast / 2) & (right > _WITNESS_RECALL * tags.sum(axis=0))
    # A rule that finds nearly all of a type may have defined it, and the fit then passes any test.
    needed = np.where((right > _DEFINING_RECALL * tags.sum(axis=0)).any(axis=0), 4, 2)
    return bool(np.all((is_witness[_is_distinct(overlaps)].sum(axis=0) >= needed) | (cast.sum(axis=0) == 0)))
