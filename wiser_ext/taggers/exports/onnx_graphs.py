"""Writes a tagger's networks as ONNX graphs, with all that `OnnxTagger` needs beside them."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_packed_sequence

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import write_json
from wiser_ext.documents.encoders.word_pieces import transformer_inputs
from wiser_ext.taggers.archives.packing import vocabulary_in_use
from wiser_ext.taggers.inference.loading import ONNX_SETTINGS
from wiser_ext.taggers.inference.onnx_tagger import FEWEST_CHARACTERS, FORMAT, HEAD, open_session
from wiser_ext.taggers.networks.crf_tagger import CrfTagger
from wiser_ext.taggers.networks.embedders import CharacterEncoding, PredicateEmbedding
from wiser_ext.taggers.networks.gazetteer import Gazetteer
from wiser_ext.taggers.networks.model import Model
from wiser_ext.taggers.networks.rule_votes import RuleVotes
from wiser_ext.taggers.networks.sequence_encoders import Gru, GruSummary, Lstm, LstmSummary
from wiser_ext.taggers.networks.softmax_tagger import SoftmaxTagger
from wiser_ext.taggers.networks.transformer import TransformerEmbedder


def write_graphs(model: Model, reader_section: Any, folder: Path, with_vectors: bool = False) -> None:
    """With `with_vectors`, the tagger's graph also gives the vectors that a `Structure` reads."""
    outputs = ["scores", "vectors"] if with_vectors else ["scores"]
    inputs: dict[str, Any] = {}
    examples = {"mask": torch.arange(5) < torch.tensor([[5], [3]])}
    for number, (key, embedder) in enumerate(model.text_field_embedder.embedders.items()):
        name, example = f"input_{number}", torch.ones(2, 5, dtype=torch.long)
        if isinstance(embedder, RuleVotes):
            inputs[name], example = {"kind": "votes"}, torch.zeros(2, 5, embedder.output_dim)
        elif isinstance(embedder, TransformerEmbedder):
            inputs[name], example = (
                _write_transformer(embedder, folder, name),
                torch.zeros(2, 5, embedder.output_dim),
            )
        elif isinstance(embedder, Gazetteer):
            inputs[name] = {"kind": "gazetteer", "terms": embedder.term_tags.terms}
        elif isinstance(embedder, PredicateEmbedding):
            inputs[name] = {"kind": "predicate"}
        elif embedder.input_name is not None:
            inputs[name] = {"kind": "indexer", "key": key, "array": embedder.input_name}
            if isinstance(embedder, CharacterEncoding):
                example = torch.ones(2, 5, FEWEST_CHARACTERS, dtype=torch.long)
        else:
            raise WiserError(
                f"The embedder '{key}' reads no indexer's array, so ONNX cannot be given its input."
            )
        examples[name] = example
    axes = {name: {0: "batch", 1: "tokens"} for name in [*examples, *outputs]}
    for name, example in examples.items():
        axes[name] |= (
            {2: f"{name}_characters"} if example.ndim == 3 and not example.is_floating_point() else {}
        )
    _export(_Head(model, with_vectors), examples, outputs, axes, folder / HEAD)
    vocabulary_in_use(model).save(folder / "vocabulary")
    content = {"tags": model.tag_set.tags, "dataset_reader": reader_section, "inputs": inputs}
    write_json(folder / ONNX_SETTINGS, FORMAT.stamp() | content | _chain_scores(model), indent=None)


class _Head(nn.Module):
    """The tagger from its inputs to each tag's score, in operations that can be traced."""

    def __init__(self, model: Model, with_vectors: bool) -> None:
        super().__init__()
        self.model = model
        self._with_vectors = with_vectors

    def forward(self, mask: torch.Tensor, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        model = self.model
        hidden = torch.cat(list(map(_embedded, model.embedders, inputs)), dim=-1)
        if isinstance(model.encoder, Lstm | Gru):
            hidden = pad_packed_sequence(model.encoder._run(hidden, mask)[0], batch_first=True)[0]
        elif model.encoder is not None:
            hidden = model.encoder(hidden, mask)
        hidden = hidden if model.feedforward is None else model.feedforward(hidden)
        scores = model.tag_projection_layer(hidden) + model.entity_bias()
        return (scores, hidden) if self._with_vectors else (scores,)


def _embedded(embedder: Any, given: torch.Tensor) -> torch.Tensor:
    if isinstance(embedder, TransformerEmbedder):
        return given
    if isinstance(embedder, RuleVotes):
        return embedder.scaled(given)
    if isinstance(embedder, Gazetteer | PredicateEmbedding):
        return embedder.embedding(given)
    if isinstance(embedder, CharacterEncoding):
        words = given.flatten(0, 1)
        encoded = _summary(embedder.encoder, embedder.embedding({"tokens": words}, []), words != 0)
        return encoded.reshape(given.shape[0], given.shape[1], embedder.output_dim)
    return embedder({embedder.input_name: given}, [])


def _summary(encoder: Any, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The exporter needs a recurrent network's outputs to be used, so its last states are read from those."""
    if not isinstance(encoder, LstmSummary | GruSummary):
        return encoder(inputs, mask)
    outputs, size = (
        pad_packed_sequence(encoder._run(inputs, mask)[0], batch_first=True)[0],
        encoder.rnn.hidden_size,
    )
    last = (mask.sum(dim=1).clamp(min=1) - 1)[:, None, None].expand(-1, 1, size)
    forward = outputs[:, :, :size].gather(1, last)[:, 0]
    return torch.cat([forward, outputs[:, 0, size:]], dim=-1) if encoder.rnn.bidirectional else forward


class _Pieces(nn.Module):
    """Mixing layers and pooling pieces are both linear, so they may change places."""

    def __init__(self, embedder: TransformerEmbedder) -> None:
        super().__init__()
        self.transformer, self.mix = embedder.for_export()[0], embedder.scalar_mix
        self._marks_capitals = embedder.piece_settings()["marks_capitals"]

    def forward(self, pieces: torch.Tensor) -> torch.Tensor:
        inputs = transformer_inputs(pieces, self._marks_capitals)
        output = self.transformer(**inputs, output_hidden_states=self.mix is not None)
        if self.mix is None:
            return output[0]
        weights = self.mix.gamma * self.mix.scalar_parameters.softmax(dim=0)
        return torch.stack(output.hidden_states[1:], dim=-1) @ weights


def _write_transformer(embedder: TransformerEmbedder, folder: Path, name: str) -> dict[str, Any]:
    transformer, tokenizer = embedder.for_export()
    transformer.set_attn_implementation("eager")
    axes = {"pieces": {1: "pieces"}, "states": {1: "pieces"}}
    settings, module = embedder.piece_settings(), _Pieces(embedder)
    # Traced at the greatest length, since a model may skip for a short input what a long one needs.
    longest = len(settings["prefix"]) + settings["window"] + len(settings["suffix"])
    pieces = 5 + torch.arange(longest)[None] * 7 % (len(tokenizer) - 5)
    _export(module, {"pieces": pieces}, ["states"], axes, folder / f"{name}.onnx")
    session = open_session(folder / f"{name}.onnx")
    for length in (3, longest // 3, longest):
        with torch.no_grad():
            expected = module(pieces[:, :length]).numpy()
        if not np.allclose(session.run(None, {"pieces": pieces[:, :length].numpy()})[0], expected, atol=0.01):
            raise WiserError(
                f"In ONNX, this {transformer.config.model_type} encoder gives other vectors for {length} "
                "pieces, so it is not exported. Serve the archive, "
                "or distil it into a tagger with another encoder."
            )
    (folder / f"{name}.tokenizer.json").write_text(tokenizer.backend_tokenizer.to_str(), encoding="utf-8")
    return {"kind": "transformer"} | settings


def _export(
    module: nn.Module, examples: dict[str, torch.Tensor], outputs: list[str], axes: Any, path: Path
) -> None:
    # The tracing exporter, since torch's newer one cannot keep an LSTM's length open. Its warnings about
    # constants are answered by comparing the result with the original.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(examples.values()),
            str(path),
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )


def _chain_scores(model: Model) -> dict[str, Any]:
    size, tag_set = len(model.tag_set), model.tag_set
    if isinstance(model, CrfTagger):
        crf = model.crf
        weights = [
            one.detach().numpy() for one in (crf.start_transitions, crf.end_transitions, crf.transitions)
        ]
        forbidden = [
            one.numpy() for one in (crf.forbidden_starts, crf.forbidden_ends, crf.forbidden_transitions)
        ]
    elif isinstance(model, SoftmaxTagger):
        weights = [np.zeros(size), np.zeros(size), np.zeros((size, size))]
        allowed = (tag_set.allowed_starts, tag_set.allowed_ends, model.legal_transitions)
        forbidden = [~one & model.is_constrained for one in allowed]
    else:
        raise WiserError(
            "Only the CRF tagger, the softmax tagger and their subclasses can be exported to ONNX."
        )
    parts = zip(("start", "end", "transitions"), weights, forbidden, strict=True)
    return {
        name: np.where(is_forbidden, np.array(None), own.astype(float)).tolist()
        for name, own, is_forbidden in parts
    }
