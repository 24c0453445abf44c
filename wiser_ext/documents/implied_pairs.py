"""A posterior for a record that holds unary marginals and no pairwise ones."""

import numpy as np

from wiser_ext.sequences.posterior import Posterior, Probabilities, SparsePosterior, ratio
from wiser_ext.sequences.spans import split_tag

# With more tags than this, only the pairs above this probability are kept, as in a posterior dataset.
_MOST_DENSE_TAGS = 25
_SMALLEST_KEPT = 1e-6
_CELLS_AT_ONCE = 2**22
_ROUNDING = 1e-3


def with_implied_pairs(labels: list[str], unary: Probabilities) -> Posterior:
    """Neighbouring tags count as independent, except that in BIO an I tag continues an entity of its type.

    Plain independence would give weight to pairs such as O before I, which a tagger must never learn.
    """
    continues = _continuations(labels)
    if len(labels) <= _MOST_DENSE_TAGS or len(unary) < 2:
        return Posterior(labels, unary, _pairs(unary, continues))
    tokens_at_once = max(_CELLS_AT_ONCE // continues.size, 1)
    cells = []
    values = []
    for start in range(0, len(unary) - 1, tokens_at_once):
        pairs = _pairs(unary[start : start + tokens_at_once + 1], continues).ravel()
        kept = np.flatnonzero(pairs > _SMALLEST_KEPT)
        cells.append(kept + start * continues.size)
        values.append(pairs[kept])
    return SparsePosterior(labels, unary, np.concatenate(cells), np.concatenate(values))


def _continuations(labels: list[str]) -> Probabilities:
    """A (K, K) matrix with a 1 where the second tag can only follow a tag of the first one's type."""
    continues = np.zeros((len(labels), len(labels)), np.float32)
    for inside, label in enumerate(labels):
        position, entity_type = split_tag(label)
        if position == "I" and f"B-{entity_type}" in labels:
            continues[[labels.index(f"B-{entity_type}"), inside], inside] = 1
    return continues


def _pairs(unary: Probabilities, continues: Probabilities) -> Probabilities:
    before = unary[:-1]  # (T - 1, K)
    after = unary[1:]
    # Of the probability of being in an entity of each type, this share goes on into the next token.
    going_on = ratio(after, before @ continues)
    continued = before[:, :, None] * continues * going_on[:, None, :]  # (T - 1, K, K)
    # What is left on either side is paired independently.
    left_before = np.maximum(before - continued.sum(axis=2), 0)
    left_after = np.maximum(after - continued.sum(axis=1), 0)
    left_after[continues.any(axis=0) & (left_after < _ROUNDING)] = 0
    shares_after = ratio(left_after, left_after.sum(axis=1, keepdims=True))
    return continued + left_before[:, :, None] * shares_after[:, None, :]
