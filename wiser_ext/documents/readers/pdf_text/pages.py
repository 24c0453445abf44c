"""Reads each page of a PDF file, and tells what could not be read."""

import unicodedata
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

import pypdfium2
import pypdfium2.raw as pdfium

from wiser_ext.documents.readers.pdf_text.breaks import PageText, join_columns
from wiser_ext.documents.readers.pdf_text.columns import regions_of
from wiser_ext.documents.readers.pdf_text.fields import Annotations
from wiser_ext.documents.readers.pdf_text.glyphs import read_glyphs, upright
from wiser_ext.documents.readers.pdf_text.lines import lines_of
from wiser_ext.documents.readers.pdf_text.paragraphs import Paragraph, paragraphs_of
from wiser_ext.documents.readers.pdf_text.pieces import Piece, pieces_of
from wiser_ext.documents.readers.pdf_text.prose import count_words, ends_sentence
from wiser_ext.documents.readers.pdf_text.spelling import (
    close_letter_spacing,
    name_signs,
    with_accents_joined,
    without_garbled_fonts,
)
from wiser_ext.documents.readers.pdf_text.visibility import Picture, pictures_of, seen_glyphs
from wiser_ext.documents.readers.symbol_fonts import UNKNOWN

# These are shares of the page's area. A logo is less than a small picture.
_SMALL_PICTURE = 0.08
_LARGE_PICTURE = 0.3
_WHOLE_PAGE = 0.8

_STAMP_MARGIN = 0.08  # Of the page's height.
_MOST_WORDS_IN_STAMP = 6
_MOST_WORDS_BESIDE_SCAN = 40


@dataclass
class Page:
    content: PageText
    is_scan: bool = False  # It shows something, but has no text beyond a stamp.
    is_mostly_picture: bool = False
    has_unknown_glyphs: bool = False  # A font does not say which letters its glyphs are.
    has_comments: bool = False
    is_damaged: bool = False


def read_page(pdf: pypdfium2.PdfDocument, index: int) -> Page:
    try:
        with closing(pdf[index]) as page:
            annotations = Annotations(page)
            if not annotations.need_flattening:
                return _read(page, annotations)
            pdfium.FPDFPage_Flatten(page.raw, pdfium.FLAT_NORMALDISPLAY)
        # Flattening shows only in a page that is loaded anew.
        with closing(pdf[index]) as page:
            return _read(page, annotations)
    except pypdfium2.PdfiumError:
        return Page(PageText(), is_damaged=True)


def _read(page: pypdfium2.PdfPage, annotations: Annotations) -> Page:
    pictures = pictures_of(page)
    with closing(page.get_textpage()) as text_page:
        glyphs = with_accents_joined(seen_glyphs(page, read_glyphs(text_page), pictures))
    name_signs(glyphs)
    close_letter_spacing(glyphs)
    has_unknown_glyphs = UNKNOWN in glyphs.text
    content = _laid_out(pieces_of(without_garbled_fonts(glyphs)) + annotations.pieces, page)
    result = Page(content, has_unknown_glyphs=has_unknown_glyphs, has_comments=annotations.comments > 0)
    if not content.paragraphs:
        result.is_scan = not has_unknown_glyphs and pdfium.FPDFPage_CountObjects(page.raw) > 0
    elif pictures and not glyphs.is_unpainted.any() and not annotations.pieces:
        share = _pictured_share(page, pictures)
        body = _text_beside_stamps(content, is_one_picture=share > _WHOLE_PAGE)
        result.is_scan = (share > _LARGE_PICTURE and _is_stamp(body)) or (share > _SMALL_PICTURE and not body)
        has_little_text = count_words(body) <= _MOST_WORDS_BESIDE_SCAN
        result.is_mostly_picture = share > _LARGE_PICTURE and has_little_text and not result.is_scan
    return result


def _text_beside_stamps(content: PageText, is_one_picture: bool) -> str:
    """Leaves out the margins, where a fax machine or an archive adds its line to a scan."""
    return "\n".join(
        paragraph.text
        for paragraph in content.paragraphs
        if not content.is_in_margin(paragraph, _STAMP_MARGIN)
        or (ends_sentence(paragraph.text) and not is_one_picture)
    )


def _is_stamp(text: str) -> bool:
    """Tells a stamp, such as "RECEIVED 12 May", from the title of a slide or a certificate."""
    words = text.split()
    if not words:
        return True
    is_short = len(words) <= _MOST_WORDS_IN_STAMP and not ends_sentence(text)
    return is_short and any((word.isupper() and len(word) > 2) or word[-1].isdigit() for word in words)


def _pictured_share(page: pypdfium2.PdfPage, pictures: list[Picture]) -> float:
    area = sum((right - left) * (top - bottom) for _, (left, bottom, right, top) in pictures)
    return area / max(page.get_width() * page.get_height(), 1)


def _laid_out(pieces: list[Piece], page: pypdfium2.PdfPage) -> PageText:
    by_angle = defaultdict(list)
    for piece in pieces:
        by_angle[piece.angle].append(piece)
    if not by_angle:
        return PageText()
    main, *others = sorted(by_angle.values(), key=lambda group: -sum(len(piece.text) for piece in group))
    left, bottom, right, top = page.get_bbox()
    depths = [upright(x, y, main[0].angle)[1] for x in (left, right) for y in (bottom, top)]
    sideways = [paragraph for group in others for paragraph in _paragraphs(group)]
    return PageText(_paragraphs(main), min(depths), max(depths), sideways)


def _paragraphs(pieces: list[Piece]) -> list[Paragraph]:
    paragraphs = join_columns([paragraphs_of(rows) for rows in regions_of(lines_of(pieces))])
    for paragraph in paragraphs:
        if not paragraph.text.isascii():
            # PDFium gives a character beyond the first 65,536 in two halves.
            whole = paragraph.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            paragraph.text = unicodedata.normalize("NFC", whole)
    return paragraphs
