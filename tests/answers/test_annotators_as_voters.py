import json
from pathlib import Path

import pytest
from answering import found, new_task
from clinic import made_small

import wiser_ext
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.answers.sentences import sentences_in
from wiser_ext.documents.document import ANNOTATORS

DRUGS = "aspirin warfarin insulin heparin codeine morphine digoxin lithium quinine atropine".split()
TEXTS = {drug: f"The ward was calm. She takes {drug} daily for gout." for drug in DRUGS}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mentions(text, marks):
    return [[start := text.index(words), start + len(words), name] for words, name in marks.items()]


def crowd_on(drug):
    """All mark the condition. Cy misses half of the drugs, and takes the ward for one once."""
    careful = {drug: "Drug", "gout": "Condition"}
    careless = careful if DRUGS.index(drug) % 2 else {"gout": "Condition"}
    return {"ann": careful, "bo": careful, "cy": careless | ({"ward": "Drug"} if drug == "warfarin" else {})}


def append(text, marks, **keys):
    spans = [dict(zip(("start", "end", "label"), span, strict=True)) for span in mentions(text, marks)]
    with Path("task/corrections.jsonl").open("a") as file:
        print(json.dumps({"text": text, "spans": spans, **keys}), file=file)


def crowded_task(key="annotator", others=None):
    new_task(TEXTS | (others or {}), ["Drug", "Condition"])
    for drug, text in TEXTS.items():
        for name, marks in crowd_on(drug).items():
            append(text, marks, **{key: name})


def assert_weighed(documents):
    for document in documents:
        assert list(map(document.text_of, document.predicted_spans)) == [document.id, "gout"]
        is_agreed = DRUGS.index(document.id) % 2 == 1
        assert document.predicted_checked == [is_agreed, True]
        drug, condition = document.predicted_confidences
        assert condition == 1 and (drug == 1 if is_agreed else 0.5 < drug < 1)


@pytest.mark.parametrize("key", ["annotator", "_annotator_id"])
def test_a_weighed_span_has_its_probability_and_is_not_checked(key):
    crowded_task(key)
    assert_weighed(wiser_ext.predict("task/labels", "text.jsonl"))
    wiser_ext.label("task")
    assert_weighed(wiser_ext.read_documents("task/labels/train.parquet"))
    assert_weighed(wiser_ext.predict("task/labels", "text.jsonl"))


def test_workers_and_shards_give_the_same():
    crowded_task()
    wiser_ext.label("task", overrides={"dataset_reader.shard_size": 150}, workers=2)
    assert_weighed(wiser_ext.read_documents("task/labels/train.parquet"))


def test_a_lone_answer_and_a_settled_one_stand():
    crowded_task(others={"alone": "The ward has no aspirin."})
    append("The ward has no aspirin.", {"ward": "Drug"}, annotator="cy")
    append(TEXTS["aspirin"], {"daily": "Drug"}, annotator="cy", chosen="settled")
    checked = found(checked=True)
    assert checked["alone"] == [("ward", "Drug")]
    assert checked["aspirin"] == [("daily", "Drug")]
    assert found(checked=False)["aspirin"] == found(checked=False)["alone"] == []


def test_the_annotators_of_the_gold_are_weighed():
    with Path("text.jsonl").open("w") as file:
        for drug, text in TEXTS.items():
            people = {name: mentions(text, marks) for name, marks in crowd_on(drug).items()}
            print(
                json.dumps({"id": drug, "text": text, "spans": [[9, 10, "Condition"]], ANNOTATORS: people}),
                file=file,
            )
    wiser_ext.init("task", "text.jsonl", language="en")
    wiser_ext.label(made_small("task"))
    assert_weighed(wiser_ext.read_documents("task/labels/train.parquet"))
    assert_weighed(wiser_ext.predict("task/labels", "text.jsonl"))


def test_training_sees_the_weighed_spans_also_of_answers_outside_the_text():
    crowded_task()
    for name, marks in {"ann": {"opium": "Drug"}, "bo": {"opium": "Drug"}, "cy": {}}.items():
        append("He takes opium daily.", marks, annotator=name)
    wiser_ext.label("task")
    documents = wiser_ext.read_documents("text.jsonl")
    shard = [(Letters.of(document), lambda document=document: document) for document in documents]
    answered = sentences_in(Located.load(Path("task/labels/answers.json")), [[shard]])
    sentences = [each.sentence for each in answered]
    drugs = [part.text_of(span) for part in sentences for span in part.spans if span.label == "Drug"]
    assert drugs == [*DRUGS, "opium"]
    assert all(part.verdict.covers(0, len(part.tokens), ["Drug", "Condition"]) for part in sentences)


def test_another_tools_spans_may_take_spaces_along_and_overlap():
    new_task(TEXTS, ["Drug"])
    append(TEXTS["aspirin"], {" aspirin daily ": "Drug", "daily": "Drug"}, _annotator_id="ann")
    assert found(checked=True)["aspirin"] == [("aspirin daily", "Drug"), ("daily", "Drug")]


def test_explain_says_that_annotators_differ():
    crowded_task()
    wiser_ext.label("task")
    assert "Annotators differ here, and it wins" in repr(wiser_ext.explain("task/labels", "aspirin"))
    assert "Annotators differ here, and it loses" in repr(
        wiser_ext.explain("task/labels", "ward", "warfarin")
    )


def test_one_person_is_not_weighed():
    new_task(TEXTS, ["Drug"])
    append(TEXTS["aspirin"], {"aspirin": "Drug"})
    wiser_ext.label("task")
    assert "weighed" not in json.loads(Path("task/labels/answers.json").read_text())
    assert not Path("task/labels/file_votes.json").exists()
