"""The files of spaCy, brat, Prodigy and Label Studio."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from wiser_ext.core.storage import atomic_path, new_folder
from wiser_ext.documents.annotators import as_labelled_by_each, is_curated
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import PREDICTED, Mention, concepts_of, in_characters, linked_mentions
from wiser_ext.documents.readers.brat_lines import references_to
from wiser_ext.documents.writers.lines import json_line, require_one_word
from wiser_ext.sequences.spans import without_overlaps

_FRAGMENT = re.compile(r"\S(?:[^\t-\r\x1c-\x1e\x85\u2028\u2029]*\S)?")


def write_docbin(documents: Iterable[Document], path: Path) -> None:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    vocab, docbin = (
        Vocab(),
        DocBin(attrs=["ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "SENT_START"], store_user_data=True),
    )
    for document in documents:
        docbin.add(_spacy_doc(document, vocab))
    with atomic_path(path) as temporary:
        temporary.write_bytes(docbin.to_bytes())


def _spacy_doc(document: Document, vocab: Any) -> Any:
    """What lies between two tokens, beyond one space, becomes a token too, so that the text is kept."""
    from spacy.tokens import Doc, Span

    words: list[str] = []
    spaces: list[bool] = []
    positions, done = [], 0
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
    if document.shown_spans is not None:
        spans = without_overlaps(document.shown_spans)
        concepts = concepts_of(document, in_characters(document, spans))
        doc.set_ents(
            [
                Span(
                    doc,
                    positions[s.start],
                    min(positions[s.end - 1] + 1, len(doc)),
                    s.label,
                    kb_id=concept,
                )
                for s, concept in zip(spans, concepts, strict=True)
            ]
        )
    return doc


def write_brat(documents: Iterable[Document], path: Path) -> None:
    """A new folder, with a .txt and an .ann file for each document."""
    with new_folder(path) as folder:
        labels: set[str] = set()
        taken = set()
        unlabelled = []
        for number, document in enumerate(documents, start=1):
            name = re.sub(r"[^\w-]", "_", document.id)[:60] or "_"
            while name.casefold() in taken:
                name += f"_{number}"
            taken.add(name.casefold())
            mentions = linked_mentions(document)
            labels.update(mention.label for mention in mentions)
            lines = list(_ann_lines(document, mentions))
            (folder / f"{name}.txt").write_bytes(document.text.encode())
            if document.shown_spans is None:
                unlabelled.append(name)
            else:
                (folder / f"{name}.ann").write_bytes("".join(lines).encode())
        if not labels:  # Beside mentions, an empty file would say "no entities".
            for name in unlabelled:
                (folder / f"{name}.ann").touch()
        sections = ["[entities]", *sorted(labels), "[relations]", "[events]", "[attributes]", ""]
        (folder / "annotation.conf").write_bytes("\n".join(sections).encode())


def _ann_lines(document: Document, mentions: list[Mention]) -> Iterator[str]:
    references = 0
    for index, (start, end, label, _, concept, *_) in enumerate(mentions, start=1):
        require_one_word(label, document, "brat")
        # brat takes a mention over a line end only as a fragment on each line.
        parts = list(_FRAGMENT.finditer(document.text, start, end))
        ranges = ";".join(f"{part.start()} {part.end()}" for part in parts) or f"{start} {end}"
        quoted = " ".join(part[0] for part in parts)
        yield f"T{index}\t{label} {ranges}\t{quoted}\n"
        for reference in references_to(concept):
            references += 1
            yield f"N{references}\tReference T{index} {reference}\t{quoted}\n"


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
    if document.shown_spans is not None:
        concepts = concepts_of(document, in_characters(document, document.shown_spans))
        task["spans"] = [
            dict(zip(("start", "end"), document.character_range(span), strict=True))
            | {"token_start": span.start, "token_end": span.end - 1, "label": span.label}
            | ({"kb_id": concept} if concept else {})
            for span, concept in zip(document.shown_spans, concepts, strict=True)
        ]
        if document.predicted_spans is None:
            task["answer"] = "accept"
    return task


def label_studio_lines(documents: Iterable[Document]) -> Iterator[str]:
    """For the controls of Label Studio's NER template, which are named `label` and `text`."""
    for document in documents:
        task: dict[str, Any] = {"data": document.source_columns | {"text": document.text, "id": document.id}}
        if document.predicted_spans is not None:
            task["predictions"] = [{"model_version": "wiser", "result": _regions(document)}]
        if document.spans is not None:
            task["annotations"] = _annotations(document.replace(predicted_spans=None))
        yield json_line(task)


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
    labels_at: dict[tuple[int, int, str], list[str]] = {}
    for start, end, label, text, *_ in linked_mentions(document):
        labels_at.setdefault((start, end, text), []).append(label)
    return [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": text, "labels": labels},
        }
        for (start, end, text), labels in labels_at.items()
    ]
