"""Tells a file's format from its content."""

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.data.document import Document
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source

_BINARY_FORMATS = ("posterior", "docbin")
# The most distinctive first. What none of them recognises is plain text.
_FORMATS = (
    *_BINARY_FORMATS,
    "brat",
    "wrench",
    "label_studio",
    "prodigy",
    "jsonl",
    *("pubtator", "semeval", "bioc", "conll2012_srl", "conll", "table"),
)


@DatasetReader.register("auto")
class AutoReader(DatasetReader):
    def reader_for(self, source: Source) -> DatasetReader:
        return _detect(self, source)


class _Preferring(DatasetReader):
    """Leaves to another reader what that can read, and tells the format of all else."""

    def __init__(self, own: DatasetReader) -> None:
        vars(self).update(vars(own), file_pattern=own.file_pattern)
        self._own = own

    def reader_for(self, source: Source) -> DatasetReader:
        own = self._own
        is_binary = any(own.as_format(name).recognises(source) for name in _BINARY_FORMATS)
        return own.reader_for(source) if not is_binary and own.recognises(source) else _detect(own, source)


def any_format(format: str | None = None, reader: DatasetReader | None = None) -> DatasetReader:
    """`reader` lends its settings, and itself reads what it can."""
    own = reader or AutoReader()
    return _Preferring(own) if format is None else own.as_format(format)


def read_documents(
    path: StrPath, format: str | None = None, reader: DatasetReader | None = None
) -> list[Document]:
    """Reads a file or folder of any format. `reader` lends its settings, and itself reads what it can."""
    return any_format(format, reader).read(path)


def _detect(settings: DatasetReader, source: Source) -> DatasetReader:
    for name in _FORMATS:
        reader = settings.as_format(name)
        if reader.recognises(source):
            return reader
    if source.head and source.head[0].startswith("<?xml"):
        raise DataError(f"{source.name} is XML, but not BioC or SemEval. Convert it, or pass --format text.")
    return settings.as_format("text")
