"""The review page's audit, by its routes and in a browser."""

import threading
import time
from pathlib import Path

import pytest
from answering import Person, new_task
from browsing import served, until_it_takes_keys
from clinic import made_small
from mislabelled import records, write_records
from support import read_jsonl

import wiser_ext
from wiser_ext.workflows.reviewing import auditor, suspects
from wiser_ext.workflows.reviewing.team import is_shared

expect = pytest.importorskip("playwright.sync_api").expect

PATIENCE = 60_000


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def task_with_gold(notes):
    wiser_ext.init("task", write_records("text.jsonl", notes), language="en")
    made_small("task")


def task_with_answers(lines):
    new_task({line["id"]: line["text"] for line in lines}, ["Drug", "Condition"])
    write_records("task/corrections.jsonl", lines)


def finished(person, **position):
    while (reply := person.post("audit", **position))["count"] is None and not reply["problem"]:
        position = {"audit": reply["audit"]}
        time.sleep(0.05)
    return reply


def decide(person, document, takes_suggestion):
    reply = finished(person)
    while reply["suspect"]["document"] != document:
        reply = person.post("audit", audit=reply["audit"], number=reply["suspect"]["number"] + 1)
    decision = {
        "audit": reply["audit"],
        "number": reply["suspect"]["number"],
        "takes_suggestion": takes_suggestion,
    }
    assert person.post("audit/decide", **decision)["saved"]
    return decision


def labels_of(document_id):
    (document,) = [
        tagged for tagged in wiser_ext.predict("task/labels", "text.jsonl") if tagged.id == document_id
    ]
    return [(document.text_of(span), span.label) for span in document.predicted_spans]


def test_a_kept_label_is_not_listed_again_and_a_decision_counts_once():
    task_with_gold(records())
    with Person() as person:
        decision = decide(person, "note-21", takes_suggestion=False)
        assert person.post("audit/decide", **decision | {"takes_suggestion": True}) == {"saved": None}
        reply = finished(person, again=True)
        while reply["suspect"]:
            assert reply["suspect"]["document"] != "note-21"
            reply = person.post("audit", audit=reply["audit"], number=reply["suspect"]["number"] + 1)
    listed = {(suspect["document"], suspect["text"]) for suspect in wiser_ext.audit("task")}
    assert ("note-2", "aspirin") in listed
    assert ("note-21", "migraine") not in listed


def test_a_decision_checks_no_type_that_the_answer_had_not():
    lines = records(with_errors=False)
    lines[30] |= {"spans": [], "types": ["Drug"]}
    task_with_answers(lines)
    with Person() as person:
        decide(person, "note-30", takes_suggestion=True)
    assert read_jsonl(Path("task/corrections.jsonl"))[-1]["types"] == ["Drug"]
    assert labels_of("note-30") == [("insulin", "Drug"), ("heart failure", "Condition")]


def test_a_decision_on_a_colleagues_label_settles_it():
    task_with_answers([line | {"annotator": "first"} for line in records()])
    with Person() as person:
        person.client.headers["wiser-annotator"] = "second"
        decide(person, "note-21", takes_suggestion=True)
    assert read_jsonl(Path("task/corrections.jsonl"))[-1]["chosen"] == "settled"
    assert labels_of("note-21") == [("warfarin", "Drug"), ("migraine", "Condition")]


def test_a_colleagues_answer_in_the_share_is_neither_shown_nor_learned_from(monkeypatch):
    lines = [line | {"annotator": "first"} for line in records()]
    task_with_answers(lines)
    audited = []
    monkeypatch.setattr(suspects, "suspects_among", lambda sentences, *_: audited.extend(sentences) or [])
    with Person() as person:
        finished(person)
    keys = {"".join(line["text"].partition("staff.")[2].split()) for line in lines}
    shared = set(filter(is_shared, keys))
    assert shared
    assert keys - {"".join(sentence.tokens) for sentence in audited} == shared


def test_sentences_are_answered_while_the_audit_runs(monkeypatch):
    may_end = threading.Event()
    monkeypatch.setattr(auditor, "suspects_in", lambda *_: may_end.wait(60) and [])
    new_task(["She takes aspirin.", "He has gout."], ["Drug"])
    with Person() as person:
        assert person.post("audit")["count"] is None
        assert person.answer(person.get("sentence")["sentence"])
        assert person.post("audit")["count"] is None
        may_end.set()
        assert finished(person)["count"] == 0


def test_too_few_answers_are_named_as_the_cause_until_there_are_more():
    task_with_answers(records()[:3])
    with Person() as person:
        assert "Label more first" in finished(person)["problem"]
        write_records("task/corrections.jsonl", records())
        assert finished(person)["count"] > 0


def test_keys_take_keep_and_undo(chromium):
    notes = records()
    for note in notes:
        note["id"] += "<img src=x>"
    task_with_gold(notes)
    with Person() as person, served(person.client.app) as address, chromium.new_page() as page:
        page.goto(address)
        go_through_the_audit(page)
    lines = read_jsonl(Path("task/corrections.jsonl"))
    assert ["takes_back" in line for line in lines] == [False, False, True, True, False, False, False]
    assert labels_of("note-2<img src=x>") == [("aspirin", "Drug"), ("asthma", "Condition")]
    assert labels_of("note-21<img src=x>") == [("warfarin", "Drug"), ("migraine", "Drug")]
    assert labels_of("note-42<img src=x>") == [("folic acid", "Drug"), ("heart failure", "Condition")]


def go_through_the_audit(page):
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    name = page.locator("#audit .hint bdi")
    card = page.locator("#audit .card")

    def press(key):
        before = card.text_content()
        until_it_takes_keys(page)
        page.keyboard.press(key)
        expect(card).not_to_have_text(before, timeout=PATIENCE)

    expect(page.locator("#sentence .word").first).to_be_visible(timeout=PATIENCE)
    page.keyboard.press("i")
    expect(name).to_contain_text("<img src=x>", timeout=PATIENCE)
    first = name.text_content()
    press("y")
    second = name.text_content()
    press("k")
    page.reload()
    expect(name).not_to_have_text(second)
    press("u")
    expect(name).to_have_text(second)
    press("u")
    expect(name).to_have_text(first)
    for _ in range(3):
        is_retyped = name.text_content().startswith("note-21")
        if is_retyped:
            expect(card.locator(".selected")).to_have_text(["migraineDrug", "migraineCondition"])
        press("k" if is_retyped else "y")
    assert not faults
