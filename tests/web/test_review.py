import contextlib
import errno
import os
import re
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from letter_corpus import LISTS, UNLISTED, documents
from playwright.sync_api import expect
from support import command, read_jsonl

import wiser_ext
from wiser_ext import Document, Span, write_documents
from wiser_ext.reviewing.quality import quality
from wiser_ext.web.review_app import review_app

ODD = ["🙂", "Hi", "Oslo", "<img src=x onerror=window.hacked=1>", "שלום", "עולם"]
CORRECTIONS = Path("corrections.jsonl")


@pytest.fixture
def folder(tmp_path, monkeypatch, stand_ins):
    monkeypatch.chdir(stand_ins(tmp_path))
    odd = Document("odd", ODD, "🙂 Hi\r\n" + " ".join(ODD[2:]))
    write_documents([*(one.replace(spans=None, tag_votes={}) for one in documents(120)), odd], "train.jsonl")
    rules = [
        {"type": "dictionary", "name": name, "terms": sorted(terms), "i_label": "X"}
        for name, terms in LISTS.items()
    ]
    rules.append({"type": "dictionary", "name": "accepted_terms", "terms": "terms.tsv"})
    Path("terms.tsv").write_text("term\ttype\n")
    wiser_ext.label(
        {"dataset_reader": {"rules": rules, "entity_types": ["X", "Y"]}, "train_data_path": "train.jsonl"},
        "labels",
    )
    return Path("labels")


@contextlib.contextmanager
def serving(port=0):
    with subprocess.Popen(
        command("wiser", "review", "labels", "--port", port), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def opened(chromium, address):
    page = chromium.new_context().new_page()
    page.on("pageerror", lambda error: pytest.fail(str(error)))
    page.on("request", lambda request: request.url.startswith(address) or pytest.fail(request.url))
    page.goto(address)
    expect(page.locator(".word").first).to_be_visible()
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def corrected(page, count):
    expect(page.locator("#count")).to_contain_text(f"{count} of 121")


def open_odd(page):
    press(page, "/")
    page.keyboard.type("hi oslo")
    expect(page.locator("#results button")).to_have_count(1)
    press(page, "Enter", "Enter")
    expect(page.locator(".word")).to_have_text(ODD)


def test_correcting_by_keyboard_and_mouse_loses_nothing(folder, chromium):
    with serving() as address:
        page = opened(chromium, address)
        first = page.locator(".word").all_inner_texts()
        press(page, "Enter")
        corrected(page, 1)
        press(page, "u")  # A stray key.
        corrected(page, 0)
        expect(page.locator(".word")).to_have_text(first)
        assert read_jsonl(CORRECTIONS) == []
        press(page, "n", "Backspace", "n", "Backspace", "Enter")
        corrected(page, 1)

        open_odd(page)
        press(page, "ArrowRight", "Shift+ArrowRight", "1", "Shift+ArrowRight", ".", "t")
        expect(page.locator("#sentence .entity")).to_have_text("Hi\r\nOsloY")
        page.locator(".word").nth(4).drag_to(page.locator(".word").nth(5))
        page.reload()
        expect(page.locator("#sentence .entity")).to_have_count(2)
        page.click("#accept")
        corrected(page, 2)
        assert page.evaluate("window.hacked") is None
        shown = page.locator(".word").all_inner_texts()
    empty, odd = wiser_ext.read_documents(CORRECTIONS)
    assert (empty.tokens, empty.spans) == (first, [])
    assert [(odd.text_of(span), span.label) for span in odd.spans] == [
        ("Hi\r\nOslo", "Y"),
        ("שלום עולם", "Y"),
    ]

    press(page, "Enter")
    expect(page.locator("#notice")).to_contain_text("Not saved")
    with serving(httpx.URL(address).port):
        press(page, "Enter")
        corrected(page, 3)
        assert read_jsonl(CORRECTIONS)[2]["tokens"] == shown
        press(page, "b", "b")
        expect(page.locator(".word")).to_have_text(ODD)

        other = opened(chromium, address)
        open_odd(other)
        press(other, "n", "Backspace", "Enter")
        expect(other.locator("#saved")).to_contain_text("Saved")
        press(page, "Enter")
        expect(page.locator("#notice")).to_contain_text("another tab")
        assert [len(record["spans"]) for record in read_jsonl(CORRECTIONS) if record["tokens"] == ODD] == [1]


def test_accepted_terms_reach_the_labels_and_rejected_ones_do_not_return(folder, chromium):
    with serving() as address:
        page = opened(chromium, address)
        press(page, "q")
        expect(page.locator("#sample")).to_contain_text("Too few")
        press(page, "d")
        terms = page.locator(".term bdi")
        expect(terms.nth(2)).to_be_visible(timeout=120_000)
        accepted, rejected, third = terms.all_inner_texts()[:3]
        press(page, "y", "x")
        expect(terms.first).to_have_text(third)
        assert accepted in UNLISTED and wiser_ext.read_terms("terms.tsv") == [(accepted, "X")]
        page.click("nav >> text=Label and train")
        page.click("#relabel")
        expect(page.locator("#outcome")).to_have_text(re.compile("Done|failed"), timeout=120_000)
        assert page.inner_text("#outcome") == "Done.", page.inner_text("#log")
        expect(page.locator("#changes")).to_contain_text(f"such as {accepted} (X)")
    with TestClient(review_app(folder, CORRECTIONS, "localhost", None), "http://localhost") as client:
        assert not {accepted, rejected} & {term["text"] for term in client.get("/api/terms").json()}


def answer(client, gold=None):
    sentence = client.get("/api/sentence").json()["sentence"]
    spans = gold[tuple(sentence["tokens"])] if gold else []
    return client.post(
        "/api/answer", json={"id": sentence["id"], "spans": spans, "seen": None, "chosen": sentence["chosen"]}
    )


def test_quality_comes_from_random_sentences_and_is_not_flattered_by_labelling_again(folder):
    gold, scores = {tuple(one.tokens): one.spans for one in documents(120)} | {tuple(ODD): []}, []
    for count in (60, 0):
        client = TestClient(review_app(folder, CORRECTIONS, "localhost", None), "http://localhost")
        for _ in range(count):
            answer(client, gold).raise_for_status()
        scores.append(client.get("/api/quality").json())
        wiser_ext.label(folder / "config.json", folder, {"dataset_reader.corrections": str(CORRECTIONS)})
    drawn = [record for record in read_jsonl(CORRECTIONS) if record["chosen"] == "random"]
    recall = sum(len(record["suggested"]) for record in drawn) / sum(len(record["spans"]) for record in drawn)
    assert scores[0]["random"] == len(drawn) == 30 and scores[0]["rows"][0]["recall"][0] == pytest.approx(
        recall
    )
    assert recall < 1 and scores[1] == scores[0] and list(scores[0]["errors"]) == ["missed"]


def test_the_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        gold = [Span(0, 1, "X"), Span(1, 2, "X")]  # Both are found, or neither is.
        sentences = [
            Document("", ["a", "b"], spans=gold, predicted_spans=gold * bool(random.random() < 0.8))
            for _ in range(40)
        ]
        _, low, high = quality(sentences)[0]["recall"]
        covered += low <= 0.8 <= high
    assert 180 <= covered < 200


def test_a_full_disk_is_said_and_leaves_the_file_whole(folder, monkeypatch):
    client = TestClient(review_app(folder, CORRECTIONS, "localhost", None), "http://localhost")
    answer(client)
    before = CORRECTIONS.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "Not saved: No space" in answer(client).json()["error"]
    assert CORRECTIONS.read_bytes() == before and answer(client).json() == {}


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
