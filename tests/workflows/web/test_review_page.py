"""The review page in a browser."""

import io
from pathlib import Path

import pytest
from browsing import choose_sentences, reviewed, until_it_takes_keys
from clinic import LINES, correct, made_small
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook
from support import read_jsonl

import wiser_ext
from wiser_ext.answers.file import Answers

ODD = "🙂 Hi Oslo <img src=x onerror=window.hacked=1> says antiaspirin"
HEBREW = "2021 Pfizer שלום עולם גדול מאוד"
TWO = "We like Foxglove. Extra is good."
LONG = "Long " + " ".join(f"word{number}" for number in range(280))
SEARCHED = [f"The admission number {number} was short." for number in range(40)] + ["He has DM now."]
FAMILY = "👨\u200d👩\u200d👧\u200d👦"
OTHERS = [
    "Ask Zorblat today.",
    "Then Zorblat left.",
    f"The mRNA of {FAMILY} unhappy folk",
    *["A twin line."] * 2,
]
TEXT = [*LINES[:60], ODD, HEBREW, TWO, LONG, *SEARCHED, *OTHERS]


def new_task(folder, *types):
    (folder / "text.txt").write_text("\n".join(TEXT))
    wiser_ext.init(folder / "task", folder / "text.txt", types)
    return made_small(folder / "task")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with reviewed(task := new_task(tmp_path_factory.mktemp("review"), "X", "Y")) as address:
        yield task, address


class Tab:
    def __init__(self, context, task, address):
        self.page = page = context.new_page()
        self.agrees = True
        self.questions = []
        self.file, self.address = task / "corrections.jsonl", address
        page.on("pageerror", lambda error: pytest.fail(str(error)))
        page.on(
            "request",
            lambda request: request.url.removeprefix("blob:").startswith(address) or pytest.fail(request.url),
        )
        page.on("dialog", self._reply_to)
        choose_sentences(page)
        page.goto(address)
        self.read()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def _reply_to(self, dialog):
        self.questions.append(dialog.message)
        if self.agrees:
            dialog.accept()
        else:
            dialog.dismiss()

    def read(self):
        """As long as a person needs to see what is there."""
        expect(self[".word"].first).to_be_attached(timeout=30_000)  # A new server is slow at first.
        until_it_takes_keys(self.page)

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

    def name_type(self, name):
        self.page.keyboard.type(f"{name}\n")
        expect(self["#new-type"]).to_have_value("")
        self.read()

    def undo(self):
        self.press("Control+z")
        self.read()

    def drag_over(self, word, first, last):
        """Drags from the left edge of one letter of a word to the right edge of another."""
        box = self.word(word).evaluate(
            """(node, [first, last]) => {
                const range = document.createRange();
                range.setStart(node.firstChild, first);
                range.setEnd(node.firstChild, last + 1);
                return range.getBoundingClientRect().toJSON();
            }""",
            [first, last],
        )
        self.page.mouse.move(box["left"] + 1, box["top"] + 8)
        self.page.mouse.down()
        self.page.mouse.move(box["right"] - 1, box["top"] + 8)
        self.page.mouse.up()

    def offers(self, *types):
        expect(self["#types button"]).to_have_text(list(types))

    def shows(self, *entities):
        expect(self["#sentence .entity"]).to_have_text(list(entities))

    def saved(self):
        """The spans of each answer in the file that was neither taken back nor replaced."""
        answers = Answers(self.file).current
        replaced = {earlier for answer in answers for earlier in answer.replaces}
        return [
            [(answer.passage.text_of(span), span.label) for span in answer.spans]
            for answer in answers
            if answer.id not in replaced
        ]


@pytest.fixture
def new_tab(server, chromium):
    task, address = server
    for name in ("corrections.jsonl", "corrections.review.json"):
        (task / name).unlink(missing_ok=True)
    schema = (task / "schema.json").read_bytes()
    contexts = []

    def opened(**options):
        contexts.append(chromium.new_context(**options))
        return Tab(contexts[-1], task, address)

    yield opened
    for context in contexts:
        context.close()
    (task / "schema.json").write_bytes(schema)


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
    tab.press("Escape")
    tab["#types button"].first.click()  # For the next word.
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
    assert "Alien name" in first["types"] and len(second["suggested"]) == shown == len(second["spans"]) + 1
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
    expect(tab["#saved"]).to_have_text("Taken back: the answer")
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
    tab.page.wait_for_timeout(350)  # As long as a person needs to read a card.
    tab[".term button"].first.dblclick(delay=60)
    expect(tab[".term bdi"]).to_have_text(["asthma"])
    assert wiser_ext.read_terms(tab.file.with_name("accepted_terms.tsv")) == [("gout", "X")]


@pytest.mark.parametrize("name", ["Tool", "Site", "subject"])
def test_letters_after_a_click_name_a_type(tab, name):
    tab.open("Ask Zorblat")
    tab.word("Zorblat").click()
    tab.word("today").click()
    expect(tab["#naming"]).to_contain_text("today")
    tab.name_type(name)
    tab.shows("ZorblatX", f"today{name}")
    assert tab.saved() == []
    expect(tab["#skipped"]).to_be_hidden()


def test_a_capital_names_a_type_for_words_that_the_keys_selected(tab):
    tab.open("Ask Zorblat")
    tab.press("ArrowRight")
    tab.name_type("Site")
    tab.accept()
    assert tab.saved() == [[("Ask", "Site")]]


def test_a_span_has_the_type_that_was_chosen_last(tab):
    tab.open("Ask Zorblat")
    tab.word("Zorblat").click()
    tab.word("Zorblat").click()
    for button, shown in ((tab["#types button"].last, "ZorblatY"), (tab["#types button"].first, "ZorblatX")):
        button.click()
        tab.shows(shown)
    tab.name_type("y")
    tab.shows("ZorblatY")
    tab.page.get_by_label("The span's type").select_option("X")
    tab.shows("ZorblatX")
    tab.page.get_by_role("button", name="End later").click()
    tab.name_type("y")
    tab.shows("Zorblat todayY")
    tab.offers("X1", "Y2")


def test_a_double_click_is_one_step_and_enter_then_accepts(tab):
    tab["#skip"].dblclick(delay=60)
    tab.read()
    expect(tab["#skipped"]).to_have_text("Bring back 1 skipped")
    tab.accept()
    tab.open("Ask Zorblat")
    tab.word("Ask").click()
    tab.word("today").click()
    tab["#undo"].dblclick(delay=60)
    tab.accept()
    assert tab.saved() == [[], [("Ask", "X")]]


def test_undoing_a_skip_or_a_join_brings_the_marks_back(tab):
    tab.open("Foxglove")
    tab.word("Foxglove").click()
    tab["#skip"].click()
    expect(tab["#skipped"]).to_be_visible()
    tab.undo()
    tab.shows("FoxgloveX")
    expect(tab["#skipped"]).to_be_hidden()
    tab.press("j")
    tab.word("good").click()
    tab.undo()
    tab.undo()
    expect(tab["#after"]).to_have_text("Extra is good.")
    tab.shows("FoxgloveX")
    expect(tab["#unsaved"]).to_be_hidden()
    tab.undo()
    tab.shows()
    expect(tab["#undo"]).to_be_disabled()


def test_undoing_the_return_of_skipped_sentences_skips_them_again(tab):
    tab.press("s")
    tab["#skipped"].click()
    expect(tab["#skipped"]).to_be_hidden()
    tab.undo()
    expect(tab["#skipped"]).to_have_text("Bring back 1 skipped")


def test_a_joined_sentence_is_saved_after_a_restart(tmp_path, chromium):
    with reviewed(task := new_task(tmp_path, "X")) as address:
        tab = Tab(chromium.new_context(), task, address)
        tab.open("Extra is")
        tab.word("Extra").click()
        tab.press("Escape", "h")
        tab.word("Foxglove").click()
    with reviewed(task, port=address.rpartition(":")[2].strip("/")):
        tab.accept()
    assert tab.saved() == [[("Foxglove", "X"), ("Extra", "X")]]


def test_an_edit_that_is_left_behind_is_said_to_wait(tab):
    tab.accept()
    tab.open("Ask Zorblat")
    tab.accept()
    tab.press("b")
    tab.word("Zorblat").click()
    tab["#back"].click()
    expect(tab["#unsaved"]).to_contain_text("1 edited sentence waits")
    tab["#open-unsaved"].click()
    tab.shows("ZorblatX")
    tab.accept()
    expect(tab["#unsaved"]).to_be_hidden()
    assert tab.saved() == [[], [("Zorblat", "X")]]


def test_a_drag_marks_part_of_a_word_and_a_click_a_whole_emoji(tab):
    tab.open("mRNA")
    tab.drag_over("mRNA", 1, 3)
    tab.word(FAMILY).click()
    tab.drag_over("unhappy", 2, 6)
    tab.drag_over("folk", 1, 3)  # It only misses the word's start.
    tab.shows("RNAX", f"{FAMILY}X", "happyX", "folkX")
    tab.accept()
    tab.press("b")
    tab.shows("RNAX", f"{FAMILY}X", "happyX", "folkX")


def test_a_type_that_one_tab_adds_shows_in_the_others(server, new_tab):
    first, other_browser = new_tab(), new_tab()
    second = Tab(first.page.context, *server)
    first.name_type("Tool")
    second.offers("X1", "Y2", "Tool3")
    other_browser.page.evaluate("dispatchEvent(new Event('focus'))")
    other_browser.offers("X1", "Y2", "Tool3")


def test_an_answer_checks_only_the_types_that_its_tab_offered(new_tab):
    first, second = new_tab(), new_tab()
    first.name_type("Tool")
    second.accept()
    expect(second["#recheck-count"]).to_have_text("1 earlier sentence waits for a new type.")


@pytest.mark.parametrize("width", [360, 1000])
def test_a_spans_buttons_are_near_it_in_a_long_sentence(new_tab, width):
    tab = new_tab(viewport={"width": width, "height": 640})
    tab.open("word279")
    tab.word("word100").click()
    tab.word("word100").click()
    remove = tab.page.get_by_role("button", name="Remove")
    expect(remove).to_be_in_viewport(ratio=1)
    assert 0 < remove.bounding_box()["y"] - tab.word("word100").bounding_box()["y"] < 120
    assert tab.page.evaluate("document.documentElement.scrollWidth") == width
    remove.click()
    tab.shows()


def test_a_suggested_span_shows_its_reason_until_it_is_changed(tab):
    def with_a_reason(route):
        reply = route.fetch().json()
        reply["sentence"] |= {
            "suggested": [[4, 11, "X"]],
            "reasons": [[4, 11, "X", "It is <b>like</b> Oslo."]],
        }
        route.fulfill(json=reply)

    tab.page.route("**/api/sentence?id=*", with_a_reason)
    tab.open("Ask Zorblat")
    expect(tab["#inspector"]).to_have_text("ZorblatX It is <b>like</b> Oslo.")
    tab.press("n")
    expect(tab["#card .span-tools"]).to_contain_text("It is <b>like</b> Oslo.")
    tab.press("2")
    expect(tab["#inspector"]).to_be_empty()


def test_search_lists_copies_apart_with_their_documents(tab):
    tab["#search"].fill("twin")
    expect(tab["#results li > .hint"]).to_have_count(2)
    assert len(set(tab["#results li > .hint"].all_inner_texts())) == 2


def test_answers_that_lost_their_place_are_counted(tab):
    expect(tab["#elsewhere"]).to_be_hidden()
    correct(tab.file.parent, "No document says this.")
    tab.page.reload()
    expect(tab["#elsewhere"]).to_contain_text("1 answer has no place")


def test_each_change_of_types_reaches_the_marks_and_is_undone(tab):
    tab.open("Ask Zorblat")
    tab.press("ArrowRight", "1", "ArrowRight", "2", "e")

    def fill(label, text):
        tab.page.get_by_label(label).fill(text)
        tab.press("Enter")
        tab.read()

    fill("Description of X", "A <b>verb</b>")
    fill("Name of X", "Verb")
    tab.shows("AskVerb", "ZorblatY")
    tab.agrees = False
    fill("Name of Verb", "y")
    assert "Merge Verb into Y?" in tab.questions[0]
    tab.shows("AskVerb", "ZorblatY")
    tab.agrees = True
    tab.page.get_by_label("Merge Verb into").select_option("Y")
    tab.shows("AskY", "ZorblatY")
    fill("A new type's name", "Z")
    tab[".type-row"].filter(has=tab.page.get_by_label("Name of Y")).get_by_text("Remove").click()
    tab.shows()
    tab.page.get_by_text("Bring back Y").click()
    tab.shows("AskY", "ZorblatY")

    for offered in (["Z1"], ["Z1", "Y2"], ["Y2"], ["Verb1", "Y2"], ["X1", "Y2"]):
        tab["#undo-types"].click()
        tab.offers(*offered)
    expect(tab["#descriptions"]).to_have_text("X: A <b>verb</b>")
    tab["#undo-types"].click()
    expect(tab["#descriptions"]).to_be_empty()
    expect(tab["#undo-types"]).to_be_disabled()
    fill("Name of Y", "Alien")
    tab.page.get_by_role("link", name="Correct").click()
    tab.accept()
    assert tab.saved() == [[("Ask", "X"), ("Zorblat", "Alien")]]


def test_a_recheck_asks_for_the_new_type_alone(tab):
    tab.open("Ask Zorblat")
    tab.word("Zorblat").click()
    tab.accept()
    tab.name_type("Day")
    expect(tab["#recheck-count"]).to_contain_text("1 earlier sentence")
    tab["#only-rechecks"].click()
    expect(tab["#recheck"]).to_contain_text("Mark only Day")
    tab.page.reload()
    tab.read()
    tab.offers("Day3")
    expect(tab[".entity.fixed"]).to_have_text(["ZorblatX"])
    tab.word("Zorblat").click(button="right")
    expect(tab["#notice"]).to_contain_text("stays as you answered it")
    tab.word("today").click()
    tab.shows("ZorblatX", "todayDay")
    with tab.page.expect_request("**/api/answer") as posted:
        tab["#accept"].click()
    assert posted.value.post_data_json["spans"] == [[12, 17, "Day"]]
    assert posted.value.post_data_json["types"] == ["Day"]
    expect(tab["#rechecks"]).to_be_hidden()
    expect(tab["#recheck"]).to_be_hidden()
    tab.press("b")
    tab.shows("ZorblatX", "todayDay")

    tab.undo()
    expect(tab["#recheck"]).to_be_visible()
    assert tab.saved() == [[("Zorblat", "X")]]
    tab["#all-types"].click()
    tab.word("Zorblat").click(button="right")
    tab.accept()
    assert tab.saved() == [[("today", "Day")]]


def test_the_whole_job_from_nothing(tmp_path, monkeypatch, stand_ins, chromium):
    monkeypatch.chdir(stand_ins(tmp_path))
    with reviewed(task := new_task(tmp_path)) as address:
        tab = Tab(chromium.new_context(), task, address)
        tab.open("Ask Zorblat")
        tab.word("Zorblat").click()
        tab.page.keyboard.type("Alien\n")
        tab.accept()
    tab.press("Enter")
    expect(tab["#notice"]).to_contain_text("Not saved")
    expect(tab["#saved"]).to_be_empty()
    with reviewed(task, port=address.rpartition(":")[2].strip("/")):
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
