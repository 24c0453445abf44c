"""A transformer's vectors for words, frozen and cached or else fine-tuned."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from wiser_ext.config.bounds import Count
from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.progress import with_progress
from wiser_ext.data.examples import Example
from wiser_ext.encoders import pretrained
from wiser_ext.encoders.word_pieces import Pieces, WordEncoder
from wiser_ext.models.batch import Tensors
from wiser_ext.models.embedders import TokenEmbedder

logger = logging.getLogger(__name__)

_PIECES_PER_GROUP = 1024
_HALF_MAX = torch.finfo(torch.float16).max


class ScalarMix(nn.Module):
    """A learned, scaled average of layers."""

    def __init__(self, num_layers: int) -> None:
        super().__init__()
        self.scalar_parameters = nn.Parameter(torch.zeros(num_layers))
        self.gamma = nn.Parameter(torch.ones(()))

    def forward(self, layers: torch.Tensor) -> torch.Tensor:
        """(words, layers, width) to (words, width)."""
        weights = self.gamma * self.scalar_parameters.softmax(dim=0)
        return torch.bmm(weights.expand(len(layers), 1, -1), layers).squeeze(1)


class _FrozenTransformer:
    """Not a module, so that checkpoints and archives do not repeat weights that never change."""

    def __init__(
        self,
        source: str,
        load: Callable[[], Any],
        settings: object,
        encoder: WordEncoder,
        shape: tuple[int, int],
    ) -> None:
        self._load, self._settings = load, settings
        self._source = source
        self._encoder = encoder
        self._shape = shape
        self._cache = Cache("transformer")
        self.fills_cache = False

    @cached_property
    def model(self) -> Any:
        return self._load().eval()

    @cached_property
    def digest(self) -> bytes:
        return pretrained.weights_digest(self.model)

    def encode(self, sentences: Sequence[Pieces], device: torch.device) -> list[torch.Tensor]:
        stored = [self._cache.get(self._key(pieces)) for pieces in sentences]
        missing = [pieces for pieces, entry in zip(sentences, stored, strict=True) if entry is None]
        computed = iter(self._compute(missing, device) if missing else [])
        return [
            next(computed)
            if entry is None
            else torch.tensor(np.frombuffer(entry, np.float16)).view(-1, *self._shape)
            for entry in stored
        ]

    def precompute(self, sentences: list[Pieces], device: torch.device) -> None:
        # The last bits of a result depend on its batch. Groups are therefore chosen without regard to the
        # cache, so that a run that was killed here fills it with the same bits as an unbroken one.
        groups: list[list[Pieces]] = [[]]
        for pieces in sorted(
            {self._key(p): p for p in sentences}.values(), key=lambda pieces: len(pieces.ids)
        ):
            if groups[-1] and (len(groups[-1]) + 1) * len(pieces.ids) > _PIECES_PER_GROUP:
                groups.append([])
            groups[-1].append(pieces)
        unfinished = [
            group for group in groups if any(self._key(pieces) not in self._cache for pieces in group)
        ]
        if unfinished:
            logger.info("Encoding %d sequences with %s, once.", sum(map(len, unfinished)), self._source)
        for group in with_progress(unfinished, "Encoding"):
            self._compute(group, device)

    def _compute(self, sentences: Sequence[Pieces], device: torch.device) -> list[torch.Tensor]:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            states = self._encoder.encode(self.model.to(device), sentences)
        # Always rounded as the cache rounds, so that a hit and a miss agree.
        rounded = [state.clamp(-_HALF_MAX, _HALF_MAX).half().cpu() for state in states]
        for pieces, state in zip(sentences, rounded, strict=True):
            if self.fills_cache:
                self._cache.put(self._key(pieces), state.numpy().tobytes())
        return rounded

    def _key(self, pieces: Pieces) -> str:
        return content_key(self.digest.hex(), self._settings, self._encoder.settings, pieces)


@TokenEmbedder.register("pretrained_transformer_mismatched")
class TransformerEmbedder(TokenEmbedder):
    """Text longer than `max_length` pieces is encoded in overlapping windows."""

    frozen_digest: torch.Tensor

    def __init__(
        self,
        model_name: str,
        max_length: Count | None = None,
        train_parameters: bool = True,
        last_layer_only: bool = True,
        sub_token_mode: Literal["avg", "first"] | None = None,
        assets: Path | None = None,
        tokenizer_kwargs: dict[str, Any] | None = None,
        transformer_kwargs: dict[str, Any] | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        settings = (transformer_kwargs or {}) | ({"revision": revision} if revision else {})
        own = tokenizer_kwargs or {}
        given = [settings, {key: value for key, value in own.items() if value is not None}]
        self._asset_name = (
            f"transformer-{content_key(model_name, train_parameters, *(given if any(given) else []))[:12]}"
        )
        is_archived = assets is not None and (assets / self._asset_name).is_dir()
        self._source = str(assets / self._asset_name if assets and is_archived else expand_path(model_name))
        if is_archived:  # Its files are those of the revision already.
            settings, own = (
                {k: v for k, v in s.items() if k not in pretrained.location_of(s)} for s in (settings, own)
            )
        self._config, self._tokenizer = pretrained.load_config_and_tokenizer(self._source, settings, own)
        self._load = partial(
            pretrained.pretrained_transformer, self._source, self._config, pretrained.location_of(settings)
        )
        limit = pretrained.longest_input(self._config, self._tokenizer)
        if max_length is not None and max_length > limit:
            raise ConfigError(
                f"'{model_name}' takes at most {limit} pieces. Longer text is windowed.", "max_length"
            )
        self._encoder = WordEncoder(
            self._tokenizer,
            max_length or min(limit, pretrained.DEFAULT_MAX_LENGTH),
            sub_token_mode == "first",
            last_layer_only,
        )
        self._sub_token_mode = sub_token_mode
        self.output_dim = self._config.hidden_size
        num_layers = 1 if last_layer_only else self._config.num_hidden_layers
        self.scalar_mix = None if last_layer_only else ScalarMix(num_layers)

        self._frozen: _FrozenTransformer | None = None
        if train_parameters:
            self.transformer_model = pretrained.untrained_transformer(self._source, self._config)
        else:
            self._frozen = _FrozenTransformer(
                self._source, self._load, settings, self._encoder, (num_layers, self.output_dim)
            )
            self.register_buffer("frozen_digest", torch.zeros(32, dtype=torch.uint8))
            self.register_load_state_dict_post_hook(_warn_if_weights_differ)

    @property
    def takes_first_piece(self) -> bool:
        return self._encoder.first_piece_only

    def prefer_first_piece(self) -> None:
        self._encoder.first_piece_only = self._sub_token_mode != "avg"

    def transformer_and_tokenizer(self) -> tuple[Any, Any]:
        return self.transformer_model if self._frozen is None else self._frozen.model, self._tokenizer

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        sentences = self._encoder.split([example.tokens for example in examples])
        if self._frozen is None:
            layers = torch.cat(self._encoder.encode(self.transformer_model, sentences))
        else:
            device = self.frozen_digest.device
            layers = torch.cat(self._frozen.encode(sentences, device)).to(device).float()
        vectors = layers[:, 0] if self.scalar_mix is None else self.scalar_mix(layers)
        return pad_sequence(list(vectors.split([len(example) for example in examples])), batch_first=True)

    def prepare_for_training(self) -> None:
        if self._frozen is None:
            self.transformer_model.load_state_dict(self._load().state_dict())
        else:
            self._frozen.fills_cache = True
            self.frozen_digest.copy_(torch.tensor(list(self._frozen.digest)))

    def precompute(self, examples: Sequence[Example]) -> None:
        if self._frozen is not None and examples:
            sentences = self._encoder.split([example.tokens for example in examples])
            self._frozen.precompute(sentences, self.frozen_digest.device)

    def input_lengths(self, examples: Sequence[Example]) -> list[int]:
        sentences = self._encoder.split([example.tokens for example in examples]) if examples else []
        return [len(pieces.ids) for pieces in sentences]

    def save_assets(self, folder: Path) -> None:
        if self._frozen is not None and not Path(self._source).is_dir():
            return  # The hub has all of it.
        with pretrained.quiet_transformers(self._source):
            self._tokenizer.save_pretrained(folder / self._asset_name)
            (self._config if self._frozen is None else self._frozen.model).save_pretrained(
                folder / self._asset_name
            )


def _warn_if_weights_differ(embedder: TransformerEmbedder, _: object) -> None:
    """This also loads the frozen weights while an unpacked archive is still there."""
    if embedder._frozen is not None and bytes(embedder.frozen_digest.tolist()) != embedder._frozen.digest:
        logger.warning(
            "The weights of '%s' are not those that this tagger was trained with, so its tags may be poor.",
            embedder._source,
        )
