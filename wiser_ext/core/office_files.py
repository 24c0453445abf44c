"""Word's and Excel's files, which are zip files."""

import datetime
import io
import zipfile
from collections.abc import Iterator

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.core.json_stream import whole

ZIP_MARK, OLE_MARK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LOCKED = "EncryptedPackage".encode("utf-16-le")


def check_unpacks(content: bytes, name: str) -> None:
    """Before a library unpacks it."""
    if content.startswith(OLE_MARK):
        if _LOCKED in content:
            raise DataError(f"{name} is locked with a password. Save a copy without one.")
        return
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise DataError(f"{name} is damaged or cut off. Copy it again.") from None
    if size > limits.OFFICE_FILE_BYTES:
        raise DataError(f"{name} unpacks to over {limits.OFFICE_FILE_BYTES >> 20} MiB. Split it.")


def sheets_of(content: bytes, name: str) -> Iterator[tuple[str, list[tuple[int, list[str]]]]]:
    """Each visible sheet that has cells, with its rows that are not blank and their numbers."""
    import python_calamine as calamine

    check_unpacks(content, name)
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if (
                sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ):
                cells = book.get_sheet_by_name(sheet.name)
                above = cells.start[0] if cells.start else 0
                rows = [
                    (above + i, list(map(_text, row))) for i, row in enumerate(cells.to_python(), start=1)
                ]
                if rows := [(number, row) for number, row in rows if any(map(str.strip, row))]:
                    yield sheet.name, rows
    except calamine.CalamineError as error:
        raise DataError(f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx.") from None


def _text(cell: object) -> str:
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(whole(cell))
