"""A row for each document, with each value once."""

import csv
import datetime
import json

import openpyxl
import pyarrow.parquet as pq
import pytest

from wiser_ext import Document, Span, WiserError, write_documents
from wiser_ext.documents.left_out import LeftOut, list_left_out
from wiser_ext.documents.values.declared import ValueTypes
from wiser_ext.documents.writers import document_table, workbooks
from wiser_ext.documents.writers.document_rows import Layout
from wiser_ext.documents.writers.document_table import write_document_table

KINDS = {"Date": "date", "Total": "money"}
LAYOUT = Layout(["Date", "Party", "Total"], KINDS, {("Party", "role"): "buyer"})


def tagged(id, *mentions, metadata=None, **fields):
    """Each mention is a type and a text, and gets a sentence of its own."""
    tokens = [token for number, (_, text) in enumerate(mentions) for token in (f"No.{number}", text)]
    document = Document(
        id,
        tokens or ["Nothing"],
        sentence_starts=list(range(0, len(tokens), 2)),
        predicted_spans=[
            Span(2 * place + 1, 2 * place + 2, type) for place, (type, _) in enumerate(mentions)
        ],
        metadata=metadata or {},
        **{"predicted_confidences": [0.99] * len(mentions)} | fields,
    )
    return ValueTypes(KINDS).with_values([document], "en")[0]


def rows_of(sheet):
    header, *rows = sheet.iter_rows(values_only=True)
    assert len({name.lower() for name in header}) == len(header)
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.fixture
def workbook(tmp_path):
    def written(*documents, layout=LAYOUT):
        write_document_table(iter(documents), layout, tmp_path / "a.xlsx")
        return openpyxl.load_workbook(tmp_path / "a.xlsx")

    return written


INVOICES = [
    tagged(
        "a",
        *[("Party", "Acme Ltd."), ("Total", "1.200,50"), ("Date", "4 March 2021"), ("Party", "ACME  Ltd")],
        *[("Total", "€1,200.50"), ("Date", "2021-03-04"), ("Party", "Bolt"), ("Total", "1 200,50 EUR")],
        metadata={"columns": {"zip": "02134"}},
    ),
    tagged("b", metadata={"columns": {"zip": "99"}}),
    tagged("c", ("Total", "($20.00)"), ("Total", "USD -20"), ("Date", "03/04/21")),
    tagged("d", ("Total", "5 €"), ("Total", "7.50 €"), ("Date", "1 May 1850")),
]


def test_each_value_stands_once_and_is_real(workbook, caplog):
    first, empty, unread, several = rows_of(workbook(*INVOICES)["Documents"])
    assert (first["document"], first["zip"], first["Party"]) == ("a", "02134", "Acme Ltd.; Bolt")
    assert (first["Total"], first["Total currency"], first["doubtful"]) == (1200.5, "EUR", "no")
    assert first["Date"] == datetime.datetime(2021, 3, 4)
    assert {name for name, cell in empty.items() if cell} == {"document", "zip", "text", "doubtful"}
    assert (unread["Total"], unread["Total currency"]) == (-20, "USD")
    assert (unread["Date"], unread["Date as written"], unread["doubts"]) == (None, "03/04/21", "Date: unread")
    assert (several["Total"], several["doubts"]) == ("5 EUR; 7.5 EUR", "Total: several")
    assert several["Date"] == "1850-05-01"  # Excel has no such date.
    assert "several values of 'Total': 1" in caplog.text and "'Total' is in EUR, USD" in caplog.text


@pytest.mark.parametrize("most_rows", [1000, 10])
def test_each_cell_leads_to_its_sentences(workbook, monkeypatch, most_rows):
    monkeypatch.setattr(document_table, "MOST_ROWS", most_rows)
    book = workbook(*INVOICES)
    assert len(book.sheetnames) == (2 if most_rows == 1000 else 3)
    reached = []
    for name, *cells in book["Documents"].iter_rows(min_row=2):
        for cell in filter(lambda cell: cell.hyperlink, cells):
            sheet, place = cell.hyperlink.location.split("!")
            mentions = rows_of(book[sheet.strip("'")])
            for (first_cell,) in book[sheet.strip("'")][place if ":" in place else f"{place}:{place}"]:
                mention = mentions[first_cell.row - 2]
                assert mention["document"] == name.value
                assert book["Documents"].cell(1, cell.column).value.startswith(mention["column"])
                reached.append((name.value, mention["sentence"]))
    expected = [
        (document.id, " ".join(document.text_of(Span(*sentence, "")).split()))
        for document in INVOICES
        for sentence in document.sentences()
        if document.predicted_spans
    ]
    assert sorted(reached) == sorted(expected)


def test_the_negated_the_doubtful_and_the_checked_are_told_apart(workbook):
    parties = [("Party", name) for name in ("Acme", "Bolt", "Cog")]
    attributes = [{"negated": "no", "role": "buyer"}, {"negated": "yes"}, {"role": "seller"}]
    book = workbook(
        tagged("a", *parties, predicted_attributes=attributes, predicted_checked=[True, False, False]),
        tagged("b", parties[0], predicted_confidences=[0.6]),
        tagged("c", parties[0], predicted_confidences=[0.6], predicted_checked=[True]),
    )
    rows = rows_of(book["Documents"])
    names = ["Party", "Party (negated)", "Party (role: seller)"]
    assert [rows[0][name] for name in names] == ["Acme", "Bolt", "Cog"]
    assert [(row["doubtful"], row["checked"]) for row in rows] == [
        ("no", "partly"),
        ("yes", "no"),
        ("no", "yes"),
    ]
    assert book["Documents"].auto_filter.ref


def test_a_pdfs_pages_are_one_document_and_an_unread_file_has_a_row(workbook):
    pages = [("a.pdf", 1), ("a.pdf", 3), ("b.pdf", 4), ("web", 1), ("web", 2)]
    documents = [
        tagged(f"x{number}x", ("Party", f"P{number}"), metadata={"source": source, "page": page})
        for number, (source, page) in enumerate(pages)
    ]
    list_left_out([LeftOut("scan.pdf", "It has no text.")], documents[2])
    book = workbook(*documents)
    rows = rows_of(book["Documents"])
    assert [(row["document"], row["Party"]) for row in rows] == [
        *[("a.pdf", "P0; P1"), ("b.pdf", "P2"), ("x3x", "P3"), ("x4x", "P4"), ("scan.pdf", None)]
    ]
    assert rows[-1]["wiser_left_out"] == "It has no text."
    assert [row["page"] for row in rows_of(book["Mentions"])] == [1, 3, 4, None, None]


def test_clashing_names_formulas_and_limits(workbook, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(workbooks, "MOST_LINKS", 1)
    columns = {"party": "=1+1", "=name": "😀" * 20_000, "checked": "x"}
    document = tagged("=A1", ("Party", "=SUM(A1)"), ("Checked", "@me"), metadata={"columns": columns})
    book = workbook(document)
    (row,) = rows_of(book["Documents"])
    assert (row["source_party"], row["Party"], row["Checked (type)"]) == ("=1+1", "=SUM(A1)", "@me")
    assert (row["source_checked"], row["checked"]) == ("x", "no")
    assert len(row["=name"].encode("utf-16-le")) <= 2 * 32_767 and "Cut here" in row["=name"]
    assert all(cell.data_type != "f" for sheet in book for cells in sheet for cell in cells)
    assert "the last 1 cells of 'Documents' have none" in caplog.text
    write_document_table([document], LAYOUT, tmp_path / "a.csv")
    (row,) = csv.DictReader((tmp_path / "a.csv").open(encoding="utf-8-sig"))
    assert (row["Party"], row["'=name"]) == ("'=SUM(A1)", columns["=name"])


def test_the_other_formats_hold_the_same_table(tmp_path):
    for ending in ("tsv", "parquet", "jsonl"):
        write_document_table(INVOICES, LAYOUT, tmp_path / f"a.{ending}")
    as_text = list(csv.DictReader((tmp_path / "a.tsv").open(encoding="utf-8-sig"), delimiter="\t"))
    assert [row["Total"] for row in as_text] == ["1200.5", "", "-20.0", "5 EUR; 7.5 EUR"]
    typed = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert [row["Total"] for row in typed] == [1200.5, None, -20, None]
    assert (typed[0]["Date"], typed[3]["Total as written"]) == (datetime.date(2021, 3, 4), ["5 €", "7.50 €"])
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == json.loads(json.dumps(typed, default=str))
    with pytest.raises(WiserError, match="cannot hold a row for each document"):
        write_document_table(INVOICES, LAYOUT, tmp_path / "a.conll")


def test_the_table_of_spans_has_values_only_if_the_spans_do(tmp_path):
    write_documents(INVOICES[:1], tmp_path / "a.xlsx")
    rows = rows_of(openpyxl.load_workbook(tmp_path / "a.xlsx").active)
    values = [(row["value"], row["unit"]) for row in rows[2:5]]
    assert values == [(datetime.datetime(2021, 3, 4), None), (None, None), (1200.5, "EUR")]
    write_documents([INVOICES[0].replace(predicted_values=[])], tmp_path / "a.xlsx")
    assert "value" not in rows_of(openpyxl.load_workbook(tmp_path / "a.xlsx").active)[0]
