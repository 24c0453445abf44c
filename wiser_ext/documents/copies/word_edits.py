"""Carries edits from the text that the model read back to the runs of a Word file."""

import bisect
import re
from collections.abc import Iterator, Sequence

from wiser_ext.documents.copies.base import Edit
from wiser_ext.documents.readers.raised_text import END, LOWERED, RAISED
from wiser_ext.documents.readers.word import PARAGRAPH_BREAK, Shown
from wiser_ext.documents.readers.word_parts import Element
from wiser_ext.documents.readers.word_text import Paragraph

_MARK = re.compile(f"[{RAISED}{LOWERED}{END}]")
# The reader adds and strips spaces, and gives one sign for each other sign of a paragraph.
_SIGN = re.compile(rf"[^\s{RAISED}{LOWERED}{END}]")


class ShownTexts:
    """`read` has each element that the model has read, and `changed` the new text of those it hides in."""

    def __init__(self, shown: Shown, edits: Sequence[Edit]) -> None:
        self.read: dict[Element, str] = {}
        self.changed: dict[Element, str] = {}
        edits_by_text: dict[str, list[Edit]] = {}
        for paragraph, own_edits in _with_their_edits(shown.paragraphs, edits):
            self._add(paragraph, own_edits)
            edits_by_text[paragraph.text] = own_edits or edits_by_text.get(paragraph.text, [])
        for paragraph in shown.repeated:
            self._add(paragraph, edits_by_text[paragraph.text])

    def _add(self, paragraph: Paragraph, edits: Sequence[Edit]) -> None:
        pieces = [(element, _MARK.sub("", text)) for element, text in paragraph.pieces]
        self.read.update(pieces)
        if not edits:
            return
        joined = "".join(text for _, text in pieces)
        signs_read = [sign.start() for sign in _SIGN.finditer(paragraph.text)]
        signs_stored = [sign.start() for sign in _SIGN.finditer(joined)]
        if len(signs_read) != len(signs_stored):
            raise ValueError("a paragraph's text does not match its runs")
        label_length = sum(len(text) for element, text in pieces if element is None)
        characters = list(joined)
        for edit in edits:
            hidden = signs_stored[
                bisect.bisect_left(signs_read, edit.start) : bisect.bisect_left(signs_read, edit.end)
            ]
            if hidden and hidden[-1] >= label_length:
                start = max(hidden[0], label_length)
                characters[start : hidden[-1] + 1] = [edit.new_text] + [""] * (hidden[-1] - start)
        start = 0
        for element, text in pieces:
            if (new_text := "".join(characters[start : start + len(text)])) != text:
                self.changed[element] = new_text
            start += len(text)


def _with_their_edits(
    paragraphs: Sequence[Paragraph], edits: Sequence[Edit]
) -> Iterator[tuple[Paragraph, list[Edit]]]:
    """Yields each paragraph with the edits that touch it, counted from its own start."""
    starts = [edit.start for edit in edits]
    ends = [edit.end for edit in edits]
    start = 0
    for paragraph in paragraphs:
        end = start + len(paragraph.text)
        touching = edits[bisect.bisect_right(ends, start) : bisect.bisect_left(starts, end)]
        yield paragraph, [edit._replace(start=edit.start - start, end=edit.end - start) for edit in touching]
        start = end + len(PARAGRAPH_BREAK)
