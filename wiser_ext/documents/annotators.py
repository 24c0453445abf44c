"""What each of several people marked in one document, as its metadata holds it."""

import itertools
from collections.abc import Mapping

from wiser_ext.documents.document import (
    ANNOTATORS,
    ANNOTATORS_STRUCTURE,
    CURATED,
    Document,
    Extent,
    GoldRelation,
)
from wiser_ext.documents.mentions import Mention, rename_gold_details, set_gold, with_structure
from wiser_ext.documents.records import gold_structure, structure_keys
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.sequences.relations import Attributes
from wiser_ext.sequences.spans import OUTSIDE, Span, as_spans


def marks_by_annotator(document: Document) -> dict[str, list[Span]]:
    """The spans count characters. It is empty unless the document's gold names its annotators."""
    if document.spans is None:
        return {}
    return {name: as_spans(marks) for name, marks in document.metadata.get(ANNOTATORS, {}).items()}


def structure_by(name: str, document: Document) -> tuple[dict[Extent, Attributes], list[GoldRelation] | None]:
    """One annotator's attributes and relations. They are the gold's, unless the file has their own."""
    if ANNOTATORS_STRUCTURE not in document.metadata:
        return document.gold_attributes, document.gold_relations
    keys = document.metadata[ANNOTATORS_STRUCTURE].get(name, {})
    return gold_structure(keys, as_spans(document.metadata[ANNOTATORS][name]))


def is_curated(document: Document) -> bool:
    """Whether someone has gone over the annotators' spans, and the plain gold is the result."""
    return document.spans is not None and document.metadata.get(CURATED) is True


def as_labelled_by_each(document: Document) -> dict[str, Document]:
    """A copy of the document for each annotator, whose gold is that person's."""
    copies = {}
    for name, marks in marks_by_annotator(document).items():
        concepts = {gold_id[:3]: gold_id.concept for gold_id in document.gold_ids}
        copy = document.replace(unaligned_spans=[], gold_ids=[], predicted_spans=None)
        mentions = [
            Mention(*mark, document.text[mark.start : mark.end], concepts.get(mark, "")) for mark in marks
        ]
        attributes, relations = structure_by(name, document)
        set_gold(copy, with_structure(mentions, attributes, relations or []))
        copies[name] = copy
    return copies


def rename_annotators_types(document: Document, type_map: Mapping[str, str]) -> None:
    """In `type_map`, "*" stands for all other types, and "O" drops a type."""
    if not type_map or ANNOTATORS not in document.metadata:
        return
    renamed = {}
    structure = {}
    for name, marks in document.metadata[ANNOTATORS].items():
        new_marks = ([start, end, type_map.get(old, type_map.get("*", old))] for start, end, old in marks)
        renamed[name] = [mark for mark in new_marks if mark[2] != OUTSIDE]
        attributes, relations = structure_by(name, document)
        copy = document.replace(gold_attributes=attributes, gold_relations=relations)
        rename_gold_details(copy, type_map)
        structure[name] = structure_keys(copy.gold_attributes, copy.gold_relations)
    if ANNOTATORS_STRUCTURE in document.metadata:
        document.metadata = document.metadata | {ANNOTATORS_STRUCTURE: structure}
    document.metadata = document.metadata | {ANNOTATORS: renamed}


def cut_for_all_marks(document: Document) -> Document:
    """The document without its votes, in tokens that can express its gold and each annotator's marks."""
    marks = list(itertools.chain(document.unaligned_spans, *marks_by_annotator(document).values()))
    if not marks:
        return document
    without_votes = document.replace(tag_votes={}, link_votes={})
    return with_cuts(without_votes, (bound for mark in marks for bound in mark[:2]))
