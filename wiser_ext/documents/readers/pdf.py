"""The text that a person sees in a PDF file."""

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from wiser_ext.core.errors import DataError
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

if TYPE_CHECKING:
    import pypdfium2

    from wiser_ext.documents.readers.pdf_text.pages import Page

_one_pdf_at_a_time = threading.Lock()  # PDFium is not safe in threads.
_MOST_PAGES_NAMED = 20


@DatasetReader.register("pdf")
class PdfReader(DraftReader):
    """Gives a document for each page that has text. A sentence belongs to the page where it starts."""

    def recognises(self, source: Source) -> bool:
        return source.first_bytes.lstrip().startswith(b"%PDF-") or source.suffix == ".pdf"

    def draft(self, source: Source) -> Iterator[Draft]:
        # These import PDFium, which a run without PDF files need not wait for.
        from wiser_ext.documents.readers.pdf_text.breaks import join_pages
        from wiser_ext.documents.readers.pdf_text.pages import read_page

        with _one_pdf_at_a_time, closing(_opened(source)) as pdf:
            pages = [read_page(pdf, index) for index in range(len(pdf))]
            if attachments := pdf.count_attachments():
                source.notes["attached files were not read. Save them as files of their own."] += attachments
        _check_for_text(source, pages)
        _note_unread_parts(source, pages)
        join_pages([page.content for page in pages])
        for number, page in enumerate(pages, start=1):
            if text := page.content.text:
                metadata = {"source": source.file_name, "page": number}
                yield Draft.of_text(str(number), text, None, metadata=metadata)


def _opened(source: Source) -> "pypdfium2.PdfDocument":
    import pypdfium2
    import pypdfium2.raw as pdfium

    try:
        pdf = pypdfium2.PdfDocument(source.content)
    except pypdfium2.PdfiumError as error:
        problems = {
            pdfium.FPDF_ERR_PASSWORD: "is locked with a password. Save a copy without one.",
            pdfium.FPDF_ERR_SECURITY: "is locked with a certificate or the like. Save an unlocked copy.",
        }
        problem = problems.get(error.err_code, "is damaged, or is no PDF file. Copy it again.")
        raise DataError(f"{source.name} {problem}") from None
    if pdf.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        pdf.close()
        raise DataError(f"{source.name} is an XFA form, which only Adobe's programs show. Print it to PDF.")
    pdf.init_forms()
    return pdf


def _check_for_text(source: Source, pages: "list[Page]") -> None:
    if any(page.content.paragraphs and not page.is_scan for page in pages):
        return
    if any(page.is_damaged for page in pages):
        raise DataError(f"{source.name} is damaged. Copy it again.")
    if any(page.has_unknown_glyphs for page in pages):
        problem = "has fonts that do not say which letters they show"
        raise DataError(f"{source.name} {problem}. Run OCR on it, as with ocrmypdf --force-ocr.")
    if any(page.content.paragraphs for page in pages):
        problem = "has no text but a stamp, and may be a scan"
        raise DataError(f"{source.name} {problem}. Run OCR on it, as with ocrmypdf --redo-ocr.")
    raise DataError(f"{source.name} has no text, and may be a scan. Run OCR on it, as with ocrmypdf.")


def _note_unread_parts(source: Source, pages: "list[Page]") -> None:
    problems = {
        "have no text, and may be scans": [page.is_scan for page in pages],
        "are mostly a picture, and may be scans": [page.is_mostly_picture for page in pages],
        "lack text whose font does not name its letters": [page.has_unknown_glyphs for page in pages],
        "have comments, which are not read": [page.has_comments for page in pages],
        "are damaged": [page.is_damaged for page in pages],
    }
    for problem, is_affected in problems.items():
        numbers = [str(number) for number, affected in enumerate(is_affected, start=1) if affected]
        if numbers:
            rest = " and more" if len(numbers) > _MOST_PAGES_NAMED else ""
            source.notes[f"pages {problem}: {', '.join(numbers[:_MOST_PAGES_NAMED])}{rest}."] += len(numbers)
