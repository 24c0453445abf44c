"""The text that a browser shows of a web page."""

import re
from collections.abc import Iterator

from wiser_ext.core.errors import DataError
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader
from wiser_ext.documents.readers.source import Source

_HIDDEN_ELEMENTS = ("head", "script", "style", "template", "noscript", "rt", "rp", "svg")
_BLOCKS = """address article aside blockquote br caption dd div dl dt figcaption figure footer form
    h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section table td th tr ul""".split()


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
            yield Draft.of_text("1", text, None, metadata={"source": source.file_name})
