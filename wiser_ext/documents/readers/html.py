"""The text that a browser shows of a web page."""

import re
from collections.abc import Iterator

from wiser_ext.core.errors import DataError
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
_ARCHIVE_SUFFIXES = (".mht", ".mhtml")
_DECLARED = re.compile(r"(?is)(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+<(!doctype\s+html|html)")
_ENCODING = re.compile(rb"""(?i)<(?:meta\s[^<>]*charset|\?xml\s[^<>]*encoding)\s*=\s*["']?([\w:-]+)""")
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:-]++)([^<>]*)/>")
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


@DatasetReader.register("html")
class HtmlReader(DraftReader):
    """Reads a page as one document of its visible text, with a blank line between blocks."""

    def recognises(self, source: Source) -> bool:
        return source.suffix in (*_SUFFIXES, *_ARCHIVE_SUFFIXES) or bool(_DECLARED.match(source.start))

    def draft(self, source: Source) -> Iterator[Draft]:
        # Imported here, so that a command which reads no page does not wait for the parsers.
        from selectolax.lexbor import LexborHTMLParser

        from wiser_ext.documents.readers.html_styles import styles_of
        from wiser_ext.documents.readers.html_text import shown_text

        if source.suffix in _ARCHIVE_SUFFIXES:
            raise DataError(f"{source.name} is a web archive. Open it in a browser, and save it as HTML.")
        markup = _markup(source)
        if source.suffix == ".xhtml" or markup.startswith("<?xml"):
            markup = _xhtml_as_html(markup)
        page = LexborHTMLParser(markup, scripting=True)
        if text := shown_text(page, styles_of(page, source), source.notes):
            yield Draft.of_text("1", text, None, metadata={"source": source.file_name})
        else:
            source.notes["page shows no text. If scripts write it, save the page from a browser."] += 1


def _markup(source: Source) -> str:
    """Decodes the page in the encoding that it declares, and else like any text."""
    import webencodings

    declaration = _ENCODING.search(source.first_bytes)
    encoding = webencodings.lookup(declaration[1].decode()) if declaration else None
    if encoding is None or encoding.name.startswith("utf") or _is_utf8(source.content):
        return source.text
    return webencodings.decode(source.content, encoding)[0]


def _is_utf8(content: bytes) -> bool:
    """An editor that saves an old page as UTF-8 leaves its declaration as it was."""
    return not content.isascii() and "\ufffd" not in content.decode(errors="replace")


def _xhtml_as_html(markup: str) -> str:
    """HTML knows no CDATA, and would take all that follows `<script/>` for a script."""
    markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
    return _CHARACTER_DATA.sub(_escaped, markup)


def _escaped(section: re.Match[str]) -> str:
    return section[1].replace("&", "&amp;").replace("<", "&lt;")
