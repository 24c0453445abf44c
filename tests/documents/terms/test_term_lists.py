import pytest

from wiser_ext import read_terms
from wiser_ext.core.errors import DataError

TYPED = [("1,2-DMH", "Chemical"), ("heart failure", "Disease")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.txt", "Chemical\t1,2-DMH\nDisease\theart failure\n"),
        ("d.tsv", "\n Chemical \t 1,2-DMH\t\n\t\t\nDisease\theart  failure"),
        ("d.csv", 'Term,Type\n"1,2-DMH",Chemical\nheart failure,Disease\n'),
        ("d.csv", 'Concept,CATEGORY\n"1,2-DMH",Chemical\nheart failure,Disease\n'),
        ("d.csv", "My terms;\n;\nTYPE;TERM\nChemical;1,2-DMH\nDisease;heart failure\n"),
        ("d.csv", 'sep=;\n"Chemical";"1,2-DMH"\n"Disease";"heart failure"\n'),
    ],
)
def test_tables(write, name, content):
    assert read_terms(write(name, content)) == TYPED


def test_a_list_with_a_title_and_a_header(write):
    assert read_terms(write("d.txt", "Diseases, 2024\n\nTerm\ngout\n")) == [("gout", None)]


def test_without_a_header_the_column_that_repeats_is_the_type(write):
    assert read_terms(write("d.tsv", "gout\tDisease\nflu\tDisease")) == [
        ("gout", "Disease"),
        ("flu", "Disease"),
    ]


def test_commas_and_quotes_in_a_plain_list_belong_to_the_terms(write):
    terms = ["1,2-DMH", '" sales " group', "name"]
    assert [term.text for term in read_terms(write("d.txt", "\n".join(terms)))] == terms


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\tc\n", "Add a header"),
        ("Title\nA\tb\nA\tc", "line 1"),
        ('// today\n{"text": "gout"}', "line 1"),
        ("type\tid\nA\tD1", "no terms"),
    ],
)
def test_an_unclear_table_is_refused(write, content, message):
    with pytest.raises(DataError, match=message):
        read_terms(write("d.tsv", content))


def test_a_json_list_holds_records_or_strings(write):
    content = '[\n  {"text": "gout", "type": "Disease"},\n  "flu"\n]'
    assert read_terms(write("d.txt", content)) == [("gout", "Disease"), ("flu", None)]
