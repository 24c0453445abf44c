"""Tables are read as a person sees them, and written without leaving the text about."""

import errno
import gc
import resource
import tempfile
from pathlib import Path

import pytest
import xlsxwriter

from wiser_ext import read_documents
from wiser_ext.core.errors import DataError
from wiser_ext.core.number_formats import shown_number
from wiser_ext.documents.writers.tables import write_table

TABLES = Path(__file__).parent / "cases/tables"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two-text-columns.csv", "'review', 'content'. Name one"),
        ("repeated-header.csv", "two columns named 'text', numbers 2 and 3"),
        ("formula.xlsx", "cell B2 has not been calculated"),
        ("stray-cell.xlsx", "cell XFD20001"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_place(name, message):
    with pytest.raises(DataError, match=message):
        read_documents(TABLES / name)


def test_a_text_column_can_be_chosen_and_the_others_are_kept(write):
    (document,) = read_documents(TABLES / "two-text-columns.csv", "table:text_column=content")
    assert (document.text, list(document.source_columns)) == ("en", ["review"])
    (document,) = read_documents(write("a.csv", "body,text,note,note,note (2)\na,b,c,d,e\n"))
    assert document.text == "b"
    assert document.source_columns == {"body": "a", "note": "c", "note (3)": "d", "note (2)": "e"}


def test_cells_are_read_as_they_are_shown():
    document = read_documents(TABLES / "formatted-id.xlsx")[0]
    assert document.id == "000042"
    assert document.source_columns == {
        "zip": "02134",
        "when": "2024-03-05T09:30:00",
        "ok": "TRUE",
        "note": "first",
        "note (2)": "second",
        "dur": "36:00:00",
    }


def test_only_a_formula_that_is_needed_must_be_calculated(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", ["id", "text", "total", "ratio"])
        sheet.write("B4", 7, book.add_format({"num_format": '"P-"000'}))
        sheet.write_formula("C4", '="Ilse"', None, "Ilse")
        sheet.write_formula("D4", "=B4*2")
        sheet.write_formula("E4", "=1/0", None, "#DIV/0!")
    (document,) = read_documents(tmp_path / "a.xlsx")
    assert (document.id, document.text) == ("P-007", "Ilse")
    assert document.source_columns == {"total": "", "ratio": "#DIV/0!"}
    assert "from D4" in caplog.text
    with pytest.raises(DataError, match="cell D4"):
        read_documents(tmp_path / "a.xlsx", "table:text_column=total")


@pytest.mark.parametrize(
    ("number", "format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (42.0, "@", "42"),
        (1234567, "000", "1234567"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (2013344, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "201-3344"),
        (5552013344, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(555) 201-3344"),
        (2.675, "0.00", "2.68"),
        (-0.5, "0.0#", "-0.5"),
        (0.256, "0.0%", "25.6%"),
        (1234567.5, "#,##0.00\\ [$€-407]", "1,234,567.50 €"),
        (-1234, "#,##0_);[Red](#,##0)", "(1,234)"),
        (0, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)', "$-"),
        (1500000, '0.0,," M"', "1.5 M"),
        (0.25, "# ?/?", "0.25"),
        (12345, "0.00E+00", "12345"),
    ],
)
def test_number_formats(number, format, shown):
    assert shown_number(number, format) == shown


def test_a_workbooks_text_stays_out_of_the_systems_temporary_folder(tmp_path, monkeypatch):
    (system := tmp_path / "system").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(system))

    def rows():
        yield from [["Ilse Marwick"]] * 3
        assert not list(system.iterdir())

    write_table(["text"], rows(), tmp_path / "out/a.xlsx", "xlsx")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.xlsx"]
    assert len(read_documents(tmp_path / "out/a.xlsx")) == 3


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("row_count", "room"), [(1, 500), (1, 4000), (5000, 20_000)])
def test_a_full_disk_under_a_workbook_is_the_systems_error(tmp_path, row_count, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            write_table(["text"], [["Ilse Marwick"]] * row_count, tmp_path / "a.xlsx", "xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())
    del raised
    gc.collect()  # Nothing that is freed now may complain.
