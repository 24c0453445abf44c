import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from wiser_ext.documents.document import Extent, GoldRelation
from wiser_ext.documents.drafts import Draft, Opinion
from wiser_ext.documents.mentions import UNTYPED, Mention, with_structure
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.containers import records_of
from wiser_ext.documents.readers.record_reader import (
    RecordReader,
    annotated_draft,
    annotator_name,
    as_offset,
    checked_mention,
    count_left_out,
    first_item,
)
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import RECORD_KEYS, Record, checked_relation_type
from wiser_ext.sequences.spans import OUTSIDE

# In these interfaces a person judges one suggestion or the whole text, and does not mark every entity.
_PARTIAL_VIEWS = ("ner", "spans", "pos", "classification", "choice", "text", "html", "text_input")
_TASK_KEYS = {"_input_hash", "_task_hash", "tokens", "meta"}
_SUGGESTION_KEYS = {"score", "source", "pattern"}
# A session that nobody has named is called by the time at which it began.
_TIME_OF_A_SESSION = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


@DatasetReader.register("prodigy")
class ProdigyReader(RecordReader):
    """An accepted task is gold. The spans of one without an answer are predictions, unless `all_labelled`."""

    expected = "'text', and 'spans' with 'start', 'end' and 'label'"

    def __init__(self, all_labelled: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.all_labelled = all_labelled

    def owns(self, record: Record) -> bool:
        span, token = first_item(record.get("spans")), first_item(record.get("tokens"))
        has_objects = isinstance(span, dict) or isinstance(token, dict)
        is_answered = record.get("answer") in ("accept", "reject", "ignore") and "spans" in record
        return "_input_hash" in record or (
            "text" in record and (has_objects or is_answered) and not isinstance(token, str)
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        has_answers = False
        sessions: set[str] = set()
        uses = Counter[object]()
        for _, task in records_of(source):
            if isinstance(task, dict):
                has_answers |= "answer" in task
                uses[_merging_key(task)] += 1
                if "answer" in task or "spans" in task:
                    sessions.add(_session_of(task))
        # In a folder, the colleagues may be in other files.
        may_be_shared = len(sessions) > 1 or (source.name_in_folder is not None and any(sessions))
        for number, (line, task) in enumerate(_merged(source, uses), start=1):
            with self.naming(source, line, number, task):
                spans = task.get("spans") or []
                mentions = _mentions(task["text"], task, source)
                if (answer := task.get("answer")) not in (None, "accept", "reject", "ignore"):
                    raise ValueError(f"its answer is {answer!r}. Make it 'accept', 'reject' or 'ignore'.")
                is_queued = (
                    has_answers or task.keys() & _TASK_KEYS or any(s.keys() & _SUGGESTION_KEYS for s in spans)
                )
                if answer is None and "spans" in task and (self.all_labelled or not is_queued):
                    answer = "accept"
                is_gold = answer == "accept" and (
                    self.all_labelled or task.get("_view_id") not in _PARTIAL_VIEWS
                )
                is_suggested = not is_gold and answer in (None, "accept") and "spans" in task
                if is_suggested:
                    source.notes[
                        "tasks have no answer, or one on a single suggestion, so their spans are "
                        "predictions. If they are complete gold, pass --format prodigy:all_labelled=true."
                    ] += 1
                count_left_out(task, ("accept",), source)
                record = self._record(task)
                opinions = []
                if is_gold and task.get("_view_id") == "review":
                    opinions = _reviewed_opinions(task, record, mentions, source)
                elif may_be_shared and answer is not None and not is_suggested:
                    name = annotator_name(_session_of(task))
                    gold = mentions if is_gold else None
                    opinions = [Opinion(name, _text_id(task, record), task["text"], gold)]
            draft = annotated_draft(
                source,
                line,
                number,
                record,
                mentions if is_gold else None,
                mentions if is_suggested else None,
                has_relations=task.get("relations") is not None,
            )
            yield from [draft._replace(opinion=opinion) for opinion in opinions] or [draft]

    def _record(self, task: Record) -> Record:
        record = {"id": (task.get("meta") or {}).get("id", task.get("id")), "text": task["text"]}
        record |= {key: value for key, value in (task.get("meta") or {}).items() if key not in RECORD_KEYS}
        if tokens := [_token(token) for token in task.get("tokens") or [] if token["text"].strip()]:
            if any(task["text"][token["start"] : token["end"]] != token["text"] for token in tokens):
                raise ValueError(
                    "its 'tokens' do not fit its 'text'. If the text was edited, annotate it again."
                )
            sentences = self.tokenizer.tokenize("", task["text"])
            starts = {sentences.token_offsets[position][0] for position in sentences.sentence_starts}
            record["tokens"] = [token["text"] for token in tokens]
            record["token_offsets"] = [[token["start"], token["end"]] for token in tokens]
            record["sentence_starts"] = [i for i, token in enumerate(tokens) if token["start"] in starts]
        return record


def _mentions(text: str, task: Record, source: Source) -> list[Mention]:
    """The task's spans, with their attributes and relations."""
    mentions = [_mention(text, span) for span in task.get("spans") or [] if _is_accepted(span)]
    extents_at: dict[tuple[int, int], list[Extent]] = {}
    for mention in mentions:
        extents_at.setdefault((mention.start, mention.end), []).append(mention.extent)

    def end_of(link: Record, side: str) -> Extent | None:
        if span := link.get(f"{side}_span"):
            end = checked_mention(text, span["start"], span["end"], span.get("label") or OUTSIDE)
            candidates = extents_at.get((end.start, end.end), [])
            # The span may have been given another type since it was linked.
            return end.extent if end.extent in candidates else next(iter(candidates), None)
        tokens = task.get("tokens") or []
        if as_offset(link.get(side)) not in range(len(tokens)):
            return None
        start = as_offset(tokens[as_offset(link[side])]["start"])
        around = (mention.extent for mention in mentions if mention.start <= start < mention.end)
        return min(around, key=lambda extent: extent.end - extent.start, default=None)

    relations = []
    for link in filter(_is_accepted, task.get("relations") or []):
        head = end_of(link, "head")
        tail = end_of(link, "child")
        if head is None or tail is None:
            source.notes["relations begin or end at words that are no span, and are left out."] += 1
        else:
            relations.append(GoldRelation(head, tail, checked_relation_type(link.get("label") or UNTYPED)))
    attributes = {mention.extent: dict(mention.attributes) for mention in mentions if mention.attributes}
    return with_structure(mentions, attributes, relations)


def _mention(text: str, span: Record) -> Mention:
    return checked_mention(
        text,
        span["start"],
        span["end"],
        span["label"],
        span.get("text"),
        concept=span.get("kb_id"),
        attributes=span.get("attributes"),
    )


def _token(token: Record) -> Record:
    return {"text": token["text"], "start": as_offset(token["start"]), "end": as_offset(token["end"])}


def _is_accepted(item: Record) -> bool:
    return item.get("answer", "accept") == "accept"


def _session_of(task: Record) -> str:
    """Who answered the task. It is "" if nobody is named."""
    return _named(task.get("_annotator_id") or task.get("_session_id") or task.get("annotator"))


def _named(session: object) -> str:
    return "" if session is None or _TIME_OF_A_SESSION.search(str(session)) else str(session)


def _text_id(task: Record, record: Record) -> str:
    return str(task.get("_input_hash", record["id"]))


def _reviewed_opinions(
    task: Record, record: Record, mentions: list[Mention], source: Source
) -> list[Opinion]:
    """The reviewer's spans, and those of each session under review."""
    by_session = {
        annotator_name(_named(session)): _mentions(task["text"], version, source)
        for version in task.get("versions") or []
        if version.get("answer", "accept") == "accept"
        for session in version.get("sessions") or []
    }
    curated = Opinion(None, _text_id(task, record), task["text"], mentions, is_curated=True)
    reviewed = (
        curated._replace(annotator=name, mentions=spans, is_curated=False, is_repeated=True)
        for name, spans in by_session.items()
    )
    return [curated, *reviewed]


def _merging_key(task: Any) -> object:
    """It is the same for one person's accepted tasks on one text."""
    if not isinstance(task, dict) or "_input_hash" not in task:
        return None
    if task.get("answer") != "accept" or task.get("_view_id") in _PARTIAL_VIEWS:
        return None
    is_review = task.get("_view_id") == "review"
    return str(task["_input_hash"]), hash(str(task.get("text"))), None if is_review else _session_of(task)


def _merged(source: Source, uses: Counter[object]) -> Iterator[tuple[int, Any]]:
    """Prodigy may ask a person about a text once for each type. The first task gets all their spans."""
    marks: dict[object, Record] = {key: {"spans": []} for key, count in uses.items() if key and count > 1}
    if marks:
        for _, task in records_of(source):
            if (key := _merging_key(task)) in marks and isinstance(task.get("spans"), list):
                marks[key] = _merged_marks(marks[key], task)
    repeated = set(marks)
    for line, task in records_of(source):
        if (key := _merging_key(task)) not in repeated:
            yield line, task
        elif key in marks:
            yield line, task | marks.pop(key)


def _merged_marks(earlier: Record, task: Record) -> Record:
    may_nest = task.get("_view_id") == "spans_manual"
    kept = [
        old for old in earlier["spans"] if not any(_replaces(new, old, may_nest) for new in task["spans"])
    ]
    marks = earlier | {"spans": kept + task["spans"]}
    if isinstance(task.get("relations"), list):
        marks["relations"] = earlier.get("relations", []) + task["relations"]
    return marks


def _replaces(new: Any, old: Any, may_nest: bool) -> bool:
    """Of two answers that overlap, the later counts. Where spans may nest, another type may lie around it."""
    try:
        if may_nest and new["label"] != old["label"]:
            return bool((old["start"], old["end"]) == (new["start"], new["end"]))
        return bool(old["start"] < new["end"] and new["start"] < old["end"])
    except (KeyError, TypeError):  # The reader reports it.
        return False
