"""A task with no rules and no types, from its first answer to its tagger."""

import os
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from clinic import correct, made_small
from fastapi.testclient import TestClient
from letter_corpus import LISTS, NAMES, WORDS, documents
from support import read_jsonl, run_quickly

import wiser_ext
from wiser_ext import Document, Span, load_tagger, read_documents, write_documents
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.documents.encoders.service import Encoder
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.score import CrossValidation, scores
from wiser_ext.workflows.reviewing import voting
from wiser_ext.workflows.web.review_app import review_app

CORPUS = [one.replace(tag_votes={}) for one in documents(260)]
CORRECTIONS = Path("task/corrections.jsonl")


@pytest.fixture
def task(tmp_path, monkeypatch, stand_ins):
    monkeypatch.chdir(stand_ins(tmp_path))
    Path("text.txt").write_text("\n".join(one.text for one in CORPUS[:200]))
    write_documents(CORPUS[:200], "gold.jsonl")
    write_documents(CORPUS[200:], "test.jsonl")
    wiser_ext.init("task", "text.txt", language="en")
    return Path("task")


def f1(model):
    return wiser_ext.evaluate(model, "test.jsonl")["f1-measure-overall"]


def test_answers_alone_give_labels_and_a_tagger(task):
    run_quickly("wiser", "review", task, "--oracle", "gold.jsonl", "--budget", 60)
    records = read_jsonl(CORRECTIONS)
    assert Counter(record["chosen"] for record in records) == {"disputed": 30, "random": 30}
    right = [record["suggested"] == record["spans"] for record in records]
    assert records[0]["suggested"] == [] and not any(right[:2]) and sum(right[-10:]) > 7

    at_once = load_tagger(task / "labels").predict(CORPUS[200:])
    assert f1(task / "labels") > 0.9
    wiser_ext.label(task)
    assert load_tagger(shutil.copytree(task / "labels", "elsewhere")).predict(CORPUS[200:]) == at_once
    labelled = read_documents(task / "labels/train.parquet")
    assert (
        np.mean([one.predicted_spans == gold.spans for one, gold in zip(labelled, CORPUS, strict=False)])
        > 0.8
    )

    metrics = wiser_ext.train(made_small(task), overrides={"trainer.num_epochs": 4})
    assert 0.5 < metrics["estimated_f1_low"] < f1(task) and min(f1(task), metrics["estimated_f1_high"]) > 0.9
    CORRECTIONS.unlink()
    assert f1(task / "labels") == 0


def test_rules_join_later_and_no_answer_is_lost_or_asked_again(task):
    wiser_ext.simulate_review(task, "gold.jsonl", 4)
    before, alone = CORRECTIONS.read_text(), f1(task / "labels")
    terms = sorted(LISTS["first"] | LISTS["second"])
    (task / "rules.py").write_text(
        f"from wiser_ext import *\nx = DictionaryMatcher('x', {terms}, i_label='X')"
    )
    wiser_ext.simulate_review(task, "gold.jsonl", 1)
    assert CORRECTIONS.read_text().startswith(before)
    assert len({record["text"] for record in read_jsonl(CORRECTIONS)}) == 5
    wiser_ext.label(task)
    assert f1(task / "labels") > max(alone, 0.8)


def test_a_restart_encodes_nothing_again(task, monkeypatch, tmp_path):
    monkeypatch.setitem(os.environ, "WISER_CACHE", str(tmp_path / "cache"))
    wiser_ext.simulate_review(task, "gold.jsonl", 5)
    first = wiser_ext.rank_sentences(task, 3)
    monkeypatch.setattr(Encoder, "_compute", None)
    assert wiser_ext.rank_sentences(task, 3) == first


def test_a_type_that_the_config_lacks_needs_to_have_been_added(task):
    wiser_ext.init("typed", "text.txt", ["Other"], language="en")
    wiser_ext.simulate_review("typed", "gold.jsonl", 3)
    wiser_ext.label("typed")
    assert load_tagger("typed/labels").tag_set.entity_types == ["Other", "X"]
    correct(Path("typed"), f"{WORDS[0]} {NAMES[0]}", [1, 2, "Othre"])
    with pytest.raises(wiser_ext.WiserError, match="Did you mean 'Other'"):
        wiser_ext.label("typed")


def test_workers_give_the_same_labels(task):
    wiser_ext.simulate_review(task, "gold.jsonl", 10)
    wiser_ext.label(task)
    wiser_ext.label(task, "shared", {"dataset_reader.shard_size": 4000}, workers=2)
    one, other = (read_documents(f"{folder}/train.parquet") for folder in (task / "labels", "shared"))
    assert [document.predicted_spans for document in one] == [document.predicted_spans for document in other]


def test_the_score_is_by_learners_that_have_not_seen_the_sentence():
    """These answers can be learned by heart, and in no other way."""
    random = np.random.default_rng(0)
    words = [["".join(random.choice(list("abcdefgh"), 9)) for _ in range(8)] for _ in range(45)]
    places = random.integers(8, size=45).tolist()
    answers = [
        Evidence(Document("", own, spans=[Span(i, i + 1, "X")])) for own, i in zip(words, places, strict=True)
    ]
    validation = CrossValidation([])
    answered = [AnsweredSentence(one.sentence, i, is_random=i % 2 == 0) for i, one in enumerate(answers)]
    list(validation.steps(answered, answers))
    result = validation.result
    assert (result["random"], result["overall"]["gold"], result["types"][0]["name"]) == (23, 23, "X")
    assert result["overall"]["f1"][0] < 0.3
    assert [count for count, _ in result["curve"]] == [0, 10, 20, 35, 45]


def test_the_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), 0
    sentence = Document("", ["a", "b"], spans=[Span(0, 1, "X"), Span(1, 2, "X")])
    for _ in range(200):  # Both spans are found, or neither is.
        _, low, high = scores([(sentence.spans * bool(random.random() < 0.8), sentence) for _ in range(40)])[
            "recall"
        ]
        covered += low <= 0.8 <= high
    assert 180 <= covered < 200


def test_a_long_text_is_reviewed_from_its_start_while_the_rest_is_read(task, monkeypatch):
    config = task / "config.jsonnet"
    config.write_text(config.read_text().replace("label_model:", "shard_size: 5000, label_model:"))
    monkeypatch.setattr(voting, "_FIRST_CHARACTERS", 2000)
    client = TestClient(review_app(task, None, "localhost", None), "http://localhost")
    first = client.get("/api/sentence").json()
    assert not first["isWhole"] and first["sentences"] < 50 and first["sentence"]["chosen"] != "random"
    answer = {key: first["sentence"][key] for key in ("id", "suggested", "chosen")}
    client.post("/api/answer", json=answer | {"spans": [], "seen": None}).raise_for_status()
    while not (later := client.get("/api/sentence").json())["isWhole"]:
        assert later["problem"] is None
        time.sleep(0.2)
    assert (later["sentences"], later["corrected"]) == (200, 1)
