"""The linked HMM's parameters and joint distribution: section 3 of Safranchik, Luo and Bach (2020)."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from wiser_ext.label_models.base import stored_probabilities
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.shards import VoteCounts
from wiser_ext.sequences.chain import Chain, Floats, Ints, offsets_of, sample_paths


@dataclass(frozen=True, eq=False)
class Parameters:
    tagging_rules: list[str]
    linking_rules: list[str]
    start: Floats  # (K,) p(y_1)
    transitions: Floats  # (K, K) p(y_t | y_t-1)
    accuracy: Floats  # (tagging rules, K) alpha
    propensity: Floats  # (tagging rules,) beta
    link_accuracy: Floats  # (linking rules,) alpha'
    link_propensity: Floats  # (linking rules,) beta'

    @classmethod
    def initial(cls, votes: Votes, vote_counts: VoteCounts, init_acc: float) -> "Parameters":
        """Uniform tags and equal accuracies. A propensity is the same for all tags, so it is just a rate."""
        num_tags = votes.num_tags
        return cls(
            tagging_rules=votes.tagging_rules,
            linking_rules=votes.linking_rules,
            start=np.full(num_tags, 1 / num_tags),
            transitions=np.full((num_tags, num_tags), 1 / num_tags),
            accuracy=np.full((len(votes.tagging_rules), num_tags), init_acc),
            propensity=vote_counts.tag_votes / max(vote_counts.tokens, 1),
            link_accuracy=np.full(len(votes.linking_rules), init_acc),
            link_propensity=vote_counts.link_votes / max(vote_counts.pairs, 1),
        )

    def for_rules_of(self, votes: Votes, init_acc: float) -> "Parameters":
        """The parameters in the order of these votes' rules. A new rule gets its initial values."""
        aligned = Parameters.initial(votes, VoteCounts.of(votes), init_acc)
        for own_rules, rules, fields in (
            (self.tagging_rules, votes.tagging_rules, ("accuracy", "propensity")),
            (self.linking_rules, votes.linking_rules, ("link_accuracy", "link_propensity")),
        ):
            for position, rule in enumerate(rules):
                if rule in own_rules:
                    for field in fields:
                        getattr(aligned, field)[position] = getattr(self, field)[own_rules.index(rule)]
        return dataclasses.replace(aligned, start=self.start, transitions=self.transitions)

    def tag_vote_likelihood(self, votes: Votes) -> Floats:
        """(rules, V, K) p(vote | tag, the rule votes). A vote for several tags is a vote for any of them."""
        wrong = (1 - self.accuracy) / (votes.num_tags - 1)
        num_wrong = votes.choices.sum(axis=1, keepdims=True) - votes.choices
        return votes.choices * self.accuracy[:, None, :] + num_wrong * wrong[:, None, :]

    def link_vote_log_likelihood(self, votes: Votes) -> Floats:
        """(M, K, K) log p(a pattern of link votes | the two tags, those rules vote)."""
        patterns, _ = votes.link_patterns
        right, wrong = np.log(self.link_accuracy), np.log(1 - self.link_accuracy)
        if_equal = (patterns == 1) @ right + (patterns == -1) @ wrong
        if_unequal = (patterns == 1) @ wrong + (patterns == -1) @ right
        return np.where(
            np.eye(votes.num_tags, dtype=bool), if_equal[:, None, None], if_unequal[:, None, None]
        )

    def chain(self, votes: Votes) -> Chain:
        """log p(tags, votes), less the propensities, which are the same for every path."""
        with np.errstate(divide="ignore"):
            unary = votes.sum_scores(np.log(self.tag_vote_likelihood(votes)))
            unary[votes.first_tokens] += np.log(self.start)
            transitions = np.log(self.transitions) + self.link_vote_log_likelihood(votes)
        return Chain(unary, transitions, votes.link_patterns[1], votes.offsets)

    def propensity_log_likelihood(self, votes: Votes) -> float:
        """log p(where the rules vote and where they abstain)."""
        total, vote_counts = 0.0, VoteCounts.of(votes)
        for voted, chances, propensity in (
            (vote_counts.tag_votes, vote_counts.tokens, self.propensity),
            (vote_counts.link_votes, vote_counts.pairs, self.link_propensity),
        ):
            counts, probabilities = np.array([voted, chances - voted]), np.array([propensity, 1 - propensity])
            with np.errstate(divide="ignore"):
                total += counts[counts > 0] @ np.log(probabilities[counts > 0])
        return float(total)

    def sample(self, entity_types: list[str], lengths: list[int], seed: int | None) -> tuple[Ints, Votes]:
        """(T,) true tags and the rules' votes, for documents of these lengths."""
        random, offsets, num_tags = np.random.default_rng(seed), offsets_of(lengths), len(self.start)
        path = sample_paths(self.start, self.transitions, offsets, random.random(offsets[-1]))

        shape = (len(path), len(self.tagging_rules))
        mistakes = (path[:, None] + random.integers(1, num_tags, shape)) % num_tags
        voted_tags = np.where(random.random(shape) < self.accuracy.T[path], path[:, None], mistakes)
        tags = (voted_tags + 1) * (random.random(shape) < self.propensity)

        shape = (len(path), len(self.linking_rules))
        truth = np.where(path == np.roll(path, 1), 1, -1)[:, None]
        links = np.where(random.random(shape) < self.link_accuracy, truth, -truth)
        links *= random.random(shape) < self.link_propensity
        links[offsets[offsets < len(path)]] = 0

        choices = np.eye(num_tags + 1, num_tags, k=-1, dtype=bool)
        return path, Votes(
            entity_types,
            offsets,
            self.tagging_rules,
            tags.astype(np.int16),
            choices,
            self.linking_rules,
            links.astype(np.int8),
        )

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, content: dict[str, Any], num_tags: int) -> "Parameters":
        tagging, linking = list(content["tagging_rules"]), list(content["linking_rules"])
        shapes = {
            "start": [num_tags],
            "transitions": [num_tags, num_tags],
            "accuracy": [len(tagging), num_tags],
            "propensity": [len(tagging)],
            "link_accuracy": [len(linking)],
            "link_propensity": [len(linking)],
        }
        return cls(
            tagging, linking, *(stored_probabilities(content[name], *shape) for name, shape in shapes.items())
        )
