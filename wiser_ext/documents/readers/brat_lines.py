"""The lines of brat's .ann files."""

import itertools
import re

from wiser_ext.core.errors import abridge
from wiser_ext.documents.mentions import Mention
from wiser_ext.documents.readers.source import Source

_MENTION = re.compile(r"(T\S*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)\s*(?:\t(.*))?")
_REFERENCE = re.compile(r"N\S*\t\S+ (\S+) (\S+)\s*(?:\t(.*))?")
_OTHER_LINE = re.compile(r"([REAMN#*])\S*\t")
_KINDS_OF_LINES = {
    "R": "relations",
    "*": "relations",
    "E": "events",
    "A": "attributes",
    "M": "attributes",
    "N": "concept ids of no mention",
    "#": "notes",
}
# brat wants the name of a database before every id, so an id without one is written with this.
_NO_DATABASE = "concept:"
_BETWEEN_CONCEPTS = "|"


def read_mentions(source: Source) -> list[Mention]:
    """The mentions of an .ann file, with their concepts. The source's notes count all else."""
    mentions: list[Mention] = []
    positions: dict[str, int] = {}  # Of each mention in that list, by its name in the file.
    references = []
    for number, line in source.lines():
        line = line.strip()
        if match := _MENTION.fullmatch(line):
            positions[match[1]] = len(mentions)
            mentions.append(_mention(match, source))
        elif match := _REFERENCE.fullmatch(line):
            references.append(match.groups(""))
        elif match := _OTHER_LINE.match(line):
            source.notes[f"{_KINDS_OF_LINES[match[1]]} are left out."] += 1
        elif line:
            raise source.error(number, f"{abridge(line)} is not like 'T1<tab>Type 0 4<tab>text'. Fix it.")
    for target, reference, concept_name in references:
        if target not in positions:
            source.notes[f"{_KINDS_OF_LINES['N']} are left out."] += 1
            continue
        mention = mentions[positions[target]]
        concepts = filter(None, [mention.concept, reference.removeprefix(_NO_DATABASE)])
        mentions[positions[target]] = mention._replace(concept=_BETWEEN_CONCEPTS.join(concepts))
        if concept_name not in ("", mention.text):
            source.notes["names of concepts are left out, and their ids are kept."] += 1
    return mentions


def references_to(concept: str) -> list[str]:
    """How a mention's concept is spelt on N lines. There are none for an id that brat cannot hold."""
    if concept.split() != [concept]:
        return []
    parts = concept.split(_BETWEEN_CONCEPTS)
    if all(":" in part.strip(":") for part in parts):
        return parts
    return [_NO_DATABASE + concept]


def _mention(match: re.Match[str], source: Source) -> Mention:
    fragments = sorted([int(bound) for bound in fragment.split()] for fragment in match[3].split(";"))
    # A gap of up to two characters is a line end, at which brat cuts a mention that is whole.
    if any(start - end > 2 for (_, end), (start, _) in itertools.pairwise(fragments)):
        source.notes["mentions are in several parts, and are kept as one range from first to last."] += 1
    return Mention(fragments[0][0], max(end for _, end in fragments), match[2], match[4] or "")
