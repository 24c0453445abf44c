"""Tells running text from labels, lists and cells."""

import re
from itertools import pairwise

from wiser_ext.documents.readers.pdf_text.lines import LIST_MARKER, UNSPACED, Line

_SENTENCE_END = re.compile(r"[.!?:。！？؟।][)\]\"'”’»」』]*(?: [\d⁰¹²³⁴-⁹⁻,–*†-]{1,12})?\Z")
_PUNCTUATION = re.compile(r"[^\W\d][.,;!?](?: |\Z)|[。、，،؟।]")
_INNER_SENTENCE_END = re.compile(r"[a-zß-ÿ]{4}[.!?] [A-ZÀ-Þ]")
_OPEN_END = re.compile(r"(?: (?:the|an?|of|by|and|to|in|with|de[nmrs]?|die|das|und|von|l[ae]|el)|,)\Z")
_ITEM = re.compile(rf"{LIST_MARKER} |[A-ZÀ-Þ]\w*(?: \w+){{0,2}}:(?: |\Z)")
_WORDS_IN_LONG_LINE = 5
_WORDS_IN_NARROW_COLUMN = 2.3
_WORDS_IN_CAPITALS = 3.5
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
    has_sentences = any(_PUNCTUATION.search(line.text) or _OPEN_END.search(line.text[-6:]) for line in lines)
    if words < (_WORDS_IN_NARROW_COLUMN if has_sentences else _WORDS_IN_LONG_LINE):
        return False
    width = sorted(line.width for line in lines)[len(lines) * 9 // 10]
    is_in_capitals = words >= _WORDS_IN_CAPITALS and all(line.text.isupper() for line in lines)
    flowing = sum(
        line.width > _FULL * width and _flows(line.text, below.text, is_in_capitals)
        for line, below in pairwise(lines)
    )
    return flowing >= _FLOWING * len(inner)


def _flows(line: str, below: str, is_in_capitals: bool) -> bool:
    if ends_sentence(line) or starts_item(below):
        return False
    if is_in_capitals or starts_in_lower_case(below):
        return True
    return bool(_INNER_SENTENCE_END.search(below) or _OPEN_END.search(line[-6:]))


def joined(before: str, after: str) -> str:
    """Returns two lines of one sentence as running text."""
    if before[-1] in "-‐\u00ad" and before[-2:-1].isalnum():
        # The hyphen may be the word's own, so it stays. The tokenizer joins the halves.
        is_cut_word = before[-3:-1].isalpha() and after[:2].isalpha() and not after[0].isupper()
        return f"{before}\n{after}" if is_cut_word else before + after
    if UNSPACED.match(before[-1]) and UNSPACED.match(after):
        return before + after
    return f"{before} {after}"
