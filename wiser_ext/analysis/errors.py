"""Every error of a tagger in its context, as a page or a table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, in_characters
from wiser_ext.documents.writers import ending_of
from wiser_ext.documents.writers.tables import TABLE_FORMATS, write_table
from wiser_ext.sequences.metrics import errors_in

ERROR_FORMATS = ("html", *TABLE_FORMATS)
_KINDS = ("missed", "spurious", "wrong edge", "wrong type")
_CONTEXT_CHARACTERS = 60


class Row(NamedTuple):
    """`text`, `type` and the offsets are the gold's, or else those of the spurious span."""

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
    text = document.text
    for error in errors_in(in_characters(document, document.predicted_spans), gold_in_characters(document)):
        start, end, label = next(filter(None, (error.gold, error.predicted)))
        first, last, predicted = error.predicted or (0, 0, "")
        context = text[max(start - _CONTEXT_CHARACTERS, 0) : start], text[end : end + _CONTEXT_CHARACTERS]
        yield Row(
            error.kind, text[start:end], label, text[first:last], predicted, document.id, start, end, *context
        )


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
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__ or "", "report"), autoescape=True)
    page = templates.get_template("errors.html").render(
        metrics=metrics,
        types=[key.removeprefix("f1-measure-") for key in metrics if key.startswith("f1-measure-")],
        by_kind={kind: [row for row in ordered if row.kind == kind] for kind in _KINDS},
        counts=counts,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
