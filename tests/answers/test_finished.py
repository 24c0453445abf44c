"""A task's finished documents are written as gold."""

import json
import unicodedata
from pathlib import Path

import pytest
from answering import Person, new_task

import wiser_ext
from wiser_ext import WiserError
from wiser_ext.documents.mentions import gold_in_characters

TYPES = ["PER", "LOC"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answer(text, marks=None, **keys):
    """Adds a line as a person would write it."""
    spans = [
        {"start": text.index(words), "end": text.index(words) + len(words), "label": name}
        for words, name in (marks or {}).items()
    ]
    with Path("task/corrections.jsonl").open("a") as file:
        file.write(json.dumps({"text": text, "spans": spans, "types": TYPES} | keys) + "\n")


def gold_in(path):
    return [
        [(document.text[start:end], label) for start, end, label in sorted(gold_in_characters(document))]
        for document in wiser_ext.read_documents(path)
    ]


def exported(source="task", **options):
    wiser_ext.convert(source, "gold.jsonl", force=True, **options)
    return gold_in("gold.jsonl")


def test_answers_from_the_page_are_gold_and_the_rest_is_counted(caplog):
    new_task({"a": "Ilse left. Odo is in Bergen.", "b": "Eva came. She sat.", "c": "It rained."}, TYPES)
    with Person() as person:
        person.answer("Ilse left.", {"Ilse": "PER"})
        person.answer("Odo is in Bergen.", {"Odo": "PER", "Bergen": "LOC"})
        person.answer("Eva came.", {"Eva": "PER"})
    expected = [[("Ilse", "PER"), ("Odo", "PER"), ("Bergen", "LOC")]]
    assert exported() == expected
    assert (
        "2 of 3 documents (1 with a sentence that nobody has answered; 1 without any answer)" in caplog.text
    )
    wiser_ext.label("task")
    assert exported("task/labels/train.parquet", spans="gold") == expected


def test_every_format_reads_back_to_the_character():
    new_task({"a": "Ilse is antiBergen. Odo Prell left.", "b": "It rained."}, TYPES)
    answer("Ilse is antiBergen. Odo Prell left.", {"Ilse": "PER", "Bergen": "LOC", "Odo Prell": "PER"})
    answer("It rained.")
    wiser_ext.types("task", rename=("LOC", "Place"))
    for to in ("jsonl", "json", "parquet", "conll", "pubtator", "spacy", "brat", "prodigy", "label_studio"):
        assert wiser_ext.convert("task", f"gold-{to}", to=to) == 2
        assert gold_in(f"gold-{to}") == [[("Ilse", "PER"), ("Bergen", "Place"), ("Odo Prell", "PER")], []], to
    wiser_ext.convert("task", "task/gold.csv")
    assert "a,Bergen,Place,,12,18," in Path("task/gold.csv").read_text()


def test_a_mark_is_exact_in_a_word_that_is_not_spelt_as_it_is_read():
    text = unicodedata.normalize("NFD", "The ﬁnéMalmö won.")
    city = unicodedata.normalize("NFD", "Malmö")
    new_task([text], TYPES)
    answer(text, {city: "LOC"})
    assert exported() == [[(city, "LOC")]]


def test_a_sentence_without_words_needs_no_answer():
    new_task(["Ilse left.\n\n* * *\n\nOdo came."], TYPES)
    answer("Ilse left.", {"Ilse": "PER"})
    answer("Odo came.", {"Odo": "PER"})
    assert exported() == [[("Ilse", "PER"), ("Odo", "PER")]]


def test_a_disagreement_has_to_be_settled():
    new_task(["Jordan won."], TYPES)
    answer("Jordan won.", {"Jordan": "PER"}, annotator="ana")
    answer("Jordan won.", {"Jordan": "LOC"}, annotator="ben")
    with pytest.raises(WiserError, match="1 with a disagreement that is not settled"):
        exported()
    assert not Path("gold.jsonl").exists()
    answer("Jordan won.", {"Jordan": "PER"}, annotator="ben", chosen="settled")
    assert exported() == [[("Jordan", "PER")]]


def test_a_new_type_has_to_be_checked():
    new_task(["Ilse joined Acme."], TYPES)
    answer("Ilse joined Acme.", {"Ilse": "PER"})
    wiser_ext.types("task", add="ORG")
    with pytest.raises(WiserError, match="1 not checked for ORG"):
        exported()
    answer("Ilse joined Acme.", {"Acme": "ORG"}, types=["ORG"])
    assert exported() == [[("Ilse", "PER"), ("Acme", "ORG")]]
    wiser_ext.types("task", remove="PER")
    assert exported() == [[("Acme", "ORG")]]


def test_the_texts_own_gold_is_kept_whole_where_no_answer_overrules_it():
    text = "Bergen Bank is antiOslo now. Odo left."
    spans = [[0, 6, "LOC", "Q1"], [0, 11, "PER", None], [19, 23, "LOC", None], [29, 32, "LOC", "Q2"]]
    entities = [dict(zip(("start", "end", "label", "kb_id"), span, strict=True)) for span in spans]
    Path("old.jsonl").write_text(json.dumps({"text": text, "entities": entities, "ward": 7}))
    wiser_ext.init("task", "old.jsonl", language="en")
    answer("Odo left.", {"Odo": "PER"})
    assert exported() == [[("Bergen", "LOC"), ("Bergen Bank", "PER"), ("Oslo", "LOC"), ("Odo", "PER")]]
    (document,) = wiser_ext.read_documents("gold.jsonl")
    assert (document.gold_ids, document.metadata) == ([(0, 6, "LOC", "Q1")], {"ward": 7})


@pytest.mark.parametrize("output", ["text.jsonl", "task/corrections.jsonl"])
def test_the_tasks_own_files_are_not_replaced(output):
    new_task(["It rained."], TYPES)
    answer("It rained.")
    with pytest.raises(WiserError, match="is an input of this command"):
        wiser_ext.convert("task", output, force=True)


@pytest.mark.parametrize("output", ["out.conll", "out.jsonl"])
def test_asking_for_gold_where_there_is_none_is_an_error(output):
    Path("text.txt").write_text("It rained.\n")
    with pytest.raises(WiserError, match="No document has gold"):
        wiser_ext.convert("text.txt", output, spans="gold")
    assert not Path(output).exists()
