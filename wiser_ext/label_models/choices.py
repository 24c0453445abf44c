"""The label model for things that take one of a few choices: a span's attribute, or a pair's relation.

N is the number of things, R of the rules and K of the choices. Choice 0 is the usual one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Floats

# (N, R): k + 1 is a vote for choice k, -(k + 1) is one against it, and 0 abstains.
ChoiceVotes = NDArray[np.int16]
Possible = NDArray[np.bool_]  # (N, K)

USUAL_LEAD = 1.0  # The log odds of the usual choice over each other one, where no rule votes.
_PRIOR_ACCURACY = 0.9
_PRIOR_ANSWERS = 6.0  # The prior counts as so many answers.
_MOST_AGREEMENTS = 2.0  # All agreement between rules counts as so many answers.
_AGREEMENTS_OF_AN_ANSWER = 20.0
_STEPS = 5


@dataclass(frozen=True)
class ChoiceModel:
    """Each rule is right with its own probability, and rules err independently.

    The accuracies are counted on answers, and nudged by how far each rule agrees with the others. Agreement
    alone can only decide between rules: one that nobody opposes stands until answers speak against it.
    """

    accuracies: Floats  # (R,)

    @classmethod
    def fit(cls, answered: ChoiceVotes, truths: Floats, unanswered: ChoiceVotes) -> "ChoiceModel":
        """`truths` (N, K) has each answer's weight on its choice."""
        right = _PRIOR_ACCURACY * _PRIOR_ANSWERS + right_votes(answered, truths)
        cast = _PRIOR_ANSWERS + truths.sum(axis=1) @ (answered != 0)
        model = cls(right / cast)
        shared = unanswered[np.count_nonzero(unanswered, axis=1) > 1]
        if not len(shared):
            return model
        patterns, counts = np.unique(shared, axis=0, return_counts=True)
        shared_votes = counts @ (patterns != 0)
        weight = _MOST_AGREEMENTS / (shared_votes + _MOST_AGREEMENTS * _AGREEMENTS_OF_AN_ANSWER)
        for _ in range(_STEPS):
            chances = softmax(model.scores(patterns, truths.shape[1]))
            agreed = right_votes(patterns, chances * counts[:, None])
            model = cls((right + weight * agreed) / (cast + weight * shared_votes))
        return model

    def scores(self, votes: ChoiceVotes, choices: int) -> Floats:
        """(N, K) the logarithm of each choice's probability, up to a constant in each row."""
        scores = np.zeros((len(votes), choices))
        scores[:, 0] = USUAL_LEAD
        # A rule that is right half of the time leaves its choice level with the usual one.
        weights = np.maximum(np.log(self.accuracies / (1 - self.accuracies)) + USUAL_LEAD, 0)
        for column, weight in zip(votes.T, weights, strict=True):
            cast = np.flatnonzero(column)
            scores[cast, np.abs(column[cast]) - 1] += np.sign(column[cast]) * weight
        return scores


def right_votes(votes: ChoiceVotes, chances: Floats) -> Floats:
    """(R,) how many of each rule's votes are right, if things have their choices by these (N, K) weights."""
    right = np.zeros(votes.shape[1])
    for rule, column in enumerate(votes.T):
        cast = np.flatnonzero(column)
        named = chances[cast, np.abs(column[cast]) - 1]
        right[rule] = np.where(column[cast] > 0, named, chances[cast].sum(axis=1) - named).sum()
    return right


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
