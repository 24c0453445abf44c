"""spaCy's training tuples, with the export of NER Annotator, and GLiNER's training data."""

import re
from collections.abc import Iterator

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, records_of
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    checked_mention,
    count_left_out,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import Record


@DatasetReader.register("spacy_tuples")
class SpacyTuplesReader(RecordReader):
    expected = '[text, {"entities": [[start, end, type]]}]'

    def recognises(self, source: Source) -> bool:
        return holds_json(source) and bool(re.search(r'"\s*,\s*\{\s*"entities"\s*:', source.start))

    def draft(self, source: Source) -> Iterator[Draft]:
        for number, (line, pair) in enumerate(self._pairs(source), start=1):
            with self.naming(source, line, number, pair):
                text, mentions = pair[0], [checked_mention(pair[0], *span) for span in pair[1]["entities"]]
                count_left_out(pair[1], [key for key in pair[1] if key != "entities"], source)
            yield annotated_draft(source, line, number, {"text": text}, mentions)

    def _pairs(self, source: Source) -> Iterator[tuple[int, list]]:
        records = records_of(source)
        for line, record in records:
            if isinstance(record, str):  # A pair on a line of its own is a list, whose items come one by one.
                yield line, [record, next(records, (0, None))[1]]
            elif isinstance(record, dict):  # NER Annotator has null for a text that was skipped.
                yield from ((line, pair) for pair in record.get("annotations", [record]) if pair is not None)
            else:
                yield line, record


@DatasetReader.register("gliner")
class GlinerReader(RecordReader):
    expected = "'tokenized_text', and 'ner' with each span's first token, last token and type"

    def owns(self, record: Record) -> bool:
        return "tokenized_text" in record

    def draft(self, source: Source) -> Iterator[Draft]:
        for number, (line, record) in enumerate(records_of(source), start=1):
            with self.naming(source, line, number, record):
                our_record = {"id": record.get("id"), "tokens": record["tokenized_text"]}
                if record.get("ner") is not None:
                    our_record["spans"] = [[first, last + 1, label] for first, last, label in record["ner"]]
                other_keys = [key for key in record if key not in ("id", "tokenized_text", "ner")]
                count_left_out(record, other_keys, source)
            yield annotated_draft(source, line, number, our_record)
