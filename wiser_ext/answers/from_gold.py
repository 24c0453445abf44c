"""Labelled documents as the lines of `corrections.jsonl`, in which each line is one person's."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from wiser_ext.answers.answer import SETTLED
from wiser_ext.documents.annotators import as_labelled_by_each, cut_for_all_marks, is_curated
from wiser_ext.documents.document import ANNOTATORS, ANNOTATORS_STRUCTURE, CURATED, Document

logger = logging.getLogger(__name__)


def as_answers(documents: Iterable[Document]) -> Iterator[Document]:
    """A document for each annotator, and a settled one for curated gold. Unlabelled text is no answer."""
    unlabelled = 0
    for document in documents:
        if document.spans is None:
            unlabelled += 1
            continue
        for answer in _answers_in(document):
            cut = cut_for_all_marks(answer)
            yield cut.replace(spans=sorted(set(cut.spans or [])))
    if unlabelled:
        logger.warning("%d unlabelled documents are no answers, and are left out.", unlabelled)


def _answers_in(document: Document) -> Iterator[Document]:
    copies = as_labelled_by_each(document)
    for name, copy in copies.items():
        yield _with_keys(copy, annotator=name)
    if not copies:
        yield document
    elif is_curated(document):
        yield _with_keys(document, chosen=SETTLED)


def _with_keys(document: Document, **keys: Any) -> Document:
    dropped_keys = (ANNOTATORS, ANNOTATORS_STRUCTURE, CURATED)
    metadata = {key: value for key, value in document.metadata.items() if key not in dropped_keys}
    return document.replace(metadata=metadata | keys)
