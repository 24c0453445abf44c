"""Documents, term lists and gold as people keep them."""

import csv
import io
import json
import zipfile
from pathlib import Path

import docx
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import wiser_ext
from wiser_ext import read_documents, write_documents
from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.documents.terms.term_lists import read_terms

CASES = Path(__file__).parent / "cases"


def pdf_of(*pages):
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages(content := io.BytesIO()) as pdf:
        for lines in pages:
            figure = Figure()
            for number, line in enumerate(lines):
                figure.text(0.05, 0.9 - 0.04 * number, line)
            pdf.savefig(figure)
    return content.getvalue()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def gold(path, format=None):
    return [
        [(one.text_of(span), span.label) for span in one.spans] for one in read_documents(path, format=format)
    ]


@pytest.mark.parametrize("name", ["note.pdf", "note-uncompressed.pdf", "note.docx", "note.html"])
def test_a_document_gives_its_text(name):
    (document,) = read_documents(CASES / name)
    assert (document.text, document.metadata["source"]) == ("She takes aspirin.", name)


def test_word_gives_tables_and_html_only_what_is_seen(tmp_path, write):
    file = docx.Document()
    file.add_heading("Medications")
    file.add_table(1, 2).rows[0].cells[1].text = "aspirin"
    file.save(tmp_path / "letter.docx")
    assert read_documents(tmp_path / "letter.docx")[0].text == "Medications\n\naspirin"
    page = "<html><head><title>T</title></head><script>x</script><ul><li>asp<i>irin</i><li>A &amp;\n B</ul>"
    assert read_documents(write("page.HTM", page))[0].text == "aspirin\n\nA & B"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("note.rtf", (CASES / "note.rtf").read_bytes(), "Save it as .docx"),
        ("scan.pdf", None, "may be a scan"),
        ("cut.pdf", (CASES / "note.pdf").read_bytes()[:200], "damaged"),
        ("cut.docx", (CASES / "note.docx").read_bytes()[:400], "damaged"),
        ("cut.xlsx", (CASES / "terms.xlsx").read_bytes()[:400], "damaged"),
        ("locked.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named(write, name, content, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read_documents(write(name, content or pdf_of([])))


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OFFICE_FILE_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "large.docx", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("word/document.xml", b" " * 2**21)
    with pytest.raises(DataError, match="unpacks to over 1 MiB"):
        read_documents(tmp_path / "large.docx")


def test_a_workbook_gives_its_text_column_under_a_title(tmp_path):
    rows = [["Ward notes"], [], ["ID", "Text", "Bed"], ["007", " She takes aspirin.", 12]]
    (document,) = read_documents(workbook(tmp_path / "notes.xlsx", Notes=rows))
    assert (document.id, document.text, document.source_columns) == ("007", rows[3][1], {"Bed": "12"})


@pytest.mark.parametrize(
    "name", ["terms.xlsx", "terms-label-key.jsonl", "terms-column-per-type.csv", "ruler-patterns.jsonl"]
)
def test_term_lists_give_their_types(name):
    terms = dict(read_terms(CASES / name))
    assert terms["aspirin"] == "Drug"
    assert set(terms.values()) == {"Drug", "Condition"}


def test_a_header_in_another_language_is_no_term():
    assert read_terms(CASES / "terms-german-header.csv") == [
        ("Aspirin", "Medikament"),
        ("Insulin", "Medikament"),
        ("Gicht", "Krankheit"),
    ]


def test_sheets_name_their_terms_types(tmp_path):
    path = workbook(tmp_path / "terms.xlsx", Drug=[["aspirin"], ["insulin"]], Condition=[["gout"]])
    assert read_terms(path) == [("aspirin", "Drug"), ("insulin", "Drug"), ("gout", "Condition")]
    path = workbook(
        tmp_path / "noted.xlsx", About=[["Exported today"]], Terms=[["term", "type"], ["gout", "X"]]
    )
    assert read_terms(path) == [("gout", "X")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("inception.tsv", [[("Ada Vik", "PER"), ("Oslo", "LOC")]]),
        ("spacy-tuples.json", [[("aspirin", "Drug")], [("gout", "Condition")]]),
        ("ner-annotator.json", [[("aspirin", "Drug")]]),
        ("gliner-train.json", [[("aspirin", "Drug")]]),
        ("token-rows.csv", [[("Ada", "per"), ("Oslo", "geo")], []]),
        (
            "type-with-space.conll",
            [[("Acme Tools", "Company Name"), ("Ada", "Person"), ("Bolt", "Company Name")]],
        ),
        ("prodigy-same-text.jsonl", [[("aspirin", "Drug"), ("gout", "Condition")]]),
    ],
)
def test_other_tools_exports_are_gold(name, expected):
    assert gold(CASES / name) == expected


def test_spans_in_characters_are_never_taken_for_tokens(write):
    record = json.loads((CASES / "spans-in-characters.jsonl").read_text())
    with_tokens = write("tokens.jsonl", json.dumps(record | {"tokens": [*record["text"][:-1].split(), "."]}))
    for path in (CASES / "spans-in-characters.jsonl", with_tokens):
        with pytest.raises(DataError, match="jsonl:offsets=characters"):
            read_documents(path)
        assert gold(path, "jsonl:offsets=characters") == [[("Gout", "Condition")]]
    plain = write("plain.jsonl", json.dumps({"text": "She takes aspirin.", "spans": [[10, 17, "Drug"]]}))
    assert gold(plain) == [[("aspirin", "Drug")]]


@pytest.mark.parametrize("format", ["jsonl", "parquet", "spacy", "prodigy", "label_studio"])
def test_a_tables_columns_survive(tmp_path, format):
    documents = read_documents(CASES / "meta.csv")
    assert documents[-1].text == "  He has gout."
    write_documents(documents, path := tmp_path / f"out.{format}", format=format)
    first, *_, last = read_documents(path)
    assert first.source_columns.items() >= {"patient": "00123", "ward": "NA"}.items()
    assert (last.id, last.source_columns["patient"], last.text) == (
        "9007199254740993",
        "1e5",
        "  He has gout.",
    )


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_folder_of_documents_becomes_a_spreadsheet(tmp_path, write, ending):
    write(
        "akten/a.pdf",
        pdf_of(["Die Klage ist zulässig, und sie hat auch Erfolg."], ["=Der Kläger wohnt in Köln."]),
    )
    write("akten/~$b.docx", b"lock")
    write("akten/c.html", "<p>Die Beklagte ist aus 東京, und sie lebt dort noch.</p>")
    rules = write(
        "orte.py",
        "from wiser_ext import *\norte = DictionaryMatcher('orte', ['Köln', '東京'], i_label='Ort')",
    )
    config = {
        "dataset_reader": {"type": "auto", "rules": [str(rules)]},
        "train_data_path": str(tmp_path / "akten"),
    }
    wiser_ext.label(config, tmp_path / "labels")
    wiser_ext.predict(
        tmp_path / "labels", tmp_path / "akten", output_file=(table := tmp_path / f"x.{ending}")
    )
    header, *rows = (
        csv.reader(io.StringIO(table.read_text("utf-8-sig")))
        if ending == "csv"
        else CalamineWorkbook.from_path(str(table)).get_sheet_by_index(0).to_python()
    )
    first, second = (dict(zip(header, row, strict=True)) for row in rows)
    assert (first["text"], first["type"], first["source"], int(first["page"])) == ("Köln", "Ort", "a.pdf", 2)
    assert first["context"] == ("'" if ending == "csv" else "") + "=Der Kläger wohnt in Köln."
    assert read_documents(tmp_path / "akten")[1].text[int(first["start"]) : int(first["end"])] == "Köln"
    assert (second["text"], second["source"]) == ("東京", "c.html")
