"""The student's network and its decoding, compiled. A sentence's result does not depend on its batch.

W words of D numbers, T tokens, H hidden units in each direction, and K tags in the BIO scheme.
"""

import numpy as np

from wiser_ext.sequences.chain import Floats, Ints, kernel

_F = np.float32


@kernel
def _add_product(total: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    """Eight rows at a time, so that `total` is read and written less often."""
    for block in range(len(vector) // 8):
        i = 8 * block
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        e, f, g, h = vector[i + 4], vector[i + 5], vector[i + 6], vector[i + 7]
        for j in range(len(total)):
            first = a * matrix[i, j] + b * matrix[i + 1, j] + c * matrix[i + 2, j] + d * matrix[i + 3, j]
            second = e * matrix[i + 4, j] + f * matrix[i + 5, j] + g * matrix[i + 6, j] + h * matrix[i + 7, j]
            total[j] += first + second


@kernel
def _tanh(values: np.ndarray) -> None:
    """In place: Lambert's continued fraction for half of each, then doubled. Unlike libm's, it vectorises."""
    for j in range(len(values)):
        x = min(max(values[j] * _F(0.5), _F(-4.9)), _F(4.9))
        square = x * x
        p = x * (_F(135135) + square * (_F(17325) + square * (_F(378) + square)))
        q = _F(135135) + square * (_F(62370) + square * (_F(3150) + square * _F(28)))
        values[j] = _F(2) * p * q / (p * p + q * q)


@kernel
def word_vectors(table: np.ndarray, rows: Ints, weights: np.ndarray, offsets: Ints) -> np.ndarray:
    """(W, D)"""
    vectors = np.zeros((len(offsets) - 1, table.shape[1]), _F)
    for word in range(len(vectors)):
        vector = vectors[word]
        for item in range(offsets[word], offsets[word + 1]):
            row, weight = table[rows[item]], weights[item]
            for j in range(len(vector)):
                vector[j] += weight * row[j]
    return vectors


@kernel
def add_lstm_scores(
    scores: np.ndarray,
    states: np.ndarray,
    vectors: np.ndarray,
    words: Ints,
    flags: Ints,
    offsets: Ints,
    is_backward: bool,
    from_word: np.ndarray,
    from_flag: np.ndarray,
    from_hidden: np.ndarray,
    to_tags: np.ndarray,
) -> None:
    """Adds one direction's part of the (T, K) scores. The 4H gates are in torch's order.

    It fills `states` with the (T, H) hidden states, unless that has no rows.
    """
    size, half, by_tag = len(from_hidden), _F(0.5), to_tags.T.copy()
    of_words = np.zeros((len(vectors), 4 * size), _F)  # Once for a word, however often it stands.
    for word in range(len(vectors)):
        _add_product(of_words[word], vectors[word], from_word)
    gates, hidden, cell = np.empty(4 * size, _F), np.empty(size, _F), np.empty(size, _F)
    opening, keeping, new, showing = gates[:size], gates[size:], gates[2 * size :], gates[3 * size :]
    halves = np.full(4 * size, half)  # A sigmoid is a tanh of half its argument, moved and scaled.
    halves[2 * size : 3 * size] = 1
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        hidden[:], cell[:] = 0, 0
        for step in range(end - start):
            token = end - 1 - step if is_backward else start + step
            of_word, of_flag = of_words[words[token]], from_flag[flags[token]]
            for j in range(len(gates)):
                gates[j] = of_word[j] + of_flag[j]
            _add_product(gates, hidden, from_hidden)
            for j in range(len(gates)):
                gates[j] *= halves[j]
            _tanh(gates)
            for j in range(size):
                cell[j] = (half + half * keeping[j]) * cell[j] + (half + half * opening[j]) * new[j]
            for j in range(size):
                hidden[j] = cell[j]
            _tanh(hidden)
            for j in range(size):
                hidden[j] *= half + half * showing[j]
            if len(states):
                for j in range(size):
                    states[token, j] = hidden[j]
            for tag in range(len(by_tag)):
                score = _F(0)
                for j in range(size):
                    score += hidden[j] * by_tag[tag, j]
                scores[token, tag] += score


@kernel
def decode(scores: Floats, transitions: Floats, offsets: Ints) -> tuple[Ints, Floats]:
    """The best path, and at each span's first token the span's probability.

    A `Chain` gives the same. This is up to twice as quick, since it knows the BIO scheme, sums no pairs of
    tags, and passes over the sentences that have no span.
    """
    path, confidences = np.zeros(len(scores), np.int64), np.zeros(len(scores))
    weights = np.exp(transitions)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        _best_path(scores[start:end], transitions, path[start:end])
        if path[start:end].any():
            _span_probabilities(scores[start:end], weights, path[start:end], confidences[start:end])
    return path, confidences


@kernel
def _best_path(scores: Floats, transitions: Floats, path: Ints) -> None:
    length, size = scores.shape
    best = np.full((length, size), -np.inf)
    for t in range(length):
        row = best[t]
        for i in range(size if t else 0):
            before, step = best[t - 1, i], transitions[i]
            for j in range(size):
                row[j] = before + step[j] if before + step[j] > row[j] else row[j]
        for j in range(size):
            row[j] = scores[t, j] + (row[j] if t else 0.0)
    path[length - 1] = best[length - 1].argmax()
    for t in range(length - 2, -1, -1):
        top = -np.inf
        for i in range(size):
            if best[t, i] + transitions[i, path[t + 1]] > top:
                top, path[t] = best[t, i] + transitions[i, path[t + 1]], i


@kernel
def _span_probabilities(scores: Floats, weights: Floats, path: Ints, found: Floats) -> None:
    length, size = scores.shape
    types = size // 2
    # Scaled so that forward[t] sums to 1, and forward[t] * backward[t] is the marginal.
    emitted, forward, backward = np.empty((length, size)), np.zeros((length, size)), np.ones((length, size))
    for t in range(length):
        peak, row = scores[t].max(), forward[t]
        for i in range(size if t else 0):
            before, step = forward[t - 1, i], weights[i]
            for j in range(size):
                row[j] += before * step[j]
        for j in range(size):
            emitted[t, j] = np.exp(max(scores[t, j] - peak, -200.0))
            row[j] = emitted[t, j] * (row[j] if t else 1.0)
        total = row.sum()
        for j in range(size):
            row[j] /= total
            emitted[t, j] /= total
    for t in range(length - 2, -1, -1):
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += weights[i, j] * emitted[t + 1, j] * backward[t + 1, j]
            backward[t, i] = total
    for start in range(length):
        if 0 < path[start] <= types:
            inside, last, share = path[start] + types, start, forward[start, path[start]]
            while last + 1 < length and path[last + 1] == inside:
                share *= weights[path[last], inside] * emitted[last + 1, inside]
                last += 1
            rest = backward[last, path[last]]
            if last + 1 < length:
                rest -= weights[path[last], inside] * emitted[last + 1, inside] * backward[last + 1, inside]
            found[start] = min(max(share * rest, 0.0), 1.0)
