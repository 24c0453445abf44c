import json
from collections.abc import Iterator
from typing import Any

from wiser_ext.core.errors import abridge
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import is_parquet, parquet_schema, records_of
from wiser_ext.documents.readers.record_reader import RecordReader, annotated_draft, first_item
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS, Record
from wiser_ext.documents.tag_spellings import PLACEHOLDERS, standard_tags
from wiser_ext.sequences.spans import spans_from_tags

_TOKEN_KEYS = ("tokens", "words", "token", "sentence", "text")
_TAG_KEYS = ("ner_tags", "ner_labels", "ner", "tags", "labels", "label", "bio_tags", "iob_tags", "tag")


@DatasetReader.register("huggingface")
class HuggingFaceReader(RecordReader):
    """Token classification: a list of tokens and one of tags, in JSONL or Parquet.

    Tags that are numbers get their names from the Parquet file, or else from `tag_names`.
    """

    expected = "a list under 'tokens', and one as long under 'ner_tags' or 'tags'"

    def __init__(
        self, tag_column: str | None = None, tag_names: list[str] | str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.tag_column = tag_column
        self.tag_names = tag_names.split(",") if isinstance(tag_names, str) else tag_names

    def owns(self, record: Record) -> bool:
        is_ours = record.keys() & {"spans", "token_offsets", "unary_marginals", "tag_votes"}
        return not is_ours and _token_key(record) is not None and self._tag_key(record) is not None

    def draft(self, source: Source) -> Iterator[Draft]:
        stored_names = _class_names(source)
        for number, (line, record) in enumerate(records_of(source), start=1):
            with self.naming(source, line, number, record):
                token_key, tag_key = _token_key(record) or "tokens", self._tag_key(record)
                own = {
                    key: value
                    for key, value in record.items()
                    if key not in (*RECORD_KEYS, token_key, tag_key)
                }
                own |= {"id": record.get("id"), "tokens": list(tokens := record[token_key])}
                if self.tag_column is not None and self.tag_column not in record:
                    raise ValueError(f"it has no '{self.tag_column}', only {abridge(list(record))}.")
                tags = record[tag_key] if tag_key else []
                # The Hub hides a test split's tags behind -1.
                if any(tag not in (None, -1, -100, *PLACEHOLDERS) for tag in tags):
                    if len(tags) != len(tokens):
                        raise ValueError(
                            f"it has {len(tags)} tags for {len(tokens)} tokens. Give one for each."
                        )
                    names = self.tag_names or stored_names.get(tag_key or "")
                    own["spans"] = spans_from_tags(standard_tags([_name(tag, names) for tag in tags]))
            yield annotated_draft(source, line, number, own)

    def _tag_key(self, record: Record) -> str | None:
        tokens = record.get(_token_key(record) or "tokens")
        for key in [self.tag_column] if self.tag_column else _TAG_KEYS:
            tags = record.get(key)
            if isinstance(tags, list) and not isinstance(first_item(tags), list | dict):
                # Under a name like "tags", a list of another length may be about the whole text.
                is_parallel = isinstance(tokens, list) and len(tags) == len(tokens)
                if is_parallel or key.startswith("ner") or self.tag_column or "O" in tags:
                    return key
        return None


def _token_key(record: Record) -> str | None:
    return next((key for key in _TOKEN_KEYS if isinstance(first_item(record.get(key)), str)), None)


def _name(tag: Any, names: list[str] | None) -> str:
    if isinstance(tag, str) and not tag.isdecimal():
        return tag.strip()
    if names is None:
        raise ValueError(
            "its tags are numbers, and the file does not name them. Pass --format "
            "huggingface:tag_names=O,B-PER,I-PER with the names in their order, or --format jsonl to "
            "leave them out."
        )
    number = int(tag) if isinstance(tag, str) else whole(tag)
    if number not in range(len(names)):
        raise ValueError(f"it has the tag {abridge(tag)}, but only 0 to {len(names) - 1} have a name.")
    return names[number].strip()


def _class_names(source: Source) -> dict[str, list[str]]:
    """By column, as `datasets` stores them in a Parquet file."""
    stored = (parquet_schema(source).metadata or {}).get(b"huggingface") if is_parquet(source) else None
    try:
        features = json.loads(stored or "{}").get("info", {}).get("features", {})
        items = {
            column: feature[0] if isinstance(feature, list) else feature.get("feature", {})
            for column, feature in features.items()
        }
        return {column: list(map(str, item["names"])) for column, item in items.items() if "names" in item}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
