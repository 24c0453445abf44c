"""Tables for spreadsheets, in which users' text stays text."""

import csv
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import shown_mentions

TABLE_FORMATS = ("csv", "tsv", "xlsx")

_SPAN_COLUMNS = ("document", "text", "type", "confidence", "start", "end", "context", "concept", "checked")
_CONTEXT_CHARACTERS = 60
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_span_table(documents: Iterable[Document], path: Path, format: str) -> None:
    """A row for each span, followed by its document's metadata, such as the source table's other columns."""
    keys: dict[str, None] = {}

    def rows() -> Iterator[tuple[list[Any], dict[str, Any]]]:
        for document in documents:
            keys.update(dict.fromkeys(metadata := document.source_columns))
            yield from ((cells, metadata) for cells in _span_cells(document))

    spooled = Spool(rows())  # The header is known only after the last document.
    header = [*_SPAN_COLUMNS, *(f"source_{key}" if key.lower() in _SPAN_COLUMNS else key for key in keys)]
    write_table(header, ([*cells, *map(metadata.get, keys)] for cells, metadata in spooled), path, format)


def _span_cells(document: Document) -> Iterator[list[Any]]:
    spans = document.predicted_spans or []
    ranges = [document.character_range(span) for span in spans]
    confidences = dict(zip(ranges, document.predicted_confidences, strict=False))
    concepts = dict(zip(ranges, document.predicted_ids, strict=False))
    checked = dict(zip(ranges, document.predicted_checked, strict=False))
    for start, end, label, text in shown_mentions(document):
        context = document.text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS]
        confidence = round(confidences[start, end], 4) if (start, end) in confidences else None
        yield [
            document.id,
            text,
            label,
            confidence,
            start,
            end,
            " ".join(context.split()),
            concepts.get((start, end)),
            {True: "yes", False: "no", None: None}[checked.get((start, end))],
        ]


def write_table(header: Sequence[str], rows: Iterable[Sequence[Any]], path: Path, format: str) -> None:
    cells = (list(map(_cell, row)) for part in ([header], rows) for row in part)
    with atomic_path(path) as temporary:
        if format == "xlsx":
            _write_workbook(cells, temporary)
            return
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        # Excel reads a file as UTF-8 only if it has a byte-order mark.
        with opener(temporary, "wt", encoding="utf-8-sig", errors="replace", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if format == "tsv" else ",")
            writer.writerows(map(_without_formula, row) for row in cells)


def _cell(value: Any) -> str | float | None:
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, bool)):
        return value
    return json.dumps(value, ensure_ascii=False)


def _without_formula(cell: str | float | None) -> str | float | None:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _write_workbook(rows: Iterable[Sequence[Any]], path: Path) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                # A spreadsheet's numbers have 15 digits, which a long id may exceed.
                is_text = isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15)
                if (
                    sheet.write_string(number, column, str(cell))
                    if is_text
                    else sheet.write(number, column, cell)
                ):
                    raise DataError(
                        "A workbook holds 1,048,576 rows, and a cell 32,767 characters. "
                        f"Row {number + 1:,} does not fit. Write a .csv file."
                    )
