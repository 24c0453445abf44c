"""The JSON that Prodigy and Label Studio export. Their offsets count characters."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from wiser_ext.core.errors import DataError, abridge
from wiser_ext.core.json_stream import json_values
from wiser_ext.data.drafts import Draft
from wiser_ext.data.mentions import Mention, set_gold
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.jsonl import holds_json
from wiser_ext.data.readers.source import Source
from wiser_ext.data.records import check_characters

Task = dict[str, Any]
_TASKS_TO_TELL_BY = 200


class _TaskReader(DatasetReader):
    _shape: ClassVar[str]

    def recognises(self, source: Source) -> bool:
        if not holds_json(source):
            return False
        try:
            tasks = zip(range(_TASKS_TO_TELL_BY), json_values(source), strict=False)
            return any(isinstance(task, dict) and self._is_own(task) for _, (_, task) in tasks)
        except DataError:
            return False

    def sketch(self, source: Source) -> Iterator[Draft]:
        for number, (line, task) in enumerate(json_values(source), start=1):
            try:
                record, marks = self._record_and_marks(task)  # type: ignore[arg-type]
                mentions = None if marks is None else [_mention(mark, record["text"]) for mark in marks]
            except (KeyError, TypeError, AttributeError, IndexError):
                raise source.error(
                    line, f"task {number} is {abridge(task)}. Expected {self._shape}."
                ) from None
            except ValueError as error:
                raise source.error(line, f"task {number}: {error}") from None
            draft = Draft.of_record(record, str(number), f"{source.name}, line {line}: task {number}", line)
            yield draft if mentions is None else draft.then(partial(set_gold, mentions=mentions))

    def _is_own(self, task: Task) -> bool:
        raise NotImplementedError

    def _record_and_marks(self, task: Task) -> tuple[Task, list[Task] | None]:
        raise NotImplementedError


@DatasetReader.register("prodigy")
class ProdigyReader(_TaskReader):
    """A task that was rejected or ignored counts as unlabelled."""

    _shape = "'text', and 'spans' with 'start', 'end' and 'label'"

    def _is_own(self, task: Task) -> bool:
        lists = (task.get(key) for key in ("spans", "tokens"))
        has_objects = any(isinstance(items, list) and items and isinstance(items[0], dict) for items in lists)
        return "_input_hash" in task or (
            "text" in task and has_objects and not _has_strings(task.get("tokens"))
        )

    def _record_and_marks(self, task: Task) -> tuple[Task, list[Task] | None]:
        record = {"id": (task.get("meta") or {}).get("id", task.get("id")), "text": task["text"]}
        if tokens := [token for token in task.get("tokens", []) if token["text"].strip()]:
            if any(task["text"][token["start"] : token["end"]] != token["text"] for token in tokens):
                raise ValueError(
                    "its 'tokens' do not fit its 'text'. If the text was edited, annotate it again."
                )
            sentences = self.tokenizer.tokenize("", task["text"])
            starts = {sentences.token_offsets[position][0] for position in sentences.sentence_starts}
            record["tokens"] = [token["text"] for token in tokens]
            record["token_offsets"] = [[token["start"], token["end"]] for token in tokens]
            record["sentence_starts"] = [i for i, token in enumerate(tokens) if token["start"] in starts]
        if "answer" in task:
            return record, task.get("spans", []) if task["answer"] == "accept" else None
        return record, task.get("spans")


@DatasetReader.register("label_studio")
class LabelStudioReader(_TaskReader):
    """The exports JSON and JSON-MIN. The last annotation is the gold; predictions are not."""

    _shape = "'data' with 'text', and 'annotations' with a 'result'"

    def _is_own(self, task: Task) -> bool:
        return (
            isinstance(task.get("data"), dict) and not task.keys() & {"text", "tokens"}
        ) or "annotation_id" in task

    def _record_and_marks(self, task: Task) -> tuple[Task, list[Task] | None]:
        if "data" not in task:
            return {"id": task.get("id"), "text": task["text"]}, task.get("label") or []
        data = task["data"]
        texts = (
            [data["text"]]
            if "text" in data
            else [v for key, v in data.items() if isinstance(v, str) and key != "id"]
        )
        if len(texts) != 1:
            raise ValueError(f"'data' has the keys {abridge(list(data))}. Put the text under 'text'.")
        record = {"id": data.get("id", task.get("id")), "text": texts[0]}
        done = [entry for entry in task.get("annotations", []) if not entry.get("was_cancelled")]
        return record, [r["value"] for r in done[-1]["result"] if r["type"] == "labels"] if done else None


def _has_strings(items: object) -> bool:
    return isinstance(items, list) and any(isinstance(item, str) for item in items)


def _mention(mark: Task, text: str) -> Mention:
    start, end, label = mark["start"], mark["end"], mark["label"] if "label" in mark else mark["labels"]
    label = label[0] if isinstance(label, list) else label
    if (
        not isinstance(label, str)
        or not label.strip()
        or {type(start), type(end)} != {int}
        or not 0 <= start < end
    ):
        raise ValueError(f"{abridge(mark)} needs a label, and a start before its end.")
    check_characters(label)
    return Mention(start, end, label.strip(), str(mark.get("text", text[start:end])))
