import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from wiser_ext.core.errors import abridge
from wiser_ext.documents.document import CONCEPT_RELATIONS
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.mentions import Mention
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_PASSAGE = re.compile(r"\s*([^|\s]+)\|([ta])\|(.*)")
_OFFSET = re.compile(r"\d{1,9}")
_NCBI_CLASSES = ("SpecificDisease", "DiseaseClass", "Modifier", "CompositeMention")


@dataclass
class _Article:
    line: int
    id: str
    title: str
    abstract: str | None = None
    mentions: list[Mention] = field(default_factory=list)
    relations: list[list[str]] = field(default_factory=list)  # The ids of two concepts, and a type.
    notes: Counter[str] = field(default_factory=Counter)  # What is left out of it.


@DatasetReader.register("pubtator")
class PubTatorReader(DraftReader):
    """`ID|t|title`, `ID|a|abstract`, then a line for each mention and each relation between concepts.

    A file with no mention at all is unlabelled.
    """

    default_type_map = dict.fromkeys(_NCBI_CLASSES, "Disease")

    def recognises(self, source: Source) -> bool:
        return any(_PASSAGE.match(line) for line in source.head[:10])

    def draft(self, source: Source) -> Iterator[Draft]:
        is_labelled = any(article.mentions for article in _articles(source))
        for article in _articles(source):
            source.notes.update(article.notes)
            if self.type_map is None:
                count_merged_classes(article.mentions, source)
            text = article.title if article.abstract is None else f"{article.title} {article.abstract}"
            mentions = _realigned(article, text) if is_labelled else None
            metadata = {CONCEPT_RELATIONS: article.relations} if article.relations else {}
            breaks = [len(article.title)]
            yield Draft.of_text(article.id, text.rstrip(), article.line, mentions, breaks, metadata=metadata)


def count_merged_classes(mentions: list[Mention], source: Source) -> None:
    if merged := sum(mention.label in _NCBI_CLASSES for mention in mentions):
        source.notes["mentions have one of NCBI-Disease's four classes, and are read as Disease."] += merged


def _realigned(article: _Article, text: str) -> list[Mention]:
    """Spaces left after the title move the abstract, but perhaps not the offsets that point into it."""
    end = len(article.title.rstrip())
    shift = len(article.title) - end
    shifted = [
        m._replace(start=m.start + shift, end=m.end + shift) if m.start > end else m for m in article.mentions
    ]
    return max(
        article.mentions, shifted, key=lambda mentions: sum(text[m.start : m.end] == m.text for m in mentions)
    )


def _articles(source: Source) -> Iterator[_Article]:
    article = None
    for number, line in source.lines():
        if not line.strip():
            continue
        passage = _PASSAGE.match(line)
        if passage and passage[2] == "t":
            if article is not None:
                yield article
            article = _Article(number, passage[1], passage[3])
            continue
        cells = [cell.strip() for cell in line.strip().split("\t")]
        if not passage and len(cells) == 3 and article is not None and cells[0] == article.id:
            article.notes["lines of three cells name no mention, and are skipped."] += 1
            continue
        if not passage and len(cells) < 4:
            raise source.error(
                number,
                f"{abridge(line)} is not PubTator. Expected 'ID|t|title', 'ID|a|abstract', "
                "or ID, start, end, text and type with tabs between them.",
            )
        article_id = passage[1] if passage else cells[0]
        if article is None or article.id != article_id:
            raise source.error(
                number, f"this belongs to '{article_id}'. Put it after that document's title line."
            )
        if passage:
            if article.abstract is not None:
                raise source.error(number, f"'{article_id}' has a second abstract. Join the two.")
            article.abstract = passage[3]
        elif cells[1][:1].isalpha() or (len(cells) == 4 and any(map(str.isalpha, cells[1]))):
            article.relations.append([cells[2], cells[3], cells[1]])
            if any(cells[4:]):
                article.notes["relations have cells after their two concepts, which are left out."] += 1
        elif len(cells) >= 5 and all(map(_OFFSET.fullmatch, cells[1:3])) and cells[4]:
            concept = cells[5] if len(cells) > 5 and cells[5] != "-" else ""
            article.mentions.append(Mention(int(cells[1]), int(cells[2]), cells[4], cells[3], concept))
            if any(cells[6:]):
                article.notes["mentions have cells after their concept id, which are left out."] += 1
        else:
            raise source.error(
                number, "a mention needs ID, start, end, text and type, with whole-number offsets."
            )
    if article is not None:
        yield article
