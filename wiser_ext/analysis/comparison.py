"""Whether one set of predictions is better than another on the same text. All spans count characters."""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.analysis.findings import context_of
from wiser_ext.documents.document import Document
from wiser_ext.sequences.chain import Floats
from wiser_ext.sequences.spans import Span

CHANGE_COLUMNS = ("document", "start", "end", "text", "type", "change", "effect", "context")

# A document's errors go together, so it is one draw. With fewer than this, each sentence has to be one.
_FEWEST_DOCUMENTS = 15
# Five tosses of a coin fall alike more often than one time in twenty, so five differences prove nothing.
_FEWEST_DIFFERENCES = 6
_GOLD, _FOUND_BY_A, _RIGHT_IN_A, _FOUND_BY_B, _RIGHT_IN_B = range(5)  # The columns of a table of counts.


class Paired(NamedTuple):
    """One document, with its gold and what both sides found in it."""

    document: Document
    gold: Sequence[Span]
    a: set[Span]
    b: set[Span]


def comparison(documents: Sequence[Paired]) -> dict[str, Any]:
    """The scores overall and by type, a sentence that sums them up, and the spans that changed."""
    by_sentence = len(documents) < _FEWEST_DOCUMENTS
    unit = "sentences" if by_sentence else "documents"
    counts = _counts_by_type(documents, by_sentence)
    overall = Counter[tuple[int, int]]()
    for of_type in counts.values():
        overall.update(of_type)
    table = _as_table(overall)
    scores = paired_scores(table)
    differs = (table[:, [_FOUND_BY_A, _RIGHT_IN_A]] != table[:, [_FOUND_BY_B, _RIGHT_IN_B]]).any(axis=1)
    changes = [change for paired in documents for change in _changes_in(paired)]
    better = _better_side(scores) if differs.sum() >= _FEWEST_DIFFERENCES else None
    return {
        "summary": _summary(scores, better, len(changes), int(differs.sum()), unit),
        "better": better,
        "unit": unit,
        "overall": scores,
        "types": {name: paired_scores(_as_table(counts[name])) for name in sorted(counts)},
        "changes": changes,
    }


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


def _counts_by_type(documents: Sequence[Paired], by_sentence: bool) -> dict[str, Counter[tuple[int, int]]]:
    """For each type, how many spans fall into each part of the text and each column."""
    counts: dict[str, Counter[tuple[int, int]]] = {}
    first_part = 0
    for document, gold, a, b in documents:
        later_sentences = document.sentence_starts[1:] if by_sentence else []
        cuts = [document.token_offsets[token][0] for token in later_sentences]
        for column, spans in enumerate([gold, a, a.intersection(gold), b, b.intersection(gold)]):
            for span in spans:
                part = first_part + bisect.bisect_right(cuts, span.start)
                counts.setdefault(span.label, Counter())[part, column] += 1
        first_part += len(cuts) + 1
    return counts


def _as_table(counts: Counter[tuple[int, int]]) -> Floats:
    """It has a row for each part that holds any span."""
    parts = sorted({part for part, _ in counts})
    return np.array([[counts[part, column] for column in range(5)] for part in parts], float).reshape(-1, 5)


def _changes_in(paired: Paired) -> Iterator[dict[str, Any]]:
    document = paired.document
    gold = set(paired.gold)
    for span in sorted(paired.a ^ paired.b):
        is_added = span in paired.b
        yield {
            "document": document.id,
            "start": span.start,
            "end": span.end,
            "text": document.text[span.start : span.end],
            "type": span.label,
            "change": "added" if is_added else "removed",
            "effect": "better" if is_added == (span in gold) else "worse",
            "context": context_of(document.text, span.start, span.end),
        }


def _better_side(scores: dict[str, Any]) -> str | None:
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
