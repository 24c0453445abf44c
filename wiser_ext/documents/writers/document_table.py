"""The table with a row for each document, for files and for data frames alike."""

import datetime
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.spool import Spool
from wiser_ext.documents.document import Document
from wiser_ext.documents.left_out import LEFT_OUT, LeftOut, left_out_in
from wiser_ext.documents.values.declared import DATE
from wiser_ext.documents.writers import output_format
from wiser_ext.documents.writers.document_rows import (
    Column,
    DocumentRow,
    Finding,
    Layout,
    distinct,
    document_rows,
)
from wiser_ext.documents.writers.lines import as_json_list, json_line, write_lines
from wiser_ext.documents.writers.tables import TABLE_FORMATS, names_apart, write_sheets
from wiser_ext.documents.writers.typed_tables import write_parquet
from wiser_ext.documents.writers.workbooks import MOST_CHARACTERS, MOST_ROWS, Link, Sheet

logger = logging.getLogger(__name__)

_FORMATS = (*TABLE_FORMATS, "parquet", "jsonl", "json")
_DOCUMENTS = "Documents"
_MENTIONS = "Mentions"
_MENTION_HEADER = "document page column text value unit confidence doubtful checked sentence".split()
_JUDGEMENTS = {"confidence": float, "doubtful": str, "doubts": str, "checked": str}


class Several(NamedTuple):
    """Stands for two or more dates or amounts in one cell. Their sum, or the first, would be a guess."""

    text: str


class Field(NamedTuple):
    """A column of the table. `part` tells a type's own column from those that go with it."""

    column: Column
    part: str  # "value", "unit" or "texts".


class DocumentTable:
    """It reads all documents first, and keeps their rows on disk, since any of them may add a column."""

    def __init__(self, documents: Iterable[Document], layout: Layout) -> None:
        self._layout = layout
        self._columns = set(map(Column, layout.types))
        self._source_types: dict[str, set[type]] = {}
        self._has_text = False
        self._left_out: list[LeftOut] = []
        self._mention_counts: list[int] = [0]  # For each sheet of mentions.
        self._units: dict[Column, set[str | None]] = defaultdict(set)
        self._several: Counter[Column] = Counter()
        self._rows = Spool(map(self._noted, document_rows(self._with_left_out(documents), layout)))
        self._fields = self._named_fields()
        self._warn_of_sums()

    def typed_sheet(self, with_input: bool = True) -> tuple[Sheet, list[type]]:
        """Returns the table with one type in each column, and those types. Texts are lists."""
        sheet = self._sheet(self._typed_cells, with_input)
        field_types = [self._type_of(field) for field in self._fields.values()]
        types = [*field_types, *_JUDGEMENTS.values()]
        if not with_input:
            return sheet, types
        types = [str, *map(_common_type, self._source_types.values()), *types]
        return sheet, types + [str] * (len(sheet.header) - len(types))

    def text_sheet(self) -> Sheet:
        """Returns the table for a CSV file, in which a cell's several values are joined."""
        return self._sheet(lambda row: map(_joined, self._cells(row)))

    def linked_sheets(self) -> list[Sheet]:
        """Returns a workbook's sheets: the table, whose cells lead to the mentions, and those mentions."""
        counts = {
            f"{_MENTIONS} {number}" if number > 1 else _MENTIONS: count
            for number, count in enumerate(self._mention_counts, start=1)
        }
        places = ((name, row) for name, count in counts.items() for row in range(2, count + 2))

        def linked_cells(row: DocumentRow) -> Iterator[Any]:
            links = {}
            for column, findings in row.findings.items():
                (sheet_name, first_row), *_ = itertools.islice(places, len(findings))
                links[column] = Link(None, sheet_name, first_row, first_row + len(findings) - 1)
            for field, cell in zip(self._fields.values(), map(_joined, self._cells(row)), strict=True):
                # The link is on the value, or on the text where no value was read.
                link = links.pop(field.column, None) if cell is not None else None
                yield link._replace(content=_fitted(cell)) if link else cell

        sheets = [self._sheet(linked_cells)]
        mentions = self._mention_rows()
        for name, count in counts.items():
            sheets.append(Sheet(name, _MENTION_HEADER, itertools.islice(mentions, count)))
        return [sheet._replace(rows=(list(map(_fitted, row)) for row in sheet.rows)) for sheet in sheets]

    def _with_left_out(self, documents: Iterable[Document]) -> Iterator[Document]:
        for document in documents:
            self._left_out += left_out_in(document)
            yield document

    def _noted(self, row: DocumentRow) -> DocumentRow:
        """Notes what the row adds to the header and to the warnings."""
        row.findings = dict(row.findings)
        self._columns.update(row.findings)
        self._has_text |= row.text is not None
        for key, cell in row.source_columns.items():
            self._source_types.setdefault(key, set()).add(type(cell))
        mention_count = sum(map(len, row.findings.values()))
        if self._mention_counts[-1] + mention_count >= MOST_ROWS:
            self._mention_counts.append(0)
        self._mention_counts[-1] += mention_count
        for column, findings in row.findings.items():
            values = _with_values(findings)
            self._units[column].update(finding.unit for finding in values)
            self._several[column] += len(values) > 1
        return row

    def _named_fields(self) -> dict[str, Field]:
        names = {}
        for column in sorted(self._columns):
            if column.type not in self._layout.kinds:
                names[Field(column, "texts")] = column.name
                continue
            names[Field(column, "value")] = column.name
            if unit_name := self._layout.unit_name(column):
                names[Field(column, "unit")] = f"{column.name} {unit_name}"
            names[Field(column, "texts")] = f"{column.name} as written"
        # A type may itself be called "Checked" or "Total currency", and Excel ignores a header's case.
        taken = {"document", "text", *_JUDGEMENTS}
        for field in names:
            while names[field].lower() in taken:
                names[field] += " (type)"
            taken.add(names[field].lower())
        return {name: field for field, name in names.items()}

    def _type_of(self, field: Field) -> type:
        if field.part == "value":
            return datetime.date if self._layout.kinds[field.column.type] == DATE else float
        return list if field.part == "texts" else str

    def _sheet(self, cells_of: Callable[[DocumentRow], Iterable[Any]], with_input: bool = True) -> Sheet:
        header = [*self._fields, *_JUDGEMENTS]
        if not with_input:
            return Sheet(_DOCUMENTS, header, ([*cells_of(row), *self._judgements(row)] for row in self._rows))
        header += ["text"] * self._has_text + [LEFT_OUT] * bool(self._left_out)
        header = ["document", *names_apart(self._source_types, ["document", *header]), *header]

        def rows() -> Iterator[list[Any]]:
            for row in self._rows:
                source_cells = map(row.source_columns.get, self._source_types)
                cells = [row.name, *source_cells, *cells_of(row), *self._judgements(row)]
                cells += [row.text] * self._has_text
                yield cells + [None] * (len(header) - len(cells))
            for file, reason in self._left_out:
                yield [file, *[None] * (len(header) - 2), reason]

        return Sheet(_DOCUMENTS, header, rows())

    def _cells(self, row: DocumentRow) -> Iterator[Any]:
        for column, part in self._fields.values():
            findings = row.findings.get(column, [])
            if part == "texts":
                yield [finding.text for finding in distinct(findings)]
                continue
            values = _with_values(findings)
            if part == "unit":
                yield "; ".join(dict.fromkeys(finding.unit for finding in values if finding.unit)) or None
            elif len(values) > 1:
                yield Several("; ".join(map(_value_as_text, values)))
            else:
                yield values[0].value if values else None

    def _typed_cells(self, row: DocumentRow) -> Iterator[Any]:
        return (None if isinstance(cell, Several) else cell for cell in self._cells(row))

    def _judgements(self, row: DocumentRow) -> list[Any]:
        """Returns the cells of `_JUDGEMENTS`. A document with no span has none."""
        findings = list(itertools.chain.from_iterable(row.findings.values()))
        if not findings:
            return [None, "no", None, None]
        doubts = []
        for column, in_column in sorted(row.findings.items()):
            reasons = dict.fromkeys(filter(None, (self._doubt(column, finding) for finding in in_column)))
            if self._layout.kinds.get(column.type, DATE) != DATE and len(_with_values(in_column)) > 1:
                reasons["several"] = None
            doubts += [f"{column.name}: {reason}" for reason in reasons]
        confidences = [finding.confidence for finding in findings if finding.confidence is not None]
        checked = {finding.is_checked for finding in findings}
        return [
            round(min(confidences), 4) if confidences else None,
            _yes_or_no(bool(doubts)),
            "; ".join(doubts) or None,
            "partly" if len(checked) > 1 else _yes_or_no(checked.pop()),
        ]

    def _doubt(self, column: Column, finding: Finding) -> str | None:
        if finding.value is None and column.type in self._layout.kinds:
            return "unread"
        return "unsure" if finding.is_unsure else None

    def _mention_rows(self) -> Iterator[list[Any]]:
        for number, row in enumerate(self._rows, start=2):
            # Only a document's first mention leads back, since a sheet has room for few links.
            name: Any = Link(_fitted(row.name), _DOCUMENTS, number, number)
            for column, findings in row.findings.items():
                for finding in findings:
                    yield [
                        name,
                        finding.page,
                        column.name,
                        finding.text,
                        finding.value,
                        finding.unit,
                        finding.confidence and round(finding.confidence, 4),
                        _yes_or_no(self._doubt(column, finding) is not None),
                        _yes_or_no(finding.is_checked),
                        finding.sentence,
                    ]
                    name = row.name

    def _warn_of_sums(self) -> None:
        for column in sorted(self._units):
            if self._layout.kinds.get(column.type, DATE) == DATE:
                continue
            if self._several[column]:
                logger.warning(
                    "Documents with several values of '%s': %s. A sum of that column leaves them out. "
                    "Filter by 'doubts' to see them, or sum a table with a row for each entity.",
                    column.name,
                    f"{self._several[column]:,}",
                )
            if len(units := sorted(filter(None, self._units[column]))) > 1:
                unit_column = f"{column.name} {self._layout.unit_name(column)}"
                logger.warning(
                    "'%s' is in %s. Sum it by '%s'.", column.name, ", ".join(units[:5]), unit_column
                )


def table_format(path: StrPath) -> str:
    """Returns the format that the file's ending asks for, if that can hold a table."""
    format = output_format(path, "jsonl")
    if format not in _FORMATS:
        raise DataError(f"{path} cannot hold a row for each document. Let it end in {', '.join(_FORMATS)}.")
    return format


def write_document_table(documents: Iterable[Document], layout: Layout, path: StrPath) -> None:
    format = table_format(path)
    if format in ("jsonl", "json"):
        lines = document_lines(documents, layout)
        write_lines(as_json_list(lines) if format == "json" else lines, Path(path))
        return
    table = DocumentTable(documents, layout)
    if format == "parquet":
        write_parquet(*table.typed_sheet(), Path(path))
    else:
        write_sheets(table.linked_sheets() if format == "xlsx" else [table.text_sheet()], Path(path), format)


def document_lines(documents: Iterable[Document], layout: Layout) -> Iterator[str]:
    """Yields each row as a line of JSON."""
    sheet, _ = DocumentTable(documents, layout).typed_sheet()
    for row in sheet.rows:
        cells = (cell.isoformat() if isinstance(cell, datetime.date) else cell for cell in row)
        yield json_line(dict(zip(sheet.header, cells, strict=True)))


def _with_values(findings: Sequence[Finding]) -> list[Finding]:
    return distinct([finding for finding in findings if finding.value is not None])


def _value_as_text(finding: Finding) -> str:
    value = f"{finding.value:.15g}" if isinstance(finding.value, float) else str(finding.value)
    return f"{value} {finding.unit}" if finding.unit else value


def _joined(cell: Any) -> Any:
    if isinstance(cell, Several):
        return cell.text
    if isinstance(cell, list):
        return "; ".join(cell) or None
    return cell


def _fitted(cell: Any) -> Any:
    """Cuts a text that is too long for a workbook's cell, and says so at its end."""
    if not isinstance(cell, str) or len(cell) <= MOST_CHARACTERS // 2:
        return cell
    # Excel counts a character such as an emoji twice.
    encoded = cell.encode("utf-16-le", "replace")
    if len(encoded) <= 2 * MOST_CHARACTERS:
        return cell
    note = " [Cut here. A .csv file holds all of it.]"
    return encoded[: 2 * (MOST_CHARACTERS - len(note))].decode("utf-16-le", "ignore") + note


def _common_type(types: set[type]) -> type:
    """A column of the input with values of several types, or with objects, becomes text."""
    types = types - {type(None)}
    if types == {int, float}:
        return float
    return types.pop() if len(types) == 1 and types <= {int, float, bool} else str


def _yes_or_no(is_true: bool) -> str:
    return "yes" if is_true else "no"
