"""Questions about phrases, and a review that is measured in minutes."""

import itertools
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from answering import found, new_task

import wiser_ext
from wiser_ext.answers.file import Answers
from wiser_ext.core.errors import WiserError
from wiser_ext.learner.doubts import Doubt, Reading
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.minutes import words_in
from wiser_ext.workflows.reviewing.mix import seconds_of
from wiser_ext.workflows.reviewing.simulation import Simulation
from wiser_ext.workflows.reviewing.timed import TimedPerson
from wiser_ext.workflows.reviewing.worth import Offer, Worth, weight_of

FILLER = "the board met again and had a long talk about its plans for this year"


def record(choice):
    """A long sentence with one name, whose type only the name itself tells."""
    label = choice.choice(["PER", "PER", "ORG", "LOC"])
    name = "".join(random.Random(f"{label}{choice.randrange(25)}").sample("bdgklmnprstaeiou", 6)).title()
    before = " ".join(choice.sample(FILLER.split(), 9))
    span = {"start": len(before) + 1, "end": len(before) + 1 + len(name), "label": label}
    return {"text": f"{before} {name} {' '.join(choice.sample(FILLER.split(), 9))}.", "spans": [span]}


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choice = random.Random(0)
    records = [record(choice) for _ in range(200)]
    Path("gold.jsonl").write_text("".join(json.dumps(line) + "\n" for line in records))
    new_task([line["text"] for line in records])
    return records


def new_simulation():
    review = Review("task", None)
    return Simulation(review.sentences(), None, wiser_ext.read_documents("gold.jsonl"), 0)


def test_minutes_buy_phrases_and_random_sentences_and_all_of_them_stand(records):
    answers = Answers(wiser_ext.simulate_review("task", "gold.jsonl", minutes=5)).current
    kinds = Counter(answer.notes["chosen"] for answer in answers)
    assert kinds["phrase"] > 2 * kinds["random"] > 10
    seconds = sum(map(seconds_of, answers))
    assert seconds == pytest.approx(300, abs=60)
    assert 0.15 < sum(seconds_of(answer) for answer in answers if answer.is_random) / seconds < 0.35
    phrases = [answer for answer in answers if answer.notes["chosen"] == "phrase"]
    assert max(len(answer.passage.tokens) for answer in phrases) < 14
    runs = [
        len(list(run)) for kind, run in itertools.groupby(answers, lambda answer: answer in phrases) if kind
    ]
    assert max(runs) >= 8
    checked = list(found(checked=True).values())
    assert sum(map(len, checked)) == len({answer.document for answer in answers if answer.spans})
    for line, spans in zip(records, checked, strict=True):
        (gold,) = line["spans"]
        assert spans in ([], [(line["text"][gold["start"] : gold["end"]], gold["label"])])


def test_a_phrase_is_shown_with_eight_words_and_is_not_asked_twice(records):
    simulation = new_simulation()
    list(TimedPerson(simulation).screens(2))
    loop = simulation.loop
    loop.catch_up()
    (phrase,) = loop.next(kind="phrase").phrases
    text_of = loop.sentences.text_of
    assert 9 <= words_in(text_of(phrase.context)) <= 11 < words_in(text_of(phrase.sentence))
    assert phrase.context.start <= phrase.words.start < phrase.words.end <= phrase.context.end
    assert phrase.context != phrase.words
    simulation.skip(phrase.sentence)
    assert loop.next(kind="phrase").sentence != phrase.sentence
    places = [
        answer.place for screen in TimedPerson(simulation).screens(2, "phrase") for answer in screen.answers
    ]
    assert len(set(places)) == len(places) > 15


def test_one_screen_answers_many_uses_of_a_string(records):
    simulation = new_simulation()
    list(TimedPerson(simulation).screens(1))
    screen = next(
        screen for screen in TimedPerson(simulation).screens(2, "every use") if len(screen.answers) > 1
    )
    assert len({answer.passage.text for answer in screen.answers}) == 1
    assert len({answer.place for answer in screen.answers}) == len(screen.answers) >= 3
    assert screen.seconds >= 1 + 0.3 * 9 * len(screen.answers)


def test_a_budget_still_counts_sentences(records):
    answers = Answers(wiser_ext.simulate_review("task", "gold.jsonl", 12)).current
    assert [answer.notes["chosen"] for answer in answers] == ["disputed", "random"] * 6
    for arguments in ({}, {"budget": 3, "minutes": 1}, {"minutes": 0}, {"minutes": float("nan")}):
        with pytest.raises(WiserError, match="--minutes"):
            wiser_ext.simulate_review("task", "gold.jsonl", **arguments)


def test_a_doubt_is_worth_more_among_its_like_and_less_once_one_of_those_is_planned():
    vectors = list(np.eye(3)[[0, 1, 1, 1, 2]])
    worth = Worth([0.5] * 5, vectors, [])
    best = worth.best_first([Offer([number], 1.0) for number in range(5)], 3)
    assert [number for number, _ in best] == [1, 0, 4]
    ((number, _),) = worth.best_first([Offer([0], 1.0), Offer([1], 4.0)], 1)
    assert number == 0
    after_an_answer = Worth([0.5] * 5, vectors, [vectors[1]])
    assert after_an_answer.best_first([Offer([1], 1.0), Offer([4], 1.0)], 1)[0][0] == 1


def test_a_doubt_weighs_more_if_it_may_be_of_a_rare_type():
    mentions = Counter({"PER": 100, "ORG": 1})
    common, rare = (Doubt(0, 1, [Reading(Span(0, 1, name), 0.5), Reading(None, 0.5)]) for name in mentions)
    assert weight_of(rare, mentions) > 1.5 * weight_of(common, mentions)
