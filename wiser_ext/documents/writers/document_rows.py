"""What a document says, as one row: a column for each type, in which each value stands once."""

import bisect
import dataclasses
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wiser_ext.documents.document import Document
from wiser_ext.documents.left_out import LEFT_OUT
from wiser_ext.documents.values.declared import MONEY, QUANTITY
from wiser_ext.documents.writers.tables import value_cells
from wiser_ext.sequences.relations import Attributes
from wiser_ext.sequences.spans import Span

DOUBTFUL_BELOW = 0.8  # A span's confidence.
_SENTENCE_CHARACTERS = 500  # On either side of a span. A text without full stops is one long sentence.
_UNIT_NAMES = {MONEY: "currency", QUANTITY: "unit"}
_WHOLE_FILE = re.compile(r"\.(pdf|doc[xm]|html?|txt|md)$", re.IGNORECASE)


class Column(NamedTuple):
    """The spans of one type that have the same unusual attributes, such as those that are negated."""

    type: str
    attributes: str = ""

    @property
    def name(self) -> str:
        return f"{self.type} ({self.attributes})" if self.attributes else self.type


@dataclass(frozen=True)
class Layout:
    """What a model knows of its types, and its documents do not show."""

    types: Sequence[str] = ()  # Each gets a column, even if nothing is found.
    kinds: Mapping[str, str] = field(default_factory=dict)  # Of the types with values.
    usual_choices: Mapping[tuple[str, str], str] = field(default_factory=dict)  # By type and attribute.

    def column_of(self, entity_type: str, attributes: Attributes) -> Column:
        unusual = [
            name if choice == "yes" else f"{name}: {choice}"
            for name, choice in sorted(attributes.items())
            if choice != self.usual_choices.get((entity_type, name), "no")
        ]
        return Column(entity_type, ", ".join(unusual))

    def unit_name(self, column: Column) -> str | None:
        """Returns "currency" or "unit" for a column that needs a second one for these."""
        return _UNIT_NAMES.get(self.kinds.get(column.type, ""))


class Finding(NamedTuple):
    """One span, with the place where it stands."""

    text: str
    value: Any  # A date, a number or None.
    unit: str | None
    concept: str | None
    confidence: float | None
    is_checked: bool
    page: int | None
    sentence: str

    @property
    def is_unsure(self) -> bool:
        return not self.is_checked and self.confidence is not None and self.confidence < DOUBTFUL_BELOW


@dataclass
class DocumentRow:
    """One document, or all pages of one PDF."""

    name: str
    source_columns: dict[str, Any]
    text: str | None = None  # That of a whole file would be too long for a cell.
    findings: dict[Column, list[Finding]] = field(default_factory=lambda: defaultdict(list))


def document_rows(documents: Iterable[Document], layout: Layout) -> Iterator[DocumentRow]:
    """The documents are in the order in which they were read."""
    row: DocumentRow | None = None
    last_page: int | None = None
    for document in documents:
        page = _page_of(document)
        is_later_page = page is not None and last_page is not None and page > last_page
        if row is None or not (is_later_page and row.name == document.metadata["source"]):
            if row is not None:
                yield row
            row = _empty_row(document, page)
        last_page = page
        for column, finding in _findings(document, page, layout):
            row.findings[column].append(finding)
    if row is not None:
        yield row


def distinct(findings: Sequence[Finding]) -> list[Finding]:
    """Returns the first finding of each value. Spellings of one value, or of one concept, are the same."""
    concepts = {_spelling(finding.text): finding.concept for finding in findings if finding.concept}
    units = defaultdict(set)
    for finding in findings:
        if finding.unit:
            units[finding.value].add(finding.unit)
    first_findings: dict[object, Finding] = {}
    for finding in findings:
        if finding.value is None:
            spelling = _spelling(finding.text)
            first_findings.setdefault(finding.concept or concepts.get(spelling) or spelling, finding)
        elif not _repeats_fuller_one(finding.unit, units[finding.value] - {finding.unit}):
            first_findings.setdefault((finding.value, finding.unit), finding)
    return list(first_findings.values())


def _repeats_fuller_one(unit: str | None, other_units: set[str]) -> bool:
    """Tells whether an amount stands elsewhere with more said: 5 beside 5 EUR, or $5 beside 5 USD."""
    if unit is None or not other_units:
        return bool(other_units)
    from wiser_ext.documents.values.locales import currency_codes, is_sign_of

    codes = currency_codes()
    return unit not in codes and any(is_sign_of(unit, code, "en") for code in other_units & codes)


def _spelling(text: str) -> str:
    """Case, spaces, hyphens and the stops of an abbreviation make no other name."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"(?<=[^\W\d])[-‐‑.,]+(?!\d)|\s+", "", folded)


def _page_of(document: Document) -> int | None:
    page = document.metadata.get("page")
    source = document.metadata.get("source")
    if not (isinstance(page, int) and isinstance(source, str)):
        return None
    # A PDF is known by its content too, and then its name may have any ending.
    is_as_read = document.metadata.keys() <= {"source", "page", LEFT_OUT} and document.id.endswith(str(page))
    return page if is_as_read or source.lower().endswith(".pdf") else None


def _empty_row(document: Document, page: int | None) -> DocumentRow:
    columns = {key: cell for key, cell in document.source_columns.items() if key != LEFT_OUT}
    source = document.metadata.get("source")
    if page is not None:
        del columns["page"]
        return DocumentRow(str(source), columns)
    row = DocumentRow(document.id, columns, document.text)
    if isinstance(source, str) and _WHOLE_FILE.search(source) and document.id in ("1", source, f"{source}:1"):
        return dataclasses.replace(row, name=source, text=None)
    return row


def _findings(document: Document, page: int | None, layout: Layout) -> Iterator[tuple[Column, Finding]]:
    spans = document.predicted_spans or []
    missing = [None] * len(spans)
    attributes = document.predicted_attributes or missing
    values = document.predicted_values or missing
    concepts = document.predicted_ids or missing
    confidences = document.predicted_confidences or missing
    checked = document.predicted_checked or missing
    for place, span in enumerate(spans):
        value, unit = value_cells(values[place])
        finding = Finding(
            text=" ".join(document.text_of(span).split()),
            value=value,
            unit=unit,
            concept=concepts[place],
            confidence=confidences[place],
            is_checked=bool(checked[place]),
            page=page,
            sentence=_sentence_of(document, span),
        )
        yield layout.column_of(span.label, attributes[place] or {}), finding


def _sentence_of(document: Document, span: Span) -> str:
    starts = document.sentence_starts
    first_token = starts[bisect.bisect_right(starts, span.start) - 1]
    following = bisect.bisect_left(starts, span.end)
    end_token = starts[following] if following < len(starts) else len(document.tokens)
    first, last = document.character_range(Span(first_token, end_token, ""))
    start, end = document.character_range(span)
    sentence = document.text[max(first, start - _SENTENCE_CHARACTERS) : min(last, end + _SENTENCE_CHARACTERS)]
    return " ".join(sentence.split())
