"""The default tokenizer from version 3 on: cuts that hold in any language, and words as they are seen."""

import itertools
import re
import unicodedata

from wiser_ext.documents.tokens.word_breaks import INVISIBLE

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul. No space tells where a name ends in these.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u9fff\uac00-\ud7a3"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
# Hebrew's and Arabic's vowel marks and Arabic's lengthening stroke, which writers may leave out.
_OPTIONAL_MARKS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
BULLETS = "•‣⁃▪▫◦●○■□►➢✓·"
_LETTER = r"[^\W\d_]"
_CUT = re.compile(
    rf"""
    [{UNSPACED}\u3001-\u3004\u3008-\u3020\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65]
    | [{BULLETS}<>|=;«»„‚…،؛؟।॥¿¡§]
    | [.!?](?=<) | (?<=[\u0300-\u036f])\.\Z
    | (?<![0-9])[,:](?!//) | [,:](?![0-9/])
    | (?<={_LETTER})['’](?={_LETTER})(?!t\Z)
    | (?<=[0-9])\.(?={_LETTER}{{2}}|\Z)
    | (?<={_LETTER}{{2}})\.(?=[A-ZÀ-Þ])
    """,
    re.VERBOSE,
)
# A Korean syllable that is stored as its letters, as macOS does in names and some PDF files do in text.
_DECOMPOSED_SYLLABLE = re.compile("[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?")
_URL = re.compile(r"\w+://|www\.")
_UNSEEN = re.compile(rf"[-‐\u00ad][^\S\n]*\r?\n\s*|[{_OPTIONAL_MARKS}\u00ad]")
_LIGATURE = re.compile("[\ufb00-\ufb06\ufb50-\ufdef\ufe70-\ufefc]")
# A word that goes on in the next line, whatever the case of the script.
HYPHENATION = re.compile(rf"(?<={_LETTER}{{2}})[-‐\u00ad][^\S\n]*\r?\n[^\S\n]*(?={_LETTER}{{2}})")
_ONLY_INVISIBLE = re.compile(f"[{INVISIBLE}]+")


def finer_parts(word: str, cuts_decomposed: bool) -> tuple[tuple[int, int], ...]:
    """The ranges that a token is cut into. A combining mark stays with its letter."""
    end = url.start() if (url := _URL.search(word)) else len(word)
    cuts = {0, len(word), *(bound for match in _CUT.finditer(word, 0, end) for bound in match.span())}
    if cuts_decomposed and not word.isascii():
        cuts.update(bound for match in _DECOMPOSED_SYLLABLE.finditer(word, 0, end) for bound in match.span())
    kept = (cut for cut in sorted(cuts) if cut in (0, len(word)) or not _is_mark(word[cut]))
    return tuple(itertools.pairwise(kept))


def as_read(word: str) -> str:
    """Without a hyphenated break, optional vowel marks and ligatures, and with accents joined to letters."""
    if word.isascii() and "\n" not in word:
        return word
    plain = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _UNSEEN.sub("", word))
    return unicodedata.normalize("NFC", plain) or word


def joined_over_hyphens(text: str, offsets: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Makes one token of a word that a line end has cut."""
    breaks = (
        [m.span() for m in HYPHENATION.finditer(text) if not text[m.end()].isupper()] if "\n" in text else []
    )
    if not breaks:
        return offsets
    inside = {position for start, end in breaks for position in range(start, end + 1)}
    joined: list[tuple[int, int]] = []
    for start, end in offsets:
        if joined and start in inside:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or bool(_ONLY_INVISIBLE.match(character))
