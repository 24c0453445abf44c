"""Compiled inference on linear chains, shared by the HMMs and the CRF.

Sequences lie end to end: N sequences of T tokens in all, over K tags. Scores are logarithms, and
minus infinity forbids a tag or a transition.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Below this a sum of scaled probabilities may have lost terms, so it is done again in log space.
_UNDERFLOW = 1e-200
# Paths whose scores differ by less are tied. The lower tag index wins a tie, and O has index 0.
_TIE = 1e-9


class Marginals(NamedTuple):
    log_partition: Floats  # (N,)
    unary: Floats  # (T, K)
    pairwise: Floats  # (T, K, K): row t is tokens t - 1 and t, and is zero where a sequence starts


@dataclass(frozen=True)
class Chain:
    unary: Floats  # (T, K), start and end scores included
    transitions: Floats  # (M, K, K)
    transition_ids: Ints  # (T,): which of the M matrices leads into each token
    offsets: Ints  # (N + 1,): where each sequence starts, and T

    def marginals(self) -> Marginals:
        return Marginals(*_forward_backward(*self._arrays()))

    def viterbi(self) -> Ints:
        """(T,) the best path of every sequence."""
        return _viterbi(*self._arrays())

    def _arrays(self) -> tuple[Floats, Floats, Ints, Ints]:
        # One memory layout, so that each kernel compiles once.
        return (
            np.ascontiguousarray(self.unary, dtype=np.float64),
            np.ascontiguousarray(self.transitions, dtype=np.float64),
            np.ascontiguousarray(self.transition_ids, dtype=np.int64),
            np.ascontiguousarray(self.offsets, dtype=np.int64),
        )


def offsets_of(lengths: list[int] | Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


@njit(cache=True, nogil=True)
def _forward_backward(
    unary: Floats, transitions: Floats, transition_ids: Ints, offsets: Ints
) -> tuple[Floats, Floats, Floats]:
    """The forward pass leaves P(previous tag | tag, tokens so far) in `pairwise`. The backward pass
    multiplies that by the tag's marginal, and so needs no messages of its own."""
    num_tokens, num_tags = unary.shape
    log_partition = np.zeros(len(offsets) - 1)
    marginals = np.zeros((num_tokens, num_tags))
    pairwise = np.zeros((num_tokens, num_tags, num_tags))
    highest = transitions.max() if transitions.size else 0.0
    weights = np.exp(transitions - highest)
    message, previous, scaled = np.empty(num_tags), np.empty(num_tags), np.empty(num_tags)

    for sequence in range(len(offsets) - 1):
        start, end = offsets[sequence], offsets[sequence + 1]
        if start == end:
            continue
        for t in range(start, end):
            matrix = transition_ids[t]
            peak = -np.inf
            for j in range(num_tags):
                message[j] = unary[t, j]
                if t > start:
                    total = 0.0
                    for i in range(num_tags):
                        pairwise[t, i, j] = scaled[i] * weights[matrix, i, j]
                        total += pairwise[t, i, j]
                    if total > _UNDERFLOW:
                        for i in range(num_tags):
                            pairwise[t, i, j] /= total
                        message[j] += np.log(total) + highest
                    else:
                        message[j] += _softmax_into(previous + transitions[matrix, :, j], pairwise[t, :, j])
                peak = max(peak, message[j])
            log_partition[sequence] += peak
            for j in range(num_tags):
                previous[j] = message[j] - peak
                scaled[j] = np.exp(previous[j])

        log_partition[sequence] += np.log(scaled.sum())
        marginals[end - 1] = scaled / scaled.sum()
        for t in range(end - 1, start, -1):
            for i in range(num_tags):
                for j in range(num_tags):
                    pairwise[t, i, j] *= marginals[t, j]
                    marginals[t - 1, i] += pairwise[t, i, j]
    return log_partition, marginals, pairwise


@njit(cache=True, nogil=True)
def _softmax_into(scores: Floats, out: Floats) -> float:
    """Writes softmax(scores) to `out`, and returns their log-sum-exp."""
    peak = scores.max()
    if peak == -np.inf:
        out[:] = 0.0
        return -np.inf
    total = np.exp(scores - peak).sum()
    out[:] = np.exp(scores - peak) / total
    return peak + np.log(total)


@njit(cache=True, nogil=True)
def _viterbi(unary: Floats, transitions: Floats, transition_ids: Ints, offsets: Ints) -> Ints:
    num_tokens, num_tags = unary.shape
    path = np.zeros(num_tokens, dtype=np.int64)
    best_previous = np.zeros((num_tokens, num_tags), dtype=np.int32)
    score, previous = np.empty(num_tags), np.empty(num_tags)

    for sequence in range(len(offsets) - 1):
        start, end = offsets[sequence], offsets[sequence + 1]
        if start == end:
            continue
        score[:] = unary[start]
        for t in range(start + 1, end):
            peak = score.max()  # Scores stay near zero, where ties can be told from rounding.
            for i in range(num_tags):
                previous[i] = score[i] - peak
            for j in range(num_tags):
                best = -np.inf
                for i in range(num_tags):
                    candidate = previous[i] + transitions[transition_ids[t], i, j]
                    if candidate > best + _TIE:
                        best, best_previous[t, j] = candidate, i
                score[j] = best + unary[t, j]
        path[end - 1] = np.argmax(score >= score.max() - _TIE)
        for t in range(end - 1, start, -1):
            path[t - 1] = best_previous[t, path[t]]
    return path


@njit(cache=True, nogil=True)
def sample_paths(start: Floats, transitions: Floats, offsets: Ints, uniform: Floats) -> Ints:
    """(T,) paths of a Markov chain with these probabilities, from one uniform number per token."""
    path = np.zeros(len(uniform), dtype=np.int64)
    for sequence in range(len(offsets) - 1):
        for t in range(offsets[sequence], offsets[sequence + 1]):
            probabilities = start if t == offsets[sequence] else transitions[path[t - 1]]
            path[t] = min(np.searchsorted(np.cumsum(probabilities), uniform[t]), len(start) - 1)
    return path
