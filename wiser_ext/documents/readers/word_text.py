"""Walks through one part of a Word file, such as its body or a header, and gathers what is shown."""

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from wiser_ext.documents.readers.raised_text import END, flatten
from wiser_ext.documents.readers.symbol_fonts import as_drawn, sign_at
from wiser_ext.documents.readers.word_equations import equation_text
from wiser_ext.documents.readers.word_fields import Field
from wiser_ext.documents.readers.word_lists import ListNumbers
from wiser_ext.documents.readers.word_parts import (
    LINK,
    MATH,
    VALUE,
    Element,
    Link,
    Package,
    W,
    first_target,
    is_on,
)
from wiser_ext.documents.readers.word_styles import Look, Styles

_PARAGRAPH = f"{W}p"
_PARAGRAPH_PROPERTIES = f"{W}pPr"
_PARAGRAPH_STYLE = f"{W}pStyle"
_NUMBERING = f"{W}numPr"
_RUN = f"{W}r"
_RUN_PROPERTIES = f"{W}rPr"
_TEXT = f"{W}t"
_TABLE = f"{W}tbl"
_ROW = f"{W}tr"
_CELL = f"{W}tc"
_ROW_PROPERTIES = f"{W}trPr"
_CELL_PROPERTIES = f"{W}tcPr"
_FIELD_MARK = f"{W}fldChar"
_FIELD_CODE = f"{W}instrText"
_ALTERNATIVES = "{http://schemas.openxmlformats.org/markup-compatibility/2006}AlternateContent"
_DELETED = (f"{W}del", f"{W}moveFrom")
# They hold no text that is shown. `rt` is the reading above a Japanese or Chinese word.
_PASSED_OVER = {
    *_DELETED,
    *(W + name for name in "pPr rPr tblPr tblGrid trPr tcPr sdtPr sectPr rt proofErr".split()),
}
_SIGNS = {
    f"{W}tab": "\t",
    f"{W}ptab": "\t",
    f"{W}br": "\n",
    f"{W}cr": "\n",
    f"{W}noBreakHyphen": "-",
    f"{W}softHyphen": "\u00ad",
}
_NOTE_KINDS = {f"{W}footnoteReference": "footnotes", f"{W}endnoteReference": "endnotes"}
_DRAWINGS = (f"{W}drawing", f"{W}pict", f"{W}object")
_COVERED_CELL = (f"{W}cellDel", f"{W}vMerge")
_PLAIN = Look()
_HIDDEN_SHAPE = re.compile(r"visibility\s*:\s*hidden")
# Four square inches, in Word's units. A smaller picture is a logo or an icon, which nobody would miss.
_SMALLEST_NAMED_PICTURE = 4 * 914_400**2


class Paragraph(NamedTuple):
    """A paragraph that is shown, with the elements that its text comes from."""

    text: str
    pieces: list[tuple[Element | None, str]]  # A list's number comes from no element.


class WordFile:
    """What the parts of one file share."""

    def __init__(self, package: Package, main_part: str, notes: Counter[str]) -> None:
        self.package = package
        self.links = package.links(main_part)
        self.notes = notes
        self.styles = Styles(self.parse_linked("styles"))
        self.list_numbers = ListNumbers(self.parse_linked("numbering"), self.styles, notes)
        self.cited_notes: list[tuple[str, str]] = []  # The kind and id of each footnote and endnote.

    def parse_linked(self, kind: str) -> Element | None:
        part = first_target(self.links, kind)
        return None if part is None else self.package.parse(part)

    def paragraphs(self, container: Element, part: str) -> list[Paragraph]:
        """Returns the paragraphs that are shown of a body, a header, a note or a text box."""
        return _Story(self, part).read(container)


class _Story:
    """One flow of paragraphs. A field or a deleted paragraph mark reaches across them, and no further."""

    def __init__(self, file: WordFile, part: str) -> None:
        self._file = file
        self._part = part
        self._paragraphs: list[Paragraph] = []
        self._pieces: list[tuple[Element | None, str]] = []  # Those of the paragraph that is being read.
        self._floating: list[Paragraph] = []  # Its text boxes, which follow it so as not to cut a sentence.
        self._label = ""
        self._fields: list[Field] = []
        self._open_code: Field | None = None  # The field whose code is being read.
        self._table_style = ""
        self._paragraph_style = ""
        self._paragraph_look = _PLAIN

    def read(self, container: Element) -> list[Paragraph]:
        self._read_children(container)
        self._end_paragraph()
        if self._open_code:
            self._file.notes["fields never end, so the text after them is left out."] += 1
        return self._paragraphs

    @cached_property
    def _links(self) -> dict[str, Link]:
        return self._file.package.links(self._part)

    def _read_children(self, parent: Element) -> None:
        for child in parent:
            tag = child.tag
            if tag == _RUN:
                self._read_run(child)
            elif tag in _PASSED_OVER:
                continue
            elif tag == _PARAGRAPH:
                self._read_paragraph(child)
            elif tag == _CELL:
                self._read_cell(child)
            elif tag == _ROW:
                self._read_row(child)
            elif tag == _TABLE:
                self._read_table(child)
            elif tag == _ALTERNATIVES:
                self._read_children(chosen_form(child))
            elif tag == f"{MATH}oMath":
                self._add(child, equation_text(child), self._paragraph_look)
            elif tag == f"{MATH}oMathPara":
                lines = map(equation_text, child.iterfind(f"{MATH}oMath"))
                self._add(child, "".join(f"\n{line}" for line in lines) + "\n", self._paragraph_look)
            elif tag == f"{W}fldSimple" and len(child) == 0:
                field = Field(code=child.get(f"{W}instr", ""))
                self._add(child, field.unstored_text(self._file.notes), self._paragraph_look)
            elif tag in (f"{W}altChunk", f"{W}subDoc"):
                self._file.notes[
                    "inserted files are left out. Open the file in Word, and save it again."
                ] += 1
            else:  # Links, insertions, content controls and the like only wrap their text.
                self._read_children(child)

    def _read_table(self, table: Element) -> None:
        self._end_paragraph()
        outer_style = self._table_style
        style = table.find(f"{W}tblPr/{W}tblStyle")
        self._table_style = "" if style is None else style.get(VALUE)
        self._read_children(table)
        self._table_style = outer_style

    def _read_row(self, row: Element) -> None:
        for properties in row.iterchildren(_ROW_PROPERTIES):
            if any(map(is_on, properties.iterchildren(f"{W}del", f"{W}hidden"))):
                return
        self._read_children(row)

    def _read_cell(self, cell: Element) -> None:
        if len(cell) and (properties := cell[0]).tag == _CELL_PROPERTIES:
            for setting in properties:
                # A cell that is merged into the one above it shows nothing of its own.
                if setting.tag in _COVERED_CELL and setting.get(VALUE) != "restart":
                    return
        self._read_children(cell)
        self._end_paragraph()

    def _read_paragraph(self, paragraph: Element) -> None:
        styles = self._file.styles
        style = styles.default_paragraph_style
        numbering = None
        mark = None  # The properties of the mark that ends the paragraph.
        if len(paragraph) and (properties := paragraph[0]).tag == _PARAGRAPH_PROPERTIES:
            for setting in properties:
                tag = setting.tag
                if tag == _PARAGRAPH_STYLE:
                    style = setting.get(VALUE)
                elif tag == _NUMBERING:
                    numbering = setting
                elif tag == _RUN_PROPERTIES:
                    mark = setting
        self._paragraph_style = style
        self._paragraph_look = styles.look(self._table_style, style)
        self._read_children(paragraph)

        # Where the mark is deleted or hidden, the paragraph runs on into the next.
        if mark is not None and any(setting.tag in _DELETED for setting in mark):
            return
        mark_look = self._paragraph_look if mark is None else styles.look(self._table_style, style, mark)
        if self._pieces or not mark_look.is_hidden:
            label = self._file.list_numbers.next_label(style, numbering)
            self._label = self._label or label
        if not mark_look.is_hidden:
            self._end_paragraph()

    def _end_paragraph(self) -> None:
        if self._pieces:
            text = flatten("".join([text for _, text in self._pieces]))
            if text.strip():
                self._paragraphs.append(Paragraph(self._label + text, [(None, self._label), *self._pieces]))
            self._pieces.clear()
        if self._floating:
            self._paragraphs += self._floating
            self._floating.clear()
        self._label = ""

    def _read_run(self, run: Element, look: Look | None = None) -> None:
        look = look or self._paragraph_look
        for child in run:
            tag = child.tag
            if tag == _TEXT and look == _PLAIN and not self._open_code:  # Nearly all text is.
                self._pieces.append((child, child.text or ""))
            elif tag == _TEXT:
                text = child.text or ""
                if look.symbol_font and not look.is_hidden:
                    text = as_drawn(text, look.symbol_font, self._file.notes)
                self._add(child, text, look)
            elif tag == _RUN_PROPERTIES:
                look = self._file.styles.look(self._table_style, self._paragraph_style, child)
            elif tag == _FIELD_MARK:
                self._pass_field_mark(child, look)
            elif tag == _FIELD_CODE and self._open_code:
                self._open_code.code += child.text or ""
            elif not look.is_hidden and not self._open_code:
                self._read_insert(child, look)

    def _read_insert(self, element: Element, look: Look) -> None:
        """Reads whatever a run holds beside its text."""
        tag = element.tag
        if tag in _SIGNS:
            self._pieces.append((element, _SIGNS[tag]))
        elif tag == f"{W}sym":
            code = int(element.get(f"{W}char", "0"), 16)
            self._add(element, sign_at(code, element.get(f"{W}font", ""), self._file.notes), look)
        elif tag in _NOTE_KINDS:
            self._file.cited_notes.append((_NOTE_KINDS[tag], element.get(f"{W}id")))
        elif tag == f"{W}ruby":
            self._read_children(element)
        elif tag == _ALTERNATIVES:
            self._read_run(chosen_form(element), look)
        elif tag in _DRAWINGS:
            self._read_drawing(element)
        elif tag == f"{W}commentReference":
            self._file.notes["comments in the margin are left out."] += 1

    def _add(self, element: Element, text: str, look: Look) -> None:
        if look.is_hidden or self._open_code or not text:
            return
        self._pieces.append((element, look.height_mark + text + END if look.height_mark else text))

    def _pass_field_mark(self, mark: Element, look: Look) -> None:
        kind = mark.get(f"{W}fldCharType")
        ended = None
        if kind == "begin":
            self._fields.append(Field(form=mark.find(f"{W}ffData")))
        elif kind == "separate" and self._fields:
            self._fields[-1].is_in_code = False
        elif kind == "end" and self._fields:
            ended = self._fields.pop()
        # A field may stand in another's code, where even its result is not shown.
        self._open_code = next((field for field in reversed(self._fields) if field.is_in_code), None)
        if ended:
            self._add(mark, ended.unstored_text(self._file.notes), look)

    def _read_drawing(self, drawing: Element) -> None:
        if any(is_hidden_shape(child) for child in drawing.iterchildren("{*}docPr", "{*}cNvPr")):
            return
        notes = self._file.notes
        for child in drawing:
            name = child.tag.rpartition("}")[2]
            if name == "txbxContent":
                self._floating += self._file.paragraphs(child, self._part)
            elif name == "textpath" and child.get("string", "").strip():  # WordArt, or a watermark.
                self._floating.append(Paragraph(child.get("string"), [(child, child.get("string"))]))
            elif name == "relIds" and (link := self._links.get(child.get(f"{LINK}dm"))):  # SmartArt.
                for paragraph in self._file.package.parse(link.target).iter("{*}p"):
                    pieces = (piece.text or "\n" for piece in paragraph.iter("{*}t", "{*}br"))
                    if text := "".join(pieces).strip():
                        self._floating.append(Paragraph(text, [(paragraph, text)]))
            elif name in ("chart", "OLEObject", "control", "contentPart"):
                notes["charts or embedded objects are left out."] += 1
            elif name == "imagedata" or (name == "pic" and _is_large(child)):
                notes["pictures are left out. If they show text, run OCR on them."] += 1
            elif child.tag == _ALTERNATIVES:
                self._read_drawing(chosen_form(child))
            elif not is_hidden_shape(child):
                self._read_drawing(child)


def chosen_form(alternatives: Element) -> Element:
    """Returns one form of what is stored twice, for newer and for older programs."""
    for form in alternatives:
        if next(form.iter("{*}t", "{*}graphic"), None) is not None:
            return form
    return alternatives[-1] if len(alternatives) else alternatives


def is_hidden_shape(shape: Element) -> bool:
    return shape.get("hidden") in ("1", "true") or bool(_HIDDEN_SHAPE.search(shape.get("style", "")))


def _is_large(picture: Element) -> bool:
    size = picture.find("{*}spPr/{*}xfrm/{*}ext")
    return size is None or float(size.get("cx", 0)) * float(size.get("cy", 0)) >= _SMALLEST_NAMED_PICTURE
