"""Rules whose votes overlap, on the whole road from a task's text to its labels."""

import itertools
import json

import pyarrow.parquet as pq
import pytest

import wiser_ext

PLACES = ["Oslo", "Bergen", "Lund", "Turku", "Graz"]
PATTERNS = [
    "The University of {} opens today.",
    "We met Dr Ann Lee at the University of {}.",
    "It rained in May.",
]
TEXT = "We met Dr Bo Kim at the University of Graz."
OUTER = [("Dr Bo Kim", "PER"), ("University of Graz", "ORG")]
RULES = """
from wiser_ext import tagging_rule

@tagging_rule
def doctors(instance):
    for place, word in enumerate(instance.words):
        if word == "Dr":
            yield place, place + 1, "TITLE"
            yield place, place + 3, "PER"
"""


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture
def task(tmp_path):
    texts = [pattern.format(place) for place, pattern in itertools.product(PLACES, PATTERNS)]
    write_lines(tmp_path / "text.jsonl", ({"text": text} for text in texts))
    task = tmp_path / "task"
    config, rules = wiser_ext.init(task, tmp_path / "text.jsonl", language="en")
    config.write_text(config.read_text().replace("'FacebookAI/roberta-base'", "null"))
    rules.write_text(RULES)
    terms = "".join(f"{place}\tLOC\nUniversity of {place}\tORG\n" for place in PLACES)
    (task / "accepted_terms.tsv").write_text(f"term\ttype\n{terms}")
    return task


def answer_with_an_inner_span(task):
    spans = [{"start": 7, "end": 19, "label": "ORG"}, {"start": 15, "end": 19, "label": "CITY"}]
    write_lines(task / "corrections.jsonl", [{"text": "I like Port of Riga.", "spans": spans}])


def labelled(task):
    wiser_ext.label(task)
    document = wiser_ext.load_tagger(task / "labels", trust_rules=True).tag(TEXT)
    return [(document.text_of(span), span.label) for span in document.predicted_spans]


def test_a_flat_task_keeps_the_longest_votes_and_stores_no_others(task):
    assert labelled(task) == OUTER
    assert "covered_votes" not in pq.read_schema(task / "labels/train.parquet").names
    assert not (task / "labels/structure.safetensors").exists()


def test_one_overlapping_answer_lets_the_shorter_votes_in_under_their_present_names(task):
    answer_with_an_inner_span(task)
    assert set(labelled(task)) == {*OUTER, ("Dr", "TITLE"), ("Graz", "LOC")}
    stored = wiser_ext.read_documents(task / "labels/train.parquet")[1]
    assert {("Dr", "TITLE"), ("Oslo", "LOC")} < {
        (stored.text_of(span), span.label) for span in stored.predicted_spans
    }
    wiser_ext.types(task, rename={"LOC": "CITY"}, remove=["TITLE"])
    assert set(labelled(task)) == {*OUTER, ("Graz", "CITY")}


def test_the_estimate_counts_inner_spans(tmp_path):
    def record(number, place):
        text = f"In {1900 + number} the Port of {place} grew."
        spans = [
            {"start": start, "end": len(text) - 6, "label": name}
            for start, name in ((12, "ORG"), (20, "CITY"))
        ]
        return {"text": text, "spans": spans}

    write_lines(tmp_path / "gold.jsonl", itertools.starmap(record, enumerate(PLACES * 5)))
    config, _ = wiser_ext.init(tmp_path / "gold task", tmp_path / "gold.jsonl", language="en")
    config.write_text(config.read_text().replace("'FacebookAI/roberta-base'", "null"))
    assert wiser_ext.label(config.parent)["estimated_f1"] == 1  # The chain alone would have 2/3.
