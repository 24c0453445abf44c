import itertools

import numpy as np
import pytest
from letter_corpus import JUNK, LISTS, NAMES, UNLISTED, WORDS, documents
from partial_answers import agrees
from scipy.special import logsumexp

from wiser_ext import AdaptiveHMM, Document, Span, WiserError
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.learner import crf
from wiser_ext.learner.belief import beliefs_from
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.memory import Memory
from wiser_ext.learner.model import Learner
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.verdict import CheckedRange, Verdict


def labelled(count, **options):
    corpus = documents(count, **options)
    return AdaptiveHMM().fit(corpus).label(corpus)


def f1(learner, evidence):
    gold = {(i, span) for i, one in enumerate(evidence) for span in one.sentence.spans}
    found = {(i, span) for i, spans in enumerate(learner.spans(evidence)) for span in spans}
    return 2 * len(gold & found) / (len(gold) + len(found))


def sentence(text, *spans):
    return Document("1", text.split(), spans=[Span(*span) for span in spans])


@pytest.fixture(scope="module")
def encoder(tiny_bert):
    return SentenceEncoder({"model_name": str(tiny_bert)})


def test_with_no_answer_it_gives_the_label_models_spans():
    corpus = labelled(50)
    found = Learner.fit([], ["X"]).label(corpus)
    assert [one.predicted_spans for one in found] == [one.predicted_spans for one in corpus]


@pytest.mark.parametrize(
    "verdict",
    [
        Verdict.complete([Span(0, 2, "X"), Span(3, 4, "Y")], 4),
        Verdict((Span(0, 2, "X"),), (CheckedRange(0, 4, frozenset("X")),)),
        Verdict((Span(1, 2, "Y"),), (CheckedRange(1, 2, None),)),
        Verdict((), (CheckedRange(0, 1, frozenset("X")), CheckedRange(2, 4, frozenset("Y")))),
    ],
)
def test_the_loss_and_its_gradients_equal_those_of_enumeration(verdict):
    random, gold = np.random.default_rng(0), sentence("a b c d", (0, 2, "X"), (3, 4, "Y"))
    evidence = Evidence(gold, random.normal(size=(4, 6)).astype(np.float16))
    model = Learner.fit([evidence], []).crf
    model.dense, model.transitions = (
        random.normal(size=one.shape) for one in (model.dense, model.transitions)
    )
    inputs, allowed = model.inputs([evidence], [evidence.votes({})]), verdict.allowed_tags(model.tag_set, 4)
    scores, steps = model.scores(inputs), model.allowed_transitions
    margins = np.where(allowed[:, 0], crf._MARGIN_OF_OUTSIDE, crf._MARGIN_OF_AN_ENTITY)
    paths = np.array(list(itertools.product(range(5), repeat=4)))
    totals = scores[range(4), paths].sum(axis=1) + steps[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    right = np.where([agrees(model.tag_set.decode(path), verdict) for path in paths], totals, -np.inf)
    totals += ~allowed[range(4), paths] @ margins
    shares = np.exp(totals - logsumexp(totals)) - np.exp(right - logsumexp(right))
    loss, by_score, by_transition = model.loss(inputs, allowed)
    tags = np.eye(5)[paths]
    assert loss == pytest.approx(logsumexp(totals) - logsumexp(right))
    np.testing.assert_allclose(by_score, np.einsum("p,ptk->tk", shares, tags), atol=1e-9)
    np.testing.assert_allclose(
        by_transition, np.einsum("p,pti,ptj->ij", shares, tags[:, :-1], tags[:, 1:]), atol=1e-9
    )


def test_a_documents_posterior_is_that_of_its_sentences_apart():
    learner = Learner.fit(evidence_of(labelled(20), None), ["X"])
    parts = [Document("", [WORDS[0], NAMES[0]]), Document("", [NAMES[1], WORDS[1]])]
    (whole,) = learner.label([Document("", parts[0].tokens + parts[1].tokens, sentence_starts=[2])])
    first, second = (one.posterior for one in learner.label(parts))
    np.testing.assert_allclose(whole.posterior.unary, np.vstack([first.unary, second.unary]), atol=1e-9)
    np.testing.assert_allclose(
        whole.posterior.pairwise[1], np.outer(first.unary[1], second.unary[0]), atol=1e-9
    )


@pytest.mark.parametrize("has_encoder", [False, True])
def test_it_finds_what_the_rules_miss(encoder, has_encoder):
    evidence = evidence_of(labelled(260), encoder if has_encoder else None)
    assert f1(Learner.fit([], ["X"]), evidence[60:]) < 0.87
    assert f1(Learner.fit(evidence[:60], ["X"]), evidence[60:]) > 0.94


def test_updates_come_as_far_as_a_fresh_fit(encoder):
    evidence = evidence_of(labelled(240, lists={"first": LISTS["first"]}), encoder)
    learner = Learner.fit(evidence[:5], ["X"])
    for count in range(6, 41):
        learner = learner.updated(evidence[:count], 1)
    fresh = f1(Learner.fit(evidence[:40], ["X"]), evidence[40:])
    assert f1(learner, evidence[40:]) > fresh - 0.03 > 0.85


def test_answers_refute_a_junk_rule_and_leave_the_sound_ones():
    corpus = labelled(230, lists=LISTS | {"junk": JUNK})
    beliefs = beliefs_from(corpus[:30])
    assert beliefs["junk"] < 0.01 and beliefs["first"] == beliefs["second"] == 1
    found = Learner.fit(evidence_of(corpus[:30], None), ["X"]).label(corpus[30:])
    assert sum(one.tokens[span.start] in JUNK for one in corpus[30:] for span in one.predicted_spans) > 100
    assert sum(one.tokens[span.start] in JUNK for one in found for span in one.predicted_spans) < 3


def test_a_marked_string_is_offered_before_any_weight_has_changed():
    answers = [sentence("We met Ada Vik today", (2, 4, "Person")), sentence("Gout hurts", (0, 1, "Illness"))]
    learner = Learner.untrained([]).remembering(answers)
    found = learner.spans([Evidence(sentence("Ada Vik has Gout , says Ada"))])
    assert found == [[(0, 2, "Person"), (3, 4, "Illness")]]


def test_a_string_that_was_mostly_left_unmarked_is_not_recalled():
    answers = [
        sentence("in May", (1, 2, "Date")),
        sentence("ask May"),
        sentence("Theresa May", (0, 2, "Person")),
    ]
    assert Memory.of(answers).counts[("May",)] == {"Date": 1, "O": 1}
    assert Memory.of(answers).recall(sentence("until May")) == []
    assert Memory.of(answers[:1]).recall(answers[0], is_counted=True) == []


def test_every_token_gets_the_pieces_that_it_overlaps(encoder):
    import torch

    document = SpacyTokenizer().tokenize("1", "ab, \u200b c")
    assert document.tokens == ["ab", ",", "\u200b", "c"]
    ids = encoder.config_and_tokenizer[1]("ab, c", return_tensors="pt")["input_ids"]
    with torch.no_grad():
        states = torch.cat(encoder.model(ids, output_hidden_states=True).hidden_states[1:], dim=-1)[0].numpy()
    expected = [states[1:3].mean(axis=0), states[3], states[4], states[4]]
    np.testing.assert_allclose(encoder.vectors([document])[0], expected, atol=5e-3)


def test_a_stored_learner_gives_the_same_labels(tmp_path, encoder):
    corpus = labelled(40, lists=LISTS | {"junk": JUNK})
    fitted = Learner.fit(evidence_of(corpus[:20], encoder), ["X"])
    learner = Learner(fitted.crf, fitted.memory, fitted.beliefs, encoder, fitted.tested)
    learner.save(path := tmp_path / "learner.safetensors")
    for before, after in zip(learner.label(corpus), Learner.load(path).label(corpus), strict=True):
        np.testing.assert_array_equal(before.posterior.pairwise, after.posterior.pairwise)
    assert any(
        one.tokens[span.start] in UNLISTED for one in learner.label(corpus) for span in one.predicted_spans
    )
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(WiserError, match="damaged"):
        Learner.load(path)


def test_sentences_score_together_as_they_do_alone():
    random = np.random.default_rng(0)
    answers = [
        Evidence(sentence(text, (0, 1, "X")), random.normal(size=(len(text.split()), 6)).astype(np.float16))
        for text in ("a b c", "d", "e f")
    ]
    model = Learner.fit(answers, []).crf
    alone = [model.scores(model.inputs([answer], [[]])) for answer in answers]
    together = model.scores(model.inputs(answers, [[], [], []]))
    np.testing.assert_allclose(together, np.concatenate(alone), atol=1e-4)


@pytest.mark.parametrize("length", [4, 300])
def test_the_foreseen_gain_of_a_step_is_what_the_scores_then_gain(length):
    random = np.random.default_rng(0)
    gold = sentence(" ".join(random.choice(list("abcdef"), length)), (0, 2, "X"))
    evidence = Evidence(gold, random.normal(size=(length, 6)).astype(np.float16))
    model = Learner.fit([evidence], []).crf
    inputs, step = model.inputs([evidence], [[]]), random.normal(size=(length, 3)).astype(np.float32)
    before = model.scores(inputs)
    model.dense += np.hstack([inputs.words, inputs.sentences.repeat(length, axis=0)]).T @ step
    model.sparse[inputs.columns] += inputs.sparse.T @ step
    gain = model.scores(inputs)[1:] - before[1:]  # A first token has forbidden tags.
    np.testing.assert_allclose(inputs.scores_after(step)[1:], gain, atol=1e-3)
