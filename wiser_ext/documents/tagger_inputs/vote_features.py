"""The rules' votes and the label model's posterior as numbers for a tagger."""

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.documents.tagger_inputs.vocabulary import LABELS, RULES, Vocabulary
from wiser_ext.sequences.spans import OUTSIDE, split_tag
from wiser_ext.sequences.tag_set import TagSet

_FEATURES_PER_RULE = 3


class VoteFeatures:
    def __init__(self, vocab: Vocabulary) -> None:
        self._tag_set = TagSet(
            sorted({split_tag(tag)[1] for tag in vocab.entries(LABELS)} - {OUTSIDE}), "BIO"
        )
        first, rules = 2 * len(self._tag_set), sorted(vocab.entries(RULES)[2:])
        self._columns = {rule: first + _FEATURES_PER_RULE * i for i, rule in enumerate(rules)}
        self.width = first + _FEATURES_PER_RULE * len(rules)

    def of(self, voted: Document | None, length: int) -> np.ndarray:
        """(T, width): a 1 if there are rules at all, the posterior, the best path and each rule's votes."""
        features, size = np.zeros((length, self.width), np.float32), len(self._tag_set)
        if voted is None:
            return features
        path = self._tag_set.encode(voted.predicted_spans or [], length)
        if voted.posterior is not None:  # Only on the spans, which training can hide.
            features[:, :size] = voted.posterior.unary_in(self._tag_set) * (path > 0)[:, None]
        features[np.arange(length), size + path] = 1
        features[:, 0], features[:, size] = 1, 0  # O needs no column.
        for rule in self._columns.keys() & voted.tag_votes.keys():
            column = self._columns[rule]
            for start, end, label in voted.tag_votes[rule]:
                if label == OUTSIDE:
                    features[start:end, column] = 1
                else:
                    features[start, column + 1] = features[start + 1 : end, column + 2] = 1
        for rule in self._columns.keys() & voted.link_votes.keys():
            for side, positions in enumerate(voted.link_votes[rule]):
                features[positions, self._columns[rule] + side] = 1
        return features
