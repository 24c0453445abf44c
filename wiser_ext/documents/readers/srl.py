import itertools
import re
from collections.abc import Iterator
from typing import Any

from wiser_ext.core.errors import abridge
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.sequences.spans import Span

_DOCUMENT, _PART, _WORD, _FRAME, _FIRST_ROLE = 0, 1, 3, 7, 11
_ROLE_CELL = re.compile(r"((?:\([^()*]+)*)\*(\)*)")
_VERB = "V"

# The line's number and its cells.
_Row = tuple[int, list[str]]


@DatasetReader.register("conll2012_srl")
class SrlReader(DatasetReader):
    """Semantic roles in CoNLL-2012's columns: a document for each predicate of each sentence.

    `verbs` keeps the predicates with these word forms, in any case. `roles` keeps these roles.
    """

    file_pattern = "*_conll*"

    def __init__(self, verbs: list[str] | None = None, roles: list[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.verbs = None if verbs is None else {verb.casefold() for verb in verbs}
        self.roles = None if roles is None else {role.upper() for role in roles}

    def recognises(self, source: Source) -> bool:
        rows = [line.split() for line in source.head[:10]]
        return any(len(row) > _FIRST_ROLE and (row[1] + row[2]).isdecimal() and "*" in row[5] for row in rows)

    def parse(self, source: Source) -> Iterator[Document]:
        sentence_numbers: dict[str, int] = {}
        for rows in _sentences(source):
            first = rows[0][1]
            name = f"{first[_DOCUMENT]}.{first[_PART]}"
            number = sentence_numbers[name] = sentence_numbers.get(name, -1) + 1
            words = [cells[_WORD] for _, cells in rows]
            for column in range(_FIRST_ROLE, len(first) - 1):  # The last column is coreference.
                spans = _arguments(source, rows, column)
                predicate = _predicate(source, rows, spans)
                if self.verbs is None or words[predicate].casefold() in self.verbs:
                    kept = [span for span in spans if self._keeps(span.label)]
                    yield Document(
                        f"{name}:{number}:{predicate}", list(words), spans=kept, predicate=predicate
                    )

    def _keeps(self, role: str) -> bool:
        return role != _VERB and (self.roles is None or role.upper() in self.roles)


def _sentences(source: Source) -> Iterator[list[_Row]]:
    rows: list[_Row] = []
    for number, line in itertools.chain(source.lines(), [(0, "")]):
        cells = re.findall(r"[^ \t]+", line)
        if not cells or cells[0].startswith("#"):
            if rows:
                yield rows
            rows = []
        elif len(cells) <= _FIRST_ROLE or (rows and len(cells) != len(rows[0][1])):
            raise source.error(
                number,
                f"{abridge(line)} has {len(cells)} columns. "
                "CoNLL-2012 has 12, and one more for each predicate of the sentence.",
            )
        elif cells[_WORD] == "[WORD]":
            raise source.error(
                number, "this is a skeleton without words. Run skeleton2conll.sh, and read its *_conll files."
            )
        else:
            rows.append((number, cells))


def _arguments(source: Source, rows: list[_Row], column: int) -> list[Span]:
    """The brackets of one predicate's column. Of nested ones, the outermost and the verb's are kept."""
    spans, opened = [], []
    for position, (number, cells) in enumerate(rows):
        cell = _ROLE_CELL.fullmatch(cells[column])
        opened += [(position, label) for label in cell[1].split("(")[1:]] if cell else []
        if cell is None or len(cell[2]) > len(opened):
            raise source.error(
                number, f"'{cells[column]}' should be *, open a role as (ARG0*, or close an open one as *)."
            )
        for _ in cell[2]:
            start, label = opened.pop()
            if not opened or label == _VERB:
                spans.append(Span(start, position + 1, label))
    if opened:
        raise source.error(rows[opened[0][0]][0], f"the role {opened[0][1]} is not closed. End it with *).")
    return spans


def _predicate(source: Source, rows: list[_Row], spans: list[Span]) -> int:
    """Of a verb of several words, the one that has the frame."""
    positions = [i for span in spans if span.label == _VERB for i in range(span.start, span.end)]
    if not positions:
        raise source.error(rows[0][0], "a column of this sentence has no (V*). Mark its predicate.")
    return next((i for i in positions if rows[i][1][_FRAME] != "-"), positions[0])
