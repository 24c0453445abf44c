"""The phrases that the learner is unsure of, each with what it may be."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.learner.crf import Crf
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.likely_spans import likely_spans
from wiser_ext.sequences.spans import Span

# A learner with few answers overlooks whatever is unlike them, so here O is made less likely.
_AGAINST_OUTSIDE = 1.2
_SHARPENING = 1.4  # Or nearly every word would be in some doubt.
_LEAST_CHANCE = 0.04
_LEAST_DOUBT = 0.1
_DIMENSIONS = 384


class Reading(NamedTuple):
    """One thing that a phrase may be: a span on or around it, or None for no entity."""

    span: Span | None
    chance: float


class Doubt(NamedTuple):
    start: int
    end: int
    readings: list[Reading]  # The likeliest first.

    @property
    def chance_of_error(self) -> float:
        return 1 - self.readings[0].chance

    @property
    def chance_of_entity(self) -> float:
        return 1 - sum(reading.chance for reading in self.readings if reading.span is None)


def doubts_in(sentences: Sequence[Evidence], learner: Learner) -> list[list[Doubt]]:
    """Those of each sentence. They do not overlap, and what was answered is in no doubt."""
    chain = learner.chain(sentences, obeys_answers=True)
    scores = _SHARPENING * chain.unary
    scores[:, 0] -= _AGAINST_OUTSIDE
    chain = dataclasses.replace(chain, unary=scores, transitions=_SHARPENING * chain.transitions)
    unary, pairs = chain.picked_marginals(learner.tag_set.continuing_pairs)
    offsets = chain.offsets.tolist()
    readings: list[list[Reading]] = [[] for _ in sentences]
    for (start, end, label), chance in likely_spans(unary, pairs, learner.tag_set, _LEAST_CHANCE):
        number = bisect.bisect_right(offsets, start) - 1
        span = Span(start - offsets[number], end - offsets[number], label)
        readings[number].append(Reading(span, chance))
    bounds = itertools.pairwise(offsets)
    return [
        list(_doubts_among(in_sentence, unary[start:end, 0].tolist()))
        for in_sentence, (start, end) in zip(readings, bounds, strict=True)
    ]


def _doubts_among(readings: list[Reading], outside: list[float]) -> Iterator[Doubt]:
    """A phrase is the likeliest range that is left, whatever its type."""
    spans = [(span, chance) for span, chance in readings if span]
    chances: dict[tuple[int, int], float] = {}
    for span, chance in spans:
        chances[span[:2]] = chances.get(span[:2], 0.0) + chance
    taken: set[int] = set()
    for start, end in sorted(chances, key=lambda bounds: -chances[bounds]):
        if not taken.isdisjoint(range(start, end)):
            continue
        taken.update(range(start, end))
        touching = [Reading(span, chance) for span, chance in spans if span.start < end and start < span.end]
        touching.append(Reading(None, min(outside[start:end])))
        touching.sort(key=lambda reading: -reading.chance)
        if 1 - touching[0].chance >= _LEAST_DOUBT:
            yield Doubt(start, end, touching)


def vector_of(start: int, end: int, evidence: Evidence, crf: Crf) -> np.ndarray:
    """Phrases that the learner takes alike have similar ones.

    It is the mean of the words' vectors, or else their features. Both are folded to save time.
    """
    if evidence.vectors is not None and len(crf.centre):
        values = (
            evidence.vectors[start:end].sum(axis=0, dtype=np.float32) / (end - start) - crf.centre
        ) * crf.scale
        places = np.arange(len(values))
    else:
        first, last = np.searchsorted(evidence.features.tokens, [start, end])
        values = evidence.features.values[first:last]
        places = evidence.features.hashes[first:last]
    folded = np.bincount(places % _DIMENSIONS, values, _DIMENSIONS)
    return (folded / (np.linalg.norm(folded) + 1e-9)).astype(np.float32)
