import itertools
from collections import Counter

import numpy as np
import pytest

from wiser_ext.sequences.chain import Chain
from wiser_ext.sequences.likely_spans import likely_spans, path_of_likely_spans
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet


@pytest.mark.parametrize("seed", range(3))
def test_the_likely_spans_are_those_that_enumeration_gives(seed):
    tag_set = TagSet(["X", "Y"], "BIO")
    random = np.random.default_rng(seed)
    offsets = [0, 4, 7]
    scores = random.normal(size=(7, 5))
    scores[np.ix_(offsets[:-1], ~tag_set.allowed_starts)] = -np.inf
    transitions = np.where(tag_set.allowed_transitions, random.normal(size=(5, 5)), -np.inf)
    chain = Chain(scores, transitions[None], np.zeros(7, np.int64), np.array(offsets))
    expected = Counter()
    for first, last in itertools.pairwise(offsets):
        paths = list(map(np.array, itertools.product(range(5), repeat=last - first)))
        weights = np.exp(
            [
                scores[np.arange(first, last), path].sum() + transitions[path[:-1], path[1:]].sum()
                for path in paths
            ]
        )
        for path, chance in zip(paths, weights / weights.sum(), strict=True):
            for start, end, label in tag_set.decode(path):
                expected[first + start, first + end, label] += chance
    spans = likely_spans(*chain.picked_marginals(tag_set.continuing_pairs), tag_set, 0.03)
    chances = dict(spans)
    assert chances == pytest.approx({span: chance for span, chance in expected.items() if chance >= 0.03})
    assert any(end - start > 1 for start, end, _ in chances)


def spans_for(chances):
    """`chances` are each token's, of the tags that it may have. The tokens are independent."""
    tag_set = TagSet(["W", "X", "Y", "Z"], "BIO")
    with np.errstate(divide="ignore"):
        scores = np.log([[token.get(tag, 0) for tag in tag_set.tags] for token in chances])
    transitions = np.where(tag_set.allowed_transitions, 0, -np.inf)[None]
    chain = Chain(scores, transitions, np.zeros(len(scores), np.int64), np.array([0, len(scores)]))
    marginals = chain.picked_marginals(tag_set.continuing_pairs)
    return tag_set.decode(path_of_likely_spans(*marginals, tag_set, 0.3, chain.viterbi()))


def test_a_span_that_is_likely_enough_is_kept_although_outside_is_likelier():
    assert spans_for([{"O": 0.6, "B-X": 0.4}, {"O": 0.8, "B-Y": 0.2}]) == [Span(0, 1, "X")]


def test_the_likelier_of_two_overlapping_spans_wins():
    assert spans_for([{"B-X": 1}, {"O": 0.45, "I-X": 0.55}]) == [Span(0, 2, "X")]


def test_a_word_that_must_be_in_a_span_keeps_one_of_an_unsure_type():
    unsure = {"B-W": 0.24, "B-X": 0.28, "B-Y": 0.24, "B-Z": 0.23}
    assert spans_for([unsure]) == [Span(0, 1, "X")]
    assert spans_for([unsure | {"O": 0.01}]) == []
