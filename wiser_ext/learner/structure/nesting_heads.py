"""Finds spans at any depth by their heads.

Each token may be the head of one span, as "University" is of "University of Oslo". A softmax gives that
span's type. Then a walk leaves the head in each direction, and at every token a sigmoid decides whether the
span ends there. Nobody marks heads, so the likelihood sums over all tokens of a span that lie in no shorter
one. A span with no such token, as "Ann Lee" over "Ann" and "Lee", goes to a further layer of heads.

T is the number of tokens, K that of the kinds of head, which are pairs of a layer and a type, and C that of
the scores of a token. D is the width of a vector, and F the number of sparse features.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.nesting_inputs import Singles, TokenInputs, TokenReader
from wiser_ext.sequences.chain import Floats, Ints, offsets_of
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict, includes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REACH = 64  # A span's edge lies fewer tokens than this from its head.

_LEFT, _RIGHT = 0, 1
# A layer has three scores for each side: of the span's last token, of the token beyond, and of a head that
# is itself the last.
_LAST, _BEYOND, _HEAD_IS_LAST = range(3)
_SCORES_OF_A_SIDE = 3
_DISTANCE_GROUPS = (1.5 * np.log2(np.arange(1, REACH + 1))).astype(np.int64)  # Far ones are alike.
_GROUPS = int(_DISTANCE_GROUPS[-1]) + 1
# The larger a feature, the sooner it is learned. All kinds of head share the first.
_DISTANCE, _DISTANCE_OF_A_KIND = 0.9, 0.4
_LOG_ODDS_OF_A_HEAD = -3.0  # Before anything is learned.
# With more marked spans than these the penalty grows, as their number's root.
_PENALTY, _SPANS_AT_LEAST_PENALTY = 0.02, 300
_FEWEST_STEPS, _MOST_STEPS, _TOKENS_FOR_A_STEP = 30, 80, 500
_REMEMBERED_STEPS = 5
_NEGLIGIBLE = 0.02
_LARGEST_SCORE = 50.0


class Kind(NamedTuple):
    layer: int
    label: str


class Walks(NamedTuple):
    """Steps away from heads. Each array has one entry for a step."""

    heads: Ints
    kinds: Ints
    sides: Ints
    distances: Ints

    def where(self, chosen: NDArray[np.bool_]) -> "Walks":
        return Walks(*(array[chosen] for array in self))

    @property
    def directions(self) -> Ints:
        return 2 * self.sides - 1

    @property
    def tokens(self) -> Ints:
        return self.heads + self.directions * self.distances


@dataclass(frozen=True)
class HeadModel:
    kinds: Sequence[Kind]
    reader: TokenReader
    weights: Singles  # (D + F, C) and then the scores of distances, as one row of numbers.

    @classmethod
    def fit(cls, lessons: Sequence[Evidence], weights: Sequence[float]) -> "HeadModel":
        """Each lesson has a verdict, no sentence starts inside a marked span, and some span is marked."""
        from scipy.optimize import minimize  # It is slow to import, and most commands never get here.

        reader = TokenReader.fit(lessons)
        loss = Loss(lessons, weights, reader)
        steps = np.clip(sum(map(len, lessons)) // _TOKENS_FOR_A_STEP, _FEWEST_STEPS, _MOST_STEPS)
        options = {"maxiter": int(steps), "maxcor": _REMEMBERED_STEPS}
        best = minimize(
            loss, np.zeros(loss.layout.size(reader)), jac=True, method="L-BFGS-B", options=options
        )
        return cls(loss.layout.kinds, reader, best.x.astype(np.float32))

    def chances(self, evidence: Sequence[Evidence], boldness: float = 1.0) -> list[dict[Span, float]]:
        """For each document, the probability of every span that is at all likely.

        The odds that a rare word is a head are multiplied by `boldness`.
        """
        layout = Layout(self.kinds)
        inputs = self.reader.inputs(evidence)
        scores = layout.scores(inputs, self.weights)
        odds = np.exp(layout.log_odds(scores, len(inputs)))
        odds[inputs.is_rare] *= boldness
        head_chances = odds / (1 + odds @ layout.same_layer)
        heads, kinds = np.nonzero(head_chances > _NEGLIGIBLE)
        to_starts, to_lasts = (_edges(layout, scores, inputs, heads, kinds, side) for side in (_LEFT, _RIGHT))

        labels = sorted({kind.label for kind in self.kinds})
        label_numbers = np.array([labels.index(kind.label) for kind in self.kinds])[kinds]
        offsets = offsets_of(list(map(len, evidence)))
        chances: list[dict[Span, float]] = [{} for _ in evidence]
        for number, label in enumerate(labels):
            shares = head_chances[heads, kinds] * (label_numbers == number)
            # (T, T) the sum over all heads, by a span's first token and its last.
            spans = (to_starts.T.multiply(shares).tocsr() @ to_lasts).tocoo()
            is_likely = spans.data > _NEGLIGIBLE
            documents = np.searchsorted(offsets, spans.row[is_likely], "right") - 1
            starts = spans.row[is_likely] - offsets[documents]
            ends = spans.col[is_likely] + 1 - offsets[documents]
            columns = (documents, starts, ends, spans.data[is_likely].clip(max=1))
            for document, start, end, chance in zip(*(column.tolist() for column in columns), strict=True):
                chances[document][Span(start, end, label)] = chance
        return chances


class Layout:
    """Where each score lies in one row of numbers: (T, C) scores of tokens, then those of distances."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self.kinds = kinds
        self._layers = np.array([kind.layer for kind in kinds])
        self.same_layer = (self._layers[:, None] == self._layers).astype(np.float32)  # (K, K)
        self.columns = len(kinds) + 2 * _SCORES_OF_A_SIDE * (int(self._layers.max()) + 1)
        self._distance_scores = (len(kinds) + 1) * 2 * _GROUPS

    def size(self, reader: TokenReader) -> int:
        """That of the weights."""
        return reader.size * self.columns + self._distance_scores

    def scores(self, inputs: TokenInputs, weights: Singles) -> Singles:
        of_tokens = inputs.times(weights[: -self._distance_scores].reshape(-1, self.columns))
        return np.concatenate([of_tokens.ravel(), weights[-self._distance_scores :]])

    def by_weight(self, inputs: TokenInputs, by_score: Singles) -> Singles:
        """Turns a gradient by the scores into one by the weights."""
        of_tokens = inputs.transposed_times(self.of_tokens(by_score, len(inputs)))
        return np.concatenate([of_tokens.ravel(), by_score[-self._distance_scores :]])

    def of_tokens(self, scores: Singles, length: int) -> Singles:
        """(T, C) a view, whose first K columns are for being a head."""
        return scores[: length * self.columns].reshape(length, self.columns)

    def log_odds(self, scores: Singles, length: int) -> Singles:
        """(T, K) of being a head of each kind, against being none in that layer."""
        of_heads = self.of_tokens(scores, length)[:, : len(self.kinds)]
        return np.minimum(of_heads + np.float32(_LOG_ODDS_OF_A_HEAD), np.float32(_LARGEST_SCORE))

    def stops(self, walks: Walks, length: int) -> "csr_array":
        """The matrix that turns the scores into each step's log-odds of being its walk's last."""
        from scipy.sparse import csr_array

        first_column = len(self.kinds) + _SCORES_OF_A_SIDE * (2 * self._layers[walks.kinds] + walks.sides)
        at_token = walks.tokens * self.columns + first_column
        at_distance = length * self.columns + walks.sides * _GROUPS + _DISTANCE_GROUPS[walks.distances]
        cells = [
            at_token + _LAST,
            at_token + walks.directions * self.columns + _BEYOND,
            at_token + _HEAD_IS_LAST,
            at_distance,
            at_distance + (walks.kinds + 1) * 2 * _GROUPS,
        ]
        values = np.tile(np.array([1, 1, 1, _DISTANCE, _DISTANCE_OF_A_KIND], np.float32), (len(at_token), 1))
        values[:, _HEAD_IS_LAST] = walks.distances == 0
        rows = np.arange(len(at_token) + 1) * len(cells)
        shape = (len(at_token), length * self.columns + self._distance_scores)
        return csr_array((values.ravel(), np.stack(cells, axis=1).ravel(), rows), shape=shape)


def _edges(
    layout: Layout, scores: Singles, inputs: TokenInputs, heads: Ints, kinds: Ints, side: int
) -> "csr_array":
    """(heads, T) the probability that each head's span ends at each token, on this side."""
    from scipy.sparse import csr_array
    from scipy.special import expit

    rows, tokens, chances = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros(0)]
    walkers = np.arange(len(heads))
    remaining = np.ones(len(heads))
    # Most walks are short, so each round goes further than the last, with those that may still go on.
    for nearest, farthest in itertools.pairwise((0, 4, 16, REACH)):
        if not len(walkers):
            break
        distances = np.arange(nearest, farthest)
        steps = len(distances)
        walks = Walks(
            heads[walkers].repeat(steps),
            kinds[walkers].repeat(steps),
            np.full(len(walkers) * steps, side),
            np.tile(distances, len(walkers)),
        )
        has_choice = walks.distances < inputs.room[side, walks.heads]
        stops = np.ones(len(has_choice))  # A walk ends with its sentence.
        stops[has_choice] = expit(layout.stops(walks.where(has_choice), len(inputs)) @ scores)
        stops = stops.reshape(-1, steps)
        going_on = np.hstack([remaining[:, None], 1 - stops]).cumprod(axis=1)
        ending = (going_on[:, :-1] * stops).ravel()
        is_likely = ending > _NEGLIGIBLE
        rows.append(walkers.repeat(steps)[is_likely])
        tokens.append(walks.tokens[is_likely])
        chances.append(ending[is_likely])
        goes_on = going_on[:, -1] > _NEGLIGIBLE
        walkers = walkers[goes_on]
        remaining = going_on[goes_on, -1]
    cells = (np.concatenate(rows), np.concatenate(tokens))
    return csr_array((np.concatenate(chances), cells), shape=(len(heads), len(inputs)))


class Loss:
    """The negative log-likelihood of the lessons' spans with a penalty on the weights, and its gradient."""

    def __init__(self, lessons: Sequence[Evidence], weights: Sequence[float], reader: TokenReader) -> None:
        from scipy.sparse import csr_array

        self._inputs = reader.inputs(lessons)
        verdicts = [lesson.sentence.verdict or Verdict() for lesson in lessons]
        offsets = offsets_of(list(map(len, lessons))).tolist()
        marked = [
            (
                Kind(layer, span.label),
                span.start + offset,
                span.end + offset,
                [offset + head for head in heads],
            )
            for verdict, offset in zip(verdicts, offsets, strict=False)
            for span, layer, heads in possible_heads(verdict.all_spans)
        ]
        self.layout = Layout(sorted({kind for kind, *_ in marked}))
        self._penalty = _PENALTY * max(len(marked) / _SPANS_AT_LEAST_PENALTY, 1) ** 0.5
        numbers = {kind: number for number, kind in enumerate(self.layout.kinds)}
        rows = [
            (number, head, numbers[kind], head - start, end - 1 - head)
            for number, (kind, start, end, heads) in enumerate(marked)
            for head in heads
        ]
        # One entry for each possible head of each marked span.
        self._spans, self._heads, self._kinds, *reaches = np.array(rows).T
        self._first_heads = np.searchsorted(self._spans, np.arange(len(marked)))
        self._weights = np.repeat(np.array(weights, np.float32), np.diff(offsets))  # (T,)
        self._is_checked = self._checked_kinds(verdicts, offsets)

        # One entry for each step from such a head to an edge of its span.
        step_counts = np.concatenate(reaches) + 1
        walk_of_step = np.arange(len(step_counts)).repeat(step_counts)
        sides, walkers = np.divmod(walk_of_step, len(rows))
        distances = np.arange(len(walk_of_step)) - offsets_of(step_counts)[walk_of_step]
        walks = Walks(self._heads[walkers], self._kinds[walkers], sides, distances)
        has_choice = distances < self._inputs.room[sides, walks.heads]
        signs = np.where(distances == step_counts[walk_of_step] - 1, 1, -1).astype(np.float32)
        stops = self.layout.stops(walks.where(has_choice), len(self._inputs))
        self._right_choices = csr_array(stops.multiply(signs[has_choice, None]))
        self._walkers = walkers[has_choice]

    def _checked_kinds(self, verdicts: Sequence[Verdict], offsets: Sequence[int]) -> NDArray[np.bool_]:
        """(T, K) whether someone looked for each kind's type at each token."""
        is_checked = np.zeros((len(self._inputs), len(self.layout.kinds)), bool)
        for verdict, offset in zip(verdicts, offsets, strict=False):
            for start, end, types in verdict.ranges:
                is_included = [includes(types, kind.label) for kind in self.layout.kinds]
                is_checked[offset + start : offset + end] = is_included
            for start, end, label in verdict.disputed_spans:
                is_checked[offset + start : offset + end] &= [
                    kind.label != label for kind in self.layout.kinds
                ]
        is_checked[self._heads, self._kinds] = True
        return is_checked

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        from scipy.special import expit, log_expit

        length = len(self._inputs)
        scores = self.layout.scores(self._inputs, weights.astype(np.float32))
        log_odds = self.layout.log_odds(scores, length)
        # First as if no token were a head. A kind that nobody looked for takes no part in the softmax.
        odds = np.exp(log_odds) * self._is_checked
        of_layer = odds @ self.layout.same_layer
        kinds_in_layer = self.layout.same_layer.sum(axis=0)
        loss = float(self._weights @ (np.log1p(of_layer, dtype=float) @ (1 / kinds_in_layer)))

        # Then each span gains the odds that one of its tokens is its head, and walks to its edges.
        choices = self._right_choices @ scores
        of_walks = np.bincount(self._walkers, log_expit(choices), len(self._heads))
        of_heads = log_odds[self._heads, self._kinds] + of_walks
        of_spans = np.logaddexp.reduceat(of_heads, self._first_heads)
        head_weights = self._weights[self._heads]
        loss -= float(head_weights[self._first_heads] @ of_spans)

        shares = (np.exp(of_heads - of_spans[self._spans]) * head_weights).astype(np.float32)
        by_score = self._right_choices.T @ (-shares[self._walkers] * expit(-choices))
        by_token = self.layout.of_tokens(by_score, length)
        by_token[:, : len(self.layout.kinds)] = self._weights[:, None] * odds / (1 + of_layer)
        by_token[self._heads, self._kinds] -= shares
        gradient = self.layout.by_weight(self._inputs, by_score) + self._penalty * weights
        return loss + self._penalty / 2 * float(weights @ weights), gradient


def possible_heads(spans: Sequence[Span]) -> Iterator[tuple[Span, int, list[int]]]:
    """Each span with its layer, and the tokens that may be its head there. No two spans share one.

    A span that is too long for any head to reach both its edges is left out.
    """
    taken: Mapping[int, set[int]] = defaultdict(set)  # By layer.
    for span in sorted(spans, key=lambda span: (span.end - span.start, span)):
        within_reach = set(range(max(span.start, span.end - REACH), min(span.end, span.start + REACH)))
        if within_reach:
            layer = next(layer for layer in itertools.count() if not within_reach <= taken[layer])
            yield span, layer, sorted(within_reach - taken[layer])
            taken[layer].update(within_reach)
