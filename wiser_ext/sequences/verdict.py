"""What people have settled about a run of tokens, and which tags that leaves possible."""

import bisect
import itertools
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag, without_overlaps
from wiser_ext.sequences.tag_set import TagSet

# The types that a person looked for. None stands for every type, also for those that are added later.
CheckedTypes = frozenset[str] | None

_NEXT_TO_NOTHING = 1e-6
_start, _end = operator.itemgetter(0), operator.itemgetter(1)


def includes(checked: CheckedTypes, name: str) -> bool:
    return checked is None or name in checked


def has_overlaps(spans: Iterable[tuple[int, int, str]]) -> bool:
    """Whether two different spans share a position."""
    return any(first[1] > second[0] for first, second in itertools.pairwise(sorted(set(spans))))


def outermost_and_inner(spans: Iterable[Span]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """The spans that a chain of tags holds, and the others. Both are in order."""
    ordered = sorted(set(spans))
    outermost = without_overlaps(ordered)
    if len(outermost) == len(ordered):
        return tuple(ordered), ()
    return tuple(outermost), tuple(sorted(set(ordered).difference(outermost)))


class CheckedRange(NamedTuple):
    """Tokens in which every mention of these types is marked."""

    start: int
    end: int
    types: CheckedTypes


class WeighedSpan(NamedTuple):
    """A span that people differ on, and that the label model chose by how each of them errs."""

    start: int
    end: int
    label: str
    probability: float


_Run = TypeVar("_Run", Span, CheckedRange, WeighedSpan)


class _Overlapping:
    """Finds those of some ranges that touch a given one. They are in order, and may overlap."""

    def __init__(self, ranges: Sequence[Span | CheckedRange]) -> None:
        self._ranges = ranges
        self._furthest_ends = list(itertools.accumulate(map(_end, ranges), max))

    def places_touching(self, start: int, end: int) -> list[int]:
        first = bisect.bisect_right(self._furthest_ends, start)
        after = bisect.bisect_left(self._ranges, end, key=_start)
        return [place for place in range(first, after) if self._ranges[place].end > start]


@dataclass(frozen=True)
class Verdict:
    """The spans that people marked, and where they looked. It says nothing of other tokens and types.

    The tuples are in order. `spans` are the outermost, which a chain of tags can hold, so they never overlap
    each other. Neither do the ranges, within which every span lies.
    """

    spans: tuple[Span, ...] = ()
    ranges: tuple[CheckedRange, ...] = ()
    weighed: tuple[WeighedSpan, ...] = ()  # Those of `spans` that only the label model has decided.
    inner: tuple[Span, ...] = ()  # The other marked spans. Each overlaps one of `spans`.
    # For marked spans, the attributes that were answered. Any other attribute is open.
    attributes: Mapping[Span, Attributes] = field(default_factory=dict, hash=False)
    relations: tuple[Relation, ...] = ()
    # Between two spans within one of these ranges, every relation of its types is marked. They may overlap.
    relation_ranges: tuple[CheckedRange, ...] = ()
    # Whether spans may overlap in its task. A marked span then says nothing against one of another type.
    is_nested: bool = False
    # Colleagues differ on these, so they are open although they lie in the ranges.
    disputed_spans: frozenset[Span] = frozenset()
    disputed_relations: frozenset[Relation] = frozenset()
    # These were marked by someone who looked for no relations, so theirs are open too.
    unlinked: frozenset[Span] = frozenset()

    @classmethod
    def complete(
        cls,
        spans: Iterable[Span],
        length: int,
        attributes: Mapping[Span, Attributes] | None = None,
        relations: Iterable[Relation] | None = None,
    ) -> "Verdict":
        """These spans are all that so many tokens hold, of any type. So are the relations, unless None."""
        outermost, inner = outermost_and_inner(spans)
        everything = (CheckedRange(0, length, None),)
        return cls(
            outermost,
            everything,
            inner=inner,
            attributes=attributes or {},
            relations=tuple(sorted(set(relations or ()))),
            relation_ranges=() if relations is None else everything,
            is_nested=bool(inner),
        )

    def __bool__(self) -> bool:
        return bool(self.ranges)

    @property
    def all_spans(self) -> list[Span]:
        return sorted([*self.spans, *self.inner])

    def cut(self, start: int, end: int) -> "Verdict":
        """The verdict on tokens `start` to `end`, counted from `start`."""

        def moved(span: Span) -> Span:
            return Span(max(span.start, start) - start, min(span.end, end) - start, span.label)

        def moved_range(part: CheckedRange) -> CheckedRange:
            return CheckedRange(max(part.start, start) - start, min(part.end, end) - start, part.types)

        def moved_relation(relation: Relation) -> Relation:
            return Relation(moved(relation.head), moved(relation.tail), relation.label)

        ranges = tuple(map(moved_range, self.ranges_touching(start, end)))
        first = bisect.bisect_right(self.weighed, start, key=_end)
        weighed = tuple(
            span._replace(start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.weighed[first : bisect.bisect_left(self.weighed, end, key=_start)]
        )
        if not (self.is_nested or self.inner or self.attributes or self.relations or self.relation_ranges):
            return Verdict(tuple(map(moved, self.spans_touching(start, end))), ranges, weighed)

        marked = set(self.all_spans_touching(start, end))
        outermost, inner = outermost_and_inner(map(moved, marked))
        relations = {
            moved_relation(relation)
            for head in marked
            for relation in self._relations_by_head.get(head, ())
            if relation.tail in marked
        }
        return Verdict(
            outermost,
            ranges,
            weighed,
            inner=inner,
            attributes={
                moved(span): self.attributes[span] for span in sorted(marked) if span in self.attributes
            },
            relations=tuple(sorted(relation for relation in relations if relation.head != relation.tail)),
            relation_ranges=tuple(map(moved_range, self._relation_ranges_touching(start, end))),
            is_nested=self.is_nested,
            disputed_spans=frozenset(
                moved(span) for span in self.disputed_spans if span.start < end and start < span.end
            ),
            disputed_relations=frozenset(
                moved_relation(relation)
                for relation in self.disputed_relations
                if relation.head in marked and relation.tail in marked
            ),
            unlinked=frozenset(map(moved, self.unlinked & marked)),
        )

    def recounted(self, bounds: Sequence[int]) -> "Verdict":
        """The same verdict in finer units, such as letters, of which token `i` starts at `bounds[i]`."""

        def finer(run: _Run) -> _Run:
            return run._replace(start=bounds[run.start], end=bounds[run.end])

        def finer_relation(relation: Relation) -> Relation:
            return Relation(finer(relation.head), finer(relation.tail), relation.label)

        return Verdict(
            tuple(map(finer, self.spans)),
            tuple(map(finer, self.ranges)),
            tuple(map(finer, self.weighed)),
            inner=tuple(map(finer, self.inner)),
            attributes={finer(span): attributes for span, attributes in self.attributes.items()},
            relations=tuple(map(finer_relation, self.relations)),
            relation_ranges=tuple(map(finer, self.relation_ranges)),
            is_nested=self.is_nested,
            disputed_spans=frozenset(map(finer, self.disputed_spans)),
            disputed_relations=frozenset(map(finer_relation, self.disputed_relations)),
            unlinked=frozenset(map(finer, self.unlinked)),
        )

    def all_spans_touching(self, start: int, end: int) -> Sequence[Span]:
        """Like `spans_touching`, with the inner spans."""
        if not self.inner:
            return self.spans_touching(start, end)
        inner = (self.inner[place] for place in self._inner_index.places_touching(start, end))
        return sorted([*self.spans_touching(start, end), *inner])

    def spans_touching(self, start: int, end: int) -> Sequence[Span]:
        first = bisect.bisect_right(self.spans, start, key=_end)
        return self.spans[first : bisect.bisect_left(self.spans, end, key=_start)]

    def ranges_touching(self, start: int, end: int) -> Sequence[CheckedRange]:
        first = bisect.bisect_right(self.ranges, start, key=_end)
        return self.ranges[first : bisect.bisect_left(self.ranges, end, key=_start)]

    def covers(self, start: int, end: int, types: Collection[str] = ()) -> bool:
        """Whether each of these tokens was checked, for each of these types."""
        checked_tokens = sum(
            min(part.end, end) - max(part.start, start)
            for part in self.ranges_touching(start, end)
            if part.types is None or part.types.issuperset(types)
        )
        return checked_tokens == end - start

    def is_weighed(self, span: Span) -> bool:
        return any(span == weighed[:3] for weighed in self.weighed)

    def overrules(self, span: Span) -> bool:
        """Whether a model's span has to give way: it touches a marked span, or was looked for there.

        In a nested task, it may lie inside or around a marked span, unless all of it was looked at.
        """
        if self.is_nested:
            if span in self.disputed_spans:
                return False
            marked = self.all_spans_touching(span.start, span.end)
            is_checked = self.covers(span.start, span.end, [span.label])
            return is_checked or any(other == span or _cross(other, span) for other in marked)
        if self.spans_touching(span.start, span.end):
            return True
        return any(includes(part.types, span.label) for part in self.ranges_touching(span.start, span.end))

    def has_checked_relation(self, relation: Relation) -> bool:
        """Whether it is settled if this relation holds. It does hold if it is among `relations`."""
        head, tail, label = relation
        if head not in self._linked or tail not in self._linked or relation in self.disputed_relations:
            return False
        start = min(head.start, tail.start)
        end = max(head.end, tail.end)
        return any(
            part.start <= start and end <= part.end and includes(part.types, label)
            for part in self._relation_ranges_touching(start, start + 1)
        )

    def allowed_tags(self, tag_set: TagSet, length: int) -> NDArray[np.bool_]:
        """(T, K) whether each token may have each tag."""
        types_of_tags = [split_tag(tag)[1] for tag in tag_set.tags]
        allowed = np.ones((length, len(tag_set)), bool)
        for start, end, checked in self.ranges:
            allowed[start:end] = [name == OUTSIDE or not includes(checked, name) for name in types_of_tags]
        known_spans = [span for span in self.spans if span.label in tag_set.entity_types]
        if tag_set.marks_beginnings:
            goes_on = ~tag_set.allowed_starts
            for span in known_spans:
                allowed[span.end : span.end + 1, goes_on] = False
        allowed[:1] &= tag_set.allowed_starts
        allowed[-1:] &= tag_set.allowed_ends
        for span in self.spans:
            allowed[span.start : span.end] = False
            allowed[np.arange(span.start, span.end), tag_set.path_of(span)] = True
        return allowed

    def laid_over(self, posterior: Posterior) -> Posterior:
        """The posterior with no weight on what this rules out. Tokens that change become independent."""
        allowed = self.allowed_tags(TagSet.of_tags(posterior.labels), len(posterior.unary))
        is_changed = (posterior.unary * ~allowed).sum(axis=1) > 0
        if not is_changed.any():
            return posterior
        kept = (posterior.unary[is_changed] + _NEXT_TO_NOTHING) * allowed[is_changed]
        return posterior.with_tokens(is_changed, kept / kept.sum(axis=1, keepdims=True))

    def _relation_ranges_touching(self, start: int, end: int) -> list[CheckedRange]:
        places = self._relation_range_index.places_touching(start, end)
        return [self.relation_ranges[place] for place in places]

    @cached_property
    def _inner_index(self) -> _Overlapping:
        return _Overlapping(self.inner)

    @cached_property
    def _relation_range_index(self) -> _Overlapping:
        return _Overlapping(self.relation_ranges)

    @cached_property
    def _relations_by_head(self) -> dict[Span, list[Relation]]:
        return by_head(self.relations)

    @cached_property
    def _linked(self) -> frozenset[Span]:
        return frozenset([*self.spans, *self.inner]) - self.unlinked


def by_head(relations: Iterable[Relation]) -> dict[Span, list[Relation]]:
    grouped: dict[Span, list[Relation]] = {}
    for relation in relations:
        grouped.setdefault(relation.head, []).append(relation)
    return grouped


def _cross(first: Span, second: Span) -> bool:
    """Whether the two overlap, and neither holds the other."""
    return first.start < second.start < first.end < second.end or (
        second.start < first.start < second.end < first.end
    )
