"""What the readers of other tools' JSON share."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

from wiser_ext.core.errors import abridge
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import Mention, expect_relations, set_gold, set_predictions
from wiser_ext.documents.readers.base import DraftReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import Record, check_characters, checked_attributes


class RecordReader(DraftReader):
    """A format that is told by the keys of its records."""

    expected: ClassVar[str]  # What a record needs, for a message.

    def owns(self, record: Record) -> bool:
        """Whether this record can only be of this format."""
        raise NotImplementedError

    @contextmanager
    def naming(self, source: Source, line: int, number: int, record: object) -> Iterator[None]:
        """Turns a failure on a record of another shape into a message."""
        try:
            yield
        except (LookupError, TypeError, AttributeError):
            raise source.error(
                line, f"record {number} is {abridge(record)}. Expected {self.expected}."
            ) from None
        except ValueError as error:
            raise source.error(line, f"record {number}: {error}") from None


def annotated_draft(
    source: Source,
    line: int,
    number: int,
    record: Record,
    gold: Iterable[Mention] | None = None,
    predicted: Iterable[Mention] | None = None,
    has_relations: bool = False,
) -> Draft:
    """`record` has our own keys. With `has_relations`, mentions without any are known to be unrelated."""
    draft = Draft.of_record(record, str(number), f"{source.name}, line {line}: record {number}", line)
    for setter, mentions in ((set_gold, gold), (set_predictions, predicted)):
        if mentions is not None:
            draft = draft.then(partial(setter, mentions=list(mentions)))
    return draft.then(expect_relations) if has_relations else draft


def checked_mention(
    text: str,
    start: Any,
    end: Any,
    label: Any,
    quoted: Any = None,
    *,
    concept: Any = None,
    attributes: Any = None,
) -> Mention:
    start = as_offset(start)
    end = as_offset(end)
    if not isinstance(label, str) or not label.strip():
        raise ValueError(
            f"the span from {start} to {end} has the label {abridge(label)}. Give its type's name."
        )
    if {type(start), type(end)} != {int} or not 0 <= start < end:
        raise ValueError(
            f"the span {abridge([start, end, label])} needs a start before its end, in whole numbers."
        )
    concept = "" if concept is None else str(whole(concept)).strip()
    check_characters(label, concept)
    quoted = text[start:end] if quoted is None else str(quoted)
    choices = () if attributes is None else tuple(checked_attributes(attributes).items())
    return Mention(start, end, label.strip(), quoted, concept, choices)


def as_offset(value: Any) -> Any:
    """Some tools write numbers as text. Any other value is left for the caller to refuse."""
    is_number = isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,9}\s*", value)
    return int(value) if is_number else whole(value)


def annotator_name(value: Any) -> str:
    """A tool may name a person by a text, by a number, or by an object with one of those."""
    if isinstance(value, dict):
        value = value.get("email") or value.get("username") or value.get("id")
    name = "" if value is None else str(whole(value)).strip()
    check_characters(name)
    return name


def count_left_out(record: Record, keys: Iterable[str], source: Source) -> None:
    """Notes the entries under those keys of a record that are not read."""
    for key in keys:
        value = record.get(key)
        if value not in (None, "", [], {}):
            count = len(value) if isinstance(value, list | dict) else 1
            source.notes[f"entries under '{key}' are left out."] += count


def first_item(value: object) -> Any:
    return value[0] if isinstance(value, list) and value else None
