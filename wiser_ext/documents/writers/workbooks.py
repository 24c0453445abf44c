"""Excel workbooks with several sheets, real dates and links. Text is never taken for a formula."""

import datetime
import io
import logging
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import private_scratch

logger = logging.getLogger(__name__)

# These are Excel's limits.
MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
MOST_CHARACTERS = 32_767
MOST_LINKS = 65_530
_MOST_DIGITS = 15
FIRST_DATE = datetime.date(1900, 3, 1)  # Excel takes 1900 for a leap year, and knows no earlier one.

_NARROWEST_COLUMN = 12  # A date in a narrower one shows as ####.


class Sheet(NamedTuple):
    """A table. Its rows may be read only once."""

    name: str
    header: Sequence[str]
    rows: Iterable[Sequence[Any]]


class Link(NamedTuple):
    """A cell that leads to some rows of another sheet. Row 1 is the header."""

    content: Any
    sheet: str
    first_row: int
    last_row: int


class Money(float):
    """A number that is shown with its cents."""


def packed_workbook(sheets: Iterable[Sheet]) -> memoryview:
    def fill(book: Any) -> None:
        for sheet in sheets:
            _SheetWriter(book, sheet).write()

    return filled_workbook(fill)


def filled_workbook(fill: Callable[[Any], None]) -> memoryview:
    """Returns the bytes of a new workbook of xlsxwriter's, to which `fill` adds the sheets."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    # It is packed in memory, since a zip file on a full disk prints a traceback when it is freed.
    packed = io.BytesIO()
    # xlsxwriter keeps the cells in files of its own, which must not lie in the system's temporary folder.
    with private_scratch() as scratch:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": scratch}
        try:
            with xlsxwriter.Workbook(packed, options) as book:
                fill(book)
        except FileCreateError as error:
            cause = error.args[0]
            traceback.clear_frames(cause.__traceback__)  # This frees the zip file while it can still close.
            raise OSError(cause.errno, cause.strerror, str(scratch.parent)) from None
    return packed.getbuffer()


class _SheetWriter:
    def __init__(self, book: Any, sheet: Sheet) -> None:
        self._book = book
        self._sheet = sheet
        self._cells = book.add_worksheet(sheet.name)
        self._formats: dict[tuple[str | None, bool], Any] = {}
        self._link_count = 0

    def write(self) -> None:
        header = self._sheet.header
        if len(header) > MOST_COLUMNS:
            raise DataError(
                f"A workbook holds {MOST_COLUMNS:,} columns, not {len(header):,}. Write a .csv file."
            )
        self._cells.freeze_panes(1, 0)
        bold = self._book.add_format({"bold": True})
        for column, name in enumerate(header):
            self._cells.set_column(column, column, max(len(name) + 4, _NARROWEST_COLUMN))
            self._cells.write_string(0, column, name, bold)
        row = 0
        for row, cells in enumerate(self._sheet.rows, start=1):
            for column, cell in enumerate(cells):
                if cell is not None and self._write_cell(row, column, cell):
                    raise DataError(
                        f"A workbook holds {MOST_ROWS:,} rows, and a cell {MOST_CHARACTERS:,} characters. "
                        f"Row {row + 1:,} does not fit. Write a .csv file."
                    )
        if header:
            self._cells.autofilter(0, 0, row, len(header) - 1)
        if self._link_count > MOST_LINKS:
            logger.warning(
                "A sheet holds %s links, so the last %s cells of '%s' have none. Filter by document instead.",
                f"{MOST_LINKS:,}",
                f"{self._link_count - MOST_LINKS:,}",
                self._sheet.name,
            )

    def _write_cell(self, row: int, column: int, cell: Any) -> int:
        """Returns xlsxwriter's code, which is not 0 for a cell that does not fit."""
        is_linked = False
        if isinstance(cell, Link):
            self._link_count += 1
            is_linked = self._link_count <= MOST_LINKS
            if is_linked:
                # The link stays when the cell is written again, and so a linked number is still a number.
                place = f"internal:'{cell.sheet}'!A{cell.first_row}:A{cell.last_row}"
                self._cells.write_url(row, column, place, string="")
            cell = cell.content
        if isinstance(cell, datetime.date) and cell >= FIRST_DATE:
            return self._cells.write_datetime(row, column, cell, self._format("yyyy-mm-dd", is_linked))
        # A long id may have more digits than a spreadsheet's numbers do.
        if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**_MOST_DIGITS):
            number_format = "#,##0.00##" if isinstance(cell, Money) else None
            return self._cells.write_number(row, column, cell, self._format(number_format, is_linked))
        return self._cells.write_string(row, column, str(cell), self._format(None, is_linked))

    def _format(self, number_format: str | None, is_linked: bool) -> Any:
        key = (number_format, is_linked)
        if key not in self._formats:
            properties = {"font_color": "blue", "underline": True} if is_linked else {}
            properties |= {"num_format": number_format} if number_format else {}
            self._formats[key] = self._book.add_format(properties) if properties else None
        return self._formats[key]
