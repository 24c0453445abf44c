"""Copies of JSON records, with every key and value at any depth."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from wiser_ext.core import limits
from wiser_ext.core.json_stream import is_too_deep
from wiser_ext.documents.copies.base import Choices, Edit, Passage
from wiser_ext.documents.copies.fields import Field, FieldCopier, Kind
from wiser_ext.documents.copies.labels import distinct
from wiser_ext.documents.readers.containers import is_parquet, parquet_row_count, records_of
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS

# They repeat the text, or count its characters and tokens, which the replacements shift.
_ANNOTATION_KEYS = {
    *RECORD_KEYS,
    *"annotations drafts entities label ner ner_tags predictions relations tokenized_text words".split(),
} - {"id", "text", "sentence"}


class _Number(NamedTuple):
    value: int | float
    field: Field


class _Object(NamedTuple):
    items: list[tuple[Field, Any]]


class RecordCopier(FieldCopier):
    noun = "key"

    def __init__(self, source: Source, choices: Choices) -> None:
        super().__init__(source, choices)
        if is_parquet(source):
            self.suffix = ".jsonl"
            self.note = "A Parquet file comes out as JSONL."
        self._is_list = self.suffix is None and source.start.startswith("[")

    def count_lines(self) -> int:
        return parquet_row_count(self.source) if self.suffix else super().count_lines()

    def passages(self) -> Iterator[Passage]:
        for number, (line, record) in enumerate(records_of(self.source), start=1):
            if is_too_deep(record):
                raise self.source.error(line, f"it is nested over {limits.NESTING} levels deep. Flatten it.")
            fields: list[Field] = []
            if isinstance(record, dict):
                record = self._without_annotations(record)
            yield self.passage(fields, self._layout(record, "text", False, fields, number), line)

    def _without_annotations(self, record: dict[str, Any]) -> dict[str, Any]:
        tokens = record.get("tokens")
        has_text = any(key.casefold() in self.text_names for key in record)
        if not has_text and isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
            record = record | {"text": " ".join(tokens)}
        others = {}
        for key, value in record.items():
            if key in _ANNOTATION_KEYS and isinstance(value, list | dict) and not self.is_kept(key):
                self.left_out[f"the key '{key}', which annotates the original text"] = 0
            else:
                others[key] = value
        return others

    def _layout(self, value: Any, name: str, is_kept: bool, fields: list[Field], number: int) -> Any:
        """Returns the value with a field for each text and number in it, and adds those to `fields`."""
        if isinstance(value, list):
            start = len(fields)
            layouts = [self._layout(item, name, is_kept, fields, number) for item in value]
            for field in fields[start:] if all(isinstance(item, str) for item in value) else ():
                if field.kind is Kind.PLAIN and field.original.isdigit() and not is_kept:
                    field.kind = Kind.SHORT  # It may be a token of a telephone number.
            return layouts
        if isinstance(value, dict):
            items = []
            keys = [key for key in value if not self.is_dropped(key)]
            for key, label in zip(keys, self.labels(list(map(_encodable, keys))), strict=True):
                fields.append(label)
                is_item_kept = is_kept or self.is_kept(key)
                items.append((label, self._layout(value[key], label.original, is_item_kept, fields, number)))
            return _Object(items)
        if (
            value is None
            or isinstance(value, bool)
            or (isinstance(value, float) and not math.isfinite(value))
        ):
            return value
        if self.is_row_number(str(value), name, number):
            return value
        field = self.value(_encodable(str(value)), name, is_kept)
        fields.append(field)
        return field if isinstance(value, str) else _Number(value, field)

    def put(self, passage: Passage, edits: Sequence[Sequence[Edit]], file: BinaryIO) -> None:
        record = json.dumps(_filled(self.fill(passage, edits)), ensure_ascii=False)
        if self._is_list:
            file.write(((",\n" if file.tell() else "[\n") + record).encode())
        else:
            file.write(f"{record}\n".encode())

    def finish(self, file: BinaryIO) -> None:
        if self._is_list:
            file.write(b"\n]\n" if file.tell() else b"[]\n")


def _filled(layout: Any) -> Any:
    if isinstance(layout, Field):
        return layout.shown
    if isinstance(layout, _Number):
        return layout.value if layout.field.text == layout.field.original else layout.field.text
    if isinstance(layout, _Object):
        record: dict[str, Any] = {}
        for key, item in layout.items:
            record[distinct(key.shown, record.__contains__)] = _filled(item)
        return record
    return list(map(_filled, layout)) if isinstance(layout, list) else layout


def _encodable(text: str) -> str:
    """JSON may hold half of a surrogate pair, which is no character."""
    return text if text.isascii() else text.encode(errors="replace").decode()
