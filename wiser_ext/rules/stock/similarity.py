"""Links neighbours that a language model finds alike. torch is imported only when it has to run."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.paths import expand_path, folder_stamp
from wiser_ext.rules.base import LinkingRule, Rule
from wiser_ext.rules.instance import ABSTAIN, SAME, Instance


@Rule.register("similarity_link")
class SimilarityLinker(LinkingRule):
    """Votes SAME between two content words whose vectors in a transformer have a cosine of `threshold`."""

    def __init__(
        self,
        name: str,
        model_name: str = "sentence-transformers/all-MiniLM-L6-v2",
        threshold: float = 0.7,
        helper: bool = False,
    ) -> None:
        super().__init__(name, helper)
        self._source = str(expand_path(model_name))
        self._threshold = threshold
        self._identity = [model_name, folder_stamp(Path(self._source))]
        self._cache = Cache("similarity")

    def apply_instance(self, instance: Instance) -> list[int]:
        is_content = [not token.is_stop and not token.is_punct for token in instance.tokens]
        pairs = zip(self.cosines(instance)[1:], itertools.pairwise(is_content), strict=True)
        return [ABSTAIN] + [
            SAME if cosine >= self._threshold and all(pair) else ABSTAIN for cosine, pair in pairs
        ]

    def _settings(self) -> list[object]:
        return [self._identity, self._threshold]

    def cosines(self, instance: Instance) -> NDArray[np.float32]:
        """(T,) of each token and the one before it, and -1 where a sentence starts."""
        sentences = [instance.words[start:end] for start, end in instance.sentences]
        key = content_key(self._identity, sentences)
        if (cached := self._cache.get(key)) is not None:
            return np.frombuffer(cached, np.float32)
        cosines = self._compute(sentences)
        self._cache.put(key, cosines.tobytes())
        return cosines

    def _compute(self, sentences: list[tuple[str, ...]]) -> NDArray[np.float32]:
        import torch

        encoder, model = self._encoder_and_model
        parts = []
        with torch.inference_mode():
            for pieces in encoder.split(sentences):  # One by one, which on a CPU saves the padding.
                vectors = encoder.encode(model, [pieces])[0][:, 0]
                parts += [np.array([-1.0]), torch.cosine_similarity(vectors[:-1], vectors[1:]).numpy()]
        return np.concatenate(parts).astype(np.float32)

    @cached_property
    def _encoder_and_model(self) -> tuple[Any, Any]:
        from wiser_ext.encoders import pretrained

        encoder = pretrained.word_encoder(self._source, first_piece_only=False)
        return encoder, pretrained.pretrained_transformer(self._source).eval()
