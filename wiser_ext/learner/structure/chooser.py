"""From the rules' votes and the answers to a choice. A span's attribute and a pair's relation both take this.

N is the number of things to vote on, and K of the choices. Choice 0 is the usual one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.label_models.choices import ChoiceModel, ChoiceVotes, Possible, right_votes, softmax
from wiser_ext.learner.structure.softmax import Inputs, Softmax
from wiser_ext.sequences.chain import Floats

Arrays = dict[str, np.ndarray]

_COST = 3.0  # Of an answer, against the squares of the weights.
_EPOCHS = 12
_MISTAKES_OF_A_TEST = 3


class Ballots(NamedTuple):
    """Some spans or pairs, with what the rules say of them."""

    votes: ChoiceVotes
    possible: Possible
    inputs: Callable[[], Inputs]  # They are computed only if there are answers to learn from.


@dataclass(frozen=True)
class Chooser:
    """The label model, and a softmax that starts from its scores and learns where those are wrong.

    The first answers shift all scores, which must cost a good rule neither its votes nor its silence. So the
    learner has a say only where answers have shown the rules to err.
    """

    label_model: ChoiceModel
    learner: Softmax | None
    is_missed: NDArray[np.bool_]  # (K,) the learner may give this choice where the label model does not.
    is_doubted: NDArray[np.bool_]  # (rules,) the learner may go against this rule's votes.

    @classmethod
    def fit(cls, answered: Ballots, truths: Floats, weights: Floats, unanswered: ChoiceVotes) -> "Chooser":
        """Each row of `truths` (N, K) adds up to 1."""
        label_model = ChoiceModel.fit(answered.votes, truths * weights[:, None], unanswered)
        is_true = truths > 0
        offsets = _scores(label_model, answered.votes, answered.possible | is_true)
        learner = None
        if is_true[:, 1:].any() or answered.votes.any():
            learner = Softmax.fit(answered.inputs(), offsets, truths, _COST * weights, _EPOCHS)
        is_picked = offsets.argmax(axis=1)[:, None] == np.arange(truths.shape[1])
        is_missed = _errs((is_true & is_picked).sum(axis=0), is_true.sum(axis=0))
        is_missed[0] = True
        is_doubted = _errs(right_votes(answered.votes, truths), np.count_nonzero(answered.votes, axis=0))
        return cls(label_model, learner, is_missed, is_doubted)

    def chances_by_rules(self, votes: ChoiceVotes, possible: Possible) -> Floats:
        """(N, K) by the label model alone."""
        return softmax(_scores(self.label_model, votes, possible))

    def chances(self, ballots: Ballots, boldness: float = 1.0) -> Floats:
        """(N, K). The learner's odds against the usual choice are multiplied by `boldness`."""
        scores = _scores(self.label_model, ballots.votes, ballots.possible)
        if self.learner is None or not len(scores):
            return softmax(scores)
        learned = scores + self.learner.scores(ballots.inputs())
        learned[:, 0] -= np.log(boldness)
        picks = scores.argmax(axis=1)[:, None]
        learned[~self.is_missed & (picks != np.arange(scores.shape[1]))] = -np.inf
        learned_picks = learned.argmax(axis=1)[:, None]
        trusted_votes = ballots.votes[:, ~self.is_doubted]
        goes_against = (trusted_votes == picks + 1) | (trusted_votes == -learned_picks - 1)
        is_overruled = (goes_against & (learned_picks != picks)).any(axis=1)
        return softmax(np.where(is_overruled[:, None], scores, learned))

    def arrays(self) -> Arrays:
        arrays = vars(self.label_model) | {"is_missed": self.is_missed, "is_doubted": self.is_doubted}
        return arrays | (vars(self.learner) if self.learner else {})

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> "Chooser":
        learner = Softmax(arrays["hashes"], arrays["sparse"], arrays["dense"]) if "hashes" in arrays else None
        return cls(ChoiceModel(arrays["accuracies"]), learner, arrays["is_missed"], arrays["is_doubted"])


def _errs(right: Floats, total: NDArray[np.integer]) -> NDArray[np.bool_]:
    wrong = total - right
    return (wrong >= _MISTAKES_OF_A_TEST) | (wrong > right)


def _scores(label_model: ChoiceModel, votes: ChoiceVotes, possible: Possible) -> Floats:
    return np.where(possible, label_model.scores(votes, possible.shape[1]), -np.inf)
