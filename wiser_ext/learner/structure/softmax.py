"""A softmax regression on hashed features and vectors, fitted by stochastic dual coordinate ascent.

N is the number of examples, M of the features of each, F of the known features, D the width of a vector and K
the number of choices.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Floats, Ints, kernel

Hashes = NDArray[np.uint32]
Singles = NDArray[np.float32]
ABSENT = 0  # The hash of a feature that an example lacks.

_NEGLIGIBLE_STEP = 1e-3


class Inputs(NamedTuple):
    hashes: Hashes  # (N, M)
    values: Singles  # (M,) the size of the feature in each column
    dense: Singles  # (N, D)


@dataclass(frozen=True)
class Softmax:
    hashes: Hashes  # (F,) in order
    sparse: Singles  # (F, K)
    dense: Singles  # (K, D)

    @classmethod
    def fit(cls, inputs: Inputs, offsets: Floats, targets: Floats, costs: Floats, epochs: int) -> "Softmax":
        """Minimises half the squared weights, plus each example's cross-entropy times its cost.

        `offsets` (N, K) are added to the scores, and are -inf where a choice is impossible.
        """
        hashes, counts = np.unique(inputs.hashes, return_counts=True)
        # What was seen once, with the usual choice, is most of the features and teaches nothing.
        of_rare_choices = inputs.hashes[targets[:, 0] < 1].ravel()
        hashes = np.setdiff1d(np.r_[hashes[counts > 1], of_rare_choices], [ABSENT]).astype(np.uint32)
        count, choices = targets.shape
        sparse = np.zeros((len(hashes), choices), np.float32)
        dense = np.zeros((choices, inputs.dense.shape[1]), np.float32)
        columns = _columns(hashes, inputs.hashes)
        duals = np.zeros((count, choices))
        random = np.random.default_rng(0)
        for _ in range(epochs):
            examples = (columns, inputs.values, inputs.dense, offsets, targets, costs)
            _epoch(random.permutation(count), *examples, duals, sparse, dense)
        return cls(hashes, sparse, dense)

    def scores(self, inputs: Inputs) -> Floats:
        """(N, K)"""
        scores = (inputs.dense @ self.dense.T).astype(float)
        _add_sparse_scores(_columns(self.hashes, inputs.hashes), inputs.values, self.sparse, scores)
        return scores


@kernel
def _columns(known: Hashes, hashes: Hashes) -> NDArray[np.int32]:
    """(N, M) each feature's place among the known ones, or -1."""
    columns = np.full(hashes.shape, -1, np.int32)
    # Hashes are spread evenly, so their first bits say where to look.
    firsts = np.searchsorted(known.astype(np.int64), np.arange(2**16 + 1) << 16)
    for row in range(hashes.shape[0]):
        for cell in range(hashes.shape[1]):
            bucket = hashes[row, cell] >> 16
            for place in range(firsts[bucket], firsts[bucket + 1]):
                if known[place] == hashes[row, cell]:
                    columns[row, cell] = place
    return columns


@kernel
def _add_sparse_scores(columns: NDArray[np.int32], values: Singles, sparse: Singles, scores: Floats) -> None:
    for row in range(len(columns)):
        for cell in range(len(values)):
            if columns[row, cell] >= 0:
                for choice in range(scores.shape[1]):
                    scores[row, choice] += values[cell] * sparse[columns[row, cell], choice]


@kernel
def _epoch(
    order: Ints,
    columns: NDArray[np.int32],
    values: Singles,
    vectors: Singles,
    offsets: Floats,
    targets: Floats,
    costs: Floats,
    duals: Floats,
    sparse: Singles,
    dense: Singles,
) -> None:
    """Moves each example's dual variables towards its error, as far as is sure to raise the dual objective.

    The step is that of Prox-SDCA (Shalev-Shwartz and Zhang 2014).
    """
    choices = targets.shape[1]
    scores = np.empty(choices)
    direction = np.empty(choices)
    for row in order:
        squared_length = 0.0
        scores[:] = offsets[row]
        for cell in range(len(values)):
            if columns[row, cell] >= 0:
                squared_length += values[cell] ** 2
                for choice in range(choices):
                    scores[choice] += values[cell] * sparse[columns[row, cell], choice]
        for choice in range(choices):
            if offsets[row, choice] > -np.inf:
                product = np.float32(0)
                for dimension in range(vectors.shape[1]):
                    product += vectors[row, dimension] * dense[choice, dimension]
                scores[choice] += product
        top = scores.max()
        total = 0.0
        for choice in range(choices):
            direction[choice] = np.exp(scores[choice] - top)
            total += direction[choice]
        squared_direction = 0.0
        for choice in range(choices):
            direction[choice] = targets[row, choice] - direction[choice] / total - duals[row, choice]
            squared_direction += direction[choice] ** 2
        if squared_direction < _NEGLIGIBLE_STEP**2:
            continue
        gap = 0.0  # The divergence of the dual's distribution from the model's.
        for choice in range(choices):
            chance = targets[row, choice] - duals[row, choice]
            if chance > 0:
                gap += chance * (np.log(chance * total) - scores[choice] + top)
        for dimension in range(vectors.shape[1]):
            squared_length += vectors[row, dimension] ** 2
        step = min(1.0, (gap / squared_direction + 1) / (2 + costs[row] * squared_length))
        for choice in range(choices):
            duals[row, choice] += step * direction[choice]
            change = np.float32(costs[row] * step * direction[choice])
            if change != 0:
                for cell in range(len(values)):
                    if columns[row, cell] >= 0:
                        sparse[columns[row, cell], choice] += change * values[cell]
                for dimension in range(vectors.shape[1]):
                    dense[choice, dimension] += change * vectors[row, dimension]
