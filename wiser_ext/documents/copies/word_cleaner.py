"""Builds a part of a Word copy anew, from known markup and from the text that the model has read."""

import re
from collections import Counter
from collections.abc import Callable

import lxml.etree

from wiser_ext.documents.copies import word_markup as markup
from wiser_ext.documents.copies.word_edits import ShownTexts
from wiser_ext.documents.readers.word_parts import LINK, MATH, VALUE, Element, W, is_on
from wiser_ext.documents.readers.word_text import WordFile, chosen_form, is_hidden_shape

_PREFIXES = {f"{{{address}": prefix for prefix, address in markup.NAMESPACES.items()}
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DELETED = (f"{W}del", f"{W}moveFrom")
_END_WITH_A_PARAGRAPH = {W + name for name in "tc hdr ftr txbxContent".split()}
_NEEDED_CHILD = {f"{W}tbl": f"{W}tr", f"{W}tr": f"{W}tc", f"{W}r": "*", f"{W}pict": "*"}
_LISTED = {
    "del": "tracked deletions",
    "moveFrom": "tracked deletions",
    "commentReference": "comments",
    "hyperlink": "the targets of links",
    "object": "embedded objects",
    "control": "embedded objects",
    "contentPart": "handwriting",
    "altChunk": "inserted files",
    "subDoc": "inserted files",
    "rt": "readings above words",
    "pic": "pictures",
}
_DRAWING_KINDS = {"picture": "pictures", "chart": "charts", "diagram": "SmartArt diagrams"}


class Cleaner:
    """One serves all parts of a file. It collects the styles, headers and footers that they refer to."""

    def __init__(
        self,
        file: WordFile,
        texts: ShownTexts,
        left_out: Counter[str],
        is_safe_font: Callable[[str], bool],
        cleaned_list_label: Callable[[str], str],
    ) -> None:
        self._file = file
        self._texts = texts
        self._left_out = left_out
        self._is_safe_font = is_safe_font
        self._cleaned_list_label = cleaned_list_label
        self.style_ids: dict[str, str] = {}  # The new id of each, since an id spells the style's name.
        self.margins: dict[tuple[str, str], str] = {}  # The new name of each, by its kind and its part.
        self.cited_notes = set(file.cited_notes)
        self._page_fields: dict[Element, str] = {}
        self._equation = ""  # The text of the one that is being copied.
        self._runs_on: Element | None = None  # The last paragraph, if its end was deleted.

    def part(self, source: Element, tag: str) -> Element:
        self._page_fields = _page_fields_in(source)
        root = lxml.etree.Element(tag, nsmap=markup.NAMESPACES)
        self.add_children(source, root)
        return root

    def style_id(self, old_id: str) -> str:
        return self.style_ids.setdefault(old_id, f"Style{len(self.style_ids) + 1}")

    def add_children(self, source: Element, parent: Element) -> None:
        for child in source:
            self.add(child, parent)
        needs_paragraph = source.tag == parent.tag and parent.tag in _END_WITH_A_PARAGRAPH
        if needs_paragraph and (not len(parent) or parent[-1].tag != f"{W}p"):
            lxml.etree.SubElement(parent, f"{W}p")

    def add(self, source: Element, parent: Element) -> None:
        """Adds to `parent` what the copy may have of this element."""
        address, _, name = source.tag.rpartition("}")
        prefix = _PREFIXES.get(address)
        if name in _LISTED:
            self._left_out[_LISTED[name]] += 1
        if source in self._texts.changed and name != "textpath":
            _add_text(self._texts.changed[source], parent)
        elif name == "AlternateContent":
            self.add_children(chosen_form(source), parent)
        elif prefix == "w":
            self._add_word(source, name, parent)
        elif prefix == "m":
            self._add_math(source, name, parent)
        elif prefix in ("v", "w10"):
            self._add_old_shape(source, name, parent)
        elif prefix in ("a", "wp", "wps", "wpg", "wpc"):
            self._add_shape(source, name, parent)

    def _add_word(self, source: Element, name: str, parent: Element) -> None:
        is_read = source in self._texts.read
        if name == "t":
            text = source.text or ""
            if is_read or not text.strip() or text in self._equation:
                _add_text(text, parent)
            else:
                self._left_out["runs of invisible text"] += 1
        elif source in self._page_fields:
            self._add_page_field(source, name, parent)
        elif name in ("fldChar", "fldSimple") and is_read:  # A form's value, which the field does not store.
            _add_text(self._texts.read[source], parent)
        elif name in ("headerReference", "footerReference"):
            self._add_margin(source, name.removesuffix("Reference"), parent)
        elif name in ("footnoteReference", "endnoteReference"):
            if (name.replace("Reference", "s"), source.get(f"{W}id")) in self.cited_notes:
                self._copy(source, parent)
        elif name in markup.STYLE_REFERENCES:
            if next(self._file.styles.lineage(source.get(VALUE)), None) is not None:
                lxml.etree.SubElement(parent, source.tag, {VALUE: self.style_id(source.get(VALUE))})
        elif name == "lvlText":
            lxml.etree.SubElement(
                parent, source.tag, {VALUE: self._cleaned_list_label(source.get(VALUE, ""))}
            )
        elif name == "p":
            self._add_paragraph(source, parent)
        elif name == "ruby":
            for content in source.iterfind(f"{W}rubyBase//{W}r/*"):
                if content.tag != f"{W}rPr":
                    self.add(content, parent)
        elif name in markup.WORD_ELEMENTS or (name == "sym" and is_read):
            if self._is_kept(source, name):
                self._copy(source, parent)
        elif source.tag not in _DELETED and parent.tag != f"{W}r" and _holds_content(source):
            self.add_children(source, parent)  # Links, insertions and content controls only wrap their text.

    def _is_kept(self, source: Element, name: str) -> bool:
        if name == "tr":
            return not any(is_on(source.find(f"{W}trPr/{W}{switch}")) for switch in ("del", "hidden"))
        if name == "tc":
            return source.find(f"{W}tcPr/{W}cellDel") is None
        if name in ("footnote", "endnote"):
            # The settings name the notes that are only separating lines.
            is_separator = source.get(f"{W}type", "normal") != "normal" or not len(source)
            return is_separator or (f"{name}s", source.get(f"{W}id")) in self.cited_notes
        if name != "drawing":
            return True
        content = source.find("*/{*}graphic/{*}graphicData")
        address = "" if content is None else content.get("uri", "")
        is_shown = not any(map(is_hidden_shape, source.iterfind("*/{*}docPr")))
        # A shape that was drawn by hand may be a signature.
        is_drawn = source.find(".//{*}custGeom") is not None and source.find(f".//{W}txbxContent") is None
        if address in markup.SHAPE_KINDS and is_shown and not is_drawn:
            return True
        self._left_out[_DRAWING_KINDS.get(address.rpartition("/")[2], "drawings")] += 1
        return False

    def _add_paragraph(self, source: Element, parent: Element) -> None:
        before = self._runs_on if len(parent) and parent[-1] is self._runs_on else None
        paragraph = self._copy(source, parent)
        if before is not None:
            start = len(paragraph.findall(f"{W}pPr"))
            paragraph[start:start] = [child for child in before if child.tag != f"{W}pPr"]
            parent.remove(before)
        if any(setting.tag in _DELETED for setting in source.iterfind(f"{W}pPr/{W}rPr/*")):
            self._runs_on = paragraph

    def _add_page_field(self, source: Element, name: str, parent: Element) -> None:
        code = self._page_fields[source]
        field = lxml.etree.SubElement(parent, source.tag)
        if name == "fldChar":
            field.set(f"{W}fldCharType", code)
        elif name == "instrText":
            field.text = code
            field.set(_SPACE, "preserve")
        else:
            field.set(f"{W}instr", code)
            self.add_children(source, field)

    def _add_margin(self, source: Element, kind: str, parent: Element) -> None:
        if link := self._file.links.get(source.get(f"{LINK}id")):
            name = self.margins.setdefault((kind, link.target), f"{kind}{len(self.margins) + 1}")
            self._copy(source, parent).set(f"{LINK}id", name)

    def _add_math(self, source: Element, name: str, parent: Element) -> None:
        if source in self._texts.read:
            self._equation = self._texts.read[source]
            self._copy(source, parent)
            self._equation = ""
        elif self._equation and not is_on(source.find(f"{W}rPr/{W}vanish")):
            copy = self._copy(source, parent)
            if name == "t":
                copy.text = source.text
                copy.set(_SPACE, "preserve")

    def _add_shape(self, source: Element, name: str, parent: Element) -> None:
        drawing = f"{{{markup.NAMESPACES['a']}}}"
        if name == "blipFill":
            self._left_out["pictures"] += 1
            lxml.etree.SubElement(parent, f"{drawing}noFill")
        elif name == "custGeom":
            lxml.etree.SubElement(parent, f"{drawing}prstGeom", prst="rect")
        elif name not in markup.NOT_IN_A_DRAWING:
            copy = self._copy(source, parent)
            if name in markup.DRAWING_TEXTS and markup.PLAIN_VALUE.fullmatch((source.text or "").strip()):
                copy.text = source.text

    def _add_old_shape(self, source: Element, name: str, parent: Element) -> None:
        """Older files, and watermarks to this day, have their shapes in VML."""
        has_text = source.find(f".//{W}txbxContent") is not None
        is_drawn = name == "shape" and source.get("path") is not None
        if not has_text and (is_drawn or source.find("{*}imagedata") is not None):
            self._left_out["drawings" if is_drawn else "pictures"] += 1
            return
        if name not in markup.VML_ELEMENTS or is_hidden_shape(source):
            return
        copy = lxml.etree.SubElement(parent, source.tag)
        for key, value in source.items():
            attribute = key.rpartition("}")[2]
            if attribute == "style":
                copy.set(key, ";".join(filter(markup.VML_STYLE.fullmatch, map(str.strip, value.split(";")))))
            elif (attribute in ("id", "type") and markup.VML_SHAPE_TYPE.fullmatch(value)) or (
                attribute in markup.VML_ATTRIBUTES
                and markup.VML_VALUE.fullmatch(value)
                and not (is_drawn and attribute == "path")
            ):
                copy.set(key, value)
        if source in self._texts.read:
            copy.set("string", self._texts.changed.get(source, self._texts.read[source]))
        self.add_children(source, copy)

    def _copy(self, source: Element, parent: Element) -> Element:
        copy = lxml.etree.SubElement(parent, source.tag)
        for key, value in source.items():
            if (kept := self._attribute(source.tag, key, value)) is not None:
                copy.set(key, kept)
        self.add_children(source, copy)
        if source.tag in _NEEDED_CHILD and copy.find(_NEEDED_CHILD[source.tag]) is None:
            parent.remove(copy)
        return copy

    def _attribute(self, tag: str, key: str, value: str) -> str | None:
        name = key.removeprefix(W).removeprefix(MATH)
        # An rsid tells in which sitting a run was typed, and so links the copy to other files.
        if "}" in name or name.startswith("rsid") or name in ("descr", "title", "styleId", "tplc"):
            return None
        if name in markup.FONT_ATTRIBUTES and not tag.endswith(("}lang", "}themeFontLang")):
            return value if self._is_safe_font(value) else "Arial"
        if name == "name" and not tag.endswith(("}gd", "}compatSetting")):
            return ""
        is_known = value in markup.KNOWN_ADDRESSES or (name == "script" and markup.SCRIPT.fullmatch(value))
        return value if is_known or markup.PLAIN_VALUE.fullmatch(value) else None


def _add_text(text: str, parent: Element) -> None:
    if not text:
        return
    run = parent if parent.tag.endswith("}r") else lxml.etree.SubElement(parent, f"{W}r")
    lxml.etree.SubElement(run, f"{W}t", {_SPACE: "preserve"}).text = _NOT_IN_XML.sub(" ", text)


def _holds_content(element: Element) -> bool:
    return next(element.iterdescendants(f"{W}r", f"{W}p", f"{MATH}oMath"), None) is not None


def _page_fields_in(root: Element) -> dict[Element, str]:
    """Returns the elements of the fields that number pages, with their values. Others become their text."""
    page_fields = {}
    open_fields: list[dict[Element, str]] = []
    for element in root.iter(f"{W}fldSimple", f"{W}fldChar", f"{W}instrText"):
        kind = element.get(f"{W}fldCharType")
        if markup.PAGE_FIELD.fullmatch(element.get(f"{W}instr", "")):
            page_fields[element] = element.get(f"{W}instr")
        if kind == "begin":
            open_fields.append({})
        if open_fields and element.tag == f"{W}instrText":
            open_fields[-1][element] = element.text or ""
        elif open_fields and kind in ("begin", "separate", "end"):
            open_fields[-1][element] = kind
        if open_fields and kind == "end":
            field = open_fields.pop()
            code = "".join(value for part, value in field.items() if part.tag == f"{W}instrText")
            if markup.PAGE_FIELD.fullmatch(code) and not open_fields:
                page_fields |= field
    return page_fields
