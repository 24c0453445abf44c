import dataclasses

import numpy as np
import pytest

from wiser_ext import Document, Span
from wiser_ext.learner.deference import Deference
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.verdict import CheckedRange, Verdict
from wiser_ext.workflows.reviewing.loop import Loop

WIDTH = 24


def sentences(count, seed, errors=0.15):
    """Nothing but the rule tells an entity from another word, so its errors cannot be learned."""
    random = np.random.default_rng(seed)
    made = []
    for number in range(count):
        gold = [Span(int(place), int(place) + 1, "X") for place in sorted(random.choice([1, 4, 7], 2, False))]
        voted = [span for span in gold if random.random() > errors]
        if random.random() < errors:
            voted.append(Span(9, 10, "X"))
        tokens = list(map("".join, random.choice(list("abcdefgh"), (11, 8))))
        document = Document(str(number), tokens, spans=gold, tag_votes={"rule": voted}, predicted_spans=voted)
        made.append(Evidence(document, random.normal(size=(11, WIDTH)).astype(np.float16)))
    return made


def doubtful_phrases(evidence, learner):
    """Each answer covers only the word that the learner doubts most."""
    phrases = []
    for whole in evidence:
        _, unary, _ = learner.chain([whole]).marginals()
        asked = int(unary.max(axis=1).argmin())
        marked = tuple(span for span in whole.sentence.spans if span.start == asked)
        verdict = Verdict(marked, (CheckedRange(asked, asked + 1, None),))
        phrases.append(Evidence(whole.sentence.replace(spans=list(marked), verdict=verdict), whole.vectors))
    return phrases


def f1(predictions, evidence):
    gold = {(number, span) for number, whole in enumerate(evidence) for span in whole.sentence.spans}
    predicted = {(number, span) for number, spans in enumerate(predictions) for span in spans}
    return 200 * len(gold & predicted) / (len(gold) + len(predicted))


def answer(text, marked=(), by_rules=()):
    voted = [Span(*span) for span in by_rules]
    spans = [Span(*span) for span in marked]
    document = Document("", text.split(), spans=spans, tag_votes={"rule": voted}, predicted_spans=voted)
    return Evidence(document, np.zeros((len(document.tokens), WIDTH), np.float16))


@pytest.fixture(scope="module")
def answers():
    return sentences(60, seed=1)


@pytest.mark.parametrize("has_phrases", [False, True])
def test_answers_do_not_make_a_good_rule_worse(answers, has_phrases):
    if has_phrases:
        whole = answers[:15]
        answers = [*whole, *doubtful_phrases(sentences(100, seed=2), Learner.fit(whole, ["X"]))]
    text = sentences(300, seed=3)
    by_rule = f1([evidence.sentence.predicted_spans for evidence in text], text)
    learner = Learner.fit(answers, ["X"])
    by_weights = f1(dataclasses.replace(learner, deference=Deference()).spans(text), text)
    assert by_weights < f1(learner.spans(text), text)
    assert by_rule - 0.3 < f1(learner.spans(text), text)


@pytest.mark.parametrize(("mended", "share"), [(3, 1), (12, 0)])
def test_only_a_clear_lead_on_the_answers_outweighs_a_fair_rule(mended, share):
    """The rule has the wrong edge in a third of 90 answers. The last 60 are those that they compete on."""
    marked = [(0, 1, "X")]
    answers = [
        answer("a b", marked, marked if number % 3 else [(0, 2, "X")]).sentence for number in range(90)
    ]
    guesses = [sentence.predicted_spans for sentence in answers]
    guesses[-3 * mended :] = [sentence.spans for sentence in answers[-3 * mended :]]
    assert Deference.measured(answers, guesses).shares == {"X": share}


def test_it_gives_no_way_to_a_weak_rule():
    assert not any(Learner.fit(sentences(60, seed=1, errors=0.7), ["X"]).deference.shares.values())


def test_a_task_with_no_rules_has_no_deference(answers):
    unvoted = [Evidence(whole.sentence.replace(tag_votes={}, predicted_spans=[])) for whole in answers]
    assert Learner.fit(unvoted, []).updated(unvoted, 1).deference == Deference()


def test_a_type_that_no_rule_votes_for_is_not_held_back(answers):
    learner = Learner.fit([*answers, answer("on Monday", [(1, 2, "Day")])], ["X"])
    assert learner.deference.shares.keys() == {"X"}
    assert learner.deference.shares["X"] > 0


def test_what_a_person_changed_holds_for_the_same_words_elsewhere(answers):
    corrections = [
        answer("we saw gout there", [(2, 3, "X")]),
        answer("the solid tumour grew", [(1, 3, "X")], [(2, 3, "X")]),
        answer("a combined dose", [], [(1, 2, "X")]),
    ]
    text = [
        answer("so gout came"),
        answer("one solid tumour shrank", [], [(2, 3, "X")]),
    ]
    refuted = [answer("a combined test", [], [(1, 2, "X")])]
    taught = [*answers, *corrections]
    for learner in (Learner.fit(taught, ["X"]), Learner.fit(answers, ["X"]).updated(taught, 3)):
        assert learner.deference.shares["X"] > 0.5
        assert learner.spans(text) == [[(1, 2, "X")], [(1, 3, "X")]]
        alone = dataclasses.replace(learner, deference=Deference())
        np.testing.assert_array_equal(learner.chain(refuted).unary[1], alone.chain(refuted).unary[1])


def test_a_string_that_was_only_confirmed_is_offered_in_the_page_but_not_forced_on_the_labels(answers):
    learner = Learner.fit([*answers, answer("in VHL disease", [(1, 2, "X")], [(1, 2, "X")])], ["X"])
    unvoted = answer("all about the VHL gene")
    assert learner.spans([unvoted]) == [[]]
    assert list(Loop.suggested_by(learner, unvoted)) == [(3, 4, "X")]


def test_it_is_stored(answers, tmp_path):
    learner = Learner.fit(answers, ["X"])
    learner.save(tmp_path / "learner.safetensors")
    assert learner.deference.refuted and learner.deference.confirmed
    assert Learner.load(tmp_path / "learner.safetensors").deference == learner.deference
