"""Counts what documents hold and an output format does not, so that nothing is dropped without a word."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from wiser_ext.core.errors import abridge, counted
from wiser_ext.documents.annotators import marks_by_annotator
from wiser_ext.documents.concept_relations import concepts_in
from wiser_ext.documents.document import CONCEPT_RELATIONS, Document
from wiser_ext.documents.mentions import Mention, linked_mentions, related_mentions
from wiser_ext.documents.readers.brat_lines import references_to
from wiser_ext.documents.writers.brat import brat_name
from wiser_ext.documents.writers.tables import TABLE_FORMATS
from wiser_ext.sequences.spans import without_overlaps

logger = logging.getLogger(__name__)

_HOLD_EVERYTHING = ("jsonl", "json", "parquet")
_WITHOUT_CONCEPTS = ("conll", "label_studio")
_WITHOUT_OVERLAPS = ("conll",)
_WITHOUT_ATTRIBUTES = ("conll", "pubtator")
_WITH_VALUES = ("spacy", *TABLE_FORMATS)
_WITH_CONCEPT_RELATIONS = ("pubtator", "spacy")
# These list only the relations that there are, so each labelled document seems to be checked for them.
_WITHOUT_UNCHECKED_RELATIONS = ("brat", "label_studio")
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
        self._has_relations = False
        self._unchecked_for_relations = 0
        self._respelt_names: set[str] = set()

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
                self._count_in_structure(document)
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
        if self._respelt_names:
            logger.warning(
                "%s has _ for the spaces and signs in %s.", path, abridge(sorted(self._respelt_names))
            )
        if self._has_relations and self._unchecked_for_relations:
            logger.warning(
                "%s cannot say that nobody has looked for relations in %s. They read back as having none.",
                path,
                counted(self._unchecked_for_relations, "document"),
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

    def _count_in_structure(self, document: Document) -> None:
        if self._format not in _WITH_VALUES:
            self._counts["values"] += sum(value is not None for value in document.predicted_values)
        if self._format not in _WITH_CONCEPT_RELATIONS and document.spans is not None:
            self._counts["relations between concepts"] += len(document.metadata.get(CONCEPT_RELATIONS, []))
        relations = document.shown_relations
        if self._format in _WITHOUT_UNCHECKED_RELATIONS:
            self._has_relations |= bool(relations)
            self._unchecked_for_relations += relations is None and document.shown_spans is not None
        if not (relations or document.gold_attributes or document.predicted_attributes):
            return
        mentions = linked_mentions(document)
        related = related_mentions(mentions)
        unaligned = set(document.unaligned_spans if document.predicted_spans is None else [])

        def is_written(mention: Mention) -> bool:
            return self._format not in _WITHOUT_PARTS_OF_TOKENS or mention.extent not in unaligned

        def can_be_related(mention: Mention) -> bool:
            if self._format == "pubtator":
                return bool(concepts_in(mention.concept))
            return self._format != "conll" and is_written(mention)

        self._counts["attributes"] += sum(
            len(mention.attributes)
            for mention in mentions
            if self._format in _WITHOUT_ATTRIBUTES or not is_written(mention)
        )
        kept = sum(can_be_related(head) and can_be_related(tail) for head, tail, _ in related)
        self._counts["relations"] += len(related) - kept
        if self._format == "pubtator":
            self._counts["relations' mentions, whose concepts stay related"] += kept
        if self._format == "brat":
            names = [word for mention in mentions for choice in mention.attributes for word in choice]
            names += [label for _, _, label in related]
            self._respelt_names.update(name for name in names if brat_name(name) != name)

    def _count_in_document(self, document: Document) -> None:
        self._counts["documents' marginals"] += document.posterior is not None
        self._counts["predicates"] += document.predicate is not None
        if self._format not in _WITH_ANNOTATORS:
            self._counts["documents' annotators"] += bool(marks_by_annotator(document))
        if self._format in _WITHOUT_METADATA:
            # `source` is the name of the file in a folder, which the reader has added.
            self._counts["documents' metadata"] += bool(document.source_columns.keys() - {"source"})
