"""The text that a person sees in a PDF file."""

import re
import threading
from collections.abc import Iterator

from wiser_ext.core.errors import DataError
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_one_pdf_at_a_time = threading.Lock()  # PDFium is not safe in threads.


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
                yield Draft.of_text(
                    str(number), text, None, metadata={"source": source.file_name, "page": number}
                )
            else:
                source.notes["pages have no text, and may be scans."] += 1
