from typing import Any

import torch

from wiser_ext.sequences.chain import Chain
from wiser_ext.taggers.networks.batched_chain import BatchedChain
from wiser_ext.taggers.networks.crf import ConditionalRandomField
from wiser_ext.taggers.networks.model import Model


@Model.register("crf_tagger")
@Model.register("wiser_crf_tagger")
class CrfTagger(Model):
    """A CRF on top of the encoder, trained by expected negative log-likelihood, summed over the batch."""

    _takes_summed_pairs = True

    def __init__(
        self,
        include_start_end_transitions: bool = True,
        constrain_crf_decoding: bool | None = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.crf = ConditionalRandomField(
            self.tag_set, constrain_crf_decoding is not False, include_start_end_transitions
        )

    def loss(
        self, logits: torch.Tensor, mask: torch.Tensor, unary: torch.Tensor, pairwise: torch.Tensor
    ) -> torch.Tensor:
        return self.crf.expected_nll(logits, mask, unary, pairwise).sum()

    def chain(self, logits: torch.Tensor, mask: torch.Tensor) -> Chain | BatchedChain:
        return self.crf.chain(logits, mask)
