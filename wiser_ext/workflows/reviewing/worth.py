"""What a question teaches for each second of a person's time.

An answer teaches the learner about the doubts that look like its own. So a doubt is worth more where many
others lie near it, and less once a question on one of those is planned.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.learner.doubts import Doubt

_SHARPNESS = 3  # The power of two phrases' cosine that says how far one's answer holds for the other.
_FOR_RARE_TYPES = 2.0
_SHARE_OF_THE_NEXT = 0.7  # The doubts of one question share their context, so each adds less than the last.


class Offer(NamedTuple):
    """A question that could be asked."""

    doubts: Sequence[int]  # The numbers of those that it settles.
    seconds: float  # That it is expected to take.


def weight_of(doubt: Doubt, mentions: Counter[str]) -> float:
    """How much it matters: more if it is likely an entity, and of a type with few marked `mentions`."""
    rarity = sum(chance / max(mentions[span.label], 1) ** 0.5 for span, chance in doubt.readings if span)
    return doubt.chance_of_error * max(doubt.chance_of_entity, 0) ** 0.5 * (1 + _FOR_RARE_TYPES * rarity)


class Worth:
    def __init__(
        self, weights: Sequence[float], vectors: Sequence[np.ndarray], of_marked: Sequence[np.ndarray]
    ) -> None:
        """Each doubt has a weight and a vector. `of_marked` are the vectors of spans that were answered."""
        count = len(weights)
        self._weights = np.array(weights, np.float32)
        directions = np.stack([*vectors, *of_marked])
        directions -= directions[:count].mean(axis=0)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9
        likeness = np.maximum(directions[:count] @ directions.T, 0) ** _SHARPNESS
        self._likeness = likeness[:, :count].copy()
        np.fill_diagonal(self._likeness, 1)
        self._covered_by_answers = likeness[:, count:].max(axis=1, initial=0)

    def best_first(self, offers: Sequence[Offer], count: int) -> list[tuple[int, float]]:
        """The numbers of the best offers, each with its worth a second once those before it are answered."""
        owners = np.arange(len(offers)).repeat([len(offer.doubts) for offer in offers])
        settled = np.array([number for offer in offers for number in offer.doubts], np.int64)
        seconds = np.array([offer.seconds for offer in offers])
        shares = np.concatenate([np.zeros(0), *map(self._own_shares, offers)])
        covered = self._covered_by_answers
        best = []
        for _ in range(min(count, len(offers))):
            rates = np.bincount(owners, shares * self._gains(covered)[settled], len(offers)) / seconds
            number = int(rates.argmax())
            if not rates[number]:
                break
            best.append((number, float(rates[number])))
            seconds[number] = np.inf
            covered = np.maximum(covered, self._likeness[offers[number].doubts].max(axis=0))
        return best

    def _own_shares(self, offer: Offer) -> np.ndarray:
        """For each of its doubts, the part that those before it leave."""
        if len(offer.doubts) == 1:
            return np.ones(1)
        covered = np.tril(self._likeness[np.ix_(offer.doubts, offer.doubts)], -1).max(axis=1)
        return (1 - covered) * _SHARE_OF_THE_NEXT ** np.arange(len(covered))

    def _gains(self, covered: np.ndarray) -> np.ndarray:
        """For each doubt, the weight of those that it would newly cover, times the root of its own."""
        return np.sqrt(self._weights) * (np.maximum(self._likeness - covered, 0) @ self._weights)
