"""Compiled inference on linear chains, shared by the HMMs and the CRF.

Sequences lie end to end: N sequences of T tokens in all, over K tags. Scores are logarithms, and
minus infinity forbids a tag or a transition.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# A product of three probabilities above this cannot underflow. A step with a smaller one is done in logs.
_SMALLEST = 1e-80
_LOG_SMALLEST = float(np.log(_SMALLEST))
# Paths whose scores differ by less are tied. The lower tag index wins a tie, and O has index 0.
TIE = 1e-9
_NO_PAIRS = np.zeros((2, 0), np.int64)


class _OptionalCache(FunctionCache):
    """numba's cache of compiled code, which would raise from the kernel's call if the disk were full."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and may now name a file with an earlier release's code.
            with contextlib.suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles at the first call. Sums may be reordered, so that they vectorise, but infinities hold."""
    compiled = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(function)
    with contextlib.suppress(RuntimeError):  # No folder can be written, so each process compiles.
        compiled._cache = _OptionalCache(function)
    return compiled


def lacks_compiled_code() -> bool:
    """Whether the largest kernel has still to be compiled, and could be kept then."""
    cache = _forward_backward._cache
    return isinstance(cache, _OptionalCache) and not cache._cache_file._load_index()


class Marginals(NamedTuple):
    log_partition: Floats  # (N,)
    unary: Floats  # (T, K)
    pairwise: Floats  # (T, K, K): row t is tokens t - 1 and t, and is zero where a sequence starts


class PickedMarginals(NamedTuple):
    unary: Floats  # (T, K)
    pairs: Floats  # (T, C): as `Marginals.pairwise`, for C chosen pairs of tags


@dataclass(frozen=True)
class Chain:
    unary: Floats  # (T, K), start and end scores included
    transitions: Floats  # (M, K, K)
    transition_ids: Ints  # (T,): which of the M matrices leads into each token
    offsets: Ints  # (N + 1,): where each sequence starts, and T

    @property
    def num_tokens(self) -> int:
        return len(self.unary)

    def cut(self, start: int, end: int) -> "Chain":
        """Tokens `start` to `end`. A sequence that is cut starts or ends there."""
        offsets = _cut_offsets(self.offsets, start, end)
        return Chain(self.unary[start:end], self.transitions, self.transition_ids[start:end], offsets)

    def marginals(self) -> Marginals:
        return self.summed_marginals(np.arange(len(self.unary)), len(self.unary))

    def summed_marginals(self, groups: Ints, num_groups: int) -> Marginals:
        """With (groups, K, K) pairwise marginals: those into token t are added to row `groups[t]`."""
        num_tags = self.unary.shape[1]
        sums = np.zeros((num_groups, num_tags, num_tags))
        groups = np.ascontiguousarray(groups, np.int64)
        log_partition, unary, _ = _forward_backward(*self._arrays(), groups, sums, _NO_PAIRS)
        return Marginals(log_partition, unary, sums)

    def picked_marginals(self, pairs: Ints) -> PickedMarginals:
        """Keeps the pairwise marginals of only these (2, C) pairs, so memory does not grow with K x K."""
        num_tags = self.unary.shape[1]
        one_group = np.zeros(self.num_tokens, np.int64)
        sums = np.zeros((1, num_tags, num_tags))
        _, unary, picked = _forward_backward(*self._arrays(), one_group, sums, np.ascontiguousarray(pairs))
        return PickedMarginals(unary, picked)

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


class StreamedChain:
    """A chain whose scores come block by block, and are dropped once they are passed. Cut it in order."""

    def __init__(self, blocks: Iterator[Floats], transitions: Floats, transition_ids: Ints, offsets: Ints):
        self.offsets = offsets
        self.num_tokens = len(transition_ids)
        self._blocks = blocks
        self._transitions = transitions
        self._transition_ids = transition_ids
        self._held = np.zeros((0, transitions.shape[1]))
        self._first_held = 0

    def cut(self, start: int, end: int) -> Chain:
        """Tokens `start` to `end`. No earlier token can be asked for afterwards."""
        parts = [self._held]
        held_until = self._first_held + len(self._held)
        while held_until < end:
            parts.append(next(self._blocks))
            held_until += len(parts[-1])
        if end == self.num_tokens:
            parts.extend(self._blocks)  # There are none left, but their source may have a bar to close.
        scores = np.concatenate(parts) if len(parts) > 1 else self._held
        self._held = scores[start - self._first_held :]
        self._first_held = start
        offsets = _cut_offsets(self.offsets, start, end)
        return Chain(self._held[: end - start], self._transitions, self._transition_ids[start:end], offsets)


def _cut_offsets(offsets: Ints, start: int, end: int) -> Ints:
    return np.r_[start, offsets[(offsets > start) & (offsets < end)], end] - start


def offsets_of(lengths: list[int] | Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return offsets.cumsum()


@kernel
def _forward_backward(
    unary: Floats,
    transitions: Floats,
    transition_ids: Ints,
    offsets: Ints,
    groups: Ints,
    sums: Floats,
    pairs: Ints,
) -> tuple[Floats, Floats, Floats]:
    """The forward pass finds P(tag | tokens so far). That gives P(previous tag | tag), by which the backward
    pass hands each token's marginal on to the one before, so it needs no messages of its own.

    The marginals of `pairs` are moved out of `sums` at each token, and returned.
    """
    picked = np.zeros((len(unary), pairs.shape[1]))
    num_tags, longest = unary.shape[1], 0
    for sequence in range(len(offsets) - 1):
        longest = max(longest, offsets[sequence + 1] - offsets[sequence])
    log_partition, marginals = np.zeros(len(offsets) - 1), np.empty(unary.shape)
    weights, peaks, is_extreme = _weights(transitions)
    # By position: a multiple of P(tag | tokens so far), or its log; and the same before the token is seen.
    messages, in_logs = np.empty((longest, num_tags)), np.empty(longest, np.bool_)
    incoming, shares = np.empty((longest, num_tags)), np.empty(num_tags)

    for sequence in range(len(offsets) - 1):
        start, length = np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1] - offsets[sequence])
        log_scale, total = 0.0, 1.0
        for step in range(length):
            t, before = start + step, step - np.uint64(1)
            matrix, peak, total = np.uint64(transition_ids[t]), -np.inf, 0.0
            needs_logs = step > 0 and (in_logs[before] or is_extreme[matrix])
            for j in range(num_tags):
                peak = max(peak, unary[t, j])
            for j in range(num_tags):
                arriving, gap = 0.0 if step > 0 else 1.0, unary[t, j] - peak
                for i in range(num_tags if step > 0 else 0):
                    arriving += messages[before, i] * weights[1, matrix, j, i]
                needs_logs |= (gap < _LOG_SMALLEST) & (gap > -np.inf)
                incoming[step, j], messages[step, j] = arriving, arriving * (np.exp(gap) if gap else 1.0)
                total += messages[step, j]
            for j in range(num_tags):
                needs_logs |= (messages[step, j] > 0) & (messages[step, j] < _SMALLEST * total)
            in_logs[step] = False
            if needs_logs:
                log_scale += _step_in_logs(messages, in_logs, np.int64(step), transitions[matrix], unary[t])
                total = 1.0
                continue
            log_scale += peak + (peaks[matrix] if step > 0 else 0.0)
            if not 1e-20 < total < 1e20:  # Dividing at every token would cost as much as all else.
                for j in range(num_tags):
                    messages[step, j] /= total
                log_scale, total = log_scale + np.log(total), 1.0
        log_partition[sequence] = log_scale + np.log(total)

        for back in range(length):
            step = length - back - np.uint64(1)
            t, before = start + step, step - np.uint64(1)
            for j in range(num_tags if back == 0 else 0):
                marginals[t, j] = np.exp(messages[step, j]) if in_logs[step] else messages[step, j] / total
            if step == 0:
                break
            matrix, group, earlier = np.uint64(transition_ids[t]), np.uint64(groups[t]), t - np.uint64(1)
            if in_logs[before] or is_extreme[matrix]:
                logs = _logs(messages[before], in_logs[before])
                _back_in_logs(logs, transitions[matrix], marginals[t], marginals[earlier], sums[group])
            else:
                for j in range(num_tags):
                    shares[j] = marginals[t, j] * (1 / max(incoming[step, j], 1e-300))
                for i in range(num_tags):
                    message, marginal = messages[before, i], 0.0
                    for j in range(num_tags):
                        pair = message * weights[0, matrix, i, j] * shares[j]
                        sums[group, i, j] += pair
                        marginal += pair
                    marginals[earlier, i] = marginal
            for place in range(pairs.shape[1]):
                picked[t, place] = sums[group, pairs[0, place], pairs[1, place]]
                sums[group, pairs[0, place], pairs[1, place]] = 0
    return log_partition, marginals, picked


@kernel
def _weights(transitions: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """exp(each matrix less its peak) and its transpose, the peaks, and which matrices need logs."""
    count, num_tags, _ = transitions.shape
    weights, peaks = np.empty((2, count, num_tags, num_tags)), np.empty(count)
    is_extreme = np.zeros(count, np.bool_)
    for matrix in range(count):
        peaks[matrix] = _peak(transitions[matrix].ravel())
        for i in range(num_tags):
            for j in range(num_tags):
                gap = transitions[matrix, i, j] - peaks[matrix]
                weights[0, matrix, i, j] = weights[1, matrix, j, i] = np.exp(gap)
                is_extreme[matrix] |= -np.inf < gap < _LOG_SMALLEST
    return weights, peaks, is_extreme


@kernel
def _step_in_logs(
    messages: Floats, in_logs: NDArray[np.bool_], step: int, transitions: Floats, unary: Floats
) -> float:
    """Sets the step's message, and returns the log of what it was divided by."""
    message = messages[step]
    for j in range(len(unary)):
        message[j] = unary[j]
    if step:
        logs = _logs(messages[step - 1], in_logs[step - 1])
        for j in range(len(unary)):
            message[j] += _softmax(logs + transitions[:, j])[1]
    probabilities, log_total = _softmax(message)
    for j in range(len(unary)):
        message[j] -= log_total
        in_logs[step] |= -np.inf < message[j] < _LOG_SMALLEST
    for j in range(0 if in_logs[step] else len(unary)):
        message[j] = probabilities[j]
    return log_total


@kernel
def _back_in_logs(logs: Floats, transitions: Floats, marginal: Floats, earlier: Floats, sums: Floats) -> None:
    earlier[:] = 0
    for j in range(len(logs)):
        for i, chance in enumerate(_softmax(logs + transitions[:, j])[0]):
            sums[i, j] += chance * marginal[j]
            earlier[i] += chance * marginal[j]


@kernel
def _logs(message: Floats, is_in_logs: bool) -> Floats:
    return message if is_in_logs else np.log(message)


@kernel
def _softmax(scores: Floats) -> tuple[Floats, float]:
    """With the scores' log-sum-exp. It is all zeros if all are forbidden."""
    peak = _peak(scores)
    weights = np.exp(scores - peak)
    return weights / max(weights.sum(), 1.0), peak + np.log(weights.sum())


@kernel
def _peak(scores: Floats) -> float:
    peak = -np.inf
    for score in scores:
        peak = max(peak, score)
    return peak if peak > -np.inf else 0.0


@kernel
def _viterbi(unary: Floats, transitions: Floats, transition_ids: Ints, offsets: Ints) -> Ints:
    """Keeps only each tag's best score going forward, and finds the step that gave it on the way back."""
    num_tokens, num_tags = unary.shape
    path, scores, best = np.zeros(num_tokens, np.int64), np.empty(unary.shape), np.empty(num_tags)
    for sequence in range(len(offsets) - 1):
        start, end = np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])
        for t in range(start, end):
            matrix, before, peak = np.uint64(transition_ids[t]), t - np.uint64(1), -np.inf
            for j in range(num_tags):
                best[j] = -np.inf if t > start else 0.0
            for i in range(num_tags if t > start else 0):
                score = scores[before, i]
                for j in range(num_tags):
                    candidate = score + transitions[matrix, i, j]
                    best[j] = candidate if candidate > best[j] else best[j]
            for j in range(num_tags):
                best[j] += unary[t, j]
                peak = max(peak, best[j])
            for j in range(num_tags):  # Scores stay near zero, where ties can be told from rounding.
                scores[t, j] = best[j] - peak
        for t in range(offsets[sequence + 1] - 1, offsets[sequence] - 1, -1):
            peak, is_last = -np.inf, t + 1 == offsets[sequence + 1]
            for i in range(num_tags):
                onward = 0.0 if is_last else transitions[transition_ids[t + 1], i, path[t + 1]]
                if scores[t, i] + onward > peak + TIE:
                    peak, path[t] = scores[t, i] + onward, i
    return path


@kernel
def sample_paths(start: Floats, transitions: Floats, offsets: Ints, uniform: Floats) -> Ints:
    """(T,) paths of a Markov chain with these probabilities, from one uniform number per token."""
    path = np.zeros(len(uniform), dtype=np.int64)
    for sequence in range(len(offsets) - 1):
        for t in range(offsets[sequence], offsets[sequence + 1]):
            probabilities = start if t == offsets[sequence] else transitions[path[t - 1]]
            path[t] = min(np.searchsorted(np.cumsum(probabilities), uniform[t]), len(start) - 1)
    return path
