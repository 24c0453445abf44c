"""The student's kernels, against torch and against enumeration."""

import itertools

import numpy as np
import pytest
import torch
from support import all_paths, marginals_of, random_markov_chain

from wiser_ext.sequences.chain import offsets_of
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.students.abbreviations import teacher_follows_definitions, with_abbreviations
from wiser_ext.taggers.students.inputs import Lexicon
from wiser_ext.taggers.students.kernels import decode
from wiser_ext.taggers.students.network import Network
from wiser_ext.taggers.students.student import Student
from wiser_ext.taggers.students.tokenizer import StudentTokenizer

TAGS, TOKENIZER = TagSet(["A", "B"], "BIO"), StudentTokenizer("en", ["the"])


@pytest.mark.parametrize("size", [1, 30])
def test_the_kernels_give_torchs_scores_in_any_batch(size):
    lexicon = Lexicon.of_names(
        ["as", "##pirin", "the", "##e", "b"], ["shape aa", "end ver"], [("b the", "A")], False
    )
    torch.manual_seed(0)
    network = Network(lexicon, size * torch.randn(5, 7), TAGS).eval()
    student = Student(TAGS, lexicon, network.folded(), {})
    documents = [
        TOKENIZER.tokenize("", text) for text in ("aspirin (b the fever). The ζ", "", "be", "b", "the")
    ]
    inputs = lexicon.inputs(documents)
    assert (inputs.flags > 1).nonzero()[0].tolist() == [2, 3]
    scores, mask = network(inputs)
    np.testing.assert_allclose(student.scores(inputs)[0], scores[mask].detach(), atol=2e-5)
    alone = [student.scores(lexicon.inputs([one]))[0] for one in documents]
    np.testing.assert_array_equal(np.concatenate(alone), student.scores(inputs)[0])


@pytest.mark.parametrize("seed", range(6))
def test_decoding_agrees_with_enumeration(seed):
    random, lengths = np.random.default_rng(seed), [4, 1, 3]
    scores, offsets = random.normal(0, 1 + seed**3, (8, 5)), offsets_of(lengths)
    scores[np.ix_(offsets[:-1], ~TAGS.allowed_starts)] = -np.inf
    transitions = np.where(TAGS.allowed_transitions, random.normal(size=(5, 5)), -np.inf)
    path, confidences = decode(scores, transitions, offsets)
    assert path.any()
    for start, end in itertools.pairwise(offsets):
        paths = all_paths(end - start, 5)
        totals = [scores[np.arange(start, end), p].sum() + transitions[p[:-1], p[1:]].sum() for p in paths]
        shares = torch.tensor(totals).softmax(0).numpy()
        assert path[start:end].tolist() == paths[shares.argmax()].tolist()
        for span in TAGS.decode(path[start:end]):
            expected = sum(share for p, share in zip(paths, shares, strict=True) if span in TAGS.decode(p))
            assert confidences[start + span.start] == pytest.approx(expected)


def test_paths_are_drawn_by_their_probability():
    paths, probabilities = random_markov_chain(0, 3, 3)
    posterior = Posterior(["O", "I-A", "I-B"], *marginals_of(paths, probabilities, 3))
    drawn = posterior.draw(40_000, np.random.default_rng(0))
    np.testing.assert_allclose(
        [(drawn == path).all(axis=1).mean() for path in paths], probabilities, atol=0.01
    )


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("5-HT(2A), p53", "5 - HT ( 2A ) , p53"),
        ("東京へ行く。", "東 京 へ 行 く 。"),
        ("दिल्ली में।", "दिल्ली में ।"),
        ("aspi-\nrin «Cafe\u0301»", "aspirin « Café »"),
    ],
)
def test_its_tokens_suit_any_script(text, tokens):
    assert TOKENIZER.tokenize("", text).tokens == tokens.split()


def test_abbreviations_follow_their_long_forms_if_the_teachers_do():
    text = "Heart failure (HF) and a body scan (BS). HF, BS, HFX and gout (UK)."
    spans = {Span(0, 13, "A"): 0.9, Span(45, 47, "A"): 0.6, Span(57, 61, "A"): 0.7}
    found = with_abbreviations(text, spans)
    assert [(text[a:b], found[a, b, "A"]) for a, b, _ in sorted(found)] == [
        ("Heart failure", 0.9),
        ("HF", 0.9),
        ("HF", 0.9),
        ("gout", 0.7),
    ]
    assert teacher_follows_definitions([(text, list(found))] * 30)
    assert not teacher_follows_definitions([(text, list(spans))] * 30)
