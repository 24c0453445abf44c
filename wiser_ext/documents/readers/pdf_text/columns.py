"""Cuts a page into regions that are read one after the other. A table stays in one region."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

import numpy as np

from wiser_ext.documents.readers.pdf_text.lines import Line, rows_of
from wiser_ext.documents.readers.pdf_text.prose import is_prose

Rows = list[list[Line]]

# These are in ems, from one baseline to the next.
_BREAK_ACROSS_COLUMNS = 4
_BREAK_BESIDE_HEAD = 2.1

_NARROWEST_GUTTER = 0.4  # In ems.
_NARROWEST_LIST = 12  # In ems, for columns that hold no sentences, as in an index.
_TALLEST_CELL = 8  # In lines.
_TALLEST_TITLE = 6  # In lines.
_MOST_GUTTERS_TRIED = 30


def regions_of(lines: list[Line]) -> Iterator[Rows]:
    waiting = [lines]
    while waiting:
        if rows := rows_of(waiting.pop()):
            if parts := _cut_at_gutter(rows):
                waiting += reversed(parts)
            else:
                yield rows


def _cut_at_gutter(rows: Rows) -> list[list[Line]] | None:
    """Returns the lines above, left of, right of and below the longest gutter between two columns."""
    for start, end, edge in _gutters(rows)[:_MOST_GUTTERS_TRIED]:
        start, end = _without_heads(rows, start, end, edge)
        left = [[line for line in row if line.left < edge] for row in rows[start:end]]
        right = [[line for line in row if line.left >= edge] for row in rows[start:end]]
        if _are_columns([row for row in left if row], [row for row in right if row]):
            return [_lines_in(part) for part in (rows[:start], left, right, rows[end:])]
    return None


def _lines_in(rows: Rows) -> list[Line]:
    return [line for row in rows for line in row]


def _gutters(rows: Rows) -> list[tuple[int, int, float]]:
    """Finds each blank strip with text on both sides, as its range of rows and its right edge."""
    lines = _lines_in(rows)
    lefts = np.array([line.left for line in lines])
    rights = np.array([line.right for line in lines])
    size = sorted(line.size for line in lines)[len(lines) // 2]
    row_starts = np.cumsum([0, *map(len, rows[:-1])])
    is_after_break = np.diff([row[0].baseline for row in rows]) > _BREAK_ACROSS_COLUMNS * size
    edges = np.unique(np.floor(lefts[lefts > rights.min()] - 0.1))[:, None]
    # (edges, rows)
    is_crossed = np.logical_or.reduceat(
        (lefts < edges) & (rights > edges - _NARROWEST_GUTTER * size + 1), row_starts, 1
    )
    has_left = np.logical_or.reduceat(lefts < edges, row_starts, 1)
    has_right = np.logical_or.reduceat(lefts >= edges, row_starts, 1)
    gutters: dict[tuple[int, int, int], float] = {}
    for index in np.flatnonzero((has_right & ~is_crossed).any(axis=1)).tolist():
        edge = float(edges[index, 0])
        is_clear = ~is_crossed[index]
        goes_on = is_clear[1:] & is_clear[:-1] & ~is_after_break
        for start, end in pairwise([0, *(np.flatnonzero(~goes_on) + 1).tolist(), len(rows)]):
            if end - start > 1 and has_left[index, start:end].any() and has_right[index, start:end].any():
                lines_at_left = sum(line.left < edge for row in rows[start:end] for line in row)
                gutters.setdefault((start, end, lines_at_left), edge)
    strips = [(start, end, edge) for (start, end, _), edge in gutters.items()]
    return sorted(strips, key=lambda strip: (strip[0] - strip[1], strip[2]))


def _without_heads(rows: Rows, start: int, end: int, edge: float) -> tuple[int, int]:
    """Leaves out a title, a running head or a page number, which a gutter may pass by chance."""

    def is_apart(upper: int) -> bool:
        size = min(rows[upper][0].size, rows[upper + 1][0].size)
        pitch = min(below[0].baseline - row[0].baseline for row, below in pairwise(rows[start:end]))
        distance = rows[upper + 1][0].baseline - rows[upper][0].baseline
        return distance > max(_BREAK_BESIDE_HEAD * size, 1.5 * pitch)

    if end - start > 2 and is_apart(start) and rows[start][-1].left >= edge:
        start += 1
    first_at_left = next((index for index in range(start, end) if rows[index][0].left < edge), start)
    if start < first_at_left < min(start + _TALLEST_TITLE, end - 1) and is_apart(first_at_left - 1):
        start = first_at_left
    if end - start > 2 and is_apart(end - 2):
        end -= 1
    return start, end


def _are_columns(left: Rows, right: Rows) -> bool:
    """Tells columns of text from a table, and from labels beside their values."""
    if not left or not right:
        return False
    left_lines = [row[-1] for row in left]
    right_lines = [row[0] for row in right]
    crossings = _crossings(left, right)
    is_stored_by_column = len(crossings) <= 2
    is_right_prose = is_prose(right_lines)
    if is_right_prose and _are_line_numbers(left_lines):
        return True
    if not is_right_prose and not is_stored_by_column:
        return False
    is_left_prose = is_prose(left_lines)
    if is_left_prose and is_right_prose:
        return not _is_stored_by_cell(crossings, min(len(left), len(right)))
    are_labels = 2 * sum(line.text.endswith(":") for line in left_lines) >= len(left_lines)
    has_fields = any(piece.is_field for line in _lines_in(right) for piece in line.pieces)
    if are_labels or has_fields or not is_stored_by_column:
        return False
    return is_left_prose or is_right_prose or _are_separate_lists(left_lines, right_lines)


def _crossings(left: Rows, right: Rows) -> list[tuple[Line, Line]]:
    """Returns the pairs of lines between which the file's order crosses the gutter."""
    edge = min(row[0].left for row in right)
    lines = sorted(_lines_in(left + right), key=attrgetter("first_order"))
    return [(line, after) for line, after in pairwise(lines) if (line.left < edge) != (after.left < edge)]


def _is_stored_by_cell(crossings: list[tuple[Line, Line]], height: int) -> bool:
    """The file crosses between columns once, or in every line. In a table it does so at each cell."""
    returns_lower = all(after.baseline > line.baseline for line, after in crossings if after.left < line.left)
    return returns_lower and max(2, height / _TALLEST_CELL) < len(crossings) < 1.4 * height


def _are_separate_lists(left: list[Line], right: list[Line]) -> bool:
    """A table's cells are level with each other, and seldom fill two wide columns alike."""
    fewer, more = sorted([left, right], key=len)
    baselines = np.array([line.baseline for line in more])
    level = sum(np.abs(baselines - line.baseline).min() < 0.2 * line.size for line in fewer)
    if level < 0.7 * len(fewer):
        return len(fewer) > 2
    narrower, wider = sorted(max(line.width for line in side) for side in (left, right))
    return len(fewer) > _TALLEST_CELL and narrower > max(_NARROWEST_LIST * left[0].size, 0.8 * wider)


def _are_line_numbers(lines: list[Line]) -> bool:
    numbers = [int(line.text) for line in lines if line.text.isdecimal() and len(line.text) < 6]
    return (
        len(numbers) == len(lines) > 2 and len({after - before for before, after in pairwise(numbers)}) == 1
    )
