"""The review page's views of quality and of terms, in a browser."""

from pathlib import Path

import numpy as np
import pytest
from answering import Person, new_task
from browsing import served, until_it_takes_keys
from playwright.sync_api import expect

import wiser_ext
from wiser_ext.analysis import suggestions
from wiser_ext.answers.review_state import read_state

UNLISTED = [f"zorba{first}{second}" for first in "abcde" for second in "klmno"]
TAKES = [f"Patient {number} takes aspirin and has gout." for number in range(40)]
ODD = "Its battery life <img src=x onerror=window.hacked=1> is long."
CONTRADICTING = {
    ODD: {"battery life": "Drug"},
    "The battery life is bad.": {"battery": "Drug"},
    "I like Windows.": {"Windows": "Drug"},
    "It runs windows.": {},
}
LONG_TYPE = "Adverse_drug_reaction"
RULES = f"""
drugs_from_the_formulary = DictionaryMatcher("drugs_from_the_formulary", ["aspirin"], i_label="Drug")
ills = DictionaryMatcher("ills", ["gout"], i_label="{LONG_TYPE}")
"""


@pytest.fixture
def person(tmp_path, monkeypatch):
    def by_text(documents, votes, _language):
        """In place of the encoder, just the unlisted words read like drugs."""
        tags = ["O", *votes.entity_types]
        likeliest = [
            "Drug" if word in UNLISTED else "O" for document in documents for word in document.tokens
        ]
        return np.equal.outer(likeliest, tags).astype(float)

    monkeypatch.setattr(suggestions, "_text_probabilities", by_text)
    monkeypatch.chdir(tmp_path)
    new_task([*TAKES, *CONTRADICTING, *(f"Was it {word}?" for word in UNLISTED)], ["Drug", LONG_TYPE], RULES)
    with Person() as person:
        yield person


@pytest.fixture
def open_view(person, chromium):
    contexts = []
    faults = []

    def open_in_a_tab(view, width=900):
        contexts.append(chromium.new_context(viewport={"width": width, "height": 640}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{address}#{view}")
        if view == "terms":
            expect(page.locator(".term")).to_have_count(len(UNLISTED), timeout=30_000)
        return page

    with served(person.client.app) as address:
        yield open_in_a_tab
        for context in contexts:
            context.close()
    assert faults == []


def press(page, key):
    """A key that comes right after the cards have moved is taken for a bounce."""
    until_it_takes_keys(page)
    page.keyboard.press(key)


def files():
    accepted = wiser_ext.read_terms("task/accepted_terms.tsv")
    return accepted, read_state(Path("task/corrections.jsonl"))["rejected_terms"]


def test_a_key_acts_on_the_card_in_view_and_can_be_undone(open_view):
    page = open_view("terms")
    page.mouse.wheel(0, 1200)
    current = page.locator(".term[aria-current] bdi")
    expect(current).not_to_have_text(UNLISTED[0])
    expect(current).to_be_in_viewport()
    term = current.inner_text()
    for key, said, stored in (
        ("y", "accepted as Drug", ([(term, "Drug")], [])),
        ("x", "rejected", ([], [term])),
    ):
        press(page, key)
        expect(page.locator("#term-undo")).to_contain_text(f"{term} is {said}.")
        expect(page.locator("#term-undo")).to_be_in_viewport()
        assert files() == stored
        press(page, "u")
        expect(current).to_have_text(term)
        assert files() == ([], [])


def test_a_double_click_judges_one_term_and_undoes_one(open_view):
    page = open_view("terms")
    press(page, "x")
    expect(page.locator("#term-undo")).to_be_visible()
    until_it_takes_keys(page)
    page.locator(".term button").first.dblclick(delay=60)
    expect(page.locator(".term")).to_have_count(len(UNLISTED) - 2)
    assert files() == ([(UNLISTED[1], "Drug")], [UNLISTED[0]])
    page.locator("#term-undo button").dblclick(delay=60)
    expect(page.locator(".term")).to_have_count(len(UNLISTED) - 1)
    assert files() == ([], [UNLISTED[0]])


def test_two_tabs_and_the_files_agree_on_a_term(open_view):
    accepting = open_view("terms")
    rejecting = open_view("terms")
    rejecting.route(
        "**/api/terms/verdicts", lambda route: route.abort()
    )  # It has not yet heard of the other.
    term = UNLISTED[0]
    press(accepting, "y")
    expect(accepting.locator("#term-undo")).to_be_visible()
    press(rejecting, "x")
    expect(rejecting.locator("#notice")).to_contain_text("already accepted as Drug")
    for page in (accepting, rejecting):
        expect(page.locator("#term-undo")).to_contain_text(f"{term} is accepted as Drug.")
    assert files() == ([(term, "Drug")], [])

    press(rejecting, "u")
    expect(rejecting.locator("#term-undo")).to_be_hidden()
    press(rejecting, "x")
    for page in (accepting, rejecting):
        expect(page.locator("#term-undo")).to_contain_text(f"{term} is rejected.", timeout=15_000)
    assert files() == ([], [term])


def test_contradictions_show_their_sentences_which_open(person, open_view):
    for sentence, marks in CONTRADICTING.items():
        person.answer(sentence, marks)
    page = open_view("quality")
    expect(page.locator("#contradictions b")).to_have_text(["battery life", "Windows"])
    expect(page.locator("#contradictions .entity")).to_have_text(
        ["battery lifeDrug", "batteryDrug", "WindowsDrug"]
    )
    expect(page.locator("#contradictions")).to_contain_text("<img src=x")
    page.locator("#contradictions button", has_text="It runs windows.").click()
    expect(page.locator("#sentence")).to_have_text("It runs windows.")
    assert page.evaluate("window.hacked") is None


def test_the_scores_can_be_read_on_a_phone(person, open_view):
    for sentence in TAKES[:22]:
        person.answer(person.open(sentence) | {"chosen": "random"}, {"aspirin": "Drug", "gout": LONG_TYPE})
    page = open_view("quality", width=340)
    expect(page.locator("#scores tr")).to_have_count(4, timeout=60_000)
    expect(page.locator("#curve svg")).to_be_visible(timeout=60_000)
    boxes = "nodes => nodes.map((node) => node.getBoundingClientRect())"
    assert max(box["right"] for box in page.locator("#quality td").evaluate_all(boxes)) <= 340
    assert min(box["width"] for box in page.locator("#quality td:first-child").evaluate_all(boxes)) > 70
    assert min(box["height"] for box in page.locator("#curve text").evaluate_all(boxes)) >= 11
