"""Joins pieces into lines. A line ends at a wide gap, so a row of a table has a line for each cell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

from wiser_ext.documents.readers.pdf_text import right_to_left
from wiser_ext.documents.readers.pdf_text.pieces import GUTTER, Piece
from wiser_ext.documents.readers.raised_text import END, RAISED, flatten

UNSPACED = re.compile("[\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f]")
LIST_MARKER = r"(?:[•‣⁃▪▫◦●○■□►➢✓·*–☐☒☑-]|\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)])"
_ONLY_LIST_MARKER = re.compile(LIST_MARKER)
# These are in ems.
_NARROWEST_SPACE = 0.2
_WIDEST_SPACE = 3
_LEAST_RAISE = 0.2


@dataclass(slots=True)
class Line:
    pieces: list[Piece]
    left: float
    right: float
    baseline: float
    size: float
    first_order: int
    last_order: int
    text: str = ""
    wraps: bool = False  # The file goes on in the line below, so what stands at its right is another cell.

    @property
    def width(self) -> float:
        return self.right - self.left


def rows_of(lines: Iterable[Line]) -> list[list[Line]]:
    """Groups lines that are level with each other, from the top down and from left to right."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=attrgetter("baseline")):
        if rows and line.baseline - rows[-1][0].baseline < 0.45 * min(line.size, rows[-1][0].size):
            rows[-1].append(line)
        else:
            rows.append([line])
    for row in rows:
        row.sort(key=attrgetter("left"))
    return rows


def lines_of(pieces: list[Piece]) -> list[Line]:
    """A page that reads from the right is mirrored, so that every later step can start at the left."""
    text = "".join([piece.text for piece in pieces])
    is_mirrored = right_to_left.reads_from_right(text)
    _lift_large_initials(pieces)
    runs = [_line_of(run) for run in _runs(pieces)]
    if not right_to_left.LETTER.search(text):
        for run, following in pairwise(runs):
            drop = (following.baseline - run.baseline) / run.size
            run.wraps = 0.8 < drop < 2 and following.left < run.right and run.left < following.right
    lines = []
    for row in rows_of(runs):
        for line_pieces in _cut_at_gutters(row):
            line = _line_of(line_pieces)
            line.text = _text_of(line, is_mirrored)
            if is_mirrored:
                line = replace(line, left=-line.right, right=-line.left)
            lines.append(line)
    return lines


def _line_of(pieces: list[Piece]) -> Line:
    first = pieces[0]
    if len(pieces) == 1:
        return Line(pieces, first.left, first.right, first.baseline, first.size, first.order, first.order)
    # Raised and lowered text is short, so the middle size is that of the line itself.
    sizes = sorted([piece.size for piece in pieces for _ in piece.text[:8]])
    typical = next(piece for piece in pieces if piece.size == sizes[len(sizes) // 2])
    orders = [piece.order for piece in pieces]
    right = max([piece.right for piece in pieces])
    return Line(pieces, first.left, right, typical.baseline, typical.size, min(orders), max(orders))


def _runs(pieces: list[Piece]) -> list[list[Piece]]:
    """Groups pieces that follow each other both in the file and on the page, raised or not."""
    runs = [[pieces[0]]]
    for previous, piece in pairwise(pieces):
        size = max(previous.size, piece.size)
        is_next = -0.5 * size < piece.left - previous.right < GUTTER * min(previous.size, piece.size)
        if is_next and abs(piece.baseline - previous.baseline) < 0.6 * size:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return runs


def _lift_large_initials(pieces: list[Piece]) -> None:
    """Moves a letter that drops down beside a paragraph's first lines up to the rest of its word."""
    usual_size = sorted([piece.size for piece in pieces])[len(pieces) // 2]
    for letter in pieces:
        if letter.size < 1.8 * usual_size or len(letter.text) > 1 or not letter.text.isupper():
            continue
        beside = [
            piece
            for piece in pieces
            if abs(piece.left - letter.right) < piece.size < letter.size / 1.8
            and 0.5 * piece.size < letter.baseline - piece.baseline < 0.8 * letter.size
        ]
        if beside:
            rest = min(beside, key=attrgetter("baseline"))
            letter.baseline = rest.baseline
            letter.size = rest.size
            letter.right = rest.left
            rest.after_space = False


def _cut_at_gutters(row: list[Line]) -> list[list[Piece]]:
    groups = [row[0].pieces]
    gaps = []
    right = row[0].right
    for run in row[1:]:
        gaps.append(run.left - right)
        right = max(right, run.right)
    for index, (previous, run) in enumerate(pairwise(row)):
        gap = gaps[index]
        size = min(previous.size, run.size)
        ends_cell = previous.wraps and gap > _NARROWEST_SPACE * size and not run.pieces[0].is_field
        is_space = gap < GUTTER * size or (gap < _WIDEST_SPACE * size and _is_wide_space(row, gaps, index))
        if is_space and not ends_cell:
            groups[-1] = groups[-1] + run.pieces
        else:
            groups.append(run.pieces)
    return [sorted(group, key=attrgetter("left")) for group in groups]


def _is_wide_space(row: list[Line], gaps: list[float], index: int) -> bool:
    """A justified line has equal gaps between single words, and a list has one after its marker."""
    before = "".join([piece.text for piece in row[index].pieces])
    if _ONLY_LIST_MARKER.fullmatch(before) and (index == 0 or gaps[index - 1] >= GUTTER * row[index].size):
        return True
    for other, between in ((index - 1, row[index]), (index + 1, row[index + 1])):
        if 0 <= other < len(gaps) and abs(gaps[other] - gaps[index]) < 0.06 * between.size:
            word = "".join([" " * piece.after_space + piece.text for piece in between.pieces]).strip()
            if " " not in word:
                return True
    return False


def _text_of(line: Line, is_mirrored: bool) -> str:
    parts = _parts_of(line)
    text = "".join(parts)
    if not text.isascii() and right_to_left.LETTER.search(text):
        parts = [part.replace(RAISED, " ").replace(END, " ") for part in parts]
        return re.sub("  +", " ", right_to_left.in_reading_order(parts, is_mirrored)).strip()
    return flatten(text)


def _parts_of(line: Line) -> list[str]:
    """Returns the texts of a line's pieces from left to right, with the spaces between them."""
    parts = []
    right = line.left
    previous = None
    for piece in line.pieces:
        # Some programs make text bold by printing it twice.
        if previous and piece.text == previous.text and piece.left - previous.left < 0.1 * piece.size:
            continue
        has_space = previous is not None and _has_space_between(
            previous, piece, (piece.left - right) / line.size
        )
        if has_space:
            parts.append(" ")
        # Height alone tells too little in a scan that lies askew.
        may_be_mark = piece.size < 0.95 * line.size or (
            bool(parts) and not has_space and piece.text[0].isdigit()
        )
        is_raised = may_be_mark and line.baseline - piece.baseline > _LEAST_RAISE * line.size
        parts.append(RAISED + piece.text + END if is_raised else piece.text)
        right = max(right, piece.right)
        previous = piece
    return parts


def _has_space_between(previous: Piece, piece: Piece, gap: float) -> bool:
    if piece.is_field or previous.is_field:
        return piece.text[0] not in ",.;:)"
    has_stored_space = piece.after_space and piece.order == previous.order + 1
    if UNSPACED.match(piece.text) and UNSPACED.match(previous.text[-1]):
        # A justified line of such a script has gaps between all its characters.
        return gap > (_NARROWEST_SPACE if has_stored_space else 0.6)
    if has_stored_space:
        # The boxes of an OCR program's words may overlap.
        return gap > 0.05 or (gap < -0.1 and piece.size == previous.size)
    return gap > _NARROWEST_SPACE or (gap < -1 and min(len(piece.text), len(previous.text)) > 2)
