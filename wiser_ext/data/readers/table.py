import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, abridge, suggest
from wiser_ext.data.drafts import Draft
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source

_DELIMITERS = "\t;,|"
_TEXT_HEADERS = ("text", "sentence", "abstract", "body", "content", "review")
# How far down a header is looked for. What stands above it is a title.
_HEADER_ROWS = 8
_LINES_FOR_HEADER = 1000

_Row = tuple[int, list[str]]


@DatasetReader.register("table")
class TableReader(DatasetReader):
    """Unlabelled text in a column of a CSV or TSV file with a header. Other columns are kept as metadata."""

    def __init__(self, text_column: str | None = None, id_column: str = "id", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_column = text_column
        self.id_column = id_column

    def recognises(self, source: Source) -> bool:
        if re.search(r"\.[ct]sv(\.gz)?$", source.name, re.IGNORECASE):
            return True
        cells = re.split(f"[{_DELIMITERS}]", source.head[0].casefold()) if source.head else []
        return len(cells) > 1 and "text" in (cell.strip(' "') for cell in cells)

    def sketch(self, source: Source) -> Iterator[Draft]:
        if not source.head:
            return
        delimiter, header_line, header, column = self._header(source)
        names = [name.casefold() for name in header]
        id_column = names.index(self.id_column.casefold()) if self.id_column.casefold() in names else None
        rows = ((line, cells) for line, cells in _rows(source, delimiter, strict=True) if line > header_line)
        for number, (line, cells) in enumerate(rows, start=1):
            if any(cells[len(header) :]):
                raise source.error(
                    line, f"this row has more cells than the header. Quote text that holds {delimiter!r}."
                )
            if len(cells) <= column:
                raise source.error(
                    line, f"{abridge(cells)} ends before the text's column. Mend or remove it."
                )
            cells += [""] * (len(header) - len(cells))
            document_id = (cells[id_column] if id_column is not None else "") or str(number)
            others = {
                header[i]: cells[i] for i in range(len(header)) if header[i] and i not in (column, id_column)
            }
            yield Draft.of_text(
                document_id, cells[column], line, metadata={"columns": others} if others else {}
            )

    def _header(self, source: Source) -> tuple[str, int, list[str], int]:
        """The delimiter, the header's line, its cells, and which of them is the text's."""
        wanted = _TEXT_HEADERS if self.text_column is None else (self.text_column.strip().casefold(),)
        tops = [
            (delimiter, line, cells)
            for delimiter in _DELIMITERS
            for _, (line, cells) in zip(
                range(_HEADER_ROWS), _rows(source, delimiter, strict=False), strict=False
            )
        ]
        tops.sort(key=lambda top: (top[1], -len(top[2])))
        for delimiter, line, cells in tops:
            names = [cell.casefold() for cell in cells]
            if found := [name for name in wanted if name in names]:
                return delimiter, line, cells, names.index(found[0])
        raise DataError(
            f"{source.name} has no column named {abridge(wanted[0])}. Name the one with the text as "
            f"--text-column or the reader's 'text_column'. {suggest(wanted[0], tops[0][2] if tops else [])}"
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
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise source.error(line, unclosed) from None


def _is_quoted(cell: str) -> bool:
    """Whether it is quoted as CSV would, perhaps up to a line end."""
    return '"' not in cell[1:].replace('""', "").rstrip()[:-1]
