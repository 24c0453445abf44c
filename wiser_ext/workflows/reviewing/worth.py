"""What a question teaches for each second of a person's time.

An answer teaches the learner about the doubts that look like its own. So a doubt is worth more where many
others lie near it, and less once a question on one of those is planned.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.learner.doubts import Doubt
from wiser_ext.sequences.chain import Floats

_SHARPNESS = 3  # The power of two phrases' cosine that says how far one's answer holds for the other.


class Offer(NamedTuple):
    """A question that could be asked."""

    doubts: Sequence[int]  # The numbers of those that it settles.
    seconds: float  # That it is expected to take.


class Worth:
    def __init__(self, doubts: Sequence[Doubt], vectors: np.ndarray) -> None:
        self._errors = np.array([doubt.chance_of_error for doubt in doubts], np.float32)
        vectors = vectors - vectors.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        self._likeness = np.maximum(vectors @ vectors.T, 0) ** _SHARPNESS
        np.fill_diagonal(self._likeness, 1)

    def best_first(self, offers: Sequence[Offer], count: int) -> list[tuple[int, float]]:
        """The numbers of the best offers, each with its worth a second once those before it are answered."""
        owners = np.arange(len(offers)).repeat([len(offer.doubts) for offer in offers])
        settled = np.array([number for offer in offers for number in offer.doubts], np.int64)
        seconds = np.array([offer.seconds for offer in offers])
        shares = np.concatenate([np.zeros(0), *map(self._own_shares, offers)])
        covered = np.zeros_like(self._errors)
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

    def _own_shares(self, offer: Offer) -> Floats:
        """For each of its doubts, the part that those before it leave."""
        if len(offer.doubts) == 1:
            return np.ones(1)
        return 1 - np.tril(self._likeness[np.ix_(offer.doubts, offer.doubts)], -1).max(axis=1)

    def _gains(self, covered: Floats) -> Floats:
        """For each doubt, its own chance of an error times the root of those that it would newly cover."""
        newly_covered = np.maximum(self._likeness - covered, 0) @ self._errors
        return self._errors * np.sqrt(newly_covered)
