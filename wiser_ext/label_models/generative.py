"""Naive Bayes, the HMM and the linked HMM, fitted by expectation maximisation under Appendix C's priors."""

import dataclasses
import logging
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, validate_call

from wiser_ext.core.config.bounds import BelowOne, Index, Weight
from wiser_ext.core.errors import WiserError
from wiser_ext.label_models.base import Inference, LabelModel
from wiser_ext.label_models.parameters import Parameters
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.shards import VoteShards
from wiser_ext.sequences.chain import Chain, Floats, Ints

logger = logging.getLogger(__name__)

# Keeps a parameter off 0 and 1 when there is no prior, so that no later vote is impossible.
_SMOOTHING = 1e-6
_CONVERGED = 1e-5


class _ExpectedCounts(NamedTuple):
    tags: Floats  # (K,)
    starts: Floats  # (K,)
    transitions: Floats  # (K, K)
    right_votes: Floats  # (tagging rules, K), by true tag
    votes: Floats  # (tagging rules, K)
    right_links: Floats  # (linking rules,)
    links: Floats  # (linking rules,)


@LabelModel.register("linked_hmm")
class LinkedHMM(LabelModel):
    """The linked hidden Markov model of Safranchik, Luo and Bach (2020).

    Args:
        init_acc: Where each rule's accuracy starts.
        acc_prior: Pulls accuracies towards `init_acc`, in pseudo-counts per training token.
        balance_prior: Pulls the start and transition probabilities towards uniform, in the same unit.
        outside_lean: Leans the posterior to O on tokens that no entity vote reaches. 0 gives the paper's
            posterior.
        max_iterations: Of expectation maximisation.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = LinkedHMM().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    search_grid: ClassVar = {
        "init_acc": (0.9, 0.75),
        "acc_prior": (0.1, 1.0, 0.01),
        "balance_prior": (100.0, 10.0, 1.0),
    }
    _uses_links: ClassVar[bool] = True

    @validate_call
    def __init__(
        self,
        init_acc: Annotated[float, Field(gt=0, lt=1)] = 0.9,
        acc_prior: Weight = 0.1,
        balance_prior: Weight = 100.0,
        outside_lean: BelowOne = 0.95,
        max_iterations: Index = 20,
    ) -> None:
        self.init_acc = init_acc
        self.acc_prior = acc_prior
        self.balance_prior = balance_prior
        self.outside_lean = outside_lean
        self.max_iterations = max_iterations
        self._parameters: Parameters | None = None

    @property
    def parameters(self) -> Parameters:
        if self._parameters is None:
            raise WiserError("The label model is not fitted. Call fit first.")
        return self._parameters

    def learn_from_shards(self, shards: VoteShards) -> None:
        vote_counts = (
            shards.vote_counts
            if self._uses_links
            else shards.vote_counts._replace(link_votes=np.zeros(0, np.int64))
        )
        parameters = Parameters.initial(self._visible(shards.layout), vote_counts, self.init_acc)
        for _ in range(self.max_iterations):
            counts = shards.sum(partial(_expectation, parameters))
            previous, parameters = parameters, self._maximisation(parameters, counts, vote_counts.tokens)
            if _largest_change(previous, parameters) < _CONVERGED:
                break
        self._parameters = parameters

    def infer(self, votes: Votes) -> Inference:
        chain = self._leaning_chain(votes)
        _, unary, pairwise = chain.marginals()
        return Inference(unary, pairwise, chain.viterbi())

    def _infer_spans(self, votes: Votes) -> Inference:
        chain = self._leaning_chain(votes)
        return Inference(*chain.picked_marginals(self.tag_set.continuing_pairs), chain.viterbi())

    def _leaning_chain(self, votes: Votes) -> Chain:
        votes = self._visible(votes)
        known = {*self.parameters.tagging_rules, *self.parameters.linking_rules}
        if new := [rule for rule in votes.tagging_rules + votes.linking_rules if rule not in known]:
            logger.warning("These rules were not there in fitting, and get init_acc: %s.", ", ".join(new))
        chain = self.parameters.for_rules_of(votes, self.init_acc).chain(votes)
        chain.unary[~votes.reached_from(votes.has_entity_vote), 1:] += np.log1p(-self.outside_lean)
        return chain

    def log_likelihood(self, votes: Votes) -> float:
        """log p(votes), with the true tags summed out."""
        votes = self._visible(votes)
        parameters = self.parameters.for_rules_of(votes, self.init_acc)
        marginals = parameters.chain(votes).summed_marginals(np.zeros(votes.num_tokens, np.int64), 1)
        return marginals.log_partition.sum() + parameters.propensity_log_likelihood(votes)

    def sample(self, lengths: list[int], seed: int | None = None) -> tuple[Ints, Votes]:
        """True tags and votes drawn from the model, for documents of these lengths."""
        return self.parameters.sample(self.tag_set.entity_types, lengths, seed)

    def accuracies(self) -> dict[str, dict[str, float]]:
        """Each tagging rule's chance of voting right, by true tag."""
        rows = zip(self.parameters.tagging_rules, self.parameters.accuracy.tolist(), strict=True)
        return {rule: dict(zip(self.tag_set.tags, row, strict=True)) for rule, row in rows}

    def link_accuracies(self) -> dict[str, float]:
        return dict(zip(self.parameters.linking_rules, self.parameters.link_accuracy.tolist(), strict=True))

    def state(self) -> dict[str, Any]:
        return self.parameters.to_json()

    def set_state(self, state: dict[str, Any]) -> None:
        self._parameters = Parameters.from_json(state, len(self.tag_set))

    def _visible(self, votes: Votes) -> Votes:
        return votes if self._uses_links else votes.without_links()

    def _maximisation(self, parameters: Parameters, counts: _ExpectedCounts, num_tokens: int) -> Parameters:
        strength = self.acc_prior * num_tokens + _SMOOTHING
        start, transitions = self._tag_distribution(counts, self.balance_prior * num_tokens + _SMOOTHING)
        return dataclasses.replace(
            parameters,
            start=start,
            transitions=transitions,
            accuracy=(counts.right_votes + strength * self.init_acc) / (counts.votes + strength),
            link_accuracy=(counts.right_links + strength * self.init_acc) / (counts.links + strength),
        )

    def _tag_distribution(self, counts: _ExpectedCounts, strength: float) -> tuple[Floats, Floats]:
        return _towards_uniform(counts.starts, strength), _towards_uniform(counts.transitions, strength)


@LabelModel.register("hmm")
class HMM(LinkedHMM):
    """The linked HMM without linking rules. It has the arguments of `LinkedHMM`.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = HMM().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    _uses_links = False


@LabelModel.register("naive_bayes")
class NaiveBayes(HMM):
    """The HMM with independent tags: every token draws its tag from one class prior. It has the arguments of
    `LinkedHMM`.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = NaiveBayes().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    def _tag_distribution(self, counts: _ExpectedCounts, strength: float) -> tuple[Floats, Floats]:
        prior = _towards_uniform(counts.tags, strength)
        return prior, np.tile(prior, (len(prior), 1))


def _expectation(parameters: Parameters, votes: Votes) -> _ExpectedCounts:
    votes = votes if len(votes.linking_rules) == len(parameters.linking_rules) else votes.without_links()
    patterns, pattern_ids = votes.link_patterns
    _, unary, by_pattern = parameters.chain(votes).summed_marginals(pattern_ids, len(patterns))
    by_code = votes.count_codes(unary)[:, 1:]
    # Of a vote for several tags, only the share that the true tag explains was right.
    right_share = (
        votes.choices[1:] * parameters.accuracy[:, None, :] / parameters.tag_vote_likelihood(votes)[:, 1:]
    )
    pairs = np.bincount(pattern_ids, minlength=len(patterns))
    equal_pairs = np.einsum("mkk->m", by_pattern)
    return _ExpectedCounts(
        tags=unary.sum(axis=0),
        starts=unary[votes.first_tokens].sum(axis=0),
        transitions=by_pattern.sum(axis=0),
        right_votes=(by_code * right_share).sum(axis=1),
        votes=by_code.sum(axis=1),
        right_links=equal_pairs @ (patterns == 1) + (pairs - equal_pairs) @ (patterns == -1),
        links=pairs @ (patterns != 0),
    )


def _towards_uniform(counts: Floats, strength: float) -> Floats:
    """Each row as probabilities, after `strength` pseudo-counts are spread evenly over it."""
    smoothed = counts + strength / counts.shape[-1]
    return smoothed / smoothed.sum(axis=-1, keepdims=True)


def _largest_change(before: Parameters, after: Parameters) -> float:
    learned = ("start", "transitions", "accuracy", "link_accuracy")
    return max(np.abs(getattr(before, name) - getattr(after, name)).max(initial=0) for name in learned)
