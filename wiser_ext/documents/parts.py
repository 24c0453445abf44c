"""Parts of documents, and text compared without its spaces."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document, Links
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.sequences.spans import Span


def part_of(document: Document, start: int, end: int) -> Document:
    """Tokens `start` to `end` as a document of their own, with what rules and label model say of them."""

    def inside(spans: Iterable[Span]) -> list[Span]:
        kept = (span for span in spans if span.start < end and span.end > start)
        return [Span(max(s, start) - start, min(e, end) - start, label) for s, e, label in kept]

    first, last = document.character_range(Span(start, end, ""))
    return Document(
        document.id,
        document.tokens[start:end],
        document.text[first:last],
        [(left - first, right - first) for left, right in document.token_offsets[start:end]],
        tag_votes={rule: inside(spans) for rule, spans in document.tag_votes.items()},
        link_votes={
            rule: Links(*([i - start for i in side if start < i < end] for side in links))
            for rule, links in document.link_votes.items()
        },
        posterior=document.posterior and document.posterior.cut(start, end),
        predicted_spans=None if document.predicted_spans is None else inside(document.predicted_spans),
        predicate=None if document.predicate is None else document.predicate - start,
    )


def key_of(words: Sequence[str]) -> str:
    is_plain = (text := "".join(words)).isascii() and "\n" not in text
    return "".join((text if is_plain else "".join(map(as_read, words))).split())


def bounds_without_spaces(words: Iterable[str]) -> list[int]:
    return list(itertools.accumulate((len(key_of([word])) for word in words), initial=0))


def by_tokens(documents: Iterable[Document], tokens: int) -> Iterator[list[Document]]:
    """In groups of about so many tokens."""
    return in_groups(documents, tokens, lambda document: len(document.tokens) + 1)


def unspaced_in(offsets: Sequence[tuple[int, int]]) -> list[int]:
    """The tokens that follow another with no space in between."""
    return [i for i, (one, other) in enumerate(itertools.pairwise(offsets), 1) if other[0] <= one[1]]
