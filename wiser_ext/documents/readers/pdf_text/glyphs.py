"""A page's characters and their places, as arrays."""

import ctypes
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

_LINE_END_HYPHEN = 2  # PDFium gives this code to a hyphen that ends a line.
_SPACES = np.array([9, 10, 13, 32, 0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000])
_NUMBER = re.compile(r"[0-9]+(?:[,–-][0-9]+)*")
_BLANK_TO_FILL_IN = re.compile("_{3,}")
_UPRIGHT_SCRIPT = re.compile("[\u3001-\u30ff\u3400-\u9fff\uac00-\ud7a3\ufe10-\ufe4f\uff01-\uff5e]")
_ANGLE_STEP = 15  # In degrees. A scan that lies askew by less than half of this counts as straight.


def _unchecked(function: Any, result: Any) -> Callable[..., Any]:
    """Returns a PDFium function that skips ctypes' checks, which take most of a call's time."""
    return ctypes.PYFUNCTYPE(result)(ctypes.cast(function, ctypes.c_void_p).value or 0)


_get_code = _unchecked(pdfium.FPDFText_GetUnicode, ctypes.c_uint)
_get_box = _unchecked(pdfium.FPDFText_GetLooseCharBox, ctypes.c_int)
_get_origin = _unchecked(pdfium.FPDFText_GetCharOrigin, ctypes.c_int)
_get_object = _unchecked(pdfium.FPDFText_GetTextObject, ctypes.c_size_t)
_get_matrix = _unchecked(pdfium.FPDFText_GetMatrix, ctypes.c_int)
_get_font_size = _unchecked(pdfium.FPDFText_GetFontSize, ctypes.c_double)
_get_render_mode = _unchecked(pdfium.FPDFTextObj_GetTextRenderMode, ctypes.c_int)


@dataclass
class Glyphs:
    """The characters of a page but its spaces, in the file's order. Lengths are in points."""

    text: str
    boxes: np.ndarray  # (glyphs, 4): left, bottom, right and top on the page.
    after_space: np.ndarray  # Whether a space stands before the glyph.
    objects: np.ndarray  # The address of the text object that draws the glyph.
    sizes: np.ndarray
    angles: np.ndarray  # The direction of writing, in degrees against the clock.
    is_unpainted: np.ndarray  # OCR programs lay such text over a scan.
    # Turned so that the text is upright: `lefts` and `rights` run along it, and `baselines` downwards.
    lefts: np.ndarray
    rights: np.ndarray
    baselines: np.ndarray

    def text_object(self, glyph: int) -> Any:
        return ctypes.cast(int(self.objects[glyph]), pdfium.FPDF_PAGEOBJECT)

    def only(self, is_kept: np.ndarray) -> "Glyphs":
        """Returns the glyphs that a mask keeps. A space before a dropped glyph passes to the next one."""
        if is_kept.all():
            return self
        arrays = {name: array[is_kept] for name, array in vars(self).items() if name != "text"}
        arrays["after_space"] = np.diff(np.cumsum(self.after_space)[is_kept], prepend=0) > 0
        return Glyphs("".join([self.text[glyph] for glyph in np.flatnonzero(is_kept).tolist()]), **arrays)

    def continues_line(self, widest_gap: float) -> np.ndarray:
        """Tells of each glyph whether it follows the last one in its text object, within so many ems."""
        gaps = (self.lefts[1:] - self.rights[:-1]) / self.sizes[1:]
        follows = (self.objects[1:] == self.objects[:-1]) & (gaps < widest_gap) & (gaps > -1.5)
        follows &= self.sizes[1:] == self.sizes[:-1]
        return np.concatenate([[False], follows])[: len(self.text)]


def upright(x: Any, y: Any, angle: Any) -> tuple[Any, Any]:
    """Returns how far a point of the page lies along and below text that is written at this angle."""
    cosine = np.cos(np.radians(angle))
    sine = np.sin(np.radians(angle))
    return x * cosine + y * sine, x * sine - y * cosine


def read_glyphs(text_page: pypdfium2.PdfTextPage) -> Glyphs:
    handle = text_page.raw
    count = max(text_page.count_chars(), 0)
    codes = np.fromiter(map(_get_code, repeat(handle), range(count)), np.uint32, count)
    codes[codes == _LINE_END_HYPHEN] = ord("-")
    codes[codes > 0x10FFFF] = 0xFFFD
    is_space = np.isin(codes, _SPACES)
    positions = np.flatnonzero(~is_space)
    indices = positions.tolist()
    text = codes[positions].tobytes().decode("utf-32-le", "surrogatepass")
    objects = np.fromiter(map(_get_object, repeat(handle), indices), np.int64, len(indices))
    boxes = _boxes(handle, indices)

    # The glyphs of a text object share their size, direction and baseline, so each is asked for once.
    is_first = np.diff(objects, prepend=-1) != 0
    styles = np.array(_styles(handle, positions[is_first].tolist(), objects[is_first].tolist()))
    styles = styles.reshape(-1, 5)[np.cumsum(is_first) - 1]
    sizes, angles, origins_x, origins_y, render_modes = styles.T
    is_vertical = _is_written_downwards(text, boxes, sizes, angles)
    centres_x = (boxes[:, 0] + boxes[:, 2]) / 2
    centres_y = (boxes[:, 1] + boxes[:, 3]) / 2
    angles = np.where(is_vertical, 270, angles)
    origins_x = np.where(is_vertical, boxes[:, 2] - 0.85 * sizes, origins_x)
    centres, _ = upright(centres_x, centres_y, angles)
    widths = np.where(angles % 180 == 90, boxes[:, 3] - boxes[:, 1], boxes[:, 2] - boxes[:, 0])
    glyphs = Glyphs(
        text,
        boxes,
        after_space=np.diff(positions, prepend=-1) > 1,
        objects=objects,
        sizes=sizes,
        angles=angles,
        is_unpainted=render_modes == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE,
        lefts=centres - widths / 2,
        rights=centres + widths / 2,
        baselines=upright(origins_x, origins_y, angles)[1],
    )
    _raise_superior_figures(glyphs, text_page, indices)
    is_kept = np.isfinite(boxes).all(axis=1) & np.isfinite(styles).all(axis=1)
    for blank in _BLANK_TO_FILL_IN.finditer(text):
        is_kept[blank.start() : blank.end()] = False
    return glyphs.only(is_kept)


def _raise_superior_figures(glyphs: Glyphs, text_page: pypdfium2.PdfTextPage, indices: list[int]) -> None:
    """A font may have small raised digits of its own, which only their outlines tell from the usual ones."""

    def is_raised(glyph: int) -> bool:
        height = text_page.get_charbox(indices[glyph])[1] + glyphs.baselines[glyph]
        return bool(glyphs.angles[glyph] == 0 and 0.25 < height / glyphs.sizes[glyph] < 0.6)

    for number in _NUMBER.finditer(glyphs.text):
        start, end = number.span()
        # A note's mark may follow a year, so the number's end is looked at first.
        if is_raised(end - 1):
            while not (glyphs.text[start].isdigit() and is_raised(start)):
                start += 1
            glyphs.baselines[start:end] -= 0.35 * glyphs.sizes[start:end]
            glyphs.sizes[start:end] *= 0.7


def _boxes(handle: Any, indices: list[int]) -> np.ndarray:
    corners = (ctypes.c_float * (4 * len(indices)))()
    places = map(ctypes.byref, repeat(corners), range(0, ctypes.sizeof(corners), 16))
    list(map(_get_box, repeat(handle), indices, places))
    left, top, right, bottom = np.array(corners, dtype=np.float32).reshape(-1, 4).astype(float).T
    return np.stack([left, np.minimum(top, bottom), right, np.maximum(top, bottom)], axis=1)


def _styles(handle: Any, indices: list[int], objects: list[int]) -> list[tuple[float, ...]]:
    """Returns the size, the angle, the origin's x and y, and the render mode of each of these characters."""
    matrix = (ctypes.c_float * 6)()
    origin = (ctypes.c_double * 2)()
    origin_y = ctypes.byref(origin, 8)
    styles: list[tuple[float, ...]] = []
    for index, address in zip(indices, objects, strict=True):
        _get_matrix(handle, index, matrix)
        _get_origin(handle, index, origin, origin_y)
        a, b, c, d = matrix[:4]
        font_size = _get_font_size(handle, index)
        size = abs(font_size * (a * d - b * c)) / (math.hypot(a, b) or 1)
        angle = math.degrees(math.atan2(b * font_size, a * font_size)) + _ANGLE_STEP / 2
        render_mode = _get_render_mode(ctypes.c_void_p(address))
        styles.append((size or 1e-3, angle // _ANGLE_STEP * _ANGLE_STEP % 360, *origin[:], render_mode))
    return styles


def _is_written_downwards(text: str, boxes: np.ndarray, sizes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Chinese, Japanese and Korean may run down the page in glyphs that stand upright."""
    is_vertical = np.zeros(len(text), dtype=bool)
    if not _UPRIGHT_SCRIPT.search(text):
        return is_vertical
    steps = np.diff(boxes[:, 2:], axis=0) / sizes[1:, None]
    is_below = (np.abs(steps[:, 0]) < 0.5) & (steps[:, 1] < -0.3) & (steps[:, 1] > -1.6) & (angles[1:] == 0)
    is_vertical[1:] |= is_below
    is_vertical[:-1] |= is_below
    return is_vertical & (is_below.sum() > 1)
