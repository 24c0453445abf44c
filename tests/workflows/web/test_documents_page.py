"""A whole document, a sentence's surroundings and a string's uses, in a browser."""

from pathlib import Path

import pytest
from answering import new_task
from browsing import choose_sentences, reviewed, until_it_takes_keys
from playwright.sync_api import expect

import wiser_ext
from wiser_ext.answers.file import Answers

MARKUP = "<img src=x onerror=window.hacked=1>"
OPENING = ["Ann 😀 takes aspirin for gout.", f"She wrote {MARKUP} there.", "Her gout is better."]
VISITS = [f"Patient {number} came back today." for number in range(40)]
TEXT = {"<b>ann</b>": " ".join([*OPENING, *VISITS]), "bo": "Bo has gout. He took aspirin gum. It was Gout."}
RULES = 'drugs = DictionaryMatcher("drugs", ["aspirin", "aspirin gum"], i_label="Drug")'


@pytest.fixture
def page(tmp_path, monkeypatch, chromium):
    monkeypatch.chdir(tmp_path)
    new_task(TEXT, ["Drug", "Ill"], RULES)
    faults = []
    with reviewed("task") as address, chromium.new_context(viewport={"width": 900, "height": 640}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        choose_sentences(page)
        page.goto(address)
        expect(page.locator("#count")).to_contain_text("of 46 sentences", timeout=30_000)
        yield page
        assert page.evaluate("window.hacked") is None
    assert faults == []


def press(page, *keys):
    for key in keys:
        until_it_takes_keys(page)
        page.keyboard.press(key)


def saved():
    return [
        (answer.passage.text, [(answer.passage.text_of(span), span.label) for span in answer.spans])
        for answer in Answers(Path("task/corrections.jsonl")).current
    ]


def click_word(page, passage, word):
    """A passage has no nodes for its words until it is clicked."""
    script = """(node, word) => {
        const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
        while (walker.nextNode() && !walker.currentNode.data.includes(word));
        const range = document.createRange();
        range.setStart(walker.currentNode, walker.currentNode.data.indexOf(word));
        range.setEnd(walker.currentNode, range.startOffset + word.length);
        const box = range.getBoundingClientRect();
        return [box.x + box.width / 2, box.y + box.height / 2];
    }"""
    page.mouse.click(*passage.evaluate(script, word))


def test_a_document_is_corrected_finished_and_written_as_gold(page):
    press(page, "o")
    page.locator("#document-list button").first.click()
    passages = page.locator(".passage")
    expect(passages).to_have_count(43)
    expect(page.locator("#document-name")).to_have_text("<b>ann</b>")
    expect(passages.nth(0).locator(".entity.guess")).to_have_text("aspirinDrug")

    press(page, "2")
    click_word(page, passages.nth(2), "gout")
    expect(page.locator("#document-saved")).to_have_text("Saved")
    assert saved() == [(OPENING[2], [("gout", "Ill")])]
    expect(passages.nth(2).locator(".entity:not(.guess)")).to_have_text("goutIll")
    press(page, "u")
    expect(passages.nth(2).locator(".entity")).to_have_count(0)
    expect(passages.nth(0).locator(".entity")).to_have_text(["aspirinDrug"])
    assert saved() == []
    until_it_takes_keys(page)
    click_word(page, passages.nth(0), "gout")
    expect(passages.nth(2).locator(".entity.guess")).to_have_text("goutIll")
    first = (OPENING[0], [("aspirin", "Drug"), ("gout", "Ill")])
    assert saved() == [first]

    press(page, "f")
    expect(page.locator("#notice")).to_contain_text("not been on your screen")
    assert saved() == [first]
    for number in range(0, 43, 6):
        passages.nth(number).scroll_into_view_if_needed()
        until_it_takes_keys(page)
    shown = page.locator("#sheet .entity").evaluate_all("(nodes) => nodes.map((node) => node.textContent)")
    page.locator("#finish-document").click()
    expect(page.locator("#document-status")).to_have_text("Finished")
    wiser_ext.convert("task", "gold.jsonl")
    (gold,) = wiser_ext.read_documents("gold.jsonl")
    assert [gold.text_of(span) + span.label for span in gold.spans] == shown

    page.reload()
    page.locator("#reopen-document").click()
    expect(page.locator("#document-status")).to_have_text("Begun")
    assert saved() == [first]


def test_a_sentence_shows_its_surroundings_and_all_uses_are_marked_at_once(page):
    page.locator("#search").fill("He took")
    page.locator("#results button").click()
    expect(page.locator("#sentence")).to_contain_text("He took")
    press(page, "v")
    expect(page.locator(".surroundings p")).to_have_text(["Bo has gout.", "It was Gout."])
    press(page, "w")
    expect(page.locator(".passage[aria-current]")).to_contain_text("He took")

    press(page, "ArrowUp", "ArrowRight", "ArrowRight", "ArrowRight", "m")
    expect(page.locator("#uses-text")).to_have_value("gout")
    expect(page.locator("#uses-count")).to_have_text("4 of 4 ticked.")
    page.locator("#use-list input").nth(1).uncheck()
    press(page, "2")
    expect(page.locator("#use-list .entity:not(.guess)")).to_have_count(3)
    assert saved() == [(word, [(word, "Ill")]) for word in ("gout", "gout", "Gout")]
    press(page, "u")
    expect(page.locator("#use-list .entity")).to_have_count(0)
    assert saved() == []

    page.locator("#uses-text").fill("aspirin")
    expect(page.locator("#uses-count")).to_have_text("1 of 2 ticked.")
    expect(page.locator("#use-list")).to_contain_text("Part of “aspirin gum”, suggested as Drug")
    press(page, "Enter", "0")
    expect(page.locator("#uses-saved")).to_contain_text("as no entity")
    assert saved() == [("aspirin", [])]
    press(page, "Escape")
    expect(page.locator(".passage[aria-current]")).to_contain_text("Bo has")


def test_edits_that_were_not_saved_are_taken_off_the_page(page):
    press(page, "o")
    page.locator("#document-list button").last.click()
    passage = page.locator(".passage").first
    expect(passage).to_contain_text("Bo has")
    held = []
    page.route("**/api/document/answers", lambda route: held.append(route))
    press(page, "ArrowRight", "1", "ArrowRight", "2")
    expect(passage.locator(".entity")).to_have_count(2)
    held[0].abort()
    expect(page.locator("#notice")).to_contain_text("Not saved")
    expect(passage.locator(".entity")).to_have_count(0)
    expect(page.locator(".passage.answered")).to_have_count(0)
    assert saved() == []


def test_a_span_is_stretched_into_the_next_sentence(page):
    press(page, "o")
    page.locator("#document-list button").last.click()
    expect(page.locator(".passage")).to_have_count(3)
    press(page, "ArrowLeft", "2", "Shift+ArrowRight")
    expect(page.locator(".passage")).to_have_count(2)
    expect(page.locator("#document-saved")).to_have_text("Saved")
    assert saved()[-1] == ("Bo has gout. He took aspirin gum.", [(". He", "Ill"), ("aspirin gum", "Drug")])
