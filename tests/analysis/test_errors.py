import csv
import json

import pytest
from support import SAMPLE

import wiser_ext
from wiser_ext import Span
from wiser_ext.sequences.metrics import errors_in


def test_each_error_has_one_kind():
    gold = [Span(0, 2, "A"), Span(3, 4, "A"), Span(5, 7, "B"), Span(8, 9, "B"), Span(11, 12, "A")]
    predicted = [Span(0, 2, "A"), Span(3, 4, "B"), Span(6, 7, "B"), Span(10, 11, "A")]
    kinds = [error.kind for error in errors_in(predicted, gold)]
    assert kinds == ["wrong type", "wrong edge", "spurious", "missed", "missed"]


def test_errors_are_listed_with_the_commonest_first(tmp_path, write):
    rules = [{"type": "dictionary", "name": "d", "terms": ["aspirin", "water", "gout"], "i_label": "Drug"}]
    wiser_ext.label(
        {"dataset_reader": {"rules": rules}, "train_data_path": str(SAMPLE / "train.txt")}, tmp_path / "m"
    )
    records = [
        ("=cmd <script> aspirin", [(0, 4, "Drug"), (14, 21, "Drug")]),
        ("water and water", []),
        ("gout", [(0, 4, "Condition")]),
        ("aspirin forte", [(0, 13, "Drug")]),
    ]
    lines = (
        json.dumps(
            {"text": text, "spans": [dict(zip(("start", "end", "label"), s, strict=True)) for s in spans]}
        )
        for text, spans in records
    )
    gold = write("gold.jsonl", "\n".join(lines))
    metrics = wiser_ext.evaluate(tmp_path / "m", gold, errors=tmp_path / "errors.csv")
    assert metrics == wiser_ext.evaluate(tmp_path / "m", gold) and metrics["recall-Drug"] == pytest.approx(
        1 / 3
    )
    rows = csv.DictReader((tmp_path / "errors.csv").read_text("utf-8-sig").splitlines())
    assert [(row["kind"], row["text"], row["predicted_text"], row["count"]) for row in rows] == [
        ("spurious", "water", "water", "2"),
        ("spurious", "water", "water", "2"),
        ("missed", "'=cmd", "", "1"),
        ("wrong edge", "aspirin forte", "aspirin", "1"),
        ("wrong type", "gout", "gout", "1"),
    ]
    wiser_ext.evaluate(tmp_path / "m", gold, errors=tmp_path / "errors.html")
    page = (tmp_path / "errors.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "2 spurious" in page
    with pytest.raises(wiser_ext.WiserError, match="cannot be written here"):
        wiser_ext.evaluate(tmp_path / "m", gold, errors=tmp_path / "errors.pdf")


def test_an_archive_is_scored_by_type(trained):
    assert {"f1-measure-Drug", "recall-Condition"} < wiser_ext.evaluate(trained, SAMPLE / "dev.jsonl").keys()
