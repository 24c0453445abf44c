from typing import Any

import numpy as np
import torch

from wiser_ext.core.errors import ConfigError
from wiser_ext.sequences.chain import Chain, offsets_of
from wiser_ext.taggers.networks.model import Model
from wiser_ext.taggers.networks.prior_knowledge import PriorKnowledge
from wiser_ext.taggers.networks.transformer import TransformerEmbedder


@Model.register("softmax_tagger")
class SoftmaxTagger(Model):
    """A distribution per word, trained by cross-entropy: summed over a sequence, averaged over the batch.

    Each word gets its most probable tag. `constrained_decoding` takes the best path with no forbidden pair.
    """

    _takes_summed_pairs = True

    def __init__(
        self, prior_knowledge: PriorKnowledge | None = None, constrained_decoding: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.prior_knowledge_layer = None if prior_knowledge is None else prior_knowledge.layer(self.tag_set)
        self._weight = 0.0 if prior_knowledge is None else prior_knowledge.weight
        self.is_constrained = constrained_decoding
        if (transformer := self.only_transformer()) is not None:
            transformer.prefer_first_piece()  # As BERT's own taggers do, so that it can be exported as one.
        if self.prior_knowledge_layer is not None:
            for pair in self.prior_knowledge_layer.pairs:
                self.legal_transitions[pair] = False

    def only_transformer(self) -> TransformerEmbedder | None:
        """The embedder, if the tagger is nothing but a softmax on one transformer's last layer."""
        embedder, *others = self.embedders
        is_bare = not others and self.encoder is None and self.feedforward is None
        return (
            embedder
            if is_bare and isinstance(embedder, TransformerEmbedder) and not embedder.scalar_mix
            else None
        )

    def loss(
        self, logits: torch.Tensor, mask: torch.Tensor, unary: torch.Tensor, pairwise: torch.Tensor
    ) -> torch.Tensor:
        log_probabilities = logits.masked_fill(~mask[..., None], 0).log_softmax(dim=-1)
        loss = -(unary[mask] * log_probabilities[mask]).sum() / len(logits)
        if self.training and self.prior_knowledge_layer is not None:
            loss = loss + self._weight * self.prior_knowledge_layer(log_probabilities.exp(), mask)
        return loss

    def chain(self, logits: torch.Tensor, mask: torch.Tensor) -> Chain:
        scores, offsets = logits[mask].cpu().double().numpy(), offsets_of(mask.sum(dim=1).tolist())
        transitions = np.zeros((1, len(self.tag_set), len(self.tag_set)))
        if self.is_constrained:
            self._check_a_path_exists(mask.shape[1])
            transitions[0, ~self.legal_transitions] = -np.inf
            scores[np.ix_(offsets[:-1], ~self.tag_set.allowed_starts)] = -np.inf
            scores[np.ix_(offsets[1:] - 1, ~self.tag_set.allowed_ends)] = -np.inf
        return Chain(scores, transitions, np.zeros(len(scores), np.int64), offsets)

    def _check_a_path_exists(self, longest: int) -> None:
        if self.legal_transitions[0, 0]:
            return
        reachable = self.tag_set.allowed_starts
        for length in range(1, longest + 1):
            if not (reachable & self.tag_set.allowed_ends).any():
                raise ConfigError(
                    f"it forbids every sequence of {length} tags. Forbid less.", "model.prior_knowledge"
                )
            reachable = self.legal_transitions[reachable].any(axis=0)
