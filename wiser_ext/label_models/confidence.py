"""How sure the contextual HMM is of each span, and a posterior that has just those probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wiser_ext.label_models.move_chain import MoveChain
from wiser_ext.label_models.votes import Votes, any_in_row
from wiser_ext.sequences.chain import Floats, Ints

# Two logistic regressions, fitted once to the dev gold of four corpora together.
SPAN_IS_RIGHT = {
    "bias": 1.8,
    "text": 0.3,
    "last word": 0.17,
    "length": 0.25,
    "abbreviation": 0.85,
    "rules": 0.33,
    "opposed": -0.55,
    "text before": -2.9,
    "text after": -1.9,
    "word before": -0.42,
    "linked beside": -1.05,
}
TOKEN_IS_MISSED = {"bias": -0.5, "text": 0.85, "opposed": -2.5}
_TEXT_ODDS = (-6.0, 3.0)
_HOLDS_TOGETHER = 20.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """About the S spans on the votes' best path."""

    votes: Votes
    path: Ints  # (T,) IO tags
    starts: Ints  # (S,)
    ends: Ints  # (S,)
    by_text: np.ndarray  # (T, K)
    is_abbreviation: np.ndarray  # (T,)
    is_long_word: np.ndarray  # (T,)

    def span_features(self) -> dict[str, Floats]:
        """(S,) each"""
        votes, tokens = self.votes, np.arange(len(self.path))
        cast = np.vstack(
            [np.zeros((1, len(votes.tagging_rules)), np.int32), votes.for_entity.cumsum(0, np.int32)]
        )
        odds = np.where(self.is_abbreviation, 0, self._odds[tokens, self.path])
        before, is_free = self._neighbours[0]
        is_linked = np.r_[votes.is_linked, False]
        return {
            "bias": np.ones(len(self.starts)),
            "text": self._means(odds),
            "last word": odds[self.ends - 1],
            "length": np.log(self.ends - self.starts),
            "abbreviation": self._means(self.is_abbreviation),
            "rules": np.log1p((cast[self.ends] > cast[self.starts]).sum(axis=1)),
            "opposed": (self._means(self._is_opposed) > 0).astype(float),
            "text before": self._beside[0],
            "text after": self._beside[1],
            "word before": self.is_long_word[before] * is_free,
            "linked beside": (is_linked[self.starts] | is_linked[self.ends]).astype(float),
        }

    def token_features(self) -> dict[str, np.ndarray]:
        """They broadcast to (T, K)."""
        return {"bias": np.ones((1, 1)), "text": self._odds, "opposed": self._is_opposed[:, None]}

    def chain(self) -> MoveChain:
        """A span's odds of being wrong go to a token more on either side, another type, or no entity."""
        size, types, spans = self.votes.num_tags, self.path[self.starts], np.arange(len(self.starts))
        unary = _weighted(TOKEN_IS_MISSED, self.token_features())
        unary[:, 0] = unary[self.path > 0] = 0
        instead = self._means(self.by_text) + 1e-6
        instead[spans, types] = 0
        wrong = np.exp(-_weighted(SPAN_IS_RIGHT, self.span_features()))
        scale = wrong / (instead.sum(axis=1) + self._beside.sum(axis=0))
        instead *= scale[:, None]
        instead[spans, types] = 1
        unary[self.starts] = np.log(instead)
        for (tokens, is_free), share in zip(self._neighbours, self._beside, strict=True):
            unary[tokens[is_free], types[is_free]] = np.log((scale * share)[is_free] + 1e-6)

        goes_on = self.path > 0
        goes_on[self.starts] = False
        by_move = -_HOLDS_TOGETHER * np.outer([0, 1], np.arange(2 * size) >= size)
        return MoveChain(np.zeros((size, size)), by_move, goes_on.astype(np.int64), self.votes.offsets, unary)

    @cached_property
    def _odds(self) -> Floats:
        return np.clip(np.log(self.by_text + 1e-9) - np.log(self.by_text[:, :1] + 1e-9), *_TEXT_ODDS)

    @cached_property
    def _is_opposed(self) -> np.ndarray:
        """(T,) where a rule votes O."""
        return any_in_row(self.votes.choices[:, 0][self.votes.tags])

    @cached_property
    def _neighbours(self) -> list[tuple[Ints, np.ndarray]]:
        """Before and after each span: the next token, and whether it is an O in the same document."""
        sides = ((self.starts - 1, self.starts), (self.ends % max(len(self.path), 1), self.ends))
        return [
            (tokens, (self.path[tokens] == 0) & ~np.isin(edge, self.votes.offsets)) for tokens, edge in sides
        ]

    @cached_property
    def _beside(self) -> Floats:
        """(2, S) how much those tokens read like the span's type."""
        types = self.path[self.starts]
        return np.array(
            [
                self.by_text[tokens, types] * is_free * ~self._is_opposed[tokens]
                for tokens, is_free in self._neighbours
            ]
        )

    def _means(self, values: np.ndarray) -> Floats:
        sums = np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0, dtype=np.float64)])
        return ((sums[self.ends] - sums[self.starts]).T / (self.ends - self.starts)).T


def _weighted(weights: dict[str, float], features: dict[str, np.ndarray]) -> Floats:
    return np.array(sum(weight * features[name] for name, weight in weights.items()), np.float64)
