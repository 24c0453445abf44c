"""Short stretches of text in one size and on one baseline."""

from dataclasses import dataclass

import numpy as np

from wiser_ext.documents.readers.pdf_text import right_to_left
from wiser_ext.documents.readers.pdf_text.glyphs import Glyphs

GUTTER = 0.8  # In ems. A narrower gap never parts two columns or cells.


@dataclass(slots=True)
class Piece:
    """Its place is given as if it stood upright, and `baseline` grows downwards."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    angle: float
    order: int  # Its place in the file.
    after_space: bool = False
    is_field: bool = False  # A form's value, whose text is in reading order already.


def pieces_of(glyphs: Glyphs) -> list[Piece]:
    if not glyphs.text:
        return []
    is_start = ~glyphs.continues_line(GUTTER)
    after_space = glyphs.after_space
    if right_to_left.LETTER.search(glyphs.text):
        # PDFium's order and spaces are wrong for much of Arabic and Hebrew, so only the places are trusted.
        right_to_left.place_vowel_marks(glyphs)
        is_unordered = right_to_left.shares_line_with_letter(glyphs)
        is_start |= is_unordered & (np.diff(glyphs.lefts, prepend=np.inf) != 0)
        after_space = after_space & ~is_unordered
    starts = np.flatnonzero(is_start)
    has_space = after_space & ~is_start
    codes = np.frombuffer(glyphs.text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
    text = (
        np.insert(codes, np.flatnonzero(has_space), ord(" ")).tobytes().decode("utf-32-le", "surrogatepass")
    )
    offsets = (starts + np.cumsum(has_space)[starts]).tolist()
    return list(
        map(
            Piece,
            [text[start:end] for start, end in zip(offsets, [*offsets[1:], len(text)], strict=True)],
            np.minimum.reduceat(glyphs.lefts, starts).tolist(),
            np.maximum.reduceat(glyphs.rights, starts).tolist(),
            glyphs.baselines[starts].tolist(),
            glyphs.sizes[starts].tolist(),
            glyphs.angles[starts].tolist(),
            range(len(starts)),
            after_space[starts].tolist(),
        )
    )
