"""An answer stands where it was given, whatever becomes of the types and the text."""

import csv
import json
from pathlib import Path

import pytest
from answering import Person, found, new_task, write_text
from clinic import correct
from support import read_jsonl

import wiser_ext
from wiser_ext import Document, WiserError, read_documents
from wiser_ext.answers.answer import Annotation, new_answer
from wiser_ext.answers.letters import Letters, TextIndex
from wiser_ext.answers.located import Search
from wiser_ext.answers.places import place_of
from wiser_ext.answers.sentences import sentences_in
from wiser_ext.documents.encoders.service import Encoder

LONG = "George Washington was the place of the first meeting."
SHORT = "Washington was the place of the first meeting."
COLD = "colds = DictionaryMatcher('colds', ['cold', 'flu'], i_label='Illness')"


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_dataset():
    wiser_ext.label("task")
    return {
        document.id: [(document.text_of(span), span.label) for span in document.predicted_spans]
        for document in read_documents("task/labels/train.parquet")
    }


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_short_answer_does_not_overwrite_a_longer_one(by_hand):
    task = new_task([LONG, SHORT], ["Person", "Place"])
    if by_hand:
        correct(task, LONG, [0, 2, "Person"])
        correct(task, SHORT, [0, 1, "Place"])
    else:
        with Person() as person:
            person.answer(LONG, {"George Washington": "Person"})
            person.answer(SHORT, {"Washington": "Place"})
    assert found() == in_dataset() == {"1": [("George Washington", "Person")], "2": [("Washington", "Place")]}


@pytest.mark.parametrize("documents", [{"a": "Jordan.", "b": "Jordan."}, ["Jordan.", "Jordan."]])
def test_equal_sentences_have_an_answer_each(documents):
    new_task(documents, ["Person", "Place"])
    with Person() as person:
        for name in ("Person", "Place"):
            person.answer(person.get("sentence")["sentence"], {"Jordan": name})
        assert person.get("sentence")["sentence"] is None
    assert (
        list(found().values())
        == list(in_dataset().values())
        == [[("Jordan", "Person")], [("Jordan", "Place")]]
    )


def test_a_line_by_hand_keeps_to_its_document_and_gives_way_to_a_sentences_own_answer():
    task = new_task(
        {"a": "Jordan.", "b": "Jordan.", "c": "Jordan.", "d": "Jordan."}, ["Person", "Place", "Brand"]
    )
    with Person() as person:
        person.answer(person.open("Jordan.", "a"), {"Jordan": "Person"})
    correct(task, "Jordan.", [0, 1, "Place"])
    with (task / "corrections.jsonl").open("a") as file:
        print(json.dumps({"text": "Jordan.", "spans": [[0, 1, "Brand"]], "document": "d"}), file=file)
    assert [spans[0][1] for spans in found().values()] == ["Person", "Place", "Place", "Brand"]


def test_a_removed_span_stays_away_and_a_column_says_what_was_checked():
    texts = [
        "The water was cold.",
        "She has a cold.",
        "He has the flu.",
        "They all had a cold.",
        "Ann has gout.",
    ]
    new_task(texts, ["Illness"], COLD)
    with Person() as person:
        person.answer(texts[0])
        person.answer(texts[1], {"cold": "Illness"})
        person.answer(texts[3], {"cold": "Illness"})
    wiser_ext.train("task")
    with Person() as person:  # The tagger has never seen this one.
        person.answer(texts[4], {"gout": "Illness"})
    for model in ("task/labels", "task"):
        wiser_ext.predict(model, "text.jsonl", "rows.csv", force=True)
        rows = list(csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines()))
        assert [(row["document"], row["text"]) for row in rows if row["checked"] == "yes"] == [
            ("2", "cold"),
            ("4", "cold"),
            ("5", "gout"),
        ]
        assert {(row["document"], row["checked"]) for row in rows if row["document"] in "13"} <= {("3", "no")}
        assert wiser_ext.load_tagger(model).tag(texts[0]).predicted_spans == []


def test_scores_leave_out_what_was_answered(write):
    new_task(["She has a cold.", "He has the flu.", "Ann has gout."], ["Illness"], COLD)
    lines = [
        {"text": "She has a cold.", "spans": [[3, 4, "Illness"]]},
        {"text": "Ann has gout.", "spans": [[2, 3, "Illness"]]},
    ]
    gold = write("gold.jsonl", "\n".join(map(json.dumps, lines)))
    assert wiser_ext.evaluate("task/labels", gold)["recall-overall"] == 0.5
    with Person() as person:
        person.answer("She has a cold.", {"cold": "Illness"})
    assert wiser_ext.evaluate("task/labels", gold)["recall-overall"] == 0
    with Person() as person:
        person.answer("Ann has gout.", {"gout": "Illness"})
    with pytest.raises(WiserError, match="no gold but that which the task has learned from"):
        wiser_ext.evaluate("task/labels", gold)


@pytest.mark.parametrize("by_hand", [False, True])
def test_answers_say_nothing_of_a_type_that_came_later(by_hand):
    names = "Ann Bob Cat Dan Eve Fay Gus Hal Ivy Jon Kim Lee".split()
    texts = [f"Write to {name} at {name.lower()}@example.org today." for name in names]
    task = new_task(texts)
    if by_hand:
        for text in texts[:3]:
            correct(task, text, [2, 3, "NAME"])
    else:
        with Person() as person:
            person.post("types", text="NAME")
            for text, name in zip(texts[:3], names, strict=False):
                person.answer(text, {name: "NAME"})
    (task / "rules.py").write_text(
        "from wiser_ext import *\nmails = RegexRule('mails', r'\\S+@\\S+', 'EMAIL')"
    )
    expected = [(f"{name.lower()}@example.org", "EMAIL") for name in names]
    for spans in (found(), in_dataset()):
        assert [span for row in spans.values() for span in row if span[1] == "EMAIL"] == expected
        assert [spans[id][0] for id in "123"] == [(name, "NAME") for name in names[:3]]


def test_a_rename_reaches_answers_gold_terms_and_votes_and_rewrites_no_file(write):
    rules = "towns = DictionaryMatcher('towns', ['Oslo'], i_label='Locaton')"
    task = new_task(
        ["We met in Oslo.", "We met in Bergen.", "We met in Tromsø.", "It rained."], ["Locaton"], rules
    )
    with Person() as person:
        person.answer("We met in Bergen.", {"Bergen": "Locaton"})
        person.post("terms", text="Tromsø", type="Locaton")
    wiser_ext.train(task)
    before = {
        path: path.read_bytes() for path in task.iterdir() if path.is_file() and path.name != "schema.json"
    }
    assert wiser_ext.types(task, rename=("Locaton", "Location")) == {"Location": ""}
    assert before == {path: path.read_bytes() for path in before}
    towns = [[(town, "Location")] for town in ("Oslo", "Bergen", "Tromsø")]
    assert list(found().values()) == list(in_dataset().values()) == [*towns, []]
    assert {name for spans in found("task").values() for _, name in spans} == {"Location"}
    for name in ("Locaton", "Location"):
        gold = write("gold.jsonl", json.dumps({"text": "They live in Oslo.", "spans": [[3, 4, name]]}))
        assert wiser_ext.evaluate("task/labels", gold)["f1-measure-Location"] == 1
    wiser_ext.train(task)
    assert wiser_ext.load_tagger("task/tagger/model.tar.gz").tag_set.entity_types == ["Location"]
    with pytest.raises(WiserError, match="earlier name of 'Location'"):
        wiser_ext.types(task, add="Locaton")


def test_a_type_map_renames_the_answers_too():
    task = new_task(["We met in Oslo.", "It rained."], ["Locaton"])
    correct(task, "We met in Oslo.", [3, 4, "Locaton"])
    config = task / "config.jsonnet"
    config.write_text(
        config.read_text().replace("label_model:", "type_map: {Locaton: 'Location'}, label_model:")
    )
    assert found()["1"] == [("Oslo", "Location")]


def test_types_merge_and_a_removed_one_comes_back_with_its_answers():
    task = new_task(["Ann left Oslo for Spain."], ["Person", "Town", "Land"])
    with Person() as person:
        person.answer("Ann left Oslo for Spain.", {"Ann": "Person", "Oslo": "Town", "Spain": "Land"})
        wiser_ext.types(task, rename={"Town": "Land"}, remove="Person")
        assert found()["1"] == [("Oslo", "Land"), ("Spain", "Land")]
        assert [span[2] for span in person.open("Ann left Oslo for Spain.")["answer"]] == ["Land", "Land"]
        person.answer("Ann left Oslo for Spain.", {"Oslo": "Land"})
    wiser_ext.types(task, add="Person")
    assert found()["1"] == [("Ann", "Person"), ("Oslo", "Land")]


def test_a_type_that_only_a_rule_votes_for_can_be_renamed():
    task = new_task(["She has a cold."], rules=COLD)
    assert wiser_ext.types(task, rename=("Illness", "Condition")) == {"Condition": ""}
    assert found()["1"] == [("cold", "Condition")]


def test_votes_without_a_type_keep_the_first_one_after_another_is_added():
    task = new_task(["She has a cold."], ["Illness"], "colds = DictionaryMatcher('colds', ['cold'])")
    wiser_ext.types(task, add="Drug")
    assert found()["1"] == [("cold", "Illness")]


def test_a_term_of_a_type_that_was_added_in_the_page_votes():
    new_task(["The Dell has a fine screen."], ["Aspect"])
    with Person() as person:
        person.post("types", text="Brand")
        person.post("terms", text="Dell", type="Brand")
    assert in_dataset()["1"] == [("Dell", "Brand")]
    with Person() as person:
        assert person.get("sentence")["sentence"]["suggested"] == [[4, 8, "Brand"]]


def test_earlier_sentences_are_offered_for_a_new_type_alone_and_the_likeliest_first():
    texts = ["Ann slept all day.", "Bob flew to Oslo.", "Cat ate some cake.", "Dan lives in Oslo."]
    new_task(texts, ["Person"])
    with Person() as person:
        for text in texts[:3]:
            person.answer(text, {text[:3]: "Person"})
        person.post("types", text="Place")
        person.answer(texts[3], {"Dan": "Person", "Oslo": "Place"})
        while person.get("quality")["isScoring"]:
            pass
        reply = person.get("sentence")
        sentence = reply["sentence"]
        assert (sentence["text"], sentence["types"], reply["rechecks"]) == (texts[1], ["Place"], 3)
        assert sentence["suggested"] == [[0, 3, "Person"], [12, 16, "Place"]]
        person.answer(sentence, {"Oslo": "Place"})
        assert person.get("sentence")["rechecks"] == 2
    assert read_jsonl(Path("task/corrections.jsonl"))[-1]["types"] == ["Place"]
    assert found(checked=True)["2"] == [("Bob", "Person"), ("Oslo", "Place")]


def test_half_of_a_joined_answer_opens_the_whole_after_a_restart():
    text = "We saw Mamma Mia! Here We Go Again at home. It was loud."
    new_task([text], ["Film"])
    with Person() as person:
        half = person.open("We saw Mamma Mia!")
        joined = person.get("sentence", id=half["id"], join=1)["sentence"]
    with Person() as person:
        person.answer(joined, {"Mamma Mia! Here We Go Again": "Film"})
        again = person.open("Here We Go Again at home.")
        assert (again["text"], again["answer"]) == (joined["text"], [[7, 34, "Film"]])
        stale = {"id": half["id"], "spans": [], "suggested": [], "seen": None, "chosen": "searched"}
        assert person.post("answer", **stale)["conflict"]["text"] == joined["text"]
    assert found()["1"] == in_dataset()["1"] == [("Mamma Mia! Here We Go Again", "Film")]


def test_a_part_of_a_word_stands_as_it_was_marked():
    new_task(["The mRNA decays.", "It is gone."], ["Molecule"])
    with Person() as person:
        person.answer("The mRNA decays.", {"RNA": "Molecule"})
        assert person.open("The mRNA decays.")["answer"] == [[5, 8, "Molecule"]]
    assert found()["1"] == in_dataset()["1"] == [("RNA", "Molecule")]


def test_an_edit_inside_an_answer_leaves_only_the_edited_words_open():
    new_task({"note": "It was late. Ann Vik met Bob Lund in teh park. They left."}, ["Person"])
    with Person() as person:
        person.answer("Ann Vik met Bob Lund in teh park.", {"Ann Vik": "Person", "Bob Lund": "Person"})
    write_text({"note": "It was late. Ann Vik met Bob Lunde in the park. They left."})
    assert found(checked=True)["note"] == [("Ann Vik", "Person")]
    with Person() as person:
        reply = person.get("sentence")
    assert (reply["elsewhere"], reply["corrected"]) == (0, 0)


def test_only_new_text_is_encoded_and_the_page_counts_lost_answers(monkeypatch, stand_ins, tmp_path):
    monkeypatch.setenv("WISER_CACHE", str(stand_ins(tmp_path) / "cache"))
    write_text({"a": "ann met bob. then they left.", "b": "cat met dan."})
    wiser_ext.init("task", "text.jsonl", ["Person"], language="en")
    correct(Path("task"), "cat met dan.", [0, 1, "Person"])
    wiser_ext.label("task")
    write_text({"c": "eve came too.", "renamed": "ann met bob. then they left."})
    encoded, compute = [], Encoder._compute
    monkeypatch.setattr(
        Encoder, "_compute", lambda self, new, *more: encoded.extend(new) or compute(self, new, *more)
    )
    assert wiser_ext.label("task")["unmatched_corrections"] == len(encoded) == 1
    with Person() as person:
        assert person.get("sentence")["elsewhere"] == 1


def test_where_colleagues_differ_neither_overrules_the_other():
    task = new_task(["Ann flew to Jordan."], ["Person", "Place"])
    lines = [
        {"spans": [[0, 1, "Person"], [3, 4, "Place"]], "annotator": "first"},
        {"spans": [{"start": 0, "end": 3, "label": "Person"}], "_annotator_id": "second"},
    ]
    (task / "corrections.jsonl").write_text(
        "\n".join(json.dumps({"text": "Ann flew to Jordan."} | line) for line in lines)
    )
    assert found(checked=True)["1"] == [("Ann", "Person")]


def test_a_random_sentence_counts_in_the_score_though_some_of_its_words_were_answered_before():
    document = Document("1", ["Ann", "left"])
    letters = Letters.of(document)
    index = TextIndex([letters])
    answers = [
        new_answer(Document("1", ["Ann"]), [Annotation(0, 3, "X")], ["X"], place_of(index, letters, 0, 3)),
        new_answer(document, [Annotation(0, 3, "X")], ["X"], place_of(index, letters, 0, 7), chosen="random"),
    ]
    search = Search(answers)
    search.look_in(index)
    (answered,) = sentences_in(search.result({}), [[[(letters, lambda: document)]]])
    assert answered.is_random
