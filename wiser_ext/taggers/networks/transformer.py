"""A transformer's vectors for words, frozen and cached or else fine-tuned."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from wiser_ext.core.config.bounds import Count, Index
from wiser_ext.core.config.earlier_formats import earlier_asset
from wiser_ext.core.errors import ConfigError, DataError, WiserError
from wiser_ext.documents.encoders import pretrained
from wiser_ext.documents.encoders.linear_layers import (
    quick_layers,
    quicken_linear_layers,
    restore_linear_layers,
)
from wiser_ext.documents.encoders.pieces import Pieces, as_written
from wiser_ext.documents.encoders.precision import Precision, configured, uses_bf16, uses_int8
from wiser_ext.documents.encoders.service import Encoder
from wiser_ext.documents.encoders.word_pieces import gives_offsets
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.taggers.networks.batch import Tensors
from wiser_ext.taggers.networks.eight_bits import round_to_eight_bits
from wiser_ext.taggers.networks.embedders import TokenEmbedder
from wiser_ext.taggers.networks.frozen_layers import AboveFrozenLayers, FrozenLayers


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


@TokenEmbedder.register("pretrained_transformer_mismatched")
class TransformerEmbedder(TokenEmbedder):
    """Text longer than `max_length` pieces is encoded in overlapping windows.

    A frozen transformer is no submodule, so that checkpoints and archives do not repeat its weights.
    """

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
        precision: Precision = "auto",
        frozen_layers: Index | None = None,
        running_text: bool = False,
        low_rank: Count | None = None,
        marks_capitals: bool = False,
    ) -> None:
        super().__init__()
        settings = (transformer_kwargs or {}) | ({"revision": revision} if revision else {})
        own = tokenizer_kwargs or {}
        given = [settings, {key: value for key, value in own.items() if value is not None}]
        earlier = earlier_asset(
            assets, "transformer-{}", model_name, train_parameters, *(given if any(given) else [])
        )
        if earlier:  # Its files are those of the revision already.
            settings, own = _without_location(settings), _without_location(own)
        self._given = {"transformer_kwargs": settings, "tokenizer_kwargs": own}
        self._encoder = Encoder(
            str(earlier or model_name),
            max_length=max_length,
            first_piece_only=sub_token_mode == "first",
            last_layer_only=last_layer_only,
            precision=precision,
            transformer_kwargs=settings,
            tokenizer_kwargs=own,
        )
        self._config, self._tokenizer = self._encoder.config_and_tokenizer
        limit = pretrained.longest_input(self._config, self._tokenizer)
        if max_length is not None and max_length > limit:
            raise ConfigError(
                f"'{model_name}' takes at most {limit} pieces. Longer text is windowed.", "max_length"
            )
        self._words = self._encoder.word_encoder
        self._sub_token_mode = sub_token_mode
        # A frozen transformer's vectors are cached by their words.
        self.reads_running_text = running_text and train_parameters
        has_segments = getattr(self._config, "type_vocab_size", 0) > 1
        if marks_capitals and not (self.reads_running_text and has_segments):
            raise ConfigError(
                "it needs running_text, and a fine-tuned model with two segments, such as BERT. Remove it.",
                "marks_capitals",
            )
        self._words.marks_capitals = marks_capitals
        self.output_dim = self._config.hidden_size + self.reads_running_text
        self.scalar_mix = None if last_layer_only else ScalarMix(self._config.num_hidden_layers)

        self._is_frozen, self._fills_cache = not train_parameters, False
        self._kept_layers: FrozenLayers | None = None
        if train_parameters:
            self.transformer_model = pretrained.untrained_transformer(self._encoder.source, self._config)
            if frozen_layers is not None:
                depth = self._config.num_hidden_layers
                # A model that is shallower than was asked for keeps the same share frozen.
                frozen_layers = frozen_layers * depth // settings.get("num_hidden_layers", depth)
                if (
                    _freeze(self.transformer_model, frozen_layers) < min(frozen_layers + 1, depth)
                    and assets is None
                ):
                    raise ConfigError(
                        f"the layers of '{model_name}' share their weights, so the lower ones cannot be "
                        "frozen alone. Set it to 0, or remove it.",
                        "frozen_layers",
                    )
            quicken_linear_layers(self.transformer_model, low_rank)
        else:
            self.register_buffer("frozen_digest", torch.zeros(32, dtype=torch.uint8))
            self.register_load_state_dict_post_hook(_check_frozen_weights)

    @property
    def takes_first_piece(self) -> bool:
        return self._encoder.first_piece_only

    def prefer_first_piece(self) -> None:
        self._encoder.first_piece_only = self._words.first_piece_only = self._sub_token_mode != "avg"

    def give_up_int8(self) -> None:
        if configured(self._encoder.precision) == "int8":
            self._encoder.precision = "fp32"

    def piece_settings(self) -> dict[str, Any]:
        """What an export needs, beside the tokenizer's file, to cut text as this embedder does."""
        if not gives_offsets(self._tokenizer):
            raise WiserError(
                f"The encoder's tokenizer, {type(self._tokenizer).__name__}, exists only as Python "
                "code, which an ONNX export cannot hold. Serve the archive, or export a distilled student."
            )
        return self._words.settings() | {"running_text": self.reads_running_text}

    def transformer_and_tokenizer(self) -> tuple[Any, Any]:
        return self._encoder.model if self._is_frozen else self.transformer_model, self._tokenizer

    def for_export(self) -> tuple[Any, Any]:
        """The same as transformers itself would build them, so that it cannot be trained further."""
        transformer, tokenizer = self.transformer_and_tokenizer()
        restore_linear_layers(transformer)
        return transformer, tokenizer

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        pieces = [] if self._is_frozen else self._pieces(examples)
        layers = self._frozen_layers(examples) if self._is_frozen else self._tuned_layers(pieces)
        vectors = layers[:, 0] if self.scalar_mix is None else self.scalar_mix(layers)
        if self.reads_running_text:
            shared = torch.from_numpy(np.concatenate([one.shared() for one in pieces]))
            vectors = torch.cat([vectors, shared.to(vectors)], dim=1)
        return pad_sequence(list(vectors.split(list(map(len, examples)))), batch_first=True)

    def train(self, mode: bool = True) -> "TransformerEmbedder":
        if mode:
            for layer in quick_layers(self):
                layer.start_epoch()
        return super().train(mode)

    def prepare_for_training(self) -> None:
        if self._is_frozen:
            self._fills_cache = True
            self.frozen_digest.copy_(torch.tensor(list(self._digest)))
        else:
            transformer = self.transformer_model
            transformer.load_state_dict(transformer.state_dict() | self._encoder.load().state_dict())
            for weight in transformer.parameters():
                if not weight.requires_grad:  # What is tuned then learns with them as they are stored.
                    round_to_eight_bits(weight)

    def precompute(self, examples: Sequence[Example]) -> None:
        if self._is_frozen:
            self._encoder.precompute([example.tokens for example in examples], self.frozen_digest.device)

    def expect_examples(self, repeatedly: bool) -> None:
        self._kept_layers = None
        if repeatedly and not self._is_frozen:
            precision = self._encoder.precision
            numbers = f"bf16: {uses_bf16(precision, 'cpu')}, int8: {uses_int8(precision, 'cpu')}"
            self._kept_layers = FrozenLayers.of(self.transformer_model, numbers)

    def input_lengths(self, examples: Sequence[Example]) -> list[int]:
        return [len(pieces.ids) for pieces in self._pieces(examples)] if examples else []

    def archived(self, folder: Path) -> dict[str, Any]:
        settings: dict[str, Any] = {name: _without_location(given) for name, given in self._given.items()}
        if self._is_frozen and not Path(self._encoder.source).is_dir():  # The hub has all of it.
            if subfolder := self._given["transformer_kwargs"].get("subfolder"):
                settings["transformer_kwargs"]["subfolder"] = subfolder
            return settings | {"revision": self._encoder.commit}
        with pretrained.quiet_transformers(self._encoder.source):
            self._tokenizer.init_kwargs = _without_location(self._tokenizer.init_kwargs)
            self._tokenizer.save_pretrained(folder)
            (self._encoder.model if self._is_frozen else self._config).save_pretrained(folder)
        return settings | {"model_name": folder, "revision": None}

    @cached_property
    def _digest(self) -> bytes:
        return pretrained.weights_digest(self._encoder.model)

    def _pieces(self, examples: Sequence[Example]) -> list[Pieces]:
        if self.reads_running_text:
            return self._words.split_running([as_written(one.tokens, one.unspaced) for one in examples])
        return self._words.split([example.tokens for example in examples])

    def _frozen_layers(self, examples: Sequence[Example]) -> torch.Tensor:
        device, sentences = self.frozen_digest.device, [example.tokens for example in examples]
        vectors = np.concatenate(self._encoder.encode(sentences, device, self._fills_cache))
        return torch.from_numpy(vectors).to(device).float()

    def _tuned_layers(self, sentences: list[Pieces]) -> torch.Tensor:
        transformer = self.transformer_model
        if self.training and self._kept_layers is not None:
            transformer = AboveFrozenLayers(transformer, self._kept_layers)
        return torch.cat(self._words.encode(transformer, sentences, self._encoder.precision))


def _without_location(settings: dict[str, Any]) -> dict[str, Any]:
    """Where the files were is of no use in an archive, and may tell a token or a path."""
    return {key: value for key, value in settings.items() if key not in pretrained.location_of(settings)}


def _freeze(transformer: Any, layers: int) -> int:
    """The embeddings, and so many of the lowest layers. Gives how many layers have their own weights."""
    numbers = set()
    for name, parameter in transformer.named_parameters():
        if number := re.search(r"\.(\d+)\.", f".{name}"):
            numbers.add(int(number[1]))
        if int(number[1]) < layers if number else "embed" in name or name.startswith(("wte", "wpe")):
            parameter.requires_grad_(False)
    return len(numbers)


def _check_frozen_weights(embedder: TransformerEmbedder, _: object) -> None:
    if bytes(embedder.frozen_digest.tolist()) != embedder._digest:
        raise DataError(
            f"The weights of '{embedder._encoder.source}' are not those that this tagger was trained with. "
            "Name the right ones with --overrides, as the embedder's 'model_name' or 'revision'."
        )
