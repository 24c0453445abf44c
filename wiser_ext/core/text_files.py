"""The one place where users' files are unpacked and decoded. They are read bit by bit."""

import codecs
import gzip
import io
import logging
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError

logger = logging.getLogger(__name__)

# By preference. Text that is valid UTF-8 is that, however odd it looks, so no reading is judged by its looks.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_GZIP_MARK = b"\x1f\x8b"
_CHUNK_BYTES = 2**18


class TextFile:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, gzipped or not. All line ends become `\\n`."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = name or str(path)
        self._has_warned = False

    @property
    def is_packed(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(2) == _GZIP_MARK

    def byte_chunks(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as raw:
                file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MARK) else raw
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(
                f"{self.name} is a damaged or cut-off gzip file ({error}). Copy it again."
            ) from None
        except OSError as error:
            raise DataError(f"{self.name} cannot be read: {error.strerror}.") from None

    def chunks(self) -> Iterator[str]:
        last, line, line_length = "", 1, 0
        for decoded in self._decoded():
            if "\0" in decoded and not last:
                raise DataError(
                    f"{self.name} is not a text file, or is UTF-16 without a byte-order mark. "
                    "Unpack it, or save it as UTF-8 text."
                )
            # Files joined end to end keep each one's byte-order mark.
            text = (last + decoded if last else decoded.removeprefix("\ufeff")).replace("\n\ufeff", "\n")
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
        encoding, line, chunks = "ascii", 1, self.byte_chunks()
        decoder = codecs.getincrementaldecoder(encoding)()
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            for chunk in chunks:
                if encoding == "ascii" and not chunk.isascii():
                    chunk += (following := next(chunks, b""))
                    encoding = self._encoding(chunk if len(following) < _CHUNK_BYTES else _uncut(chunk))
                    decoder = codecs.getincrementaldecoder(encoding)()
                if encoding == "cp1252" and not chunk.decode(errors="ignore").isascii():
                    raise DataError(f"{self.name} mixes UTF-8 with another encoding. Save it as UTF-8.")
                text = line_ends.decode(decoder.decode(chunk))
                line += text.count("\n")
                yield text
            yield line_ends.decode(decoder.decode(b"", final=True), final=True)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            raise self.error(line, f"not valid {error.encoding} text. Save the file as UTF-8.") from None

    def _encoding(self, sample: bytes) -> str:
        matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
        if not matches:
            raise DataError(f"{self.name} is not a text file in a known encoding. Save it as UTF-8 text.")
        encoding = min(
            (name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index
        )
        if encoding == "cp1252" and b"\0" not in sample and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s is not UTF-8, so it is read as Windows-1252. If that is wrong, save it as UTF-8.",
                self.name,
            )
        return encoding


def _uncut(sample: bytes) -> bytes:
    """Without the character that the end of a chunk may have cut."""
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return sample[:4] if b"\0\0" in (sample[:2], sample[2:4]) else sample[:2] + b"  "
    return sample[:-4] + re.sub(rb"[\xc0-\xff][\x80-\xbf]*\Z", b"", sample[-4:])


def read_text(path: Path) -> str:
    return TextFile(path).read_text()
