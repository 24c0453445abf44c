"""Reads dictionaries: a term a line, or a table with a column of terms and perhaps one of types."""

import csv
import io
import json
import re
from collections import Counter
from typing import NamedTuple

from wiser_ext.core.errors import DataError, abridge
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.text_files import read_text
from wiser_ext.terms.concepts import Name
from wiser_ext.terms.ontologies import read_ontology

ACCEPTED_TERMS = "accepted_terms"  # The rule for terms from `wiser review`. It starts empty.
_TERM_HEADERS = {"term", "terms", "phrase", "phrases", "name", "names", "text", "word", "words", "entry"}
_TYPE_HEADERS = {"type", "label", "tag", "category", "class", "entity_type", "entity type"}
_ID_HEADERS = {"id", "ids", "identifier", "concept", "concept_id", "concept id", "kb_id", "cui", "mesh_id"}
# How far down a header is looked for. What stands above it is a title.
_HEADER_ROWS = 6

# The line's number and its cells.
_Row = tuple[int, list[str]]


class Term(NamedTuple):
    text: str
    label: str | None


def read_terms(path: StrPath) -> list[Term]:
    """Reads a list of terms: one on each line, a table, an OBO file, or the records of `suggest`.

    A table's header may name `term`, `type` and `id`. Without a header, it has two columns, and the type is
    the one that repeats more, or the first.

    Args:
        path: The file.

    Examples:
        >>> with open("terms.csv", "w") as file:
        ...     for line in ("term,type", "gout,Disease"):
        ...         print(line, file=file)
        >>> [(term.text, term.label) for term in read_terms("terms.csv")]
        [('gout', 'Disease')]
    """
    found = find_file(path)
    suffixes = [suffix.lower() for suffix in found.suffixes]
    if ".obo" in suffixes:
        return [Term(name, None) for name in read_ontology(found)]
    is_csv, text = ".csv" in suffixes, read_text(found)
    if {".json", ".jsonl"} & set(suffixes) or re.search(r'(?m)\A\s*\[\s*["{]|^\s*\{\s*"', text):
        return _terms_of_records(text, str(found))
    rows = _rows(text, str(found), is_csv)
    used_columns = sorted({column for _, cells in rows for column, cell in enumerate(cells) if cell})
    is_table = is_csv or len(used_columns) > 1
    # In a plain list, only a blank line below it tells a title from a term.
    has_title = len(rows) > 1 and rows[1][0] > rows[0][0] + 1
    for position, (_, cells) in enumerate(rows[: _HEADER_ROWS if is_table else 1 + has_title]):
        names = [cell.lower() for cell in cells]
        term_column = next((i for i, name in enumerate(names) if name in _TERM_HEADERS), None)
        type_column = next((i for i, name in enumerate(names) if name in _TYPE_HEADERS), None)
        id_column = next((i for i, name in enumerate(names) if name in _ID_HEADERS), None)
        filled = [i for i, name in enumerate(names) if name]
        if term_column is None and type_column is not None and len(filled) == len(used_columns) == 2:
            is_a_type = any(
                other[type_column : type_column + 1] == [cells[type_column]]
                for _, other in rows[position + 1 :]
            )
            if id_column is not None and not is_a_type and "concept" not in names:
                raise DataError(f"{found} has types and ids, but no terms. Add a column 'term'.")
            term_column = None if is_a_type or position else sum(filled) - type_column
        # In a headerless table, "name" may well be a term. A header names every column it has, or has many.
        names_two = type_column is not None or id_column is not None
        if term_column is not None and (names_two or position == 0 or len(used_columns) != 2):
            return _terms(rows[position + 1 :], term_column, type_column, str(found), id_column)
    if len(used_columns) > 2:
        raise DataError(
            f"{found} has {len(used_columns)} columns. Add a header that names 'term' and 'type'."
        )
    if len(used_columns) == 2:
        types, terms = sorted(used_columns, key=lambda i: len({tuple(cells[i : i + 1]) for _, cells in rows}))
        return _terms(rows, terms, types, str(found))
    return _terms(rows, used_columns[0], None, str(found)) if rows else []


def _terms_of_records(text: str, name: str) -> list[Term]:
    """Records or strings, on a line each or in one list."""
    terms = []
    for number, line in enumerate([text] if text.lstrip().startswith("[") else text.split("\n"), start=1):
        try:
            value = json.loads(line) if line.strip() else []
            for item in value if isinstance(value, list) else [value]:
                record = {"text": item} if isinstance(item, str) else item
                term = Name.of(" ".join(record["text"].split()), str(record.get("id") or "").strip())
                terms.append(Term(term, (record.get("type") or "").strip() or None))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise DataError(
                f'{name}, line {number}: expected a record such as {{"text": "gout", "type": "Disease"}}. '
                "Fix or remove it."
            ) from None
    return terms


def _rows(text: str, name: str, is_csv: bool) -> list[_Row]:
    if text.lower().startswith("sep=") and text[5:6] == "\n":
        delimiter, text = text[4], text[5:]
    else:
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        votes = Counter({mark: sum(mark in line for line in lines) for mark in "\t;|,"})
        delimiter, count = votes.most_common(1)[0]
        # Terms such as "1,2-DMH" hold commas, so a few lines with one do not make a table.
        if count < len(lines) * (0.5 if is_csv else 0.9) or (len(lines) < 3 and not is_csv):
            delimiter = "\t"
    rows = []
    for number, line in enumerate(text.split("\n"), start=1):
        cells = [" ".join(cell.split()) for cell in _cells(line, delimiter, f"{name}, line {number}", is_csv)]
        if any(cell.strip(",;") for cell in cells):
            rows.append((number, cells))
    return rows


def _cells(line: str, delimiter: str, place: str, is_csv: bool) -> list[str]:
    try:
        return next(
            csv.reader(io.StringIO(line.strip(" ")), delimiter=delimiter, strict=True, skipinitialspace=True),
            [],
        )
    except csv.Error as error:
        if is_csv and line.count('"') % 2:
            raise DataError(
                f"{place}: a quotation mark is not closed ({error}). Keep each term on one line."
            ) from None
        return line.split(delimiter)  # The quotation marks belong to the term.


def _terms(
    rows: list[_Row], term_column: int, type_column: int | None, name: str, id_column: int | None = None
) -> list[Term]:
    terms = []
    for number, cells in rows:
        text, label, concept = (
            cells[i] if i is not None and i < len(cells) else ""
            for i in (term_column, type_column, id_column)
        )
        if not text or (type_column is not None and not label):
            raise DataError(
                f"{name}, line {number}: {abridge(cells)} lacks a term or its type. Fix or remove it."
            )
        terms.append(Term(Name.of(text, concept), label or None))
    return terms
