"""Reads dictionaries: a term a line, or a table with a column of terms and perhaps one of types."""

import csv
import io
import itertools
import json
import logging
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError, abridge
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.text_files import TextFile, read_text
from wiser_ext.core.workbooks import sheets_of
from wiser_ext.documents.left_out import LEFT_OUT
from wiser_ext.documents.terms.concepts import Name
from wiser_ext.documents.terms.hashes import TakenTerm
from wiser_ext.documents.terms.ontologies import read_ontology

logger = logging.getLogger(__name__)

ACCEPTED_TERMS = "accepted_terms"  # The rule for terms from `wiser review`. It starts empty.
SOURCE, FOUND = "source", "found"  # The column and the cell that mark a term as taken from the text.
_OF_SUGGESTIONS = {"count", "score"}  # Fields that `wiser suggest` writes beside its terms.
_TERM_HEADERS = set(
    """term terms phrase phrases name names text word words entry pattern begriff begriffe bezeichnung wort
    terme termes nom mot término termino nombre termine termo nome termin nazwa naam terim термин название
    用語 术语 名称 용어 مصطلح""".split()
)
_TYPE_HEADERS = {"entity type"} | set(
    """type label tag category class entity_type typ art kategorie klasse catégorie étiquette tipo categoría
    categoria etiqueta kategoria categorie soort tür тип категория 種類 ラベル 类型 类别 유형 نوع""".split()
)
_ID_HEADERS = {"id", "ids", "identifier", "concept", "concept_id", "concept id", "kb_id", "cui", "mesh_id"}
# How far down a header is looked for. What stands above it is a title.
_HEADER_ROWS = 6
_DISTINCT = 0.8  # The share of a column's cells that differ, if they are terms.

# The line's number and its cells.
_Row = tuple[int, list[str]]


class Term(NamedTuple):
    text: str
    label: str | None


def read_terms(path: StrPath) -> list[Term]:
    """Reads a list of terms: one on each line, a table or a workbook, an OBO file, or JSON records.

    A table's header may name `term`, `type` and `id`. It may instead name a type above each column of terms.
    Without a header, it has two columns, and the type is the one that repeats more.

    Args:
        path: The file.

    Examples:
        >>> with open("terms.csv", "w") as file:
        ...     for line in ("term,type", "gout,Disease"):
        ...         print(line, file=file)
        >>> [(term.text, term.label) for term in read_terms("terms.csv")]
        [('gout', 'Disease')]
    """
    file = find_file(path)
    terms = _terms_of_file(file)
    return list(map(as_taken, terms)) if file.stem == ACCEPTED_TERMS else terms


def read_rows(path: StrPath) -> list[_Row]:
    """Each filled row of a table or of a workbook's first sheet, with its number."""
    file = find_file(path)
    if file.suffix.lower() not in WORKBOOK_SUFFIXES:
        return _rows(read_text(file), str(file), is_csv=True)
    return next(iter(_rows_by_sheet(file).values()), [])


class _TakenName(TakenTerm, Name):
    """A term from the text to which the user has added its concept's id."""


def as_taken(term: Term) -> Term:
    """Marks a term as taken from the user's text, so that no shared model lists it."""
    if isinstance(term.text, Name):
        return term._replace(text=_TakenName.of(term.text, term.text.id))
    return term._replace(text=TakenTerm(term.text))


def _is_taken(fields: Mapping[str, object]) -> bool:
    return fields.get(SOURCE) == FOUND or fields.keys() >= _OF_SUGGESTIONS


def _terms_of_file(found: Path) -> list[Term]:
    suffixes = [suffix.lower() for suffix in found.suffixes]
    if ".obo" in suffixes:
        return [Term(name, None) for name in read_ontology(found)]
    if set(suffixes[-1:]) & set(WORKBOOK_SUFFIXES):
        return _terms_of_workbook(found)
    is_csv, text = ".csv" in suffixes, read_text(found)
    if {".json", ".jsonl"} & set(suffixes) or re.search(r'(?m)\A\s*\[\s*["{]|^\s*\{\s*"', text):
        return _terms_of_records(text, str(found))
    return _terms_of_table(_rows(text, str(found), is_csv), str(found), is_csv)


def _rows_by_sheet(path: Path) -> dict[str, list[_Row]]:
    rows = {}
    for sheet in sheets_of(TextFile(path).read_bytes(), str(path)):
        sheet.check_calculated(str(path))
        rows[sheet.name] = [
            (number, [" ".join(cell.split()) for cell in cells]) for number, cells in sheet.rows
        ]
    return rows


def _terms_of_workbook(path: Path) -> list[Term]:
    """Sheets that give no types are named after theirs. Beside a sheet that does, they are notes."""
    by_sheet = {
        name: _terms_of_table(rows, f"{path}, sheet '{name}'", True)
        for name, rows in _rows_by_sheet(path).items()
    }
    typed = [name for name, terms in by_sheet.items() if any(term.label for term in terms)]
    if not typed and len(by_sheet) > 1:
        return [Term(term.text, name) for name, terms in by_sheet.items() for term in terms]
    if typed and (others := [name for name in by_sheet if name not in typed]):
        logger.warning("%s: the sheets %s give no types, and are not read.", path, abridge(others))
    return [term for name in typed or by_sheet for term in by_sheet[name]]


def _terms_of_table(rows: list[_Row], found: str, is_csv: bool) -> list[Term]:
    if rows and rows[0][1][-1] == LEFT_OUT:  # A table of spans ends with the files that could not be read.
        rows = [rows[0], *(row for row in rows[1:] if not row[1][-1])]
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
            body = rows[position + 1 :]
            listed = _terms(body, term_column, type_column, found, id_column)
            if SOURCE not in names and not _OF_SUGGESTIONS.issubset(names):
                return listed
            return [
                as_taken(term) if _is_taken(dict(itertools.zip_longest(names, row))) else term
                for term, (_, row) in zip(listed, body, strict=True)
            ]
    if (by_column := _terms_by_column(rows, used_columns, found)) is not None:
        return by_column
    if len(used_columns) > 2:
        raise DataError(
            f"{found} has {len(used_columns)} columns. Add a header that names 'term' and 'type'."
        )
    if len(used_columns) == 2:
        types, terms = sorted(used_columns, key=lambda i: len({tuple(cells[i : i + 1]) for _, cells in rows}))
        return _terms(rows, terms, types, found)
    return _terms(rows, used_columns[0], None, found) if rows else []


def _terms_by_column(rows: list[_Row], used: list[int], name: str) -> list[Term] | None:
    """If the first full row names a type for each column. No column then repeats, as one of types would."""
    table = [[cells[i] if i < len(cells) else "" for i in used] for _, cells in rows]
    first = next((i for i, row in enumerate(table[:_HEADER_ROWS]) if all(row)), len(table))
    if len(used) < 2 or len(table) < first + 2 or any(sum(map(bool, row)) > 1 for row in table[:first]):
        return None
    header, *body = table[first:]
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    if any(
        title in own or len(set(own)) < _DISTINCT * len(own)
        for title, own in zip(header, columns, strict=True)
    ):
        return None
    if any(not any(map(str.isalpha, cell)) for cell in header):
        return None
    stands_out = [
        (title[0].isupper() and 2 * sum(cell[0].islower() for cell in own) > len(own))
        or (title.isupper() and not any(map(str.isupper, own)))
        for title, own in zip(header, columns, strict=True)
    ]
    is_ragged = (
        all(columns)
        and any(not all(row) for row in body)
        and all(all(row) for row in body[: min(map(len, columns))])
    )
    if all(stands_out) or (
        is_ragged and len(set(map(len, columns))) > 1 and all(title[0].isupper() for title in header)
    ):
        return [Term(cell, title) for title, own in zip(header, columns, strict=True) for cell in own]
    if len(used) == 2 and len(body) > 2 and all(title[0].isupper() for title in header):
        raise DataError(
            f"In {name}, {abridge(header)} may be a term with its type, or a header. "
            "Start it with the header "
            "'term' and 'type', and list a term with its type on each line."
        )
    return None


def _terms_of_records(text: str, name: str) -> list[Term]:
    """Records or strings, on a line each or in one list."""
    terms = []
    for number, line in enumerate([text] if text.lstrip().startswith("[") else text.split("\n"), start=1):
        try:
            value = json.loads(line) if line.strip() else []
            for item in value if isinstance(value, list) else [value]:
                record = {"text": item} if isinstance(item, str) else item
                record = {key.lower(): value for key, value in record.items()}
                text_key = next(
                    key for key in ("text", "term", "pattern", "name") if key in record or key == "name"
                )
                term = Name.of(
                    " ".join(_plain_pattern(record[text_key]).split()), str(record.get("id") or "").strip()
                )
                label = next((record[key] for key in ("type", "label", "category") if record.get(key)), "")
                typed = Term(term, label.strip() or None)
                terms.append(as_taken(typed) if _is_taken(record) else typed)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise DataError(
                f'{name}, line {number}: expected a record such as {{"text": "gout", "type": "Disease"}}. '
                "Fix or remove it. A pattern with operators or attributes needs a PatternRule."
            ) from None
    return terms


def _plain_pattern(pattern: Any) -> str:
    """A pattern of spaCy's EntityRuler is a string, or a list of tokens."""
    if isinstance(pattern, str):
        return pattern
    words = [(key.upper(), value) for token in pattern for key, value in token.items()]
    if len(words) != len(pattern) or any(key not in ("LOWER", "ORTH", "TEXT") for key, _ in words):
        raise ValueError
    return " ".join(value for _, value in words)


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
