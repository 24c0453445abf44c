"""The text that a person sees in a Word file."""

import io
from collections.abc import Iterator
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import OLE_MARK, ZIP_MARK, check_unpacks
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": "\u00ad"}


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
        yield Draft.of_text("1", text, None, metadata={"source": source.file_name})


def _paragraph_text(paragraph: Any) -> str:
    runs = (run for run in paragraph.iter(f"{_WORD}r") if next(run.iterancestors(f"{_WORD}p")) is paragraph)
    parts = (
        (part.tag.removeprefix(_WORD), part.text) for run in runs for part in run.iterchildren(f"{_WORD}*")
    )
    return "".join(text or "" if name == "t" else _WORD_SIGNS.get(name, "") for name, text in parts)
