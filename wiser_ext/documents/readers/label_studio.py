"""Label Studio's exports. JSON has a record for each task, and JSON-MIN and CSV one for each annotation."""

import bisect
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from wiser_ext.core.errors import abridge, suggest
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.drafts import Draft, Opinion
from wiser_ext.documents.mentions import Mention
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import holds_json, is_parquet, records_of
from wiser_ext.documents.readers.label_studio_results import (
    ARCS,
    NAME,
    Checkboxes,
    Regions,
    is_region,
    regions_in,
)
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    annotator_name,
    checked_mention,
    first_item,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.table import named_rows
from wiser_ext.documents.records import Record

_BOOKKEEPING = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")


_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")

# For each name of regions, how well its regions fit the text under each key of the data.
_Fits = dict[str, Counter[str]]


class _Task(NamedTuple):
    id: Any
    texts: dict[str, str]
    regions: Regions | None  # None if nobody has annotated it.
    predicted: Regions | None
    left_out: Counter[str]  # How many of each kind of thing are not read.
    is_blank: bool = False  # The annotation holds nothing at all, not even a choice.
    time: str = ""
    annotator: str | None = ""  # None is for a ground truth that names nobody.
    is_ground_truth: bool = False


@DatasetReader.register("label_studio")
class LabelStudioReader(RecordReader):
    """A task's gold is its annotation that is marked as ground truth, or else what most people marked.

    Of one person's annotations of a task, the latest counts.

    If the project marks several texts of a task, such as a title and a body, each is a document.
    """

    expected = "'data' with 'text', and 'annotations' with a 'result'"

    def __init__(self, text_column: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_column = text_column

    def owns(self, record: Record) -> bool:
        if "tokens" in record:
            return False
        is_task = isinstance(record.get("data"), dict) and not record.keys() & {"text", "sentence"}
        has_regions = any(is_region(first_item(value)) for key, value in record.items() if key != "spans")
        return is_task or "annotation_id" in record or has_regions

    def recognises(self, source: Source) -> bool:
        headers = map(_as_key, source.head[:3])
        return any(
            "annotation_id" in line and "annotator" in line and "lead_time" in line for line in headers
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        latest: dict[tuple[object, str | None], tuple[bool, str, int]] = {}
        annotators: set[str | None] = set()
        fits: _Fits = {}
        has_regions = False
        has_relations = False
        checkboxes = Checkboxes()
        for number, line, record, task in self._tasks(source):
            rank = task.regions is not None, task.time, number
            key = _identity(task, number), task.annotator
            latest[key] = max(rank, latest.get(key, rank))
            if task.regions is not None:
                annotators.add(task.annotator)
            has_regions |= bool(task.regions)
            has_relations |= any(region.get(ARCS) for region in _all_regions(task))
            _add_fits(task, fits)
            with self.naming(source, line, number, record):
                checkboxes.add(_all_regions(task))
        # In a folder, the colleagues may be in other files.
        may_be_shared = len(annotators) > 1 or (source.name_in_folder is not None and any(annotators))
        annotated = {identity for (identity, _), rank in latest.items() if rank[0]}
        for number, line, record, task in self._tasks(source):
            identity = _identity(task, number)
            is_outdone = task.regions is None and identity in annotated
            if is_outdone or latest[identity, task.annotator][2] != number:
                source.notes["annotations are left out, since their tasks have a later one."] += 1
                continue
            source.notes.update(task.left_out)
            # A project without any region may be one of classifying texts.
            if not has_regions and not task.is_blank:
                task = task._replace(regions=None)
            with self.naming(source, line, number, record):
                parts = list(self._parts(task, record, fits, checkboxes, source))
            for part, (our_record, gold, predicted) in enumerate(parts):
                draft = annotated_draft(source, line, number, our_record, gold, predicted, has_relations)
                if may_be_shared and task.regions is not None:
                    text_id = f"{draft.id} {part}"
                    opinion = Opinion(task.annotator, text_id, our_record["text"], gold, task.is_ground_truth)
                    draft = draft._replace(opinion=opinion)
                yield draft

    def _parts(
        self, task: _Task, record: Record, fits: _Fits, checkboxes: Checkboxes, source: Source
    ) -> Iterator[tuple[Record, list[Mention] | None, list[Mention] | None]]:
        """A record for each of the task's texts that are read, with its gold and its predictions."""
        shown = task.predicted if task.regions is None else task.regions
        key_of = {
            name: self._marked_key(name, fit, task, name in (shown or {})) for name, fit in fits.items()
        }
        keys = self._keys_to_read(task, set(key_of.values()))
        regions: dict[str, list[Record]] = {key: [] for key in keys}
        for name, named_regions in (shown or {}).items():
            if key_of[name] in keys:
                regions[key_of[name]] += named_regions
            else:
                source.notes[f"regions are in '{key_of[name]}', which is not read."] += len(named_regions)
        data = record["data"] if isinstance(record.get("data"), dict) else {}
        columns = {key: value for key, value in data.items() if key not in ("id", *keys)}
        has_several_texts = self.text_column is None and len(set(key_of.values())) > 1
        for key in keys:
            our_record: Record = {"id": task.id, "text": task.texts[key]}
            if has_several_texts and task.id is not None:
                our_record["id"] = f"{whole(task.id)}:{key}"
            if columns:
                our_record["columns"] = columns
            mentions = _mentions(task.texts[key], regions[key], checkboxes, source)
            if shown is None or (key_of and key not in key_of.values()):
                yield our_record, None, None
            elif task.regions is None:
                yield our_record, None, mentions
            else:
                yield our_record, mentions, None

    def _tasks(self, source: Source) -> Iterator[tuple[int, int, Any, _Task]]:
        is_table = not is_parquet(source) and not holds_json(source)
        for number, (line, record) in enumerate(
            _table_records(source) if is_table else records_of(source), 1
        ):
            with self.naming(source, line, number, record):
                tasks = _full_tasks(record) if isinstance(record.get("data"), dict) else [_flat_task(record)]
            for task in tasks:
                yield number, line, record, task

    def _marked_key(self, name: str, fit: Counter[str], task: _Task, has_regions: bool) -> str:
        """The key whose texts the regions of this name fit best, as an export does not say which it is."""
        # A task may lack a text that others have, such as a title, or hold it under another key.
        keys = list(task.texts if has_regions else fit)
        best = max((fit[key] for key in keys), default=0)
        return self._one_key([key for key in keys if fit[key] == best], name)

    def _one_key(self, keys: list[str], name: str | None = None) -> str:
        for key in (name, self.text_column, "text"):
            if key is not None and key in keys:
                return key
        if len(keys) != 1:
            raise ValueError(
                f"it has texts under {abridge(keys)}. Put the one to read under 'text', "
                "or pass --format label_studio:text_column=NAME."
            )
        return keys[0]

    def _keys_to_read(self, task: _Task, marked_keys: set[str]) -> list[str]:
        if self.text_column is None:
            return [key for key in task.texts if key in marked_keys] or [self._one_key(list(task.texts))]
        if self.text_column not in task.texts:
            raise ValueError(
                f"it has no text under '{self.text_column}'. {suggest(self.text_column, task.texts)}"
            )
        return [self.text_column]


def _add_fits(task: _Task, fits: _Fits) -> None:
    """A text gets a point for holding a region's words, and another for holding them at its offsets.

    A key that is named like the region's tag has the first point in any case.
    """
    for name, regions in (task.regions or task.predicted or {}).items():
        fit = fits.setdefault(name, Counter())
        for region, (key, text) in itertools.product(regions, task.texts.items()):
            quoted = str(region.get("text") or "")
            start = whole(region["start"])
            is_quoted = bool(quoted) and quoted in text
            is_in_place = is_quoted and isinstance(start, int) and text.startswith(quoted, start)
            fit[key] += (is_quoted or key == name) + is_in_place


def _identity(task: _Task, number: int) -> tuple[str, int]:
    return ("", number) if task.id is None else (str(task.id), hash(tuple(task.texts.values())))


def _texts(data: Record) -> dict[str, str]:
    return {key: value for key, value in data.items() if isinstance(value, str) and key not in _BOOKKEEPING}


def _time(annotation: Record) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _full_tasks(record: Record) -> list[_Task]:
    """The task as each of its annotators left it."""
    listed = record.get("annotations") or record.get("completions") or []
    by_annotator: dict[str, list[Record]] = {}
    for entry in listed:
        if not entry.get("was_cancelled") and not entry.get("skipped"):
            name = annotator_name(entry.get("completed_by", entry.get("annotator")))
            by_annotator.setdefault(name, []).append(entry)
    if not by_annotator:
        return [_full_task(record, [])]
    tasks: list[_Task] = []
    for name, done in by_annotator.items():
        # The predictions are counted as left out with the first annotator only.
        task = _full_task(record | {"predictions": []} if tasks else record, done)
        is_nobodys = task.is_ground_truth and not name and len(by_annotator) > 1
        tasks.append(task._replace(annotator=None if is_nobodys else name))
    return tasks


def _full_task(record: Record, done: list[Record]) -> _Task:
    gold = max(
        reversed(done), key=lambda entry: (bool(entry.get("ground_truth")), _time(entry)), default=None
    )
    # An export may list only the predictions' ids.
    predictions = [entry for entry in record.get("predictions") or [] if isinstance(entry, dict)]
    left_out: Counter[str] = Counter()
    if len(done) > 1:
        left_out["annotations are left out, since their tasks have a later one or a ground truth."] = (
            len(done) - 1
        )
    if unread := len(predictions) - (gold is None and bool(predictions)):
        left_out["predictions are left out, since their tasks have an annotation or a later one."] = unread
    return _Task(
        record["data"].get("id", record.get("id")),
        _texts(record["data"]),
        None if gold is None else regions_in(gold["result"], left_out),
        regions_in(predictions[-1]["result"], left_out) if predictions and gold is None else None,
        left_out,
        is_blank=gold is not None and not gold["result"],
        is_ground_truth=gold is not None and bool(gold.get("ground_truth")),
    )


def _all_regions(task: _Task) -> Iterator[Record]:
    return itertools.chain(*(task.regions or task.predicted or {}).values())


def _flat_task(record: Record) -> _Task:
    regions = {
        name: list(filter(is_region, value))
        for name, value in record.items()
        if isinstance(value, list) and any(map(is_region, value))
    }
    is_annotated = bool(regions) or record.get("annotation_id") not in (None, "")
    return _Task(
        record.get("id"),
        _texts(record),
        regions if is_annotated else None,
        None,
        Counter(),
        time=_time(record),
        annotator=annotator_name(record.get("annotator")),
    )


def _as_key(heading: str) -> str:
    """A spreadsheet may have `Lead Time` for `lead_time`."""
    return heading.strip().lower().replace(" ", "_")


def _table_records(source: Source) -> Iterator[tuple[int, Record]]:
    for line, cells in named_rows(source, "annotation_id", "annotation id"):
        record: Record = {}
        for heading, cell in cells.items():
            key = _as_key(heading) if _as_key(heading) in (*_BOOKKEEPING, "text") else heading
            record[key] = _regions_or_text(cell, source, line)
        if any(text.strip() for text in _texts(record).values()):
            yield line, record
        else:
            source.notes["rows have no text, and are skipped."] += 1


def _regions_or_text(cell: str, source: Source, line: int) -> Any:
    if not _LIST_OF_OBJECTS.match(cell):
        return cell
    try:
        return json.loads(cell.strip())
    except (ValueError, RecursionError):
        if "start" not in cell or "labels" not in cell:
            return cell
        raise source.error(
            line, f"the regions {abridge(cell)} are not valid JSON. Export the project again."
        ) from None


def _mentions(text: str, regions: list[Record], checkboxes: Checkboxes, source: Source) -> list[Mention]:
    mentions = []
    for region in regions:
        if "startOffset" in region or str(region["start"]).startswith("/"):
            raise ValueError("its regions are in HTML or paragraphs. Export a project with a <Text> tag.")
        labels = region["labels"] if "labels" in region else [path[-1] for path in region["taxonomy"]]
        if not labels:
            source.notes["regions have no label, and are skipped."] += 1
        for label in [labels] if isinstance(labels, str) else labels:
            attributes = checkboxes.attributes_of(region, label)
            mention = checked_mention(
                text, region["start"], region["end"], label, region.get("text", ""), attributes=attributes
            )
            mention = mention._replace(name=region.get(NAME, ""), arcs=tuple(region.get(ARCS, ())))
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
