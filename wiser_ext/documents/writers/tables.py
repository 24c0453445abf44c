"""Tables for spreadsheets, in which users' text stays text."""

import contextlib
import csv
import datetime
import gzip
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import Document, Extent
from wiser_ext.documents.left_out import LEFT_OUT, LeftOut, left_out_in
from wiser_ext.documents.mentions import linked_mentions
from wiser_ext.documents.writers.workbooks import Link, Money, Sheet, packed_workbook

TABLE_FORMATS = ("csv", "tsv", "xlsx")

_SPAN_COLUMNS = ("document", "text", "type", "confidence", "start", "end", "context", "concept", "checked")
_CONTEXT_CHARACTERS = 60
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_span_table(documents: Iterable[Document], path: Path, format: str) -> None:
    write_sheets([span_sheet(documents)], path, format)


def span_sheet(documents: Iterable[Document]) -> Sheet:
    """A row for each span, followed by its document's metadata, such as the source table's other columns.

    A last row for each file that could not be read has its name, and the reason in a column of its own.
    """
    columns = dict.fromkeys(_SPAN_COLUMNS)
    keys: dict[str, None] = {}
    left_out: list[LeftOut] = []

    def spans() -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for document in documents:
            left_out.extend(left_out_in(document))
            metadata = {key: value for key, value in document.source_columns.items() if key != LEFT_OUT}
            keys.update(dict.fromkeys(metadata))
            for cells in _span_cells(document):
                columns.update(dict.fromkeys(cells))
                yield cells, metadata

    spooled = Spool(spans())  # The header is known only after the last document.
    if left_out:
        keys[LEFT_OUT] = None
    file_rows = [({"document": file}, {LEFT_OUT: reason}) for file, reason in left_out]
    rows = (
        [*map(cells.get, columns), *map(metadata.get, keys)]
        for cells, metadata in itertools.chain(spooled, file_rows)
    )
    return Sheet("Sheet1", [*columns, *names_apart(keys, columns)], rows)


def names_apart(keys: Collection[str], our_columns: Iterable[str]) -> Iterator[str]:
    """Renames the input's columns that have the name of one of ours, as `type` to `source_type`."""
    taken = set(map(str.lower, our_columns))
    for key in keys:
        name = key
        while name.lower() in taken or (name != key and name in keys):
            name = f"source_{name}"
        yield name


def _span_cells(document: Document) -> Iterator[dict[str, Any]]:
    """The cells of each span, by the names of their columns."""
    spans = document.predicted_spans or []
    ranges = [document.character_range(span) for span in spans]
    confidences = dict(zip(ranges, document.predicted_confidences, strict=False))
    checked = dict(zip(ranges, document.predicted_checked, strict=False))
    values = dict(zip(map(document.extent_of, spans), document.predicted_values, strict=False))
    for start, end, label, text, concept, *_ in linked_mentions(document):
        context = document.text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS]
        confidence = round(confidences[start, end], 4) if (start, end) in confidences else None
        cells: dict[str, Any] = {
            "document": document.id,
            "text": text,
            "type": label,
            "confidence": confidence,
            "start": start,
            "end": end,
            "context": " ".join(context.split()),
            "concept": concept or None,
            "checked": ("yes" if checked[start, end] else "no") if (start, end) in checked else None,
        }
        if values:
            cells["value"], cells["unit"] = value_cells(values.get(Extent(start, end, label)))
        yield cells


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
            writer.writerows(map(_without_formula, row) for row in rows)


def _cell(value: Any) -> Any:
    is_plain = isinstance(value, str | int | float | datetime.date | Link) and not isinstance(value, bool)
    return value if is_plain or value is None else json.dumps(value, ensure_ascii=False)


def _without_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
