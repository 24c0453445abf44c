"""A folder of a person's files is one corpus, and one bad file does not stop it."""

import csv
import json
import logging
import os
import shutil
from pathlib import Path

import pytest

import wiser_ext
from wiser_ext import DatasetReader, read_documents
from wiser_ext.commands import display
from wiser_ext.core.errors import DataError
from wiser_ext.workflows.predict import predict_file

CASES = Path(__file__).parent / "cases"
NOTE = "Ilse takes aspirin.\nShe has gout.\n\nPlan: rest."


def ids(folder, *arguments, **options):
    return [document.id for document in read_documents(folder, *arguments, **options)]


def left_out(documents):
    return {entry["file"]: entry["reason"] for entry in documents[-1].metadata.get("wiser_left_out", [])}


def test_each_note_is_a_document_named_by_its_path(tmp_path, write):
    write("notes/b.txt", NOTE + "\n")
    write("notes/2024/c.txt", "Subject\tContent\nHe is well.")
    documents = read_documents(tmp_path / "notes")
    assert [(document.id, document.text) for document in documents] == [
        ("2024/c.txt", "Subject\tContent\nHe is well."),
        ("b.txt", NOTE),
    ]
    write("notes/a.txt", "Odo has gout.")
    write("notes/a.ann", "T1\tDisease 8 12\tgout\n")
    assert ids(tmp_path / "notes") == ["2024/c.txt", "a", "b.txt"]
    assert ids(tmp_path / "notes/b.txt") == ["1", "2", "3"]


def test_a_named_format_leaves_other_kinds_of_file_to_their_readers(tmp_path, write):
    write("in/a.txt", "One.\nTwo.")
    write("in/b.html", "<p>Three.</p>")
    shutil.copy(CASES / "folders/one-scan/a.pdf", tmp_path / "in/c.pdf")
    texts = [document.text for document in read_documents(tmp_path / "in", "text:documents=line")]
    assert texts == ["One.", "Two.", "Three.", "Ilse Marwick signed."]


def test_a_mixed_folder_has_distinct_ids(tmp_path, write):
    write("in/a.txt", NOTE)
    write("in/a.html", "<p>Odo has gout.</p>")
    write("in/a.csv", "id,text\n1,First.\n7,Second.\n")
    write("in/b.csv", "id,text\n7,Third.\n8,Fourth.\n")
    write("in/c.jsonl", '{"id": 8, "text": "Fifth."}\n')
    shutil.copy(CASES / "note.docx", tmp_path / "in/a.docx")
    shutil.copy(CASES / "folders/one-scan/a.pdf", tmp_path / "in")
    expected = ["a.csv:1", "7", "a.docx:1", "a.html:1", "a.pdf:1", "a.txt", "b.csv:7", "8", "c.jsonl:8"]
    assert ids(tmp_path / "in") == expected


@pytest.mark.parametrize("reader", ["auto", "brat"])
def test_a_brat_pair_hides_no_other_file(reader):
    page, pair = read_documents(CASES / "folders/one-brat-pair", reader=DatasetReader.by_name(reader)())
    assert "Mara Quill" in page.text
    assert [pair.text_of(span) for span in pair.spans] == ["aspirin"]


@pytest.mark.parametrize(
    ("name", "text", "annotation"),
    [
        ("a.TXT", "Zoë has gout.", "8 12\tgout"),
        ("a.txt", "Zoe\u0308 has gout.", "8 12\tgout"),
        ("a.txt", "\ufeffZoë has gout.", "9 13\tgout"),
        ("a.txt", "Zoë\r\nhas gout.", "9 13\tgout"),
        ("a.txt", "Zoë has goût.", "8 12\tgou\u0302t"),
    ],
)
def test_brats_offsets_count_the_text_as_it_was_annotated(tmp_path, write, name, text, annotation):
    write(f"in/{name}", text)
    write("in/a.ann", f"T1\tDisease {annotation}\n")
    (document,) = read_documents(tmp_path / "in")
    assert [document.text_of(span) for span in document.spans] == [text[-5:-1]]


def test_what_programs_leave_is_passed_over(tmp_path, write):
    shutil.copytree(CASES / "folders/windows", tmp_path / "in")
    for name in ("page_files/app.js.download", "page_files/f(1)", "page_files/ads/frame.html", "style.css"):
        write(f"in/{name}", "var a = 1;")
    for name in (
        "__MACOSX/a.txt",
        "a.pdf:Zone.Identifier",
        "b.txt~",
        "annotation.conf",
        "$RECYCLE.BIN/a.txt",
    ):
        write(f"in/{name}", "Not a note.")
    write("in/page_files/logo.png", b"\x89PNG\0")
    write("in/page.html", "<p>Odo has gout.</p>")
    write("in/case_files/letter.html", "<p>It belongs to no page.</p>")
    documents = read_documents(tmp_path / "in")
    sources = [document.metadata["source"] for document in documents]
    assert sources == ["a.pdf", "case_files/letter.html", "page.html"]
    assert not left_out(documents)


def test_a_linked_subfolder_is_read_once(tmp_path, write):
    write("in/own/a.txt", NOTE)
    write("elsewhere/b.txt", NOTE)
    links = {"in/linked": "elsewhere", "in/latest": "in/own", "elsewhere/back": "in", "in/up": "."}
    for link, target in (links | {"in/gone.txt": "missing.txt"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    documents = read_documents(tmp_path / "in")
    assert [document.id for document in documents] == ["linked/b.txt", "own/a.txt"]
    assert "broken link" in left_out(documents)["gone.txt"]


def test_a_name_that_is_not_utf8_can_be_written(tmp_path, write):
    write(os.fsdecode(b"in/M\xfcller.txt"), NOTE)
    wiser_ext.convert(tmp_path / "in", tmp_path / "out.parquet")
    assert ids(tmp_path / "out.parquet") == ["M\\xfcller.txt"]


@pytest.mark.parametrize(
    ("name", "content", "cause", "count"),
    [
        ("b.docx", b"PK\x03\x04cut", "damaged", 2),
        ("b.xlsx", b"", "damaged", 2),
        ("b.txt.gz", b"\x1f\x8b\x08", "gzip", 2),
        ("b.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a text file", 2),
        ("b.rtf", "{\\rtf1 Hello}", "Save it as", 2),
        ("b.csv", "name,age\nIlse,61\n", "no column named 'text'", 2),
        ("b.ann", "T1\tDrug 0 7\taspirin\n", "b.txt does not exist", 2),
        ("b.json", '{"version": 3}', "needs 'text'", 2),
        ("b.jsonl", '{"text": "Fine."}\n{"text": 5}\n', "read up to its document 1", 3),
    ],
)
def test_a_bad_file_is_named_and_the_others_are_read(tmp_path, write, name, content, cause, count):
    write("in/a.txt", NOTE)
    write(f"in/{name}", content)
    write("in/c.txt", NOTE)
    documents = read_documents(tmp_path / "in")
    assert (len(documents), documents[-1].id) == (count, "c.txt")
    assert list(left_out(documents)) == [name]
    assert cause in left_out(documents)[name]
    assert str(tmp_path) not in left_out(documents)[name]


def test_a_folder_in_which_nothing_can_be_read_is_an_error(tmp_path, write):
    write("in/empty.txt", "")
    with pytest.raises(DataError, match="are empty"):
        read_documents(tmp_path / "in")
    shutil.copy(CASES / "folders/one-scan/b.pdf", tmp_path / "in")
    with pytest.raises(DataError, match=r"Nothing in the folder .* can be read:\n  b.pdf .*scan"):
        read_documents(tmp_path / "in")


@pytest.fixture
def labels(tmp_path, write):
    """A run of `label` on the folder `in`, which holds a scan."""
    shutil.copytree(CASES / "folders/one-scan", tmp_path / "in")
    write("in/c.txt", NOTE)
    rules = write("rules.py", "from wiser_ext import *\nr = DictionaryMatcher('r', ['Ilse'], i_label='Name')")
    config = {"dataset_reader": {"rules": [str(rules)]}, "train_data_path": str(tmp_path / "in")}
    wiser_ext.label(config, tmp_path / "labels")
    return tmp_path / "labels"


def test_the_outputs_name_what_was_left_out_and_can_be_read_back(tmp_path, labels):
    assert list(left_out(read_documents(labels / "train.parquet"))) == ["b.pdf"]
    for ending in ("jsonl", "csv", "xlsx"):
        predict_file(labels, tmp_path / "in", tmp_path / f"out.{ending}", shard_size=1)
    records = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [record["predicted_texts"] for record in records] == [["Ilse"], ["Ilse"]]
    assert [entry["file"] for entry in records[-1]["wiser_left_out"]] == ["b.pdf"]
    assert ids(tmp_path / "out.jsonl") == ["a.pdf:1", "c.txt"]
    *spans, scan = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [(row["text"], row["wiser_left_out"]) for row in spans] == [("Ilse", "")] * 2
    assert (scan["document"], scan["text"]) == ("b.pdf", "")
    assert "scan" in scan["wiser_left_out"]
    for ending in ("csv", "xlsx"):
        assert [document.text for document in read_documents(tmp_path / f"out.{ending}")] == ["Ilse", "Ilse"]
        assert wiser_ext.read_terms(tmp_path / f"out.{ending}") == [("Ilse", "Name")] * 2


def test_the_terminal_lists_them_once_at_the_end(capsys, caplog, monkeypatch):
    logger = logging.getLogger("wiser_ext")
    monkeypatch.setattr(logger, "handlers", [])
    caplog.set_level(logging.INFO, "wiser_ext")  # So that the level is put back afterwards.
    monkeypatch.setattr(display.WARN_ONCE, "warnings", set())
    display.log_to_terminal()
    for _ in range(2):
        read_documents(CASES / "folders/one-scan")
    logger.handlers[0].close()
    *before, heading, scan = capsys.readouterr().err.splitlines()
    assert heading == "Warning: 1 file was left out:"
    assert "b.pdf" in scan
    assert not any("b.pdf" in line for line in before)
