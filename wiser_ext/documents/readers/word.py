"""The text that a person sees in a Word file."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import OLE_MARK, ZIP_MARK, check_unpacks
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.word_parts import LINK, Element, Package, W, first_target, is_on
from wiser_ext.documents.readers.word_text import Paragraph, WordFile

PARAGRAPH_BREAK = "\n\n"
_SUFFIXES = (".docx", ".docm", ".dotx", ".dotm")
# What zipfile and lxml raise for a damaged file. lxml's errors are syntax errors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError, ValueError)


@DatasetReader.register("docx")
class DocxReader(DraftReader):
    """Reads a file as one document: headers, body, notes and footers, with tracked changes accepted."""

    def recognises(self, source: Source) -> bool:
        return source.suffix in _SUFFIXES or (
            source.first_bytes.startswith(ZIP_MARK) and b"word/" in source.first_bytes
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        yield Draft.of_text("1", shown_in(source).text, None, metadata={"source": source.file_name})


class Shown(NamedTuple):
    """What a Word file shows."""

    file: WordFile
    paragraphs: list[Paragraph]
    repeated: list[Paragraph]  # Those of headers and footers whose text is among `paragraphs` already.

    @property
    def text(self) -> str:
        return PARAGRAPH_BREAK.join(paragraph.text for paragraph in self.paragraphs)


def shown_in(source: Source) -> Shown:
    check_unpacks(source.content, source.name)
    try:
        shown = _shown(Package(source.content), source.notes)
    except _DAMAGE as error:
        fix = "Save it as .docx." if source.content.startswith(OLE_MARK) else "Copy it again."
        raise DataError(f"{source.name} cannot be read as a Word file ({error}). {fix}") from None
    if not shown.paragraphs:
        left_out = " ".join(f"Its {note}" for note in source.notes)
        raise DataError(f"{source.name} has no text. {left_out or 'If it holds a scan, run OCR on that.'}")
    return shown


def _shown(package: Package, notes: Counter[str]) -> Shown:
    main_part = first_target(package.links(""), "officeDocument")
    if main_part is None or (body := package.parse(main_part).find(f"{W}body")) is None:
        raise ValueError("it holds no Word document")
    file = WordFile(package, main_part, notes)
    body_paragraphs = file.paragraphs(body, main_part)
    sections = [section for section in body.iter(f"{W}sectPr") if _is_in_force(section)]
    repeated: list[Paragraph] = []
    paragraphs = [
        *_each_once(_margin_paragraphs(file, sections, "header"), repeated),
        *body_paragraphs,
        *_note_paragraphs(file, "footnotes"),
        *_note_paragraphs(file, "endnotes"),
        *_each_once(_margin_paragraphs(file, sections, "footer"), repeated),
    ]
    return Shown(file, paragraphs, repeated)


def _each_once(paragraphs: list[Paragraph], repeated: list[Paragraph]) -> list[Paragraph]:
    """Returns the first paragraph of each text, and adds the others to `repeated`."""
    by_text: dict[str, Paragraph] = {}
    for paragraph in paragraphs:
        if by_text.setdefault(paragraph.text, paragraph) is not paragraph:
            repeated.append(paragraph)
    return list(by_text.values())


def _is_in_force(section: Element) -> bool:
    """Tracked changes keep a section's earlier settings, and those of a deleted section."""
    parent = section.getparent()
    return parent.tag != f"{W}sectPrChange" and parent.find(f"{W}rPr/{W}del") is None


def _margin_paragraphs(file: WordFile, sections: list[Element], kind: str) -> list[Paragraph]:
    """Returns the headers or the footers that some page shows."""
    settings = file.parse_linked("settings")
    even_pages_differ = settings is not None and is_on(settings.find(f"{W}evenAndOddHeaders"))
    link_ids: dict[str, str] = {}  # By the kind of page. A section keeps those of the one before it.
    shown_ids = []
    for section in sections:
        for reference in section.iterfind(f"{W}{kind}Reference"):
            link_ids[reference.get(f"{W}type", "default")] = reference.get(f"{LINK}id")
        is_shown = {"first": is_on(section.find(f"{W}titlePg")), "default": True, "even": even_pages_differ}
        shown_ids += [link_ids[page] for page in is_shown if is_shown[page] and page in link_ids]
    paragraphs = []
    for link_id in dict.fromkeys(shown_ids):
        if link := file.links.get(link_id):
            paragraphs += file.paragraphs(file.package.parse(link.target), link.target)
        else:
            file.notes[f"{kind}s are missing from the file."] += 1
    return paragraphs


def _note_paragraphs(file: WordFile, kind: str) -> list[Paragraph]:
    """Returns the footnotes or the endnotes whose marks are shown, in the order of those marks."""
    cited_ids = dict.fromkeys(note_id for note_kind, note_id in file.cited_notes if note_kind == kind)
    if not cited_ids:
        return []
    part = first_target(file.links, kind)
    by_id = {note.get(f"{W}id"): note for note in file.package.parse(part)} if part else {}
    paragraphs: list[Paragraph] = []
    for note_id in cited_ids:
        if part and note_id in by_id:
            note = file.paragraphs(by_id[note_id], part)
            paragraphs += [Paragraph(text.strip(), pieces) for text, pieces in note]
        else:
            file.notes[f"{kind} are missing from the file."] += 1
    return paragraphs
