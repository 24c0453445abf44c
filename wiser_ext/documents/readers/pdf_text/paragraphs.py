"""Joins the lines of a region into paragraphs, and into the rows of tables."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from wiser_ext.documents.readers.pdf_text.columns import Rows
from wiser_ext.documents.readers.pdf_text.lines import Line
from wiser_ext.documents.readers.pdf_text.prose import (
    count_words,
    ends_sentence,
    is_prose,
    joined,
    starts_in_lower_case,
    starts_item,
)

# These are in ems.
_WIDEST_PITCH = 2.6  # From one baseline to the next, in double-spaced text.
_USUAL_PITCH = 1.7
_WIDE_LINE = 20
_NEARBY_ROWS = 4


@dataclass(slots=True)
class Paragraph:
    """A paragraph, a heading, a list or a row of a table."""

    text: str
    size: float
    top: float  # The baseline of its first line.
    bottom: float  # The baseline of its last line.
    is_row: bool = False
    fills_last_line: bool = False  # If so, it may go on in the next column even before a capital letter.


class _OpenBlock(NamedTuple):
    """Lines that a line further down may still join."""

    lines: list[Line]
    last_row: int

    def reaches(self, line: Line) -> bool:
        return line.baseline - self.lines[-1].baseline < _WIDEST_PITCH * self.lines[-1].size

    def stands_over(self, line: Line) -> bool:
        return self.lines[-1].left < line.right and line.left < self.lines[-1].right


def paragraphs_of(rows: Rows) -> list[Paragraph]:
    rows = _with_justified_rows_joined(rows)
    right_edge = max(row[-1].right for row in rows)
    is_text_column = is_prose([row[0] for row in rows if len(row) == 1])
    paragraphs = []
    for band in _bands(_blocks(rows)):
        if len(band) == 1:
            paragraphs.append(_paragraph(band[0], right_edge, is_text_column))
        else:
            paragraphs.append(_table_row(band, right_edge))
    return paragraphs


def have_same_size(size: float, other: float) -> bool:
    return abs(size - other) < 0.12 * max(size, other)


def _with_justified_rows_joined(rows: Rows) -> Rows:
    """Makes one line of a row whose gaps are only wide spaces, as the whole lines around it show."""
    joined_rows = []
    for index, row in enumerate(rows):
        if len(row) > 1:
            size = row[0].size
            is_justified = any(
                len(other) == 1
                and abs(other[0].right - row[-1].right) < 0.3 * size
                and other[0].left < row[0].right
                and abs(other[0].baseline - row[0].baseline) < _WIDEST_PITCH * size
                for other in rows[max(index - 2, 0) : index + 3]
            )
            gaps = [after.left - line.right for line, after in pairwise(row)]
            is_two_words = len(row) == 2 and " " not in row[0].text + row[1].text
            if is_justified and max(gaps) < (10 if is_two_words else 2) * size:
                row = [_as_one_line(row)]
        joined_rows.append(row)
    return joined_rows


def _as_one_line(row: list[Line]) -> Line:
    first = row[0]
    first_order = min(line.first_order for line in row)
    last_order = max(line.last_order for line in row)
    text = " ".join(line.text for line in row)
    return Line([], first.left, row[-1].right, first.baseline, first.size, first_order, last_order, text)


def _blocks(rows: Rows) -> list[list[Line]]:
    """Groups the lines that stand one below the other in a paragraph or in a cell."""
    pitches = sorted((below[0].baseline - row[0].baseline) / row[0].size for row, below in pairwise(rows))
    pitches = [pitch for pitch in pitches if pitch > 0.95]
    usual_pitch = pitches[len(pitches) // 4] if pitches else 1
    blocks: list[list[Line]] = []
    open_blocks: list[_OpenBlock] = []
    for index, row in enumerate(rows):
        open_blocks = [block for block in open_blocks if block.reaches(row[0])]
        blocks_of_row = []
        for line in row:
            above = [block for block in open_blocks if block.stands_over(line)]
            open_blocks = [block for block in open_blocks if not block.stands_over(line)]
            if len(above) == 1 and _goes_on(
                above[0].lines, line, rows, above[0].last_row, index, usual_pitch
            ):
                lines = above[0].lines
            else:
                lines = []
                blocks.append(lines)
            lines.append(line)
            blocks_of_row.append(_OpenBlock(lines, index))
        open_blocks += blocks_of_row
    return blocks


def _goes_on(block: list[Line], line: Line, rows: Rows, upper: int, lower: int, usual_pitch: float) -> bool:
    """Tells whether a line in the row `lower` belongs to the block that ends in the row `upper`."""
    above = block[-1]
    is_in_sentence = starts_in_lower_case(line.text) and not ends_sentence(above.text)
    pitch = (line.baseline - above.baseline) / above.size
    if len(block) > 1:
        usual_pitch = (above.baseline - block[-2].baseline) / above.size
    if pitch > 1.2 * usual_pitch or not have_same_size(above.size, line.size):
        may_be_double_spaced = len(block) == 1 and have_same_size(above.size, line.size)
        is_near = pitch < _USUAL_PITCH or may_be_double_spaced
        if not (is_in_sentence and is_near and above.width > 0.75 * line.width):
            return False
    if len(rows[upper]) == len(rows[lower]) == 1:
        return True
    if above.text.endswith(":") or pitch > _USUAL_PITCH:
        return False
    nearby = rows[max(lower - _NEARBY_ROWS, 0) : lower + _NEARBY_ROWS]
    is_indented = line.left > min(row[0].left for row in nearby) + 2 * line.size
    if line.first_order != above.last_order + 1:
        # The file holds the table line by line, and a cell's second line has nothing at its left.
        is_first = line is rows[lower][0]
        is_short_row = len(rows[lower]) < len(rows[upper])
        return is_in_sentence and is_first and (is_indented or is_short_row) and above.text.count(" ") > 0
    if len(rows[upper]) == 1:
        return is_in_sentence or is_indented
    table_rows = [row for row in nearby if len(row) > 1]
    is_stored_by_row = any(
        below[0].first_order == row[-1].last_order + 1 for row, below in pairwise(table_rows)
    )
    if is_stored_by_row or len(rows[lower]) < max(map(len, nearby)):
        return True
    # Every cell of this row has text. It is a new row of the table, unless those lie further apart.
    distances = [below[0].baseline - row[0].baseline for row, below in pairwise(nearby) if len(below) > 1]
    return line.baseline - above.baseline < 0.95 * max(distances)


def _bands(blocks: list[list[Line]]) -> list[list[list[Line]]]:
    """Groups the blocks that stand side by side."""
    bands: list[list[list[Line]]] = []
    bottom = -math.inf
    for block in blocks:
        if block[0].baseline - 0.7 * block[0].size < bottom:
            bands[-1].append(block)
        else:
            bands.append([block])
        bottom = max(bottom, block[-1].baseline)
    return bands


def _paragraph(block: list[Line], right_edge: float, is_in_text_column: bool) -> Paragraph:
    reaches_edge = block[0].right > right_edge - 2 * block[0].size and count_words(block[0].text) > 1
    is_running_text = (is_in_text_column and reaches_edge) or is_prose(block)
    if is_running_text:
        right_edge = max(line.right for line in block)
    text = block[0].text
    for line, below in pairwise(block):
        if _is_wrapped(line, below, right_edge, is_running_text):
            text = joined(text, below.text)
        else:
            text += "\n" + below.text
    last = block[-1]
    is_full = last.right > right_edge - 6 * last.size
    fills_last_line = is_full and (is_running_text or last.width > _WIDE_LINE * last.size)
    return Paragraph(text, last.size, block[0].baseline, last.baseline, fills_last_line=fills_last_line)


def _is_wrapped(line: Line, below: Line, right_edge: float, is_running_text: bool) -> bool:
    is_full = _has_no_room(line, below, right_edge)
    if starts_item(below.text):
        return False
    if _is_hyphenated(line) and starts_in_lower_case(below.text):
        return True
    if ends_sentence(line.text):
        return is_full and is_running_text
    is_wide = line.width > _WIDE_LINE * line.size
    if starts_in_lower_case(below.text):
        is_long = line.width > 0.6 * (right_edge - line.left) or count_words(line.text) > 3
        return is_wide or (is_running_text and (is_full or is_long))
    return _is_hyphenated(line) or (is_full and (is_running_text or (is_wide and not starts_item(line.text))))


def _is_hyphenated(line: Line) -> bool:
    return line.text[-1] in "-‐\u00ad" and line.text[-2:-1].isalpha()


def _has_no_room(line: Line, below: Line, right_edge: float) -> bool:
    """Tells whether the first word of the line below would have passed the edge."""
    first_word = below.text.split(" ", 1)[0]
    # The word's width is a guess from its length, so it gets an em and a half of grace.
    return line.right + below.width * len(first_word) / len(below.text) + 1.5 * line.size > right_edge


def _table_row(band: list[list[Line]], right_edge: float) -> Paragraph:
    cells = sorted(band, key=lambda block: (block[0].left // block[0].size, block[0].baseline))
    texts = []
    for cell in cells:
        cell_right = max(line.right for line in cell)
        neighbours = [other[0].left for other in cells if other[0].left > cell_right]
        texts.append(_cell_text(cell, min(neighbours, default=right_edge)))
    separator = "\n\n" if any("\n" in text.replace("-\n", "") for text in texts) else "\t"
    text = "".join(text + (" " if text.endswith(":") else separator) for text in texts).rstrip()
    bottom = max(cell[-1].baseline for cell in cells)
    return Paragraph(text, cells[0][0].size, band[0][0].baseline, bottom, is_row=True)


def _cell_text(cell: list[Line], right_edge: float) -> str:
    text = cell[0].text
    for line, below in pairwise(cell):
        may_wrap = starts_in_lower_case(below.text) or _has_no_room(line, below, right_edge)
        if may_wrap and not starts_item(below.text):
            text = joined(text, below.text)
        else:
            text += "\n" + below.text
    return text
