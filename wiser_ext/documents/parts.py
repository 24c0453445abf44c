"""Parts of documents, and text compared without its spaces."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence

from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document, Links
from wiser_ext.documents.structure import with_spans_replaced
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.sequences.relations import PredictedRelation
from wiser_ext.sequences.spans import Span


def part_of(document: Document, start: int, end: int) -> Document:
    """Tokens `start` to `end` as a document of their own, with what rules and label model say of them."""
    return parts_of(document, [(start, end)])[0]


def parts_of(document: Document, bounds: Sequence[tuple[int, int]]) -> list[Document]:
    """Like `part_of` for ranges that are in order and apart. It goes through the document's votes once."""
    starts = [start for start, _ in bounds]
    ends = [end for _, end in bounds]

    def spans_by_part(spans: Iterable[Span]) -> list[list[Span]]:
        parts: list[list[Span]] = [[] for _ in bounds]
        for first, last, label in spans:
            if first < ends[-1] and last > starts[0]:
                for number in range(bisect.bisect_right(ends, first), bisect.bisect_left(starts, last)):
                    start, end = bounds[number]
                    parts[number].append(Span(max(first, start) - start, min(last, end) - start, label))
        return parts

    def links_by_part(positions: Iterable[int]) -> list[list[int]]:
        parts: list[list[int]] = [[] for _ in bounds]
        for position in positions:
            if starts[0] < position < ends[-1]:
                number = bisect.bisect_right(ends, position)
                if starts[number] < position:
                    parts[number].append(position - starts[number])
        return parts

    if not bounds:
        return []
    tag_votes = {rule: spans_by_part(spans) for rule, spans in document.tag_votes.items()}
    covered_votes = {rule: spans_by_part(spans) for rule, spans in document.covered_votes.items()}
    link_votes = {
        rule: list(map(Links, links_by_part(links.same), links_by_part(links.diff)))
        for rule, links in document.link_votes.items()
    }
    predicted = None if document.predicted_spans is None else spans_by_part(document.predicted_spans)
    parts = []
    for number, (start, end) in enumerate(bounds):
        first, last = document.character_range(Span(start, end, ""))
        part = Document(
            document.id,
            document.tokens[start:end],
            document.text[first:last],
            [(left - first, right - first) for left, right in document.token_offsets[start:end]],
            tag_votes={rule: votes[number] for rule, votes in tag_votes.items()},
            covered_votes={rule: votes[number] for rule, votes in covered_votes.items()},
            link_votes={rule: votes[number] for rule, votes in link_votes.items()},
            posterior=document.posterior and document.posterior.cut(start, end),
            predicted_spans=None if predicted is None else predicted[number],
            predicate=None if document.predicate is None else document.predicate - start,
            verdict=document.verdict.cut(start, end) if document.verdict else None,
        )
        parts.append(part)
    if document.predicted_attributes or document.predicted_values or document.predicted_relations is not None:
        _share_out_structure(document, bounds, parts)
    elif predicted is not None:
        for part, spans in zip(parts, predicted, strict=True):
            part.predicted_spans = sorted(set(spans))  # Spans that overlap may be cut to the same tokens.
    return parts


def passages_of(document: Document, bounds: Sequence[tuple[int, int]]) -> list[Document]:
    """Like `parts_of`, but each part keeps its sentences, which scopes and windows count."""
    starts = document.sentence_starts
    passages = parts_of(document, bounds)
    for passage, (start, end) in zip(passages, bounds, strict=True):
        later = starts[bisect.bisect_right(starts, start) : bisect.bisect_left(starts, end)]
        passage.sentence_starts = [0, *(token - start for token in later)]
    return passages


def _share_out_structure(
    document: Document, bounds: Sequence[tuple[int, int]], parts: list[Document]
) -> None:
    """Gives each part its spans' attributes and values, and the relations that lie within it."""
    starts = [start for start, _ in bounds]
    ends = [end for _, end in bounds]
    # For each part, the place in it of each of its spans, by the span's place in the document.
    places: list[dict[int, int]] = [{} for _ in bounds]
    numbers_of_span = [
        range(bisect.bisect_right(ends, span.start), bisect.bisect_left(starts, span.end))
        for span in document.predicted_spans or []
    ]
    for place, numbers in enumerate(numbers_of_span):
        for number in numbers:
            places[number][place] = len(places[number])
    relations: list[list[PredictedRelation]] = [[] for _ in bounds]
    for head, tail, label, confidence in document.predicted_relations or []:
        for number in numbers_of_span[head]:
            if tail in places[number]:
                moved = PredictedRelation(places[number][head], places[number][tail], label, confidence)
                relations[number].append(moved)
    for number, part in enumerate(parts):
        if document.predicted_attributes:
            part.predicted_attributes = [document.predicted_attributes[place] for place in places[number]]
        if document.predicted_values:
            part.predicted_values = [document.predicted_values[place] for place in places[number]]
        if document.predicted_relations is not None:
            part.predicted_relations = relations[number]
        parts[number] = with_spans_replaced(part, part.predicted_spans or [])


def key_of(words: Sequence[str]) -> str:
    is_plain = (text := "".join(words)).isascii() and "\n" not in text
    return "".join((text if is_plain else "".join(map(as_read, words))).split())


def bounds_without_spaces(words: Sequence[str]) -> list[int]:
    """Where each word starts in `key_of(words)`, and where the last one ends."""
    text = "".join(words)
    is_plain = text.isascii() and len(text.split()) == 1 and text == text.strip()
    lengths = map(len, words) if is_plain else (len(key_of([word])) for word in words)
    return list(itertools.accumulate(lengths, initial=0))


def by_tokens(documents: Iterable[Document], tokens: int) -> Iterator[list[Document]]:
    """In groups of about so many tokens."""
    return in_groups(documents, tokens, lambda document: len(document.tokens) + 1)


def unspaced_in(offsets: Sequence[tuple[int, int]]) -> list[int]:
    """The tokens that follow another with no space in between."""
    return [i for i, (one, other) in enumerate(itertools.pairwise(offsets), 1) if other[0] <= one[1]]
