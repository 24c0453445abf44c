"""Invoices in two languages become a table and a data frame, with every kind of model."""

import csv
import datetime
import json
import shutil

import openpyxl
import pandas as pd
import polars as pl
import pytest
import spacy
from clinic import made_small
from support import run_quickly

import wiser_ext
from wiser_ext import WiserError, load_tagger, predict_frame
from wiser_ext.answers.schema import Schema

RULES = r"""from wiser_ext import *

totals = RegexRule("totals", r"€[\d,]+\.\d\d|[\d.]+,\d\d €", "Total")
dates = RegexRule("dates", r"\d+\.? (March|März) \d{4}|\d\d/\d\d/\d\d", "Date")
"""
ENGLISH = "This invoice is of {} March 2021. The total of the order is €1,{:03}.50 with tax."
GERMAN = "Diese Rechnung ist vom {}. März 2021. Wir bitten Sie, 1.{:03},50 € zu überweisen."
TEXTS = [form.format(day, day) for day in range(1, 11) for form in (ENGLISH, GERMAN)]
TOTALS = [1000.5 + day for day in range(1, 11) for _ in range(2)]
VALUES = ["2021-03-01", {"amount": 1001.5, "currency": "EUR"}]


def change_schema(task, change):
    change(Schema.load(task / "schema.json")).save(task / "schema.json")


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invoices")
    pd.DataFrame({"text": [*TEXTS, "Thank you."], "shop": "north"}).to_csv(folder / "a.csv", index=False)
    wiser_ext.init(task := folder / "task", folder / "a.csv", ["Total", "Date"])
    (task / "rules.py").write_text(RULES)
    change_schema(task, lambda schema: schema.with_value("Total", "money").with_value("Date", "date"))
    wiser_ext.label(made_small(task))
    return task


@pytest.fixture(scope="module")
def tagger(task):
    return load_tagger(task / "labels")


def test_the_sums_add_up_in_one_shard_or_in_many(task, tmp_path):
    command = ["predict", task / "labels", task.parent / "a.csv", "--rows", "documents"]
    run_quickly("wiser", *command, "--output-file", tmp_path / "a.xlsx")
    table = pd.read_excel(tmp_path / "a.xlsx")
    assert table["Total"].sum() == sum(TOTALS) and list(table["shop"]) == ["north"] * 21
    assert list(table["Date"][:20].dt.day) == [day for day in range(1, 11) for _ in range(2)]
    assert len(list(openpyxl.load_workbook(tmp_path / "a.xlsx")["Mentions"])) == 41
    run_quickly("wiser", *command, "--output-file", tmp_path / "a.csv", "--shard-size", 400)
    rows = csv.DictReader((tmp_path / "a.csv").open(encoding="utf-8-sig"))
    assert [row["Total"] for row in rows] == [*map(str, TOTALS), ""]


def test_what_is_unread_is_counted_and_a_task_follows_its_schema(task, tmp_path, write, caplog):
    shutil.copytree(task.parent, tmp_path / "copy")
    task = tmp_path / "copy/task"
    file = write("late.txt", "It is due on 03/04/21.")
    assert wiser_ext.predict(task / "labels", file)[0].predicted_values == [None]
    assert "1, such as '03/04/21'" in caplog.text
    change_schema(task, lambda schema: schema.with_date_order("DMY").rename("Date", "Due"))
    wiser_ext.predict(task / "labels", file, tmp_path / "a.jsonl", rows="documents")
    row = json.loads((tmp_path / "a.jsonl").read_text())
    assert row["Due"] == "2021-04-03" and "Date" not in row


def test_a_span_that_a_person_has_negated_stays_out_of_the_sum(task, tmp_path):
    shutil.copytree(task.parent, tmp_path / "copy")
    task = tmp_path / "copy/task"
    start = TEXTS[0].index("€")
    span = {"start": start, "end": start + 9, "label": "Total", "attributes": {"negated": "yes"}}
    (task / "corrections.jsonl").write_text(json.dumps({"text": TEXTS[0], "spans": [span]}))
    first = predict_frame(task / "labels", TEXTS[:1], "documents").iloc[0]
    assert (first["Total (negated)"], first["Total as written"], first["checked"]) == (1001.5, [], "partly")


def test_values_travel_with_every_model(task, tmp_path):
    wiser_ext.train(task, overrides={"trainer.num_epochs": 5})
    archive = shutil.copy(task / "tagger/model.tar.gz", tmp_path)
    wiser_ext.distil(archive, task.parent / "a.csv", tmp_path / "student")
    wiser_ext.export(archive, tmp_path / "exported", to="onnx")
    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger", config={"archive": str(task)})
    nlp.to_disk(tmp_path / "nlp")
    for model in (archive, "student/model.tar.gz", "exported", "nlp/wiser_tagger"):
        assert load_tagger(tmp_path / model).tag(TEXTS[0]).predicted_values == VALUES, model


def test_a_task_without_values_imports_no_reader(trained):
    code = f"""import sys, wiser_ext
assert not wiser_ext.load_tagger({str(trained)!r}).tag("She takes 5 mg of aspirin.").predicted_values
print([name for name in ("dateparser", "text_to_num", "babel", "polars") if name in sys.modules])"""
    (trained.parent / "without_values.py").write_text(code)
    assert run_quickly(trained.parent / "without_values.py").stdout.strip() == "[]"


COLUMN = [TEXTS[0], None, "", TEXTS[3], " "]


@pytest.mark.parametrize(
    "index", [list("bbaba"), pd.MultiIndex.from_arrays([list("aabbb"), [1, 1, 2, 3, 4]])]
)
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_pandas_frame_has_the_callers_index(tagger, index, dtype):
    column = pd.Series(COLUMN, index, dtype).rename_axis(
        index=None if isinstance(index, list) else ["x", "y"]
    )
    documents = predict_frame(tagger, column, "documents")
    pd.testing.assert_index_equal(documents.index, column.index)
    assert documents["Total"].fillna(0).tolist() == [1001.5, 0, 0, 1002.5, 0]
    assert documents["Date as written"].tolist() == [["1 March 2021"], [], [], ["2. März 2021"], []]
    entities = predict_frame(tagger, column)
    pd.testing.assert_index_equal(entities.index, column.index[[0, 0, 3, 3]])
    assert entities["value"].sum() == 2004 and entities["date"].max() == pd.Timestamp("2021-03-02")


def test_a_polars_column_gives_a_polars_frame(tagger):
    documents = predict_frame(tagger, pl.Series(COLUMN), "documents")
    assert documents["Total"].to_list() == [1001.5, None, None, 1002.5, None]
    assert documents["Date"][3] == datetime.date(2021, 3, 2)
    assert predict_frame(tagger, pl.Series(COLUMN))["row"].to_list() == [0, 0, 3, 3]


@pytest.mark.parametrize("rows", ["entities", "documents"])
def test_a_frame_has_its_columns_even_if_nothing_is_found(tagger, rows):
    full = predict_frame(tagger, TEXTS[:1], rows)
    for texts in ([], [float("nan")]):
        assert predict_frame(tagger, texts, rows).dtypes.equals(full.dtypes)


@pytest.mark.parametrize(
    ("texts", "message"),
    [("a text", "list of texts"), (["a", 5], "Position 1"), (pd.DataFrame({"text": ["a"]}), "one column")],
)
def test_what_is_no_column_of_texts_is_refused(tagger, texts, message):
    with pytest.raises(WiserError, match=message):
        predict_frame(tagger, texts)


def test_a_result_shows_its_spans_in_a_notebook(tagger):
    html = tagger.predict(["<b>", *TEXTS])._repr_html_()
    assert "Total" in html and "&lt;" in html and "first 20 of 21" in html
