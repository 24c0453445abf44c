"""Tables for spreadsheets, in which users' text stays text."""

import contextlib
import csv
import datetime
import gzip
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.left_out import LEFT_OUT, LeftOut, left_out_in
from wiser_ext.documents.mentions import Mention, linked_mentions, related_mentions
from wiser_ext.documents.writers.workbooks import Link, Money, Sheet, packed_workbook
from wiser_ext.sequences.relations import Attributes

TABLE_FORMATS = ("csv", "tsv", "xlsx")

_SPAN_COLUMNS = ("document", "text", "type", "confidence", "start", "end", "context", "concept", "checked")
_RELATION_COLUMNS = (
    *("document", "head", "head_type", "relation", "tail", "tail_type", "confidence"),
    *("head_attributes", "tail_attributes", "head_start", "head_end", "tail_start", "tail_end", "context"),
)
_CONTEXT_CHARACTERS = 60
_LONGEST_CONTEXT = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class _SpanRow(NamedTuple):
    cells: dict[str, Any]  # By the names of their columns.
    attributes: Attributes
    relations: list[dict[str, Any]]  # The cells of each relation that leads from it.


def write_span_table(documents: Iterable[Document], path: Path, format: str) -> None:
    write_sheets(_sheets_of(documents), path, format)


def span_sheet(documents: Iterable[Document]) -> Sheet:
    """A row for each span, followed by its document's metadata, such as the source table's other columns.

    Each attribute has a column after the type, and a span's relations are listed in one cell. A last row for
    each file that could not be read has its name, and the reason in a column of its own.
    """
    return _sheets_of(documents)[0]


def _sheets_of(documents: Iterable[Document]) -> list[Sheet]:
    """The spans, and the relations if the gold or the model knows any."""
    columns = dict.fromkeys(_SPAN_COLUMNS)
    attributes: dict[str, None] = {}
    keys: dict[str, None] = {}
    left_out: list[LeftOut] = []

    def spans() -> Iterator[tuple[_SpanRow, dict[str, Any]]]:
        for document in documents:
            left_out.extend(left_out_in(document))
            metadata = {key: value for key, value in document.source_columns.items() if key != LEFT_OUT}
            keys.update(dict.fromkeys(metadata))
            if document.shown_relations is not None:
                columns["relations"] = None
            for row in _span_rows(document):
                columns.update(dict.fromkeys(row.cells))
                attributes.update(dict.fromkeys(row.attributes))
                yield row, metadata

    spooled = Spool(spans())  # The header is known only after the last document.
    if left_out:
        keys[LEFT_OUT] = None
    file_rows = [(_SpanRow({"document": file}, {}, []), {LEFT_OUT: reason}) for file, reason in left_out]
    names = list(columns)
    before = names[: names.index("type") + 1]
    after = names[len(before) :]
    header = [*before, *names_apart(attributes, columns, "attribute_"), *after]
    rows = (
        [
            *map(row.cells.get, before),
            *map(row.attributes.get, attributes),
            *map(row.cells.get, after),
            *map(metadata.get, keys),
        ]
        for row, metadata in itertools.chain(spooled, file_rows)
    )
    header += names_apart(keys, header)
    if "relations" not in columns:
        return [Sheet("Sheet1", header, rows)]
    relation_rows = (list(map(cells.get, _RELATION_COLUMNS)) for row, _ in spooled for cells in row.relations)
    return [Sheet("Spans", header, rows), Sheet("Relations", _RELATION_COLUMNS, relation_rows)]


def names_apart(keys: Collection[str], our_columns: Iterable[str], prefix: str = "source_") -> Iterator[str]:
    """Renames the input's columns that have the name of one of ours, as `type` to `source_type`."""
    taken = set(map(str.lower, our_columns))
    for key in keys:
        name = key
        while name.lower() in taken or (name != key and name in keys):
            name = prefix + name
        yield name


def _span_rows(document: Document) -> Iterator[_SpanRow]:
    extents = list(map(document.extent_of, document.predicted_spans or []))
    confidences = dict(zip(extents, document.predicted_confidences, strict=False))
    checked = dict(zip(extents, document.predicted_checked, strict=False))
    values = dict(zip(extents, document.predicted_values, strict=False))
    mentions = linked_mentions(document)
    relations: dict[str, list[dict[str, Any]]] = {}
    relation_confidences = {
        (extents[head], extents[tail], label): round(confidence, 4)
        for head, tail, label, confidence in document.predicted_relations or []
    }
    for head, tail, label in related_mentions(mentions):
        confidence = relation_confidences.get((head.extent, tail.extent, label))
        cells = _relation_cells(document, head, tail) | {"relation": label, "confidence": confidence}
        relations.setdefault(head.name, []).append(cells)
    for mention in mentions:
        extent = mention.extent
        cells = {
            "document": document.id,
            "text": mention.text,
            "type": mention.label,
            "confidence": round(confidences[extent], 4) if extent in confidences else None,
            "start": mention.start,
            "end": mention.end,
            "context": _context(document, mention.start, mention.end),
            "concept": mention.concept or None,
            "checked": ("yes" if checked[extent] else "no") if extent in checked else None,
        }
        if values:
            cells["value"], cells["unit"] = value_cells(values.get(extent))
        if mention.name in relations:
            cells["relations"] = "; ".join(map(_in_words, relations[mention.name]))
        yield _SpanRow(cells, dict(mention.attributes), relations.get(mention.name, []))


def _relation_cells(document: Document, head: Mention, tail: Mention) -> dict[str, Any]:
    context = _context(document, min(head.start, tail.start), max(head.end, tail.end))
    if len(context) > _LONGEST_CONTEXT:
        context = f"{context[: _LONGEST_CONTEXT // 2]} … {context[-_LONGEST_CONTEXT // 2 :]}"
    cells: dict[str, Any] = {"document": document.id, "context": context}
    for side, mention in (("head", head), ("tail", tail)):
        cells |= {
            side: mention.text,
            f"{side}_type": mention.label,
            f"{side}_attributes": "; ".join(map("=".join, mention.attributes)) or None,
            f"{side}_start": mention.start,
            f"{side}_end": mention.end,
        }
    return cells


def _in_words(relation: dict[str, Any]) -> str:
    """Such as "dose_of → aspirin (21-28, 0.93)", with the tail's offsets and the confidence."""
    confidence = "" if relation["confidence"] is None else f", {relation['confidence']:.2f}"
    place = f"{relation['tail_start']}-{relation['tail_end']}"
    return f"{relation['relation']} → {relation['tail']} ({place}{confidence})"


def _context(document: Document, start: int, end: int) -> str:
    return " ".join(document.text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS].split())


def value_cells(value: Any) -> tuple[Any, str | None]:
    """Returns a predicted value as a real date or number, and its currency or unit."""
    match value:
        case {"amount": int() | float() as amount, "currency": currency}:
            return Money(amount), currency or value.get("symbol")
        case {"amount": amount, "unit": unit}:
            return amount, unit
        case str():
            with contextlib.suppress(ValueError):  # A user's own file may hold any value.
                return datetime.date.fromisoformat(value), None
    return value, None


def write_table(header: Sequence[str], rows: Iterable[Sequence[Any]], path: Path, format: str) -> None:
    write_sheets([Sheet("Sheet1", header, rows)], path, format)


def write_sheets(sheets: Sequence[Sheet], path: Path, format: str) -> None:
    """Only a workbook has room for more than the first sheet."""
    sheets = [sheet._replace(rows=(list(map(_cell, row)) for row in sheet.rows)) for sheet in sheets]
    with atomic_path(path) as temporary:
        if format == "xlsx":
            temporary.write_bytes(packed_workbook(sheets))
            return
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        # Excel reads a file as UTF-8 only if it has a byte-order mark.
        with opener(temporary, "wt", encoding="utf-8-sig", errors="replace", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if format == "tsv" else ",")
            rows = itertools.chain([sheets[0].header], sheets[0].rows)
            writer.writerows(map(without_formula, row) for row in rows)


def _cell(value: Any) -> Any:
    is_plain = isinstance(value, str | int | float | datetime.date | Link) and not isinstance(value, bool)
    return value if is_plain or value is None else json.dumps(value, ensure_ascii=False)


def without_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
