"""INCEpTION's WebAnno TSV 3, which has a token on each row and a column for each feature of each layer."""

import bisect
import itertools
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wiser_ext.documents.document import Document, GoldId
from wiser_ext.documents.drafts import Draft, Opinion
from wiser_ext.documents.mentions import linked_mentions
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.webanno_layers import (
    NO_VALUE,
    Layer,
    concept_feature,
    declared_layers,
    entity_layers,
    type_feature,
)
from wiser_ext.sequences.spans import Span

_ADDRESS = re.compile(r"\d+-(\d+)(\.\d+)?")
_OFFSETS = re.compile(r"(\d{1,9})-(\d{1,9})")
# One of a cell's stacked values, and the number that ties it to the same annotation on other rows.
_VALUE = re.compile(r"((?:\\.?|[^|\\])+?)(?:\[(\d+)\])?(?:\||$)")
_NO_ANNOTATION = "_"
_FIRST_LAYER_CELL = 3  # After the address, the offsets and the text.


class _Row(NamedTuple):
    start: int  # Offsets count UTF-16 units.
    end: int
    text: str
    cells: list[str]
    starts_sentence: bool
    is_part_of_token: bool


class _Annotation(NamedTuple):
    start: int
    end: int
    values: dict[str, str]  # Of the features that are set.


class _Entity(NamedTuple):
    start: int
    end: int
    label: str
    concept: str


@DatasetReader.register("webanno")
class WebAnnoReader(DatasetReader):
    """One document, with the spans of the named-entity layer, or else of the project's own layer.

    `layer` and `feature` name another place of the types. A file without that layer is unlabelled, unless
    `all_labelled`.
    """

    def __init__(
        self, layer: str | None = None, feature: str | None = None, all_labelled: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.layer = layer
        self.feature = feature
        self.all_labelled = all_labelled

    def recognises(self, source: Source) -> bool:
        return any(line.lower().startswith("#format=webanno tsv 3") for line in source.head[:3])

    def _drafts_of(self, source: Source) -> Iterator[Draft]:
        for document in self.parse(source):
            yield Draft.of_document(document)._replace(opinion=_opinion(document, source))

    def parse(self, source: Source) -> Iterator[Document]:
        layers = declared_layers(source)
        chosen = entity_layers(layers, self.layer, source)
        rows = list(_rows(source, layers))
        if not rows:
            return
        entities: list[_Entity] = []
        for layer in layers:
            if layer in chosen:
                entities += self._entities(layer, rows, source)
            elif left_out := len(_annotations(layer, rows)):
                source.notes[f"annotations of the layer {layer.name} are left out."] += left_out
        document = _document([row for row in rows if not row.is_part_of_token], entities, source)
        if not chosen and not self.all_labelled:
            source.notes[
                "documents have no layer of entities, and count as unlabelled. "
                "If they have no entities, pass --format webanno:all_labelled=true."
            ] += 1
            document.spans = None
        yield document

    def _entities(self, layer: Layer, rows: list[_Row], source: Source) -> Iterator[_Entity]:
        annotations = _annotations(layer, rows)
        values = {name: {a.values[name] for a in annotations if name in a.values} for name in layer.features}
        type_name = type_feature(layer, values, self.feature, source)
        concept_name = concept_feature(layer, values)
        for annotation in annotations:
            label = layer.name if type_name is None else annotation.values.get(type_name)
            if not label:
                source.notes["spans have no type, and are skipped."] += 1
                continue
            for name in annotation.values:
                if name not in (type_name, concept_name):
                    source.notes[f"values of the feature '{name}' are left out."] += 1
            yield _Entity(
                annotation.start, annotation.end, label, annotation.values.get(concept_name or "", "")
            )
        for row, column in itertools.product(rows, layer.slots):
            if re.search(r"\d-\d", row.cells[column]):
                source.notes["tokens have links to other spans, which are left out."] += 1


def _opinion(document: Document, source: Source) -> Opinion | None:
    """A project's folder has `annotation/DOCUMENT/PERSON.tsv`, and `curation/DOCUMENT/CURATION_USER.tsv`."""
    path = source.path.absolute()
    if source.name_in_folder is None or path.parent.parent.name not in ("annotation", "curation"):
        return None
    person = PurePosixPath(source.name_in_folder).stem
    is_curated = path.parent.parent.name == "curation" or person == "CURATION_USER"
    # INITIAL_CAS holds the spans that the document was imported with, which are no person's work.
    is_labelled = document.spans is not None and person != "INITIAL_CAS"
    return Opinion(
        annotator=None if is_curated else person,
        text_id=str(path.parents[2] / path.parent.name),
        text=document.text,
        mentions=linked_mentions(document) if is_labelled else None,
        is_curated=is_curated,
        is_named_by_file=person == "INITIAL_CAS",
        document_id=PurePosixPath(source.name_in_folder).parent.name or None,
    )


def _rows(source: Source, layers: list[Layer]) -> Iterator[_Row]:
    width = _FIRST_LAYER_CELL + sum(layer.width for layer in layers)
    for number, line in source.lines():
        cells = [cell.strip(" ") for cell in line.strip().split("\t")]
        if address := _ADDRESS.fullmatch(cells[0]):
            offsets = _OFFSETS.fullmatch(cells[1]) if len(cells) >= width else None
            if offsets is None or not (cells[2] or address[2]):
                raise source.error(
                    number, "it lacks the offsets, the token or a layer's column. Export it again."
                )
            start, end = map(int, offsets.groups())
            # INCEpTION writes a token as it is. Earlier releases escaped it, which makes it too long.
            text = cells[2] if len(_units(cells[2])) <= 2 * (end - start) else _unescaped(cells[2])
            yield _Row(start, end, text, cells[_FIRST_LAYER_CELL:], address[1] == "1", address[2] is not None)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise source.error(number, "it is neither a token nor a comment. Export the file again.")


def _annotations(layer: Layer, rows: list[_Row]) -> list[_Annotation]:
    annotations: dict[object, _Annotation] = {}
    for number, row in enumerate(rows):
        # In a layer that has only slots, an annotation with no link shows only in a slot's targets.
        for name, column in (layer.features or {"": layer.first_column}).items():
            if all(row.cells[other] == _NO_ANNOTATION for other in (column, *layer.slots)):
                continue
            for position, (value, group) in enumerate(_VALUE.findall(row.cells[column])):
                key = group or (number, position)
                start, end, values = annotations.get(key, (row.start, row.end, {}))
                if name and value not in (NO_VALUE, _NO_ANNOTATION):
                    values[name] = _unescaped(value)
                annotations[key] = _Annotation(min(start, row.start), max(end, row.end), values)
    return list(annotations.values())


def _document(tokens: list[_Row], entities: list[_Entity], source: Source) -> Document:
    """An entity on part of a token cuts that token."""
    cuts = {bound for start, end, *_ in entities if start < end for bound in (start, end)}
    text = ""
    words: list[str] = []
    starts: list[int] = []  # Of each word, as the file counts.
    ends: list[int] = []
    sentence_starts = []
    for token in tokens:
        if ends and token.start > ends[-1]:
            text += "\n" if token.starts_sentence else " "
        text += token.text
        if token.starts_sentence:
            sentence_starts.append(len(words))
        units = _units(token.text)
        inner_cuts = [offset for offset in range(token.start + 1, token.end) if offset in cuts]
        for start, end in itertools.pairwise([token.start, *inner_cuts, token.end]):
            last_byte = 2 * (end - token.start) if end < token.end else None
            words.append(units[2 * (start - token.start) : last_byte].decode("utf-16-le", "replace"))
            starts.append(start)
            ends.append(end)
    document = Document("1", words, text, sentence_starts=sentence_starts)
    document.spans = []
    for start, end, label, concept in sorted(entities):
        # An entity may start or end in the space between two tokens.
        span = Span(bisect.bisect_left(starts, start), bisect.bisect_right(ends, end), label)
        if start == end or span.start >= span.end:
            source.notes["spans are empty, and are skipped."] += 1
            continue
        document.spans.append(span)
        if concept:
            document.gold_ids.append(GoldId(*document.character_range(span), label, concept))
    return document


def _units(text: str) -> bytes:
    return text.encode("utf-16-le")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)
