"""Arabic and Hebrew write "and", "in" and "the" as the first letters of the next word."""

import re
from collections.abc import Iterator

from wiser_ext.documents.document import Document
from wiser_ext.documents.terms.term_index import TermIndex
from wiser_ext.documents.tokens.finer_tokens import as_read

_SCRIPTS = re.compile("[\u05d0-\u05ea\u0621-\u064a]")
_PREFIX = re.compile("[وف]?(?:[بك]?(?:ال)?|لل?)|ו?(?:כ?ש)?[בכלמ]?ה?")
_LONGEST_PREFIX, _SHORTEST_WORD = 4, 3


def after_prefixes(document: Document, terms: TermIndex) -> Iterator[int]:
    """The characters at which a term starts behind such a prefix."""
    if document.text.isascii() or not _SCRIPTS.search(document.text):
        return
    for token, (start, end) in zip(document.tokens, document.token_offsets, strict=True):
        lengths = range(min(_LONGEST_PREFIX, len(token) - _SHORTEST_WORD) + 1)
        length = next(
            (n for n in lengths if _PREFIX.fullmatch(token[:n]) and terms.has_first_word(token[n:])), 0
        )
        if length:
            yield next(
                i for i in range(end - 1, start, -1) if as_read(document.text[start:i]) == token[:length]
            )
