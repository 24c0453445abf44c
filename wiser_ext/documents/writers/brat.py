"""brat's folder: a .txt and an .ann file for each document, and an annotation.conf with the types."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from wiser_ext.core.storage import new_folder
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import Mention, linked_mentions, related_mentions
from wiser_ext.documents.readers.brat_lines import references_to
from wiser_ext.documents.writers.lines import require_one_word

_FRAGMENT = re.compile(r"\S(?:[^\t-\r\x1c-\x1e\x85\u2028\u2029]*\S)?")
_NO_PART_OF_A_NAME = re.compile(r"[\s|,:]")  # These separate names in brat's files.


def write_brat(documents: Iterable[Document], path: Path) -> None:
    with new_folder(path) as folder:
        declarations = _Declarations()
        taken = set()
        unlabelled = []
        for number, document in enumerate(documents, start=1):
            name = re.sub(r"[^\w-]", "_", document.id)[:60] or "_"
            while name.casefold() in taken:
                name += f"_{number}"
            taken.add(name.casefold())
            mentions = linked_mentions(document)
            declarations.add(mentions)
            lines = [*_mention_lines(document, mentions), *_structure_lines(mentions)]
            (folder / f"{name}.txt").write_bytes(document.text.encode())
            if document.shown_spans is None:
                unlabelled.append(name)
            else:
                (folder / f"{name}.ann").write_bytes("".join(lines).encode())
        if not declarations.types:  # Beside mentions, an empty file would say "no entities".
            for name in unlabelled:
                (folder / f"{name}.ann").touch()
        (folder / "annotation.conf").write_bytes(
            "".join(f"{line}\n" for line in declarations.lines()).encode()
        )


def brat_name(name: str) -> str:
    """How the name of an attribute, a choice or a relation is written."""
    return _NO_PART_OF_A_NAME.sub("_", name)


def _mention_lines(document: Document, mentions: list[Mention]) -> Iterator[str]:
    references = 0
    for index, mention in enumerate(mentions, start=1):
        require_one_word(mention.label, document, "brat")
        # brat takes a mention over a line end only as a fragment on each line.
        parts = list(_FRAGMENT.finditer(document.text, mention.start, mention.end))
        ranges = (
            ";".join(f"{part.start()} {part.end()}" for part in parts) or f"{mention.start} {mention.end}"
        )
        quoted = " ".join(part[0] for part in parts)
        yield f"T{index}\t{mention.label} {ranges}\t{quoted}\n"
        for reference in references_to(mention.concept):
            references += 1
            yield f"N{references}\tReference T{index} {reference}\t{quoted}\n"


def _structure_lines(mentions: list[Mention]) -> Iterator[str]:
    """`linked_mentions` names the mentions as brat does."""
    choices = ((mention, *choice) for mention in mentions for choice in mention.attributes)
    for number, (mention, name, choice) in enumerate(choices, start=1):
        yield f"A{number}\t{brat_name(name)} {mention.name} {brat_name(choice)}\n"
    for number, (head, tail, label) in enumerate(related_mentions(mentions), start=1):
        yield f"R{number}\t{brat_name(label)} Arg1:{head.name} Arg2:{tail.name}\n"


class _Declarations:
    """brat marks as an error whatever annotation.conf does not allow."""

    def __init__(self) -> None:
        self.types: set[str] = set()
        self._has_overlap = False
        # For each relation or attribute, the names that are allowed after each of its keys.
        self._relations: dict[str, dict[str, set[str]]] = defaultdict(lambda: {"Arg1": set(), "Arg2": set()})
        self._attributes: dict[str, dict[str, set[str]]] = defaultdict(lambda: {"Arg": set(), "Value": set()})

    def add(self, mentions: list[Mention]) -> None:
        self._has_overlap |= any(later.start < mention.end for mention, later in itertools.pairwise(mentions))
        for mention in mentions:
            self.types.add(mention.label)
            for name, choice in mention.attributes:
                self._attributes[brat_name(name)]["Arg"].add(mention.label)
                self._attributes[brat_name(name)]["Value"].add(brat_name(choice))
        for head, tail, label in related_mentions(mentions):
            self._relations[brat_name(label)]["Arg1"].add(head.label)
            self._relations[brat_name(label)]["Arg2"].add(tail.label)

    def lines(self) -> Iterator[str]:
        yield from ("[entities]", *sorted(self.types), "[relations]")
        if self._has_overlap:
            yield "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
        yield from _declared(self._relations)
        yield from ("[events]", "[attributes]")
        yield from _declared(self._attributes)


def _declared(allowed: dict[str, dict[str, set[str]]]) -> Iterator[str]:
    for name in sorted(allowed):
        yield f"{name}\t" + ", ".join(
            f"{key}:{'|'.join(sorted(names))}" for key, names in allowed[name].items()
        )
