"""INCEpTION's WebAnno TSV 3, which has a token on each row and a column for each feature of each layer."""

import bisect
import itertools
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft, Opinion
from wiser_ext.documents.mentions import UNTYPED, Arc, Mention, expect_relations, linked_mentions, set_gold
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.features import as_choice
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.webanno_layers import (
    NO_VALUE,
    Layer,
    concept_feature,
    declared_layers,
    entity_layers,
    has_relations_between,
    relation_feature,
    type_feature,
)
from wiser_ext.sequences.spans import Span

_ADDRESS = re.compile(r"\d+-(\d+)(\.\d+)?")
_OFFSETS = re.compile(r"(\d{1,9})-(\d{1,9})")
# One of a cell's stacked values, and the number that ties it to the same annotation on other rows.
_VALUE = re.compile(r"((?:\\.?|[^|\\])+?)(?:\[(\d+)\])?(?:\||$)")
# A row's address, and the numbers that tell apart the annotations at a relation's two ends, or a slot's one.
_TARGET = re.compile(r"(\d+-[\d.]+)(?:\[(\d+)(?:_(\d+))?\])?")
_NO_ANNOTATION = "_"
_FIRST_LAYER_CELL = 3  # After the address, the offsets and the text.


class _Row(NamedTuple):
    start: int  # Offsets count UTF-16 units.
    end: int
    text: str
    cells: list[str]
    starts_sentence: bool
    is_part_of_token: bool
    address: str


class _Annotation(NamedTuple):
    start: int
    end: int
    values: dict[str, str]  # Of the features that are set.
    name: str


class _Link(NamedTuple):
    """A relation or a filled slot, between the names of two annotations."""

    head: str
    tail: str
    label: str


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
        entities: list[Mention] = []  # Their offsets count as the file does.
        links: list[_Link] = []
        for layer in layers:
            if layer in chosen:
                entities += self._entities(layer, rows, source)
                links += _slot_links(layer, rows)
            elif layer.base in {entity_layer.full_name for entity_layer in chosen}:
                links += _relation_links(layer, rows, source)
            elif left_out := len(_annotations(layer, rows)):
                source.notes[f"annotations of the layer {layer.name} are left out."] += left_out
        entities = _with_arcs(entities, links, source)
        document = _document([row for row in rows if not row.is_part_of_token], entities, source)
        if not chosen and not self.all_labelled:
            source.notes[
                "documents have no layer of entities, and count as unlabelled. "
                "If they have no entities, pass --format webanno:all_labelled=true."
            ] += 1
            document.spans = None
        if has_relations_between(chosen, layers, source):
            expect_relations(document)
        yield document

    def _entities(self, layer: Layer, rows: list[_Row], source: Source) -> Iterator[Mention]:
        annotations = _annotations(layer, rows)
        values = {name: {a.values[name] for a in annotations if name in a.values} for name in layer.features}
        type_name = type_feature(layer, values, self.feature, source)
        concept_name = concept_feature(layer, values)
        for annotation in annotations:
            label = layer.name if type_name is None else annotation.values.get(type_name)
            if not label:
                source.notes["spans have no type, and are skipped."] += 1
                continue
            attributes = []
            for name, value in annotation.values.items():
                if name in (type_name, concept_name):
                    continue
                if choice := as_choice(name, value):
                    attributes.append((name, choice))
                else:
                    source.notes[f"values of the feature '{name}' are left out."] += 1
            concept = annotation.values.get(concept_name or "", "")
            yield Mention(
                annotation.start, annotation.end, label, "", concept, tuple(attributes), annotation.name
            )


def _name(layer: str, address: str, number: str | None) -> str:
    """An annotation has a number if it shares a token or has several. Otherwise its row names it."""
    return f"{layer} {address if number in (None, '', '0') else number}"


def _stacked(row: _Row, column: int) -> list[tuple[str, str]]:
    """The value and the number of each annotation in a cell."""
    return [] if row.cells[column] == _NO_ANNOTATION else _VALUE.findall(row.cells[column])


def _relation_links(layer: Layer, rows: list[_Row], source: Source) -> Iterator[_Link]:
    """A relation stands on the first row of its tail. Its last column has the address of its head."""
    values = {
        name: {value for row in rows for value, _ in _stacked(row, column)} - {NO_VALUE}
        for name, column in layer.features.items()
    }
    type_name = relation_feature(layer, values)
    for name in values:
        if values[name] and name != type_name and not name.startswith("BT_"):
            source.notes[f"documents have relations with the feature '{name}', which is left out."] += 1
    for row in rows:
        heads = _TARGET.findall(row.cells[layer.first_column + layer.width - 1])
        labels = [] if type_name is None else [value for value, _ in _stacked(row, layer.features[type_name])]
        for (address, head, tail), label in zip(heads, [*labels, *[NO_VALUE] * len(heads)], strict=False):
            label = layer.name if label == NO_VALUE else _unescaped(label)
            yield _Link(_name(layer.base, address, head), _name(layer.base, row.address, tail), label)


def _slot_links(layer: Layer, rows: list[_Row]) -> Iterator[_Link]:
    """A bar parts the annotations of a row, and a semicolon the slots of one annotation."""
    for row, (column, target_layer) in itertools.product(rows, layer.slots.items()):
        owners = _stacked(row, next(iter(layer.features.values()), layer.first_column))
        stacked = zip(owners, _stacked(row, column - 1), row.cells[column].split("|"), strict=False)
        for (_, number), (roles, _), targets in stacked:
            for role, (address, target, _) in zip(roles.split(";"), _TARGET.findall(targets), strict=False):
                label = _unescaped(re.sub(r"\[\d+\]$", "", role))
                head = _name(layer.full_name, row.address, number)
                yield _Link(
                    head, _name(target_layer, address, target), UNTYPED if label == NO_VALUE else label
                )


def _with_arcs(entities: list[Mention], links: list[_Link], source: Source) -> list[Mention]:
    arcs: dict[str, list[Arc]] = {entity.name: [] for entity in entities}
    for head, tail, label in dict.fromkeys(links):  # A slot comes again on each row of its span.
        if head in arcs and tail in arcs:
            arcs[head].append(Arc(tail, label))
        else:
            source.notes["links join spans that are not read, and are left out."] += 1
    return [entity._replace(arcs=tuple(arcs[entity.name])) for entity in entities]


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
            yield _Row(
                start,
                end,
                text,
                cells[_FIRST_LAYER_CELL:],
                address[1] == "1",
                address[2] is not None,
                cells[0],
            )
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
                first = _Annotation(row.start, row.end, {}, _name(layer.full_name, row.address, group))
                start, end, values, its_name = annotations.get(key, first)
                if name and value not in (NO_VALUE, _NO_ANNOTATION):
                    values[name] = _unescaped(value)
                annotations[key] = _Annotation(min(start, row.start), max(end, row.end), values, its_name)
    return list(annotations.values())


def _document(tokens: list[_Row], entities: list[Mention], source: Source) -> Document:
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
    mentions = []
    for entity in entities:
        # An entity may start or end in the space between two tokens.
        span = Span(
            bisect.bisect_left(starts, entity.start), bisect.bisect_right(ends, entity.end), entity.label
        )
        if entity.start == entity.end or span.start >= span.end:
            source.notes["spans are empty, and are skipped."] += 1
            continue
        start, end = document.character_range(span)
        mentions.append(entity._replace(start=start, end=end, text=document.text_of(span)))
    set_gold(document, mentions)
    return document


def _units(text: str) -> bytes:
    return text.encode("utf-16-le")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)
