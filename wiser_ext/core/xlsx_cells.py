"""What an .xlsx file says of its cells beside their values, which calamine does not pass on."""

import functools
import io
import posixpath
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import ZIP_MARK

_WORKBOOK, _LINKS, _STYLES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml"
# A file gives only the number of a built-in format. Those of dates and currencies depend on the country.
_BUILT_IN_FORMATS = {
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "37": "#,##0;(#,##0)",
    "38": "#,##0;(#,##0)",
    "39": "#,##0.00;(#,##0.00)",
    "40": "#,##0.00;(#,##0.00)",
}


class Place(NamedTuple):
    row: int  # From 1.
    column: int  # From 0.


@dataclass
class CellFacts:
    """The facts on one sheet."""

    count: int = 0
    lowest: Place = field(default=Place(0, 0))
    rightmost: Place = field(default=Place(0, 0))
    number_formats: dict[tuple[int, int], str] = field(default_factory=dict)
    shown: dict[tuple[int, int], str] = field(default_factory=dict)  # In place of the stored value.
    uncalculated: list[Place] = field(default_factory=list)


def cell_name(place: Place) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return xl_rowcol_to_cell(place.row - 1, place.column)


def facts_by_sheet(content: bytes, name: str, sheets: Collection[str]) -> dict[str, CellFacts]:
    """The facts on these sheets. A workbook of another format has none."""
    import lxml.etree

    if not content.startswith(ZIP_MARK):
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return dict(_facts(archive, sheets)) if _WORKBOOK in archive.namelist() else {}
    except (lxml.etree.LxmlError, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise DataError(f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx.") from None


def _facts(archive: zipfile.ZipFile, sheets: Collection[str]) -> Iterator[tuple[str, CellFacts]]:
    links = _elements(archive.open(_LINKS), "Relationship")
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    formats = _number_formats(archive) if _STYLES in archive.namelist() else {}
    # A program that cannot calculate writes 0 for each formula, and asks the next program to do it.
    settings = _elements(archive.open(_WORKBOOK), "calcPr")
    has_placeholders = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in settings)
    for sheet in _elements(archive.open(_WORKBOOK), "sheet"):
        if sheet.get("name") in sheets:
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            member = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
            yield sheet.get("name"), _sheet_facts(archive.open(member), formats, has_placeholders)


def _number_formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """The format of each style that has one, by the style's number."""
    codes = dict(_BUILT_IN_FORMATS)
    for group in _elements(archive.open(_STYLES), "numFmts"):
        codes |= {format.get("numFmtId"): format.get("formatCode", "") for format in group}
    return {
        str(number): codes[style.get("numFmtId")]
        for group in _elements(archive.open(_STYLES), "cellXfs")
        for number, style in enumerate(group)
        if style.get("numFmtId") in codes
    }


def _sheet_facts(file: IO[bytes], formats: dict[str, str], has_placeholders: bool) -> CellFacts:
    facts = CellFacts()
    number = 0
    for row in _elements(file, "row"):
        number = int(row.get("r", number + 1))
        column = -1
        for cell in row:
            address = cell.get("r")
            column = _column_of(address.rstrip("0123456789")) if address else column + 1
            if not len(cell):
                continue
            facts.count += 1
            if column > facts.rightmost.column:
                facts.rightmost = Place(number, column)
            if number > facts.lowest.row:
                facts.lowest = Place(number, column)
            kind = cell.get("t", "n")
            if kind in ("s", "inlineStr"):
                continue
            if cell.get("s") in formats:
                facts.number_formats[number, column] = formats[cell.get("s")]
            if kind == "e":
                facts.shown[number, column] = cell.findtext("{*}v", "")
            elif cell[0].tag.endswith("}f") and _lacks_value(cell, kind, has_placeholders):
                facts.shown[number, column] = ""
                facts.uncalculated.append(Place(number, column))
        row.clear()
    return facts


def _lacks_value(formula_cell: Any, kind: str, has_placeholders: bool) -> bool:
    value = formula_cell.findtext("{*}v")
    if kind == "str":  # The result may be an empty text.
        return value is None
    return not value or (has_placeholders and value == "0")


@functools.lru_cache(2**14)
def _column_of(letters: str) -> int:
    from xlsxwriter.utility import xl_cell_to_rowcol

    if not letters.isalpha() or not letters.isascii():
        raise ValueError(f"a cell is in the column {letters!r}")
    return xl_cell_to_rowcol(f"{letters.upper()}1")[1]


def _elements(file: IO[bytes], tag: str) -> Iterator[Any]:
    import lxml.etree

    with file:
        events = lxml.etree.iterparse(file, tag=f"{{*}}{tag}", resolve_entities=False, remove_comments=True)
        for _, element in events:
            yield element
