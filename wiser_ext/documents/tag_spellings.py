"""The ways in which files spell a tag: B-PER, B_PER, PER-B, b-per, a bare B, or a bare type."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from wiser_ext.sequences.spans import OUTSIDE

Spelling = Literal["outside", "untyped", "prefix", "suffix", "lower"]
PLACEHOLDERS = ("_", "-", "--", "*", "")  # What stands in a cell that says nothing.
UNTYPED = "ENT"  # The type of a tag or vote that names none.

_TYPED: dict[Spelling, re.Pattern[str]] = {
    "prefix": re.compile(r"(?P<position>[BIMLEUS])[-_:](?P<type>\S.*)"),
    "suffix": re.compile(r"(?P<type>\w.*)[-_](?P<position>[BIMLEUS])"),
    "lower": re.compile(r"(?P<position>[bimleus])[-_](?P<type>\S.*)"),
}
TYPED_SPELLINGS = tuple(_TYPED)


@functools.lru_cache(2**12)
def spelling_of(cell: str) -> Spelling | None:
    """None for a bare type, which could be any word."""
    if cell in (OUTSIDE, "o"):
        return "outside"
    if cell in ("B", "I"):
        return "untyped"
    return next((spelling for spelling, pattern in _TYPED.items() if pattern.fullmatch(cell)), None)


@functools.lru_cache(2**12)
def standard_tag(cell: str, spelling: Spelling | None) -> str:
    """As in B-PER. `spelling` is that of the cell's column, which settles a case like "B-L"."""
    if cell in (OUTSIDE, "o", "0", *PLACEHOLDERS):
        return OUTSIDE
    if cell in ("B", "I") or (spelling == "untyped" and cell in ("E", "S", "L", "U", "M")):
        return f"{cell}-{UNTYPED}"
    if spelling in _TYPED:
        for own in (spelling, spelling_of(cell)):
            if own in _TYPED and (match := _TYPED[own].fullmatch(cell)):
                return f"{match['position'].upper()}-{match['type']}"
    return cell


def main_spelling(counts: Counter[Spelling | None]) -> Spelling | None:
    """That of most entity tags. None if they are bare types."""
    if counts["prefix"]:
        return "suffix" if counts["suffix"] > counts["prefix"] else "prefix"
    spellings: list[Spelling] = ["suffix", "lower", "untyped"]
    commonest = max(spellings, key=counts.__getitem__)
    return commonest if counts[commonest] and 3 * counts[commonest] >= counts[None] else None


def standard_tags(cells: Sequence[str]) -> list[str]:
    spelling = main_spelling(Counter(map(spelling_of, cells)))
    return [standard_tag(cell, spelling) for cell in cells]
