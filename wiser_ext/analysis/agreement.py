"""How well annotators agree, and on what they differ. Two people are compared only where both have checked.

Results are plain data. A place has `row`, the position of its document among those given, and counts letters.
"""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from wiser_ext.analysis.agreement_figures import cohens_kappa, f1_with_interval, krippendorffs_alpha
from wiser_ext.answers.differences import (
    UNCHECKED,
    Difference,
    Pieces,
    View,
    choices_of,
    has_colleagues,
    overlapping_groups,
    unsettled_differences,
    views_by_annotator,
)
from wiser_ext.answers.in_force import Claim
from wiser_ext.answers.letters import Letters
from wiser_ext.documents.document import TYPE_SEPARATOR
from wiser_ext.sequences.relations import Relation
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.verdict import CheckedTypes, Verdict, includes

Claimed = Sequence[tuple[Letters, Sequence[Claim]]]  # Documents, each with `Located.own_claims` of it.
Pair = tuple[str, str]

MISSED, TYPE, BOUNDS, BOUNDS_AND_TYPE = "missed", "type", "bounds", "bounds and type"

_FEWEST_DOCUMENTS = 10  # With fewer, an interval takes sentences for its independent units.
_EXAMPLES = 3


def measure_agreement(claimed: Claimed) -> dict[str, Any]:
    """The agreement of people's own answers, whatever was settled later.

    `overall` and each entry of `types`, `annotators`, `pairs` and a pair's `types` is a score: `f1` with its
    95% interval from `low` to `high`, which are None if nothing was marked, and the number of `spans`. An
    annotator's score is against all colleagues. `overall` has Krippendorff's `alpha`, and a pair Cohen's
    `kappa`, both on the types of tokens. `kinds` lists the kinds of disagreement, the commonest first.

    If people have answered attributes, `attributes` has for each the `spans` that two of them both marked and
    answered, the `share` of equal choices, and `alpha`. If they have looked for relations, `relations` has
    the score `overall` and for each of its `types`, between the spans that both marked.
    """
    comparison = _Comparison()
    for row, (document, claims) in enumerate(claimed):
        if has_colleagues(claims):
            comparison.add(row, document, _without_mere_copies(claims))
    return comparison.result()


def unsettled_places(claimed: Claimed) -> list[dict[str, Any]]:
    """Each place where colleagues differ and nobody has settled it, with the `marks` of each who looked."""
    return [
        _place(row, document, difference)
        for row, (document, claims) in enumerate(claimed)
        for difference in unsettled_differences(claims, document)
    ]


class _Score:
    """Counts the spans, or the relations, that two people were compared on."""

    def __init__(self) -> None:
        self._either = Counter[tuple[int, int]]()  # By row and sentence.
        self._both = Counter[tuple[int, int]]()
        self._spans: set[tuple[int, Span | Relation]] = set()

    def add(self, row: int, sentence: int, mark: Span | Relation, is_agreed: bool) -> None:
        self._either[row, sentence] += 1
        self._both[row, sentence] += is_agreed
        self._spans.add((row, mark))

    def result(self) -> dict[str, Any]:
        if not self._spans:
            return {"f1": None, "low": None, "high": None, "spans": 0}
        by_document = len({row for row, _ in self._either}) >= _FEWEST_DOCUMENTS
        both = Counter[object]()
        either = Counter[object]()
        for (row, sentence), count in self._either.items():
            unit = row if by_document else (row, sentence)
            either[unit] += count
            both[unit] += self._both[row, sentence]
        f1, low, high = f1_with_interval([(both[unit], either[unit]) for unit in either], len(self._spans))
        return {"f1": f1, "low": low, "high": high, "spans": len(self._spans)}


class _Comparison:
    def __init__(self) -> None:
        self._overall = _Score()
        self._by_type: dict[str, _Score] = defaultdict(_Score)
        self._by_annotator: dict[str, _Score] = defaultdict(_Score)
        self._by_pair: dict[Pair, _Score] = defaultdict(_Score)
        self._by_pair_and_type: dict[Pair, dict[str, _Score]] = defaultdict(lambda: defaultdict(_Score))
        self._confusions: dict[Pair, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._coincidences: dict[tuple[str, str], float] = defaultdict(float)
        self._rows: dict[Pair, set[int]] = defaultdict(set)
        self._kinds = _Kinds()
        self._attributes = _Attributes()
        self._relations = _Score()
        self._by_relation_type: dict[str, _Score] = defaultdict(_Score)

    def add(self, row: int, document: Letters, claims: Sequence[Claim]) -> None:
        pieces = Pieces(document, claims)
        views = views_by_annotator(pieces, claims)
        # A token that a mark cuts counts once for each of its parts.
        tokens = [len(range(*document.tokens_touching(start, end))) for start, end in pieces.ranges]
        by_piece = zip(*(view.checked for view in views.values()), strict=True)
        readers = [len(checked) - checked.count(UNCHECKED) for checked in by_piece]
        sentence_bounds = sorted(document.sentence_bounds)
        self._attributes.add([view.structure for view in views.values()])
        for pair in itertools.combinations(views, 2):
            first, second = (views[name] for name in pair)
            for relation, is_agreed in _relations_in_common(first.structure, second.structure):
                sentence = bisect.bisect_right(sentence_bounds, relation.head.start)
                for score in (self._relations, self._by_relation_type[relation.label]):
                    score.add(row, sentence, relation, is_agreed)
            for number, labels in _labels_in_common(first, second):
                self._confusions[pair][labels] += tokens[number]
                self._coincidences[labels] += tokens[number] / (readers[number] - 1)
                self._rows[pair].add(row)
            compared = [
                mark
                for mark in first.marks | second.marks
                if first.has_checked(mark) and second.has_checked(mark)
            ]
            agreed = first.marks & second.marks
            for mark in compared:
                sentence = bisect.bisect_right(sentence_bounds, mark.start)
                for score in self._scores_of(pair, mark.label):
                    score.add(row, sentence, mark, mark in agreed)
            for group in overlapping_groups(set(compared) - agreed):
                marks = {name: [mark for mark in group if mark in views[name].marks] for name in pair}
                self._kinds.add(row, document, Difference(group[0].start, max(m.end for m in group), marks))

    def result(self) -> dict[str, Any]:
        rows_of: dict[str, set[int]] = defaultdict(set)
        for pair, rows in self._rows.items():
            for name in pair:
                rows_of[name] |= rows
        alpha = krippendorffs_alpha(self._coincidences)
        result: dict[str, Any] = {
            "overall": self._overall.result()
            | {"alpha": alpha, "documents": len(set().union(*rows_of.values()))},
            "types": _results(self._by_type),
            "annotators": {
                name: self._by_annotator[name].result() | {"documents": len(rows_of[name])}
                for name in sorted(rows_of)
            },
            "pairs": list(map(self._result_of_pair, sorted(self._rows))),
            "kinds": self._kinds.result(),
        }
        if attributes := self._attributes.result():
            result["attributes"] = attributes
        if self._by_relation_type:
            result["relations"] = {
                "overall": self._relations.result(),
                "types": _results(self._by_relation_type),
            }
        return result

    def _scores_of(self, pair: Pair, label: str) -> list[_Score]:
        of_pair = [self._by_pair[pair], self._by_pair_and_type[pair][label]]
        return [self._overall, self._by_type[label], *of_pair, *(self._by_annotator[name] for name in pair)]

    def _result_of_pair(self, pair: Pair) -> dict[str, Any]:
        return {
            "annotators": list(pair),
            **self._by_pair[pair].result(),
            "kappa": cohens_kappa(self._confusions[pair]),
            "documents": len(self._rows[pair]),
            "types": _results(self._by_pair_and_type[pair]),
        }


class _Attributes:
    """Compares the choices on each span that several people have marked and answered."""

    def __init__(self) -> None:
        self._coincidences: dict[str, dict[tuple[str, str], float]] = defaultdict(lambda: defaultdict(float))
        self._spans = Counter[str]()
        self._pairs = Counter[str]()
        self._equal_pairs = Counter[str]()

    def add(self, verdicts: Iterable[Verdict]) -> None:
        for (_, name), choices in choices_of(verdicts).items():
            self._spans[name] += len(choices) > 1
            for first, second in itertools.combinations(choices, 2):
                self._coincidences[name][first, second] += 1 / (len(choices) - 1)
                self._pairs[name] += 1
                self._equal_pairs[name] += first == second

    def result(self) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "spans": self._spans[name],
                "share": self._equal_pairs[name] / self._pairs[name],
                "alpha": krippendorffs_alpha(self._coincidences[name]),
            }
            for name in sorted(self._pairs)
        }


class _Kinds:
    """Sorts disagreements by kind. One that several pairs have alike counts once."""

    def __init__(self) -> None:
        # By kind and types, then by their letters, and then by place.
        self._places: dict[tuple[str, tuple[str, ...]], dict[str, dict[object, dict[str, Any]]]] = {}

    def add(self, row: int, document: Letters, difference: Difference) -> None:
        first, second = difference.marks.values()
        types = tuple(sorted({mark.label for mark in (*first, *second)}))
        if not (first and second):
            kind = MISSED
        elif [mark[:2] for mark in first] == [mark[:2] for mark in second]:
            kind = TYPE
        else:
            kind = BOUNDS if len(types) == 1 else BOUNDS_AND_TYPE
        letters = document.text[difference.start : difference.end].casefold()
        places = self._places.setdefault((kind, types), {}).setdefault(letters, {})
        key = (row, frozenset([*first, *second]))
        places.setdefault(key, _place(row, document, difference))

    def result(self) -> list[dict[str, Any]]:
        """The examples are of the strings that a kind has most often."""
        kinds: list[dict[str, Any]] = []
        for (kind, types), by_letters in sorted(self._places.items()):
            commonest = sorted(by_letters, key=lambda letters: (-len(by_letters[letters]), len(letters)))
            examples = [next(iter(by_letters[letters].values())) for letters in commonest[:_EXAMPLES]]
            count = sum(map(len, by_letters.values()))
            kinds.append({"kind": kind, "types": list(types), "count": count, "examples": examples})
        return sorted(kinds, key=lambda entry: -entry["count"])


def _without_mere_copies(claims: Sequence[Claim]) -> Sequence[Claim]:
    """A line without a place stands on every copy of its sentence, and must not count for each of them."""
    originals = [claim for claim in claims if claim.teaches]
    return [
        claim
        for claim in claims
        if claim.teaches or any(other.start < claim.end and claim.start < other.end for other in originals)
    ]


def _labels_in_common(first: View, second: View) -> Iterable[tuple[int, tuple[str, str]]]:
    """The two labels of each piece that both have checked. A type that only one looked for counts as none.

    Where marks overlap, a label names all their types.
    """
    for number, checked in enumerate(map(_in_common, first.checked, second.checked)):
        if checked != UNCHECKED:
            of_first, of_second = (
                TYPE_SEPARATOR.join(name for name in view.labels[number] if includes(checked, name))
                or OUTSIDE
                for view in (first, second)
            )
            yield number, (of_first, of_second)


def _relations_in_common(first: Verdict, second: Verdict) -> Iterable[tuple[Relation, bool]]:
    """Each relation that one has marked and both have checked, and whether both have marked it."""
    agreed = set(first.relations).intersection(second.relations)
    for relation in {*first.relations, *second.relations}:
        if first.has_checked_relation(relation) and second.has_checked_relation(relation):
            yield relation, relation in agreed


def _in_common(first: CheckedTypes, second: CheckedTypes) -> CheckedTypes:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def _results(scores: dict[str, _Score]) -> dict[str, dict[str, Any]]:
    return {name: scores[name].result() for name in sorted(scores)}


def _place(row: int, document: Letters, difference: Difference) -> dict[str, Any]:
    place: dict[str, Any] = {
        "row": row,
        "document": document.id,
        "start": difference.start,
        "end": difference.end,
        "marks": {name: list(map(list, marks)) for name, marks in difference.marks.items()},
    }
    if difference.attributes:
        place["attributes"] = {
            name: [difference.attributes.get(name, {}).get(mark, {}) for mark in marks]
            for name, marks in difference.marks.items()
        }
    if any(difference.relations.values()):
        place["relations"] = difference.relations
    return place
