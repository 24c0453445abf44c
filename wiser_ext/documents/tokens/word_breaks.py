"""Where the default tokenizer departs from spaCy, whose rules leave "(ISO)-induced" and "D." in one piece."""

import itertools
import re
from collections.abc import Iterator

# Characters that take no room: the soft hyphen, zero-width and direction marks, and variation selectors.
INVISIBLE = "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_BREAK = re.compile(
    rf"""
    [()\[\]{{}}"“”]
    | (?<![0-9][eE])\+
    | (?<![0-9])/ | /(?![0-9])
    | (?<=[^\W\d])[-‐‑–]+ | (?<=[)\]+])[-‐‑–]+ | [-‐‑–]+(?![-‐‑–0-9])
    | (?<=[)\]])[.,;:]
    | (?<=[{INVISIBLE}])[.,;:!?]+$
    """,
    re.VERBOSE,
)
# A last capital keeps its full stop in "U.S.", but not in "vitamin D." or "AmB."
_FINAL_STOP = re.compile(r"[^.]*[A-Z]\.|[a-z]\.")
_ADDRESS = re.compile(r"\w+://|www\.|[\w.+-]+@\w")
_SHORT_FORM = re.compile(r"(?<![\w.-])(?:[A-Z][a-z]{1,7}|spp?|subsp|var|approx|resp|al|etc|cf)\.[^\S\n]*\Z")
_LONGEST_WORD = 200


def word_parts(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The ranges that one of spaCy's tokens is cut into. Addresses and runs of marks stay whole."""
    word = text[start:end]
    if len(word) > _LONGEST_WORD or _ADDRESS.match(word) or not any(map(str.isalnum, word)):
        yield start, end
        return
    cuts = {0, len(word), *(bound for match in _BREAK.finditer(word) for bound in match.span())}
    if _FINAL_STOP.fullmatch(word) and not text[end : end + 2].lstrip().islower():
        cuts.add(len(word) - 1)
    yield from itertools.pairwise(start + cut for cut in sorted(cuts))


def follows_short_form(text: str, start: int) -> bool:
    """Whether a lower-case word follows a full stop that ends no sentence, as in "Staph. aureus"."""
    return text[start].islower() and _SHORT_FORM.search(text, max(start - 12, 0), start) is not None
