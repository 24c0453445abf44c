"""The files of spaCy, Prodigy and Label Studio."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.annotators import as_labelled_by_each, is_curated
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import (
    PREDICTED,
    Mention,
    concepts_of,
    in_characters,
    linked_mentions,
    related_mentions,
    with_gold_as_predicted,
)
from wiser_ext.documents.spacy_docs import SPAN_GROUP, has_structure, spacy_spans, store_structure
from wiser_ext.documents.structure import predicted_attributes_by_span, predicted_relations_of_spans
from wiser_ext.documents.writers.lines import json_line
from wiser_ext.sequences.spans import Span, without_overlaps

logger = logging.getLogger(__name__)


def write_docbin(documents: Iterable[Document], path: Path) -> None:
    """The entities are the outermost spans. If any document holds more, each gets a group with all spans."""
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    vocab = Vocab()
    attributes = ["ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "SENT_START"]
    docbin = DocBin(attributes, store_user_data=True)
    has_groups = False
    for document in documents:
        doc = _spacy_doc(document, vocab)
        has_groups |= SPAN_GROUP in doc.spans
        docbin.add(doc)
    if has_groups:
        docbin = DocBin(attributes, store_user_data=True, docs=map(_with_group, docbin.get_docs(vocab)))
    with atomic_path(path) as temporary:
        temporary.write_bytes(docbin.to_bytes())


def _with_group(doc: Any) -> Any:
    if SPAN_GROUP not in doc.spans and doc.has_annotation("ENT_IOB"):
        doc.spans[SPAN_GROUP] = doc.ents
    return doc


def _shown_as_predicted(document: Document) -> Document:
    """So that a writer finds the spans, attributes and relations in one place, whichever set it writes."""
    is_gold = document.predicted_spans is None and document.spans is not None
    return with_gold_as_predicted(document) if is_gold else document


def _spacy_doc(document: Document, vocab: Any) -> Any:
    """What lies between two tokens, beyond one space, becomes a token too, so that the text is kept."""
    from spacy.tokens import Doc

    words: list[str] = []
    spaces: list[bool] = []
    positions = []
    done = 0
    for start, end in [*document.token_offsets, (len(document.text), len(document.text))]:
        gap = document.text[done:start]
        if words and gap.startswith(" ") and not spaces[-1]:
            spaces[-1], gap = True, gap[1:]
        positions.append(len(words) + bool(gap))
        parts = list(filter(None, (gap, document.text[start:end])))
        words += parts
        done = end
        spaces += [False] * len(parts)
    starts = {0, *(positions[token] for token in document.sentence_starts[1:])}
    doc = Doc(
        vocab,
        words,
        spaces,
        sent_starts=[i in starts for i in range(len(words))],
        user_data={"id": document.id, "metadata": document.metadata}
        | ({} if document.predicted_spans is None else {PREDICTED: True}),
    )
    shown = _shown_as_predicted(document)
    if shown.predicted_spans is not None:
        spans = spacy_spans(doc, shown)
        doc.set_ents([spans[span] for span in without_overlaps(spans)])
        store_structure(doc, shown)
        if has_structure(shown):
            doc.spans[SPAN_GROUP] = list(spans.values())
    return doc


def prodigy_lines(documents: Iterable[Document]) -> Iterator[str]:
    """A task for each annotator. Curated gold is a review of their versions."""
    for document in documents:
        tasks = {name: _prodigy_task(copy) for name, copy in as_labelled_by_each(document).items()}
        if not tasks:
            yield json_line(_prodigy_task(document))
        elif is_curated(document):
            versions = [task | {"sessions": [name]} for name, task in tasks.items()]
            yield json_line(_prodigy_task(document) | {"_view_id": "review", "versions": versions})
        else:
            yield from (json_line(task | {"_annotator_id": name}) for name, task in tasks.items())


def _prodigy_task(document: Document) -> dict[str, Any]:
    tokens = [
        {
            "text": document.text[start:end],
            "start": start,
            "end": end,
            "id": i,
            "ws": document.text[end : end + 1].isspace(),
        }
        for i, (start, end) in enumerate(document.token_offsets)
    ]
    task: dict[str, Any] = {
        "text": document.text,
        "meta": document.source_columns | {"id": document.id},
        "tokens": tokens,
    }
    if document.shown_spans is None:
        return task
    shown = _shown_as_predicted(document)
    concepts = concepts_of(document, in_characters(document, document.shown_spans))
    attributes = predicted_attributes_by_span(shown)
    task["spans"] = [
        _prodigy_span(document, span)
        | ({"kb_id": concept} if concept else {})
        | ({"attributes": attributes[span]} if attributes.get(span) else {})
        for span, concept in zip(document.shown_spans, concepts, strict=True)
    ]
    if shown.predicted_relations is not None:
        task["relations"] = [
            {
                "head": head.end - 1,
                "child": tail.end - 1,
                "head_span": _prodigy_span(document, head),
                "child_span": _prodigy_span(document, tail),
                "label": label,
            }
            for head, tail, label in predicted_relations_of_spans(shown)
        ]
    if document.predicted_spans is None:
        task["answer"] = "accept"
    return task


def _prodigy_span(document: Document, span: Span) -> dict[str, Any]:
    start, end = document.character_range(span)
    return {
        "start": start,
        "end": end,
        "token_start": span.start,
        "token_end": span.end - 1,
        "label": span.label,
    }


def label_studio_lines(documents: Iterable[Document]) -> Iterator[str]:
    """For the controls of Label Studio's NER template, which are named `label` and `text`."""
    choices: dict[str, dict[str, None]] = {}  # Of each further control, in the order of their first use.
    relation_types: dict[str, None] = {}
    for document in documents:
        task: dict[str, Any] = {"data": document.source_columns | {"text": document.text, "id": document.id}}
        if document.predicted_spans is not None:
            task["predictions"] = [{"model_version": "wiser", "result": _regions(document)}]
        if document.spans is not None:
            task["annotations"] = _annotations(document.replace(predicted_spans=None))
        for attributes in (*document.gold_attributes.values(), *document.predicted_attributes):
            for name, choice in attributes.items():
                choices.setdefault(name, {})[choice] = None
        for relations in (document.gold_relations, document.predicted_relations):
            relation_types.update(dict.fromkeys(relation.label for relation in relations or []))
        yield json_line(task)
    if choices or relation_types:
        tags = "\n".join(_further_tags(choices, relation_types))
        logger.info("To see all of it in Label Studio, add these tags to the project's config:\n%s", tags)


def _further_tags(choices: dict[str, dict[str, None]], relation_types: Iterable[str]) -> Iterator[str]:
    for name, values in choices.items():
        listed = "".join(f"<Choice value={quoteattr(value)}/>" for value in values)
        yield f'<Choices name={quoteattr(name)} toName="text" perRegion="true">{listed}</Choices>'
    if listed := "".join(f"<Relation value={quoteattr(name)}/>" for name in relation_types):
        yield f"<Relations>{listed}</Relations>"


def _annotations(document: Document) -> list[dict[str, Any]]:
    # Label Studio refuses a `completed_by` who is no member of the project, so the name has another key.
    annotations = [
        {"annotator": name, "result": _regions(copy)} for name, copy in as_labelled_by_each(document).items()
    ]
    if not annotations:
        return [{"result": _regions(document)}]
    if is_curated(document):
        return [*annotations, {"ground_truth": True, "result": _regions(document)}]
    return annotations


def _regions(document: Document) -> list[dict[str, Any]]:
    mentions = linked_mentions(document)
    # Types of the same words share a region, unless each needs a name for its attributes and relations.
    labels_at: dict[Mention, list[str]] = {}
    for mention in mentions:
        labels_at.setdefault(mention._replace(label="", concept=""), []).append(mention.label)
    results = []
    for mention, labels in labels_at.items():
        place = {"start": mention.start, "end": mention.end, "text": mention.text}
        region: dict[str, Any] = {"id": mention.name} if mention.name else {}
        region |= {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": place | {"labels": labels},
        }
        results.append(region)
        results += [choice_result(region, name, [choice]) for name, choice in mention.attributes]
    related = ((head.name, tail.name, label) for head, tail, label in related_mentions(mentions))
    return [*results, *relation_results(related)]


def choice_result(region: dict[str, Any], control: str, choices: list[str]) -> dict[str, Any]:
    """Label Studio's result of a <Choices> tag for one region, whose id and place it repeats."""
    place = {key: value for key, value in region["value"].items() if key != "labels"}
    return {
        "id": region["id"],
        "from_name": control,
        "to_name": region["to_name"],
        "type": "choices",
        "value": place | {"choices": choices},
    }


def relation_results(related: Iterable[tuple[str, str, str]]) -> list[dict[str, Any]]:
    """From the ids of each head and tail, and the type. Label Studio keeps one relation for a pair."""
    labels_of: dict[tuple[str, str], list[str]] = {}
    for head, tail, label in related:
        labels_of.setdefault((head, tail), []).append(label)
    return [
        {"from_id": head, "to_id": tail, "type": "relation", "direction": "right", "labels": labels}
        for (head, tail), labels in labels_of.items()
    ]
