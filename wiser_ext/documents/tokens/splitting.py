"""Changes a document's tokens and spans where its tokens or sentences were a wrong guess."""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence

from wiser_ext.documents.document import Document
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.sequences.spans import Span

_AFTER_PREFIX = re.compile("[\u0591-\u05ea\u0621-\u0670]{2}")  # Hebrew or Arabic, on both sides.


def with_cuts(document: Document, characters: Iterable[int]) -> Document:
    """A copy in which no token has one of these positions inside. Only for a document without votes."""
    offsets, cuts = document.token_offsets, sorted(set(characters))
    parts = (
        [
            list(
                itertools.pairwise(
                    [start, *cuts[bisect.bisect_right(cuts, start) : bisect.bisect_left(cuts, end)], end]
                )
            )
            for start, end in offsets
        ]
        if cuts
        else []
    )
    firsts = list(itertools.accumulate(map(len, parts), initial=0))
    if not cuts or firsts[-1] == len(offsets):
        return document
    finer = [part for token in parts for part in token]
    starting = {start: i for i, (start, _) in enumerate(finer)}
    ending = {end: i + 1 for i, (_, end) in enumerate(finer)}
    new = set(starting) - {start for start, _ in offsets}
    fitting = [
        s
        for s in document.unaligned_spans
        if s.start in starting and s.end in ending and new & {s.start, s.end}
    ]
    spans = [Span(firsts[start], firsts[end], label) for start, end, label in document.spans or []]
    spans += [Span(starting[start], ending[end], label) for start, end, label in fitting]
    return document.replace(
        tokens=[as_read(document.text[start:end]) for start, end in finer],
        token_offsets=finer,
        sentence_starts=[firsts[start] for start in document.sentence_starts],
        spans=None if document.spans is None else sorted(spans),
        unaligned_spans=[span for span in document.unaligned_spans if span not in fitting],
        predicate=None if document.predicate is None else firsts[document.predicate],
        posterior=None,
        predicted_spans=None,
        predicted_confidences=[],
    )


def as_running_text(document: Document) -> Document | None:
    """The same tokens in a text without wraps, hyphenated breaks, ligatures and joined prefixes, if any."""
    text = document.text
    if text.isascii() and "\n" not in text:
        return None
    starts, pieces, offsets, length, done = set(document.sentence_starts), [], [], 0, 0
    for position, (token, (start, end)) in enumerate(
        zip(document.tokens, document.token_offsets, strict=True)
    ):
        gap = text[done:start]
        if (document.splittable and "\n" in gap and position not in starts) or (
            not gap and start and _AFTER_PREFIX.match(text, start - 1)
        ):
            gap = " "
        word = token if token == as_read(text[start:end]) else text[start:end]
        pieces += [gap, word]
        offsets.append((length + len(gap), length := length + len(gap) + len(word)))
        done = end
    running = "".join(pieces) + text[done:]
    return None if running == text else Document(document.id, document.tokens, running, offsets)


def cut_at_lines(
    text: str,
    offsets: Sequence[Sequence[int]],
    sentence_starts: Sequence[int],
    spans: Sequence[Span],
    confidences: Sequence[float],
) -> tuple[list[Span], list[float]]:
    """A label model knows no lines, and would join a list's items. A rule's own span has no start inside."""
    lines = [i for i in sentence_starts if i and "\n" in text[offsets[i - 1][1] : offsets[i][0]]]
    found = [
        (Span(start, end, span.label), confidence)
        for span, confidence in zip(spans, confidences, strict=True)
        for start, end in itertools.pairwise(
            [
                span.start,
                *lines[bisect.bisect_right(lines, span.start) : bisect.bisect_left(lines, span.end)],
                span.end,
            ]
        )
    ]
    return [span for span, _ in found], [confidence for _, confidence in found]
