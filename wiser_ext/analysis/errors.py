"""Every error of a tagger in its context, as a page or a table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.scoring import gold_marks, predicted_marks
from wiser_ext.documents.writers import ending_of
from wiser_ext.documents.writers.tables import TABLE_FORMATS, write_table
from wiser_ext.sequences.marks import MATCHED_RELATION, outcomes
from wiser_ext.sequences.metrics import errors_in, structure_rows
from wiser_ext.sequences.spans import Span

ERROR_FORMATS = ("html", *TABLE_FORMATS)
_KINDS = ("missed", "spurious", "wrong edge", "wrong type")
_STRUCTURE_KINDS = ("wrong attribute", "missed relation", "spurious relation")
_CONTEXT_CHARACTERS = 60


class Row(NamedTuple):
    """`text`, `type` and the offsets are the gold's, or else those of the spurious span.

    For an attribute, the types are the two choices. For a relation, the texts are its head and its tail.
    """

    kind: str
    text: str
    type: str
    predicted_text: str
    predicted_type: str
    document: str
    start: int
    end: int
    before: str
    after: str


def error_rows(document: Document) -> Iterator[Row]:
    """Attributes and relations are listed only where the spans are right, so that no error shows twice."""
    text = document.text
    predicted = predicted_marks(document)
    gold = gold_marks(document)

    def row(kind: str, shown: Span, other: Span | None) -> Row:
        start, end, label = shown
        first, last, other_label = other or (0, 0, "")
        context = text[max(start - _CONTEXT_CHARACTERS, 0) : start], text[end : end + _CONTEXT_CHARACTERS]
        return Row(
            kind, text[start:end], label, text[first:last], other_label, document.id, start, end, *context
        )

    for error in errors_in(predicted.spans, gold.spans):
        yield row(error.kind, next(filter(None, (error.gold, error.predicted))), error.predicted)
    for span, given in predicted.attributes.items():
        for name, choice in gold.attributes.get(span, {}).items():
            if given.get(name, choice) != choice:
                right = span._replace(label=f"{name}={choice}")
                yield row("wrong attribute", right, span._replace(label=f"{name}={given[name]}"))
    if predicted.relations is not None:
        for outcome in outcomes(predicted, gold):
            if outcome.group == MATCHED_RELATION and outcome.is_gold != outcome.is_predicted:
                kind = "missed relation" if outcome.is_gold else "spurious relation"
                yield row(kind, outcome.span._replace(label=outcome.name), outcome.tail)


def write_errors(rows: Sequence[Row], metrics: Mapping[str, float], path: Path) -> None:
    """The strings that are most often wrong come first."""
    counts = Counter((row.kind, row.text) for row in rows)
    ordered = sorted(rows, key=lambda row: (-counts[row.kind, row.text], row.text, row.kind))
    if (format := ending_of(path)) in TABLE_FORMATS:
        header = [*Row._fields[:-2], "count", "context"]
        cells = (
            [*row[:-2], counts[row.kind, row.text], " ".join(f"{row.before}{row.text}{row.after}".split())]
            for row in ordered
        )
        write_table(header, cells, path, format)
        return
    kinds = [*_KINDS, *(kind for kind in _STRUCTURE_KINDS if any(row.kind == kind for row in rows))]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__ or "", "report"), autoescape=True)
    page = templates.get_template("errors.html").render(
        metrics=metrics,
        types=[key.removeprefix("f1-measure-") for key in metrics if key.startswith("f1-measure-")],
        by_kind={kind: [row for row in ordered if row.kind == kind] for kind in kinds},
        span_kinds=_KINDS,
        structure=structure_rows(metrics),
        counts=counts,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
