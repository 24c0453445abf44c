"""Tells running text from labels, lists and cells."""

import re
from itertools import pairwise

from wiser_ext.documents.readers.pdf_text.lines import LIST_MARKER, UNSPACED, Line

_SENTENCE_END = re.compile(r"[.!?:。！？؟।][)\]\"'”’»」』]*(?: [\d,–*†-]{1,8})?\Z")
_PUNCTUATION = re.compile(r"[^\W\d][.,;!?](?: |\Z)|[。、，،؟।]")
_ITEM = re.compile(rf"{LIST_MARKER} |[A-ZÀ-Þ]\w*(?: \w+){{0,2}}:(?: |\Z)")
_WORDS_IN_LONG_LINE = 5
_WORDS_IN_NARROW_COLUMN = 2.3
_FULL = 0.65  # The share of a column's width that a wrapped line fills at least.
_FLOWING = 0.3  # The share of lines that plainly go on from the one before. Nouns and names hide the rest.


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-16:]))


def starts_item(text: str) -> bool:
    """Tells whether text starts with a bullet, a number of a list, or a label and its colon."""
    return bool(_ITEM.match(text))


def starts_in_lower_case(text: str) -> bool:
    """Letters of a script without case count as lower case."""
    return text[0].isalpha() and not text[0].isupper()


def count_words(text: str) -> float:
    unspaced_letters = 0 if text.isascii() else len(UNSPACED.findall(text))
    return text.count(" ") + 1 + unspaced_letters / 2


def is_prose(lines: list[Line]) -> bool:
    """Tells whether these lines, one below the other, are sentences that were wrapped at a margin."""
    if len(lines) < 2:
        return False
    inner = lines[:-1]
    words = sum(count_words(line.text) for line in inner) / len(inner)
    has_punctuation = any(_PUNCTUATION.search(line.text) for line in lines)
    if words < (_WORDS_IN_NARROW_COLUMN if has_punctuation else _WORDS_IN_LONG_LINE):
        return False
    width = sorted(line.width for line in lines)[len(lines) * 9 // 10]
    flowing = sum(
        line.width > _FULL * width
        and not ends_sentence(line.text)
        and not starts_item(below.text)
        and (starts_in_lower_case(below.text) or (below.text.isupper() and words >= _WORDS_IN_LONG_LINE))
        for line, below in pairwise(lines)
    )
    return flowing >= _FLOWING * len(inner)


def joined(before: str, after: str) -> str:
    """Returns two lines of one sentence as running text."""
    if before[-1] in "-‐\u00ad" and before[-2:-1].isalnum():
        # Only the tokenizer joins a hyphenated word, so that the text keeps a hyphen that may be the word's own.
        is_cut_word = before[-3:-1].isalpha() and after[:2].isalpha() and not after[0].isupper()
        return f"{before}\n{after}" if is_cut_word else before + after
    if UNSPACED.match(before[-1]) and UNSPACED.match(after):
        return before + after
    return f"{before} {after}"
