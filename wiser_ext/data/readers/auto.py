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
    def read_source(self, source: Source) -> list[Document]:
        return _detect(self, source).read_source(source)


def read_documents(
    path: StrPath, format: str | None = None, reader: DatasetReader | None = None
) -> list[Document]:
    """Reads a file or folder of any format. `reader` lends its settings, and itself reads what it can."""
    own = reader or AutoReader()
    if format is not None:
        return own.as_format(format).read(path)

    def read_source(source: Source) -> list[Document]:
        is_binary = any(own.as_format(name).recognises(source) for name in _BINARY_FORMATS)
        is_own = not is_binary and own.recognises(source)
        return (own if is_own else _detect(own, source)).read_source(source)

    return own.read_with(read_source, path)


def _detect(settings: DatasetReader, source: Source) -> DatasetReader:
    for name in _FORMATS:
        reader = settings.as_format(name)
        if reader.recognises(source):
            return reader
    if source.head and source.head[0].startswith("<?xml"):
        raise DataError(f"{source.name} is XML, but not BioC or SemEval. Convert it, or pass --format text.")
    return settings.as_format("text")
