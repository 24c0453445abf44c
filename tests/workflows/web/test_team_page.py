"""Two browsers on one task."""

from pathlib import Path

import pytest
from answering import new_task
from browsing import choose_sentences, reviewed, until_it_takes_keys
from playwright.sync_api import expect

import wiser_ext
from wiser_ext.answers.file import Answers
from wiser_ext.workflows.reviewing.team import is_shared

SHARED = next(
    line
    for number in range(99)
    if is_shared((line := f"Ilse Brandt met Odo in Oslo on day {number}.").replace(" ", ""))
)
OWN = ["Mira left early.", "Tomas stayed late."]
BEN = "Bén <b>李</b>"


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_task({"both": SHARED, "first": OWN[0], "second": OWN[1]}, ["PER", "LOC"])
    with reviewed("task", "--allow-host", "desk.test") as address:
        yield address


class Browser:
    def __init__(self, chromium, address):
        self.page = chromium.new_context().new_page()
        self.page.on("pageerror", lambda error: pytest.fail(str(error)))
        choose_sentences(self.page)
        self.page.goto(address)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def give_name(self, name):
        self["#who-name"].fill(name)
        self.page.keyboard.press("Enter")
        expect(self["#sentence .word"].first).to_be_visible(timeout=30_000)

    def press(self, *keys):
        for key in keys:
            until_it_takes_keys(self.page)
            self.page.keyboard.press(key)

    def mark(self, text, key):
        words = [self["#sentence .word"].get_by_text(word, exact=True) for word in text.split()]
        self.page.keyboard.press(key)
        words[0].hover()
        self.page.mouse.down()
        words[-1].hover()
        self.page.mouse.up()
        self.page.keyboard.press("Escape")

    def accept(self):
        self.press("Enter")
        until_it_takes_keys(self.page)
        expect(self["#saved"]).to_contain_text("Saved")


def spans_in(path):
    return {
        document.id: [(document.text_of(span), span.label) for span in document.spans]
        for document in wiser_ext.read_documents(path)
    }


def test_two_browsers_disagree_settle_it_and_export_gold(chromium, address):
    stranger = Browser(chromium, address.partition("#")[0])
    expect(stranger["#notice"]).to_contain_text("needs its token", timeout=30_000)
    stranger.page.close()
    ana, ben = Browser(chromium, address), Browser(chromium, address)
    ana.give_name("Ana")
    expect(ana["#to-agreement"]).to_be_hidden()
    ana.mark("Ilse Brandt", "1")
    ana.mark("Odo", "1")
    ana.mark("Oslo", "1")
    ana.accept()

    ben.give_name(BEN)
    expect(ben["#annotator"]).to_have_text(f"Answering as {BEN}")
    expect(ben["#sentence"]).to_have_text(SHARED)
    expect(ben["#sentence .entity"]).to_have_count(0)
    ben.mark("Ilse", "1")
    ben.mark("Odo", "1")
    ben.mark("Oslo", "2")
    ben.accept()
    on_screen = [person["#sentence"].inner_text() for person in (ana, ben)]
    assert sorted(on_screen) == OWN
    for person, text in zip((ana, ben), on_screen, strict=True):
        person.mark(text.split()[0], "1")
        person.accept()
    expect(ben["#count"]).to_have_text("3 of 3 sentences corrected, 2 by you")
    wiser_ext.convert("task", "early.jsonl")
    assert set(spans_in("early.jsonl")) == {"first", "second"}

    ana.press("g")
    expect(ana[".side"]).to_have_count(2)
    expect(ana["#agreement-scores"]).to_contain_text(f"Ana and {BEN}")
    expect(ana["#agreement-scores td"].nth(2)).to_contain_text("33 ")
    ana.press("Enter")
    expect(ana["#notice"]).to_contain_text("choose an answer for “Ilse Brandt”")
    ana.press("1", "1", "Enter")
    expect(ana["#open-differences"]).to_have_text("Nothing is open.")
    ana.press("u")
    expect(ana["#settled"]).to_have_text("Taken back: the settlement")
    assert not any(answer.is_settled for answer in Answers(Path("task/corrections.jsonl")).current)
    ana.press("u", "2")
    expect(ana["#settled-text .entity"]).to_have_text(["Ilse BrandtPER", "OdoPER", "OsloLOC"])
    ana.press("Enter")
    expect(ana["#open-differences"]).to_have_text("Nothing is open.")
    ben.page.reload()
    expect(ben["#to-agreement"]).to_be_visible()
    ben.press("g")
    expect(ben["#open-differences"]).to_have_text("Nothing is open.")

    answers = Answers(Path("task/corrections.jsonl")).current
    on_shared = [(answer.annotator, answer.is_settled) for answer in answers if answer.document == "both"]
    assert on_shared == [("Ana", False), (BEN, False), ("Ana", True)]
    wiser_ext.convert("task", "gold.jsonl")
    assert spans_in("gold.jsonl") == {
        "both": [("Ilse Brandt", "PER"), ("Odo", "PER"), ("Oslo", "LOC")],
        "first": [("Mira", "PER")],
        "second": [("Tomas", "PER")],
    }
