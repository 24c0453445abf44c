"""The lines of brat's .ann files."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from wiser_ext.core.errors import abridge
from wiser_ext.documents.mentions import Arc, Mention
from wiser_ext.documents.readers.source import Source

_MENTION = re.compile(r"(T\S*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)\s*(?:\t(.*))?")
_OTHER_LINE = re.compile(r"([REAMN#*]\S*)\t([^\t]*)(?:\t(.*))?")
# brat wants the name of a database before every id, so an id without one is written with this.
_NO_DATABASE = "concept:"
_BETWEEN_CONCEPTS = "|"


class _Line(NamedTuple):
    """Any line but a mention's."""

    name: str  # Its first letter tells its kind.
    words: list[str]
    tail: str


class AnnFile:
    """An .ann file's mentions, with concepts, attributes and relations. The source's notes count the rest.

    An event stands for its trigger, which gets the event's attributes and a relation to each argument.
    """

    def __init__(self, source: Source) -> None:
        self.mentions: list[Mention] = []
        self.flags: set[tuple[str, str]] = set()  # The type and the name of each attribute without a value.
        self._source = source
        self._positions: dict[str, int] = {}  # Of each mention, by its own name and those of its events.
        lines = list(self._read_mentions())
        for line in lines:
            trigger = line.words[0].rpartition(":")[2]
            if line.name[0] == "E" and trigger in self._positions:
                self._positions[line.name] = self._positions[trigger]
        for line in lines:
            match line.name[0]:
                case "N":
                    self._add_concept(line)
                case "A" | "M":
                    self._add_attribute(line)
                case "R":
                    self._add_relation(line)
                case "E":
                    self._add_arguments(line)
                case "*":
                    self._add_equivalence(line)
                case _:
                    source.notes["notes are left out."] += 1

    def _read_mentions(self) -> Iterator[_Line]:
        """Gives the other lines, which may name a mention that comes after them."""
        for number, line in self._source.lines():
            line = line.strip()
            if match := _MENTION.fullmatch(line):
                self._positions[match[1]] = len(self.mentions)
                self.mentions.append(_mention(match, self._source)._replace(name=str(len(self.mentions))))
            elif match := _OTHER_LINE.fullmatch(line):
                yield _Line(match[1], match[2].split() or [""], match[3] or "")
            elif line:
                problem = f"{abridge(line)} is not like 'T1<tab>Type 0 4<tab>text'. Fix it."
                raise self._source.error(number, problem)

    def _add_concept(self, line: _Line) -> None:
        if len(line.words) != 3 or line.words[1] not in self._positions:
            self._source.notes["concept ids of no mention are left out."] += 1
            return
        position = self._positions[line.words[1]]
        mention = self.mentions[position]
        concepts = filter(None, [mention.concept, line.words[2].removeprefix(_NO_DATABASE)])
        self.mentions[position] = mention._replace(concept=_BETWEEN_CONCEPTS.join(concepts))
        if line.tail not in ("", mention.text):
            self._source.notes["names of concepts are left out, and their ids are kept."] += 1

    def _add_attribute(self, line: _Line) -> None:
        if len(line.words) < 2 or line.words[1] not in self._positions:
            self._source.notes["attributes of no mention are left out."] += 1
            return
        name, target, *value = line.words
        mention = self.mentions[self._positions[target]]
        if not value:
            self.flags.add((mention.label, name))
        attributes = (*mention.attributes, (name, " ".join(value) or "yes"))
        self.mentions[self._positions[target]] = mention._replace(attributes=attributes)

    def _add_relation(self, line: _Line) -> None:
        label, *arguments = line.words
        if arguments and arguments[0].startswith("Arg2:"):
            arguments.reverse()
        ends = [argument.rpartition(":")[2] for argument in arguments]
        self._add_arc(*(ends if len(ends) == 2 else ["", ""]), label=label)

    def _add_arguments(self, line: _Line) -> None:
        arguments = [word.rpartition(":")[::2] for word in line.words[1:]]
        roles = {role for role, _ in arguments}
        for role, target in arguments:
            # brat numbers a role that comes again, as in Theme and Theme2.
            first_role = role.rstrip("0123456789")
            self._add_arc(line.name, target, label=first_role if first_role in roles else role)

    def _add_equivalence(self, line: _Line) -> None:
        """Each member is related to the next in the text, and back. All pairs could be far too many."""
        label, *members = line.words
        members.sort(
            key=lambda name: self.mentions[self._positions[name]][:2] if name in self._positions else ()
        )
        for earlier, later in itertools.pairwise(members):
            self._add_arc(earlier, later, label=label)
            self._add_arc(later, earlier, label=label)

    def _add_arc(self, *ends: str, label: str) -> None:
        if not label or not all(end in self._positions for end in ends):
            self._source.notes["relations lack a type or one of their two mentions, and are left out."] += 1
            return
        head, tail = (self._positions[end] for end in ends)
        arcs = (*self.mentions[head].arcs, Arc(self.mentions[tail].name, label))
        self.mentions[head] = self.mentions[head]._replace(arcs=arcs)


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
