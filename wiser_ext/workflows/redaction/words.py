"""Words as redaction sees them: the same in any letter case, with or without accents."""

import functools
import re
import unicodedata

from wiser_ext.documents.tokens.finer_tokens import UNSPACED
from wiser_ext.documents.tokens.word_breaks import INVISIBLE

# Accents and vowel signs, which \w leaves out. The blocks of India's scripts also have their full stops.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670\u0900-\u0963\u0970-\u0dff"
_CAPITALS = "A-ZÀ-ÖØ-ÞА-Я"
_UNSPACED_LETTER = rf"(?![・゠])[{UNSPACED}][\u3099\u309a]?"
_IN_A_WORD = rf"(?:[^\W_{UNSPACED}]|[{_MARKS}{INVISIBLE}])"

# In a script without spaces, each character counts as a word.
WORD = re.compile(rf"[^\W_{UNSPACED}]+{_IN_A_WORD}*|{_UNSPACED_LETTER}")
# The smallest part that a name can be. "informeAna2021" has three.
_SMALL = rf"[^\W\d_{UNSPACED}{_CAPITALS}]"
ATOM = re.compile(
    rf"(?:[{_CAPITALS}][{_CAPITALS}{_MARKS}]*{_SMALL}*|{_SMALL}+)(?:[{_MARKS}{INVISIBLE}]+{_SMALL}*)*"
    rf"|\d+|{_UNSPACED_LETTER}"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_LEFT_OUT = re.compile(f"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670{INVISIBLE}]")
_WITH_A_STROKE = str.maketrans("łøđı", "lodi")
# A word goes on over a hyphen or an apostrophe before a capital, as García-López and O'Brien do.
_REST_OF_A_WORD = re.compile(rf"(?<={_IN_A_WORD})(?:{_IN_A_WORD}|[-‐‑'’](?=[{_CAPITALS}])){{0,100}}")
_IS_IN_A_WORD = re.compile(_IN_A_WORD)
_JOINED_BEFORE = re.compile(rf"(?<!\w)(?:[{_CAPITALS}]{_IN_A_WORD}*[-‐‑]|O['’])\Z")
_LONGEST_WORD = 100


@functools.lru_cache(2**17)
def folded(word: str) -> str:
    """The word in small letters and without accents."""
    if word.isascii():
        return word.lower()
    bare = _LEFT_OUT.sub("", unicodedata.normalize("NFKD", word).casefold())
    return unicodedata.normalize("NFC", bare.translate(_WITH_A_STROKE))


def key_of_name(text: str) -> str:
    """The folded letters and digits alone, so that spaces and punctuation make no difference."""
    return "".join(map(folded, ATOM.findall(text)))


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED.match(word))


def spaced_words(mention: str) -> list[str]:
    """A mention's words, with a run of characters of a script without spaces as one."""
    words: list[str] = []
    end = -1
    for word in WORD.finditer(mention):
        if word.start() == end and is_unspaced(word[0]) and is_unspaced(words[-1]):
            words[-1] += word[0]
        else:
            words.append(word[0])
        end = word.end()
    return words


def in_case_of(original: str, word: str) -> str:
    """The word in capitals or in small letters, if the original is all in those."""
    if original.isupper():
        return word.upper()
    return word.lower() if original.islower() else word[0].upper() + word[1:]


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """The range, widened so that it cuts no word."""
    earliest = max(start - _LONGEST_WORD, 0)
    if _IS_IN_A_WORD.match(text, start):
        while start > earliest and _IS_IN_A_WORD.match(text, start - 1):
            start -= 1
        follows_a_joint = text[start].isupper() and text[start - 1 : start] in ("-", "‐", "‑", "'", "’")
        if follows_a_joint and (joined := _JOINED_BEFORE.search(text, earliest, start)):
            start = joined.start()
    rest = _REST_OF_A_WORD.match(text, end)
    return start, rest.end() if rest else end
