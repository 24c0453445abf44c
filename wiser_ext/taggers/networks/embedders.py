"""Vectors for tokens: a table of words, an encoder of characters, and their concatenation."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from wiser_ext.core.config.bounds import BelowOne, Count
from wiser_ext.core.config.recipe import Recipe, realize
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.text_files import TextFile
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.taggers.networks.batch import Batch, Tensors
from wiser_ext.taggers.networks.sequence_encoders import Seq2VecEncoder

logger = logging.getLogger(__name__)


class TokenEmbedder(nn.Module, Registrable):
    """Gives each token a vector. `forward` takes the tensors of the indexer with the same key, and returns
    (B, T, output_dim).

    Examples:
        >>> [embedder.output_dim > 0 for embedder in load_tagger("runs/demo").model.embedders]
        [True, True]
    """

    default_type = "embedding"
    output_dim: int
    # The tensor that `forward` needs from its indexer, if any.
    input_name: str | None = None

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        raise NotImplementedError

    def prepare_for_training(self) -> None:
        """Loads pretrained weights. A model that is read from an archive has its own, and skips this."""

    def start_corrections(self) -> None:
        """Training turns from the rules' posterior to corrected sentences."""

    def expect_examples(self, repeatedly: bool) -> None:
        """Says whether the coming epochs go through their examples at least twice."""

    def precompute(self, examples: Sequence[Example]) -> None:
        """Does once what would be the same in every epoch."""

    def input_lengths(self, examples: Sequence[Example]) -> list[int]:
        """What each example costs. Prediction puts like ones together, so that little is padded."""
        return list(map(len, examples))

    def save_assets(self, folder: Path) -> None:
        """Writes what an archive needs beside the weights. The constructor gets the folder as `assets`."""

    def archived(self, folder: Path) -> dict[str, Any]:
        """The settings that differ in an archive. A `Path` among them is one that this writes in `folder`."""
        return {}


@TokenEmbedder.register("embedding")
class Embedding(TokenEmbedder):
    """`pretrained_file` is GloVe's or word2vec's text format, gzipped or not."""

    input_name = "tokens"

    def __init__(
        self,
        vocab: Vocabulary,
        embedding_dim: Count,
        pretrained_file: str | None = None,
        trainable: bool = True,
        projection_dim: Count | None = None,
        vocab_namespace: str = "tokens",
        assets: Path | None = None,
    ) -> None:
        super().__init__()
        if pretrained_file is not None and assets is None and not expand_path(pretrained_file).is_file():
            raise ConfigError(
                f"{pretrained_file} is not a file. Download the vectors first.", "pretrained_file"
            )
        self._words = vocab.entries(vocab_namespace)
        self._pretrained_file = pretrained_file
        self.namespace = vocab_namespace
        self.weight = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(len(self._words), embedding_dim)), trainable
        )
        self.projection = nn.Linear(embedding_dim, projection_dim) if projection_dim else nn.Identity()
        self.output_dim = projection_dim or embedding_dim

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        return self.projection(nn.functional.embedding(indexed["tokens"], self.weight))

    @torch.no_grad()
    def prepare_for_training(self) -> None:
        if self._pretrained_file is None:
            return
        vectors = _read_vectors(expand_path(self._pretrained_file), set(self._words), self.weight.shape[1])
        logger.info(
            "%s has vectors for %d of %d words.", self._pretrained_file, len(vectors), len(self._words)
        )
        if vectors:
            known = torch.tensor(list(vectors.values()))
            self.weight.normal_(float(known.mean()), float(known.std(correction=0)))
            rows = {word: row for row, word in enumerate(self._words)}
            self.weight[[rows[word] for word in vectors]] = known.to(self.weight.device)


def _read_vectors(path: Path, words: set[str], size: int) -> dict[str, list[float]]:
    vectors = {}
    for number, line in TextFile(path).lines():
        word, _, rest = line.strip(" \t\n").replace("\t", " ").partition(" ")
        # The first line may be word2vec's header, and is checked all the same if it is not.
        if word not in words and number > 1:
            continue
        values = rest.split()
        if not word or (number == 1 and word.isdecimal() and values == [str(size)]):
            continue
        try:
            vector = [float(value) for value in values]
        except ValueError:
            continue  # A phrase that starts with this word.
        if len(vector) != size:
            raise DataError(
                f"{path}, line {number}: {len(vector)} numbers, but embedding_dim is {size}. Match them."
            )
        if word in words:
            vectors[word] = vector
    return vectors


@TokenEmbedder.register("character_encoding")
class CharacterEncoding(TokenEmbedder):
    input_name = "token_characters"

    def __init__(
        self,
        vocab: Vocabulary,
        embedding: Embedding | Recipe[Embedding],
        encoder: Seq2VecEncoder,
        dropout: BelowOne = 0.0,
        assets: Path | None = None,
    ) -> None:
        super().__init__()
        self.embedding = realize(embedding, vocab=vocab, vocab_namespace="token_characters", assets=assets)
        if encoder.input_dim != self.embedding.output_dim:
            raise ConfigError(
                f"it takes {encoder.input_dim} values, but 'embedding' gives {self.embedding.output_dim}.",
                "encoder",
            )
        self.encoder = encoder
        self.dropout = nn.Dropout(dropout)
        self.output_dim = encoder.output_dim

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        ids = indexed["token_characters"]  # (B, T, characters)
        spellings, which = torch.unique(ids.flatten(0, 1), dim=0, return_inverse=True)
        encoded = self.encoder(self.embedding({"tokens": spellings}, examples), spellings != 0)
        # Unlike indexing, `embedding` adds up its gradient in a fixed order.
        return self.dropout(nn.functional.embedding(which.view(ids.shape[:2]), encoded))

    def prepare_for_training(self) -> None:
        self.embedding.prepare_for_training()


@TokenEmbedder.register("predicate")
class PredicateEmbedding(TokenEmbedder):
    """One learned vector for the predicate, and one for all other tokens."""

    def __init__(self, embedding_dim: Count) -> None:
        super().__init__()
        self.embedding = nn.Embedding(2, embedding_dim)
        self.output_dim = embedding_dim

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        predicates = [example.predicate for example in examples]
        if None in predicates:
            raise DataError(
                "This tagger finds the roles of a predicate, and a document has none. "
                "Give JSONL records with 'predicate', the position of its token."
            )
        is_predicate = torch.arange(max(map(len, examples))) == torch.tensor(predicates)[:, None]
        return self.embedding(is_predicate.long().to(self.embedding.weight.device))


class TextFieldEmbedder(nn.Module, Registrable):
    """Concatenates the embedders' vectors, in the order of their keys."""

    default_type = "basic"

    def __init__(self, token_embedders: dict[str, TokenEmbedder]) -> None:
        super().__init__()
        if not token_embedders:
            raise ConfigError("give at least one embedder.", "token_embedders")
        self.embedders = dict(sorted(token_embedders.items()))
        for key, embedder in self.embedders.items():
            self.add_module(f"token_embedder_{key}", embedder)
        self.output_dim = sum(embedder.output_dim for embedder in self.embedders.values())

    def forward(self, batch: Batch, device: torch.device) -> torch.Tensor:
        vectors = []
        for key, embedder in self.embedders.items():
            indexed = {name: tensor.to(device) for name, tensor in batch.indexed.get(key, {}).items()}
            if embedder.input_name is not None and embedder.input_name not in indexed:
                raise ConfigError(
                    f"it needs an indexer of its kind under the key '{key}' in the reader's token_indexers "
                    f"(now: {', '.join(batch.indexed)}). An 'embedding' takes 'single_id', "
                    "and a 'character_encoding' takes 'characters'.",
                    f"model.text_field_embedder.token_embedders.{key}",
                )
            vectors.append(embedder(indexed, batch.examples))
        return torch.cat(vectors, dim=-1)


TextFieldEmbedder.register("basic")(TextFieldEmbedder)
