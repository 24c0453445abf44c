"""What rules that run a transformer share."""

from collections.abc import Sequence

import numpy as np

from wiser_ext.documents.encoders.service import Encoder, Vectors
from wiser_ext.rules.base import Rule
from wiser_ext.rules.instance import Instance


class EncoderRule(Rule):
    """Encodes a shard at once, and keeps only what `_summary` makes of each document's vectors."""

    _encoder: Encoder
    _summaries: dict[str, np.ndarray]

    def _summary(self, instance: Instance, vectors: Vectors) -> np.ndarray:
        raise NotImplementedError

    def _prepare(self, instances: Sequence[Instance]) -> None:
        self._summaries = self._summarised(instances)

    def _summary_of(self, instance: Instance) -> np.ndarray:
        prepared = vars(self).get("_summaries", {})
        return (prepared if instance._key in prepared else self._summarised([instance]))[instance._key]

    def _summarised(self, instances: Sequence[Instance]) -> dict[str, np.ndarray]:
        texts = ([instance.words[start:end] for start, end in instance.sentences] for instance in instances)
        encoded = zip(instances, self._encoder.encode_texts(texts), strict=True)
        return {instance._key: self._summary(instance, vectors[:, 0]) for instance, vectors in encoded}
