"""Which of the answers on one document are in force."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.answers.letters import Letters
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import (
    CheckedRange,
    CheckedTypes,
    Verdict,
    WeighedSpan,
    includes,
    outermost_and_inner,
)

GOLD = -1  # In place of an answer's number.
UNNAMED = ""  # The annotator of the answers that name none.


class ClaimedStructure(NamedTuple):
    """What an answer says of its marks beyond their types. It counts letters.

    An edit of the text may part an answer into several claims. They share this, so that a relation holds
    across the edit. A claim that is cut to some of its marks can keep it as it is.
    """

    start: int
    end: int
    attributes: Mapping[Span, Attributes]  # For each of the answer's marks, also if none was answered.
    relations: Mapping[Span, Sequence[Relation]] | None  # By their heads. None if it says nothing of any.
    relation_types: frozenset[str] = frozenset()  # Those that were checked.

    def __hash__(self) -> int:
        """Claims are looked up by value, and the mappings have no hash."""
        return hash((self.start, self.end, self.relation_types))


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
    is_nested: bool = False  # Whether it was made in a nested task, where a mark displaces no other.
    structure: ClaimedStructure | None = None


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
    others, or stay open if the differences were not weighed. An inner span, an attribute or a relation that
    they differ on always stays open.
    """
    joined = _View((claim for claim in claims if not claim.is_settled), document)
    views = [_View(own_claims, document) for own_claims in claims_by_colleague(claims).values()]
    marked = {span for view in views for span in view.spans}
    disputed = {span for span in marked if any(view.denies(span, joined.is_nested) for view in views)}
    if joined.is_nested:
        joined.clear_nested(disputed, leaves_open=weighed is None)
    else:
        for span in disputed:
            joined.clear(span, leaves_open=weighed is None)
    for mark in weighed or ():
        joined.add_weighed(Span(*document.tokens_touching(mark.start, mark.end), mark.type), mark.probability)
    joined.structure.open_differences([view.structure for view in views])
    for claim in claims:
        if claim.is_settled:
            joined.add(claim)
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
        self.spans: set[Span] = set()
        self.is_nested = False
        self.structure = _StructureView(document)
        self._document = document
        self._spans_at: dict[int, tuple[Span, ...]] = {}
        self._types_at: dict[int, CheckedTypes] = {}
        self._weighed: dict[Span, float] = {}
        self._disputed: set[Span] = set()
        for claim in claims:
            self.add(claim)

    def denies(self, span: Span, may_overlap: bool) -> bool:
        if span in self.spans:
            return False
        tokens = range(span.start, span.end)
        is_checked = all(includes(self._types_at.get(token, frozenset()), span.label) for token in tokens)
        return is_checked or (not may_overlap and bool(self._touching(span.start, span.end)))

    def clear(self, span: Span, leaves_open: bool) -> None:
        """Removes the spans that touch this one. With `leaves_open`, their tokens count as unchecked."""
        touching = self._touching(span.start, span.end)
        self._unmark(touching)
        if leaves_open:
            self._open([span, *touching])

    def clear_nested(self, disputed: set[Span], leaves_open: bool) -> None:
        """Removes just these spans, so that what colleagues agree on inside or around them stands."""
        self._unmark(disputed & self.spans)
        self._disputed = disputed
        # The label model weighs a chain of tags, which cannot hold a span beside one that it overlaps.
        self._open([span for span in disputed if leaves_open or self._touching(span.start, span.end)])

    def add_weighed(self, span: Span, probability: float) -> None:
        is_checked = all(token in self._types_at for token in range(span.start, span.end))
        if is_checked and not self._touching(span.start, span.end):
            self._mark(span)
            self._weighed[span] = probability

    def verdict(self) -> Verdict:
        ranges: list[CheckedRange] = []
        tokens = sorted(self._types_at)
        # Within a run of tokens, a token's position and its rank differ by the same amount.
        runs = itertools.groupby(enumerate(tokens), lambda pair: (pair[1] - pair[0], self._types_at[pair[1]]))
        for (_, types), run in runs:
            members = [token for _, token in run]
            ranges.append(CheckedRange(members[0], members[-1] + 1, types))
        spans, inner = outermost_and_inner(self.spans)
        weighed = tuple(WeighedSpan(*span, self._weighed[span]) for span in spans if span in self._weighed)
        verdict = Verdict(
            spans,
            tuple(ranges),
            weighed,
            inner=inner,
            is_nested=self.is_nested,
            disputed_spans=frozenset(filter(self._is_left_open, self._disputed)),
        )
        return self.structure.added_to(verdict)

    def add(self, claim: Claim) -> None:
        start, end = self._document.tokens_touching(claim.start, claim.end)

        def was_checked(span: Span) -> bool:
            # The person has not seen the whole of a span that reaches out of the range.
            return includes(claim.types, span.label) and start <= span.start and span.end <= end

        self._unmark(filter(was_checked, self._touching(start, end)))
        self._disputed = set(itertools.filterfalse(was_checked, self._disputed))
        for token in range(start, end):
            self._types_at[token] = _united(self._types_at.get(token, claim.types), claim.types)
        marked = [_in_tokens(mark, self._document) for mark in claim.marks]
        if claim.is_nested:
            self.is_nested = True
        else:
            marked = without_overlaps(marked)
            for span in marked:
                self._unmark(self._touching(span.start, span.end))
        for span in marked:
            self._mark(span)
        self.structure.add(claim)

    def _is_left_open(self, disputed: Span) -> bool:
        """The label model's choice rules out another type for its tokens, but not an inner span."""
        touching = self._touching(disputed.start, disputed.end)
        return bool(touching) and not any(
            span[:2] == disputed[:2] and span in self._weighed for span in touching
        )

    def _touching(self, start: int, end: int) -> set[Span]:
        if not self.spans:
            return set()
        return {span for token in range(start, end) for span in self._spans_at.get(token, ())}

    def _mark(self, span: Span) -> None:
        if span not in self.spans:
            self.spans.add(span)
            for token in range(span.start, span.end):
                self._spans_at[token] = (*self._spans_at.get(token, ()), span)

    def _unmark(self, spans: Iterable[Span]) -> None:
        for span in spans:
            self.spans.remove(span)
            self._weighed.pop(span, None)
            for token in range(span.start, span.end):
                self._spans_at[token] = tuple(other for other in self._spans_at[token] if other != span)

    def _open(self, spans: Iterable[Span]) -> None:
        """Their tokens count as unchecked, but for those that a marked span has."""
        for span in spans:
            for token in range(span.start, span.end):
                if not self._spans_at.get(token):
                    self._types_at.pop(token, None)


class _StructureView:
    """The attributes and relations as they stand after some claims. It counts letters.

    What a later claim does not check stays. It is in force for as long as its spans are.
    """

    def __init__(self, document: Letters) -> None:
        self._document = document
        self._attributes: dict[Span, Attributes] = {}
        self._relations: dict[Span, set[Relation]] = {}  # By their heads.
        self._checks: dict[Span, list[ClaimedStructure]] = {}  # Those that looked for each mark's relations.
        self._disputed: set[Relation] = set()

    def add(self, claim: Claim) -> None:
        said = claim.structure
        if said is None:
            return
        for mark in map(Span._make, claim.marks):
            if attributes := said.attributes.get(mark):
                self._attributes[mark] = self._attributes.get(mark, {}) | attributes
            if said.relations is not None and said.relation_types:
                earlier = self._relations.get(mark, ())
                kept = {relation for relation in earlier if not _checks(said, relation)}
                self._relations[mark] = kept.union(said.relations.get(mark, ()))
                self._checks.setdefault(mark, []).append(said)
        self._disputed = {relation for relation in self._disputed if not _checks(said, relation)}

    def open_differences(self, colleagues: Sequence["_StructureView"]) -> None:
        """Takes out the attributes and relations that these people differ on."""
        choices = defaultdict(set)
        for view in colleagues:
            for mark, attributes in view._attributes.items():
                for name, choice in attributes.items():
                    choices[mark, name].add(choice)
            for relation in itertools.chain(*view._relations.values()):
                if any(other._denies(relation) for other in colleagues):
                    self._relations[relation.head].discard(relation)
                    self._disputed.add(relation)
        for (mark, name), chosen in choices.items():
            if len(chosen) > 1:
                del self._attributes[mark][name]

    def added_to(self, verdict: Verdict) -> Verdict:
        """The verdict, with the attributes and relations of the spans that it has."""
        if not (self._attributes or self._checks):
            return verdict
        spans = set(verdict.all_spans)
        attributes: dict[Span, Attributes] = {}
        for mark, answered in sorted(self._attributes.items()):
            if answered and (span := _in_tokens(mark, self._document)) in spans:
                attributes[span] = attributes.get(span, {}) | answered
        ranges = {
            CheckedRange(*self._document.tokens_touching(said.start, said.end), said.relation_types)
            for said in itertools.chain(*self._checks.values())
        }
        linked = {_in_tokens(mark, self._document) for mark in self._checks}
        return dataclasses.replace(
            verdict,
            attributes=attributes,
            relations=tuple(sorted(self._between(spans, itertools.chain(*self._relations.values())))),
            relation_ranges=tuple(sorted(ranges, key=lambda part: (*part[:2], sorted(part.types or ())))),
            disputed_relations=frozenset(self._between(spans, self._disputed)),
            unlinked=frozenset(spans - linked if ranges else ()),
        )

    def _denies(self, relation: Relation) -> bool:
        if relation in self._relations.get(relation.head, ()):
            return False
        return any(_checks(said, relation) for said in self._checks.get(relation.head, ()))

    def _between(self, spans: set[Span], relations: Iterable[Relation]) -> set[Relation]:
        """Those of the relations that join two of these spans, counted in tokens."""
        in_tokens = (
            Relation(_in_tokens(head, self._document), _in_tokens(tail, self._document), label)
            for head, tail, label in relations
        )
        return {
            relation
            for relation in in_tokens
            if relation.head != relation.tail and relation.head in spans and relation.tail in spans
        }


def _checks(said: ClaimedStructure, relation: Relation) -> bool:
    """Whether the person looked for this type of relation, and had marked both its ends."""
    has_ends = relation.head in said.attributes and relation.tail in said.attributes
    return has_ends and relation.label in said.relation_types


def _in_tokens(mark: tuple[int, int, str], document: Letters) -> Span:
    return Span(*document.tokens_touching(mark[0], mark[1]), mark[2])


def _united(first: CheckedTypes, second: CheckedTypes) -> CheckedTypes:
    if first is second:
        return first
    return None if first is None or second is None else first | second
