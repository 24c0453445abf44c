"""The one place where users' files are unpacked and decoded. They are read bit by bit."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import chardet

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError

_GZIP_MARK = b"\x1f\x8b"
_CHUNK_BYTES = 2**18
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# These would be taken for English from Windows that has only a few signs such as ® or a curly apostrophe.
# The letters of cp437 are in cp850 too.
_RARE_ENCODINGS = """utf-7 hz hp-roman8 mac-iceland mac-latin2 mac-turkish cp437 cp775 cp857 cp860 cp861 cp863
    cp865 iso8859-3 iso8859-4 iso8859-10 iso8859-13 iso8859-14 iso8859-16""".split()


class TextFile:
    """In any common encoding, gzipped or not. All line ends become `\\n`."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = name or str(path)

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
                raise DataError(f"{self.name} is not a text file. Unpack it, or save it as UTF-8 text.")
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
        if self.path.is_file():  # A pipe can be read only once.
            for chunk in self.byte_chunks():
                if (size := size + len(chunk)) > limits.WHOLE_FILE_BYTES:
                    raise DataError(
                        f"{self.name} is read whole, and is over {limits.WHOLE_FILE_BYTES >> 30} GiB. "
                        "Split it."
                    )

    def _decoded(self) -> Iterator[str]:
        encoding, line, chunks = "ascii", 1, self.byte_chunks()
        decoder = codecs.getincrementaldecoder(encoding)()
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            for chunk in chunks:
                # A file is read bit by bit, and its ASCII start says nothing of its encoding.
                if encoding == "ascii" and (not chunk.isascii() or b"\0" in chunk):
                    chunk += next(chunks, b"")
                    encoding = self._encoding(chunk)
                    decoder = codecs.getincrementaldecoder(encoding)()
                if encoding != "ascii" and not encoding.lower().startswith("utf") and _is_mostly_utf8(chunk):
                    raise DataError(f"{self.name} mixes UTF-8 with another encoding. Save it as UTF-8.")
                text = line_ends.decode(decoder.decode(chunk))
                line += text.count("\n")
                yield text
            yield line_ends.decode(decoder.decode(b"", final=True), final=True)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            raise self.error(line, f"not valid {encoding} text. Save the file as UTF-8.") from None

    def _encoding(self, sample: bytes) -> str:
        encoding = chardet.detect(
            sample,
            encoding_era=chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME,
            exclude_encodings=_RARE_ENCODINGS,
            max_bytes=len(sample),
            prefer_superset=True,
        )["encoding"]
        if encoding is None:
            raise DataError(f"{self.name} is not a text file. Unpack it, or save it as UTF-8 text.")
        return encoding


def _is_mostly_utf8(content: bytes) -> bool:
    others = _NOT_ASCII.findall(content.decode(errors="replace"))
    return 0 < len(others) >= 2 * others.count("\ufffd")


def read_text(path: Path) -> str:
    return TextFile(path).read_text()
