"""Reads each page of a PDF file, and tells what could not be read."""

import re
import unicodedata
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

import pypdfium2
import pypdfium2.raw as pdfium

from wiser_ext.documents.readers.pdf_text.breaks import PageText, join_columns
from wiser_ext.documents.readers.pdf_text.columns import regions_of
from wiser_ext.documents.readers.pdf_text.fields import Annotations
from wiser_ext.documents.readers.pdf_text.glyphs import read_glyphs, upright, with_accents_joined
from wiser_ext.documents.readers.pdf_text.lines import lines_of
from wiser_ext.documents.readers.pdf_text.paragraphs import Paragraph, paragraphs_of
from wiser_ext.documents.readers.pdf_text.pieces import Piece, pieces_of
from wiser_ext.documents.readers.pdf_text.prose import count_words, ends_sentence
from wiser_ext.documents.readers.pdf_text.visibility import Picture, pictures_of, seen_glyphs

_SCANNED_SHARE = 0.3  # Of the page's area.
_STAMP_MARGIN = 0.08  # Of the page's height.
_MOST_WORDS_IN_STAMP = 6
_MOST_WORDS_BESIDE_SCAN = 40
_NO_LETTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
# Word's bullets and boxes come from the fonts Symbol and Wingdings, under codes for private use.
_PRIVATE_SIGNS = str.maketrans("\uf0b7\uf0a7\uf0d8\uf0fc\uf0a8\uf06f\uf0fe\uf0fd", "•▪➢✓☐☐☑☒")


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
    glyphs.text, unknown_glyphs = _NO_LETTER.subn("\ufffd", glyphs.text.translate(_PRIVATE_SIGNS))
    # Where many codes are no letters, the rest are the wrong letters.
    is_garbled = unknown_glyphs > max(2, 0.1 * len(glyphs.text))
    pieces = [] if is_garbled else pieces_of(glyphs)
    content = _laid_out(pieces + annotations.pieces, page)
    result = Page(content, has_unknown_glyphs=unknown_glyphs > 0, has_comments=annotations.comments > 0)
    if not content.paragraphs:
        result.is_scan = not is_garbled and pdfium.FPDFPage_CountObjects(page.raw) > 0
    elif _pictured_share(page, pictures) > _SCANNED_SHARE and not glyphs.is_unpainted.any():
        inner = [part.text for part in content.paragraphs if not content.is_in_margin(part, _STAMP_MARGIN)]
        words = sum(map(count_words, inner))
        has_sentence = any(map(ends_sentence, inner)) or bool(annotations.pieces)
        result.is_scan = words <= _MOST_WORDS_IN_STAMP and not has_sentence
        result.is_mostly_picture = words <= _MOST_WORDS_BESIDE_SCAN and not result.is_scan
    return result


def _pictured_share(page: pypdfium2.PdfPage, pictures: list[Picture]) -> float:
    area = sum((right - left) * (top - bottom) for _, (left, bottom, right, top) in pictures)
    return area / (page.get_width() * page.get_height())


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
