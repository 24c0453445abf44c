"""What all taggers share: embed, encode, score each tag, and keep count of the results."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import FiniteFloat
from torch import nn

from wiser_ext.core.config.bounds import BelowOne
from wiser_ext.core.config.recipe import Recipe, realize
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import LABELS, Vocabulary
from wiser_ext.sequences.chain import Chain, Ints
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag
from wiser_ext.sequences.tag_set import Scheme, TagSet
from wiser_ext.taggers.networks.batch import Batch
from wiser_ext.taggers.networks.batched_chain import BatchedChain
from wiser_ext.taggers.networks.embedders import TextFieldEmbedder, TokenEmbedder
from wiser_ext.taggers.networks.initializers import Initializer
from wiser_ext.taggers.networks.metrics import TaggingMetrics
from wiser_ext.taggers.networks.regularizers import Regularizer
from wiser_ext.taggers.networks.rule_votes import RuleVotes
from wiser_ext.taggers.networks.sequence_encoders import FeedForward, QuickDropout, Seq2SeqEncoder

_LEAD_OF_OUTSIDE = 5.0
# A step moves a score by as much as the layer is wide, so a narrow one would never make up that lead.
_LEAST_WIDTH_FOR_A_LEAD = 384


@dataclass(frozen=True, eq=False)
class Prediction:
    """One example's tags, as indices into the model's tag set, and the distribution they came from."""

    path: Ints
    spans: list[Span]
    batch: "_Probabilities"
    row: int

    @property
    def vectors(self) -> np.ndarray:
        """(T, width) what the tags were scored from."""
        return self.batch.vectors[self.row, : len(self.path)].float().cpu().numpy()

    @property
    def posterior(self) -> Posterior:
        return self.batch.posteriors[self.row]

    @property
    def confidences(self) -> list[float]:
        return self.batch.confidences[self.row]


@dataclass(frozen=True, eq=False)
class _Probabilities:
    """Training and scoring need none, so they are computed when they are first asked for."""

    chain: Chain | BatchedChain
    decoded: Decoded
    vectors: torch.Tensor

    @cached_property
    def posteriors(self) -> list[Posterior]:
        return self.decoded.posteriors(self.chain)

    @cached_property
    def confidences(self) -> list[list[float]]:
        return self.decoded.confidences(self.chain)


class Output(NamedTuple):
    loss: torch.Tensor | None  # None unless every example has a target.
    predictions: list[Prediction]


class Model(nn.Module, Registrable):
    """A tagger. A subclass implements `loss` and `chain` on (B, T, K) logits.

    Args:
        vocab: The words and tags. A config leaves it out.
        text_field_embedder: Gives each token a vector.
        encoder: Runs over those vectors, as an LSTM does.
        feedforward: Layers between the encoder and the tags' scores.
        label_encoding: The tag scheme: IO, BIO or BILUO.
        dropout: After the embedder and after the encoder.
        regularizer: Penalties on parameters, by their names.
        verbose_metrics: Also score each type.
        calculate_span_f1: AllenNLP's key. Spans are always scored.
        entity_bias: Added to every entity tag's score in tagging, to trade precision for recall.
        initializer: Trained weights to start from.
        targets: Train on the label model's whole posterior, or on its most probable spans alone.
        auto_scale: What `wiser train` may raise to suit the amount of gold and the device.

    Examples:
        >>> load_tagger("runs/demo").model.tag_set.entity_types
        ['Condition', 'Drug']
    """

    def __init__(
        self,
        vocab: Vocabulary,
        text_field_embedder: TextFieldEmbedder,
        encoder: Seq2SeqEncoder | Recipe[Seq2SeqEncoder] | None = None,
        feedforward: FeedForward | Recipe[FeedForward] | None = None,
        label_encoding: Scheme | None = "BIO",
        dropout: BelowOne | None = None,
        regularizer: Regularizer | None = None,
        verbose_metrics: bool = False,
        calculate_span_f1: bool | None = True,
        entity_bias: FiniteFloat = 0.0,
        initializer: Initializer | None = None,
        targets: Literal["posterior", "best_path"] = "posterior",
        auto_scale: list[Literal["steps", "depth"]] | None = None,
    ) -> None:
        super().__init__()
        self.vocab = vocab
        # Sorted, so that the order in which a trainer happened to count the tags does not matter.
        entity_types = sorted({split_tag(tag)[1] for tag in vocab.entries(LABELS)} - {OUTSIDE})
        self.tag_set = TagSet(entity_types, label_encoding or "BIO")
        self.legal_transitions = self.tag_set.allowed_transitions.copy()
        self.text_field_embedder = text_field_embedder
        self.encoder = _stack("encoder", encoder, text_field_embedder.output_dim, vocab)
        width = (text_field_embedder if self.encoder is None else self.encoder).output_dim
        self.feedforward = _stack("feedforward", feedforward, width, vocab)
        width = width if self.feedforward is None else self.feedforward.output_dim
        self.tag_projection_layer = nn.Linear(width, len(self.tag_set))
        if self.scores_votes_directly:  # Rules that seldom vote would otherwise keep a random say.
            nn.init.zeros_(self.tag_projection_layer.weight)
        self.dropout = (nn.Dropout if self.encoder is None else QuickDropout)(dropout or 0.0)
        self.initializer, self._regularizer = initializer, regularizer
        self._entity_bias, self._uses_posterior = entity_bias, targets == "posterior"
        self._verbose_metrics = verbose_metrics
        self._metrics = self.new_metrics()  # Of the batches that `forward` has seen.

    def loss(
        self, logits: torch.Tensor, mask: torch.Tensor, unary: torch.Tensor, pairwise: torch.Tensor
    ) -> torch.Tensor:
        """The batch's loss against (B, T, K) unary and (B, T - 1, K, K) pairwise target marginals."""
        raise NotImplementedError

    def chain(self, logits: torch.Tensor, mask: torch.Tensor) -> Chain | BatchedChain:
        """The model's distribution over the tag sequences of the batch, without padding."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return self.tag_projection_layer.weight.device

    @property
    def embedders(self) -> list[TokenEmbedder]:
        return list(self.text_field_embedder.embedders.values())

    @property
    def reads_votes(self) -> bool:
        return any(isinstance(embedder, RuleVotes) for embedder in self.embedders)

    @property
    def scores_votes_directly(self) -> bool:
        return self.reads_votes and self.encoder is None and self.feedforward is None

    def start_from_outside(self) -> None:
        """It then tags all as O, which would otherwise take the first of its few steps to learn."""
        layer = self.tag_projection_layer
        nn.init.zeros_(layer.weight)
        if layer.in_features >= _LEAST_WIDTH_FOR_A_LEAD:
            layer.bias.data[0] += _LEAD_OF_OUTSIDE

    def start_corrections(self) -> None:
        self._entity_bias = 0.0  # It makes up for what rules miss, and corrections miss nothing.
        for embedder in self.embedders:
            embedder.start_corrections()

    def prepare_for_training(self) -> None:
        for embedder in self.embedders:
            embedder.prepare_for_training()

    def vectors(self, batch: Batch, mask: torch.Tensor) -> torch.Tensor:
        """(B, T, width) what each tag's score is read from. It changes nothing, so threads may share it."""
        hidden = self.dropout(self.text_field_embedder(batch, self.device))
        if self.encoder is not None:
            hidden = self.dropout(self.encoder(hidden, mask))
        return hidden if self.feedforward is None else self.feedforward(hidden)

    def forward(self, batch: Batch) -> Output:
        """The loss and the predictions, which also count in `get_metrics` unless the batch has its own."""
        mask = batch.mask(self.device)
        vectors = self.vectors(batch, mask)
        logits = self.tag_projection_layer(vectors).float()
        chain = self.chain(logits.detach() + self.entity_bias(), mask)
        predictions = self._predictions(chain, vectors.detach())
        for example, prediction in zip(batch.examples, predictions, strict=True):
            (batch.metrics or self._metrics).add(example, prediction.path, prediction.spans)
        if not all(example.has_target for example in batch.examples):
            return Output(None, predictions)
        # A subclass's own loss may look at each token's pairs. Ours need only their sums.
        owner = next(cls for cls in type(self).__mro__ if "loss" in vars(cls))
        sums_pairs = vars(owner).get("_takes_summed_pairs", False)
        completed = self._completed(batch, logits.detach(), mask)
        targets = batch.targets(self.tag_set, self.device, self._uses_posterior, sums_pairs, completed)
        return Output(self.loss(logits, mask, *targets), predictions)

    def _completed(self, batch: Batch, logits: torch.Tensor, mask: torch.Tensor) -> Iterator[Example]:
        """Gives each partly answered example the model's own posterior over the paths that are left.

        Against that target, the loss has the gradient of the log of the summed probability of those paths.
        They come one at a time, since with many types each posterior is large.
        """
        for row, example in enumerate(batch.examples):
            length = len(example)
            if example.verdict is None or example.verdict.covers(0, length, self.tag_set.entity_types):
                yield example
                continue
            allowed = torch.from_numpy(example.verdict.allowed_tags(self.tag_set, length)).to(self.device)
            scores = logits[row, :length].masked_fill(~allowed, -torch.inf)
            _, unary, pairwise = self.chain(scores[None], mask[row : row + 1, :length]).marginals()
            posterior = Posterior(self.tag_set.tags, unary, pairwise[1:])
            yield dataclasses.replace(example, spans=None, posterior=posterior)

    def entity_bias(self) -> torch.Tensor:
        """(K,) rules miss entities, and teach a tagger to. It is for tagging, and no part of the loss."""
        return self._entity_bias * (torch.arange(len(self.tag_set), device=self.device) > 0)

    def regularization_penalty(self) -> torch.Tensor | None:
        return None if self._regularizer is None else self._regularizer(self.named_parameters())

    def new_metrics(self, strict: bool = False, per_type: bool = False) -> TaggingMetrics:
        return TaggingMetrics(self.tag_set, self.legal_transitions, self._verbose_metrics or per_type, strict)

    def pool_metrics(self, gather: Callable[[Any], list[Any]]) -> None:
        self._metrics.pool(gather)

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        """Scores over the examples that were seen since the last reset."""
        values = self._metrics.values()
        if reset:
            self._metrics.reset()
        return values

    def _predictions(self, chain: Chain | BatchedChain, vectors: torch.Tensor) -> list[Prediction]:
        paths, bounds = chain.viterbi(), chain.offsets.tolist()
        decoded = Decoded(self.tag_set, paths, chain.offsets)
        probabilities = _Probabilities(chain, decoded, vectors)
        return [
            Prediction(paths[bounds[row] : bounds[row + 1]], spans, probabilities, row)
            for row, spans in enumerate(decoded.spans())
        ]


def _stack(key: str, layer: Any, width: int, vocab: Vocabulary) -> Any:
    """Builds a layer to follow one of this width."""
    built = realize(layer, input_size=width, input_dim=width, vocab=vocab)
    if built is not None and getattr(built, "input_dim", width) != width:
        raise ConfigError(
            f"its input size is {built.input_dim}, but the layer before it gives {width}. "
            f"Set it to {width}, or leave it out.",
            key,
        )
    return built
