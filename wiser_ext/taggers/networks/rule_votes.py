"""Gives a tagger the rules' votes and the label model's posterior, so that it keeps what the rules know."""

from collections.abc import Sequence

import torch

from wiser_ext.core.config.bounds import BelowOne, Weight
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.documents.tagger_inputs.vote_features import VoteFeatures
from wiser_ext.taggers.networks.batch import Tensors
from wiser_ext.taggers.networks.embedders import TokenEmbedder

# The tagger's last layer learns at a rate that suits a network's outputs, which are far more than these.
_SCALE = 5.0
_HIDDEN_AFTER_CORRECTIONS = 0.3


@TokenEmbedder.register("rule_votes")
class RuleVotes(TokenEmbedder):
    """A tagger that always saw the votes would only copy them, so training hides some.

    `dropout` is the share of sequences that show none, and `span_dropout` the share of spans that the others
    hide. In tagging the votes count by `strength`, since the hiding teaches it to trust them too little.
    After corrections they count by `corrected_strength`, if that is given. Corrected sentences are mostly
    those where the votes were wrong, which lowers the trust further.
    """

    is_corrected: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        dropout: BelowOne = 0.15,
        span_dropout: BelowOne = 0.6,
        strength: Weight = 1.2,
        corrected_strength: Weight | None = None,
    ) -> None:
        super().__init__()
        self._dropout, self._span_dropout, self._strength = dropout, span_dropout, strength
        self._corrected_strength = strength if corrected_strength is None else corrected_strength
        self._features = VoteFeatures(vocab)
        self.output_dim = self._features.width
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
                row[: len(example)] = self._features.of(example.voted, len(example))
                if self.training:
                    for start, end, _ in example.voted.predicted_spans or []:
                        row[start:end, 1:] *= bool(torch.rand(()) >= span_dropout)
        return self.scaled(features).to(self.is_corrected.device)

    def scaled(self, features: torch.Tensor) -> torch.Tensor:
        in_tagging = torch.where(self.is_corrected, self._corrected_strength, self._strength)
        strength = 1 if self.training else in_tagging.to(features.device)
        return _SCALE * torch.cat([features[:, :, :1], strength * features[:, :, 1:]], dim=-1)
