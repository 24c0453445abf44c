"""BioC, in XML or JSON. XML is first given the shape that JSON has."""

import re
from collections import ChainMap
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from wiser_ext.core import limits
from wiser_ext.core.json_stream import json_values, whole
from wiser_ext.core.xml_stream import xml_elements
from wiser_ext.documents.document import CONCEPT_RELATIONS, Extent, GoldRelation
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import UNTYPED, Mention, expect_relations, with_structure
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.features import as_choice
from wiser_ext.documents.readers.pubtator import PubTatorReader, count_merged_classes
from wiser_ext.documents.readers.record_reader import RecordReader, first_item
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import Record, check_characters, checked_attributes, checked_relation_type
from wiser_ext.sequences.relations import Attributes

# Passages keep their offsets, unless more characters than this are missing between two.
_LONGEST_GAP = 100_000
# BioC leaves the key of a concept's id open. These are the corpora's, in lower case and the likeliest first.
_CONCEPT_KEYS = ("identifier", "concept_id", "conceptid", "concept", "mesh", "omim", "ncbi gene", "cui")
_RELATION_TYPE_KEYS = ("type", "relation", "relation type")
# The infons with the head and the tail of a relation between concepts: BC5CDR's, BioRED's and PubTator's.
_RELATED_CONCEPT_KEYS = (("Chemical", "Disease"), ("entity1", "entity2"), ("role1", "role2"))
_COLLECTION_KEYS = ("documents", "PubTator3")
# A passage's offset in the file, its start in the document's text, and its own text.
_Passage = tuple[int, int, str]


@DatasetReader.register("bioc")
class BioCReader(RecordReader):
    """The parts of a composite mention are skipped, as PubTator files do not list them."""

    default_type_map = PubTatorReader.default_type_map
    expected = "a BioC document, with 'passages'"

    def recognises(self, source: Source) -> bool:
        return source.xml_root == "collection"

    def owns(self, record: Record) -> bool:
        document = first_item(_documents_in(record))
        passage = first_item(document.get("passages")) if isinstance(document, dict) else None
        return isinstance(passage, dict) and "offset" in passage

    def draft(self, source: Source) -> Iterator[Draft]:
        is_labelled = False
        has_relations = False
        has_nodes = _has_nodes(source)
        for number, (line, document) in enumerate(_documents(source), start=1):
            with self.naming(source, line, number, document):
                annotations = _listed(document, "annotations")
                is_labelled = is_labelled or any(annotation.get("locations") for annotation in annotations)
                has_relations = any(map(_is_between_mentions, _listed(document, "relations")))
            if has_relations or (is_labelled and not has_nodes):
                break
        for number, (line, document) in enumerate(_documents(source), start=1):
            with self.naming(source, line, number, document):
                document_id = str(document.get("id") or "").strip() or str(number)
                text, passages = _joined_passages(document, f"in document '{document_id}',")
                # By the identity of their annotations, whose ids may come again in each passage.
                by_annotation = {
                    id(annotation): _mention(annotation, passages, f"in document '{document_id}',")
                    for annotation in _kept_annotations(document, source)
                }
                relations, between_concepts = _relations(document, by_annotation, source)
                mentions = list(by_annotation.values())
                attributes = {m.extent: dict(m.attributes) for m in mentions if m.attributes}
                mentions = with_structure(mentions, attributes, relations)
                check_characters(document_id, text, *(m.label + m.concept for m in mentions))
            if self.type_map is None:
                count_merged_classes(mentions, source)
            starts = [start for _, start, _ in passages]
            metadata = {CONCEPT_RELATIONS: between_concepts} if between_concepts else {}
            gold = mentions if is_labelled else None
            draft = Draft.of_text(document_id, text, line, gold, starts, metadata=metadata)
            yield draft.then(expect_relations) if has_relations else draft


def _has_nodes(source: Source) -> bool:
    """Whether a relation may name mentions. Looking for the word is far quicker than parsing the file."""
    end_of_last = ""
    for chunk in source.chunks():
        if "refid" in end_of_last + chunk:
            return True
        end_of_last = chunk[-5:]
    return False


def _documents(source: Source) -> Iterator[tuple[int, Any]]:
    if source.start.startswith(("{", "[")):
        return ((line, document) for line, value in json_values(source) for document in _documents_in(value))
    return ((line, _as_json(element)) for line, element in xml_elements(source, "document"))


def _documents_in(value: Any) -> list[Any]:
    lists = [value.get(key) for key in _COLLECTION_KEYS] if isinstance(value, dict) else []
    return next((documents for documents in lists if isinstance(documents, list)), [value])


def _as_json(element: Element) -> Record:
    record: Record = {**element.attrib, "infons": {}}
    for child in element:
        if child.tag == "infon":
            record["infons"][child.get("key")] = child.text
        elif child.tag in ("id", "offset", "text"):
            record[child.tag] = child.text or ""
        else:
            record.setdefault(f"{child.tag}s", []).append(_as_json(child))
    return record


def _parts_in(part: Record) -> Iterator[Record]:
    """A document, and its passages and sentences."""
    yield part
    for inner in part.get("passages") or part.get("sentences") or []:
        yield from _parts_in(inner)


def _listed(part: Record, key: str) -> Iterator[Record]:
    """The annotations or relations of a document, with those of its passages and sentences."""
    return (item for inner in _parts_in(part) for item in inner.get(key) or [])


def _relations(
    document: Record, by_annotation: dict[int, Mention], source: Source
) -> tuple[list[GoldRelation], list[list[str]]]:
    """Those between mentions, which lead from the first node to each other, and those between concepts."""

    def extents_in(part: Record) -> dict[str, Extent]:
        kept = (annotation for annotation in _listed(part, "annotations") if id(annotation) in by_annotation)
        return {str(annotation.get("id")): by_annotation[id(annotation)].extent for annotation in kept}

    relations = []
    between_concepts = []
    in_document = extents_in(document)
    for part in filter(lambda part: part.get("relations"), _parts_in(document)):
        extents = ChainMap(extents_in(part), in_document)
        for relation in part["relations"]:
            label = next(filter(None, (_infon(relation, key) for key in _RELATION_TYPE_KEYS)), UNTYPED)
            nodes = relation.get("nodes") or []
            if concepts := _related_concepts(relation):
                check_characters(label, *concepts)
                between_concepts.append([*concepts, label])
            elif len(nodes) > 1 and all(str(node.get("refid")) in extents for node in nodes):
                for node in nodes[1:]:
                    name = checked_relation_type(label if len(nodes) == 2 else node.get("role") or label)
                    relations.append(
                        GoldRelation(extents[str(nodes[0]["refid"])], extents[str(node["refid"])], name)
                    )
            else:
                source.notes["relations name neither two mentions nor two concepts, and are left out."] += 1
    return relations, between_concepts


def _related_concepts(relation: Record) -> list[str]:
    infons = relation.get("infons") or {}
    for keys in _RELATED_CONCEPT_KEYS:
        ends = [infons.get(key) for key in keys]
        concepts = [end.get("identifier") if isinstance(end, dict) else end for end in ends]
        if all(concepts):
            return [str(concept).strip() for concept in concepts]
    return []


def _is_between_mentions(relation: Record) -> bool:
    return len(relation.get("nodes") or []) > 1 and not _related_concepts(relation)


def _choices(annotation: Record) -> Attributes:
    infons = annotation.get("infons") or {}
    names = [name for name in infons if name and name.lower() not in ("type", *_CONCEPT_KEYS)]
    return checked_attributes({name: as_choice(name, infons[name]) for name in names})


def _kept_annotations(document: Record, source: Source) -> Iterator[Record]:
    """The annotations that are mentions. The source's notes count what is left out."""
    for annotation in _listed(document, "annotations"):
        if not annotation.get("locations"):
            source.notes["annotations have no location, and are skipped."] += 1
            continue
        if _infon(annotation, "CompositeRole") == "IndividualMention":
            source.notes["parts of composite mentions are left out."] += 1
            continue
        if len(annotation["locations"]) > 1:
            source.notes["mentions are in several parts, and are kept as one range from first to last."] += 1
        if (annotation.get("infons") or {}).keys() - {
            "type",
            _concept_key(annotation),
            *_choices(annotation),
        }:
            source.notes["mentions have infons that are no type, concept or choice, which are left out."] += 1
        yield annotation


def _concept_key(annotation: Record) -> str:
    keys = {str(key).lower(): key for key in annotation.get("infons") or {} if _infon(annotation, key)}
    return next((keys[name] for name in _CONCEPT_KEYS if name in keys), "")


def _infon(annotation: Record, key: str) -> str:
    return str((annotation.get("infons") or {}).get(key) or "").strip()


def _joined_passages(document: Record, place: str) -> tuple[str, list[_Passage]]:
    text, passages = "", []
    for passage in document.get("passages") or []:
        for part in [passage] if passage.get("text") else passage.get("sentences") or []:
            offset = _number(part.get("offset"), f"{place} each passage and sentence needs an offset")
            gap = offset - len(text)
            text += " " * (
                gap if 0 < gap <= _LONGEST_GAP and len(text) <= limits.DOCUMENT_CHARACTERS else bool(text)
            )
            passages.append((offset, len(text), part.get("text") or ""))
            text += passages[-1][2]
    return text, passages


def _mention(annotation: Record, passages: list[_Passage], place: str) -> Mention:
    """A mention in several pieces gets their whole range, which misses its text and so stays unaligned."""
    label, quoted = _infon(annotation, "type"), annotation.get("text")
    problem = f"{place} annotation '{annotation.get('id', '')}' needs"
    ranges = [
        [_number(location.get(key), f"{problem} a location with '{key}'") for key in ("offset", "length")]
        for location in annotation["locations"]
    ]
    if not label:
        raise ValueError(f"{problem} an infon with the key 'type'.")
    first, last = min(offset for offset, _ in ranges), max(offset + length for offset, length in ranges)
    offset, start, text = max((p for p in passages if p[0] <= first), default=(0, 0, ""))
    first, last = first - offset, last - offset
    # BioC counts bytes, but many of its files count characters.
    if text[first:last] != quoted and text.encode()[first:last] == (quoted or "").encode():
        first, last = (len(text.encode()[:bound].decode(errors="ignore")) for bound in (first, last))
    concept = _infon(annotation, _concept_key(annotation))
    choices = tuple(_choices(annotation).items())
    quoted = text[first:last] if quoted is None else quoted
    return Mention(start + first, start + last, label, quoted, "" if concept == "-" else concept, choices)


def _number(value: object, problem: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", digits := str(whole(value))):
        raise ValueError(f"{problem} that is a whole number.")
    return int(digits)
