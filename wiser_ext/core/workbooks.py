"""The cells of a workbook, as a person sees them."""

import datetime
import io
import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.number_formats import shown_number
from wiser_ext.core.office_files import check_unpacks
from wiser_ext.core.xlsx_cells import CellFacts, Place, cell_name, facts_by_sheet

# calamine fills the whole rectangle around a sheet's cells, which one stray cell can make enormous.
_LARGEST_SPARSE_GRID = 5_000_000
_MOST_BLANKS_PER_CELL = 20


class Sheet(NamedTuple):
    name: str
    rows: list[tuple[int, list[str]]]  # Those that are not blank, with their numbers. They start at column A.
    uncalculated: list[Place]  # The formulas whose values the file lacks.

    def check_calculated(self, file: str, columns: Collection[int] | None = None) -> None:
        """Refuses a formula without a value in these columns, or by default in any."""
        for place in self.uncalculated:
            if columns is None or place.column in columns:
                raise DataError(
                    f"{file}, sheet '{self.name}': the formula in cell {cell_name(place)} has not been "
                    "calculated. Open the file in a spreadsheet program, and save it."
                )


def sheets_of(content: bytes, name: str) -> list[Sheet]:
    """The visible sheets that have cells."""
    import python_calamine as calamine

    check_unpacks(content, name)
    sheets = []
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        all_facts = facts_by_sheet(content, name, visible)
        for sheet_name in visible:
            facts = all_facts.get(sheet_name, CellFacts())
            _check_is_compact(facts, f"{name}, sheet '{sheet_name}'")
            rows = list(_rows(book.get_sheet_by_name(sheet_name), facts))
            if rows or facts.uncalculated:
                sheets.append(Sheet(sheet_name, rows, facts.uncalculated))
    except calamine.CalamineError as error:
        raise DataError(f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx.") from None
    return sheets


def _check_is_compact(facts: CellFacts, place: str) -> None:
    grid = facts.lowest.row * (facts.rightmost.column + 1)
    if grid > max(_LARGEST_SPARSE_GRID, _MOST_BLANKS_PER_CELL * facts.count):
        names = " or ".join(dict.fromkeys(map(cell_name, (facts.lowest, facts.rightmost))))
        raise DataError(f"{place}: the cell {names} lies far outside the table. Delete it.")


def _rows(grid: Any, facts: CellFacts) -> Iterator[tuple[int, list[str]]]:
    rows_above, columns_before = grid.start or (0, 0)
    for number, values in enumerate(grid.to_python(), start=rows_above + 1):
        if values.count("") == len(values):
            continue
        cells = [""] * columns_before
        for column, value in enumerate(values, start=columns_before):
            if (number, column) in facts.shown:
                cells.append(facts.shown[number, column])
            elif isinstance(value, str):
                cells.append(value)
            else:
                cells.append(_shown(value, facts.number_formats.get((number, column), "General")))
        if any(map(str.strip, cells)):
            yield number, cells


def _shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and math.isfinite(value):
        return shown_number(value, number_format)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" if value.total_seconds() < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # How a date is shown depends on the reader's country, and this form means the same in all.
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
