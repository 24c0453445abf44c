"""What a tagger sees: a sentence or a whole document, with its targets."""

import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import parts_of, unspaced_in
from wiser_ext.documents.tagger_inputs.indexers import TokenIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import LABELS, RULES, Counts
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag
from wiser_ext.sequences.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Example:
    """The loss is taken against `posterior` if there is one, and otherwise against `spans`."""

    tokens: list[str]
    spans: list[Span] | None = None
    posterior: Posterior | None = None
    unaligned_spans: list[Span] = field(default_factory=list)
    start: int = 0  # The first token's position in its document.
    predicate: int | None = None  # Counted from `start`. It may lie in another sentence.
    voted: Document | None = None  # With votes and a posterior, for a tagger that reads them.
    unspaced: Sequence[int] = ()  # The tokens that follow another with no space in between.
    is_gold: bool = False  # Whether a training example's target is a person's.
    verdict: Verdict | None = None  # If `spans` may not be all: the loss sums over what this leaves open.

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def inputs(self) -> tuple[tuple[str, ...], int | None]:
        """What a tagger is given. Examples with the same inputs get the same tags."""
        return tuple(self.tokens), self.predicate

    @property
    def has_target(self) -> bool:
        return self.spans is not None or self.posterior is not None

    def scored_spans(self) -> list[Span]:
        """A span that crosses a sentence end is in both examples, and is scored in the first alone."""
        return [span for span in self.spans or [] if span.start >= 0]

    def count(self, indexers: Mapping[str, TokenIndexer], counts: Counts) -> None:
        for indexer in indexers.values():
            indexer.count(self.tokens, counts)
        if self.voted is not None:
            counts[RULES].update([*self.voted.tag_votes, *self.voted.link_votes])
        if self.posterior is not None:
            types = [split_tag(label)[1] for label in self.posterior.labels]
        else:
            types = [span.label for span in self.spans or []]
        counts[LABELS].update([OUTSIDE, *(f"I-{name}" for name in types if name != OUTSIDE)])


def cut_examples(
    document: Document, split_sentences: bool, use_posterior: bool, voted: Document | None = None
) -> Iterator[Example]:
    """With `use_posterior`, gold is left out and the label model's best spans stand in for scoring.

    `voted` is the same text with the votes and the posterior that the tagger is to read.
    """
    if not document.tokens:
        return
    bounds = document.sentences() if split_sentences else [(0, len(document.tokens))]
    starts = [start for start, _ in bounds]
    posterior = document.posterior if use_posterior else None
    spans = document.predicted_spans if use_posterior else document.spans
    spans_by_part = _by_part(starts, ((span.start, span.end - 1, span) for span in spans or []))
    first_characters = [document.token_offsets[start][0] for start in starts]
    unaligned = [] if use_posterior else document.unaligned_spans
    unaligned_by_part = _by_part(first_characters, ((span.start, span.start, span) for span in unaligned))
    voted_parts = parts_of(voted, bounds) if voted and voted.posterior else None
    for part, (start, end) in enumerate(bounds):
        shifted = [Span(span.start - start, span.end - start, span.label) for span in spans_by_part[part]]
        yield Example(
            tokens=document.tokens[start:end],
            spans=None if spans is None else shifted,
            posterior=posterior.cut(start, end) if posterior else None,
            unaligned_spans=unaligned_by_part[part],
            start=start,
            predicate=None if document.predicate is None else document.predicate - start,
            voted=voted_parts[part] if voted_parts else None,
            unspaced=unspaced_in(document.token_offsets[start:end]),
        )


def _by_part(starts: list[int], ranges: Iterable[tuple[int, int, Span]]) -> list[list[Span]]:
    """Files each span under every part that holds a position from its first to its last."""
    parts: list[list[Span]] = [[] for _ in starts]
    for first, last, span in ranges:
        first_part, last_part = (
            max(bisect.bisect_right(starts, position) - 1, 0) for position in (first, last)
        )
        for part in parts[first_part : last_part + 1]:
            part.append(span)
    return parts
