"""Gives predicted spans the ids of the concepts that they name."""

import functools
from collections.abc import Callable, Iterable

from wiser_ext.documents.abbreviations import definitions_in_tokens
from wiser_ext.documents.document import Document
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.sequences.spans import Span


def with_ids(documents: Iterable[Document], concepts: Concepts) -> list[Document]:
    """An abbreviation that its document defines means its long form, whatever a dictionary says."""
    id_of = functools.cache(concepts.id_of)
    return [_with_ids(one, id_of) if concepts and one.predicted_spans else one for one in documents]


def _with_ids(document: Document, id_of: Callable[[str, str], str | None]) -> Document:
    spans = document.predicted_spans or []
    ending_at, texts = {span.end: span for span in spans}, list(map(document.text_of, spans))
    long_forms: dict[str, list[str]] = {}
    for short_form, start, end in definitions_in_tokens(document.text, document.token_offsets, among=texts):
        found = [Span(start, end, "") if start < end else None, ending_at.get(end)]
        long_forms.setdefault(short_form, [document.text_of(span) for span in found if span])
    ids = [
        next(filter(None, (id_of(name, span.label) for name in (*long_forms.get(text, ()), text))), None)
        for span, text in zip(spans, texts, strict=True)
    ]
    if document.predicted_ids:  # An id that came with a span stays.
        ids = [given or found for given, found in zip(document.predicted_ids, ids, strict=True)]
    return document.replace(predicted_ids=ids)
