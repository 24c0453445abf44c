"""From log scores to log Z, each token's marginal and the expected transitions: 500 sequences of 230."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import Case, Contender, close

_SEQUENCES, _LENGTH = 500, 230


def _inputs(num_tags: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    return 2 * random.normal(size=(_SEQUENCES * _LENGTH, num_tags)), random.dirichlet(
        np.ones(num_tags), num_tags
    )


def _ours(num_tags: int) -> Contender:
    from wiser_ext.sequences.chain import Chain, offsets_of

    scores, transitions = _inputs(num_tags)
    chain = Chain(
        scores, np.log(transitions)[None], np.zeros(len(scores), np.int64), offsets_of([_LENGTH] * _SEQUENCES)
    )
    return Contender(lambda: chain.summed_marginals(chain.transition_ids, 1))


def _hmmlearn(num_tags: int, in_logs: bool) -> Contender:
    from hmmlearn import _hmmc

    (scores, transitions), start = _inputs(num_tags), np.ones(num_tags)

    def scaled(frames: np.ndarray) -> tuple[Any, ...]:
        log_partition, forward, scales = _hmmc.forward_scaling(start, transitions, frames)
        backward = _hmmc.backward_scaling(start, transitions, frames, scales)
        pairs = _hmmc.compute_scaling_xi_sum(forward, transitions, backward, frames)
        return log_partition, forward * backward / scales[:, None], pairs

    def logs(frames: np.ndarray) -> tuple[Any, ...]:
        log_partition, forward = _hmmc.forward_log(start, transitions, frames)
        backward = _hmmc.backward_log(start, transitions, frames)
        pairs = np.exp(_hmmc.compute_log_xi_sum(forward, transitions, backward, frames))
        return log_partition, np.exp(forward + backward - log_partition), pairs

    def work() -> list[tuple[Any, ...]]:
        sequences = scores.reshape(_SEQUENCES, _LENGTH, num_tags)
        return list(map(logs, sequences) if in_logs else map(scaled, np.exp(sequences)))

    def output(results: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        log_partition, unary, pairs = zip(*results, strict=True)
        return log_partition, np.concatenate(unary), [sum(pairs)]

    return Contender(work, output)


CASES = [
    Case(
        f"Forward-backward, {num_tags} tags",
        partial(_ours, num_tags),
        {
            "hmmlearn, scaled": partial(_hmmlearn, num_tags, False),
            "hmmlearn, in logs": partial(_hmmlearn, num_tags, True),
        },
        partial(close, tolerance=1e-8),
        rounds=15,
    )
    for num_tags in (3, 17)
]
