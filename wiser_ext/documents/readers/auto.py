"""Tells a file's format from its suffix and its content."""

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, is_parquet, records_of
from wiser_ext.documents.readers.record_reader import RecordReader
from wiser_ext.documents.readers.source import Source

# In each group, the most distinctive first.
_BINARY_FORMATS = ("posterior", "docbin", "pdf", "docx")
_RECORD_FORMATS = ("label_studio", "prodigy", "bioc", "huggingface", "gliner", "doccano", "jsonl")
_TEXT_FORMATS = (
    *("webanno", "token_table", "html", "brat", "semeval", "bioc", "pubmed", "jats", "medline", "pubtator"),
    *("conll2012_srl", "conllu", "conll", "label_studio", "table"),
)
_OTHER_DOCUMENTS = (".rtf", ".doc", ".odt", ".pages", ".ppt", ".pptx", ".epub", ".msg")
_BUILT_IN_FORMATS = (*_BINARY_FORMATS, *_RECORD_FORMATS, *_TEXT_FORMATS, "wrench", "spacy_tuples", "text")


@DatasetReader.register("auto")
class AutoReader(DatasetReader):
    def reader_for(self, source: Source) -> DatasetReader:
        return _detect(self, source)


class _Preferring(DatasetReader):
    """Leaves to a user's own reader what that can read, and tells the format of all else."""

    def __init__(self, own: DatasetReader) -> None:
        # A model that learned from brat's files still tags every file of a folder.
        pattern = "*" if type(own) is DatasetReader.by_name("brat") else own.file_pattern
        vars(self).update(vars(own), file_pattern=pattern)
        self._own = own

    def reader_for(self, source: Source) -> DatasetReader:
        own = self._own
        is_built_in = type(own) in map(DatasetReader.by_name, _BUILT_IN_FORMATS)
        if is_built_in or is_parquet(source) or own.as_format("docbin").recognises(source):
            return _detect(own, source)
        return own.reader_for(source) if own.recognises(source) else _detect(own, source)


def any_format(format: str | None = None, reader: DatasetReader | None = None) -> DatasetReader:
    """`reader` lends its settings, and itself reads what it can."""
    own = reader or AutoReader()
    return _Preferring(own) if format is None else own.as_format(format)


def read_documents(
    path: StrPath, format: str | None = None, reader: DatasetReader | None = None
) -> list[Document]:
    """Reads a file or folder of any format.

    Args:
        path: A file, a folder, or "-" for standard input.
        format: A reader's name, as in "conll" or "conll:tag_column=2". The default is to detect it.
        reader: Lends its settings, and itself reads what it can.

    Examples:
        >>> read_documents("data/sample/train.txt")[0].spans is None
        True
    """
    return any_format(format, reader).read(path)


def _detect(settings: DatasetReader, source: Source) -> DatasetReader:
    def first_of(*names: str) -> DatasetReader | None:
        return next((reader for reader in map(settings.as_format, names) if reader.recognises(source)), None)

    source.is_detected = True
    if reader := first_of(*_BINARY_FORMATS):
        return reader
    if source.suffix in WORKBOOK_SUFFIXES:
        return first_of("token_table") or settings.as_format("table")
    if source.suffix in _OTHER_DOCUMENTS or source.first_bytes.startswith(b"{\\rtf"):
        raise DataError(f"{source.name} is in a format that cannot be read. Save it as .docx, PDF or text.")
    if is_parquet(source):
        return _by_records(settings, source, "table")
    if holds_json(source):
        return first_of("spacy_tuples", "wrench") or _by_records(settings, source, "jsonl")
    if reader := first_of(*_TEXT_FORMATS):
        return reader
    is_declared = source.start[:20].lower().startswith(("<?xml", "<!doctype", "<html"))
    if is_declared or (source.xml_root and source.suffix in (".xml", ".nxml", ".html", ".htm")):
        raise DataError(
            f"{source.name} is XML, but not BioC, PubMed, JATS or SemEval. Convert it, or pass --format text."
        )
    return settings.as_format("text")


def _by_records(settings: DatasetReader, source: Source, default: str) -> DatasetReader:
    """The first record that says whose it is decides. Those before it may be bare text."""
    readers = [
        reader for reader in map(settings.as_format, _RECORD_FORMATS) if isinstance(reader, RecordReader)
    ]
    for _, record in records_of(source):
        if not isinstance(record, dict):
            break
        for reader in readers:
            if reader.owns(record):
                return reader
    return settings.as_format(default)
