"""A first guess at the tags that needs no fitting: a vote on whole spans, with redundant rules discounted."""

from dataclasses import dataclass

import numpy as np

from wiser_ext.core.chain import Chain, Floats, Ints
from wiser_ext.label_models.votes import Votes

# Weights beside that of a rule's vote.
_ALL_BACKGROUND_VOTES = 0.7
_INSIDE_A_VOTED_SPAN = 1.0
_LINK_VOTE = 0.5
_TIES_GO_OUTSIDE = 1e-3
# Makes the best path all but certain, so that only ties share their probability.
_SHARPNESS = 8.0
# A rule is there to overrule others if this share of its O votes meets a vote for an entity.
_VETO_SHARE = 0.25


@dataclass(frozen=True)
class Seed:
    """What each rule is taken for. One that is not named here has weight 1."""

    weights: dict[str, float]
    background_rules: list[str]  # Such as stop words: they vote O alone, widely, and repeat each other.
    entity_finders: list[str]  # Linking rules whose runs of SAME also count as a vote for an entity.

    @classmethod
    def of(cls, votes: Votes, overlaps: Floats, promote_links: bool) -> "Seed":
        # n copies of a rule weigh 1 / n each. The power and the rounding leave rules that merely agree whole.
        weights = 1 / np.maximum(np.round((overlaps**4).sum(axis=1)), 1)
        conflicts = np.count_nonzero(votes.tags[votes.for_entity.any(axis=1)], axis=0)
        is_background = ~votes.for_entity.any(axis=0) & (
            conflicts < _VETO_SHARE * np.count_nonzero(votes.tags, axis=0)
        )
        return cls(
            dict(zip(votes.tagging_rules, weights.tolist(), strict=True)),
            [rule for rule, flag in zip(votes.tagging_rules, is_background, strict=True) if flag],
            _entity_finders(votes) if promote_links else [],
        )

    def weights_of(self, votes: Votes) -> Floats:
        return np.array([self.weights.get(rule, 1.0) for rule in votes.tagging_rules])

    def chain(self, votes: Votes) -> Chain:
        is_background = np.array([rule in self.background_rules for rule in votes.tagging_rules], dtype=bool)
        by_rule = self.weights_of(votes)[:, None, None] * votes.shares
        by_rule[is_background, :, 0] = 0
        scores = votes.sum_scores(by_rule)
        # Neither a vote's several types nor its rule's redundancy may let background votes overrule it.
        strongest = scores[:, 1:].max(axis=1)
        background = _ALL_BACKGROUND_VOTES * np.where(strongest > 0, np.minimum(strongest, 1), 1)
        has_background = votes.choices[:, 0][votes.tags[:, is_background]].any(axis=1)
        scores[:, 0] += background * has_background + _TIES_GO_OUTSIDE

        found = (votes.links[:, [rule in self.entity_finders for rule in votes.linking_rules]] == 1).any(
            axis=1
        )
        is_found = found | np.roll(found, -1)
        scores[is_found, 1:] += 1
        scores[~votes.reached_from(votes.for_entity.any(axis=1) | is_found), 1:] = -np.inf

        is_spanned = votes.inside_spans.any(axis=1) | found
        bonus = _LINK_VOTE * votes.links.sum(axis=1) + _INSIDE_A_VOTED_SPAN * is_spanned
        bonuses, which = np.unique(bonus, return_inverse=True)
        transitions = bonuses[:, None, None] * np.eye(votes.num_tags)
        return Chain(_SHARPNESS * scores, _SHARPNESS * transitions, which, votes.offsets)


def overlaps(votes: Votes) -> Floats:
    """(rules, rules) of the tokens where either of two tagging rules votes, the share where both agree."""
    rows, counts = votes.distinct_tags
    both = votes.voted_together
    alike = np.zeros_like(both)
    for code in np.unique(rows[rows > 0]):
        is_code = (rows == code).astype(float)
        alike += (is_code.T * counts) @ is_code
    return alike / np.maximum(both.diagonal()[:, None] + both.diagonal() - both, 1)


def _entity_finders(votes: Votes) -> list[str]:
    """The linking rules that mark entities: most of their runs touch an entity vote, and they link most of
    the pairs that one vote spans."""
    has_vote, spanned = votes.for_entity.any(axis=1), votes.inside_spans.any(axis=1)
    finders = []
    for rule, is_same in zip(votes.linking_rules, (votes.links == 1).T, strict=True):
        runs = np.cumsum(~is_same)
        is_run, is_voted = np.bincount(runs) > 1, np.bincount(runs, has_vote) > 0
        if 2 * np.sum(is_run & is_voted) > is_run.sum() and 2 * np.sum(is_same & spanned) > spanned.sum():
            finders.append(rule)
    return finders


def pinned(chain: Chain, path: Ints) -> Chain:
    """The chain with only the types left open: its entities are where `path` has them."""
    is_entity = np.arange(chain.unary.shape[1]) > 0
    unary = np.where(is_entity == (path > 0)[:, None], chain.unary, -np.inf)
    return Chain(unary, chain.transitions, chain.transition_ids, chain.offsets)
