"""Gives predicted spans the ids of the concepts that they name."""

from wiser_ext.documents.document import Document
from wiser_ext.rules.built_in.abbreviations import find_definitions
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import Span
from wiser_ext.terms.concepts import Concepts


def with_ids(document: Document, concepts: Concepts) -> Document:
    """An abbreviation that the document defines means its long form, whatever a dictionary says."""
    if not concepts or not (spans := document.predicted_spans):
        return document
    ending_at = {span.end: span for span in spans}
    long_forms: dict[str, list[str]] = {}
    for short_form, start, end in find_definitions(Instance(document)):
        found = [Span(start, end, "") if start < end else None, ending_at.get(end)]
        long_forms.setdefault(short_form, [document.text_of(span) for span in found if span])

    def id_of(span: Span) -> str | None:
        text = document.text_of(span)
        ids = (concepts.id_of(name, span.label) for name in (*long_forms.get(text, []), text))
        return next(filter(None, ids), None)

    return document.replace(predicted_ids=list(map(id_of, spans)))
