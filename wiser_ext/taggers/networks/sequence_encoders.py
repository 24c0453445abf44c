"""Encoders of a sentence's tokens, and of a token's characters. Padding never affects their output."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from wiser_ext.core.config.bounds import BelowOne, Count
from wiser_ext.core.config.registry import Configurable, Registrable
from wiser_ext.core.errors import ConfigError

Activation = Literal["relu", "gelu", "tanh", "sigmoid", "linear"]
_ACTIVATIONS = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "linear": nn.Identity,
}


class QuickDropout(nn.Dropout):
    """On a CPU torch draws uniform numbers four times as fast as Bernoulli ones."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not (self.training and self.p and inputs.device.type == "cpu"):
            return super().forward(inputs)
        return inputs * torch.rand_like(inputs).ge_(self.p).div_(1 - self.p)


class _Encoder(nn.Module):
    """`forward` takes (B, T, input_dim) vectors and a (B, T) mask."""

    input_dim: int
    output_dim: int


class Seq2SeqEncoder(_Encoder, Registrable):
    """Encodes each token in its context. `forward` takes (B, T, input_dim) vectors and a (B, T) mask.

    Returns (B, T, output_dim). A constructor that takes `input_size` or `input_dim` is given it.

    Examples:
        >>> import torch
        >>> encoder = Seq2SeqEncoder.by_name("lstm")(input_size=3, hidden_size=8)
        >>> tuple(encoder(torch.zeros(2, 5, 3), torch.ones(2, 5, dtype=torch.bool)).shape)
        (2, 5, 8)
    """


class Seq2VecEncoder(_Encoder, Registrable):
    """Encodes a sequence, such as the characters of a word, as one vector. `forward` takes (B, T, input_dim)
    vectors and a (B, T) mask.

    Returns (B, output_dim).

    Examples:
        >>> import torch
        >>> encoder = Seq2VecEncoder.by_name("cnn")(embedding_dim=3, num_filters=2)
        >>> tuple(encoder(torch.zeros(2, 5, 3), torch.ones(2, 5, dtype=torch.bool)).shape)
        (2, 8)
    """


@Seq2SeqEncoder.register("pass_through")
class PassThrough(Seq2SeqEncoder):
    def __init__(self, input_dim: Count) -> None:
        super().__init__()
        self.input_dim = self.output_dim = input_dim

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return inputs


class _Recurrent(_Encoder):
    _network: ClassVar[Any]

    def __init__(
        self,
        input_size: Count,
        hidden_size: Count,
        num_layers: Count = 1,
        bias: bool = True,
        dropout: BelowOne = 0.0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__()
        self.input_dim = input_size
        self.output_dim = hidden_size * (2 if bidirectional else 1)
        between_layers = dropout if num_layers > 1 else 0.0
        self.rnn = self._network(
            input_size,
            hidden_size,
            num_layers,
            bias,
            batch_first=True,
            dropout=between_layers,
            bidirectional=bidirectional,
        )

    def _run(self, inputs: torch.Tensor, mask: torch.Tensor) -> tuple[Any, Any]:
        lengths = mask.sum(dim=1).clamp(min=1).cpu()
        return self.rnn(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))


class _RecurrentSeq2Seq(_Recurrent, Seq2SeqEncoder):
    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        if inputs.device.type == "cpu" and isinstance(self.rnn, nn.LSTM):
            return _padded_lstm(self.rnn, inputs, mask)
        packed, _ = self._run(inputs, mask)
        return pad_packed_sequence(packed, batch_first=True, total_length=mask.shape[1])[0]


def _padded_lstm(lstm: nn.LSTM, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """What the LSTM gives for a packed batch, which on a CPU would miss torch's fused kernel.

    The backward direction runs forward over each sequence turned round, so padding always comes last.
    """
    size, length = mask.shape
    steps = torch.arange(length)[:, None]
    turned_steps = torch.where(mask.T, mask.sum(dim=1) - 1 - steps, steps)
    turned_rows = (turned_steps * size + torch.arange(size)).flatten()

    def turn(vectors: torch.Tensor) -> torch.Tensor:
        return vectors.flatten(0, 1).index_select(0, turned_rows).view(length, size, -1)

    def run(vectors: torch.Tensor, weights: Any) -> torch.Tensor:
        state = vectors.new_zeros(1, size, lstm.hidden_size)
        return torch.lstm(vectors, (state, state), weights, lstm.bias, 1, 0.0, lstm.training, False, False)[0]

    hidden, weights = torch.where(mask.T[..., None], inputs.transpose(0, 1), 0), iter(lstm.all_weights)
    dropout = QuickDropout(lstm.dropout).train(lstm.training)
    for layer in range(lstm.num_layers):
        below = (dropout(hidden) if layer else hidden).contiguous()
        hidden = run(below, next(weights))
        if lstm.bidirectional:
            hidden = torch.cat([hidden, turn(run(turn(below), next(weights)))], dim=-1)
    return hidden.transpose(0, 1).masked_fill(~mask[..., None], 0)


class _RecurrentSeq2Vec(_Recurrent, Seq2VecEncoder):
    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        state = self._run(inputs, mask)[1]
        hidden = state[0] if isinstance(state, tuple) else state  # (layers x directions, B, hidden_size)
        return torch.cat(list(hidden[-2 if self.rnn.bidirectional else -1 :]), dim=-1)


@Seq2SeqEncoder.register("lstm")
class Lstm(_RecurrentSeq2Seq):
    _network = nn.LSTM


@Seq2SeqEncoder.register("gru")
class Gru(_RecurrentSeq2Seq):
    _network = nn.GRU


@Seq2VecEncoder.register("lstm")
class LstmSummary(_RecurrentSeq2Vec):
    _network = nn.LSTM


@Seq2VecEncoder.register("gru")
class GruSummary(_RecurrentSeq2Vec):
    _network = nn.GRU


@Seq2VecEncoder.register("cnn")
class Cnn(Seq2VecEncoder):
    """Convolutions of each width, pooled by their maximum."""

    def __init__(
        self,
        embedding_dim: Count,
        num_filters: Count,
        ngram_filter_sizes: Sequence[Count] = (2, 3, 4, 5),
        conv_layer_activation: Activation = "relu",
        output_dim: Count | None = None,
    ) -> None:
        super().__init__()
        if not ngram_filter_sizes:
            raise ConfigError("give at least one width, as in [3].", "ngram_filter_sizes")
        pooled_dim = num_filters * len(ngram_filter_sizes)
        self.input_dim, self.output_dim = embedding_dim, output_dim or pooled_dim
        self.widths = list(ngram_filter_sizes)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(embedding_dim, num_filters, width) for width in self.widths
        )
        self.activation = _ACTIVATIONS[conv_layer_activation]()
        self.projection = nn.Linear(pooled_dim, output_dim) if output_dim else nn.Identity()

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        shortfall = max(max(self.widths) - inputs.shape[1], 0)
        channels = nn.functional.pad(inputs.masked_fill(~mask[..., None], 0).transpose(1, 2), (0, shortfall))
        lengths = mask.sum(dim=1, keepdim=True)
        pooled = []
        for width, convolution in zip(self.widths, self.convolutions, strict=True):
            features = convolution(channels)  # (B, filters, windows)
            # A sequence shorter than the filter keeps its first window.
            overhangs = torch.arange(features.shape[2], device=mask.device) > (lengths - width).clamp(min=0)
            pooled.append(features.masked_fill(overhangs[:, None], -torch.inf).max(dim=2).values)
        return self.projection(self.activation(torch.cat(pooled, dim=-1)))


class FeedForward(nn.Sequential, Configurable):
    """Each of `hidden_dims`, `activations` and `dropout` is one value for all layers, or a list."""

    def __init__(
        self,
        input_dim: Count,
        num_layers: Count,
        hidden_dims: Count | list[Count],
        activations: Activation | list[Activation],
        dropout: BelowOne | list[BelowOne] = 0.0,
    ) -> None:
        settings: dict[str, Any] = {
            "hidden_dims": hidden_dims,
            "activations": activations,
            "dropout": dropout,
        }
        for key, value in settings.items():
            settings[key] = value if isinstance(value, list) else [value] * num_layers
            if len(settings[key]) != num_layers:
                raise ConfigError(f"give one value, or one for each of the {num_layers} layers.", key)
        layers, width = [], input_dim
        for hidden_dim, activation, rate in zip(*settings.values(), strict=True):
            layers += [nn.Linear(width, hidden_dim), _ACTIVATIONS[activation](), nn.Dropout(rate)]
            width = hidden_dim
        super().__init__(*layers)
        self.input_dim, self.output_dim = input_dim, width
