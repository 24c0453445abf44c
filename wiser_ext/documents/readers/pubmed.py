"""Unlabelled articles as PubMed and PubMed Central give them. Each title and paragraph starts a sentence."""

import itertools
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from wiser_ext.core.errors import abridge
from wiser_ext.core.xml_stream import xml_elements
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader, check_length
from wiser_ext.documents.readers.source import Source

_CITATIONS = ("MedlineCitation", "BookDocument")
_MEDLINE_FIELD = re.compile(r"(?=.{4}-)([A-Z][A-Z0-9]{1,3}) *-(?: (.*))?")
# Parts of JATS that are no running text, and those that are a stretch of it.
_NOT_PROSE = {
    "table",
    "disp-formula",
    "tex-math",
    "annotation",
    "ref-list",
    "label",
    "object-id",
    "graphic",
    "media",
}
_BLOCKS = {"p", "title", "term", "list-item", "caption", "fig", "table-wrap", "break"}


@DatasetReader.register("pubmed")
class PubMedReader(DraftReader):
    """PubMed's XML: the title and the abstract of each citation, under its PMID."""

    def recognises(self, source: Source) -> bool:
        return source.xml_root in (
            "PubmedArticleSet",
            "PubmedArticle",
            "PubmedBookArticle",
            "PubmedBookArticleSet",
            "MedlineCitationSet",
            *_CITATIONS,
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        for number, (line, citation) in enumerate(xml_elements(source, *_CITATIONS), start=1):
            titles = (
                "".join(title.itertext()).strip()
                for tag in ("ArticleTitle", "VernacularTitle", "BookTitle")
                for title in citation.iter(tag)
            )
            abstract = ("".join(part.itertext()) for part in citation.findall(".//Abstract/AbstractText"))
            parts = [next(filter(None, titles), ""), *abstract]
            yield _article(citation.findtext("PMID", "").strip() or str(number), parts, line)


@DatasetReader.register("medline")
class MedlineReader(DraftReader):
    """PubMed's own text format, also saved as .nbib: the fields TI and AB of each record."""

    def recognises(self, source: Source) -> bool:
        return any(re.fullmatch(r"PMID- *\d+", line) for line in source.head[:3]) and len(source.head) > 1

    def draft(self, source: Source) -> Iterator[Draft]:
        fields: dict[str, str] = {}
        tag, first = "", 0
        for number, line in itertools.chain(source.lines(), [(0, "PMID- 0")]):
            if field := _MEDLINE_FIELD.fullmatch(line.rstrip()):
                tag = field[1]
                if tag == "PMID":
                    if fields:
                        title = fields.get("TI") or fields.get("BTI", "")
                        yield _article(fields["PMID"].strip(), [title, fields.get("AB", "")], first)
                    fields, first = {}, number
                line = f" {field[2] or ''}"
            if line.strip() and (not line[0].isspace() or (not fields and tag != "PMID")):
                raise source.error(
                    number,
                    f"{abridge(line)} is not MEDLINE. "
                    "A record starts with 'PMID- ', and a field goes on indented.",
                )
            if tag in ("PMID", "TI", "BTI", "AB"):
                fields[tag] = fields.get(tag, "") + line
                check_length(len(fields[tag]), source, first)


@DatasetReader.register("jats")
class JatsReader(DraftReader):
    """An article's title, abstract, body and captions. Tables, formulas and references are left out."""

    def recognises(self, source: Source) -> bool:
        return source.xml_root is not None and all(
            re.search(rf"<{tag}[\s>]", source.start) for tag in ("article", "front")
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        for number, (line, article) in enumerate(xml_elements(source, "article"), start=1):
            ids = {found.get("pub-id-type"): found.text for found in article.iterfind("front//article-id")}
            places = ("front//title-group/article-title", "front//abstract", "body", "floats-group")
            parts = [
                paragraph
                for place in places
                for element in article.iterfind(place)
                for paragraph in "".join(_prose(element)).split("\0")
            ]
            name = next(filter(None, map(ids.get, ("pmcid", "pmc", "pmid", "doi"))), str(number))
            yield _article(name.strip(), parts, line)


def _prose(element: Element) -> Iterator[str]:
    """The text, with a NUL around each block."""
    edge = "\0" if element.tag in _BLOCKS else ""
    yield edge + (element.text or "")
    for child in element:
        yield from " " if child.tag in _NOT_PROSE else _prose(child)
        yield child.tail or ""
    yield edge


def _article(article_id: str, parts: Iterable[str], line: int) -> Draft:
    paragraphs = [" ".join(part.split()) for part in parts if part.strip()]
    starts = itertools.accumulate(len(paragraph) + 1 for paragraph in paragraphs[:-1])
    return Draft.of_text(article_id, " ".join(paragraphs), line, sentence_breaks=list(starts))
