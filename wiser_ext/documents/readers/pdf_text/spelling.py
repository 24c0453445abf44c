"""Mends the words that a file draws in parts: loose accents, spaced letters and signs without a name."""

import ctypes
import re
import unicodedata
from collections import Counter

import numpy as np
import pypdfium2.raw as pdfium

from wiser_ext.documents.readers.pdf_text.glyphs import Glyphs
from wiser_ext.documents.readers.symbol_fonts import UNKNOWN, as_drawn, symbol_font

_COMBINING_ACCENTS = dict(
    zip(
        "`´^ˆ~˜¯ˉ˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(f"[{re.escape(''.join(_COMBINING_ACCENTS))}]")
_SYMBOL_CODE = re.compile("[\uf020-\uf0ff]")
_NO_LETTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufdd0-\ufdef\ufffe\uffff]")
_GARBLED_SHARE = 0.1
_FOUR_GAPS_OR_MORE = re.compile(b"\x01{4,}")
_SPACED_SCRIPT = re.compile("[0-9A-Za-z\u00c0-\u052f.,:'’-]+")


def name_signs(glyphs: Glyphs) -> None:
    """Gives the signs of Symbol and Wingdings their characters, and marks all other unknown glyphs."""

    def sign_of(code: re.Match[str]) -> str:
        name = ctypes.create_string_buffer(128)
        font = pdfium.FPDFTextObj_GetFont(glyphs.text_object(code.start()))
        pdfium.FPDFFont_GetBaseFontName(font, name, len(name))
        # A name may be "ABCDEF+Wingdings2-Regular".
        family = re.sub(r"^[A-Z]{6}\+|[-,].*", "", name.value.decode("latin-1"))
        return as_drawn(code[0], symbol_font(re.sub(r" ?(\d)$", r" \1", family)), Counter())

    glyphs.text = _NO_LETTER.sub(UNKNOWN, _SYMBOL_CODE.sub(sign_of, glyphs.text))


def without_garbled_fonts(glyphs: Glyphs) -> Glyphs:
    """Drops the text of each font in which many codes are no letters. Its other letters are wrong."""
    if UNKNOWN not in glyphs.text:
        return glyphs
    _, first_glyphs, object_numbers = np.unique(glyphs.objects, return_index=True, return_inverse=True)
    handles = [pdfium.FPDFTextObj_GetFont(glyphs.text_object(glyph)) for glyph in first_glyphs]
    fonts = np.array([ctypes.cast(handle, ctypes.c_void_p).value or 0 for handle in handles])[object_numbers]
    is_unknown = np.array([character == UNKNOWN for character in glyphs.text])
    is_kept = np.ones(len(fonts), dtype=bool)
    for font in np.unique(fonts[is_unknown]):
        is_in_font = fonts == font
        if is_unknown[is_in_font].sum() > max(2, _GARBLED_SHARE * is_in_font.sum()):
            is_kept[is_in_font] = False
    return glyphs.only(is_kept)


def close_letter_spacing(glyphs: Glyphs) -> None:
    """Takes the spaces out of a word that is set with wide gaps, as in "I L S E"."""
    gaps = (glyphs.lefts[1:] - glyphs.rights[:-1]) / glyphs.sizes[1:]
    is_wide = (gaps > 0.08) & (gaps < 1.5) & (np.abs(np.diff(glyphs.baselines)) < 0.1)
    for run in _FOUR_GAPS_OR_MORE.finditer(is_wide.tobytes()):
        start, end = run.span()
        letters = glyphs.text[start : end + 1]
        if not _SPACED_SCRIPT.fullmatch(letters) or 2 * sum(map(str.isalpha, letters)) <= len(letters):
            continue
        spacing = np.median(gaps[start:end])
        if spacing < 0.45:
            inner = start + np.flatnonzero(gaps[start:end] < spacing + 0.12)
            glyphs.rights[start:end] += spacing * glyphs.sizes[start:end]
            glyphs.after_space[inner + 1] = False


def with_accents_joined(glyphs: Glyphs) -> Glyphs:
    """TeX and others draw an accent as a glyph of its own, over or under its letter."""
    accents = [match.start() for match in _ACCENT.finditer(glyphs.text)]
    if not accents:
        return glyphs
    characters = list(glyphs.text)
    is_kept = np.ones(len(characters), dtype=bool)
    is_letter = np.array([character.isalpha() for character in characters])
    is_letter[accents] = False
    for accent in accents:
        centre = (glyphs.lefts[accent] + glyphs.rights[accent]) / 2
        is_on_line = np.abs(glyphs.baselines - glyphs.baselines[accent]) < 0.5 * glyphs.sizes
        bases = np.flatnonzero(is_letter & is_on_line & (glyphs.lefts < centre) & (centre < glyphs.rights))
        if not len(bases):
            continue
        base = bases[0]
        letter = characters[base].replace("ı", "i").replace("ȷ", "j")
        accented = unicodedata.normalize("NFC", letter + _COMBINING_ACCENTS[characters[accent]])
        if len(accented) == 1:
            characters[base] = accented
            is_kept[accent] = False
    glyphs.text = "".join(characters)
    joined = glyphs.only(is_kept)
    # PDFium takes the step back from an accent for a space.
    joined.after_space[1:] &= np.abs(joined.lefts[1:] - joined.rights[:-1]) > 0.08 * joined.sizes[1:]
    return joined
