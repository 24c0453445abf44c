"""Word's and Excel's files, which are zip files."""

import io
import zipfile

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError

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
