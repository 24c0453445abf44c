"""A person's files are theirs, and a file holds what its ending says."""

import csv
import json

import openpyxl
import pytest
from support import SAMPLE

import wiser_ext
from wiser_ext import Document, Span, WiserError, read_documents, write_documents
from wiser_ext.answers.file import Answers
from wiser_ext.core.text_files import read_text
from wiser_ext.workflows.reviewing.notes import Notes

BOTH = Document("1", ["Take", "aspirin"], spans=[Span(1, 2, "Gold")], predicted_spans=[Span(0, 1, "Guess")])


def test_convert_replaces_only_its_own_untouched_output(tmp_path):
    target = tmp_path / "corrections.jsonl"
    for _ in range(2):
        wiser_ext.convert(SAMPLE / "dev.jsonl", target)
    before = target.read_bytes()
    with pytest.raises(WiserError, match="--force"):
        wiser_ext.convert(SAMPLE / "test.jsonl", target)
    assert target.read_bytes() == before
    wiser_ext.convert(SAMPLE / "test.jsonl", target, force=True)
    assert target.read_bytes() != before


@pytest.mark.parametrize("function", [wiser_ext.predict, wiser_ext.predict_file, wiser_ext.evaluate])
def test_an_output_is_replaced_until_it_is_edited(trained, tmp_path, function):
    for name in ("dev", "test"):
        function(trained, SAMPLE / f"{name}.jsonl", target := tmp_path / "out.json")
    assert json.loads(target.read_text())
    target.write_text(edited := target.read_text() + " ")
    with pytest.raises(WiserError, match="--force"):
        function(trained, SAMPLE / "dev.jsonl", target)
    assert target.read_text() == edited


@pytest.mark.parametrize("name", ["out.html", "out.xls", "out.pdf", "out.parquet.gz"])
def test_an_ending_that_cannot_be_written_is_refused(trained, tmp_path, name):
    with pytest.raises(WiserError, match=name):
        wiser_ext.predict(trained, SAMPLE / "dev.jsonl", tmp_path / name)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
def test_a_table_has_a_row_for_each_span_and_no_formula(tmp_path, ending):
    document = Document(
        "7", ["=SUM(A1)", "für", "gout"], metadata={"columns": {"ward": "@B", "type": 3, "id": 10**16 + 1}}
    )
    spans = [Span(0, 1, "Drug"), Span(2, 3, "Condition")]
    write_documents(
        [document.replace(predicted_spans=spans, predicted_confidences=[0.5, 0.25])],
        path := tmp_path / f"a.{ending}",
    )
    if ending == "xlsx":
        cells = list(openpyxl.load_workbook(path).active.rows)
        assert "f" not in {cell.data_type for row in cells for cell in row}
        rows, mark = [["" if cell.value is None else str(cell.value) for cell in row] for row in cells], ""
    else:
        assert path.read_bytes().startswith(b"\xef\xbb\xbf")
        rows, mark = (
            list(csv.reader(read_text(path).splitlines(), delimiter="," if ending == "csv" else "\t")),
            "'",
        )
    context = f"{mark}=SUM(A1) für gout"
    assert rows == [
        "document text type confidence start end context concept checked ward source_type id".split(),
        ["7", f"{mark}=SUM(A1)", "Drug", "0.5", "0", "8", context, "", "", f"{mark}@B", "3", str(10**16 + 1)],
        ["7", "gout", "Condition", "0.25", "13", "17", context, "", "", f"{mark}@B", "3", str(10**16 + 1)],
    ]


@pytest.mark.parametrize("format", ["conll", "pubtator", "brat", "spacy", "prodigy", "label_studio", "json"])
def test_gold_is_written_as_gold(tmp_path, format):
    write_documents([BOTH], tmp_path / "out", format=format)
    assert read_documents(tmp_path / "out")[0].spans == BOTH.spans


def test_predictions_are_written_when_asked_for_and_never_mixed_with_gold(tmp_path):
    write_documents([BOTH], tmp_path / "out.conll", spans="predicted")
    assert read_documents(tmp_path / "out.conll")[0].spans == BOTH.predicted_spans
    with pytest.raises(WiserError, match="--spans"):
        write_documents([BOTH, BOTH.replace(spans=None)], tmp_path / "mixed.conll")


def test_an_edit_keeps_a_files_mode_and_two_servers_keep_each_others_skips(tmp_path, write):
    path = write("corrections.jsonl", '{"text": "a b", "spans": []}\n')
    path.chmod(0o600)
    answers = Answers(path)
    answers.take_back(answers.current[0])
    assert path.stat().st_mode & 0o777 == 0o600 and not answers.current
    first, second = (Notes(Answers(path)) for _ in range(2))
    first.note("skipped", ["one"])
    second.note("skipped", ["other"])
    assert first.listed("skipped") == second.listed("skipped") == ["one", "other"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Пациент принимает аспирин каждый день после еды.", "cp1251"),
        ("Pacjentka przyjmuje żelazo i aspirynę, gdyż skarży się na ból głowy.", "cp1250"),
        ("患者每天服用阿司匹林，住在北京和上海之间的小城市。", "gbk"),
        ("患者は毎日アスピリンを服用しています。", "shift_jis"),
        ("Le patient a été traité à Orléans pour une fièvre aiguë.", "cp1252"),
        ("some text", "utf-16-be"),
    ],
)
def test_other_encodings_are_read(write, text, encoding):
    assert read_text(write("text.txt", text.encode(encoding))) == text
