"""Lets training run a transformer's frozen lower layers once for a sentence, and not in every epoch."""

import hashlib
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.user_files import package_stamp
from wiser_ext.documents.encoders.pretrained import weights_digest

# Their layers take nothing but the states and a mask, so they can be run apart.
_PLAIN_STACKS = ("bert", "roberta", "xlm-roberta", "camembert")


class FrozenLayers:
    """The lowest layers of a transformer, with their results in the cache."""

    def __init__(self, transformer: Any, depth: int, precision: str) -> None:
        self.depth = depth
        self._layers = transformer.encoder.layer[:depth]
        weights = weights_digest(self._layers).hex()
        self._identity = content_key(weights, transformer.config.to_json_string(), precision, package_stamp())
        self._cache = Cache("frozen layers")

    @classmethod
    def of(cls, transformer: Any, precision: str) -> "FrozenLayers | None":
        """None unless a sentence gives the same states every time. A GPU is quicker without them."""
        config = transformer.config
        if config.model_type not in _PLAIN_STACKS or config.is_decoder or transformer.device.type != "cpu":
            return None
        has_dropout = config.hidden_dropout_prob or config.attention_probs_dropout_prob
        if has_dropout or _is_tuned(transformer.embeddings):
            return None
        layers = transformer.encoder.layer
        depth = next((number for number, layer in enumerate(layers) if _is_tuned(layer)), len(layers))
        return cls(transformer, depth, precision) if depth else None

    def states(self, embedded: torch.Tensor) -> torch.Tensor:
        """(pieces, width) for one sentence. It runs alone and is rounded, so the cache changes no bit."""
        key = content_key(self._identity, hashlib.sha256(embedded.float().numpy().data).hexdigest())
        entry = self._cache.get(key)
        if entry is not None:
            return torch.frombuffer(bytearray(entry), dtype=torch.float16).view(embedded.shape).float()
        states = embedded[None]
        for layer in self._layers:
            states = layer(states)
        rounded = states[0].half()
        self._cache.put(key, rounded.numpy().tobytes())
        return rounded.float()


class AboveFrozenLayers(nn.Module):
    """Stands in for the transformer in a step of training."""

    def __init__(self, transformer: Any, frozen: FrozenLayers) -> None:
        super().__init__()
        self.transformer = transformer
        self.device = transformer.device
        self._frozen = frozen

    def forward(
        self, attention_mask: torch.Tensor, output_hidden_states: bool, **pieces: torch.Tensor
    ) -> Any:
        if output_hidden_states or not torch.is_grad_enabled():
            return self.transformer(
                **pieces, attention_mask=attention_mask, output_hidden_states=output_hidden_states
            )
        embedded = self.transformer.embeddings(**pieces)
        lengths = attention_mask.sum(dim=1).tolist()
        rows = [self._frozen.states(row[:length]) for row, length in zip(embedded, lengths, strict=True)]
        states = pad_sequence(rows, batch_first=True)
        added_to_scores = attention_mask[:, None, None, :].float().log()  # Minus infinity hides the padding.
        for layer in self.transformer.encoder.layer[self._frozen.depth :]:
            states = layer(states, added_to_scores)
        return (states,)


def _is_tuned(module: nn.Module) -> bool:
    return any(weight.requires_grad for weight in module.parameters())
