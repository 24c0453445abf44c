"""What a sentence alone cannot tell a student: what its document's abbreviations stand for."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wiser_ext.documents.abbreviations import Definition, find_definitions
from wiser_ext.sequences.spans import Span

# Spans count characters here.
_FEWEST_DEFINITIONS, _LEAST_SHARE = 30, 0.8


def teacher_follows_definitions(sentences: Iterable[tuple[str, Sequence[Span]]]) -> bool:
    """Whether it marks a bracketed abbreviation just when it marks the long form, and as that."""
    counts = Counter[tuple[bool, bool]]()
    for text, spans in sentences:
        types = {span[:2]: span.label for span in spans}
        for (short_form, start, _, _), long_form in _definitions(text, spans):
            counts[
                long_form is None,
                types.get((start, start + len(short_form))) == (long_form and long_form.label),
            ] += 1
    return all(
        counts[side, True]
        >= max(_FEWEST_DEFINITIONS, _LEAST_SHARE * (counts[side, True] + counts[side, False]))
        for side in (False, True)
    )


def with_abbreviations(text: str, confidences: Mapping[Span, float]) -> dict[Span, float]:
    """Each use of a defined abbreviation is an entity if its long form is one, and otherwise none."""
    meanings: dict[str, Span | None] = {}
    for definition, long_form in _definitions(text, list(confidences)):
        meanings[definition.short_form] = meanings.get(definition.short_form) or long_form
    found = {span: p for span, p in confidences.items() if meanings.get(text[span.start : span.end], span)}
    for short_form, long_form in meanings.items():
        start = -1
        while long_form and (start := text.find(short_form, start + 1)) >= 0:
            end = start + len(short_form)
            is_word = not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
            if is_word and not any(span.start < end and start < span.end for span in found):
                found[Span(start, end, long_form.label)] = confidences[long_form]
    return found


def _definitions(text: str, spans: Sequence[Span]) -> Iterator[tuple[Definition, Span | None]]:
    """Each with the span that its long form ends in. One that does not fit that span defines nothing."""
    ending_at = {span.end: span for span in spans}
    for definition in find_definitions(text):
        short_form = definition.short_form
        if len(short_form) < 2 or short_form.islower():
            continue
        span = ending_at.get(definition.end) or ending_at.get(definition.end - 1)
        if span is None or re.search(rf"\b{short_form[0]}", text[span.start : span.end], re.IGNORECASE):
            yield definition, span
