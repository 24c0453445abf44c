"""Learning from the learner's own guesses in unanswered text."""

import numpy as np

from wiser_ext import Span
from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.guesses import order_with_guesses, sure_guesses
from wiser_ext.learner.model import Learner
from wiser_ext.learner.teaching import final_learner

NAMES = ["Ada", "Bo", "Cy", "Di"]


def sentence(text, spans=None, **fields):
    """Each word has a vector of its own, which says nothing of whether it is a name."""
    document = WhitespaceTokenizer().tokenize("", text).replace(spans=spans, **fields)
    vectors = [np.random.default_rng(list(word.encode())).normal(size=64) for word in document.tokens]
    return Evidence(document, np.array(vectors, np.float16))


def answers(**fields):
    marked = [sentence(f"we met {name} today", [Span(2, 3, "Name")], **fields) for name in NAMES]
    return marked + [sentence(f"it was {word} today", []) for word in ("cold", "warm", "wet", "dry")]


def text():
    return [sentence(f"{word} doctor {name} smiles") for name in NAMES for word in ("old", "young", "kind")]


def chance_of_a_name(learner, words):
    return 1 - learner.infer_spans(learner.chain([sentence(words)])).unary[2, 0]


def test_marked_strings_teach_the_contexts_that_they_have_in_the_text(tmp_path):
    plain = Learner.fit(answers(), [])
    taught = final_learner(answers(), [], text)
    assert taught.is_self_taught and taught.memory.counts == plain.memory.counts
    new = "old doctor Ed smiles"
    assert chance_of_a_name(taught, new) > chance_of_a_name(plain, new) + 0.05
    assert taught.spans(answers()) == [answer.sentence.spans for answer in answers()]
    taught.save(tmp_path / "learner")
    assert Learner.load(tmp_path / "learner").is_self_taught


def test_answered_sentences_give_no_guesses():
    assert not final_learner(answers(), [], answers).is_self_taught


def test_a_learner_that_follows_rules_does_not_read_the_text():
    def fails():
        raise AssertionError

    assert not final_learner(answers(predicted_spans=[Span(2, 3, "Name")]), ["Name"], fails).is_self_taught


def test_a_guess_leaves_open_whatever_is_in_doubt():
    plain = sentence("a b c d e f")
    spans = [Span(0, 1, "Name"), Span(2, 4, "Name")]
    sure = sentence("a b c d e f", predicted_spans=spans, predicted_confidences=[0.9, 0.35])
    unsure = sentence("a b c d e f", predicted_spans=spans, predicted_confidences=[0.3, 0.35])
    outside = np.array([0.1, 0.9, 0.6, 0.6, 0.5, 0.9])
    (guess,) = sure_guesses([plain, plain], [sure, unsure], [outside, outside])
    assert guess.sentence.spans == spans[:1]
    assert [checked[:2] for checked in guess.sentence.verdict.ranges] == [(0, 2), (5, 6)]


def test_the_last_steps_are_on_answers_alone():
    order = np.tile(np.arange(10), 10)
    mixed = order_with_guesses(order, 10, 30)
    assert mixed[mixed < 10].tolist() == order.tolist()
    assert (mixed >= 10).sum() == 50 and mixed[-39:].max() < 10
