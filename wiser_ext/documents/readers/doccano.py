from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from wiser_ext.documents.document import GoldRelation
from wiser_ext.documents.drafts import Draft, Opinion
from wiser_ext.documents.mentions import UNTYPED, Mention, with_structure
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import records_of
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    annotator_name,
    checked_mention,
    first_item,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS, Record, checked_relation_type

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
        # A member who has marked nothing gets a file too.
        is_blank = "Comments" in record and record.get("label", record.get("entities")) == []
        has_spans = is_blank or _span_key(record) is not None
        return has_text and has_spans and not record.keys() & {"tokens", "spans"}

    def draft(self, source: Source) -> Iterator[Draft]:
        person = _person_of(source)
        for number, (line, record) in enumerate(records_of(source), start=1):
            with self.naming(source, line, number, record):
                text, key = record["text" if "text" in record else "data"], _span_key(record)
                mentions = [_mention(text, span) for span in record[key]] if key else []
                has_relations = isinstance(record.get("relations"), list) and (
                    key == "entities" or record.get("entities") == []
                )
                if has_relations:
                    mentions = _with_relations(mentions, record, source)
                    record = {name: value for name, value in record.items() if name != "relations"}
                by_user = _by_user(record[key], mentions) if key == "annotations" else {}
                others = {
                    name: value
                    for name, value in record.items()
                    if name not in (*RECORD_KEYS, "data", key) and (value != [] or name not in _SPAN_KEYS)
                }
            if isinstance(relations := record.get("relations"), list) and relations:
                source.notes["relations name no entities, and are kept only as metadata."] += len(relations)
            is_labelled = bool(mentions) or self.all_labelled
            if not is_labelled:
                source.notes[
                    "texts have no span, and count as unlabelled. "
                    "If they have no entities, pass --format doccano:all_labelled=true."
                ] += 1
            own = others | {"id": record.get("id", record.get("doc_id")), "text": text}
            gold = mentions if is_labelled else None
            draft = annotated_draft(source, line, number, own, gold, has_relations=has_relations)
            if by_user:
                for user, users_mentions in by_user.items():
                    draft = annotated_draft(source, line, number, own, users_mentions)
                    yield draft._replace(opinion=Opinion(user, draft.id, text, users_mentions))
            elif person is not None:
                opinion = Opinion(person, draft.id, text, gold, is_named_by_file=True, document_id=draft.id)
                yield draft._replace(opinion=opinion)
            else:
                yield draft


def _with_relations(mentions: list[Mention], record: Record, source: Source) -> list[Mention]:
    extents = {
        span["id"]: mention.extent
        for span, mention in zip(record["entities"], mentions, strict=True)
        if isinstance(span, dict) and "id" in span
    }
    relations = []
    for link in record["relations"]:
        if isinstance(link, dict) and link.get("from_id") in extents and link.get("to_id") in extents:
            label = checked_relation_type(link.get("type") or UNTYPED)
            relations.append(GoldRelation(extents[link["from_id"]], extents[link["to_id"]], label))
        else:
            source.notes["relations lack one of their two entities, and are left out."] += 1
    return with_structure(mentions, {}, relations)


def _person_of(source: Source) -> str | None:
    """An export's folder has a file for each member. With a project for each, the folders have the names."""
    if source.name_in_folder is None:
        return None
    path = PurePosixPath(source.name_in_folder.removesuffix(".gz"))
    return path.parent.name if path.stem in ("all", "admin") and path.parent.name else path.stem


def _by_user(spans: list[Any], mentions: list[Mention]) -> dict[str, list[Mention]]:
    """Early releases put everybody's spans in one record, each with its user."""
    by_user: dict[str, list[Mention]] = {}
    for span, mention in zip(spans, mentions, strict=True):
        if not isinstance(span, dict) or span.get("user") is None:
            return {}
        by_user.setdefault(annotator_name(span["user"]), []).append(mention)
    return by_user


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
