"""The review's server."""

import errno
import os
import time
from pathlib import Path

import pytest
from clinic import correct
from fastapi.testclient import TestClient
from letter_corpus import JUNK, LISTS, documents
from support import read_jsonl

import wiser_ext
from wiser_ext import write_documents
from wiser_ext.workflows.web.review_app import review_app

CORRECTIONS = Path("corrections.jsonl")
GOLD = {one.text: [[*one.character_range(span), "X"] for span in one.spans] for one in documents(120)}


@pytest.fixture
def folder(tmp_path, monkeypatch, stand_ins):
    monkeypatch.chdir(stand_ins(tmp_path))
    write_documents([one.replace(spans=None, tag_votes={}) for one in documents(120)], "train.jsonl")
    lists = LISTS | {"junk": JUNK, "few": sorted(LISTS["first"])[:3]}
    rules = [
        {"type": "dictionary", "name": name, "terms": sorted(terms), "i_label": "X"}
        for name, terms in lists.items()
    ]
    rules.append({"type": "regex", "name": "outside", "pattern": r"\bq\w+", "label": "O"})
    Path("joining.py").write_text(
        "from wiser_ext import *\n@linking_rule\ndef joins(instance):\n    return [(3, 5)]\n"
    )
    reader = {"rules": [*rules, "joining.py"], "entity_types": ["X", "Y"], "corrections": str(CORRECTIONS)}
    wiser_ext.label({"dataset_reader": reader, "train_data_path": "train.jsonl"}, "labels")
    return Path("labels")


def client_of(folder):
    return TestClient(review_app(folder, CORRECTIONS, "localhost", None), "http://localhost")


def answer(client, spans=None):
    sentence = client.get("/api/sentence").json()["sentence"]
    given = {key: sentence[key] for key in ("id", "suggested", "chosen")}
    return client.post("/api/answer", json=given | {"spans": spans or GOLD[sentence["text"]], "seen": None})


def quality_of(client):
    while (quality := client.get("/api/quality").json())["isScoring"]:
        time.sleep(0.1)
    return quality


def test_quality_is_not_flattered_by_labelling_again_and_names_the_worst_rules(folder):
    # In the page, which sentences come up depends on how far the learner has got.
    write_documents(documents(120), "gold.jsonl")
    wiser_ext.simulate_review(folder, "gold.jsonl", 50)
    before = quality_of(client_of(folder))
    wiser_ext.label(folder / "config.json", folder)
    assert quality_of(client_of(folder)) == before
    drawn = [record for record in read_jsonl(CORRECTIONS) if record["chosen"] == "random"]
    assert before["random"] == len(drawn) >= 16 and before["score"]["overall"]["gold"] == 2 * len(drawn)
    (_, at_first), *_, (count, now) = before["score"]["curve"]
    assert count == 50 and at_first[0] < now[0]
    harms = {row["name"]: row["harm"] for row in before["rules"]}
    assert set(list(harms)[:3]) == {"junk", "joins", "outside"}
    assert harms["first"] <= 0 < harms["junk"] and "few" in harms


def test_contradicting_answers_are_pointed_out(folder):
    first, second = next(
        (one, other)
        for one in documents(120)
        for other in documents(120)
        if one.id < other.id and one.tokens[0] == other.tokens[0]
    )
    correct(Path(), first.text, [0, 1, "Y"])
    correct(Path(), second.text)
    correct(Path(), "Not of this corpus.")
    client = client_of(folder)
    (found,) = quality_of(client)["contradictions"]
    sentences = [way["sentences"][0] for way in found["ways"]]
    ways = {sentence["marks"][0][2] if sentence["marks"] else "O": [sentence["id"]] for sentence in sentences}
    assert (found["text"], set(ways)) == (first.tokens[0], {"Y", "O"})
    shown = client.get("/api/sentence", params={"id": ways["O"][0]}).json()
    assert (shown["sentence"]["text"], shown["corrected"], shown["elsewhere"]) == (second.text, 2, 1)


@pytest.mark.parametrize(
    "spans",
    [[[0, 6, "X", {"links": [[7, 13, "X", "to no span"]]}]], [[6, 13, "X"]], [[0, 999, "X"]], [[0, 6, "Z"]]],
)
def test_a_bad_answer_is_refused(folder, spans):
    assert answer(client_of(folder), spans).status_code == 422 and not CORRECTIONS.exists()


def test_an_encoder_that_cannot_be_loaded_is_said_and_answers_are_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.txt").write_text("\n".join(GOLD))
    wiser_ext.init("task", "text.txt", ["X"], language="en")
    config = Path("task/config.jsonnet")
    config.write_text(config.read_text().replace("FacebookAI/roberta-base", "no/such-model"))
    client = TestClient(review_app(Path("task"), None, "localhost", None), "http://localhost")
    while not (problem := client.get("/api/sentence").json()["problem"]):
        time.sleep(0.1)
    assert "no/such-model" in problem and answer(client).is_success
    assert len(read_jsonl(Path("task/corrections.jsonl"))) == 1


def test_a_rejected_term_stays_out_and_the_report_shows_corrections(folder):
    client = client_of(folder)
    rejected = wiser_ext.suggest(folder)[0].text
    client.post("/api/terms", json={"text": rejected, "type": None}).raise_for_status()
    assert rejected not in [term["text"] for term in client.get("/api/terms").json()]
    assert rejected not in [term.text for term in wiser_ext.suggest(folder)]
    answer(client)
    wiser_ext.label(folder / "config.json", folder)
    page = wiser_ext.report(folder).read_text()
    assert page.count('"corrected":[[0,9]]') == 1 and f'"text":"{rejected}"' not in page


def test_a_full_disk_is_said_and_leaves_the_file_whole(folder, monkeypatch):
    client = client_of(folder)
    answer(client)
    before = CORRECTIONS.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "Not saved: No space" in answer(client).json()["error"]
    assert CORRECTIONS.read_bytes() == before and answer(client).is_success


def test_other_origins_and_names_are_refused_and_another_address_needs_the_token(folder):
    local = TestClient(review_app(folder, CORRECTIONS, "127.0.0.1", None), "http://127.0.0.1:8765")
    for headers, status in (
        ({}, 200),
        ({"Origin": "http://example.test"}, 403),
        ({"Host": "example.test"}, 403),
        ({"Origin": "null"}, 403),
    ):
        assert local.get("/api/sentence", headers=headers).status_code == status
    shared = TestClient(review_app(folder, CORRECTIONS, "0.0.0.0", "secret"), "http://desk.test")
    for token, status in (("", 401), ("wrong", 401), ("secret", 200)):
        assert shared.get("/api/sentence", headers={"Authorization": f"Bearer {token}"}).status_code == status
