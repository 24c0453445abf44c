"""The text that a browser shows of a web page."""

import re
from collections.abc import Iterator

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_DECLARED = re.compile(r"(?is)(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+<(!doctype\s+html|html)")
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:-]++)([^<>]*)/>")
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


@DatasetReader.register("html")
class HtmlReader(DraftReader):
    """Reads a page as one document of its visible text, with a blank line between blocks."""

    def recognises(self, source: Source) -> bool:
        return source.suffix in (".html", ".htm", ".xhtml") or bool(_DECLARED.match(source.start))

    def draft(self, source: Source) -> Iterator[Draft]:
        # Imported here, so that a command which reads no page does not wait for the parsers.
        from selectolax.lexbor import LexborHTMLParser

        from wiser_ext.documents.readers.html_styles import styles_of
        from wiser_ext.documents.readers.html_text import shown_text

        markup = source.text
        if source.suffix == ".xhtml" or markup.startswith("<?xml"):
            markup = _xhtml_as_html(markup)
        page = LexborHTMLParser(markup, scripting=True)
        if text := shown_text(page, styles_of(page, source), source.notes):
            yield Draft.of_text("1", text, None, metadata={"source": source.file_name})
        else:
            source.notes["page shows no text. If scripts write it, save the page from a browser."] += 1


def _xhtml_as_html(markup: str) -> str:
    """HTML knows no CDATA, and would take all that follows `<script/>` for a script."""
    markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
    return _CHARACTER_DATA.sub(_escaped, markup)


def _escaped(section: re.Match[str]) -> str:
    return section[1].replace("&", "&amp;").replace("<", "&lt;")
