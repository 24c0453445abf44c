"""What a tagger is scored by."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet


class TaggingMetrics:
    """Each scoring has its own, so that threads can share a model."""

    def __init__(
        self, tag_set: TagSet, legal_transitions: NDArray[np.bool_], per_type: bool, strict: bool
    ) -> None:
        self._tag_set, self._legal_transitions = tag_set, legal_transitions
        self._per_type, self._strict = per_type, strict
        self.reset()

    def reset(self) -> None:
        self._scorer, self._counts = SpanScorer(), Counter[str]()

    def add(self, example: Example, path: Ints, spans: list[Span]) -> None:
        is_legal = self._legal_transitions[path[:-1], path[1:]]
        self._counts.update({"sequences": 1, "pairs": len(is_legal), "illegal pairs": int(np.sum(~is_legal))})
        if example.spans is not None:
            spans = self._tag_set.decode(path, strict=True) if self._strict else spans
            self._scorer.add(spans, example.scored_spans(), example.unaligned_spans)
            is_right = path == self._tag_set.encode(example.spans, len(example))
            for start, end, label in example.spans:
                is_right[max(start, 0) : end] &= label in self._tag_set.entity_types
            self._counts.update({"tokens": len(example), "right tokens": int(np.sum(is_right))})

    def pool(self, gather: Callable[[Any], list[Any]]) -> None:
        """Adds what other processes have seen."""
        everyone = gather((self._scorer, self._counts))
        self.reset()
        for scorer, counts in everyone:
            self._scorer.merge(scorer)
            self._counts += counts

    def values(self) -> dict[str, float]:
        metrics = self._scorer.metrics(self._per_type)
        if self._counts["tokens"]:
            metrics["accuracy"] = self._counts["right tokens"] / self._counts["tokens"]
        if self._counts["sequences"]:
            metrics["illegal-transition-rate"] = self._counts["illegal pairs"] / max(self._counts["pairs"], 1)
        return metrics
