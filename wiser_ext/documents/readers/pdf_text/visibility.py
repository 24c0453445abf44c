"""Which glyphs a person sees.

A file can hide text in many ways: in white, under a box, outside a clip or in a layer that is off. So the
page is drawn, and a word counts as seen if it leaves a mark.
"""

import ctypes
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from wiser_ext.documents.readers.pdf_text.glyphs import Glyphs
from wiser_ext.documents.readers.pdf_text.pieces import GUTTER

_SMALLEST_SIZE = 1.5  # In points.
_FAINTEST_MARK = 6  # In shades of grey, of 255.
_BLEED = 2  # In points.
_LONGEST_SIDE = 2000  # In pixels. A smaller page is drawn at a pixel for each point.
_MOST_OVERLAPS = 100  # For each, a small part of the page is drawn four times.
_LETTER = re.compile(r"[^\W_]")
_WITHOUT_EDGE_PUNCTUATION = re.compile(r"[^\W_](?:.*[^\W_])?")


class Picture(NamedTuple):
    image_object: Any
    box: tuple[float, float, float, float]  # Left, bottom, right and top on the page.


def pictures_of(page: pypdfium2.PdfPage) -> list[Picture]:
    count = pdfium.FPDFPage_CountObjects(page.raw)
    objects = (pdfium.FPDFPage_GetObject(page.raw, index) for index in range(count))
    return list(_pictures_among(objects, pypdfium2.PdfMatrix()))


def _pictures_among(objects: Iterator[Any], to_page: pypdfium2.PdfMatrix) -> Iterator[Picture]:
    for page_object in objects:
        kind = pdfium.FPDFPageObj_GetType(page_object)
        if kind not in (pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM):
            continue
        stored_matrix = pdfium.FS_MATRIX()
        pdfium.FPDFPageObj_GetMatrix(page_object, stored_matrix)
        matrix = pypdfium2.PdfMatrix.from_raw(stored_matrix).multiply(to_page)
        if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            yield Picture(page_object, matrix.on_rect(0, 0, 1, 1))
        else:
            count = pdfium.FPDFFormObj_CountObjects(page_object)
            parts = (pdfium.FPDFFormObj_GetObject(page_object, index) for index in range(count))
            yield from _pictures_among(parts, matrix)


def seen_glyphs(page: pypdfium2.PdfPage, glyphs: Glyphs, pictures: list[Picture]) -> Glyphs:
    """Keeps the glyphs that show on the page, and those that an OCR program has laid over a picture."""
    glyphs = glyphs.only(_lies_in(glyphs.boxes, page.get_bbox()) & (glyphs.sizes >= _SMALLEST_SIZE))
    is_on_picture = np.zeros(len(glyphs.text), dtype=bool)
    for picture in pictures:
        is_on_this = _lies_in(glyphs.boxes, picture.box)
        is_on_picture |= is_on_this
        # Pictures are slow to draw, and matter only where they may hide text.
        if glyphs.is_unpainted[is_on_this].all():
            pdfium.FPDFPageObj_SetIsActive(picture.image_object, False)
    is_recognised = is_on_picture & glyphs.is_unpainted
    if is_recognised.all():
        return glyphs
    drawing = _Drawing(page)
    words = np.cumsum(glyphs.after_space | ~glyphs.continues_line(widest_gap=0.15)) - 1
    is_blank = _blank_words(drawing, glyphs, words, is_recognised)[words]
    is_overwritten = np.isin(words, words[_overwritten(drawing, glyphs)])
    _close_holes(glyphs, is_blank & ~np.isin(glyphs.objects, glyphs.objects[is_overwritten]))
    return glyphs.only(~is_blank & ~is_overwritten)


def _close_holes(glyphs: Glyphs, is_hidden: np.ndarray) -> None:
    """Stretches the glyph before a hidden word over it, or the hole would look like a gap between cells."""
    last_seen = None
    for glyph in np.flatnonzero(is_hidden[1:]).tolist():
        if not is_hidden[glyph]:
            last_seen = glyph
        gap = (glyphs.lefts[glyph + 1] - glyphs.rights[glyph]) / glyphs.sizes[glyph]
        if abs(gap) > GUTTER:
            last_seen = None
        if last_seen is not None:
            glyphs.rights[last_seen] = glyphs.rights[glyph + 1]


def _lies_in(boxes: np.ndarray, area: Any) -> np.ndarray:
    left, bottom, right, top = area
    x = (boxes[:, 0] + boxes[:, 2]) / 2
    y = (boxes[:, 1] + boxes[:, 3]) / 2
    return (left <= x) & (x <= right) & (bottom <= y) & (y <= top)


class _Drawing:
    """The page in shades of grey, without the turn that a viewer gives it."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._page = page
        left, bottom, right, top = page.get_bbox()
        sides = np.maximum([right - left, top - bottom], 1)
        self._size = np.ceil(sides * min(1, _LONGEST_SIDE / sides.max())).astype(int)
        # These three repeat their x and y, for both corners of a box.
        self._origin = np.array([left, top, left, top])
        self._scale = np.tile(self._size / sides * [1, -1], 2)
        self._last_pixel = np.tile(self._size - 1, 2)
        self.pixels = self._draw(0, 0, *self._size.tolist())

    def _draw(self, left: int, top: int, width: int, height: int) -> np.ndarray:
        pixels = np.full((height, width), 255, dtype=np.uint8)
        bitmap = pdfium.FPDFBitmap_CreateEx(width, height, pdfium.FPDFBitmap_Gray, pixels.ctypes.data, width)
        turns = -pdfium.FPDFPage_GetRotation(self._page.raw) % 4
        place = (-left, -top, *self._size.tolist())
        pdfium.FPDF_RenderPageBitmap(bitmap, self._page.raw, *place, turns, pdfium.FPDF_ANNOT)
        pdfium.FPDFBitmap_Destroy(bitmap)
        return pixels

    def in_pixels(self, boxes: np.ndarray) -> np.ndarray:
        """Returns the left, top, right and bottom pixel of each box."""
        corners = (boxes[..., [0, 3, 2, 1]] - self._origin) * self._scale
        return corners.clip(0, self._last_pixel).astype(int)

    def is_blank(self, box: np.ndarray) -> bool:
        left, top, right, bottom = self.in_pixels(box)
        return bool(np.ptp(self.pixels[top : bottom + 1, left : right + 1]) < _FAINTEST_MARK)

    def shows(self, text_object: Any, box: np.ndarray) -> bool:
        """Tells whether this part of the page would look different without the object."""
        left, top, right, bottom = self.in_pixels(box).tolist()
        area = (left, top, right - left + 1, bottom - top + 1)
        with_object = self._draw(*area)
        pdfium.FPDFPageObj_SetIsActive(text_object, False)
        darkening = self._draw(*area).astype(int) - with_object
        pdfium.FPDFPageObj_SetIsActive(text_object, True)
        # White text on black text shows as scratches, but nobody can read it.
        is_on_dark = np.median(with_object) < 200
        return bool((np.abs(darkening) if is_on_dark else darkening).max() >= _FAINTEST_MARK)


def _hulls(boxes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Returns the box around each run of boxes."""
    return np.hstack([np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)])


def _blank_words(drawing: _Drawing, glyphs: Glyphs, words: np.ndarray, is_exempt: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.diff(words, prepend=-1))
    ends = np.append(starts[1:], len(words))
    # Nearly every word shows a mark among a few pixels in its middle, which are read for all at once.
    left, top, right, bottom = drawing.in_pixels(_hulls(glyphs.boxes, starts)).T
    columns = (left[:, None] + 0.5 + (right - left)[:, None] * np.linspace(0.25, 0.65, 6)).astype(int)
    rows = (top[:, None] + 0.5 + (bottom - top)[:, None] * np.linspace(0.45, 0.7, 3)).astype(int)
    samples = drawing.pixels[rows[:, :, None], columns[:, None, :]].reshape(len(starts), -1)
    is_blank = (np.ptp(samples, axis=1) < _FAINTEST_MARK) & ~is_exempt[starts]
    for word in np.flatnonzero(is_blank).tolist():
        start = starts[word]
        end = ends[word]
        is_blank[word] = drawing.is_blank(_core(glyphs, start, end)) and not _lacks_font(glyphs, start, end)
    return is_blank


def _core(glyphs: Glyphs, start: int, end: int) -> np.ndarray:
    """Returns the inner part of a word, since a box that hides it may end close to its letters."""
    letters = _WITHOUT_EDGE_PUNCTUATION.search(glyphs.text, start, end)
    boxes = glyphs.boxes[slice(*letters.span()) if letters else slice(start, end)]
    hull = np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
    if not letters:
        return hull + np.array([-0.5, -0.5, 0.5, 0.5])
    if len(boxes) == 1 and not letters[0].isascii():
        return hull
    along = max(0.2 * glyphs.sizes[start], _BLEED) if len(boxes) > 1 else -0.5
    across = 0.3 * glyphs.sizes[start]
    inset = np.array([across, along] if glyphs.angles[start] % 180 == 90 else [along, across])
    inset = np.minimum(inset, (hull[2:] - hull[:2]) / 3)
    return hull + np.concatenate([inset, -inset])


def _lacks_font(glyphs: Glyphs, start: int, end: int) -> bool:
    """Tells whether a word may be blank only because neither the file nor this computer has its font."""
    text_object = glyphs.text_object(start)
    font = pdfium.FPDFTextObj_GetFont(text_object)
    # PDFium brings fonts for Latin letters with it.
    if glyphs.is_unpainted[start] or max(glyphs.text[start:end]) < "\u0250":
        return False
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    pdfium.FPDFPageObj_GetFillColor(text_object, red, green, blue, alpha)
    is_inked = alpha.value > 0 and min(red.value, green.value, blue.value) < 255 - _FAINTEST_MARK
    return is_inked and not pdfium.FPDFFont_GetIsEmbedded(font)


def _overwritten(drawing: _Drawing, glyphs: Glyphs) -> np.ndarray:
    """Finds hidden glyphs in the place of others, as where a name was painted over and typed anew."""
    starts = np.flatnonzero(~glyphs.continues_line(widest_gap=1))
    has_letter = np.array([_LETTER.match(glyphs.text, start) is not None for start in starts.tolist()])
    is_compared = (has_letter | (np.diff(starts, append=len(glyphs.text)) > 2)) & (
        glyphs.angles[starts] % 90 == 0
    )
    boxes = _hulls(glyphs.boxes, starts)[is_compared]
    starts = starts[is_compared]
    is_hidden = np.zeros(len(glyphs.text), dtype=bool)
    for first, second in _overlapping(boxes, 0.7 * glyphs.sizes[starts])[:_MOST_OVERLAPS]:
        pair = boxes[[first, second]]
        shared = np.concatenate([pair[:, :2].max(axis=0), pair[:, 2:].min(axis=0)])
        # A glyph bleeds into the next pixel, past the edge of a box that covers it.
        inner = shared + np.minimum(_BLEED, (shared[2] - shared[0]) / 4) * np.array([1, 1, -1, -1])
        first_shows = drawing.shows(glyphs.text_object(starts[first]), inner)
        if first_shows != drawing.shows(glyphs.text_object(starts[second]), inner):
            hidden_object = glyphs.objects[starts[second if first_shows else first]]
            is_hidden |= (glyphs.objects == hidden_object) & _lies_in(glyphs.boxes, shared)
    return is_hidden


def _overlapping(boxes: np.ndarray, least_overlaps: np.ndarray) -> list[tuple[int, int]]:
    """Returns the pairs of boxes that overlap by so much in both directions."""
    pairs = []
    by_bottom = np.argsort(boxes[:, 1])
    # In this order a box meets only the next few, so the search ends when no pair is level any more.
    for distance in range(1, len(boxes)):
        lower = by_bottom[:-distance]
        upper = by_bottom[distance:]
        is_level = boxes[lower, 3] - boxes[upper, 1] > least_overlaps[lower]
        if not is_level.any():
            break
        widths = np.minimum(boxes[lower, 2], boxes[upper, 2]) - np.maximum(boxes[lower, 0], boxes[upper, 0])
        narrower = np.minimum(boxes[lower, 2] - boxes[lower, 0], boxes[upper, 2] - boxes[upper, 0])
        overlaps = is_level & (widths > np.minimum(least_overlaps[lower], 0.7 * narrower))
        pairs += list(zip(lower[overlaps].tolist(), upper[overlaps].tolist(), strict=True))
    return pairs
