"""Works out how a CoNLL file is laid out: its separator, and which columns hold the tokens and the tags."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wiser_ext.core.errors import abridge
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.tag_spellings import (
    PLACEHOLDERS,
    TYPED_SPELLINGS,
    Spelling,
    main_spelling,
    spelling_of,
    standard_tag,
)
from wiser_ext.sequences.spans import OUTSIDE, split_tag

DOCUMENT_START = "-DOCSTART-"
LANGUAGE_PREFIX = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*:(?=.)")
# The line's number and its cells.
Row = tuple[int, list[str]]

_COMMENT = re.compile(r"#\s+(?:[\w.\s-]+=|id\s)")
# As Label Studio exports it. Further words that are no tags belong to the type.
_TYPE_WITH_SPACES = re.compile(r"(\S+ -X- _) ([BI]-\S+(?: \S+)+)")
_NUMBER = re.compile(r"\d+(?:[-.:_]\d+)*")
_TAG_HEADERS = {"tag", "tags", "label", "labels", "ner", "ne", "ner_tag", "ner_tags", "bio", "iob", "entity"}
_CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
# So many lines of one shape are no chance.
_MANY_ROWS = 10


def evidence(source: Source) -> Literal["none", "weak", "strong"]:
    """Of the first lines, that they are CoNLL. Prose has words like "I", "O" and "B-cell" too."""
    split = _splitter(source)
    rows = [cells for cells in map(split, source.head) if any(cells)]
    if any(cells[0] == DOCUMENT_START for cells in rows):
        return "strong"
    found = [
        _column_evidence(tags, width, column, "\t" in source.start or split is not _cells)
        for (width, column), tags in _tag_columns(rows).items()
    ]
    return "strong" if "strong" in found else "weak" if "weak" in found else "none"


def _column_evidence(tags: list[str], width: int, column: int, is_delimited: bool) -> str:
    typed = [standard_tag(tag, spelling_of(tag)) for tag in tags if spelling_of(tag) in TYPED_SPELLINGS]
    is_named = any(tag[2].isupper() for tag in typed)
    is_last, is_many = column == width - 1, len(tags) >= _MANY_ROWS
    if typed and any(spelling_of(tag) == "outside" for tag in tags):
        return "strong" if is_named or is_delimited or is_many or width == 2 else "weak"
    if typed:
        is_likely = (is_delimited or len(tags) > 1) and is_last and any(tag[0] in "BI" for tag in typed)
        return "strong" if is_likely and (is_named or (is_delimited and width == 2)) else "none"
    if OUTSIDE not in tags or not column or len(tags) < 2 or not (is_last or is_delimited):
        return "none"
    return "strong" if is_delimited or is_many or (width == 2 and len(tags) > 2) else "weak"


def _tag_columns(rows: list[list[str]]) -> dict[tuple[int, int], list[str]]:
    """By the rows' width and the column: the tags, where most rows have single words and a tag there."""
    rows = [cells for cells in rows if not cells[0].startswith("#") or spelling_of(cells[-1])]
    found: dict[tuple[int, int], list[str]] = {}
    for cells in rows:
        for column, cell in enumerate(
            cells if len(cells) > 1 and not any(c.count(" ") > 1 for c in cells) else []
        ):
            if spelling_of(cell) or cell == "_":
                found.setdefault((len(cells), column), []).append(cell)
    return {place: tags for place, tags in found.items() if 2 * len(tags) > len(rows) and {*tags} != {"_"}}


def _splitter(source: Source) -> Callable[[str], list[str]]:
    """Cells are set apart by tabs or spaces, unless a spreadsheet has saved the file."""
    if not _tag_columns([_cells(line) for line in source.head]):
        for delimiter in "\t,;|":
            split = functools.partial(_spreadsheet_cells, delimiter=delimiter)
            is_prose = (
                sum(f"{delimiter} " in line for line in source.head) > len(source.head) / 2 < _MANY_ROWS / 4
            )
            if not is_prose and _tag_columns([cells for cells in map(split, source.head) if any(cells)]):
                return split
    return _cells


def _spreadsheet_cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells if cell.strip()] or [""]


def _cells(line: str) -> list[str]:
    # Only spaces and tabs separate: a no-break space may be a token.
    line = line.strip(" \t")
    cells = line.split("\t" if "\t" in line else " ")
    if len(cells) > 2 and "\t" not in line and (typed := _TYPE_WITH_SPACES.fullmatch(line)):
        cells = [*typed[1].split(" "), typed[2]]
    return [cell.strip() or cell.strip(" ") for cell in cells if cell.strip(" ")] or [""]


def rows_of(source: Source, is_comment: Callable[[list[str]], bool]) -> Iterator[Row]:
    """Without a header and comments. A blank line has no cells, and a document's start has only its mark."""
    split, is_in_sentence, is_first = _splitter(source), False, True
    for number, line in source.lines():
        cells = split(line)
        if not "".join(cells).strip():
            cells = []
        elif cells[0] == DOCUMENT_START:
            cells = cells[:1]
        elif not is_in_sentence and cells[0][0] == "#" and (_COMMENT.match(line) or is_comment(cells)):
            continue
        elif is_first and _is_header(cells):
            is_first = False
            continue
        is_in_sentence, is_first = is_token(cells), is_first and not cells
        yield number, cells


def _is_header(cells: list[str]) -> bool:
    return any(cell.lower() in _TAG_HEADERS for cell in cells[1:]) and not any(map(spelling_of, cells))


def is_token(cells: list[str]) -> bool:
    return bool(cells) and cells[0] != DOCUMENT_START


@dataclass
class _Column:
    spellings: Counter[Spelling | None] = field(default_factory=Counter)
    types: set[str] = field(default_factory=set)
    numbers: int = 0
    prefixed: int = 0
    changes: int = 0  # From the row before, within a sentence.

    def add(self, cell: str, above: str | None) -> None:
        spelling = spelling_of(cell)
        self.changes += above is not None and cell != above
        self.numbers += cell[0].isdigit() and _NUMBER.fullmatch(cell) is not None
        self.prefixed += ":" in cell and LANGUAGE_PREFIX.match(cell) is not None
        if cell in PLACEHOLDERS:
            return
        self.spellings[spelling if cell != "0" else None] += 1
        if spelling in TYPED_SPELLINGS and len(self.types) <= len(_CHUNK_TYPES):
            self.types.add(split_tag(standard_tag(cell, spelling))[1])

    @property
    def is_layer(self) -> bool:
        tags = self.spellings.total() - self.spellings[None]
        return tags > self.spellings[None] - self.numbers and (
            bool(self.types) or self.spellings["outside"] > 0 or self.spellings["untyped"] > 1
        )

    @property
    def entities(self) -> int:
        return self.spellings.total() - self.spellings["outside"]


class Layout(NamedTuple):
    width: int = 0
    token_column: int = 0
    tag_column: int | None = None
    spelling: Spelling | None = None
    counter_column: int | None = None  # It numbers the tokens of a sentence, or the sentences.
    counts_sentences: bool = False
    has_language_prefix: bool = False
    has_documents: bool = False

    def is_comment(self, cells: list[str]) -> bool:
        """Of a line that starts with #, which may also be a token."""
        if len(cells) != self.width:
            return True
        return (
            self.tag_column is not None
            and self.spelling is not None
            and not spelling_of(cells[self.tag_column])
        )


def find_layout(source: Source, token_column: int | None, tag_column: int | None, is_named: bool) -> Layout:
    """`is_named` is whether the user has said that the file is CoNLL."""
    by_width: dict[int, list[_Column]] = {}
    firsts: dict[int, Row] = {}
    sizes: Counter[int] = Counter()
    has_documents, pairs = False, 0
    above: list[str] = []
    for number, cells in rows_of(
        source, lambda cells: not any(map(spelling_of, cells[1:])) and len(cells) > 2
    ):
        has_documents |= cells == [DOCUMENT_START]
        if is_token(cells) and (above or cells[0][0] != "#" or spelling_of(cells[-1])):
            width = len(cells)
            sizes[width], pairs = sizes[width] + 1, pairs + bool(above)
            if width not in firsts:
                firsts[width], by_width[width] = (number, cells), [_Column() for _ in cells]
            for position, column in enumerate(by_width[width]):
                column.add(cells[position], above[position] if len(above) == width else None)
            above = cells
        else:
            above = []
    if not sizes:
        return Layout(has_documents=has_documents)
    width, rows = sizes.most_common(1)[0]
    line, columns = firsts[width][0], by_width[width]
    for number, cells in firsts.values():
        if len(cells) != width and cells[0][0] != "#":
            raise width_error(source, number, cells, width)
    for given in (token_column, tag_column):
        if given is not None and not -width <= given < width:
            raise source.error(line, f"there is no column {given}: the {width} columns count from 0.")

    counters = [i for i, column in enumerate(columns) if column.numbers == rows]
    if token_column is None:
        taken = {*counters, None if tag_column is None else tag_column % width}
        words = [i for i, column in enumerate(columns) if i not in taken and not column.is_layer]
        # A column that stays the same through each sentence names its document.
        varying = [i for i in words if columns[i].changes or pairs < 2]
        token_column = next(iter(varying or words), 0)
        if (
            token_column == width - 1
            and token_column
            and not any(c.is_layer for c in columns)
            and not counters
        ):
            token_column = 0
    token_column %= width
    if tag_column is None:
        others = {
            i: c
            for i, c in enumerate(columns)
            if i != token_column and c.spellings and (i > token_column or i not in counters)
        }
        tag_column = _choose_layer(source, line, others, is_named) if others else None
    counter = next((i for i in counters if i < token_column), None)
    return Layout(
        width,
        token_column,
        tag_column,
        None if tag_column is None else main_spelling(columns[tag_column].spellings),
        counter,
        counter is not None and 2 * columns[counter].changes <= pairs,
        columns[token_column].prefixed == rows,
        has_documents,
    )


def width_error(source: Source, number: int, cells: list[str], width: int) -> Exception:
    return source.error(
        number,
        f"{abridge(cells)} has {len(cells)} columns, and most lines have {width}. "
        "Give each token its tag, and use tabs if a token holds a space.",
    )


def _choose_layer(source: Source, line: int, columns: dict[int, _Column], is_named: bool) -> int:
    """Entities come before chunks, a layer with some before one without, and an outer before a nested one."""
    layers = [i for i, column in columns.items() if column.is_layer]
    layers = [i for i in layers if not columns[i].types or columns[i].types - _CHUNK_TYPES] or layers
    last = max(columns)
    if (
        layers
        and not any(columns[i].types - _CHUNK_TYPES for i in layers)
        and columns[last].spellings["outside"]
    ):
        layers = [i for i in layers if not columns[i].types] or [last]  # Chunks, and then bare types.
        layers = sorted({*layers, last})
    layers = [i for i in layers if columns[i].entities] or layers[-1:]
    if len(layers) == 1:
        return layers[0]
    if not layers:
        if columns[last].numbers < columns[last].spellings.total() and (
            is_named or columns[last].spellings["outside"]
        ):
            return last
        raise source.error(
            line,
            "no column holds tags such as O and B-PER. If one holds bare types, name it, "
            "counting from 0: --format conll:tag_column=N. For plain text, pass --format text.",
        )
    outer, *inner = (columns[i] for i in layers)
    if all(2 * column.entities <= outer.entities for column in inner):
        source.notes[
            "tokens have a tag in a further layer, which is skipped. "
            f"Column {layers[0]} is read; another needs --format conll:tag_column=N."
        ] += sum(column.entities for column in inner)
        return layers[0]
    raise source.error(
        line,
        f"the columns {' and '.join(map(str, layers))}, counted from 0, each hold entity tags. "
        f"Choose one, as in --format conll:tag_column={layers[0]} or the reader's 'tag_column'.",
    )
