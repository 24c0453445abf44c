"""The one place where users' files are unpacked and decoded. They are read bit by bit."""

import codecs
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError

logger = logging.getLogger(__name__)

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
_CHUNK_BYTES = 2**18


class TextFile:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, gzipped or not. All line ends become `\\n`."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = name or str(path)
        self._has_warned = False

    def byte_chunks(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as raw:
                file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MARK) else raw
                while chunk := file.read(_CHUNK_BYTES):
                    # So that a chunk never holds just the first byte of its only UTF-8 sequence.
                    yield chunk if chunk[-1:].isascii() else chunk + file.read(3)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(
                f"{self.name} is a damaged or cut-off gzip file ({error}). Copy it again."
            ) from None
        except OSError as error:
            raise DataError(f"{self.name} cannot be read: {error.strerror}.") from None

    def chunks(self) -> Iterator[str]:
        last, line, line_length = "", 1, 0
        for decoded in self._decoded():
            # Files joined end to end keep each one's byte-order mark.
            text = (last + decoded).replace("\n\ufeff", "\n")
            text, last = text[:-1], text[-1:]
            if line_length + len(text.partition("\n")[0]) > limits.LINE_CHARACTERS:
                raise self.error(line, f"it is longer than {limits.LINE_CHARACTERS:,} characters. Split it.")
            line_length = len(text) - 1 - text.rfind("\n") + (0 if "\n" in text else line_length)
            line += text.count("\n")
            yield text
        yield last.removesuffix("\x1a")  # Old Windows tools append Ctrl-Z.

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. Only a line feed ends a line."""
        number, unfinished = 1, []
        for chunk in self.chunks():
            first, *others = chunk.split("\n")
            unfinished.append(first)
            if others:
                whole, unfinished = ["".join(unfinished), *others[:-1]], others[-1:]
                yield from enumerate(whole, start=number)
                number += len(whole)
        yield number, "".join(unfinished)

    def read_bytes(self) -> bytes:
        self._check_fits()
        return b"".join(self.byte_chunks())

    def read_text(self) -> str:
        self._check_fits()
        return "".join(self.chunks())

    def error(self, line: int, problem: str) -> DataError:
        return DataError(f"{self.name}, line {line}: {problem}")

    def _check_fits(self) -> None:
        size = 0
        for chunk in self.byte_chunks() if self.path.is_file() else ():  # A pipe can be read only once.
            if (size := size + len(chunk)) > limits.WHOLE_FILE_BYTES:
                raise DataError(
                    f"{self.name} is read whole, and is over {limits.WHOLE_FILE_BYTES >> 30} GiB. Split it."
                )

    def _decoded(self) -> Iterator[str]:
        encoding, decoder, line = None, None, 1
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            for number, chunk in enumerate(self.byte_chunks()):
                encoding = encoding or (None if number else self._encoding_by_start(chunk))
                if encoding is None and not chunk.isascii():
                    encoding = self._eight_bit_encoding(chunk)
                elif encoding == "cp1252" and _has_utf8(chunk):
                    chunk.decode("ascii")  # Two encodings in one file: this reports the place.
                decoder = decoder or (codecs.getincrementaldecoder(encoding)() if encoding else None)
                text = line_ends.decode(decoder.decode(chunk) if decoder else chunk.decode("ascii"))
                line += text.count("\n")
                yield text
            yield line_ends.decode(decoder.decode(b"", final=True) if decoder else "", final=True)
        except UnicodeDecodeError as error:
            line += (
                error.object[: error.start]
                .decode(error.encoding if encoding != "cp1252" else "ascii", "replace")
                .count("\n")
            )
            raise self.error(line, f"not valid {encoding} text. Save the file as UTF-8.") from None

    def _encoding_by_start(self, chunk: bytes) -> str | None:
        head = chunk[:4096]
        for mark, encoding in _BYTE_ORDER_MARKS:
            if head.startswith(mark):
                return encoding
        for encoding, high, low in (
            ("utf-16-le", head[1::2], head[::2]),
            ("utf-16-be", head[::2], head[1::2]),
        ):
            if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 10:
                return encoding
        if b"\x00" in head or len(_CONTROL_BYTE.findall(head)) > len(head) / 50:
            raise DataError(f"{self.name} is not a text file. Unpack it, or export it as UTF-8 text.")
        return None

    def _eight_bit_encoding(self, chunk: bytes) -> str:
        if _has_utf8(chunk):
            return "utf-8"
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s is not UTF-8, so it is read as Windows-1252. If that is wrong, save it as UTF-8.",
                self.name,
            )
        return "cp1252"


def _has_utf8(chunk: bytes) -> bool:
    """Windows-1252 text almost never holds a valid multi-byte sequence."""
    return not chunk.decode("utf-8", errors="ignore").isascii()


def read_text(path: Path) -> str:
    return TextFile(path).read_text()
