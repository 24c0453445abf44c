"""What people have settled about a run of tokens, and which tags that leaves possible."""

import bisect
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag
from wiser_ext.sequences.tag_set import TagSet

# The types that a person looked for. None stands for every type, also for those that are added later.
CheckedTypes = frozenset[str] | None

_NEXT_TO_NOTHING = 1e-6
_start, _end = operator.itemgetter(0), operator.itemgetter(1)


def includes(checked: CheckedTypes, name: str) -> bool:
    return checked is None or name in checked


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

    @classmethod
    def complete(cls, spans: Iterable[Span], length: int) -> "Verdict":
        """These spans are all that so many tokens hold, of any type."""
        return cls(tuple(sorted(spans)), (CheckedRange(0, length, None),))

    def __bool__(self) -> bool:
        return bool(self.ranges)

    @property
    def all_spans(self) -> list[Span]:
        return sorted([*self.spans, *self.inner])

    def cut(self, start: int, end: int) -> "Verdict":
        """The verdict on tokens `start` to `end`, counted from `start`."""
        spans = (
            Span(max(span.start, start) - start, min(span.end, end) - start, span.label)
            for span in self.spans_touching(start, end)
        )
        ranges = (
            CheckedRange(max(part.start, start) - start, min(part.end, end) - start, part.types)
            for part in self.ranges_touching(start, end)
        )
        first = bisect.bisect_right(self.weighed, start, key=_end)
        weighed = (
            span._replace(start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.weighed[first : bisect.bisect_left(self.weighed, end, key=_start)]
        )
        return Verdict(tuple(spans), tuple(ranges), tuple(weighed))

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
        """Whether a model's span has to give way: it touches a marked span, or was looked for there."""
        if self.spans_touching(span.start, span.end):
            return True
        return any(includes(part.types, span.label) for part in self.ranges_touching(span.start, span.end))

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
