"""Gives a tagger the rules' votes and the label model's posterior, so that it keeps what the rules know."""

from collections.abc import Sequence

import numpy as np
import torch

from wiser_ext.config.bounds import BelowOne, Weight
from wiser_ext.data.document import Document
from wiser_ext.data.examples import Example
from wiser_ext.data.vocabulary import LABELS, RULES, Vocabulary
from wiser_ext.models.batch import Tensors
from wiser_ext.models.embedders import TokenEmbedder
from wiser_ext.sequences.spans import OUTSIDE, split_tag
from wiser_ext.sequences.tag_set import TagSet

_FEATURES_PER_RULE = 3
# The tagger's last layer learns at a rate that suits a network's outputs, which are far more than these.
_SCALE = 5.0
_HIDDEN_AFTER_CORRECTIONS = 0.3


@TokenEmbedder.register("rule_votes")
class RuleVotes(TokenEmbedder):
    """A tagger that always saw the votes would only copy them, so training hides some.

    `dropout` is the share of sequences that show none, and `span_dropout` the share of spans that the others
    hide. In tagging the votes count by `strength`, since the hiding teaches it to trust them too little.
    """

    is_corrected: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        dropout: BelowOne = 0.15,
        span_dropout: BelowOne = 0.6,
        strength: Weight = 1.2,
    ) -> None:
        super().__init__()
        self._dropout, self._span_dropout, self._strength = dropout, span_dropout, strength
        self._tag_set = TagSet(
            sorted({split_tag(tag)[1] for tag in vocab.entries(LABELS)} - {OUTSIDE}), "BIO"
        )
        first = 2 * len(self._tag_set)
        self._columns = {
            rule: first + _FEATURES_PER_RULE * i for i, rule in enumerate(sorted(vocab.entries(RULES)[2:]))
        }
        self.output_dim = first + _FEATURES_PER_RULE * len(self._columns)
        self.register_buffer("is_corrected", torch.tensor(False))

    def start_corrections(self) -> None:
        self.is_corrected.fill_(True)

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        features = torch.zeros(len(examples), max(map(len, examples)), self.output_dim)
        dropout, span_dropout = (
            (_HIDDEN_AFTER_CORRECTIONS, 0) if self.is_corrected else (self._dropout, self._span_dropout)
        )
        for row, example in zip(features.numpy(), examples, strict=True):
            if example.voted is not None and not (self.training and torch.rand(()) < dropout):
                self._fill(row[: len(example)], example.voted)
                for start, end, _ in example.voted.predicted_spans or [] if self.training else []:
                    row[start:end] *= bool(torch.rand(()) >= span_dropout)
                row[: len(example), 0] = 1  # Tells no vote from no rules.
        features[:, :, 1:] *= 1 if self.training else self._strength
        return _SCALE * features.to(self.is_corrected.device)

    def _fill(self, features: np.ndarray, voted: Document) -> None:
        """(T, output_dim): the posterior, the best path, and each rule's votes. O has no column."""
        size = len(self._tag_set)
        path = self._tag_set.encode(voted.predicted_spans or [], len(features))
        if voted.posterior is not None:  # Only on the spans, which can be hidden.
            features[:, :size] = voted.posterior.convert(self._tag_set).unary * (path > 0)[:, None]
        features[np.arange(len(features)), size + path] = 1
        features[:, size] = 0
        for rule, spans in voted.tag_votes.items():
            for start, end, label in spans if rule in self._columns else ():
                column = self._columns[rule]
                if label == OUTSIDE:
                    features[start:end, column] = 1
                else:
                    features[start, column + 1] = features[start + 1 : end, column + 2] = 1
        for rule, links in voted.link_votes.items():
            for side, positions in enumerate(links if rule in self._columns else ()):
                features[positions, self._columns[rule] + side] = 1
