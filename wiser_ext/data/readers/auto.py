"""Tells a file's format from its content."""

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.data.document import Document
from wiser_ext.data.readers.base import DatasetReader, Source

# The most distinctive first. What none of them recognises is plain text.
_FORMATS = ("posterior", "jsonl", "pubtator", "semeval", "conll")


@DatasetReader.register("auto")
class AutoReader(DatasetReader):
    def read_source(self, source: Source) -> list[Document]:
        return _detect(self, source).read_source(source)


def read_documents(
    path: StrPath, format: str | None = None, reader: DatasetReader | None = None
) -> list[Document]:
    """Reads a file of any format. `reader` lends its settings, and reads the file itself if it can."""
    reader = reader or AutoReader()
    source = Source.open(path)
    if format is not None:
        reader = reader.as_format(format)
    elif reader.as_format("posterior").recognises(source) or not reader.recognises(source):
        reader = _detect(reader, source)
    return reader.read_source(source)


def _detect(settings: DatasetReader, source: Source) -> DatasetReader:
    for name in _FORMATS:
        reader = settings.as_format(name)
        if reader.recognises(source):
            return reader
    if source.head and source.head[0].startswith("<?xml"):
        raise DataError(f"{source.name} is XML, but not SemEval's. Convert it, or pass --format text.")
    return settings.as_format("text")
