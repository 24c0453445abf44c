"""What each colleague says of one document, to the letter, and where they differ."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.answers.in_force import Claim, in_force
from wiser_ext.answers.letters import Letters
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import CheckedTypes, Verdict, by_head, includes

UNCHECKED: CheckedTypes = frozenset()


class Difference(NamedTuple):
    """A place where colleagues differ. It counts letters."""

    start: int
    end: int
    marks: dict[str, list[Span]]  # Of each person who has looked there.
    # For each of them, what they say of those marks. These are empty in a task that has none.
    attributes: Mapping[str, Mapping[Span, Attributes]] = {}
    relations: Mapping[str, Sequence[Relation]] = {}  # Those that start at one of the marks.


class Pieces:
    """A document, cut wherever a claim or a mark starts or ends. Within a piece, nobody says two things."""

    def __init__(self, document: Letters, claims: Iterable[Claim]) -> None:
        cuts = {0, len(document.text)}
        for claim in claims:
            cuts.update((claim.start, claim.end), *(mark[:2] for mark in claim.marks))
        self.bounds = sorted(cuts)
        self.ranges = list(itertools.pairwise(self.bounds))
        self._number_at = {bound: number for number, bound in enumerate(self.bounds)}
        self._as_tokens = Letters(document.id, [document.text[start:end] for start, end in self.ranges], [0])
        self._as_tokens.bounds = self.bounds

    def numbers_in(self, start: int, end: int) -> range:
        """The pieces between two of the cuts."""
        return range(self._number_at[start], self._number_at[end])

    def marks_in_force(self, claims: Sequence[Claim]) -> list[Span]:
        """They count letters, and so are exact where the document's tokens are too coarse."""
        if len(claims) == 1:
            return sorted(set(map(Span._make, claims[0].marks)))
        return self.in_force(claims).all_spans

    def in_force(self, claims: Sequence[Claim]) -> Verdict:
        """A verdict that counts letters."""
        return in_force(claims, self._as_tokens).recounted(self.bounds)

    def checked_types(self, claims: Iterable[Claim]) -> list[CheckedTypes]:
        """For each piece, the types that any of these claims has looked for."""
        checked = [UNCHECKED] * len(self.ranges)
        for claim in claims:
            for number in self.numbers_in(claim.start, claim.end):
                earlier = checked[number]
                checked[number] = None if earlier is None or claim.types is None else earlier | claim.types
        return checked


class View:
    """A document as some claims leave it, such as those of one person."""

    def __init__(self, pieces: Pieces, claims: Sequence[Claim]) -> None:
        self._pieces = pieces
        self.marks = frozenset(pieces.marks_in_force(claims))
        self.is_nested = any(claim.is_nested for claim in claims)
        has_structure = any(claim.structure for claim in claims)
        self.structure = pieces.in_force(claims) if has_structure else Verdict()
        self.checked = pieces.checked_types(claims)
        self.labels: list[tuple[str, ...]] = [()] * len(pieces.ranges)  # Of the marks on each piece.
        for mark in sorted(self.marks, key=lambda mark: mark.label):
            for number in pieces.numbers_in(mark.start, mark.end):
                self.labels[number] += (mark.label,)

    def has_checked(self, mark: Span) -> bool:
        """Whether all of the mark's letters were looked at for its type."""
        numbers = self._pieces.numbers_in(mark.start, mark.end)
        return all(includes(self.checked[number], mark.label) for number in numbers)

    def has_looked_at(self, mark: Span) -> bool:
        """Whether any of the mark's letters was looked at for its type, or is marked as something."""
        return any(
            includes(self.checked[number], mark.label) or self.labels[number]
            for number in self._pieces.numbers_in(mark.start, mark.end)
        )

    def denies(self, mark: Span, may_overlap: bool = False) -> bool:
        if mark in self.marks:
            return False
        if may_overlap:
            return self.has_checked(mark)
        numbers = self._pieces.numbers_in(mark.start, mark.end)
        return self.has_checked(mark) or any(self.labels[number] for number in numbers)


def views_by_annotator(pieces: Pieces, claims: Iterable[Claim]) -> dict[str, View]:
    """In the order of their names. A settling answer is nobody's own view."""
    by_annotator = defaultdict(list)
    for claim in claims:
        if claim.annotator is not None and not claim.is_settled:
            by_annotator[claim.annotator].append(claim)
    return {name: View(pieces, by_annotator[name]) for name in sorted(by_annotator)}


def has_colleagues(claims: Iterable[Claim]) -> bool:
    return len({claim.annotator for claim in claims if not claim.is_settled} - {None}) > 1


def unsettled_differences(claims: Sequence[Claim], document: Letters) -> list[Difference]:
    """In the order of the text. Marks that overlap make one difference."""
    if not has_colleagues(claims):
        return []
    pieces = Pieces(document, claims)
    views = views_by_annotator(pieces, claims)
    settled = View(pieces, [claim for claim in claims if claim.is_settled])
    all_marks = {mark for view in views.values() for mark in view.marks}
    may_overlap = any(view.is_nested for view in views.values())
    with_other_structure = _marks_with_other_structure([view.structure for view in views.values()], settled)
    relations_by_head = {name: by_head(view.structure.relations) for name, view in views.items()}
    differences = []
    for group in overlapping_groups(all_marks):
        disputed = [mark for mark in group if any(view.denies(mark, may_overlap) for view in views.values())]
        if not all(map(settled.has_checked, disputed)) or not with_other_structure.isdisjoint(group):
            marks = {
                name: [mark for mark in group if mark in view.marks]
                for name, view in views.items()
                if any(map(view.has_looked_at, group))
            }
            attributes = {
                name: answered
                for name in marks
                if (answered := _attributes_among(group, views[name].structure))
            }
            relations = {
                name: [relation for mark in group for relation in relations_by_head[name].get(mark, ())]
                for name in marks
                if views[name].structure.relation_ranges
            }
            end = max(mark.end for mark in group)
            differences.append(Difference(group[0].start, end, marks, attributes, relations))
    return differences


def choices_of(verdicts: Iterable[Verdict]) -> dict[tuple[Span, str], list[str]]:
    """For each mark and attribute, the choices of those who have answered it."""
    choices = defaultdict(list)
    for verdict in verdicts:
        for mark, attributes in verdict.attributes.items():
            for name, choice in attributes.items():
                choices[mark, name].append(choice)
    return choices


def _attributes_among(marks: Iterable[Span], verdict: Verdict) -> dict[Span, Attributes]:
    return {mark: verdict.attributes[mark] for mark in marks if mark in verdict.attributes}


def _marks_with_other_structure(verdicts: Sequence[Verdict], settled: View) -> set[Span]:
    """The marks whose attributes colleagues differ on, and the heads of the relations that they differ on.

    What is settled is left out, and so is what belongs to a mark that the settling answer has removed.
    """
    marks = {
        mark
        for (mark, name), chosen in choices_of(verdicts).items()
        if len(set(chosen)) > 1
        and name not in settled.structure.attributes.get(mark, {})
        and not settled.denies(mark, may_overlap=True)
    }
    marked = [set(verdict.relations) for verdict in verdicts]
    for relation in set().union(*marked):
        is_denied = any(
            relation not in relations and verdict.has_checked_relation(relation)
            for verdict, relations in zip(verdicts, marked, strict=True)
        )
        is_gone = any(settled.denies(end, may_overlap=True) for end in (relation.head, relation.tail))
        if is_denied and not is_gone and not settled.structure.has_checked_relation(relation):
            marks.add(relation.head)
    return marks


def overlapping_groups(marks: Iterable[Span]) -> Iterator[list[Span]]:
    """The marks in order, in groups that hang together by their overlaps."""
    group: list[Span] = []
    end = 0
    for mark in sorted(marks):
        if group and mark.start >= end:
            yield group
            group = []
        group.append(mark)
        end = max(end, mark.end)
    if group:
        yield group
