"""Whether one set of predictions is better than another on the same text. All spans count characters."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.analysis.findings import context_of
from wiser_ext.documents.document import Document
from wiser_ext.sequences.chain import Floats
from wiser_ext.sequences.marks import ATTRIBUTE, INNER, RELATION, Marks, Outcome, outcomes
from wiser_ext.sequences.metrics import is_choice_of
from wiser_ext.sequences.spans import Span

CHANGE_COLUMNS = ("document", "start", "end", "text", "type", "change", "effect", "context")

# A document's errors go together, so it is one draw. With fewer than this, each sentence has to be one.
_FEWEST_DOCUMENTS = 15
# Five tosses of a coin fall alike more often than one time in twenty, so five differences prove nothing.
_FEWEST_DIFFERENCES = 6
_GOLD, _FOUND_BY_A, _RIGHT_IN_A, _FOUND_BY_B, _RIGHT_IN_B = range(5)  # The columns of a table of counts.
_INNER_RECALL = "recall of spans inside another"
_ALL_RELATIONS = f"{RELATION} overall"

_Tally = tuple[str, Span, int]  # A row's name, where the thing lies, and the column that counts it.
_Compared = Callable[[Marks, Marks], list[Outcome]]


class Paired(NamedTuple):
    """One document, with its gold and what both sides found in it."""

    document: Document
    gold: Marks
    a: Marks
    b: Marks


def comparison(documents: Sequence[Paired]) -> dict[str, Any]:
    """The scores overall and by type, a sentence that sums them up, and the spans that changed."""
    by_sentence = len(documents) < _FEWEST_DOCUMENTS
    unit = "sentences" if by_sentence else "documents"
    counts = _counts(documents, by_sentence, _tallies_of_spans)
    overall = Counter[tuple[int, int]]()
    for of_type in counts.values():
        overall.update(of_type)
    table = _as_table(overall)
    scores = paired_scores(table)
    changes = [change for paired in documents for change in _changes_in(paired)]
    better = _better_side(scores, table)
    result: dict[str, Any] = {
        "summary": _summary(scores, better, len(changes), _differing_parts(table), unit),
        "better": better,
        "unit": unit,
        "overall": scores,
        "types": {name: paired_scores(_as_table(counts[name])) for name in sorted(counts)},
        "changes": changes,
    }
    attributes = _compared_attributes(documents)
    has_relations = any(side.relations is not None for paired in documents for side in (paired.a, paired.b))

    def compared(predicted: Marks, gold: Marks) -> list[Outcome]:
        """What neither side knows of is left out."""
        return [
            outcome
            for outcome in outcomes(predicted, gold)
            if outcome.group == INNER
            or (outcome.group == ATTRIBUTE and is_choice_of(outcome.name, attributes))
            or (outcome.group == RELATION and has_relations)
        ]

    if counts := _counts(documents, by_sentence, partial(_tallies_of_structure, compared)):
        tables = {name: _as_table(counts[name]) for name in sorted(counts, key=_total_last)}
        result["structure"] = {name: _scores_with_verdict(table) for name, table in tables.items()}
        result["summary"] += _summary_of_structure(result["structure"])
        changes += [change for paired in documents for change in _changes_of_structure(compared, paired)]
    return result


def _compared_attributes(documents: Sequence[Paired]) -> set[str]:
    """The attributes that the gold has, and at least one side."""

    def names_in(sides: Iterable[Marks]) -> set[str]:
        return {name for marks in sides for chosen in marks.attributes.values() for name in chosen}

    predicted = names_in(side for paired in documents for side in (paired.a, paired.b))
    return predicted & names_in(paired.gold for paired in documents)


def _total_last(name: str) -> tuple[bool, str]:
    return name == _ALL_RELATIONS, name


def _scores_with_verdict(table: Floats) -> dict[str, Any]:
    scores = paired_scores(table)
    return scores | {"better": _better_side(scores, table)}


def paired_scores(table: Floats) -> dict[str, Any]:
    """Both F1s and their difference, from the counts of each independent part of the text.

    The 95% interval is Student's, with the jackknife's standard error. Each part is left out of both sides
    at once, so that what they get wrong alike adds no doubt.
    """
    from scipy.special import stdtrit  # It is slow to import, and most commands never get here.

    totals = table.sum(axis=0)
    f1_a, f1_b = map(float, _f1_of_both(totals))
    difference = f1_b - f1_a
    interval = None
    if (parts := len(table)) > 1:
        without_a, without_b = _f1_of_both((totals - table).T)
        standard_error = np.sqrt((parts - 1) * np.var(without_b - without_a))
        margin = float(stdtrit(parts - 1, 0.975) * standard_error)
        interval = [max(difference - margin, -1.0), min(difference + margin, 1.0)]
    return {
        "gold": int(totals[_GOLD]),
        "f1_a": f1_a,
        "f1_b": f1_b,
        "difference": difference,
        "interval": interval,
    }


def _f1_of_both(counts: Floats) -> tuple[Floats, Floats]:
    f1_a = 2 * counts[_RIGHT_IN_A] / np.maximum(counts[_GOLD] + counts[_FOUND_BY_A], 1)
    f1_b = 2 * counts[_RIGHT_IN_B] / np.maximum(counts[_GOLD] + counts[_FOUND_BY_B], 1)
    return f1_a, f1_b


def _counts(
    documents: Sequence[Paired], by_sentence: bool, tallies_of: Callable[[Paired], Iterable[_Tally]]
) -> dict[str, Counter[tuple[int, int]]]:
    """For each name, how many things fall into each part of the text and each column."""
    counts: dict[str, Counter[tuple[int, int]]] = {}
    first_part = 0
    for paired in documents:
        later_sentences = paired.document.sentence_starts[1:] if by_sentence else []
        cuts = [paired.document.token_offsets[token][0] for token in later_sentences]
        for name, span, column in tallies_of(paired):
            part = first_part + bisect.bisect_right(cuts, span.start)
            counts.setdefault(name, Counter())[part, column] += 1
        first_part += len(cuts) + 1
    return counts


def _tallies_of_spans(paired: Paired) -> Iterator[_Tally]:
    gold = paired.gold.spans
    a = set(paired.a.spans)
    b = set(paired.b.spans)
    for column, spans in enumerate([gold, a, a.intersection(gold), b, b.intersection(gold)]):
        yield from ((span.label, span, column) for span in spans)


def _tallies_of_structure(compared: _Compared, paired: Paired) -> Iterator[_Tally]:
    for side, found, right in ((paired.a, _FOUND_BY_A, _RIGHT_IN_A), (paired.b, _FOUND_BY_B, _RIGHT_IN_B)):
        for outcome in compared(side, paired.gold):
            is_counted = {
                _GOLD: outcome.is_gold and found == _FOUND_BY_A,
                # With as many found as the gold has, F1 is the recall.
                found: outcome.is_predicted or outcome.group == INNER,
                right: outcome.is_gold and outcome.is_predicted,
            }
            names = [_INNER_RECALL if outcome.group == INNER else f"{outcome.group} {outcome.name}"]
            if outcome.group == RELATION and names != [_ALL_RELATIONS]:
                names.append(_ALL_RELATIONS)
            for name in names:
                yield from ((name, outcome.span, column) for column in is_counted if is_counted[column])


def _as_table(counts: Counter[tuple[int, int]]) -> Floats:
    """It has a row for each part that holds any span."""
    parts = sorted({part for part, _ in counts})
    return np.array([[counts[part, column] for column in range(5)] for part in parts], float).reshape(-1, 5)


def _changes_in(paired: Paired) -> Iterator[dict[str, Any]]:
    gold = set(paired.gold.spans)
    b = set(paired.b.spans)
    for span in sorted(b.symmetric_difference(paired.a.spans)):
        yield _change(paired.document, span, is_added=span in b, is_gold=span in gold)


def _changes_of_structure(compared: _Compared, paired: Paired) -> Iterator[dict[str, Any]]:
    """Only at spans that both sides have. The others are listed already."""
    shared = set(paired.a.spans).intersection(paired.b.spans)
    a, b = (
        {outcome for outcome in compared(side, paired.gold) if outcome.is_predicted}
        for side in (paired.a, paired.b)
    )
    for outcome in sorted(a ^ b):
        if outcome.span in shared and (outcome.tail is None or outcome.tail in shared):
            name = outcome.name
            if outcome.tail is not None:
                name += f" → {paired.document.text[outcome.tail.start : outcome.tail.end]}"
            span = outcome.span._replace(label=f"{outcome.span.label}: {name}")
            yield _change(paired.document, span, is_added=outcome in b, is_gold=outcome.is_gold)


def _change(document: Document, span: Span, is_added: bool, is_gold: bool) -> dict[str, Any]:
    return {
        "document": document.id,
        "start": span.start,
        "end": span.end,
        "text": document.text[span.start : span.end],
        "type": span.label,
        "change": "added" if is_added else "removed",
        "effect": "better" if is_added == is_gold else "worse",
        "context": context_of(document.text, span.start, span.end),
    }


def _differing_parts(table: Floats) -> int:
    return int(
        (table[:, [_FOUND_BY_A, _RIGHT_IN_A]] != table[:, [_FOUND_BY_B, _RIGHT_IN_B]]).any(axis=1).sum()
    )


def _summary_of_structure(structure: dict[str, dict[str, Any]]) -> str:
    summary = ""
    for side, verdict in (("B", "better"), ("A", "worse")):
        names = [name for name, scores in structure.items() if scores["better"] == side]
        if names:
            summary += f" B is {verdict} in: {'; '.join(names)}."
    return summary


def _better_side(scores: dict[str, Any], table: Floats) -> str | None:
    if _differing_parts(table) < _FEWEST_DIFFERENCES:
        return None
    low, high = scores["interval"]
    if low > 0:
        return "B"
    return "A" if high < 0 else None


def _summary(scores: dict[str, Any], better: str | None, changes: int, differences: int, unit: str) -> str:
    f1_a = 100 * scores["f1_a"]
    f1_b = 100 * scores["f1_b"]
    if not changes:
        return f"A and B give the same spans here, with an F1 of {f1_a:.1f}."
    figures = f"B's F1 is {f1_b:.1f} and A's {f1_a:.1f}, a difference of {f1_b - f1_a:+.1f}"
    if differences < _FEWEST_DIFFERENCES:
        return (
            f"This text cannot tell which is better. {figures}, but their scores differ in only "
            f"{differences} of its {unit}."
        )
    low, high = scores["interval"]
    finding = {
        "B": "B is better than A.",
        "A": "B is worse than A.",
        None: "This text cannot tell which is better.",
    }
    return f"{finding[better]} {figures} (95% interval: {100 * low:+.1f} to {100 * high:+.1f})."
