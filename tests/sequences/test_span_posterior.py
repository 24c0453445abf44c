"""Spans' probabilities need only the pairs of tags in which an entity goes on."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from scipy.special import softmax
from support import all_paths, marginals_of

from wiser_ext.sequences.chain import Chain, StreamedChain, offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import Posterior, SpanPosterior
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import CheckedRange, Verdict
from wiser_ext.taggers.networks.batched_chain import BatchedChain

SCHEMES = [TagSet("AB", "IO"), TagSet("AB", "BIO"), TagSet("A", "BILUO")]


def random_chain(tag_set, length, seed, scale=1.0, is_constrained=True):
    """With all its paths and their probabilities."""
    random = np.random.default_rng(seed)
    unary = random.normal(size=(length, len(tag_set))) * scale
    transitions = random.normal(size=(len(tag_set), len(tag_set))) * scale
    if is_constrained:
        transitions[~tag_set.allowed_transitions] = -np.inf
        unary[0, ~tag_set.allowed_starts] = -np.inf
        unary[-1, ~tag_set.allowed_ends] = -np.inf
    paths = np.array(all_paths(length, len(tag_set)))
    scores = unary[np.arange(length), paths].sum(axis=1) + transitions[paths[:, :-1], paths[:, 1:]].sum(
        axis=1
    )
    chain = Chain(unary, transitions[None], np.zeros(length, np.int64), offsets_of([length]))
    return chain, paths, softmax(scores)


def both_posteriors(tag_set, length, seed):
    chain, paths, probabilities = random_chain(tag_set, length, seed)
    unary, continuing = chain.picked_marginals(tag_set.continuing_pairs)
    whole = Posterior(tag_set.tags, *marginals_of(paths, probabilities, len(tag_set)))
    return SpanPosterior(tag_set.tags, unary, continuing[1:]), whole


def assert_agree(posterior, whole):
    earlier, later = posterior.tag_set.continuing_pairs
    np.testing.assert_allclose(posterior.unary, whole.unary, atol=1e-7)
    np.testing.assert_allclose(posterior.continuing, whole.pairwise[:, earlier, later], atol=1e-7)


@settings(max_examples=40)
@given(
    tag_set=st.sampled_from(SCHEMES),
    length=st.integers(1, 4),
    seed=st.integers(0, 10**6),
    scale=st.sampled_from([1, 30, 1e3]),
    is_constrained=st.booleans(),
)
def test_confidences_equal_enumeration(tag_set, length, seed, scale, is_constrained):
    chain, paths, probabilities = random_chain(tag_set, length, seed, scale, is_constrained)
    best = paths[probabilities.argmax()]
    expected = [
        sum(
            probability
            for path, probability in zip(paths, probabilities, strict=True)
            if (path == best)[span.start : span.end].all() and span in tag_set.decode(path)
        )
        for span in tag_set.decode(best)
    ]
    # The sequence twice: nothing may reach across an end.
    offsets = offsets_of([length, length])
    twice = Chain(np.tile(chain.unary, (2, 1)), chain.transitions, np.zeros(2 * length, np.int64), offsets)
    scores = torch.from_numpy(np.stack([chain.unary] * 2))
    batched = BatchedChain(scores, torch.from_numpy(chain.transitions[0]), torch.ones(2, length, dtype=bool))
    for each in (twice, batched):
        confidences = Decoded(tag_set, each.viterbi(), offsets).confidences(each)
        assert confidences == [pytest.approx(expected, abs=1e-8)] * 2


@pytest.mark.parametrize("tag_set", SCHEMES)
@pytest.mark.parametrize("seed", range(3))
def test_the_other_pairs_add_up_to_the_unary_marginals(tag_set, seed):
    posterior, whole = both_posteriors(tag_set, 4, seed)
    pairwise = posterior.pairwise
    assert_agree(posterior, whole)
    assert_agree(posterior, Posterior(tag_set.tags, whole.unary, pairwise))
    np.testing.assert_allclose(pairwise.sum(axis=1), whole.unary[1:], atol=1e-6)
    np.testing.assert_allclose(
        pairwise.sum(axis=2), whole.unary[:-1], atol=1e-4 if len(tag_set) > 3 else 0.02
    )
    np.testing.assert_allclose(pairwise[:, ~tag_set.allowed_transitions], 0, atol=1e-9)
    np.testing.assert_allclose(posterior.summed_pairs(), pairwise.sum(axis=0), atol=1e-6)
    by_pair = np.random.default_rng(0).random(pairwise.shape[1:])
    np.testing.assert_allclose(posterior.expected(by_pair), (pairwise * by_pair).sum(axis=(1, 2)), atol=1e-6)


def test_drawn_paths_have_the_marginals():
    posterior, _ = both_posteriors(SCHEMES[1], 3, 0)
    drawn = posterior.draw(20_000, np.random.default_rng(0))
    _, pairwise = marginals_of(drawn, np.full(len(drawn), 1 / len(drawn)), 5)
    np.testing.assert_allclose(pairwise, posterior.pairwise, atol=0.015)


@pytest.mark.parametrize("tag_set", SCHEMES[:2])
@pytest.mark.parametrize("bounds", [(0, 4), (1, 4), (2, 3), (1, 1)])
def test_a_part_is_converted_as_with_all_pairs(tag_set, bounds):
    posterior, whole = (each.cut(*bounds) for each in both_posteriors(tag_set, 4, 0))
    target = TagSet("CBA", "BIO")
    expected = (
        whole.convert(target) if len(whole.unary) else Posterior.independent(target.tags, np.zeros((0, 7)))
    )
    np.testing.assert_allclose(posterior.unary_in(target), expected.unary, atol=1e-9)
    if tag_set.marks_beginnings:
        assert_agree(posterior.convert(target), expected)


def test_an_answer_is_laid_over_it_as_with_all_pairs():
    posterior, whole = both_posteriors(SCHEMES[1], 5, 0)
    verdict = Verdict((Span(2, 4, "A"),), (CheckedRange(1, 4, None),))
    assert verdict.laid_over(posterior).unary[[1, 2, 3], [0, 1, 3]].tolist() == [1, 1, 1]
    assert_agree(verdict.laid_over(posterior), verdict.laid_over(whole))


@pytest.mark.parametrize("labels", ["O B-C B-B I-C I-B", "O B-B B-B I-B I-B", "O O B-B O I-B"])
def test_types_are_renamed_merged_and_removed_as_with_all_pairs(labels):
    posterior, whole = (each.renamed(labels.split()) for each in both_posteriors(SCHEMES[1], 4, 0))
    assert_agree(posterior, whole)


def test_a_streamed_chain_is_cut_as_a_whole_one_and_reads_no_further():
    scores = np.random.default_rng(0).normal(size=(30, 3))
    chain = Chain(scores, np.zeros((2, 3, 3)), np.arange(30) % 2, offsets_of([12, 0, 18]))
    blocks = iter(np.split(scores, 6))
    streamed = StreamedChain(blocks, chain.transitions, chain.transition_ids, chain.offsets)
    for bounds in ((0, 3), (1, 4), (2, 17), (17, 21)):
        np.testing.assert_equal(vars(streamed.cut(*bounds)), vars(chain.cut(*bounds)))
    assert len(list(blocks)) == 1
