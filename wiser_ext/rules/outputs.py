"""Checks what a rule returned, and turns it into votes. Raises ValueError for the caller to place."""

import logging
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

from wiser_ext.core.errors import abridge, suggest
from wiser_ext.documents.document import TYPE_SEPARATOR, Links
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.rules.instance import ABS, ABSTAIN, DIFF, SAME
from wiser_ext.sequences.spans import OUTSIDE, Span, continues, has_prefix, split_tag

logger = logging.getLogger(__name__)

_LINK_VOTES = {
    "SAME": SAME,
    "DIFF": DIFF,
    ABS: ABSTAIN,
    None: ABSTAIN,
    SAME: SAME,
    DIFF: DIFF,
    ABSTAIN: ABSTAIN,
}


class OrderedSpans(list[Span]):
    """Spans that a built-in rule knows to be in order, apart, and within the document."""


def to_tag_votes(output: list[Any], length: int, types: "TypeNames") -> list[Span]:
    """The spans in the rule's own order. They may overlap."""
    is_tagged = False
    if isinstance(output, OrderedSpans):
        spans = list(output)
    elif _is_per_token(output):
        _check_length(output, length)
        spans = _spans_from_votes(output, types.declared)
        is_tagged = True
    else:
        spans = [_labelled_span(item, length) for item in output]
    labels = {label: types.checked(label, is_tagged) for label in {span.label for span in spans}}
    if all(label == checked for label, checked in labels.items()):
        return spans
    return [Span(start, end, labels[label]) for start, end, label in spans]


def to_link_votes(output: list[Any], length: int) -> Links:
    if not _is_per_token(output):
        inside = {
            i for start, end in (_bounds(item, length) for item in output) for i in range(start + 1, end)
        }
        return Links(sorted(inside), [])
    _check_length(output, length)
    for vote in output:
        if isinstance(vote, list | dict | set) or vote not in _LINK_VOTES:
            raise ValueError(f"it returned {abridge(vote)}. Use 1 (SAME), -1 (DIFF) or 0 for each token.")
    # Position 0 has no token before it, so a vote there says nothing.
    same, diff = ([i for i in range(1, length) if _LINK_VOTES[output[i]] == vote] for vote in (SAME, DIFF))
    return Links(same, diff)


def _is_per_token(output: list[Any]) -> bool:
    return bool(output) and not isinstance(output[0], tuple | list) and not hasattr(output[0], "start")


def _check_length(output: list[Any], length: int) -> None:
    if len(output) != length:
        raise ValueError(
            f"it returned {len(output)} votes for {length} tokens: {abridge(output)}. "
            "Return one per token, or spans."
        )


def _spans_from_votes(votes: list[Any], entity_types: Collection[str] | None) -> list[Span]:
    spans: list[Span] = []
    previous = None
    for index, vote in enumerate(votes):
        if vote is None or (isinstance(vote, str) and vote == ABS):
            previous = None
            continue
        tag = _checked_tag(vote, entity_types)
        if previous is not None and (continues(previous, tag) or previous == tag == OUTSIDE):
            spans[-1] = Span(spans[-1].start, index + 1, spans[-1].label)
        else:
            spans.append(Span(index, index + 1, split_tag(tag)[1]))
        previous = tag
    return spans


def _checked_tag(vote: Any, entity_types: Collection[str] | None) -> str:
    if isinstance(vote, set | frozenset) and vote:
        return "I-" + _label_text(
            [part.removeprefix("I-") if isinstance(part, str) else part for part in vote]
        )
    if isinstance(vote, str):
        if vote in ("I", "B"):
            return f"{vote}-{UNTYPED}"
        if vote in (entity_types or ()) and vote[2:] not in (entity_types or ()):
            return f"I-{vote}"
        if vote == OUTSIDE or has_prefix(vote) or vote in (entity_types or ()):
            return vote
    raise ValueError(
        f"it returned the unknown tag {abridge(vote)}. Use 'I-<type>', 'B-<type>', 'O' or 'ABS'."
    )


def _labelled_span(item: Any, length: int) -> Span:
    is_plain = type(item) in (Span, tuple) and tuple(map(type, item)) == (int, int, str)
    if is_plain and 0 <= item[0] < item[1] <= length and item[2] not in ("", ABS):
        return tuple.__new__(Span, item)  # The usual case, at speed.
    label = getattr(item, "label_", None) or (
        item[2] if isinstance(item, Sequence) and len(item) == 3 else None
    )
    if not label or label == ABS:
        raise ValueError(f"it returned {abridge(item)}. Write each span as (start, end, type).")
    return Span(*_bounds(item, length), _label_text(label))


def _label_text(label: Any) -> str:
    parts = [label] if isinstance(label, str) else label
    if not isinstance(parts, set | frozenset | list | tuple) or not all(
        isinstance(part, str) for part in parts
    ):
        raise ValueError(f"it returned the type {abridge(label)}. Use a string, or a set of them.")
    return TYPE_SEPARATOR.join(parts)


def _bounds(item: Any, length: int) -> tuple[int, int]:
    bounds: Sequence[Any] = (
        item[:2] if isinstance(item, tuple | list) else [getattr(item, end, None) for end in ("start", "end")]
    )
    if len(bounds) != 2 or not all(isinstance(bound, Integral) for bound in bounds):
        raise ValueError(
            f"it returned {abridge(item)} among its spans. A span starts with two token positions."
        )
    start, end = int(bounds[0]), int(bounds[1])
    if not 0 <= start < end <= length:
        raise ValueError(
            f"it returned the span {abridge(item)}, but needs 0 <= start < end <= {length} tokens."
        )
    return start, end


class TypeNames:
    """Checks the types that one rule votes for. As in WISER, a span's type may be written as a tag."""

    def __init__(self, rule: str, declared: Collection[str] | None, seen: set[str]) -> None:
        self.declared = declared
        self._rule = rule
        self._seen = seen  # The types of earlier rules, which this one may pass on.
        self._checked: dict[tuple[str, bool], str] = {}

    def checked(self, label: str, is_from_tag: bool) -> str:
        if (label, is_from_tag) not in self._checked:
            names = {self._name(part.strip(), is_from_tag) for part in label.split(TYPE_SEPARATOR)}
            self._checked[label, is_from_tag] = TYPE_SEPARATOR.join(sorted(names))
        return self._checked[label, is_from_tag]

    def _name(self, name: str, is_from_tag: bool) -> str:
        declared = self.declared
        if name not in (self._seen if declared is None else declared) and not is_from_tag:
            name = self._without_position(name)
        if name == UNTYPED and declared is not None and len(declared) == 1:
            name = next(iter(declared))
        if not name or (declared is not None and name != OUTSIDE and name not in declared):
            raise ValueError(f"it voted for the unknown type '{name}'. {suggest(name, declared or [])}")
        return name

    def _without_position(self, name: str) -> str:
        if name == "I":
            return UNTYPED
        if not name.startswith(("I-", "B-")) or (
            self.declared is None and name[0] == "B" and name[2:3].islower()
        ):
            return name
        if self.declared is None and (name[0] == "B" or name[2:3].islower()):
            logger.warning(
                "Rule '%s' votes for '%s', which is read as a tag of the type '%s'. "
                "If it is a type itself, list it in entity_types.",
                self._rule,
                name,
                name[2:],
            )
        return name[2:]
