"""Spans with their attributes and relations, and what a score makes of two such sets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span

# What is scored beside the spans. "Matched" counts only where the prediction has the gold's spans.
INNER = "inner"
ATTRIBUTE = "attribute"
MATCHED_ATTRIBUTE = "matched-attribute"
RELATION = "relation"
MATCHED_RELATION = "matched-relation"


class Marks(NamedTuple):
    """What one side says of a text. The spans may count tokens or characters."""

    spans: Sequence[Span]
    attributes: Mapping[Span, Attributes]
    relations: Sequence[Relation] | None  # None if it says nothing of relations.

    def moved(self, new_place: Callable[[Span], Span | None]) -> "Marks":
        """With each span replaced, or dropped for None. A dropped span takes its relations along."""
        places = {span: new for span in self.spans if (new := new_place(span)) is not None}
        relations = [
            Relation(places[head], places[tail], label)
            for head, tail, label in self.relations or []
            if head in places and tail in places
        ]
        return Marks(
            [places[span] for span in self.spans if span in places],
            {places[span]: chosen for span, chosen in self.attributes.items() if span in places},
            None if self.relations is None else relations,
        )


class Outcome(NamedTuple):
    """A thing that the gold has, or the prediction, or both."""

    group: str
    name: str  # Such as "negated=yes", or the type of a relation.
    span: Span  # Of a relation, this is the head.
    is_gold: bool
    is_predicted: bool
    tail: Span | None = None


def outcomes(predicted: Marks, gold: Marks) -> Iterator[Outcome]:
    """Each inner gold span, each choice of an attribute and each relation.

    An attribute that a gold span leaves open is not judged. Nor are relations, if the gold has no list.
    """
    gold_spans = set(gold.spans)
    matched = gold_spans.intersection(predicted.spans)
    for span in spans_inside_others(gold_spans):
        yield Outcome(INNER, "", span, True, span in matched)
    for span in sorted({*gold.attributes, *predicted.attributes}):
        right = gold.attributes.get(span, {})
        given = predicted.attributes.get(span, {})
        groups = (ATTRIBUTE, MATCHED_ATTRIBUTE) if span in matched else (ATTRIBUTE,)
        for name, choice in sorted({*right.items(), *given.items()}):
            if name in right or span not in gold_spans:
                sides = right.get(name) == choice, given.get(name) == choice
                yield from (Outcome(group, f"{name}={choice}", span, *sides) for group in groups)
    if gold.relations is None:
        return
    right_relations = set(gold.relations)
    given_relations = set(predicted.relations or [])
    for relation in sorted(right_relations | given_relations):
        head, tail, label = relation
        sides = relation in right_relations, relation in given_relations
        groups = (RELATION, MATCHED_RELATION) if head in matched and tail in matched else (RELATION,)
        yield from (Outcome(group, label, head, *sides, tail) for group in groups)


def spans_inside_others(spans: Iterable[Span]) -> list[Span]:
    """Those that lie wholly within a longer one."""
    inner = []
    furthest = (0, -1)  # The first range so far that reaches furthest.
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.end > furthest[1]:
            furthest = span.start, span.end
        elif (span.start, span.end) != furthest:
            inner.append(span)
    return inner
