"""Each token's vector from a frozen transformer that reads the text as it was written."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.encoders.service import Encoder, Vectors, Words

_DEPTH = 8  # Higher layers add little, and take as long.
_LONGEST_WORD = 64


class _Pieces(NamedTuple):
    ids: list[int]
    words: range  # Each piece stands for itself.
    of_tokens: np.ndarray  # (tokens, 2) the first piece that each overlaps, and the one after its last


class SentenceEncoder(Encoder):
    """Gives the middle layer and the last. A piece may hold several tokens, as in Japanese.

    `settings` is the section of a tagger's transformer.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        given = dict(settings.get("transformer_kwargs") or {})
        given["num_hidden_layers"] = min(given.get("num_hidden_layers") or _DEPTH, _DEPTH)
        super().__init__(
            settings["model_name"],
            last_layer_only=False,
            precision=settings.get("precision") or "auto",
            transformer_kwargs={key: value for key, value in given.items() if "dropout" not in key}
            | ({"revision": settings["revision"]} if settings.get("revision") else {}),
            tokenizer_kwargs=settings.get("tokenizer_kwargs"),
        )

    def settings(self) -> dict[str, Any]:
        """To be stored: with the commit of a hub's model, and without a token."""
        return {
            "model_name": self.source,
            "revision": self.commit,
            "precision": self.precision,
            "transformer_kwargs": _without(self._transformer_kwargs, "token", "cache_dir"),
            "tokenizer_kwargs": _without(self._tokenizer_kwargs, "token", "cache_dir"),
        }

    def identity(self) -> list[object]:
        files, transformer, tokenizer, *others = super().identity()
        settings = (_without(one, "revision", "token", "cache_dir") for one in (transformer, tokenizer))
        return ["running text", files, *settings, *others]

    def vectors(self, sentences: Sequence[Document]) -> list[Vectors]:
        """(tokens, width) for each."""
        return [vectors.reshape(len(vectors), -1) for vectors in self.encode(list(map(_spaced, sentences)))]

    def _split(self, sentences: Sequence[Words]) -> list[_Pieces]:
        tokenizer = self.config_and_tokenizer[1]
        encoded = tokenizer(
            list(map("".join, sentences)),
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )
        found = []
        for words, ids, offsets in zip(
            sentences, encoded["input_ids"], encoded["offset_mapping"], strict=True
        ):
            ids, bounds = ids or [tokenizer.unk_token_id or 0], np.array(offsets or [(0, 0)])
            ends = np.cumsum(list(map(len, words)))
            starts = ends - [len(word.lstrip(" ")) for word in words]
            # A token that the tokenizer has dropped gets the next piece.
            first = np.minimum(np.searchsorted(bounds[:, 1], starts, "right"), len(ids) - 1)
            after = np.maximum(np.searchsorted(bounds[:, 0], ends), first + 1)
            found.append(_Pieces(ids, range(len(ids)), np.c_[first, after]))
        return found

    def _states(self, model: Any, batch: Mapping[str, _Pieces]) -> list[Any]:
        import torch

        pooled = []
        for pieces, states in zip(batch.values(), super()._states(model, batch), strict=True):
            layers = states[:, [max(states.shape[1] // 2 - 1, 0), -1]].cpu().double()
            sums = torch.cat([layers[:1] * 0, layers.cumsum(0)])
            first, after = torch.from_numpy(pieces.of_tokens).T
            pooled.append((sums[after] - sums[first]) / (after - first)[:, None, None])
        return pooled


def _spaced(sentence: Document) -> list[str]:
    """The tokens, each after a space if the text has one there."""
    ends = [-1, *(end for _, end in sentence.token_offsets)]
    return [
        " " * (start > end) + token[:_LONGEST_WORD]
        for token, (start, _), end in zip(sentence.tokens, sentence.token_offsets, ends, strict=False)
    ]


def _without(settings: Any, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
