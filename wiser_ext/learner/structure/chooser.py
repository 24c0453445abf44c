"""From the rules' votes and the answers to a choice. A span's attribute and a pair's relation both take this.

N is the number of things to vote on, and K of the choices. Choice 0 is the usual one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.label_models.choices import ChoiceModel, ChoiceVotes, Possible, softmax
from wiser_ext.learner.structure.softmax import Inputs, Softmax
from wiser_ext.sequences.chain import Floats, Ints

Arrays = dict[str, np.ndarray]

_COST = 3.0  # Of an answer, against the squares of the weights.
_EPOCHS = 12
_MISTAKES_OF_A_TEST = 3
_SILENT_ANSWERS = (
    20  # Unanswered things make up for fewer answers than these that bear out the rules' silence.
)
_MOST_ANCHORS = 200
_HEAVIEST_ANCHOR = 0.25  # Beside an answer.


class Ballots(NamedTuple):
    """Some spans or pairs, with what the rules say of them."""

    votes: ChoiceVotes
    possible: Possible
    inputs: Callable[[], Inputs]  # They are computed only if there are answers to learn from.


class _Examples(NamedTuple):
    inputs: Inputs
    offsets: Floats  # (N, K) the label model's scores
    truths: Floats
    weights: Floats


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
    def fit(
        cls,
        answered: Ballots,
        truths: Floats,
        weights: Floats,
        lessons: Ints,
        unanswered: Sequence[Ballots],
        ruled: list[int],
    ) -> "Chooser":
        """Each row of `truths` (N, K) adds up to 1, and `lessons` (N,) says where it was answered.

        `ruled` are the choices that a rule may vote for.
        """
        other_votes = np.concatenate([answered.votes[:0], *(ballots.votes for ballots in unanswered)])
        label_model = ChoiceModel.fit(answered.votes, truths * weights[:, None], other_votes)
        is_true = truths > 0
        offsets = _scores(label_model, answered.votes, answered.possible | is_true)
        learner = None
        if is_true[:, 1:].any() or answered.votes.any():
            examples = _Examples(answered.inputs(), offsets, truths, weights)
            if ruled and unanswered:
                silent_answers = np.count_nonzero(is_true[:, 0] & ~answered.votes.any(axis=1))
                examples = _anchored(examples, silent_answers, unanswered[0], ruled, label_model)
            learner = Softmax.fit(
                examples.inputs, examples.offsets, examples.truths, _COST * examples.weights, _EPOCHS
            )
        is_picked = offsets.argmax(axis=1)[:, None] == np.arange(truths.shape[1])
        is_missed = np.ones(truths.shape[1], bool)
        is_missed[ruled] = _errs_often(is_true & ~is_picked, lessons)[ruled]
        is_missed[1:] &= is_true[:, 1:].any(axis=0)
        votes = answered.votes
        is_named_true = np.take_along_axis(is_true, np.abs(votes) - 1, axis=1)
        is_wrong = (votes != 0) & (is_named_true != (votes > 0))
        return cls(label_model, learner, is_missed, _errs_often(is_wrong, lessons))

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
        is_voted = (ballots.votes[:, :, None] == np.arange(scores.shape[1]) + 1).any(axis=1)
        learned[~(self.is_missed | is_voted)] = -np.inf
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


def _errs_often(is_mistake: NDArray[np.bool_], lessons: Ints) -> NDArray[np.bool_]:
    """For each column. One cue may mislead on a whole list of spans, so a lesson counts once."""
    return np.array([len(set(lessons[column])) >= _MISTAKES_OF_A_TEST for column in is_mistake.T], bool)


def _anchored(
    examples: _Examples, silent_answers: int, unanswered: Ballots, ruled: list[int], label_model: ChoiceModel
) -> _Examples:
    """Adds unanswered things without votes as examples of the usual choice, until answers have enough.

    Someone who only corrects the rules' misses would otherwise teach that silence always is one.
    """
    rows = np.flatnonzero(~unanswered.votes.any(axis=1))
    if silent_answers >= _SILENT_ANSWERS or not len(rows):
        return examples
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ANCHORS]
    choices = np.arange(examples.truths.shape[1])
    possible = unanswered.possible[rows] & np.isin(choices, [0, *ruled])
    weight = min((_SILENT_ANSWERS - silent_answers) / len(rows), _HEAVIEST_ANCHOR)
    own = examples.inputs
    other = unanswered.inputs()
    return _Examples(
        Inputs(np.r_[own.hashes, other.hashes[rows]], own.values, np.r_[own.dense, other.dense[rows]]),
        np.r_[examples.offsets, _scores(label_model, unanswered.votes[rows], possible)],
        np.r_[examples.truths, np.tile(choices == 0, (len(rows), 1))],
        np.r_[examples.weights, np.full(len(rows), weight)],
    )


def _scores(label_model: ChoiceModel, votes: ChoiceVotes, possible: Possible) -> Floats:
    return np.where(possible, label_model.scores(votes, possible.shape[1]), -np.inf)
