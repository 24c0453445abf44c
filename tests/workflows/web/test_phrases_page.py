"""Questions about a few words, in the server and in a browser. The tests give the plan themselves."""

import itertools
from pathlib import Path

import pytest
from answering import Person, found, new_task
from browsing import served, until_it_takes_keys
from playwright.sync_api import expect

from wiser_ext.answers.file import Answers
from wiser_ext.documents.parts import key_of
from wiser_ext.learner.doubts import Doubt, Reading
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.agenda import PlacedDoubt, Planned
from wiser_ext.workflows.reviewing.team import is_shared

LONG = (
    "zero two three four five six seven eight Zorblat nine ten Quux eleven twelve thirteen fourteen Last end"
)
WORDS = "six seven eight Zorblat nine ten Quux"
USES = [f"They met Zorblat on day {number} again" for number in ("a", "b", "c")]
SHARED = next(
    line
    for number in itertools.count()
    if is_shared(key_of((line := f"We saw Zorblat {number} times").split()))
)
TAUGHT = "Zorblat came"


class Planner(Person):
    def __init__(self):
        super().__init__()
        self.session = self.client.app.state.close.__self__.session
        self.session.background.stop(wait=True)
        self.answer(TAUGHT, {"Zorblat": "PER"})

    def plan(self, kind, *texts, types=("PER", "ORG")):
        """The doubt is whether Zorblat is a person or an organisation."""
        doubts = []
        for text in texts:
            start = text.split().index("Zorblat")
            readings = [Reading(Span(start, start + 1, name), 0.5) for name in types]
            sentence = self.session.sentences.search(text)[0].sentence
            doubts.append(PlacedDoubt(sentence, Doubt(start, start + 1, readings)))
        self.session.loop_for(None).agenda.by_kind = {kind: [Planned(doubts, 1.0)]}

    def asked(self, kind, name=None):
        headers = {"Wiser-Annotator": name} if name else {}
        return self.client.get("/api/sentence", params={"kind": kind}, headers=headers).json()["sentence"]


@pytest.fixture
def person(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_task([TAUGHT, LONG, *USES, SHARED, "Nothing here"], ["PER", "ORG"])
    with Planner() as person:
        yield person


def saved():
    """Each answer after the first, with how it was chosen and its spans."""
    return [
        (
            answer.passage.text,
            answer.notes["chosen"],
            [(answer.passage.text_of(span), span.label) for span in answer.spans],
        )
        for answer in Answers(Path("task/corrections.jsonl")).current[1:]
    ]


def test_a_phrase_leaves_other_words_alone_and_its_sentence_open(person):
    person.post("uses", ids=[person.get("uses", text="Last")["uses"][0]["id"]], type="ORG", types=["ORG"])
    person.plan("rare type", LONG)
    assert "phrase" not in person.get("sentence")["sentence"]
    phrase = person.asked("rare type")
    edges = phrase["phrase"]
    assert (edges["before"], phrase["text"], edges["after"]) == ("five ", WORDS, " eleven")
    assert (phrase["suggested"], phrase["sought"]) == ([[16, 23, "PER"]], "PER")
    person.answer(phrase, {"Quux": "ORG"})
    assert saved()[-1] == (WORDS, "rare type", [("Quux", "ORG")])
    progress = person.get("sentence")
    assert (progress["corrected"], progress["phrases"], progress["history"][-1]) == (1, 2, phrase["id"])
    assert "conflict" in person.post("answer", **given(phrase), spans=[], seen=None)

    whole = person.open(LONG)
    assert whole["answer"] is None
    assert [LONG[start:end] for start, end, _ in whole["suggested"]] == ["Quux", "Last"]
    person.answer(whole, {"Quux": "ORG", "Last end": "ORG"})
    progress = person.get("sentence")
    assert (progress["corrected"], progress["phrases"], progress["history"][1:]) == (2, 0, [whole["id"]])

    person.answer(person.get("sentence", id=phrase["id"])["sentence"], {"Zorblat": "PER"})
    assert Answers(Path("task/corrections.jsonl")).current[-1].replaces == (
        Answers(Path("task/corrections.jsonl")).current[2].id,
    )
    assert list(found(checked=True).values())[1] == [("Zorblat", "PER"), ("Last end", "ORG")]


def given(question):
    return {key: question[key] for key in ("id", "suggested", "chosen")}


def test_a_phrase_cannot_cut_a_span_that_was_marked_meanwhile(person):
    person.plan("phrase", LONG)
    phrase = person.asked("phrase")
    person.answer(LONG, {"Quux eleven": "ORG"})
    phrase = person.get("sentence", id=phrase["id"])["sentence"]
    answer = given(phrase) | {"spans": [[33, 37, "PER"]], "seen": phrase["version"]}
    assert "reaches out" in person.client.post("/api/answer", json=answer).json()["error"]


def test_no_phrase_is_shared_or_on_a_colleagues_screen_or_in_a_task_with_structure(person):
    person.plan("phrase", LONG)
    person.client.headers["Wiser-Annotator"] = "Ann"
    person.answer(person.asked("phrase"))  # The share comes first.
    person.client.headers["Wiser-Annotator"] = "Bo"
    person.answer(person.asked("phrase"))
    del person.client.headers["Wiser-Annotator"]
    assert person.asked("phrase", "Ann")["text"] == WORDS
    assert "phrase" not in person.asked("phrase", "Bo")
    person.plan("phrase", SHARED)
    assert not any("phrase" in person.asked("phrase", name) for name in ("Ann", "Cy", None))
    person.plan("phrase", LONG)
    assert person.asked("phrase", "Ann")["text"] == WORDS
    nested = given(person.open(TAUGHT)) | {"spans": [[0, 7, "PER"], [0, 12, "ORG"]]}
    person.post("answer", **nested, seen=person.open(TAUGHT)["version"])
    assert "phrase" not in person.asked("phrase", "Ann")


@pytest.fixture
def page(person, chromium):
    with served(person.client.app) as address, chromium.new_page(base_url=address) as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        assert not faults


def press(page, *keys):
    for key in keys:
        until_it_takes_keys(page)
        page.keyboard.press(key)
    until_it_takes_keys(page)


def test_a_click_marks_the_word_on_a_phrases_edge(person, page):
    person.plan("phrase", LONG)
    page.goto("/")
    marks = page.locator("#sentence .entity")
    page.locator("#before").get_by_text("five").click()
    expect(marks).to_have_text(["fivePER", "ZorblatPER"])
    until_it_takes_keys(page)
    page.locator("#after").get_by_text("eleven").click()
    expect(marks).to_have_text(["fivePER", "ZorblatPER", "elevenPER"])
    press(page, "Escape", "Enter")
    assert saved() == [
        (f"five {WORDS} eleven", "phrase", [(word, "PER") for word in ("five", "Zorblat", "eleven")])
    ]


def test_the_type_that_is_sought_becomes_the_one_for_new_spans(person, page):
    person.plan("rare type", LONG, types=("ORG", "PER"))
    page.add_init_script("""sessionStorage.review ??= '{"kind": "rare type"}';""")
    page.goto("/")
    expect(page.get_by_text("Looking for “ORG”")).to_be_visible()
    page.locator("#before").get_by_text("five").click()
    expect(page.locator("#sentence .entity").first).to_have_text("fiveORG")


def test_a_phrase_is_answered_by_keys_and_widened_by_a_drag(person, page):
    person.plan("phrase", LONG)
    page.goto("/")
    marks = page.locator("#sentence .entity")
    expect(page.locator("#passage")).to_have_text("five six seven eight ZorblatPER nine ten Quux eleven")
    press(page, "Backspace")
    expect(marks).to_have_count(0)
    press(page, "f")
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(marks).to_have_text(["ZorblatORG"])
    expect(page.locator("#alternatives button")).to_have_text(["ORGF"])
    press(page, "Enter")
    assert saved() == [(WORDS, "phrase", [("Zorblat", "ORG")])]
    expect(page.locator("#count")).to_have_text("1 of 7 sentences corrected, and 1 phrase")
    press(page, "b")
    expect(marks).to_have_text(["ZorblatORG"])
    press(page, "u")
    assert saved() == []

    page.locator("#sentence").get_by_text("Quux").drag_to(page.locator("#after").get_by_text("eleven"))
    expect(marks).to_have_text(["ZorblatORG", "Quux elevenPER"])
    expect(page.locator("#after")).to_have_text("twelve")
    press(page, "Escape", "Enter")
    spans = [("Zorblat", "ORG"), ("Quux eleven", "PER")]
    assert saved() == [(f"{WORDS} eleven", "phrase", spans)]
    press(page, "u", "r", "Enter")
    assert saved() == [(LONG, "phrase", spans)]
    expect(page.locator("#count")).to_have_text("2 of 7 sentences corrected")


def test_uses_are_answered_at_once_and_the_chosen_kind_lasts(person, page):
    page.goto("/")
    expect(page.locator("#kind")).to_have_value("mixed")
    until_it_takes_keys(page)
    person.plan("every use", *USES)
    page.locator("#kind").select_option("every use")
    expect(page.locator("#asked-uses .entity")).to_have_text(["ZorblatPER"] * 3)
    page.reload()
    expect(page.locator("#kind")).to_have_value("every use")
    press(page, "h", "2")
    expect(page.locator("#asked-uses .entity")).to_have_text(["ZorblatORG"] * 2)
    press(page, "Enter")
    assert saved() == [("Zorblat", "every use", [("Zorblat", "ORG")])] * 2
    assert list(found(checked=True).values())[2:5] == [[("Zorblat", "ORG")], [], [("Zorblat", "ORG")]]
    expect(page.locator("#skipped")).to_have_text("Bring back 1 skipped")
    expect(page.locator("#origin")).to_contain_text("no question of the kind")
    press(page, "u")
    assert saved() == []
    expect(page.locator("#skipped")).to_be_hidden()
    expect(page.locator("#asked-uses :checked")).to_have_count(2)
