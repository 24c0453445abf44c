"""Puts Arabic and Hebrew in reading order. A file stores them in any order, so only the places count."""

import re
import unicodedata

import numpy as np

from wiser_ext.documents.readers.pdf_text.glyphs import Glyphs

LETTER = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc]")
_VOWEL_MARK = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]")
_JOINED_SHAPES = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
_OTHER_LETTER = rf"(?:(?!{LETTER.pattern})[^\W\d_])"
_NUMBER = r"\d+(?:[.,:/\u066b\u066c-]\d+)*%?"
_LEFT_TO_RIGHT_RUN = re.compile(
    rf"(?:{_NUMBER})?{_OTHER_LETTER}(?:(?:(?!{LETTER.pattern}).)*(?:{_OTHER_LETTER}|\d))?|{_NUMBER}"
)
_RIGHT_TO_LEFT_RUN = re.compile(rf"{LETTER.pattern}(?:(?:(?!{_OTHER_LETTER}).)*{LETTER.pattern})?")
_BACKWARD_BRACKET = re.compile(r"(?<!\S)[)\]](?=\w)|(?<=\w)[(\[](?!\w)")
# PDFium may turn a ligature's letters around. None starts with an alef, or another letter that ends a stroke.
_BACKWARD_LIGATURE = re.compile("[\u0622\u0623\u0625\u0627\u062f-\u0632\u0648-\u064a][\u0628-\u0647]|هللا")
_MIRRORED = str.maketrans("()[]", ")(][")


def reads_from_right(text: str) -> bool:
    count = 0 if text.isascii() else len(LETTER.findall(text))
    return count > 0 and 2 * count > sum(map(str.isalpha, text))


def shares_line_with_letter(glyphs: Glyphs) -> np.ndarray:
    """Tells of each glyph whether its line holds Arabic or Hebrew."""
    positions = [match.start() for match in LETTER.finditer(glyphs.text)]
    baselines = np.round(glyphs.baselines)
    return np.isin(baselines, baselines[positions])


def place_vowel_marks(glyphs: Glyphs) -> None:
    """Moves each mark just past its letter, and closes the gaps that such letters' narrow boxes leave."""
    marks = [match.start() for match in _VOWEL_MARK.finditer(glyphs.text)]
    is_letter = np.ones(len(glyphs.text), dtype=bool)
    is_letter[marks] = False
    words = np.cumsum(glyphs.after_space)
    for mark in marks:
        centre = (glyphs.lefts[mark] + glyphs.rights[mark]) / 2
        is_on_line = np.abs(glyphs.baselines - glyphs.baselines[mark]) < 0.7 * glyphs.sizes
        bases = np.flatnonzero(is_letter & is_on_line & (glyphs.lefts <= centre) & (centre < glyphs.rights))
        if len(bases):
            glyphs.lefts[mark] = glyphs.rights[mark] = glyphs.lefts[bases[0]] - 0.01
            glyphs.baselines[mark] = glyphs.baselines[bases[0]]
    for word in np.unique(words[marks]):
        members = np.flatnonzero(words == word)
        members = members[np.argsort(glyphs.lefts[members])]
        gaps = glyphs.lefts[members[1:]] - glyphs.rights[members[:-1]]
        glyphs.rights[members[:-1]] += np.where(gaps < glyphs.sizes[members[1:]], gaps, 0)


def in_reading_order(parts: list[str], page_reads_from_right: bool) -> str:
    """Turns a line's Arabic and Hebrew around, but not the numbers and the Latin words among them.

    Args:
        parts: The line's glyphs, spaces and form values, from left to right.
        page_reads_from_right: It decides for a line that has both scripts at its ends.
    """
    shown = "".join(map(_from_left, parts))
    letters = [character for character in shown if character.isalpha()]
    has_letter_at_end = bool(LETTER.search("".join(letters[:1] + letters[-1:])))
    if reads_from_right(shown) or (page_reads_from_right and has_letter_at_end):
        text = _turned(shown)
    else:
        text = _RIGHT_TO_LEFT_RUN.sub(lambda run: _turned(run[0]), shown)
    # Files differ in whether they store a bracket's shape or its meaning.
    text = _BACKWARD_BRACKET.sub(lambda bracket: bracket[0].translate(_MIRRORED), text)
    return _JOINED_SHAPES.sub(lambda shapes: unicodedata.normalize("NFKC", shapes[0]), text)


def _from_left(part: str) -> str:
    """Returns the characters of a ligature or a form's value in the order of their places."""
    if not LETTER.search(part) or _BACKWARD_LIGATURE.fullmatch(part):
        return part
    return _turned(part)


def _turned(shown: str) -> str:
    return _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], shown)[::-1]
