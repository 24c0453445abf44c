"""Inner spans, attributes and relations in a browser."""

from pathlib import Path

import pytest
from answering import new_task
from browsing import choose_sentences, served, until_it_takes_keys
from dosing import TYPES, Marker, span
from playwright.sync_api import expect

from wiser_ext.answers.schema import Schema

TEXT = "She denies lung cancer and takes aspirin at 20 mg daily."
NEXT = "It helps her gout."
HEBREW = "היא לוקחת אספירין במינון גבוה מאוד"
MANY = "Many " + " ".join(f"salt{number} dose{number}" for number in range(100))
SPANS = [
    span(TEXT, "lung cancer", "Condition", negated=True),
    span(TEXT, "lung", "Organ"),
    span(TEXT, "aspirin", "Drug", dose="20 mg"),
    span(TEXT, "20 mg", "Dose"),
]
BARE = [mark[:3] for mark in SPANS]
PATIENCE = 30_000


@pytest.fixture
def person(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_task({"note": f"{TEXT} {NEXT}", "hebrew": HEBREW, "many": MANY}, TYPES)
    with Marker() as person:
        yield person


@pytest.fixture
def tab(person, chromium):
    faults = []
    with served(person.client.app) as address, chromium.new_context() as context:
        page = context.new_page()
        choose_sentences(page)
        page.on("pageerror", lambda error: faults.append(error))
        yield Tab(page, address)
    assert faults == []


class Tab:
    def __init__(self, page, address):
        self.page = page
        self.address = address

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def open(self, text):
        self.page.goto(self.address)
        expect(self["#sentence .word"].first).to_be_visible(timeout=PATIENCE)
        self["#search"].fill(text[:20])
        self["#results button"].first.click()
        expect(self["#results button"]).to_have_count(0, timeout=PATIENCE)
        until_it_takes_keys(self.page)

    def press(self, *keys):
        for key in keys:
            until_it_takes_keys(self.page)
            self.page.keyboard.press(key)

    def word(self, text):
        return self[".word:visible"].get_by_text(text, exact=True)

    def drag(self, first, last):
        until_it_takes_keys(self.page)
        self.word(first).drag_to(self.word(last))

    def accept(self):
        self.press("Enter")
        expect(self["#saved"]).to_contain_text("Saved", timeout=PATIENCE)
        until_it_takes_keys(self.page)

    def change(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)
        self.press("Enter")
        until_it_takes_keys(self.page)


def test_a_flat_task_gains_all_three_by_mouse(person, tab):
    person.mark(TEXT, [BARE[0], *BARE[2:]], details={})
    tab.open(TEXT)
    tab.word("aspirin").click()
    expect(tab["#correct .span-tools .row"]).to_have_count(1)
    expect(tab["#nesting-keys, #attribute-keys, #relation-keys"].locator("visible=true")).to_have_count(0)
    tab.press("Escape", "4")
    tab.word("lung").click(modifiers=["Shift"])
    expect(tab["#sentence .entity .entity"]).to_have_text("lungOrgan")
    tab.accept()

    tab["a[href='#schema']"].click()
    tab["#attribute-type"].select_option("Condition")
    tab.change("A new attribute's name", "negated")
    tab["#relation-head"].select_option("Drug")
    tab["#relation-tail"].select_option("Dose")
    tab.change("A new relation's name", "has dose")
    tab["a[href='#correct']"].click()
    tab["#only-rechecks"].click()
    expect(tab["#recheck-question"]).to_have_text("Check this sentence for negated and has dose.")
    until_it_takes_keys(tab.page)
    tab.word("lung").click()
    tab.word("lung").click()  # The second click goes to the span around it.
    tab.page.get_by_role("group", name="negated").get_by_text("yes").click()
    tab.drag("mg", "aspirin")  # The relation only leads the other way.
    expect(tab[".relation-group"]).to_have_text("aspirinhas dose20 mg")
    expect(tab[".arrows text"]).to_have_text("has dose")
    tab.drag("aspirin", "cancer")
    expect(tab["#notice"]).to_contain_text("No relation joins Drug and Condition")
    tab.accept()
    assert person.open(TEXT)["answer"] == SPANS


def test_keys_mark_all_three_and_no_edit_loses_them(person, tab):
    person.add_structure()
    person.mark(TEXT, [BARE[0], *BARE[2:]])
    tab.open(TEXT)
    tab.press("n", "Shift+Digit1", "+", "4", "n", "-", "n", "1")
    tab.accept()
    assert person.open(TEXT)["answer"] == SPANS

    tab.open(TEXT)
    tab.press("p", "Shift+ArrowRight", "n", ",", "j")  # The dose and the condition grow, and NEXT joins.
    expect(tab["#sentence"]).to_contain_text("gout")
    tab.page.reload()
    tab.word("lung").click(button="right")
    tab.press("Control+z")
    tab.accept()
    assert person.open(TEXT)["answer"] == [
        span(TEXT, "denies lung cancer", "Condition", negated=True),
        SPANS[1],
        span(TEXT, "aspirin", "Drug", dose="20 mg daily"),
        span(TEXT, "20 mg daily", "Dose"),
    ]


def test_the_view_of_types_changes_the_structure_and_an_open_sentence_follows(person, tab):
    person.add_structure()
    person.mark(TEXT, BARE)
    tab.open(TEXT)
    tab.press("n", "Shift+Digit1")
    tab.drag("aspirin", "mg")
    tab.press("e")
    tab.change("Name of the attribute negated", "<b>status</b>")
    tab.change("The choice yes of <b>status</b>", "absent")
    tab.change("Another choice for <b>status</b>", "unsure")
    tab.change("Name of the relation has dose", "constructor")
    for label, choice in {"Window of constructor": "2", "Value of Dose": "quantity"}.items():
        tab.page.get_by_label(label).select_option(choice)
        until_it_takes_keys(tab.page)
    for label in ("Remove the choice unsure", "Remove the relation constructor"):
        tab.page.get_by_label(label).click()
        until_it_takes_keys(tab.page)
    tab["#undo-types"].click()
    expect(tab["#relation-list .row"]).to_have_count(1)
    schema = Schema.load(Path("task/schema.json"))
    assert schema.attributes_of("Condition") == {"<b>status</b>": ["no", "absent"]}
    assert [(relation.name, relation.window) for relation in schema.active_relations] == [("constructor", 2)]
    assert schema.types[1].value == "quantity"
    tab["a[href='#correct']"].click()
    expect(tab["#sentence .choice"]).to_have_text("<b>status</b>: absent")
    expect(tab[".relation-group"]).to_have_text("aspirinconstructor20 mg")


def test_a_document_shows_and_saves_the_structure(person, tab):
    person.add_structure()
    person.mark(TEXT, SPANS)
    tab.open(NEXT)
    tab.press("w")
    expect(tab["#sheet .relation-group"]).to_have_text("aspirinhas dose20 mg", timeout=PATIENCE)
    expect(tab["#sheet .passage"].first.locator(".choice")).to_have_text("negated")
    tab["#sheet .passage"].first.click(position={"x": 5, "y": 5})
    tab["#sheet"].get_by_title("Remove this relation").click()
    expect(tab["#document-saved"]).to_have_text("Saved", timeout=PATIENCE)
    assert person.open(TEXT)["answer"] == [*SPANS[:2], *BARE[2:]]


def test_a_relation_comes_with_the_span_that_is_chosen_in_settling(person, tab):
    person.add_structure()
    other = [*BARE[:2], span(TEXT, "aspirin", "Drug", dose="20"), span(TEXT, "20", "Dose")]
    for name, spans in {"Ann": SPANS, "Bo": other}.items():
        person.speak_as(name)
        person.mark(TEXT, spans)
    tab.page.goto(f"{tab.address}#agreement")
    tab["#annotator"].click()
    tab["#who-name"].fill("Cy")
    with tab.page.expect_navigation():
        tab.page.keyboard.press("Enter")
    expect(tab[".side .relation-group"]).to_have_text(
        ["aspirinhas dose20 mg", "aspirinhas dose20"], timeout=PATIENCE
    )
    tab.press("2", "1", "Enter")
    expect(tab["#settled"]).to_contain_text("Settled", timeout=PATIENCE)
    person.speak_as("Cy")
    assert person.open(TEXT)["answer"] == [*BARE[:2], *SPANS[2:]]


def test_dense_and_right_to_left_sentences_fit_a_narrow_window(person, tab):
    person.add_structure()
    many = [span(MANY, f"salt{number}", "Drug", dose=f"dose{number}") for number in range(100)]
    person.mark(MANY, many + [span(MANY, f"dose{number}", "Dose") for number in range(100)])
    crossing = [span(HEBREW, "במינון גבוה", "Dose"), span(HEBREW, "גבוה מאוד", "Organ")]
    person.mark(HEBREW, [span(HEBREW, "אספירין", "Drug", dose="במינון גבוה"), *crossing])
    tab.page.set_viewport_size({"width": 360, "height": 640})
    for text, labels, relations in [(MANY, 200, 100), (HEBREW, 4, 1)]:
        tab.open(text)
        expect(tab["#sentence .type"]).to_have_count(labels)  # A span that crosses another has two parts.
        expect(tab["#sentence .relation"]).to_have_count(relations)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab["#sentence .relations"]).to_have_attribute("dir", "rtl")
