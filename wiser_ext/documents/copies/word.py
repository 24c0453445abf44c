"""Copies of Word files. A copy is a new package, which holds only parts that were built for it."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import lxml.etree

from wiser_ext.documents.copies.base import Choices, Copier, Edit, Passage, edited
from wiser_ext.documents.copies.labels import hidden_in, keys_of
from wiser_ext.documents.copies.word_cleaner import Cleaner
from wiser_ext.documents.copies.word_edits import ShownTexts
from wiser_ext.documents.copies.word_markup import NAMESPACES, STYLE_WORDS
from wiser_ext.documents.readers.base import check_length
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.word import shown_in
from wiser_ext.documents.readers.word_parts import VALUE, Element, W, first_target, value_of
from wiser_ext.documents.readers.word_text import WordFile

_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_OFFICE_TYPE = "application/vnd.openxmlformats-officedocument"
_THEME = f"{{{NAMESPACES['a']}}}theme"
_MARGIN_TAGS = {"header": f"{W}hdr", "footer": f"{W}ftr"}
_LISTED_PARTS = {
    "docprops/thumbnail": "the thumbnail",
    "docprops/": "the file's properties",
    "customxml/": "custom XML",
    "word/vbaproject": "macros",
    "word/glossary/": "building blocks",
    "word/fonts/": "embedded fonts",
}
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]{2,}|(?<!%)\d+")
_NO_FONT = re.compile(r"\w@|\d{4}")


class _Part(NamedTuple):
    name: str  # Also the id of the link to it.
    kind: str
    root: Element


class WordCopier(Copier):
    """The model reads what `predict` reads. All text that it has not read is left out."""

    def __init__(self, source: Source, choices: Choices) -> None:
        super().__init__(source, choices)
        if source.suffix != ".docx":
            self.suffix = ".docx"
            self.note = "A template or a Word file with macros comes out as .docx."

    def passages(self) -> Iterator[Passage]:
        shown = shown_in(self.source)
        check_length(len(shown.text), self.source, None)
        sizes = shown.file.package.sizes
        self.held_bytes = sum(sizes.values())
        for part in sizes:
            if what := next((what for start, what in _LISTED_PARTS.items() if part.startswith(start)), None):
                self.left_out[what] = 0
        yield Passage([shown.text], shown)

    def put(self, passage: Passage, edits: Sequence[Sequence[Edit]], file: BinaryIO) -> None:
        shown = passage.layout
        [text] = passage.texts
        all_edits = self.with_encoded_files(text, edits[0])
        all_hidden = list(hidden_in(self.hidden_parts(passage, edits)))
        hidden_mentions = {hidden.key for hidden in all_hidden if hidden.is_telling}
        hidden_words = {hidden.key for hidden in all_hidden}
        words_left = set(
            _WORD_OR_NUMBER.findall(edited(text, [edit._replace(new_text=" ") for edit in all_edits]))
        )

        def is_safe_font(name: str) -> bool:
            """A hidden "New York" must not cost the copy its Times New Roman."""
            keys = keys_of([name])
            is_hidden = keys & hidden_mentions or (keys and keys <= hidden_words)
            return not is_hidden and not _NO_FONT.search(name)

        def cleaned_list_label(label: str) -> str:
            """A list may put words before its numbers. They stay if the model has read and left them."""
            return _WORD_OR_NUMBER.sub(lambda word: word[0] if word[0] in words_left else "", label)

        cleaner = Cleaner(
            shown.file, ShownTexts(shown, all_edits), self.left_out, is_safe_font, cleaned_list_label
        )
        file.write(_packed(list(_parts(shown.file, cleaner))))


def _parts(file: WordFile, cleaner: Cleaner) -> Iterator[_Part]:
    """The styles come last, since only those that the others use are kept."""
    package = file.package
    main_part = first_target(package.links(""), "officeDocument") or ""
    yield _Part("document", "document.main", cleaner.part(package.parse(main_part), f"{W}document"))
    for (kind, part), name in list(cleaner.margins.items()):
        yield _Part(name, kind, cleaner.part(package.parse(part), _MARGIN_TAGS[kind]))
    for kind in ("footnotes", "endnotes", "numbering", "settings"):
        if (root := file.parse_linked(kind)) is not None:
            yield _Part(kind, kind, cleaner.part(root, W + kind))
    if (theme := file.parse_linked("theme")) is not None and theme.tag == _THEME:
        yield _Part("theme", "theme", cleaner.part(theme, _THEME))
    if (styles := file.parse_linked("styles")) is not None:
        yield _Part("styles", "styles", _cleaned_styles(styles, cleaner))


def _cleaned_styles(styles: Element, cleaner: Cleaner) -> Element:
    root = lxml.etree.Element(f"{W}styles", nsmap=NAMESPACES)
    for defaults in styles.iterfind(f"{W}docDefaults"):
        cleaner.add(defaults, root)
    waiting = {style.get(f"{W}styleId"): style for style in styles.iterfind(f"{W}style")}
    for old_id, style in waiting.items():
        if style.get(f"{W}default") in ("1", "true", "on"):
            cleaner.style_id(old_id)
    while used := [old_id for old_id in cleaner.style_ids if old_id in waiting]:
        for old_id in used:  # Each may refer to further ones.
            style = waiting.pop(old_id)
            cleaner.add(style, root)
            new_id = cleaner.style_id(old_id)
            name = value_of(style, "name")
            is_built_in = STYLE_WORDS.issuperset(re.findall(r"[^\W\d]+|\d\d+", name.casefold()))
            root[-1].set(f"{W}styleId", new_id)
            root[-1].insert(
                0, lxml.etree.Element(f"{W}name", {VALUE: name if name and is_built_in else new_id})
            )
    return root


def _packed(parts: list[_Part]) -> bytes:
    types = lxml.etree.Element("Types", xmlns=f"{_PACKAGE}/content-types")
    links_type = "application/vnd.openxmlformats-package.relationships+xml"
    lxml.etree.SubElement(types, "Default", Extension="rels", ContentType=links_type)
    for name, kind, _ in parts:
        content_type = f"{_OFFICE_TYPE}.{kind if kind == 'theme' else f'wordprocessingml.{kind}'}+xml"
        lxml.etree.SubElement(types, "Override", PartName=f"/word/{name}.xml", ContentType=content_type)
    members = {
        "[Content_Types].xml": types,
        "_rels/.rels": _links([("document", "officeDocument")], "word/"),
        "word/_rels/document.xml.rels": _links([(name, kind) for name, kind, _ in parts[1:]], ""),
        **{f"word/{name}.xml": root for name, _, root in parts},
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, root in members.items():
            xml = lxml.etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)
            archive.writestr(zipfile.ZipInfo(name), xml, zipfile.ZIP_DEFLATED)  # Its date is in 1980.
    return content.getvalue()


def _links(names_and_kinds: list[tuple[str, str]], folder: str) -> Element:
    links = lxml.etree.Element("Relationships", xmlns=f"{_PACKAGE}/relationships")
    for name, kind in names_and_kinds:
        lxml.etree.SubElement(
            links, "Relationship", Id=name, Type=f"{NAMESPACES['r']}/{kind}", Target=f"{folder}{name}.xml"
        )
    return links
