"""Copies of CSV files and workbooks. They are written anew from the cells, and so hold nothing else."""

import codecs
import contextlib
import csv
import datetime
import functools
import io
import itertools
import json
import re
import tempfile
import weakref
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, BinaryIO, NamedTuple

from wiser_ext.core.office_files import ZIP_MARK
from wiser_ext.documents.copies.base import Choices, Edit, Passage, has_byte_order_mark, line_end_of
from wiser_ext.documents.copies.fields import Field, FieldCopier, Kind, is_sentence
from wiser_ext.documents.copies.labels import cleaned, distinct, hidden_in, keys_of
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.table import DELIMITERS, HEADER_ROWS, delimited_rows
from wiser_ext.documents.writers.tables import without_formula
from wiser_ext.documents.writers.workbooks import FIRST_DATE, MOST_CHARACTERS, filled_workbook

_Row = tuple[int, list[str]]  # Its number and its cells.

# "1.234" stays text, since it means a thousand in some countries.
_NUMBER = re.compile(
    r"(?!-?[1-9]\d{0,2}\.\d{3}\Z)-?(0|[1-9]\d{0,10})(\.\d{1,4})?|-?\d{1,3}(,\d{3}){1,3}\.\d\d", re.ASCII
)
_SIGNED_NUMBER = re.compile(r"[-+][\d.,% ]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NOT_IN_A_SHEET_NAME = str.maketrans("[]:*?/\\", "()     ")
_LONGEST_SHEET_NAME = 31
_WIDEST_COLUMN = 80
_PARTS_OF_A_WORKBOOK = {
    "comments": re.compile(r"comments\d*\.xml|threadedComments/|comments/"),
    "pictures": re.compile(r"/media/|^Pictures/"),
    "charts": re.compile(r"/charts/"),
    "embedded objects": re.compile(r"/embeddings/"),
    "pivot tables": re.compile(r"/pivotTables/"),
    "macros": re.compile(r"vbaProject"),
}


class _Table(NamedTuple):
    """A CSV file or a sheet."""

    name: Field
    header_number: int | None


class _TableCopier(FieldCopier):
    """The rows wait on disk, since a header or a sheet's name may hold what only the last row hides."""

    def __init__(self, source: Source, choices: Choices) -> None:
        super().__init__(source, choices)
        self._tables: list[_Table] = []
        self._keys_of_labels: set[str] = set()
        self._new_texts: dict[str, str] = {}

    @functools.cached_property
    def _waiting_rows(self) -> IO[str]:
        file = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, file.close)
        return file

    def _passages_of(self, name: str, rows: Iterator[_Row]) -> Iterator[Passage]:
        top = list(itertools.islice(rows, HEADER_ROWS))
        header_number, header = self._header_in(top) or (None, [])
        table = _Table(self.label(name), header_number)
        self._tables.append(table)
        self._keys_of_labels |= keys_of([name, *header])
        position = len(self._tables) - 1
        dropped = {column for column, heading in enumerate(header) if self.is_dropped(heading)}
        text_column = self._text_column_in(
            header, [cells for number, cells in top if number > (header_number or 0)]
        )
        yield self.passage([table.name], None, 0)
        count = 0
        for number, cells in itertools.chain(top, rows):
            is_below_header = header_number is None or number > header_number
            count += is_below_header
            labels = self.labels(cells) if number == header_number else []
            row: list[Field | str] = []
            for column, cell in enumerate(cells):
                heading = header[column].strip() if is_below_header and column < len(header) else ""
                name = heading or f"column {column + 1}"
                if column in dropped or (not heading and self.is_dropped(name)):
                    continue
                may_count_rows = bool(heading) or column == 0
                if labels:
                    row.append(labels[column])
                elif not cell or (may_count_rows and self.is_row_number(cell, heading, count)):
                    row.append(cell)
                else:
                    is_text = is_below_header and column == text_column
                    row.append(self.value(cell, name, is_text or self.is_kept(name)))
            yield self.passage([cell for cell in row if isinstance(cell, Field)], (position, row), number)

    def _text_column_in(self, header: list[str], first_rows: list[list[str]]) -> int | None:
        """If no heading says where the text is, it is the column in which most cells are sentences."""
        if any(heading.strip().casefold() in self.text_names for heading in header):
            return None
        counts = Counter(
            column for cells in first_rows for column, cell in enumerate(cells) if is_sentence(cell)
        )
        return next((column for column, count in counts.most_common(1) if 2 * count > len(first_rows)), None)

    def _header_in(self, top: list[_Row]) -> _Row | None:
        """A table may have a title above its header, or no header, and then its first row is data."""
        for row in top:
            if any(cell.strip().casefold() in self.text_names or self.is_kept(cell) for cell in row[1]):
                return row
        widest = max(top, key=lambda row: sum(map(bool, row[1])), default=None)
        if widest is None or any(map(is_sentence, widest[1])):
            return None
        headings = [cell for cell in widest[1] if any(map(str.isalpha, cell))]
        has_plain_heading = any(self.label(cell).kind is Kind.PLAIN for cell in headings)
        has_sentences = any(is_sentence(cell) for _, cells in top for cell in cells)
        return widest if has_plain_heading or (headings and has_sentences) else None

    def put(self, passage: Passage, edits: Sequence[Sequence[Edit]], file: BinaryIO) -> None:
        layout = self.fill(passage, edits)
        if self._keys_of_labels:
            for hidden in hidden_in(self.hidden_parts(passage, edits), self._keys_of_labels):
                self._new_texts.setdefault(hidden.key, hidden.new_text)
        if layout is not None:
            position, row = layout
            cells = [cell.shown if isinstance(cell, Field) else cell for cell in row]
            self._waiting_rows.write(json.dumps([position, passage.line, cells]) + "\n")

    def _finished_rows(self) -> Iterator[tuple[int, int, list[str]]]:
        """Yields each row after its table's position and its own number."""
        self._waiting_rows.seek(0)
        for position, number, cells in map(json.loads, self._waiting_rows):
            if number == self._tables[position].header_number:
                cells = [cleaned(cell, self._new_texts) for cell in cells]
            yield position, number, cells
        self._waiting_rows.close()


class CsvCopier(_TableCopier):
    @functools.cached_property
    def _delimiter(self) -> str:
        """The one that gives a header with the text's column, or else the most rows of one width."""
        usual = "\t" if self.source.suffix == ".tsv" else ","

        def fit(delimiter: str) -> tuple[int, int, int, bool]:
            top = [cells for _, cells in itertools.islice(delimited_rows(self.source, delimiter, False), 20)]
            headers = [
                cells for cells in top if {cell.strip().casefold() for cell in cells} & {*self.text_names}
            ]
            widths = [len(cells) for cells in top if len(cells) > 1]
            most_alike = max(map(widths.count, widths), default=0)
            if headers:
                return len(headers[0]), 0, 0, delimiter == usual
            starts_as_table = bool(top) and len(top[0]) > 1
            return 0, starts_as_table, most_alike, delimiter == usual

        return max(DELIMITERS, key=fit)

    def passages(self) -> Iterator[Passage]:
        rows = delimited_rows(self.source, self._delimiter, strict=True)
        return self._passages_of("", itertools.islice(rows, 1, None) if self._separator_line else rows)

    @property
    def _separator_line(self) -> str:
        """Excel takes a first line such as "sep=;" as a setting."""
        line = f"sep={self._delimiter}"
        return line if self.source.head[:1] == [line] else ""

    def finish(self, file: BinaryIO) -> None:
        # The copy is in UTF-8, which Excel reads as such only with the mark.
        is_other_encoding = re.search("[\ufffd\0].", self.source.first_bytes.decode(errors="replace"))
        if is_other_encoding or has_byte_order_mark(self.source):
            file.write(codecs.BOM_UTF8)
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        if self._separator_line:
            text.write(self._separator_line + line_end_of(self.source))
        writer = csv.writer(text, delimiter=self._delimiter, lineterminator=line_end_of(self.source))
        for _, _, cells in self._finished_rows():
            writer.writerow(
                cell if _SIGNED_NUMBER.fullmatch(cell) else without_formula(cell) for cell in cells
            )
        text.detach()


class WorkbookCopier(_TableCopier):
    """Keeps each visible sheet, with the value that each cell shows."""

    def __init__(self, source: Source, choices: Choices) -> None:
        super().__init__(source, choices)
        self.held_bytes = len(source.content)
        if source.suffix != ".xlsx":
            self.suffix = ".xlsx"
            self.note = "A workbook of another kind comes out as .xlsx."

    def count_lines(self) -> int:
        return max((sheet.rows[-1][0] for sheet in self.source.sheets if sheet.rows), default=1)

    def passages(self) -> Iterator[Passage]:
        for sheet in self.source.sheets:
            if sheet.uncalculated:
                self.left_out["formulas that have not been calculated"] += len(sheet.uncalculated)
            yield from self._passages_of(sheet.name, iter(sheet.rows))
        self.left_out["formatting, formulas, links, text boxes, properties and hidden sheets"] = 0
        if self.source.content.startswith(ZIP_MARK):
            parts = zipfile.ZipFile(io.BytesIO(self.source.content)).namelist()
            for kind, pattern in _PARTS_OF_A_WORKBOOK.items():
                if any(map(pattern.search, parts)):
                    self.left_out[kind] = 0

    def finish(self, file: BinaryIO) -> None:
        file.write(filled_workbook(self._fill))

    def _fill(self, book: Any) -> None:
        book.set_properties({"created": datetime.datetime(1980, 1, 1)})
        format_of = functools.cache(lambda code: book.add_format({"num_format": code}))
        sheets = [book.add_worksheet(name) for name in self._sheet_names()]
        for position, rows in itertools.groupby(self._finished_rows(), key=lambda row: row[0]):
            self._write_sheet(sheets[position], rows, format_of)

    def _sheet_names(self) -> Iterable[str]:
        names: dict[str, str] = {}  # Excel tells no two apart by their case.
        for table in self._tables:
            stem = cleaned(table.name.shown, self._new_texts).translate(_NOT_IN_A_SHEET_NAME)
            name = stem[:_LONGEST_SHEET_NAME].strip("'")
            if name.casefold() in names:
                name = distinct(
                    name[: _LONGEST_SHEET_NAME - len(" (100)")], lambda other: other.casefold() in names
                )
            names[name.casefold()] = name
        return names.values()

    def _write_sheet(
        self, sheet: Any, rows: Iterable[tuple[int, int, list[str]]], format_of: Callable[[str], Any]
    ) -> None:
        widths: dict[int, int] = {}
        for _, number, cells in rows:
            for column, cell in enumerate(cells):
                widths[column] = max(widths.get(column, 0), len(cell))
                if len(cell) > MOST_CHARACTERS:
                    self.left_out[f"the ends of cells that grew to over {MOST_CHARACTERS:,} characters"] += 1
                if cell:
                    _write_cell(sheet, number - 1, column, cell, format_of)
        for column, width in widths.items():
            sheet.set_column(column, column, min(width + 2, _WIDEST_COLUMN))


def _write_cell(sheet: Any, row: int, column: int, cell: str, format_of: Callable[[str], Any]) -> None:
    if _NUMBER.fullmatch(cell):
        decimals = "0" * len(cell.partition(".")[2])
        code = f"{'#,##0' if ',' in cell else '0'}.{decimals}".rstrip(".")
        sheet.write_number(row, column, float(cell.replace(",", "")), format_of(code))
        return
    if _DATE.fullmatch(cell) and cell >= FIRST_DATE.isoformat():
        with contextlib.suppress(ValueError):
            sheet.write_datetime(row, column, datetime.date.fromisoformat(cell), format_of("yyyy-mm-dd"))
            return
    sheet.write_string(row, column, cell)
