"""Label Studio's exports. JSON has a record for each task, and JSON-MIN and CSV one for each annotation."""

import bisect
import contextlib
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from wiser_ext.core.errors import abridge, suggest
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import Mention
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, is_parquet, records_of
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    checked_mention,
    first_item,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.table import named_rows
from wiser_ext.documents.records import Record

_BOOKKEEPING = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")


class _Task(NamedTuple):
    id: Any
    texts: dict[str, str]
    regions: list[Record] | None  # None if nobody has annotated it.
    predicted: list[Record] | None = None
    is_blank: bool = False  # The annotation holds nothing at all, not even a choice.
    time: str = ""


@DatasetReader.register("label_studio")
class LabelStudioReader(RecordReader):
    """A task's gold is its annotation that is marked as ground truth, or else its latest."""

    expected = "'data' with 'text', and 'annotations' with a 'result'"

    def __init__(self, text_column: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_column = text_column

    def owns(self, record: Record) -> bool:
        if "tokens" in record:
            return False
        is_task = isinstance(record.get("data"), dict) and not record.keys() & {"text", "sentence"}
        has_regions = any(_is_region(first_item(value)) for key, value in record.items() if key != "spans")
        return is_task or "annotation_id" in record or has_regions

    def recognises(self, source: Source) -> bool:
        return any(
            "annotation_id" in line and "annotator" in line and "lead_time" in line
            for line in source.head[:3]
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        latest: dict[tuple[str, int], tuple[bool, str, int]] = {}
        fits: Counter[str] = Counter()  # How many regions quote the text under each key.
        has_regions = False
        for number, _, _, task in self._tasks(source):
            rank = task.regions is not None, task.time, number
            latest[_identity(task, number)] = max(rank, latest.get(_identity(task, number), rank))
            has_regions |= bool(task.regions)
            for region in task.regions or task.predicted or []:
                quoted = str(region.get("text", ""))
                fits.update(key for key, text in task.texts.items() if quoted and quoted in text)
        for number, line, record, task in self._tasks(source):
            if latest[_identity(task, number)][2] != number:
                source.notes["annotations are left out, since their tasks have a later one."] += 1
                continue
            with self.naming(source, line, number, record):
                text = task.texts[self._text_key(task, fits)]
                # A project without any region may be one of classifying texts.
                regions = task.regions if has_regions or task.is_blank else None
                gold, predicted = (
                    None if r is None else _mentions(text, r, source) for r in (regions, task.predicted)
                )
                data = record["data"] if isinstance(record.get("data"), dict) else {}
                others = {k: v for k, v in data.items() if k not in ("id", self._text_key(task, fits))}
            own = {"id": task.id, "text": text} | ({"columns": others} if others else {})
            yield annotated_draft(source, line, number, own, gold, predicted if gold is None else None)

    def _tasks(self, source: Source) -> Iterator[tuple[int, int, Any, _Task]]:
        is_table = not is_parquet(source) and not holds_json(source)
        for number, (line, record) in enumerate(
            _table_records(source) if is_table else records_of(source), 1
        ):
            with self.naming(source, line, number, record):
                task = _full_task(record) if isinstance(record.get("data"), dict) else _flat_task(record)
            yield number, line, record, task

    def _text_key(self, task: _Task, fits: Counter[str]) -> str:
        if self.text_column is not None:
            if self.text_column not in task.texts:
                raise ValueError(
                    f"it has no text under '{self.text_column}'. {suggest(self.text_column, task.texts)}"
                )
            return self.text_column
        best = max((fits[key] for key in task.texts), default=0)
        keys = [key for key in task.texts if fits[key] == best]
        if "text" not in keys and len(keys) != 1:
            raise ValueError(
                f"it has texts under {abridge(keys)}. Put the one to read under 'text', "
                "or pass --format label_studio:text_column=NAME."
            )
        return "text" if "text" in keys else keys[0]


def _identity(task: _Task, number: int) -> tuple[str, int]:
    return ("", number) if task.id is None else (str(task.id), hash(tuple(task.texts.values())))


def _is_region(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "start" in value
        and any(key.endswith(("labels", "taxonomy")) for key in value)
    )


def _texts(data: Record) -> dict[str, str]:
    return {key: value for key, value in data.items() if isinstance(value, str) and key not in _BOOKKEEPING}


def _time(annotation: Record) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _full_task(record: Record) -> _Task:
    def regions(annotation: Record) -> list[Record]:
        return [entry["value"] for entry in annotation["result"] if _is_region(entry.get("value"))]

    listed = record.get("annotations") or record.get("completions") or []
    done = [entry for entry in listed if not entry.get("was_cancelled") and not entry.get("skipped")]
    gold = max(
        reversed(done), key=lambda entry: (bool(entry.get("ground_truth")), _time(entry)), default=None
    )
    predictions = [
        entry for entry in record.get("predictions") or [] if isinstance(entry, dict)
    ]  # Or their ids.
    return _Task(
        record["data"].get("id", record.get("id")),
        _texts(record["data"]),
        None if gold is None else regions(gold),
        regions(predictions[-1]) if predictions else None,
        is_blank=gold is not None and not gold["result"],
    )


def _flat_task(record: Record) -> _Task:
    regions = [
        item for value in record.values() if isinstance(value, list) for item in value if _is_region(item)
    ]
    is_annotated = bool(regions) or record.get("annotation_id") not in (None, "")
    return _Task(record.get("id"), _texts(record), regions if is_annotated else None, time=_time(record))


def _table_records(source: Source) -> Iterator[tuple[int, Record]]:
    for line, cells in named_rows(source, "annotation_id"):
        record: Record = dict(cells)
        for key, cell in cells.items():
            with contextlib.suppress(ValueError, RecursionError):
                record[key] = json.loads(cell) if cell.startswith("[{") else cell
        yield line, record


def _mentions(text: str, regions: list[Record], source: Source) -> list[Mention]:
    mentions = []
    for region in regions:
        if not isinstance(whole(region["start"]), int) or "startOffset" in region:
            raise ValueError("its regions are in HTML or paragraphs. Export a project with a <Text> tag.")
        labels = region["labels"] if "labels" in region else [path[-1] for path in region["taxonomy"]]
        if not labels:
            source.notes["regions have no label, and are skipped."] += 1
        for label in [labels] if isinstance(labels, str) else labels:
            mention = checked_mention(text, region["start"], region["end"], label, region.get("text", ""))
            # It writes a line end in a quotation as a backslash and an n.
            mentions.append(
                mention if mention.text in text else mention._replace(text=mention.text.replace("\\n", "\n"))
            )
    readings = [
        [m._replace(start=_position(units, m.start), end=_position(units, m.end)) for m in mentions]
        for units in _ways_to_count(text)
    ]
    best = max(readings, key=lambda reading: sum(text[m.start : m.end] == m.text for m in reading))
    return [mention._replace(text=mention.text or text[mention.start : mention.end]) for mention in best]


def _ways_to_count(text: str) -> Iterator[list[int] | None]:
    """The offset of each character. Older releases count UTF-16 units, and may drop carriage returns."""
    yield None
    if "\r" in text or max(text, default="") > "\uffff":
        for wide, carriage_return in ((2, 1), (2, 0), (1, 0)):
            sizes = (wide if c > "\uffff" else carriage_return if c == "\r" else 1 for c in text)
            yield list(itertools.accumulate(sizes, initial=0))


def _position(units: list[int] | None, offset: int) -> int:
    return offset if units is None else bisect.bisect_left(units, offset)
