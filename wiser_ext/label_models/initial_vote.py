"""A first guess at the tags that needs no fitting: a vote on whole spans, with redundant rules discounted."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wiser_ext.label_models.move_chain import MoveChain
from wiser_ext.label_models.votes.dense import Votes, sum_scores
from wiser_ext.label_models.votes.patterns import pair_sums
from wiser_ext.sequences.chain import Floats, Ints

# Weights beside that of a rule's vote.
_ALL_BACKGROUND_VOTES = 0.7
_INSIDE_A_VOTED_SPAN = 1.0
_LINK_VOTE = 0.5
_TIES_GO_OUTSIDE = 1e-3
# Makes the best path all but certain, so that only ties share their probability.
_SHARPNESS = 8.0
# A rule is there to overrule others if this share of its O votes meets a vote for an entity.
_VETO_SHARE = 0.25


class Tally(NamedTuple):
    """What the rules do, counted in tokens."""

    together: Floats  # (tagging rules, tagging rules) where both vote
    alike: Floats  # The same, where they vote alike.
    for_entity: Ints  # (tagging rules,)
    conflicts: Ints  # (tagging rules,) where any rule votes for an entity
    inside_spans: Ints  # (tagging rules,)
    spanned: int
    runs: Ints  # (linking rules,) of SAME votes
    voted_runs: Ints  # Those that touch a vote for an entity.
    linked_in_spans: Ints

    @classmethod
    def of(cls, votes: Votes) -> "Tally":
        rows, counts = votes.distinct_tags
        alike = pair_sums(rows, counts[:, None], if_equal=True)[:, :, 0]
        for_entity = votes.choices[:, 1:].any(axis=1)[rows]
        links = np.zeros((3, len(votes.linking_rules)), dtype=np.int64)
        for column, is_same in enumerate((votes.links == 1).T):
            runs = np.cumsum(~is_same)
            is_run, is_voted = np.bincount(runs) > 1, np.bincount(runs, votes.has_entity_vote) > 0
            links[:, column] = is_run.sum(), np.sum(is_run & is_voted), np.sum(is_same & votes.is_spanned)
        return cls(
            votes.voted_together,
            alike,
            counts @ for_entity,
            (counts * for_entity.any(axis=1)) @ (rows > 0),
            votes.inside_spans[votes.is_spanned].sum(axis=0),
            int(votes.is_spanned.sum()),
            *links,
        )

    def overlaps(self) -> Floats:
        """(rules, rules) of the tokens where either of two rules votes, the share where both agree."""
        cast = self.together.diagonal()
        return self.alike / np.maximum(cast[:, None] + cast - self.together, 1)


@dataclass(frozen=True)
class InitialVote:
    """What each rule is taken for. One that is not named here has weight 1."""

    weights: dict[str, float]
    background_rules: list[str]  # Such as stop words: they vote O alone, widely, and repeat each other.
    entity_finders: list[str]  # Linking rules whose runs of SAME also count as a vote for an entity.

    @classmethod
    def of(cls, layout: Votes, tally: Tally, promote_links: bool) -> "InitialVote":
        # n copies of a rule weigh 1 / n each. The power and the rounding leave rules that merely agree whole.
        weights = 1 / np.maximum(np.round((tally.overlaps() ** 4).sum(axis=1)), 1)
        is_background = (tally.for_entity == 0) & (tally.conflicts < _VETO_SHARE * tally.together.diagonal())
        # Most of its runs touch an entity vote, and it links most of the pairs that one vote spans.
        finds_entities = (2 * tally.voted_runs > tally.runs) & (2 * tally.linked_in_spans > tally.spanned)
        return cls(
            dict(zip(layout.tagging_rules, weights.tolist(), strict=True)),
            list(itertools.compress(layout.tagging_rules, is_background)),
            list(itertools.compress(layout.linking_rules, finds_entities & promote_links)),
        )

    def weights_of(self, votes: Votes) -> Floats:
        return np.array([self.weights.get(rule, 1.0) for rule in votes.tagging_rules])

    def chain(self, votes: Votes) -> MoveChain:
        is_background = np.array([rule in self.background_rules for rule in votes.tagging_rules], dtype=bool)
        # Rules of equal weight share a table, and background rules a copy of it in which O scores nothing.
        weights, tables = np.unique(self.weights_of(votes), return_inverse=True)
        by_table = np.tile(weights, 2)[:, None, None] * votes.shares
        by_table[len(weights) :, :, 0] = 0
        patterns = votes.patterns
        scores = sum_scores(patterns.codes, by_table, tables + len(weights) * is_background)
        # Neither a vote's several types nor its rule's redundancy may let background votes overrule it.
        strongest = scores[:, 1:].max(axis=1)
        background = _ALL_BACKGROUND_VOTES * np.where(strongest > 0, np.minimum(strongest, 1), 1)
        has_background = votes.choices[:, 0][patterns.codes[:, is_background]].any(axis=1)
        scores[:, 0] += background * has_background + _TIES_GO_OUTSIDE

        is_finder = [rule in self.entity_finders for rule in votes.linking_rules]
        found = (patterns.links[:, is_finder] == 1).any(axis=1)[patterns.ids]
        is_found = found | np.roll(found, -1)
        is_reached = votes.reached_from(votes.has_entity_vote | is_found)
        unary = (_SHARPNESS * scores).take(patterns.ids, axis=0)
        unary[:, 1:] += np.where(is_reached, _SHARPNESS * is_found, -np.inf)[:, None]

        net_links, which = np.unique(np.array([0, 1, -1])[patterns.links].sum(axis=1), return_inverse=True)
        bonuses = np.add.outer(_LINK_VOTE * net_links, [0, _INSIDE_A_VOTED_SPAN]).ravel()
        by_move = _SHARPNESS * bonuses[:, None] * (np.arange(2 * votes.num_tags) < votes.num_tags)
        ids = 2 * which[patterns.ids] + (votes.is_spanned | found)
        return MoveChain(np.zeros((votes.num_tags,) * 2), by_move, ids, votes.offsets, unary)


def pinned(chain: MoveChain, path: Ints) -> MoveChain:
    """The chain with only the types left open: its entities are where `path` has them."""
    unary, is_entity = chain.unary.copy(), path > 0
    unary[is_entity, 0] = -np.inf
    unary[:, 1:] += np.where(is_entity, 0, -np.inf)[:, None]
    return dataclasses.replace(chain, unary=unary)
