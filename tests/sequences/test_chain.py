import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import logsumexp
from support import all_paths, marginals_of

from wiser_ext.sequences.chain import Chain, offsets_of


@given(
    seed=st.integers(0, 10**6),
    lengths=st.lists(st.integers(0, 4), min_size=1, max_size=3),
    num_tags=st.integers(1, 4),
    scale=st.sampled_from([1, 30, 150, 1e5]),
    forbids=st.booleans(),
)
def test_inference_equals_enumeration(seed, lengths, num_tags, scale, forbids):
    random, total = np.random.default_rng(seed), sum(lengths)
    transitions = random.normal(size=(3, num_tags, num_tags)) * scale
    if forbids:
        transitions[:, :, 1:][random.random((3, num_tags, num_tags - 1)) < 0.5] = -np.inf
    unary = random.normal(size=(total, num_tags)) * scale
    chain = Chain(unary, transitions, random.integers(3, size=total), offsets_of(lengths))
    result, best = chain.marginals(), chain.viterbi()
    by_matrix = [result.pairwise[chain.transition_ids == matrix].sum(axis=0) for matrix in range(3)]
    np.testing.assert_allclose(
        chain.summed_marginals(chain.transition_ids, 3).pairwise, by_matrix, atol=1e-10
    )

    for sequence, (start, length) in enumerate(zip(chain.offsets, lengths, strict=False)):
        if not length:
            assert result.log_partition[sequence] == 0
            continue
        tokens, paths = np.arange(start, start + length), all_paths(length, num_tags)
        matrices = chain.transition_ids[tokens[1:]]
        scores = np.array(
            [unary[tokens, p].sum() + transitions[matrices, p[:-1], p[1:]].sum() for p in paths]
        )
        expected_unary, expected_pairwise = marginals_of(paths, np.exp(scores - logsumexp(scores)), num_tags)
        assert result.log_partition[sequence] == pytest.approx(logsumexp(scores))
        np.testing.assert_allclose(result.unary[tokens], expected_unary, atol=1e-8)
        np.testing.assert_allclose(result.pairwise[tokens[1:]], expected_pairwise, atol=1e-8)
        assert best[tokens].tolist() == paths[scores.argmax()].tolist()


def test_ties_go_to_the_first_tag():
    chain = Chain(np.zeros((5, 3)), np.zeros((1, 3, 3)), np.zeros(5, dtype=np.int64), offsets_of([5]))
    assert chain.viterbi().tolist() == [0] * 5
