"""Counts of how attribute and relation rules vote, for the table of rules. They add up over shards."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wiser_ext.label_models.choices import ChoiceVotes, right_votes
from wiser_ext.learner.structure.chooser import Ballots, Chooser
from wiser_ext.learner.structure.features import mixed
from wiser_ext.learner.structure.span_table import Keys, keys_of

Tally = Counter[tuple[str, str]]  # By a rule's name and a figure's.


def count_votes(
    rules: Sequence[str], choices: Sequence[str], votes: ChoiceVotes, holds: NDArray[np.bool_], keys: Keys
) -> Tally:
    """`holds` (N, K) has the choices that the labels give, and `keys` (N,) tells the things apart."""
    tally = Tally()
    is_shared = np.count_nonzero(votes, axis=1) > 1
    followed = right_votes(votes, holds / holds.sum(axis=1, keepdims=True))
    for number, (rule, column) in enumerate(zip(rules, votes.T, strict=True)):
        cast = np.flatnonzero(column)
        own, others = column[cast, None], votes[cast]
        is_opposed = (others == -own) | ((own > 0) & (others > 0) & (others != own))
        signed_keys = mixed(keys[cast], keys_of(choices)[np.abs(own[:, 0]) - 1], own[:, 0] > 0)
        tally[rule, "things"] = len(votes)
        tally[rule, "votes"] = len(cast)
        tally[rule, "shared"] = int(is_shared[cast].sum())
        tally[rule, "opposed"] = int(is_opposed.any(axis=1).sum())
        tally[rule, "followed"] = round(followed[number])
        tally[rule, "digest"] = int((mixed(signed_keys) >> np.uint64(32)).sum())
    return tally


def judge_votes(
    rules: Sequence[str],
    wanted: Sequence[list[int]],
    ballots: Ballots,
    is_true: NDArray[np.bool_],
    chooser: Chooser,
) -> Tally:
    """Against the gold choices `is_true` (N, K), for each rule and for the label model without it.

    `wanted` has the choices that each rule may vote for, other than the usual one.
    """
    tally = Tally()

    def label_models_counts(votes: ChoiceVotes) -> tuple[int, int]:
        picks = chooser.chances_by_rules(votes, ballots.possible).argmax(axis=1)
        rows = np.flatnonzero(picks)
        return int(is_true[rows, picks[rows]].sum()), len(rows)

    with_all = label_models_counts(ballots.votes)
    for number, (rule, column) in enumerate(zip(rules, ballots.votes.T, strict=True)):
        cast = np.flatnonzero(column)
        is_right = is_true[cast, np.abs(column[cast]) - 1] == (column[cast] > 0)
        tally[rule, "judged"] = len(cast)
        tally[rule, "right"] = int(is_right.sum())
        tally[rule, "gold"] = int(is_true[:, 1:].sum())
        tally[rule, "found"] = int((is_right & (column[cast] > 1)).sum())
        tally[rule, "to find"] = int(is_true[:, wanted[number]].sum())
        without = label_models_counts(ballots.votes * (np.arange(len(rules)) != number))
        tally[rule, "right with"], tally[rule, "given with"] = with_all
        tally[rule, "right without"], tally[rule, "given without"] = without
    return tally
