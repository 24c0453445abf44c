import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, abridge, suggest
from wiser_ext.core.json_stream import whole
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.core.xlsx_cells import cell_name
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.left_out import LEFT_OUT
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.containers import is_parquet, records_of
from wiser_ext.documents.readers.source import Source

DELIMITERS = "\t;,|"
TEXT_HEADERS = ("text", "sentence", "abstract", "body", "content", "review")
# How far down a header is looked for. What stands above it is a title.
HEADER_ROWS = 8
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
        for delimiter in DELIMITERS if len(source.head) > 1 else "":
            header = [cell.strip('"').casefold() for cell in source.head[0].split(delimiter)]
            names = [name.strip(' "') for name in header]
            if len(names) < 2 or not set(names) & set(self.wanted):
                continue
            if source.name_in_folder is not None and delimiter not in source.head[1]:
                continue  # It is a note with a heading.
            if self.text_column is not None or delimiter == "\t" or self.id_column.casefold() in names:
                return True
            if not all(re.fullmatch(r"[\w-]*", name) for name in names):
                continue
            widths = {
                len(cells)
                for _, cells in itertools.islice(delimited_rows(source, delimiter, False), HEADER_ROWS)
            }
            if widths == {len(names)} and header != names:
                raise DataError(
                    f"{source.name} may be a table or prose. Pass --format table, or --format text."
                )
            if header == names:
                return True
        return False

    @property
    def wanted(self) -> tuple[str, ...]:
        return TEXT_HEADERS if self.text_column is None else (self.text_column.strip().casefold(),)

    def reader_for(self, source: Source) -> DatasetReader:
        return self._reader_of_document(source) or self

    def draft(self, source: Source) -> Iterator[Draft]:
        rows: Iterator[tuple[int, Any]]
        if is_parquet(source):
            rows = records_of(source)
        else:
            rows = named_rows(source, *self.wanted, also_needed=self.id_column.casefold())
        header: list[str] | None = None
        for number, (line, cells) in enumerate(rows, start=1):
            if list(cells) != header:  # Each sheet has its own.
                header = list(cells)
                text_column = self._text_column_in(header, source)
                id_column = next(
                    (name for name in header if name.casefold() == self.id_column.casefold()), ""
                )
            text = cells.pop(text_column) or ""
            given_id = cells.pop(id_column, None)
            if not isinstance(text, str):
                raise source.error(line, f"'{text_column}' holds {abridge(text)}. Name a column of texts.")
            if cells.pop(LEFT_OUT, None) and not text:
                continue  # In a table of spans, this row names a file that could not be read.
            columns = {name: cell.strip() if isinstance(cell, str) else cell for name, cell in cells.items()}
            yield Draft.of_text(
                ("" if given_id is None else str(whole(given_id)).strip()) or str(number),
                text,  # As it is, so that offsets index the cell.
                line,
                metadata={"columns": columns} if columns else {},
            )

    def _text_column_in(self, header: list[str], source: Source) -> str:
        """The column `text`, or the one that was asked for, or else the only one with a like name."""
        fitting = [name for name in header if name.casefold() == self.wanted[0]]
        fitting = fitting or [name for name in header if name.casefold() in self.wanted]
        if not fitting:
            raise _no_column(source, self.wanted[0], header)
        if self.text_column in fitting:
            return self.text_column
        if len(fitting) > 1:
            raise DataError(
                f"{source.name} has several columns that may hold the text: {', '.join(map(repr, fitting))}. "
                f"Name one, as in --format table:text_column={fitting[0]} or the reader's 'text_column'."
            )
        return fitting[0]


def named_rows(source: Source, *wanted: str, also_needed: str = "") -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header that has one of these names, each with its line.

    In a workbook, the formulas in these columns and in `also_needed` must have their values.
    """
    if source.suffix in WORKBOOK_SUFFIXES:
        yield from _named_sheet_rows(source, wanted, also_needed)
        return
    if not source.head:
        return
    delimiter, header_line, header, column = _header(source, wanted)
    header = _distinct_names(header, wanted, source.name)
    for line, cells in delimited_rows(source, delimiter, strict=True):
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


def _named_sheet_rows(
    source: Source, wanted: tuple[str, ...], also_needed: str
) -> Iterator[tuple[int, dict[str, str]]]:
    tables = []
    for sheet in source.sheets:
        tops = (cells for _, cells in sheet.rows[:HEADER_ROWS])
        are_headers = [any(cell.strip().casefold() in wanted for cell in cells) for cells in tops]
        if any(are_headers):
            tables.append((sheet, are_headers.index(True)))
        else:
            note = f"sheet, '{sheet.name}', has no column named {abridge(wanted[0])}, and is not read."
            source.notes[note] += 1
    for sheet, position in tables:
        names = [cell.strip() for cell in sheet.rows[position][1]]
        header = _distinct_names(names, wanted, f"{source.name}, sheet '{sheet.name}',")
        needed = [i for i, name in enumerate(header) if name and name.casefold() in (*wanted, also_needed)]
        sheet.check_calculated(source.name, needed)
        if sheet.uncalculated:
            first = f"{cell_name(sheet.uncalculated[0])} of sheet '{sheet.name}'"
            note = f"formulas, from {first} on, have not been calculated, and are read as empty."
            source.notes[note] += len(sheet.uncalculated)
        for number, cells in sheet.rows[position + 1 :]:
            named = {name: cell for name, cell in zip(header, cells, strict=True) if name}
            if len(tables) > 1:
                named.setdefault("sheet", sheet.name)
            yield number, named
    if source.sheets and not tables:
        first_sheet = source.sheets[0]
        first_sheet.check_calculated(source.name)
        raise _no_column(source, wanted[0], [cell for cell in first_sheet.rows[0][1] if cell])


def _distinct_names(header: list[str], wanted: tuple[str, ...], place: str) -> list[str]:
    """A second column `note` becomes `note (2)`. The wanted column must be the only one of its name."""
    chosen = next(name for name in wanted if name in map(str.casefold, header))
    names: set[str] = set()
    distinct = []
    for position, name in enumerate(header):
        if name in names and name.casefold() == chosen:
            columns = f"{header.index(name) + 1} and {position + 1}"
            raise DataError(f"{place} has two columns named {name!r}, numbers {columns}. Rename one.")
        if name in names:
            numbered = (f"{name} ({number})" for number in itertools.count(2))
            name = next(other for other in numbered if other not in names and other not in header)
        if name:
            names.add(name)
        distinct.append(name)
    return distinct


def _header(source: Source, wanted: tuple[str, ...]) -> tuple[str, int, list[str], int]:
    """The delimiter, the header's line, its cells, and which of them is wanted."""
    tops = [
        (delimiter, line, [cell.strip() for cell in cells])
        for delimiter in DELIMITERS
        for line, cells in itertools.islice(delimited_rows(source, delimiter, strict=False), HEADER_ROWS)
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


def delimited_rows(source: Source, delimiter: str, strict: bool) -> Iterator[_Row]:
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
