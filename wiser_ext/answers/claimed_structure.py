"""Brings the attributes and relations of an answer, or of gold, to the letters and names of a claim."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from wiser_ext.answers.in_force import ClaimedStructure
from wiser_ext.documents.renaming import (
    NewNames,
    renamed_attributes,
    renamed_relation_type,
    renamed_relations,
)
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.verdict import by_head


def structure_in_letters(
    bounds: Sequence[int],
    spans: Iterable[Span],
    attributes: Mapping[Span, Attributes],
    relations: Iterable[Relation] | None,
) -> ClaimedStructure:
    """For spans of tokens that start at these bounds. It has checked no relation types yet."""
    by_span = {span: attributes.get(span, {}) for span in spans}
    in_tokens = ClaimedStructure(0, bounds[-1], by_span, None if relations is None else by_head(relations))
    return _with_marks(in_tokens, lambda span: Span(bounds[span.start], bounds[span.end], span.label))


def renamed_structure(
    said: ClaimedStructure, checked: Iterable[str], new_names: NewNames
) -> ClaimedStructure:
    """With the present names. If it has relations, it has checked their types and these."""

    def renamed(mark: Span) -> Span | None:
        label = new_names.get(mark.label, mark.label)
        return None if label == OUTSIDE else mark._replace(label=label)

    if said.relations is not None:
        relations = relations_in(said)
        names = {*checked, *(relation.label for relation in relations)}
        said = said._replace(
            relations=by_head(renamed_relations(relations, new_names)),
            relation_types=frozenset(
                filter(None, (renamed_relation_type(name, new_names) for name in names))
            ),
        )
    if not new_names:
        return said
    attributes = {
        mark: renamed_attributes(mark.label, answered, new_names)
        for mark, answered in said.attributes.items()
    }
    return _with_marks(said._replace(attributes=attributes), renamed)


def moved_structure(
    said: ClaimedStructure, shifts: Mapping[Span, int], start: int, end: int
) -> ClaimedStructure:
    """At this range of a document, where each mark has moved by its shift. A mark without one is gone."""

    def moved(mark: Span) -> Span | None:
        shift = shifts.get(mark)
        return None if shift is None else Span(mark.start + shift, mark.end + shift, mark.label)

    return _with_marks(said._replace(start=start, end=end), moved)


def structure_row(said: ClaimedStructure) -> list[Any]:
    """The structure as JSON can hold it."""
    relations = None if said.relations is None else relations_in(said)
    return [said.start, said.end, list(said.attributes.items()), relations, sorted(said.relation_types)]


def stored_structure(row: Sequence[Any]) -> ClaimedStructure:
    start, end, attributes, relations, relation_types = row
    if relations is not None:
        relations = by_head(Relation(Span(*head), Span(*tail), label) for head, tail, label in relations)
    by_mark = {Span(*mark): dict(answered) for mark, answered in attributes}
    return ClaimedStructure(start, end, by_mark, relations, frozenset(relation_types))


def relations_in(said: ClaimedStructure) -> list[Relation]:
    return list(itertools.chain(*(said.relations or {}).values()))


def _with_marks(said: ClaimedStructure, new_mark_of: Callable[[Span], Span | None]) -> ClaimedStructure:
    """With each mark replaced, or dropped for None. Marks that become equal unite what was said of them."""
    new_marks = {mark: new_mark for mark in said.attributes if (new_mark := new_mark_of(mark))}
    attributes: dict[Span, Attributes] = {}
    for mark, new_mark in new_marks.items():
        attributes[new_mark] = attributes.get(new_mark, {}) | said.attributes[mark]
    if said.relations is None:
        return said._replace(attributes=attributes)
    relations = {
        Relation(new_marks[head], new_marks[tail], label)
        for head, tail, label in relations_in(said)
        if head in new_marks and tail in new_marks
    }
    return said._replace(attributes=attributes, relations=by_head(sorted(relations)))
