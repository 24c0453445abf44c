"""A copy keeps its file's form, and holds nothing that was hidden."""

import csv
import datetime
import gzip
import io
import json
import zipfile
from pathlib import Path

import docx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from docx.enum.section import WD_SECTION
from redacting import PatternRedactor, copy_files, files_in

from wiser_ext import read_documents
from wiser_ext.documents.copies.fields import is_sentence
from wiser_ext.workflows.reproduce.planted import identifiers_in, plant, surviving_identifiers

CASES = Path(__file__).parent / "cases"
NOTE = "We have seen Ana García on the ward today."
REDACTED = "We have seen [X] on the ward today."


@pytest.fixture
def copied(tmp_path):
    """Returns the copy of a file, and what the run says of it."""

    def copy(path, redactor=None, **options):
        [file] = copy_files(path, tmp_path / "copies", redactor, **options).values()
        return tmp_path / "copies" / file.copy, file

    return copy


def rows_of(path, delimiter=","):
    return list(csv.reader(io.StringIO(path.read_text("utf-8-sig")), delimiter=delimiter))


def test_no_planted_identifier_is_in_any_byte_of_the_copies(tmp_path):
    counts = surviving_identifiers(copy_files, tmp_path)
    assert list(identifiers_in(tmp_path / "copies")) == []
    assert len(counts) == 11 and all(planted >= 5 and found == 0 for planted, found in counts.values())
    assert counts["word"].planted > 150


def test_the_search_finds_what_a_careless_redactor_leaves(tmp_path):
    counts = surviving_identifiers(lambda *paths: copy_files(*paths, PatternRedactor("vuelve")), tmp_path)
    assert all(found for _, found in counts.values())


def test_the_planted_word_file_keeps_what_it_shows_and_lists_the_rest(tmp_path, copied):
    plant(tmp_path / "planted")
    [path] = (tmp_path / "planted/word").iterdir()
    copy, file = copied(path)
    sentence = "Nombre: [X]. Su correo electrónico es [X] desde hace poco."
    assert read_documents(copy)[0].text.count(sentence) == read_documents(path)[0].text.count("Nombre") == 7
    document = docx.Document(copy)
    assert [(run.text, run.italic) for run in document.paragraphs[1].runs] == [
        ("[X]", True),
        ("", None),
        ("", None),
        (" vuelve hoy.", None),
    ]
    assert document.paragraphs[0].style.font.bold and len(document.tables[0].rows) == 2
    assert b">PAGE<" in zipfile.ZipFile(copy).read("word/footer3.xml")
    assert {"pictures: 1", "comments: 1", "embedded objects: 1", "custom XML", "the thumbnail"} < {
        *file.left_out
    }
    assert {member.date_time[0] for member in zipfile.ZipFile(copy).infolist()} == {1980}


@pytest.mark.parametrize("path", sorted((CASES / "word").iterdir()), ids=lambda path: path.name)
def test_the_model_reads_what_predict_reads_and_the_copy_shows_the_rest(path, copied):
    redactor = PatternRedactor("Ilse Marwick|山田花子|warfarin|TNF-α")
    copy, _ = copied(path, redactor)
    text = read_documents(path)[0].text
    assert redactor.texts == [text]
    for hidden in redactor.settings["pattern"].split("|"):
        text = text.replace(hidden, "[X]")
    assert read_documents(copy)[0].text == text
    assert copy.suffix == ".docx" and docx.Document(copy).paragraphs


def test_a_word_copy_keeps_its_styles_tables_and_each_of_two_equal_headers(tmp_path, copied):
    document = docx.Document()
    document.add_heading("Letter", 1)
    document.add_paragraph(NOTE, "List Number")
    document.add_table(1, 2, "Light Grid Accent 1").cell(0, 1).text = NOTE
    document.add_section(WD_SECTION.NEW_PAGE)
    for section in document.sections:
        section.header.is_linked_to_previous = False
        section.header.paragraphs[0].text = NOTE
    document.save(tmp_path / "letter.docx")
    copy = docx.Document(copied(tmp_path / "letter.docx")[0])
    assert [(paragraph.style.name, paragraph.text) for paragraph in copy.paragraphs[:2]] == [
        ("Heading 1", "Letter"),
        ("List Number", REDACTED),
    ]
    assert copy.tables[0].style.name == "Light Grid Accent 1" and copy.tables[0].cell(0, 1).text == REDACTED
    assert [section.header.paragraphs[0].text for section in copy.sections] == [REDACTED] * 2
    assert copy.sections[0].page_width == document.sections[0].page_width


def test_a_font_stays_unless_its_name_is_hidden(tmp_path, copied):
    document = docx.Document()
    for font in ("Times New Roman", "Lind"):
        document.add_paragraph().add_run("Eva Lind is in New York.").font.name = font
    document.save(tmp_path / "letter.docx")
    copy = docx.Document(copied(tmp_path / "letter.docx", PatternRedactor("Eva Lind|New York"))[0])
    assert [paragraph.runs[0].font.name for paragraph in copy.paragraphs] == ["Times New Roman", "Arial"]


@pytest.mark.parametrize("format", [None, "text:documents=file", "text:documents=paragraph"])
def test_text_keeps_each_space_and_line_end(write, copied, format):
    path = write("note.txt", f"\r\n  {NOTE} \r\n\r\n\r\n\tBen Müller\r\nleft")
    redactor = PatternRedactor()
    copy, _ = copied(path, redactor, format=format)
    assert copy.read_bytes() == f"\r\n  {REDACTED} \r\n\r\n\r\n\t[X]\r\nleft".encode()
    assert redactor.batches == [[[document.text for document in read_documents(path, format)]]]


def test_a_packed_file_stays_packed_and_tells_no_time(write, copied):
    copy, _ = copied(write("note.txt.gz", gzip.compress(NOTE.encode("utf-16"))))
    assert copy.name == "note.txt.gz" and copy.read_bytes()[3:8] == bytes(5)
    assert gzip.decompress(copy.read_bytes()).decode("utf-8-sig") == REDACTED


def test_a_pdf_is_one_document_and_comes_out_as_text(copied):
    redactor = PatternRedactor("heart failure")
    copy, file = copied(CASES / "pdf/page-break.pdf", redactor)
    assert redactor.batches == [[[page.text for page in read_documents(CASES / "pdf/page-break.pdf")]]]
    assert copy.name == "page-break.txt" and "[X]" in copy.read_text() and "as text" in file.notes[0]


def test_an_annotated_file_comes_out_as_its_text(write, copied):
    copy, file = copied(write("gold.conll", "Ana B-PER\nGarcía I-PER\nleft O\n\nShe O\nwaved O\n"))
    assert copy.read_text().split() == ["[X]", "left", "She", "waved"] and "annotations" in file.notes[0]


def test_what_no_model_can_read_is_never_copied(tmp_path, write):
    write("in/mail.eml", "From: a\nContent-Transfer-Encoding: quoted-printable\n\nAna Garc=C3=ADa")
    write("in/subject.eml", "Subject: =?UTF-8?B?QW5hIEdhcmPDrWE=?=\n\nHello")
    write("in/photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    write("in/letter.rtf", r"{\rtf1 Ana Garc\'eda}")
    write(
        "in/note.txt", "A picture:\n" + "QW5hIEdhcmPDrWEg" * 5 + "\n" + "QW5hIEdhcmPDrWEg" * 5 + "\nQQ==\nEnd"
    )
    files = copy_files(tmp_path / "in", tmp_path / "out")
    assert (
        files_in(tmp_path / "out") == ["note.txt"] and sum(bool(file.problem) for file in files.values()) == 4
    )
    assert (tmp_path / "out/note.txt").read_text() == "A picture:\n[LEFT OUT]\nEnd"


TABLE = f"""id;patient;ward;age;paid;note
1;Eva Lind;Cardiology;54;yes;{NOTE}
2;Ben Müller;Ana García's;7.5;;Well
"""


def test_a_short_cell_is_left_out_unless_it_is_harmless_or_replaced(write, copied):
    copy, file = copied(write("visits.csv", TABLE))
    assert rows_of(copy, ";") == [
        ["id", "patient", "ward", "age", "paid", "note"],
        ["1", "[LEFT OUT]", "[LEFT OUT]", "54", "yes", REDACTED],
        ["2", "[X]", "[LEFT OUT]", "7.5", "", "[LEFT OUT]"],
    ]
    assert file.left_out == [
        "short values under 'patient', 'ward', 'note', which --keep NAME would redact instead"
    ]


def test_a_name_that_is_left_out_of_a_cell_leaves_the_header_and_the_files_name(write, copied):
    copy, _ = copied(write("Lind eye 2021.csv", "text,who,ward,day,lind\nWell.,Eva Lind,Eye,2021-04-03,1\n"))
    assert copy.name == "[LEFT OUT] eye 2021.csv" and rows_of(copy)[0][-1] == "[LEFT OUT]"


def test_a_parquet_table_comes_out_as_records(tmp_path, copied):
    pq.write_table(pa.table({"text": [NOTE], "parts": [["06", "12", "-"]]}), tmp_path / "visits.parquet")
    copy, _ = copied(tmp_path / "visits.parquet")
    assert copy.name == "visits.jsonl"
    assert json.loads(copy.read_text()) == {"text": REDACTED, "parts": ["[LEFT OUT]", "[LEFT OUT]", "-"]}


def test_columns_are_kept_and_dropped_by_name(write, copied):
    options = {"keep": ["Ward"], "drop": ["patient", "age"], "format": "table:text_column=note"}
    copy, file = copied(write("visits.csv", TABLE), **options)
    assert rows_of(copy, ";")[1:] == [["1", "Cardiology", "yes", REDACTED], ["2", "[X]'s", "", "Well"]]
    assert file.left_out == ["the column 'patient', as asked", "the column 'age', as asked"]


def test_a_misspelt_column_is_named_and_excels_first_line_stays(write, copied, caplog):
    copy, _ = copied(write("visits.csv", f"sep=;\n{TABLE}"), drop=["Ward", "patinet"])
    assert copy.read_text().startswith("sep=;\nid;patient;age;")
    assert "named 'patinet'" in caplog.text and "Ward" not in caplog.text


def test_the_column_of_sentences_is_text_and_a_usual_header_is_not_tagged(write, copied):
    path = write("visits.csv", f"Name,Ward,Notes\n,,{NOTE}\n,,{NOTE}\n,,Stable\n")
    copy, _ = copied(path, PatternRedactor("Ward|Ana García"))
    assert copy.read_text() == path.read_text().replace("Ana García", "[X]")


def test_a_header_of_names_is_tagged(write, copied):
    copy, _ = copied(write("hours.csv", "Week,Lind,Holm,total\n1,2,3,5\n"), PatternRedactor("Lind|Holm"))
    assert rows_of(copy)[0] == ["Week", "[X]", "[X]", "total"]


def test_a_first_row_that_is_no_header_is_data(write, copied):
    copy, _ = copied(write("visits.csv", f"Lind,{NOTE}\nHolm,=1+1 is what we have told them.\n"))
    assert rows_of(copy) == [["[LEFT OUT]", REDACTED], ["[LEFT OUT]", "'=1+1 is what we have told them."]]


def test_a_workbook_keeps_its_sheets_numbers_and_dates(tmp_path, copied):
    book = openpyxl.Workbook()
    book.active.title = "garcia"
    book.active.append(["text", "day", "score", "garcia"])
    book.active.append(["Well.", datetime.date(2021, 4, 3), 12.5, "=1+1"])
    book.create_sheet("Ward 2")["C4"] = NOTE
    book.save(tmp_path / "visits.xlsx")
    copy = openpyxl.load_workbook(copied(tmp_path / "visits.xlsx", keep=["day"])[0])
    assert copy.sheetnames == ["(X)", "Ward 2"] and copy["Ward 2"]["C4"].value == REDACTED
    assert list(copy.active.values) == [
        ("text", "day", "score", "[X]"),
        ("Well.", datetime.datetime(2021, 4, 3), 12.5, None),
    ]
    assert copy.properties.created.year == 1980


def test_a_record_keeps_its_shape(write, copied):
    record = {
        "id": 0,
        "text": f"{NOTE} 48213 \ud800",
        "tokens": ["We"],
        "meta": {
            "mrn": 48213,
            "zip": 10115,
            "ok": True,
            "beds": [3, None],
            "ward": {"kind": "Eye"},
            "by": "Lind",
        },
        "seen": {"Ana García": 1, "Ben Müller": 2, "Eva Lind": 3, "ana.garcia": 4},
    }
    copy, file = copied(write("visits.jsonl", json.dumps(record)), keep=["ward"], drop=["by"])
    assert json.loads(copy.read_text()) == {
        "id": 0,
        "text": f"{REDACTED} [X] ?",
        "meta": {"mrn": "[X]", "zip": None, "ok": True, "beds": [3, None], "ward": {"kind": "Eye"}},
        "seen": {"[X]": 1, "[X] (2)": 2, "[LEFT OUT]": 3, "[X] (3)": 4},
    }
    assert "the key 'tokens', which annotates the original text" in file.left_out


@pytest.mark.parametrize(
    "text", [NOTE, "Sie klagt über Schmerzen.", "患者は今日退院した。", "غادر المريض المستشفى اليوم."]
)
def test_prose_is_a_sentence(text):
    assert is_sentence(text)


@pytest.mark.parametrize(
    "text",
    [
        "Juan de la Cruz",
        "ana garcia",
        "Calle Mayor 12, 3 izq.",
        "山田花子",
        "سمير حداد",
        '{"a": "b c d e f"}',
    ],
)
def test_a_name_or_an_address_is_no_sentence(text):
    assert not is_sentence(text)
