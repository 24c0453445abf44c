"""PDF, Word and HTML. Each gives the text that a reader sees, and `wiser convert` writes that text out."""

import io
import re
import threading
from collections.abc import Iterator
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import OLE_MARK, ZIP_MARK, check_unpacks
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_one_pdf_at_a_time = threading.Lock()  # PDFium is not safe in threads.
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": "\u00ad"}
_HIDDEN_ELEMENTS = ("head", "script", "style", "template", "noscript", "rt", "rp", "svg")
_BLOCKS = """address article aside blockquote br caption dd div dl dt figcaption figure footer form
    h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section table td th tr ul""".split()


def _draft(source: Source, number: int, text: str, **metadata: Any) -> Draft:
    return Draft.of_text(str(number), text, None, metadata={"source": source.file_name, **metadata})


@DatasetReader.register("pdf")
class PdfReader(DraftReader):
    """A document for each page that has text."""

    def recognises(self, source: Source) -> bool:
        return source.first_bytes.lstrip().startswith(b"%PDF-") or source.suffix == ".pdf"

    def draft(self, source: Source) -> Iterator[Draft]:
        import pypdfium2

        try:
            with _one_pdf_at_a_time:
                pdf = pypdfium2.PdfDocument(source.content)
                pages = [page.get_textpage().get_text_range() for page in pdf]
                pdf.close()
        except pypdfium2.PdfiumError as error:
            if "password" in str(error).lower():
                raise DataError(
                    f"{source.name} is locked with a password. Save a copy without one."
                ) from None
            raise DataError(f"{source.name} is damaged, or is no PDF file. Copy it again.") from None
        if not any(map(str.strip, pages)):
            raise DataError(f"{source.name} has no text, and may be a scan. Run OCR on it, as with ocrmypdf.")
        for number, text in enumerate(pages, start=1):
            # PDFium has one of these marks in place of a hyphen and the line end after it.
            if text := re.sub("[\x02\ufffe]", "-\n", text.replace("\r\n", "\n")).strip():
                yield _draft(source, number, text, page=number)
            else:
                source.notes["pages have no text, and may be scans."] += 1


@DatasetReader.register("docx")
class DocxReader(DraftReader):
    """One document of the body's paragraphs, with tables and text boxes, and with changes accepted."""

    def recognises(self, source: Source) -> bool:
        return source.suffix == ".docx" or (
            source.first_bytes.startswith(ZIP_MARK) and b"word/" in source.first_bytes
        )

    def draft(self, source: Source) -> Iterator[Draft]:
        import docx

        check_unpacks(source.content, source.name)
        try:
            body = docx.Document(io.BytesIO(source.content)).element.body
        except Exception as error:  # Its own errors, zipfile's and lxml's have no common base.
            fix = "Save it as .docx." if source.content.startswith(OLE_MARK) else "Copy it again."
            raise DataError(
                f"{source.name} cannot be read as a Word file ({type(error).__name__}). {fix}"
            ) from None
        # A text box is there twice, for newer and for older programs.
        for copy in list(body.iter("{*}Fallback", f"{_WORD}moveFrom", f"{_WORD}del")):
            copy.getparent().remove(copy)
        paragraphs = filter(str.strip, map(_paragraph_text, body.iter(f"{_WORD}p")))
        if not (text := "\n\n".join(paragraphs)):
            raise DataError(f"{source.name} has no text. If it holds a scan, run OCR on that.")
        yield _draft(source, 1, text)


def _paragraph_text(paragraph: Any) -> str:
    runs = (run for run in paragraph.iter(f"{_WORD}r") if next(run.iterancestors(f"{_WORD}p")) is paragraph)
    parts = (
        (part.tag.removeprefix(_WORD), part.text) for run in runs for part in run.iterchildren(f"{_WORD}*")
    )
    return "".join(text or "" if name == "t" else _WORD_SIGNS.get(name, "") for name, text in parts)


@DatasetReader.register("html")
class HtmlReader(DraftReader):
    """One document of the page's visible text, with a blank line between blocks."""

    def recognises(self, source: Source) -> bool:
        is_declared = re.match(r"(?is)(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*<(!doctype html|html)", source.start)
        return bool(is_declared) or source.suffix in (".html", ".htm", ".xhtml")

    def draft(self, source: Source) -> Iterator[Draft]:
        import lxml.etree
        import lxml.html

        parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
        if (root := lxml.etree.fromstring(source.text.encode() or b" ", parser)) is None:
            return
        if errors := parser.error_log.filter_from_fatals():
            raise DataError(
                f"{source.name} cannot be read whole as HTML ({errors[0].message}). Save it as text."
            )
        lxml.etree.strip_elements(root, *_HIDDEN_ELEMENTS, with_tail=False)
        for block in root.iter(*_BLOCKS):
            text = block.text or ""
            block.text = "\u2029" + (text.replace("\n", "\u2029") if block.tag == "pre" else text)
            block.tail = "\u2029" + (block.tail or "")
        blocks = (
            re.sub(r"[ \t\n\f]+", " ", block).strip() for block in "".join(root.itertext()).split("\u2029")
        )
        if text := "\n\n".join(filter(None, blocks)):
            yield _draft(source, 1, text)
