import numpy as np
import pytest
from hypothesis import given, strategies as st
from seqeval import metrics as seqeval
from seqeval.scheme import BILOU, IOB2
from support import all_paths, marginals_of, random_markov_chain

from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import Span, spans_from_tags
from wiser_ext.sequences.tag_set import TagSet

TYPES = ["A", "B"]
SCORES = {
    "precision": seqeval.precision_score,
    "recall": seqeval.recall_score,
    "f1-measure": seqeval.f1_score,
}


def tag_pairs(scheme):
    tag = st.sampled_from(TagSet(TYPES, scheme).tags)
    return st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=4)


def assert_scores_equal_seqeval(sentences, to_spans, **mode):
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    scorer = SpanScorer()
    for gold_tags, predicted_tags in zip(gold, predicted, strict=True):
        scorer.add(to_spans(predicted_tags), to_spans(gold_tags))
    for name, oracle in SCORES.items():
        assert scorer.metrics()[f"{name}-overall"] == pytest.approx(
            oracle(gold, predicted, zero_division=0, **mode)
        )


@given(st.one_of(map(tag_pairs, ["IO", "BIO", "BIOES"])))
def test_scores_of_any_tag_sequence_equal_seqeval(sentences):
    assert_scores_equal_seqeval(sentences, spans_from_tags)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("scheme", "oracle"), [("BIO", IOB2), ("BILUO", BILOU)])
@given(data=st.data())
def test_strict_scores_equal_seqeval(scheme, oracle, data):
    tag_set = TagSet(TYPES, scheme)

    def to_spans(tags):
        return tag_set.decode(np.array([tag_set.index[tag] for tag in tags]), strict=True)

    assert_scores_equal_seqeval(data.draw(tag_pairs(scheme)), to_spans, mode="strict", scheme=oracle)


def test_gold_that_tokens_cannot_express_counts_as_missed():
    scorer = SpanScorer()
    scorer.add([Span(0, 1, "A")], [Span(0, 1, "A")], unaligned=[Span(7, 9, "A")])
    assert (scorer.metrics()["precision-A"], scorer.metrics()["recall-A"]) == (1, 0.5)


@pytest.mark.parametrize("scheme", ["IO", "BIO", "BILUO", "BIOES"])
def test_a_path_is_allowed_exactly_if_it_is_how_its_spans_are_written(scheme):
    tag_set = TagSet(TYPES, scheme)
    for path in all_paths(3, len(tag_set)):
        is_allowed = tag_set.allowed_starts[path[0]] and tag_set.allowed_ends[path[-1]]
        is_allowed = is_allowed and tag_set.allowed_transitions[path[:-1], path[1:]].all()
        assert is_allowed == np.array_equal(tag_set.encode(tag_set.decode(path), 3), path)


@pytest.mark.parametrize("scheme", ["IO", "BIO", "BILUO", "BIOES"])
@given(seed=st.integers(0, 10**6), length=st.integers(1, 5), cut=st.integers(0, 2))
def test_converted_marginals_equal_enumeration(scheme, seed, length, cut):
    io, target = TagSet(TYPES), TagSet(TYPES[::-1], scheme)
    paths, probabilities = random_markov_chain(seed, length, len(io))
    start = min(cut, length - 1)
    converted = (
        Posterior(io.tags, *marginals_of(paths, probabilities, len(io))).cut(start, length).convert(target)
    )

    target_paths = [target.encode(io.decode(path[start:]), length - start) for path in paths]
    unary, pairwise = marginals_of(target_paths, probabilities, len(target))
    np.testing.assert_allclose(converted.unary, unary, atol=1e-9)
    np.testing.assert_allclose(converted.pairwise, pairwise, atol=1e-9)


@pytest.mark.parametrize("scheme", ["IO", "BIO", "BILUO"])
@given(seed=st.integers(0, 10**6))
def test_span_probability_equals_enumeration(scheme, seed):
    tag_set = TagSet(["A"], scheme)
    paths, probabilities = random_markov_chain(seed, 4, len(tag_set))
    unary, pairwise = marginals_of(paths, probabilities, len(tag_set))
    chosen = paths[seed % len(paths)]
    # The sequence twice, with an empty one between: nothing may reach across an end.
    pairwise = np.concatenate([np.ones_like(pairwise[:1]), pairwise] * 2)
    decoded = Decoded(tag_set, np.tile(chosen, 2), np.array([0, 4, 4, 8]))
    expected = [
        sum(
            probability
            for path, probability in zip(paths, probabilities, strict=True)
            if span in tag_set.decode(path) and (path == chosen)[span.start : span.end].all()
        )
        for span in tag_set.decode(chosen)
    ]
    assert decoded.spans() == [tag_set.decode(chosen), [], tag_set.decode(chosen)]
    found = decoded.probabilities(np.tile(unary, (2, 1)), pairwise)
    assert found == [pytest.approx(expected), [], pytest.approx(expected)]
