"""Joins pieces into lines. A line ends at a wide gap, so a row of a table has a line for each cell."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from wiser_ext.documents.readers.pdf_text.pieces import GUTTER, RIGHT_TO_LEFT, Piece

UNSPACED = re.compile("[\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f]")
LIST_MARKER = r"(?:[•‣⁃▪▫◦●○■□►➢✓·*–☐☒☑-]|\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)])"
_ONLY_LIST_MARKER = re.compile(LIST_MARKER)
# These are in ems.
_NARROWEST_SPACE = 0.2
_WIDEST_SPACE = 3
_LEAST_RAISE = 0.2

_NOTE_MARK = re.compile(r"(?:\d+|[a-z](?![a-z])|[*†‡§¶#®™\[\]])(?:[\d,–*†‡§¶#\]) -]|(?<=,)[a-z])*(?<!-)")
_BASE_OF_POWER = re.compile(r"(?:(?<![\d.])10|(?<![^\W\d])(?:[kcdmµμn]?m|ft|in|s|kg|[RrxXχ]))\Z")
_POWER = re.compile(r"[-−]?\d{1,2}")
_RAISED_DIGITS = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
_LEFT_TO_RIGHT_WORD = rf"(?:(?!{RIGHT_TO_LEFT.pattern})[^\W\d_])"
_NUMBER = r"\d+(?:[.,:/-]\d+)*%?"
_LEFT_TO_RIGHT_RUN = re.compile(
    rf"(?:{_NUMBER})?{_LEFT_TO_RIGHT_WORD}(?:(?:(?!{RIGHT_TO_LEFT.pattern}).)*(?:{_LEFT_TO_RIGHT_WORD}|\d))?"
    rf"|{_NUMBER}"
)
_RIGHT_TO_LEFT_RUN = re.compile(
    rf"{RIGHT_TO_LEFT.pattern}(?:(?:(?!{_LEFT_TO_RIGHT_WORD}).)*{RIGHT_TO_LEFT.pattern})?"
)
_BACKWARD_BRACKET = re.compile(r"(?<!\S)[)\]](?=\w)|(?<=\w)[(\[](?!\w)")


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
    is_mirrored = _reads_from_right("".join([piece.text for piece in pieces]))
    lines = []
    for row in rows_of(map(_line_of, _runs(pieces))):
        for line_pieces in _cut_at_gutters(row):
            line = _line_of(line_pieces)
            line.text = _text_of(line, is_mirrored)
            if is_mirrored:
                line.left, line.right = -line.right, -line.left
            lines.append(line)
    return lines


def _line_of(pieces: list[Piece]) -> Line:
    first = pieces[0]
    if len(pieces) == 1:
        return Line(pieces, first.left, first.right, first.baseline, first.size, first.order, first.order)
    # Note marks and large initials are short, so the middle of the line's text is neither.
    size = sorted([piece.size for piece in pieces for _ in piece.text[:8]])
    typical = next(piece for piece in pieces if piece.size == size[len(size) // 2])
    orders = [piece.order for piece in pieces]
    right = max([piece.right for piece in pieces])
    return Line(pieces, first.left, right, typical.baseline, typical.size, min(orders), max(orders))


def _runs(pieces: list[Piece]) -> list[list[Piece]]:
    """Groups pieces that follow each other both in the file and on the page, raised or not."""
    runs = [[pieces[0]]]
    for previous, piece in pairwise(pieces):
        size = max(previous.size, piece.size)
        is_next = -0.5 * size < piece.left - previous.right < GUTTER * min(previous.size, piece.size)
        is_initial = len(previous.text) == 1 and previous.size > 2 * piece.size
        if is_next and abs(piece.baseline - previous.baseline) < (0.8 if is_initial else 0.6) * size:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return runs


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
        if gap < GUTTER * size or (gap < _WIDEST_SPACE * size and _is_wide_space(row, gaps, index)):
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
    if not text.isascii() and RIGHT_TO_LEFT.search(text):
        return _in_reading_order(parts, is_mirrored or _reads_from_right(text))
    return text


def _parts_of(line: Line) -> list[str]:
    """Returns the texts of a line's pieces from left to right, with the spaces between them."""
    parts: list[str] = []
    right = line.left
    pieces = line.pieces if len(line.pieces) == 1 else _with_raised_pieces_joined(line)
    follows_mark = False
    for previous, piece in zip([None, *pieces], pieces, strict=False):
        text = piece.text
        has_space = False
        if previous:
            gap = (piece.left - right) / max(line.size, min(piece.size, previous.size))
            is_unspaced = UNSPACED.match(text) and UNSPACED.match(previous.text[-1])
            is_stored_next = piece.after_space and piece.order == previous.order + 1
            has_space = gap > (0.6 if is_unspaced else 0.05 if is_stored_next else _NARROWEST_SPACE)
            has_space |= piece.is_field or previous.is_field or (follows_mark and text[0].isalnum())
            has_space |= is_stored_next and gap < -0.1 and not is_unspaced and piece.size == previous.size
        follows_mark = False
        if _is_raised(piece, line):
            before = "".join(parts[-12:])
            if not has_space and _POWER.fullmatch(text) and _BASE_OF_POWER.search(before):
                text = text.translate(_RAISED_DIGITS)
            elif _NOTE_MARK.fullmatch(text) and not (text in "oae" and before[-1:].isdigit()):
                has_space = bool(parts)
                follows_mark = True
        if has_space:
            parts.append(" ")
        parts.append(text)
        right = max(right, piece.right)
    return parts


def _is_raised(piece: Piece, line: Line) -> bool:
    return line.baseline - piece.baseline > _LEAST_RAISE * line.size and piece.size < 0.95 * line.size


def _with_raised_pieces_joined(line: Line) -> list[Piece]:
    """Makes one piece of a mark such as "1,2", which a file may store glyph by glyph."""
    pieces = line.pieces[:1]
    for piece in line.pieces[1:]:
        if _is_raised(piece, line) and _is_raised(pieces[-1], line):
            pieces[-1].text += " " * piece.after_space + piece.text
            pieces[-1].right = piece.right
            pieces[-1].order = piece.order
        else:
            pieces.append(piece)
    return pieces


def _reads_from_right(text: str) -> bool:
    count = 0 if text.isascii() else len(RIGHT_TO_LEFT.findall(text))
    return count > 0 and 2 * count > sum(map(str.isalpha, text))


def _in_reading_order(parts: list[str], reads_from_right: bool) -> str:
    """Turns Arabic and Hebrew around, but not the numbers and the Latin words among them."""
    # Each part is turned first, so that the letters of a ligature or of a form's value come out as they are.
    shown = "".join([part[::-1] if RIGHT_TO_LEFT.search(part) else part for part in parts])
    if reads_from_right:
        text = _turned(shown)
    else:
        text = _RIGHT_TO_LEFT_RUN.sub(lambda run: _turned(run[0]), shown)
    # Files differ in whether they store a bracket's shape or its meaning.
    text = _BACKWARD_BRACKET.sub(lambda bracket: bracket[0].translate(str.maketrans("()[]", ")(][")), text)
    shapes = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
    return shapes.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), text)


def _turned(shown: str) -> str:
    return _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], shown)[::-1]
