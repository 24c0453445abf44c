"""Counts what documents hold and an output format does not, so that nothing is dropped without a word."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from wiser_ext.documents.annotators import marks_by_annotator
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import linked_mentions
from wiser_ext.documents.readers.brat_lines import references_to
from wiser_ext.documents.writers.tables import TABLE_FORMATS
from wiser_ext.sequences.spans import without_overlaps

logger = logging.getLogger(__name__)

_HOLD_EVERYTHING = ("jsonl", "json", "parquet")
_WITHOUT_CONCEPTS = ("conll", "label_studio")
_WITHOUT_OVERLAPS = ("conll", "spacy")
_WITHOUT_PARTS_OF_TOKENS = ("conll", "spacy", "prodigy")
_WITH_ANNOTATORS = ("spacy", "prodigy", "label_studio")
_WITHOUT_METADATA = ("conll", "pubtator", "brat")


class Losses:
    """What is left out of one output file. Its methods pass the documents on as they count."""

    def __init__(self, format: str, pairwise_marginals: bool) -> None:
        self._format = format
        self._drops_pairs = format in ("jsonl", "json") and not pairwise_marginals
        self._counts: Counter[str] = Counter()
        self._without_pairs = 0

    def before_choosing_spans(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Counts the votes and the second set of spans. Whoever asks for one set does not miss those."""
        for document in documents:
            if self._format not in _HOLD_EVERYTHING:
                self._counts["documents' votes"] += bool(document.tag_votes or document.link_votes)
                if document.spans is not None and self._format != "label_studio":
                    self._counts["predicted spans beside the gold"] += len(document.predicted_spans or [])
            yield document

    def in_writing(self, documents: Iterable[Document]) -> Iterator[Document]:
        for document in documents:
            if self._format not in _HOLD_EVERYTHING:
                self._count_in_spans(document)
                self._count_in_document(document)
            elif self._drops_pairs and document.posterior is not None:
                self._without_pairs += 1
            yield document

    def log(self, path: Path) -> None:
        lost = [f"{count:,} {what}" for what, count in self._counts.items() if count]
        if lost:
            logger.warning(
                "%s leaves out what %s cannot hold: %s. JSONL keeps them.",
                path,
                self._format,
                "; ".join(lost),
            )
        if self._without_pairs:
            logger.warning(
                "%s leaves out the pairwise marginals of %d documents. To keep them, pass --marginals.",
                path,
                self._without_pairs,
            )

    def _count_in_spans(self, document: Document) -> None:
        spans = document.shown_spans or []
        if self._format in _WITHOUT_OVERLAPS:
            self._counts["spans that overlap another"] += len(spans) - len(without_overlaps(spans))
        if self._format in _WITHOUT_PARTS_OF_TOKENS:
            self._counts["mentions that do not fit the tokens"] += len(document.unaligned_spans)
        if self._format in _WITHOUT_CONCEPTS:
            self._counts["concept ids"] += len(document.gold_ids) + len(document.ids_by_span)
        if self._format == "brat":
            concepts = [mention.concept for mention in linked_mentions(document) if mention.concept]
            self._counts["concept ids with a space"] += sum(not references_to(id) for id in concepts)
        if self._format not in TABLE_FORMATS:
            self._counts["confidences"] += len(document.predicted_confidences)

    def _count_in_document(self, document: Document) -> None:
        self._counts["documents' marginals"] += document.posterior is not None
        self._counts["predicates"] += document.predicate is not None
        if self._format not in _WITH_ANNOTATORS:
            self._counts["documents' annotators"] += bool(marks_by_annotator(document))
        if self._format in _WITHOUT_METADATA:
            # `source` is the name of the file in a folder, which the reader has added.
            self._counts["documents' metadata"] += bool(document.source_columns.keys() - {"source"})
