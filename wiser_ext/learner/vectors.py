"""Each token's vector from a frozen transformer that reads the text as it was written."""

from collections.abc import Mapping, Sequence
from typing import Any

from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.pieces import Pieces, as_written
from wiser_ext.documents.encoders.service import Encoder, Vectors, Words
from wiser_ext.documents.parts import unspaced_in

_DEPTH = 8  # Higher layers add little, and take as long.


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
        written = [as_written(one.tokens, unspaced_in(one.token_offsets)) for one in sentences]
        return [vectors.reshape(len(vectors), -1) for vectors in self.encode(written)]

    def _split(self, sentences: Sequence[Words]) -> list[Pieces]:
        return self.word_encoder.split_running(sentences)

    def _states(self, model: Any, batch: Mapping[str, Pieces]) -> list[Any]:
        return [one[:, [max(one.shape[1] // 2 - 1, 0), -1]] for one in super()._states(model, batch)]


def _without(settings: Any, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
