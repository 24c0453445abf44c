"""The estimate, when the learner's forecast joins the random answers."""

import numpy as np
import pytest
from letter_corpus import NAMES, documents

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.learner import forecast
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.learner.score import CrossValidation, _scores_of


def f1_from(count, expected):
    """Each sentence has one span, and one in five is missed for a wrong one."""
    return _scores_of(([(1, 0, 0)] * 4 + [(0, 1, 1)]) * (count // 5), 2**0.5, expected)["f1"]


def test_a_forecast_counts_beside_few_answers_and_gives_way_to_many():
    _, low, high = f1_from(20, None)
    estimate, weighed_low, weighed_high = f1_from(20, 0.7)
    assert 0.7 < estimate < 0.77 and weighed_high - weighed_low < 0.6 * (high - low)
    assert f1_from(2000, 0.7)[0] == pytest.approx(0.8, abs=0.03)
    _, low, high = f1_from(100, 0.4)
    assert 0.6 < low < 0.8 < high


def evidence_in(corpus, noise):
    random = np.random.default_rng(len(corpus))
    vectors = [[np.r_[4.0 * (word in NAMES), np.zeros(3)] for word in one.tokens] for one in corpus]
    return [
        Evidence(one.replace(tag_votes={}), (rows + random.normal(0, noise, (9, 4))).astype(np.float16))
        for one, rows in zip(corpus, vectors, strict=True)
    ]


def validated(noise, **changes):
    evidence = [
        Evidence(one.sentence.replace(**changes), one.vectors) for one in evidence_in(documents(20), noise)
    ]
    sample = evidence_in([one.replace(spans=None) for one in documents(60, seed=1)], noise)
    validation = CrossValidation([], sample=lambda: sample)
    validation.estimate([AnsweredSentence(one.sentence, 0, is_random=True) for one in evidence], evidence)
    return validation.result


def test_the_learner_is_less_sure_of_a_harder_task():
    assert validated(0.1)["forecast"] > validated(3.0)["forecast"] + 0.05


def test_a_learner_that_follows_rules_makes_no_forecast():
    result = validated(0.1, predicted_spans=documents(1)[0].spans)
    assert result["forecast"] is None and result["overall"]["f1"] == result["counted"]


def test_the_sample_is_spread_over_the_text_and_does_not_depend_on_its_order(monkeypatch):
    monkeypatch.setattr(forecast, "_TOKENS_OF_A_SAMPLE", 9 * 20)
    letters = list(map(Letters.of, documents(100)))
    rows = [row for row, _, _ in forecast.sampled_sentences(letters)]
    assert len(rows) == 20 and min(rows) < 25 and max(rows) > 75
    assert sorted(99 - row for row, _, _ in forecast.sampled_sentences(letters[::-1])) == rows


def test_ten_more_minutes_bring_less_later_and_nothing_to_perfect_labels():
    learner = Learner.untrained([])
    early, late = (forecast.gain_of(10, minutes, 0.7, learner) for minutes in (10, 60))
    assert 0.3 > early > 3 * late > 0 == forecast.gain_of(10, 10, 1.0, learner)
