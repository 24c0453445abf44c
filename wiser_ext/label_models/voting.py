"""The two baselines that count tagging votes and learn nothing."""

import numpy as np

from wiser_ext.label_models.base import Inference, LabelModel, independent_pairs
from wiser_ext.label_models.votes.dense import Votes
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
        path = _winners(_tally(votes))
        unary = np.eye(votes.num_tags)[path]
        return Inference(unary, independent_pairs(unary), path)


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
        tally = _tally(votes)
        tally[~tally.any(axis=1), 0] = 1
        unary = tally / tally.sum(axis=1, keepdims=True)
        return Inference(unary, independent_pairs(unary), _winners(tally))


def _tally(votes: Votes) -> Floats:
    """(T, K) votes per tag. A vote for several tags is shared among them."""
    return votes.sum_scores(np.broadcast_to(votes.shares, (len(votes.tagging_rules), *votes.shares.shape)))


def _winners(tally: Floats) -> Ints:
    leads = np.isclose(tally, tally.max(axis=1, keepdims=True))
    return np.where(leads.sum(axis=1) == 1, tally.argmax(axis=1), 0)
