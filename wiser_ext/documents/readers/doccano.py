from collections.abc import Iterator
from typing import Any

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import Mention
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import records_of
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    checked_mention,
    first_item,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS, Record

# doccano has used each of these in some release or kind of project.
_SPAN_KEYS = ("entities", "label", "labels", "annotations")


@DatasetReader.register("doccano")
class DoccanoReader(RecordReader):
    """Spans in characters. A text without any may not have been looked at, so it needs `all_labelled`."""

    expected = "'text', and 'label' or 'entities' with a start, an end and a type for each span"

    def __init__(self, all_labelled: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.all_labelled = all_labelled

    def owns(self, record: Record) -> bool:
        has_text = isinstance(record.get("text", record.get("data")), str)
        return has_text and not record.keys() & {"tokens", "spans"} and _span_key(record) is not None

    def draft(self, source: Source) -> Iterator[Draft]:
        for number, (line, record) in enumerate(records_of(source), start=1):
            with self.naming(source, line, number, record):
                text, key = record["text" if "text" in record else "data"], _span_key(record)
                mentions = [_mention(text, span) for span in record[key]] if key else []
                others = {
                    name: value
                    for name, value in record.items()
                    if name not in (*RECORD_KEYS, "data", key) and (value != [] or name not in _SPAN_KEYS)
                }
            if isinstance(relations := record.get("relations"), list) and relations:
                source.notes["relations are kept only as metadata, without their spans' ids."] += len(
                    relations
                )
            is_labelled = bool(mentions) or self.all_labelled
            if not is_labelled:
                source.notes[
                    "texts have no span, and count as unlabelled. "
                    "If they have no entities, pass --format doccano:all_labelled=true."
                ] += 1
            own = others | {"id": record.get("id", record.get("doc_id")), "text": text}
            yield annotated_draft(source, line, number, own, mentions if is_labelled else None)


def _span_key(record: Record) -> str | None:
    for key in _SPAN_KEYS:
        span = first_item(record.get(key))
        is_triple = isinstance(span, list) and len(span) == 3 and isinstance(span[0], int | float)
        if is_triple or (
            isinstance(span, dict) and ("start_offset" in span or {"start", "end"} <= span.keys())
        ):
            return key
    return None


def _mention(text: str, span: Any) -> Mention:
    if isinstance(span, list):
        return checked_mention(text, *span)
    start, end = (span[f"{side}_offset" if "start_offset" in span else side] for side in ("start", "end"))
    return checked_mention(
        text, start, end, span.get("label", span.get("type")), span.get("text"), concept=span.get("kb_id")
    )
