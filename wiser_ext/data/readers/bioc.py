import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.core.xml_stream import xml_elements
from wiser_ext.data.drafts import Draft
from wiser_ext.data.mentions import Mention
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.pubtator import PubTatorReader
from wiser_ext.data.readers.source import Source

# Passages keep their offsets, unless more characters than this are missing between two.
_LONGEST_GAP = 100_000


@DatasetReader.register("bioc")
class BioCReader(DatasetReader):
    """BioC XML. The parts of a composite mention are skipped, as PubTator files do not list them."""

    default_type_map = PubTatorReader.default_type_map

    def recognises(self, source: Source) -> bool:
        return source.is_xml_with("collection")

    def sketch(self, source: Source) -> Iterator[Draft]:
        is_labelled = source.has_element("annotation")
        for number, (line, element) in enumerate(xml_elements(source, "document"), start=1):
            document_id = (element.findtext("id") or "").strip() or str(number)
            place = f"{source.name}, line {line}, document '{document_id}'"
            text, passages = _joined_passages(element, place)
            annotations = [found for found in element.iter("annotation") if not _is_part(found)]
            mentions = [_mention(annotation, passages, place) for annotation in annotations]
            starts = [start for _, start, _ in passages]
            yield Draft.of_text(document_id, text, line, mentions if is_labelled else None, starts)


# A passage's offset in the file, its start in the document's text, and its own text.
_Passage = tuple[int, int, str]


def _joined_passages(document: Element, place: str) -> tuple[str, list[_Passage]]:
    text, passages = "", []
    for passage in document.iter("passage"):
        for part in [passage] if passage.findtext("text") else passage.findall("sentence"):
            offset = _number(part.findtext("offset"), f"{place}: a <{part.tag}> needs an <offset>")
            gap = offset - len(text)
            text += " " * (
                gap if 0 < gap <= _LONGEST_GAP and len(text) <= limits.DOCUMENT_CHARACTERS else bool(text)
            )
            passages.append((offset, len(text), part.findtext("text") or ""))
            text += passages[-1][2]
    return text, passages


def _is_part(annotation: Element) -> bool:
    return annotation.findtext("infon[@key='CompositeRole']", "").strip() == "IndividualMention"


def _mention(annotation: Element, passages: list[_Passage], place: str) -> Mention:
    """A mention in several pieces gets their whole range, which misses its text and so stays unaligned."""
    label, quoted = annotation.findtext("infon[@key='type']", "").strip(), annotation.findtext("text")
    problem = f"{place}: annotation '{annotation.get('id', '')}' needs"
    ranges = [
        [_number(location.get(key), f"{problem} a location with '{key}'") for key in ("offset", "length")]
        for location in annotation.findall("location")
    ]
    if not label or not ranges:
        raise DataError(f'{problem} a <location> and an <infon key="type">.')
    first, last = min(offset for offset, _ in ranges), max(offset + length for offset, length in ranges)
    offset, start, text = max((p for p in passages if p[0] <= first), default=(0, 0, ""))
    first, last = first - offset, last - offset
    # BioC counts bytes, but many of its files count characters.
    if text[first:last] != quoted and text.encode()[first:last] == (quoted or "").encode():
        first, last = (len(text.encode()[:bound].decode(errors="ignore")) for bound in (first, last))
    return Mention(start + first, start + last, label, text[first:last] if quoted is None else quoted)


def _number(value: str | None, problem: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", value or ""):
        raise DataError(f"{problem} that is a whole number.")
    return int(value or "")
