"""A chain in which a token's score depends only on its tag, and on whether the tag before was the same.

There are C = 2K moves: move k stays in tag k, and move K + k enters it from another. A document starts
from O. Unlike a general chain, it needs no K x K matrix for each pattern of votes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.sequences.chain import TIE, Floats, Ints, Marginals, PickedMarginals, kernel

# No move is less likely than this, beside the likeliest, so that one that is forced cannot underflow.
_LOG_FLOOR = -200.0


class ExpectedMoves(NamedTuple):
    transitions: Floats  # (K, K)
    by_group: Floats  # (groups, C)
    log_partition: float


@dataclass(frozen=True)
class MoveChain:
    """All scores are logarithms. Only `unary` may forbid a tag."""

    transitions: Floats  # (K, K)
    by_move: Floats  # (M, C)
    ids: Ints  # (T,): which row of `by_move` each token has
    offsets: Ints  # (N + 1,)
    unary: Floats  # (T, K), or (0, K) for none

    def marginals(self) -> Marginals:
        size = len(self.transitions)
        unary, pairwise = np.empty((len(self.ids), size)), np.zeros((len(self.ids), size, size))
        log_partition, _ = self._run(self.ids, len(self.by_move), unary, pairwise)
        return Marginals(log_partition, unary, pairwise)

    def staying_marginals(self) -> PickedMarginals:
        """Of the pairwise marginals, only the (T, K) chances that a token has the tag of the one before."""
        size = len(self.transitions)
        unary = np.empty((len(self.ids), size))
        _, moves = self._run(np.arange(len(self.ids)), len(self.ids), unary, np.zeros((0, size, size)))
        staying = moves.by_group[:, :size]
        staying[self.offsets[self.offsets < len(staying)]] = 0  # The O before a document is no token.
        return PickedMarginals(unary, staying)

    def expected_moves(self, groups: Ints, num_groups: int) -> ExpectedMoves:
        """The moves into token t are added to row `groups[t]`."""
        size = len(self.transitions)
        return self._run(groups, num_groups, np.zeros((0, size)), np.zeros((0, size, size)))[1]

    def viterbi(self) -> Ints:
        """(T,) the best path of every document."""
        return _viterbi(*self._arrays())

    def _run(
        self, groups: Ints, num_groups: int, unary: Floats, pairwise: Floats
    ) -> tuple[Floats, ExpectedMoves]:
        """Fills `unary` and `pairwise`, unless they have no rows. It gives each document's log Z too."""
        size = len(self.transitions)
        transitions, by_group = np.zeros((size, size)), np.zeros((num_groups, 2 * size))
        log_partition = _forward_backward(
            *self._arrays(), np.ascontiguousarray(groups, np.int64), transitions, by_group, unary, pairwise
        )
        return log_partition, ExpectedMoves(transitions, by_group, float(log_partition.sum()))

    def _arrays(self) -> list[Any]:
        scores = (
            np.ascontiguousarray(one, np.float64) for one in (self.transitions, self.by_move, self.unary)
        )
        # A tuple's length is known when compiling, so the loops over very few tags unroll.
        few_tags = (0,) * (len(self.transitions) if len(self.transitions) <= 3 else 1)
        return [few_tags, *scores, *(np.ascontiguousarray(one, np.int64) for one in (self.ids, self.offsets))]


@kernel
def _forward_backward(
    few_tags: tuple[int, ...],
    transitions: Floats,
    by_move: Floats,
    unary: Floats,
    ids: Ints,
    offsets: Ints,
    groups: Ints,
    pair_sums: Floats,
    move_sums: Floats,
    marginals: Floats,
    pairwise: Floats,
) -> Floats:
    """As in `sequences.chain`, the backward pass hands each token's marginal on to the one before."""
    size, longest = len(few_tags) if len(few_tags) > 1 else len(transitions), 0
    for document in range(len(offsets) - 1):
        longest = max(longest, offsets[document + 1] - offsets[document])
    changes, weights, peaks = np.exp(transitions), np.empty(by_move.shape), np.empty(len(by_move))
    for m in range(len(by_move)):
        peaks[m] = by_move[m].max()
        for move in range(2 * size):
            weight = np.exp(max(by_move[m, move] - peaks[m], _LOG_FLOOR))
            weights[m, move] = weight * changes[move, move] if move < size else weight
    for k in range(size):
        changes[k, k] = 0
    into = changes.T.copy()
    # By position: a multiple of P(the tag before | tokens so far), and of the same for this tag, unseen.
    before, arriving = np.zeros((longest + 1, size)), np.empty((longest, size))
    before[0, 0] = 1
    marginal, entering = np.empty(size), np.empty(size)
    log_partition = np.zeros(len(offsets) - 1)

    for document in range(len(offsets) - 1):
        start, length = np.uint64(offsets[document]), np.uint64(offsets[document + 1] - offsets[document])
        log_scale, total = 0.0, 1.0
        for step in range(length):
            t, after = start + step, step + np.uint64(1)
            row, peak, total = np.uint64(ids[t]), -np.inf if len(unary) else 0.0, 0.0
            for j in range(size if len(unary) else 0):
                peak = max(peak, unary[t, j])
            for j in range(size):
                others = 0.0
                for i in range(size):
                    others += before[step, i] * into[j, i]
                weight = before[step, j] * weights[row, j] + others * weights[row, size + j]
                arriving[step, j] = weight
                if len(unary) and unary[t, j] < peak:
                    weight *= np.exp(unary[t, j] - peak)
                before[after, j] = weight
                total += weight
            log_scale += peak + peaks[row]
            if not 1e-20 < total < 1e20:
                for j in range(size):
                    before[after, j] /= total
                log_scale, total = log_scale + np.log(total), 1.0
        log_partition[document] = log_scale + np.log(total)

        for j in range(size):
            marginal[j] = before[length, j] / total
        for back in range(length):
            step = length - back - np.uint64(1)
            t = start + step
            row, group = np.uint64(ids[t]), np.uint64(groups[t])
            for j in range(size if len(marginals) else 0):
                marginals[t, j] = marginal[j]
            for j in range(size):
                share = marginal[j] / max(arriving[step, j], 1e-300)
                stays = share * before[step, j] * weights[row, j]
                move_sums[group, j] += stays
                move_sums[group, size + j] += max(marginal[j] - stays, 0.0)
                pair_sums[j, j] += stays
                marginal[j], entering[j] = stays, share * weights[row, size + j]
            for i in range(size if len(pairwise) and step > 0 else 0):
                for j in range(size):
                    pairwise[t, i, j] = before[step, i] * changes[i, j] * entering[j]
                pairwise[t, i, i] = marginal[i]
            for i in range(size):
                message, leaves = before[step, i], 0.0
                for j in range(size):
                    pair = message * changes[i, j] * entering[j]
                    pair_sums[i, j] += pair
                    leaves += pair
                marginal[i] += leaves
    return log_partition


@kernel
def _viterbi(
    few_tags: tuple[int, ...], transitions: Floats, by_move: Floats, unary: Floats, ids: Ints, offsets: Ints
) -> Ints:
    size = len(few_tags) if len(few_tags) > 1 else len(transitions)
    changes, path, scores = transitions.copy(), np.zeros(len(ids), np.int64), np.empty((len(ids), size))
    for k in range(size):
        changes[k, k] = -np.inf
    before, best = np.empty(size), np.empty(size)
    for document in range(len(offsets) - 1):
        before[:], before[0] = -np.inf, 0.0
        for t in range(offsets[document], offsets[document + 1]):
            row, peak = ids[t], -np.inf
            for j in range(size):
                best[j] = -np.inf
            for i in range(size):
                for j in range(size if before[i] > -np.inf else 0):
                    candidate = before[i] + changes[i, j]
                    best[j] = candidate if candidate > best[j] else best[j]
            for j in range(size):
                stays = before[j] + transitions[j, j] + by_move[row, j]
                best[j] = max(stays, best[j] + by_move[row, size + j]) + (unary[t, j] if len(unary) else 0.0)
                peak = max(peak, best[j])
            for j in range(size):  # Scores stay near zero, where ties can be told from rounding.
                before[j] = scores[t, j] = best[j] - peak
        for t in range(offsets[document + 1] - 1, offsets[document] - 1, -1):
            peak = -np.inf
            for i in range(size):
                score = scores[t, i]
                if t + 1 < offsets[document + 1]:
                    j = path[t + 1]
                    score += transitions[i, j] + by_move[ids[t + 1], j if i == j else size + j]
                if score > peak + TIE:
                    peak, path[t] = score, i
    return path
