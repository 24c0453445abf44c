"""Which of the answers on one document are in force."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wiser_ext.answers.letters import Letters
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import CheckedRange, CheckedTypes, Verdict, includes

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


def in_force(claims: Sequence[Claim], document: Letters) -> Verdict:
    """A claim overrules earlier ones, within its range and for its types.

    Where colleagues differ, none does, and the tokens stay open until someone settles them.
    """
    unsettled = [claim for claim in claims if not claim.is_settled]
    joined = _View(unsettled, document)
    annotators = sorted({claim.annotator for claim in unsettled if claim.annotator is not None})
    if len(annotators) > 1:
        views = [
            _View([claim for claim in unsettled if claim.annotator == annotator], document)
            for annotator in annotators
        ]
        for view, other in itertools.permutations(views, 2):
            for span in set(view.span_at.values()):
                if other.denies(span):
                    joined.leave_open(span)
    for claim in claims:
        if claim.is_settled:
            joined.add(claim, document)
    return joined.verdict()


class _View:
    """The tokens as they stand after some claims."""

    def __init__(self, claims: Iterable[Claim], document: Letters) -> None:
        self.span_at: dict[int, Span] = {}
        self.types_at: dict[int, CheckedTypes] = {}
        for claim in claims:
            self.add(claim, document)

    def denies(self, span: Span) -> bool:
        tokens = range(span.start, span.end)
        if self.span_at.get(span.start) == span:
            return False
        is_checked = all(includes(self.types_at.get(token, frozenset()), span.label) for token in tokens)
        return is_checked or any(token in self.span_at for token in tokens)

    def leave_open(self, span: Span) -> None:
        for token in range(span.start, span.end):
            for freed in self._unmark(token):
                self.types_at.pop(freed, None)
            self.types_at.pop(token, None)

    def verdict(self) -> Verdict:
        ranges: list[CheckedRange] = []
        tokens = sorted(self.types_at)
        # Within a run of tokens, a token's position and its rank differ by the same amount.
        runs = itertools.groupby(enumerate(tokens), lambda pair: (pair[1] - pair[0], self.types_at[pair[1]]))
        for (_, types), run in runs:
            members = [token for _, token in run]
            ranges.append(CheckedRange(members[0], members[-1] + 1, types))
        return Verdict(tuple(sorted(set(self.span_at.values()))), tuple(ranges))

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
        tokens = range(span.start, span.end) if span else range(0)
        for member in tokens:
            del self.span_at[member]
        return tokens


def _united(first: CheckedTypes, second: CheckedTypes) -> CheckedTypes:
    if first is second:
        return first
    return None if first is None or second is None else first | second
