"""The review page in a browser."""

import contextlib
import io
import re
import subprocess
from pathlib import Path

import pytest
from clinic import LINES, made_small
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook
from support import command, read_jsonl

import wiser_ext

ODD = "🙂 Hi Oslo <img src=x onerror=window.hacked=1> says antiaspirin"
HEBREW = "2021 Pfizer שלום עולם גדול מאוד"
TWO = "We like Foxglove. Extra is good."
LONG = "Long " + " ".join(f"word{number}" for number in range(280))
SEARCHED = [f"The admission number {number} was short." for number in range(40)] + ["He has DM now."]
TEXT = [*LINES[:60], ODD, HEBREW, TWO, LONG, *SEARCHED, "Ask Zorblat today.", "Then Zorblat left."]


@contextlib.contextmanager
def serving(task, port=0):
    arguments = command("wiser", "review", task, "--port", port)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def new_task(folder, *types):
    (folder / "text.txt").write_text("\n".join(TEXT))
    wiser_ext.init(folder / "task", folder / "text.txt", types)
    return made_small(folder / "task")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(task := new_task(tmp_path_factory.mktemp("review"), "X", "Y")) as address:
        yield task, address


class Tab:
    def __init__(self, chromium, task, address, **options):
        self.page = page = chromium.new_context(**options).new_page()
        self.file, self.address = task / "corrections.jsonl", address
        page.on("pageerror", lambda error: pytest.fail(str(error)))
        page.on(
            "request",
            lambda request: request.url.removeprefix("blob:").startswith(address) or pytest.fail(request.url),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        self.read()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def read(self):
        """As long as a person needs to see what is there."""
        expect(self[".word"].first).to_be_visible()
        self.page.wait_for_function("() => !waiting && !isTooSoon(shownAt)")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def accept(self):
        self.read()
        self.press("Enter")
        expect(self["#saved"]).to_contain_text("Saved")
        self.read()

    def open(self, query):
        self.press("/")
        self.page.keyboard.insert_text(query)
        expect(self["#results button"].first).to_be_visible()
        self.press("Enter", "Enter")
        self.read()

    def word(self, text):
        return self["#sentence .word"].get_by_text(text, exact=True)

    def shows(self, *entities):
        expect(self["#sentence .entity"]).to_have_text(list(entities))

    def saved(self):
        documents = (
            wiser_ext.read_documents(self.file) if self.file.exists() and self.file.read_text() else []
        )
        return [[(one.text_of(span), span.label) for span in one.spans] for one in documents]


@pytest.fixture
def new_tab(server, chromium):
    task, address = server
    for name in ("corrections.jsonl", "corrections.review.json"):
        (task / name).unlink(missing_ok=True)
    return lambda **options: Tab(chromium, task, address, **options)


@pytest.fixture
def tab(new_tab):
    return new_tab()


def test_only_what_the_person_could_see_is_answered(tab):
    tab["#accept"].dblclick(delay=60)
    tab.read()
    assert len(tab.saved()) == 1
    held = []
    tab.page.route("**/api/answer", lambda route: held.append(route))
    tab.press(*["Enter"] * 4)
    tab.page.wait_for_timeout(400)
    (route,) = held
    route.continue_()
    tab.page.unroute("**/api/answer")
    expect(tab["#count"]).to_contain_text("2 of")
    tab.read()
    tab["#search"].fill("Zorblat")
    expect(tab["#results button"]).to_have_count(2)
    tab["h1"].click()
    tab.press("Enter", "Escape")
    tab.read()
    assert len(tab.saved()) == 2


def test_marking_by_keyboard_and_mouse(tab):
    tab.open("hi oslo")
    tab.press("ArrowRight", "Shift+ArrowRight", "1", "Shift+ArrowRight", ".", "t")
    tab.shows("Hi OsloY")
    tab["#types button"].first.click()  # For the next word.
    tab.press("Escape")
    tab["#types button"].first.click()
    tab.word("says").click()
    tab["#types button"].last.click()
    tab.word("says").drag_to(tab.word(">"))
    box = tab.word("antiaspirin").bounding_box()
    tab.page.mouse.move(box["x"] + 0.39 * box["width"], box["y"] + 8)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 8)
    tab.page.mouse.up()
    tab.accept()
    assert tab.saved() == [[("Hi Oslo", "Y"), ("> says", "X"), ("aspirin", "Y")]]
    assert tab.page.evaluate("window.hacked") is None and read_jsonl(tab.file)[0]["suggested"] == []
    tab.press("b")
    tab.shows("Hi OsloY", "> saysX", "aspirinY")


def test_a_quick_drag_may_start_and_end_beside_its_words(tab):
    tab.open("Ask Zorblat")
    first, last = (tab.word(word).bounding_box() for word in ("Ask", "Zorblat"))
    tab.page.mouse.move(first["x"] - 5, first["y"] + 8)
    tab.page.mouse.down()
    tab.page.mouse.move(last["x"] + last["width"] + 2, last["y"] + 8)
    tab.page.mouse.up()
    tab.shows("Ask ZorblatX")


def test_part_of_a_word_and_a_span_over_a_sentence_end(tab):
    tab.open("antiaspirin")
    tab.press("ArrowLeft", "x", *["Shift+ArrowRight"] * 3, "2")
    tab.accept()
    tab.open("Foxglove")
    tab.word("Foxglove").drag_to(tab["#after span"].first)
    tab.shows("Foxglove. ExtraY")
    tab.accept()
    assert tab.saved() == [[("anti", "Y")], [("Foxglove. Extra", "Y")]]
    expect(tab["#count"]).to_contain_text("3 of")


def test_a_new_type_and_a_marked_string_count_at_once(tab):
    tab.open("Ask Zorblat")
    tab.press("ArrowRight", "ArrowRight", "a")
    tab.page.keyboard.type("Alien name\n")
    tab.shows("ZorblatAlien name")
    tab.accept()
    tab.open("Then Zorblat")
    expect(tab["#sentence .entity"].filter(has_text="Zorblat")).to_have_text("ZorblatAlien name")
    shown = tab["#sentence .entity"].count()
    tab.word("Zorblat").click(button="right")
    tab.accept()
    first, second = read_jsonl(tab.file)
    assert (
        first["new_types"] == ["Alien name"] and len(second["suggested"]) == shown == len(second["spans"]) + 1
    )
    tab.press("q")
    expect(tab["#contradictions b"].first).to_have_text("Zorblat")


def test_edits_are_kept_and_undo_agrees_with_the_file(tab):
    tab.accept()
    text = tab["#sentence"].inner_text()
    tab.press("ArrowRight", "1", "b")
    expect(tab["#origin"]).to_contain_text("corrected before")
    tab.read()
    tab.press("s")
    expect(tab["#saved"]).to_contain_text("stays as it is")
    expect(tab["#sentence .entity"]).to_have_count(1)
    tab.page.reload()
    tab.read()
    tab.press("u")
    expect(tab["#sentence"]).to_have_text(text)
    assert len(tab.saved()) == 1

    tab.press("b")
    expect(tab["#origin"]).to_contain_text("corrected before")
    tab.read()
    tab.press("ArrowRight", "2")
    tab.accept()
    assert len(tab.saved()[0]) == 1
    tab.press("u")
    expect(tab["#saved"]).to_have_text("Taken back")
    expect(tab["#origin"]).to_contain_text("corrected before")
    tab.shows()
    assert tab.saved() == [[]]

    tab.read()
    tab.press("ArrowRight", "2")
    with tab.page.expect_event("dialog") as asked:
        tab.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"


def test_a_reloaded_draft_does_not_replace_another_tabs_answer_unasked(new_tab):
    first, second = new_tab(), new_tab(viewport={"width": 500, "height": 400})
    for tab, key in ((first, "1"), (second, "2")):
        tab.open("word279")
        tab.press("ArrowLeft", key)
    expect(second.word("word279")).to_be_in_viewport()
    first.accept()
    second.page.reload()
    second.read()
    second.press("ArrowLeft", "Enter")
    expect(second["#notice"]).to_contain_text("another tab")
    expect(second["#notice"]).to_be_in_viewport()
    expect(second["#saved"]).to_be_empty()
    assert second.saved() == [[("word279", "X")]]
    second.accept()
    assert second.saved() == [[("word279", "Y")]]


def test_skipped_sentences_can_be_reached(tab):
    tab.press("s")
    expect(tab["#skipped"]).to_have_text("Bring back 1 skipped")
    tab.read()
    tab["#skipped"].click()
    expect(tab["#skipped"]).to_be_hidden()


def test_hebrew_runs_from_the_right_and_its_layout_has_the_keys(tab):
    tab.open("Pfizer")
    tab.press("ArrowLeft", "1")
    assert tab.word("2021").bounding_box()["x"] > tab.word("עולם").bounding_box()["x"]
    tab["#sentence"].dispatch_event("keydown", {"key": "א", "code": "KeyT", "bubbles": True})
    tab.shows("2021Y")


def test_search_puts_whole_words_first(tab):
    tab["#search"].fill("DM")
    expect(tab["#results button"].first).to_have_text("He has DM now.")
    expect(tab["#results mark"].first).to_have_text("DM")
    count = sum("dm" in line.lower() for line in TEXT)
    expect(tab["#results li"].first).to_contain_text(f"{count} sentences")
    tab["#results button"].last.click()
    expect(tab["#results button"]).to_have_count(count)


def test_a_finger_scrolls_or_marks(new_tab):
    tab = new_tab(has_touch=True, viewport={"width": 400, "height": 600})
    tab.open("word279")
    touches = tab.page.context.new_cdp_session(tab.page)

    def swipe(word, right, down):
        box = tab.word(word).bounding_box()
        points = [{"x": box["x"] + 9 + right * i / 8, "y": box["y"] + 9 + down * i / 8} for i in range(9)]
        for kind, own in [("Start", points[:1]), *(("Move", [point]) for point in points[1:]), ("End", [])]:
            touches.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": own})

    swipe("word0", tab.word("word1").bounding_box()["x"] - tab.word("word0").bounding_box()["x"], 0)
    tab.shows("word0 word1X")
    swipe("word9", 0, -150)
    tab.page.wait_for_function("() => scrollY > 0")
    tab.shows("word0 word1X")


def test_a_rebuilt_button_keeps_the_focus(tab):
    tab["#types button"].last.focus()
    tab.press("Enter")
    expect(tab["#types button"].last).to_have_attribute("aria-pressed", "true")
    expect(tab["#types button"].last).to_be_focused()


def test_a_double_click_accepts_one_term(tab):
    terms = [{"text": text, "type": "X", "count": 1, "examples": [text]} for text in ("gout", "asthma")]
    tab.page.route(
        "**/api/terms",
        lambda route: route.fulfill(json=terms) if route.request.method == "GET" else route.continue_(),
    )
    tab.press("d")
    expect(tab[".term"]).to_have_count(2)
    tab.page.wait_for_function("() => !isTooSoon(termsMovedAt)")
    tab[".term button"].first.dblclick(delay=60)
    expect(tab[".term bdi"]).to_have_text(["asthma"])
    assert wiser_ext.read_terms(tab.file.with_name("accepted_terms.tsv")) == [("gout", "X")]


def test_the_whole_job_from_nothing(tmp_path, monkeypatch, stand_ins, chromium):
    monkeypatch.chdir(stand_ins(tmp_path))
    with serving(task := new_task(tmp_path)) as address:
        tab = Tab(chromium, task, address)
        tab.open("Ask Zorblat")
        tab.word("Zorblat").click()
        tab.page.keyboard.type("Alien\n")
        tab.accept()
    tab.press("Enter")
    expect(tab["#notice"]).to_contain_text("Not saved")
    expect(tab["#saved"]).to_be_empty()
    with serving(task, address.rpartition(":")[2].strip("/")):
        tab.accept()
        assert tab.saved()[0] == [("Zorblat", "Alien")] and len(tab.saved()) == 2

        def job(button):
            tab[button].click()
            expect(tab["#stop"]).to_be_visible()
            expect(tab["#stop"]).to_be_hidden(timeout=180_000)
            return tab["#outcome"].inner_text()

        tab.press("l")
        (task / "rules.py").write_text("no_such_name")
        assert "failed" in job("#train") and "no_such_name" in tab["#log"].inner_text()
        (task / "rules.py").write_text(
            "from wiser_ext import *\nx = DictionaryMatcher('x', ['aspirin', 'takes', 'She', 'The'], "
            "i_label='Drug')"
        )
        with tab.page.expect_download(timeout=180_000) as download:
            assert job("#entities") == "Done.", tab["#log"].inner_text()
        rows = (
            CalamineWorkbook.from_filelike(io.BytesIO(Path(download.value.path()).read_bytes()))
            .get_sheet_by_index(0)
            .to_python()
        )
        assert {("Zorblat", "Alien"), ("aspirin", "Drug")} <= {(row[1], row[2]) for row in rows}

        assert job("#train") == "Done.", tab["#log"].inner_text()
        tab["#trial"].fill(text := "🙂 She takes aspirin.")
        tab["#tag"].click()
        found = wiser_ext.load_tagger(task).tag(text)
        shown = [found.text_of(span) + span.label for span in found.predicted_spans]
        expect(tab["#tagged .entity"]).to_have_text(shown, timeout=60_000)
        assert shown
        with tab.page.expect_download() as download:
            tab["#archive"].click()
        assert Path(download.value.path()).read_bytes() == (task / "tagger/model.tar.gz").read_bytes()

        assert job("#distil") == "Done.", tab["#log"].inner_text()
        expect(tab["#changes"]).to_contain_text("words a second")
        with tab.page.expect_download() as download:
            tab["#student"].click()
        assert wiser_ext.load_tagger(download.value.path()).tag_set.entity_types == ["Alien", "Drug"]
