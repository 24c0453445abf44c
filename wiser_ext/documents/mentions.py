"""Between mentions, which count characters, and spans of tokens."""

import bisect
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wiser_ext.documents.document import LARGEST_OFFSET, Document
from wiser_ext.sequences.spans import Span, without_overlaps

# In a spaCy document's user data: its entities are a model's.
PREDICTED = "wiser_predicted"


class Mention(NamedTuple):
    start: int
    end: int
    label: str
    text: str


def tokens_exactly_at(offsets: Sequence[tuple[int, int]], start: int, end: int) -> tuple[int, int] | None:
    """The tokens that have just these characters, if both ends of the range are those of a token."""
    first = bisect.bisect_left(offsets, start, key=operator.itemgetter(0))
    last = bisect.bisect_left(offsets, end, key=operator.itemgetter(1))
    is_exact = first <= last < len(offsets) and (offsets[first][0], offsets[last][1]) == (start, end)
    return (first, last + 1) if is_exact else None


def set_gold(document: Document, mentions: Iterable[Mention]) -> None:
    """A mention that cuts a token, or whose offsets miss its text, is kept as unaligned."""
    token_starting_at = {start: index for index, (start, _) in enumerate(document.token_offsets)}
    token_ending_at = {end: index for index, (_, end) in enumerate(document.token_offsets)}
    document.spans = []
    for mention in sorted(mentions):
        covered = document.text[mention.start : mention.end]
        first = token_starting_at.get(mention.start + len(covered) - len(covered.lstrip()))
        last = token_ending_at.get(mention.start + len(covered.rstrip()))
        if first is None or last is None or first > last or _letters(covered) != _letters(mention.text):
            start, end = (min(max(bound, 0), LARGEST_OFFSET) for bound in (mention.start, mention.end))
            document.unaligned_spans.append(Span(start, end, mention.label))
        else:
            document.spans.append(Span(first, last + 1, mention.label))


def set_predictions(document: Document, mentions: Iterable[Mention]) -> None:
    """For spans that nobody has reviewed. Those that miss the tokens are dropped."""
    set_gold(aligned := document.replace(unaligned_spans=[]), mentions)
    document.predicted_spans = without_overlaps(aligned.spans or [])


def shown_mentions(document: Document) -> list[Mention]:
    """`shown_spans` in characters. Gold includes what the tokens cannot express."""
    ranges = [(*document.character_range(span), span.label) for span in document.shown_spans or []]
    unaligned = document.unaligned_spans if document.predicted_spans is None else []
    return [
        Mention(start, end, label, document.text[start:end])
        for start, end, label in sorted([*ranges, *unaligned])
    ]


def _letters(text: str) -> str:
    # Corpora drop quotation marks and change spaces between a text and its mentions.
    return "".join(filter(str.isalnum, text)).casefold()


def in_characters(document: Document, spans: Iterable[Span] | None) -> list[Span]:
    return [Span(*document.character_range(span), span.label) for span in spans or []]


def gold_in_characters(document: Document) -> list[Span]:
    """With the mentions that its tokens cannot express."""
    return [*in_characters(document, document.spans), *document.unaligned_spans]
