"""Chooses the copier for a file, by the reader that `predict` would read it with."""

from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.documents.copies.base import Choices, Copier
from wiser_ext.documents.copies.records import RecordCopier
from wiser_ext.documents.copies.tables import CsvCopier, WorkbookCopier
from wiser_ext.documents.copies.texts import ExtractCopier, TextCopier
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, is_parquet
from wiser_ext.documents.readers.source import Source

_FORMATS_OF_RECORDS = ("jsonl", "prodigy", "doccano", "label_studio", "huggingface")


def copier_for(source: Source, choices: Choices) -> Copier:
    """A user's own reader gives text, since only it knows where else its format holds any."""
    reader = choices.reader.reader_for(source)
    choices = choices._replace(reader=reader)

    def reads_as(*formats: str) -> bool:
        return type(reader) in map(DatasetReader.by_name, formats)

    if reads_as("text"):
        return TextCopier(source, choices)
    if reads_as("docx"):
        from wiser_ext.documents.copies.word import WordCopier  # It imports lxml.

        return WordCopier(source, choices)
    if reads_as("table", *_FORMATS_OF_RECORDS) and is_parquet(source):
        return RecordCopier(source, choices)
    if reads_as("table"):
        return (WorkbookCopier if source.suffix in WORKBOOK_SUFFIXES else CsvCopier)(source, choices)
    if reads_as(*_FORMATS_OF_RECORDS) and holds_json(source):
        return RecordCopier(source, choices)
    return ExtractCopier(source, choices)
