import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, abridge, suggest
from wiser_ext.core.json_stream import whole
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES, sheets_of
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.containers import is_parquet, records_of
from wiser_ext.documents.readers.source import Source

_DELIMITERS = "\t;,|"
_TEXT_HEADERS = ("text", "sentence", "abstract", "body", "content", "review")
# How far down a header is looked for. What stands above it is a title.
_HEADER_ROWS = 8
_LINES_FOR_HEADER = 1000

_Row = tuple[int, list[str]]


@DatasetReader.register("table")
class TableReader(DraftReader):
    """Unlabelled text in a column of a CSV, Excel or Parquet file. Other columns are kept as metadata."""

    def __init__(self, text_column: str | None = None, id_column: str = "id", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_column = text_column
        self.id_column = id_column

    def recognises(self, source: Source) -> bool:
        """Without a table's suffix it takes a header of names, and rows of as many cells."""
        if source.suffix in (".csv", ".tsv", *WORKBOOK_SUFFIXES):
            return True
        for delimiter in _DELIMITERS if len(source.head) > 1 else "":
            header = [cell.strip('"').casefold() for cell in source.head[0].split(delimiter)]
            names = [name.strip(' "') for name in header]
            if len(names) < 2 or not set(names) & set(self._wanted):
                continue
            if self.text_column is not None or delimiter == "\t" or self.id_column.casefold() in names:
                return True
            if not all(re.fullmatch(r"[\w-]*", name) for name in names):
                continue
            widths = {
                len(cells) for _, cells in itertools.islice(_rows(source, delimiter, False), _HEADER_ROWS)
            }
            if widths == {len(names)} and header != names:
                raise DataError(
                    f"{source.name} may be a table or prose. Pass --format table, or --format text."
                )
            if header == names:
                return True
        return False

    @property
    def _wanted(self) -> tuple[str, ...]:
        return _TEXT_HEADERS if self.text_column is None else (self.text_column.strip().casefold(),)

    def draft(self, source: Source) -> Iterator[Draft]:
        rows = records_of(source) if is_parquet(source) else named_rows(source, *self._wanted)
        for number, (line, cells) in enumerate(rows, start=1):
            names = {name.casefold(): name for name in reversed(cells)}
            column = next((names[name] for name in self._wanted if name in names), None)
            if column is None:
                raise _no_column(source, self._wanted[0], list(cells))
            text, document_id = (
                cells.pop(column) or "",
                cells.pop(names.get(self.id_column.casefold(), ""), None),
            )
            if not isinstance(text, str):
                raise source.error(line, f"'{column}' holds {abridge(text)}. Name a column of texts.")
            yield Draft.of_text(
                str(number if document_id in (None, "") else whole(document_id)).strip(),
                text,  # As it is, so that offsets index the cell.
                line,
                metadata={"columns": {k: v.strip() if isinstance(v, str) else v for k, v in cells.items()}}
                if cells
                else {},
            )


def named_rows(source: Source, *wanted: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header that has one of these names, each with its line."""
    if source.suffix in WORKBOOK_SUFFIXES:
        yield from _named_sheet_rows(source, wanted)
        return
    if not source.head:
        return
    delimiter, header_line, header, column = _header(source, wanted)
    for line, cells in _rows(source, delimiter, strict=True):
        if line <= header_line:
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise source.error(
                line, f"this row has more cells than the header. Quote text that holds {delimiter!r}."
            )
        if len(cells) <= column:
            raise source.error(
                line, f"{abridge(cells)} ends before the column '{header[column]}'. Fix or remove it."
            )
        pairs = itertools.zip_longest(header, cells[: len(header)], fillvalue="")
        yield line, {name: cell for name, cell in pairs if name} | {header[column]: cells[column]}


def _named_sheet_rows(source: Source, wanted: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    sheets, found = list(sheets_of(source.content, source.name)), False
    for sheet, rows in sheets:
        tops = ([cell.strip() for cell in cells] for _, cells in rows[:_HEADER_ROWS])
        first, header = next(
            ((i, top) for i, top in enumerate(tops) if {*map(str.casefold, top)} & {*wanted}), (0, [])
        )
        if not header:
            source.notes[f"sheet, '{sheet}', has no column named {abridge(wanted[0])}, and is not read."] += 1
            continue
        found = True
        for number, cells in rows[first + 1 :]:
            named = {name: cell for name, cell in zip(header, cells, strict=True) if name}
            yield number, named | ({"sheet": sheet} if len(sheets) > 1 and "sheet" not in named else {})
    if sheets and not found:
        raise _no_column(source, wanted[0], sheets[0][1][0][1])


def _header(source: Source, wanted: tuple[str, ...]) -> tuple[str, int, list[str], int]:
    """The delimiter, the header's line, its cells, and which of them is wanted."""
    tops = [
        (delimiter, line, [cell.strip() for cell in cells])
        for delimiter in _DELIMITERS
        for line, cells in itertools.islice(_rows(source, delimiter, strict=False), _HEADER_ROWS)
    ]
    tops.sort(key=lambda top: (top[1], -len(top[2])))
    for delimiter, line, cells in tops:
        names = [cell.casefold() for cell in cells]
        if found := [name for name in wanted if name in names]:
            return delimiter, line, cells, names.index(found[0])
    raise _no_column(source, wanted[0], tops[0][2] if tops else [])


def _no_column(source: Source, wanted: str, names: list[str]) -> DataError:
    return DataError(
        f"{source.name} has no column named {abridge(wanted)}. Name the one with the text, as in "
        f"--format table:text_column=NAME or the reader's 'text_column'. {suggest(wanted, names)}"
    )


def _rows(source: Source, delimiter: str, strict: bool) -> Iterator[_Row]:
    """Each row that is not blank, with its first line. Many TSV files use quotation marks as plain text."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))

    def lines() -> Iterator[str]:
        return (
            f"{line}\n" for _, line in itertools.islice(source.lines(), None if strict else _LINES_FOR_HEADER)
        )

    is_quoted = delimiter != "\t" or all(
        _is_quoted(cell)
        for line in lines()
        if '"' in line
        for cell in line.split("\t")
        if cell.startswith('"')
    )
    has_odd_quote = strict and is_quoted and sum(chunk.count('"') for chunk in source.chunks()) % 2
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    reader, line = csv.reader(lines(), delimiter=delimiter, quoting=quoting, skipinitialspace=True), 1
    unclosed = "a quotation mark is not closed. Close it, or write it twice within quotes."
    try:
        for cells in reader:
            if has_odd_quote and reader.line_num > line:
                raise source.error(line, unclosed)
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise source.error(line, unclosed) from None


def _is_quoted(cell: str) -> bool:
    """Whether it is quoted as CSV would, perhaps up to a line end."""
    return '"' not in cell[1:].replace('""', "").rstrip()[:-1]
