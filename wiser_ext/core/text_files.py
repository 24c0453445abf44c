"""The one place where users' text files are decoded."""

import codecs
import gzip
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.core.errors import DataError

logger = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GZIP_MARK = b"\x1f\x8b"
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")


def read_bytes(path: Path) -> bytes:
    """The content of a file, or of standard input for `-`, unpacked if it is gzipped."""
    try:
        content = sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        return gzip.decompress(content) if content.startswith(_GZIP_MARK) else content
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} is a damaged or cut-off gzip file ({error}). Copy it again.") from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def stream_lines(path: Path) -> Iterator[str]:
    """The lines of a file that is too large to hold. It must be UTF-8, gzipped or not."""
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == _GZIP_MARK else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            yield from lines
    except (UnicodeDecodeError, EOFError, zlib.error) as error:
        raise DataError(f"{path} is not whole UTF-8 text ({error}). Unpack it, or copy it again.") from None


def decode(content: bytes, name: str) -> str:
    """Text with `\\n` line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    encoding = _marked_encoding(content) or _unmarked_encoding(content, name)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"{name}, line {line}: not valid {encoding} text. Save the file as UTF-8.") from None
    # Files joined end to end keep each one's byte-order mark, and old Windows tools append Ctrl-Z.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _marked_encoding(content: bytes) -> str | None:
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS if content.startswith(mark)), None)


def _unmarked_encoding(content: bytes, name: str) -> str:
    head = content[:4096]
    for encoding, high_bytes, low_bytes in (
        ("utf-16-le", head[1::2], head[::2]),
        ("utf-16-be", head[::2], head[1::2]),
    ):
        if high_bytes.count(0) > len(high_bytes) / 2 and low_bytes.count(0) < len(low_bytes) / 10:
            return encoding
    if b"\x00" in head or len(_CONTROL_BYTE.findall(head)) > len(head) / 50:
        raise DataError(f"{name} is not a text file. Unpack it, or export it as UTF-8 text.")
    lenient = content.decode("utf-8", errors="ignore")
    # Windows-1252 text almost never holds a valid multi-byte sequence, so this is UTF-8, damaged or not.
    if content.isascii() or not lenient.isascii():
        return "utf-8"
    logger.warning(
        "%s is not UTF-8, so it is read as Windows-1252. If that is wrong, save it as UTF-8.", name
    )
    return "cp1252"
