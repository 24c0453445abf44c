"""Which of the answers on one document are in force."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wiser_ext.answers.letters import Letters
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import CheckedRange, CheckedTypes, Verdict, WeighedSpan, includes

GOLD = -1  # In place of an answer's number.
UNNAMED = ""  # The annotator of the answers that name none.


class Claim(NamedTuple):
    """What an answer says at a place where it stands, with its types' present names. It counts letters."""

    answer: int  # Its number among the answers.
    start: int
    end: int
    types: CheckedTypes
    marks: tuple[tuple[int, int, str], ...]
    annotator: str | None = None  # None is for gold that is nobody's in particular.
    teaches: bool = True  # An answer that stands in many places teaches at the first.
    is_settled: bool = False


class WeighedMark(NamedTuple):
    """A span that the label model chose where colleagues differ. It counts letters."""

    start: int
    end: int
    type: str
    probability: float


def in_force(
    claims: Sequence[Claim], document: Letters, weighed: Sequence[WeighedMark] | None = None
) -> Verdict:
    """A claim overrules earlier ones, within its range and for its types.

    Where colleagues differ, none does until someone settles it. Those tokens have the `weighed` spans and no
    others, or stay open if the differences were not weighed.
    """
    joined = _View((claim for claim in claims if not claim.is_settled), document)
    views = [_View(own_claims, document) for own_claims in claims_by_colleague(claims).values()]
    for span in {span for view in views for span in view.span_at.values()}:
        if any(view.denies(span) for view in views):
            joined.clear(span, leaves_open=weighed is None)
    for mark in weighed or ():
        joined.add_weighed(Span(*document.tokens_touching(mark.start, mark.end), mark.type), mark.probability)
    for claim in claims:
        if claim.is_settled:
            joined.add(claim, document)
    return joined.verdict()


def claims_by_colleague(claims: Iterable[Claim]) -> dict[str, list[Claim]]:
    """Each person's claims that settle nothing. It is empty unless there are at least two people."""
    by_annotator = defaultdict(list)
    for claim in claims:
        if claim.annotator is not None and not claim.is_settled:
            by_annotator[claim.annotator].append(claim)
    return dict(by_annotator) if len(by_annotator) > 1 else {}


class _View:
    """The tokens as they stand after some claims."""

    def __init__(self, claims: Iterable[Claim], document: Letters) -> None:
        self.span_at: dict[int, Span] = {}
        self.types_at: dict[int, CheckedTypes] = {}
        self._weighed: dict[Span, float] = {}
        for claim in claims:
            self.add(claim, document)

    def denies(self, span: Span) -> bool:
        tokens = range(span.start, span.end)
        if self.span_at.get(span.start) == span:
            return False
        is_checked = all(includes(self.types_at.get(token, frozenset()), span.label) for token in tokens)
        return is_checked or any(token in self.span_at for token in tokens)

    def clear(self, span: Span, leaves_open: bool) -> None:
        """Removes the spans that touch this one. With `leaves_open`, their tokens count as unchecked."""
        for token in range(span.start, span.end):
            freed = self._unmark(token)
            if leaves_open:
                for member in (token, *freed):
                    self.types_at.pop(member, None)

    def add_weighed(self, span: Span, probability: float) -> None:
        tokens = range(span.start, span.end)
        if self.span_at.keys().isdisjoint(tokens):
            self.span_at.update(dict.fromkeys(tokens, span))
            self._weighed[span] = probability

    def verdict(self) -> Verdict:
        ranges: list[CheckedRange] = []
        tokens = sorted(self.types_at)
        # Within a run of tokens, a token's position and its rank differ by the same amount.
        runs = itertools.groupby(enumerate(tokens), lambda pair: (pair[1] - pair[0], self.types_at[pair[1]]))
        for (_, types), run in runs:
            members = [token for _, token in run]
            ranges.append(CheckedRange(members[0], members[-1] + 1, types))
        spans = tuple(sorted(set(self.span_at.values())))
        weighed = tuple(WeighedSpan(*span, self._weighed[span]) for span in spans if span in self._weighed)
        return Verdict(spans, tuple(ranges), weighed)

    def add(self, claim: Claim, document: Letters) -> None:
        start, end = document.tokens_touching(claim.start, claim.end)
        for token in range(start, end):
            earlier = self.span_at.get(token)
            # The person has not seen the whole of a span that reaches out of the range.
            if (
                earlier
                and includes(claim.types, earlier.label)
                and start <= earlier.start < earlier.end <= end
            ):
                self._unmark(token)
            self.types_at[token] = _united(self.types_at.get(token, claim.types), claim.types)
        marked = (Span(*document.tokens_touching(first, last), label) for first, last, label in claim.marks)
        for span in without_overlaps(marked):
            tokens = range(span.start, span.end)
            for token in tokens:
                self._unmark(token)
            self.span_at.update(dict.fromkeys(tokens, span))

    def _unmark(self, token: int) -> range:
        """Removes the span on a token, and gives the tokens that it had."""
        span = self.span_at.get(token)
        if span is None:
            return range(0)
        self._weighed.pop(span, None)
        tokens = range(span.start, span.end)
        for member in tokens:
            del self.span_at[member]
        return tokens


def _united(first: CheckedTypes, second: CheckedTypes) -> CheckedTypes:
    if first is second:
        return first
    return None if first is None or second is None else first | second
