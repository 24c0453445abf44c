"""Turns a batch of sentences into the integer arrays that an embedder takes."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.config.bounds import Count, Index
from wiser_ext.core.config.registry import Registrable
from wiser_ext.documents.tagger_inputs.vocabulary import Counts, Vocabulary
from wiser_ext.documents.terms.hashes import word_hash

Arrays = dict[str, NDArray[np.int64]]

# One very long token would otherwise widen its whole batch.
MAX_CHARACTERS = 64


class TokenIndexer(Registrable):
    """Turns sentences into the integer arrays that an embedder takes. A subclass implements `count` and
    `index`.

    Arrays have the names that AllenNLP's indexers give them, so embedders can take either.

    Examples:
        >>> TokenIndexer.by_name("single_id")(lowercase_tokens=True).namespace
        'tokens'
    """

    default_type = "single_id"

    def count(self, tokens: Sequence[str], counts: Counts) -> None:
        """Adds what the vocabulary should learn from one sentence."""

    def index(self, sentences: Sequence[Sequence[str]], vocab: Vocabulary) -> Arrays:
        return {}


@TokenIndexer.register("single_id")
class SingleIdIndexer(TokenIndexer):
    def __init__(self, namespace: str = "tokens", lowercase_tokens: bool = False) -> None:
        self.namespace = namespace
        self.lowercase_tokens = lowercase_tokens

    def count(self, tokens: Sequence[str], counts: Counts) -> None:
        counts[self.namespace].update(self._forms(tokens))

    def index(self, sentences: Sequence[Sequence[str]], vocab: Vocabulary) -> Arrays:
        ids = np.zeros((len(sentences), max(map(len, sentences))), dtype=np.int64)
        for row, tokens in zip(ids, sentences, strict=True):
            row[: len(tokens)] = vocab.ids(self._forms(tokens), self.namespace)
        return {"tokens": ids}

    def _forms(self, tokens: Sequence[str]) -> Sequence[str]:
        return [token.lower() for token in tokens] if self.lowercase_tokens else tokens


@TokenIndexer.register("hashed_id")
class HashedIdIndexer(SingleIdIndexer):
    """Like `single_id`, but the vocabulary has a short hash in place of each word."""

    def _forms(self, tokens: Sequence[str]) -> Sequence[str]:
        return list(map(_short_hash, super()._forms(tokens)))


@functools.lru_cache(2**16)
def _short_hash(word: str) -> str:
    # In three bytes few words of one text collide, but trying all dates or card numbers finds many that fit.
    return word_hash(word, "vocabulary", size=3)


@TokenIndexer.register("characters")
class CharactersIndexer(TokenIndexer):
    def __init__(self, namespace: str = "token_characters", min_padding_length: Index = 0) -> None:
        self.namespace = namespace
        self.min_padding_length = min_padding_length

    def count(self, tokens: Sequence[str], counts: Counts) -> None:
        counts[self.namespace].update("".join(tokens))

    def index(self, sentences: Sequence[Sequence[str]], vocab: Vocabulary) -> Arrays:
        longest = max(len(token) for tokens in sentences for token in tokens)
        width = max(min(longest, MAX_CHARACTERS), self.min_padding_length, 1)
        ids = np.zeros((len(sentences), max(map(len, sentences)), width), dtype=np.int64)
        for rows, tokens in zip(ids, sentences, strict=True):
            for row, token in zip(rows, tokens, strict=False):
                characters = token[:MAX_CHARACTERS]
                row[: len(characters)] = vocab.ids(characters, self.namespace)
        return {"token_characters": ids}


@TokenIndexer.register("pretrained_transformer_mismatched")
class TransformerIndexer(TokenIndexer):
    """Makes no arrays: the embedder cuts words into pieces itself, so the two cannot disagree."""

    def __init__(
        self,
        model_name: str | None = None,
        max_length: Count | None = None,
        tokenizer_kwargs: dict[str, Any] | None = None,
        namespace: str = "tags",
    ) -> None:
        self.tokenizer_kwargs = tokenizer_kwargs
        self.model_name = model_name
        self.max_length = max_length
