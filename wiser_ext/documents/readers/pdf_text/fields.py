"""What a page shows beside its own content: a form's values, typed notes and stamps."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from wiser_ext.documents.readers.pdf_text.glyphs import upright
from wiser_ext.documents.readers.pdf_text.pieces import Piece

_NOT_SHOWN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_DRAWN_WITH_TEXT = (pdfium.FPDF_ANNOT_WIDGET, pdfium.FPDF_ANNOT_STAMP, pdfium.FPDF_ANNOT_WATERMARK)
_AFTER_ALL = 10**9  # A place in the file's order that follows no other.
_FIELD_SIZE = 10  # In points. A field's own size is often "to fit".


class Annotations:
    """Takes the values of a page's fields, and then hides the fields so that no value is read twice.

    Attributes:
        pieces: The values, and a ballot box for each check box.
        comments: The number of notes that show only when they are clicked.
        need_flattening: Whether a stamp or a signature has to become part of the page to be read.
    """

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.pieces: list[Piece] = []
        self.comments = 0
        self.need_flattening = False
        for annotation in _annotations_of(page):
            kind = pdfium.FPDFAnnot_GetSubtype(annotation)
            if pdfium.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
                text: str | None = ""
            elif kind == pdfium.FPDF_ANNOT_FREETEXT:
                text = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents") or None
            elif kind == pdfium.FPDF_ANNOT_WIDGET and page.formenv:
                text = _value(page.formenv.raw, annotation)
            else:
                text = None
            if text is None:
                self.comments += kind == pdfium.FPDF_ANNOT_TEXT
                self.need_flattening |= kind in (*_DRAWN_WITH_TEXT, pdfium.FPDF_ANNOT_FREETEXT)
                continue
            pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)
            if text.strip():
                self.pieces.append(_placed(text, annotation, page.get_rotation()))


def _annotations_of(page: pypdfium2.PdfPage) -> Iterator[Any]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        if annotation := pdfium.FPDFPage_GetAnnot(page.raw, index):
            yield annotation
            pdfium.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, widget: Any) -> str | None:
    """Returns what a field shows, or None if only its drawing tells."""
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in _BOXES:
        return "☒" if pdfium.FPDFAnnot_IsChecked(form, widget) else "☐"
    if kind == pdfium.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    if kind not in (pdfium.FPDF_FORMFIELD_TEXTFIELD, *_CHOICES):
        return None
    if pdfium.FPDFAnnot_GetFormFieldFlags(form, widget) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    # A choice may store a code, such as "DE", and show a label.
    labels = [
        _string(pdfium.FPDFAnnot_GetOptionLabel, form, widget, option)
        for option in range(pdfium.FPDFAnnot_GetOptionCount(form, widget))
        if pdfium.FPDFAnnot_IsOptionSelected(form, widget, option)
    ]
    return ", ".join(labels) or _string(pdfium.FPDFAnnot_GetFormFieldValue, form, widget) or None


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")


def _placed(text: str, annotation: Any, angle: int) -> Piece:
    box = pdfium.FS_RECTF()
    pdfium.FPDFAnnot_GetRect(annotation, box)
    first_x, first_y = upright(box.left, box.top, angle)
    second_x, second_y = upright(box.right, box.bottom, angle)
    left, right = sorted([first_x, second_x])
    top, bottom = sorted([first_y, second_y])
    # One line stands in the middle of its box, and several start at its top.
    is_one_line = bottom - top < 3 * _FIELD_SIZE
    baseline = (top + bottom) / 2 + 0.35 * _FIELD_SIZE if is_one_line else top + 1.2 * _FIELD_SIZE
    text = "\n".join(text.strip().splitlines())
    return Piece(
        text, left, right, baseline, _FIELD_SIZE, angle, order=_AFTER_ALL, after_space=True, is_field=True
    )
