"""Tables for spreadsheets, in which users' text stays text."""

import csv
import gzip
import io
import itertools
import json
import traceback
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import private_scratch
from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.left_out import LEFT_OUT, LeftOut, left_out_in
from wiser_ext.documents.mentions import linked_mentions

TABLE_FORMATS = ("csv", "tsv", "xlsx")

_SPAN_COLUMNS = ("document", "text", "type", "confidence", "start", "end", "context", "concept", "checked")
_CONTEXT_CHARACTERS = 60
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_span_table(documents: Iterable[Document], path: Path, format: str) -> None:
    """A row for each span, followed by its document's metadata, such as the source table's other columns.

    A last row for each file that could not be read has its name, and the reason in a column of its own.
    """
    keys: dict[str, None] = {}
    left_out: list[LeftOut] = []

    def spans() -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for document in documents:
            left_out.extend(left_out_in(document))
            metadata = {key: value for key, value in document.source_columns.items() if key != LEFT_OUT}
            keys.update(dict.fromkeys(metadata))
            yield from ((cells, metadata) for cells in _span_cells(document))

    spooled = Spool(spans())  # The header is known only after the last document.
    if left_out:
        keys[LEFT_OUT] = None
    file_rows = [({"document": file}, {LEFT_OUT: reason}) for file, reason in left_out]
    rows = (
        [*map(cells.get, _SPAN_COLUMNS), *map(metadata.get, keys)]
        for cells, metadata in itertools.chain(spooled, file_rows)
    )
    write_table([*_SPAN_COLUMNS, *_metadata_header(keys)], rows, path, format)


def _metadata_header(keys: Collection[str]) -> Iterator[str]:
    """A key that a span's column has too is renamed, as `type` is to `source_type`."""
    for key in keys:
        name = key
        while name.lower() in _SPAN_COLUMNS or (name != key and name in keys):
            name = f"source_{name}"
        yield name


def _span_cells(document: Document) -> Iterator[dict[str, Any]]:
    """The cells of each span, by their names in `_SPAN_COLUMNS`."""
    spans = document.predicted_spans or []
    ranges = [document.character_range(span) for span in spans]
    confidences = dict(zip(ranges, document.predicted_confidences, strict=False))
    checked = dict(zip(ranges, document.predicted_checked, strict=False))
    for start, end, label, text, concept, *_ in linked_mentions(document):
        context = document.text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS]
        confidence = round(confidences[start, end], 4) if (start, end) in confidences else None
        yield {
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


def write_table(header: Sequence[str], rows: Iterable[Sequence[Any]], path: Path, format: str) -> None:
    cells = (list(map(_cell, row)) for part in ([header], rows) for row in part)
    with atomic_path(path) as temporary:
        if format == "xlsx":
            temporary.write_bytes(_packed_workbook(cells))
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


def _packed_workbook(rows: Iterable[Sequence[Any]]) -> memoryview:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    # It is packed in memory, since a zip file on a full disk prints a traceback when it is freed.
    packed = io.BytesIO()
    # xlsxwriter keeps the cells in files of its own, which must not lie in the system's temporary folder.
    with private_scratch() as scratch:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": scratch}
        try:
            with xlsxwriter.Workbook(packed, options) as book:
                _fill_sheet(book.add_worksheet(), rows)
        except FileCreateError as error:
            cause = error.args[0]
            traceback.clear_frames(cause.__traceback__)  # This frees the zip file while it can still close.
            raise OSError(cause.errno, cause.strerror, str(scratch.parent)) from None
    return packed.getbuffer()


def _fill_sheet(sheet: Any, rows: Iterable[Sequence[Any]]) -> None:
    sheet.freeze_panes(1, 0)
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            # A spreadsheet's numbers have 15 digits, which a long id may exceed.
            if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                failure = sheet.write_string(number, column, str(cell))
            else:
                failure = sheet.write(number, column, cell)
            if failure:
                raise DataError(
                    "A workbook holds 1,048,576 rows, and a cell 32,767 characters. "
                    f"Row {number + 1:,} does not fit. Write a .csv file."
                )
