"""The two baselines that count tagging votes and learn nothing."""

import numpy as np

from wiser_ext.label_models.base import Inference, LabelModel, independent_pairs
from wiser_ext.label_models.votes.dense import Votes, sum_scores
from wiser_ext.sequences.chain import Floats, Ints


@LabelModel.register("majority_vote")
class MajorityVote(LabelModel):
    """The tag with the most votes is certain. Ties and unvoted tokens are O.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = MajorityVote().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    def infer(self, votes: Votes) -> Inference:
        unary, path = _by_majority(votes)
        return Inference(unary, independent_pairs(unary), path)

    def _infer_spans(self, votes: Votes) -> Inference:
        unary, path = _by_majority(votes)
        return Inference(unary, _staying(unary), path)


@LabelModel.register("unweighted_vote")
class UnweightedVote(LabelModel):
    """A tag's probability is its share of the votes. Unvoted tokens are O.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = UnweightedVote().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    def infer(self, votes: Votes) -> Inference:
        unary, path = _by_share(votes)
        return Inference(unary, independent_pairs(unary), path)

    def _infer_spans(self, votes: Votes) -> Inference:
        unary, path = _by_share(votes)
        return Inference(unary, _staying(unary), path)


def _by_majority(votes: Votes) -> tuple[Floats, Ints]:
    path = _winners(_tally(votes))
    return np.eye(votes.num_tags)[path], path


def _by_share(votes: Votes) -> tuple[Floats, Ints]:
    tally = _tally(votes)
    tally[~tally.any(axis=1), 0] = 1
    return tally / tally.sum(axis=1, keepdims=True), _winners(tally)


def _staying(unary: Floats) -> Floats:
    """(T, K - 1) the chance that a token and the one before both have a type, if they are independent."""
    return np.roll(unary[:, 1:], 1, axis=0) * unary[:, 1:]


def _tally(votes: Votes) -> Floats:
    """(T, K) votes per tag. A vote for several tags is shared among them."""
    return sum_scores(votes.tags, votes.shares[None], np.zeros(len(votes.tagging_rules), np.int64))


def _winners(tally: Floats) -> Ints:
    leads = np.isclose(tally, tally.max(axis=1, keepdims=True))
    return np.where(leads.sum(axis=1) == 1, tally.argmax(axis=1), 0)
