"""Finds the one number in a text, and what stands around it."""

import contextlib
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from text_to_num import text2num

_DIGITS = re.compile(r"(?:(?<![^\W\d])\.)?[0-9]+(?:[.,' ·][0-9]+)*")
_NUMBER = re.compile(
    r"""(?P<whole>
            [0-9]*
            | [1-9][0-9]{0,2} (?P<group>[.,'\ ]) [0-9]{3} (?: (?P=group) [0-9]{3} )*
            | [1-9][0-9]? (?: ,[0-9]{2} )+ (?P<indian_group>,) [0-9]{3}
        )
        (?: (?P<mark>[.,·]) (?P<fraction>[0-9]+) )?""",
    re.VERBOSE,
)
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_NO_CENTS = re.compile(r"^[.,/]-+")  # As in 100,- or 100/-.


class Numeral(NamedTuple):
    """A number without its sign, and the text on either side of it."""

    before: str
    number: Decimal
    after: str


def ambiguous_mark(text: str) -> str | None:
    """Returns the comma of 1,234 or the dot of 1.234, either of which may part thousands or decimals."""
    digits = _DIGITS.search(text)
    match = _AMBIGUOUS.fullmatch(digits[0]) if digits else None
    return match[1] if match else None


def shown_decimal_mark(text: str) -> str | None:
    """Returns the decimal mark of a text's writer, if a number such as 12,50 or 1.234.567 shows it."""
    digits = _DIGITS.search(text)
    match = _NUMBER.fullmatch(digits[0]) if digits and not ambiguous_mark(text) else None
    if match is None:
        return None
    return match["mark"] if match["mark"] in (".", ",") else {".": ",", ",": "."}.get(match["group"])


def find_numeral(text: str, language: str | None, decimal_mark: str | None) -> Numeral | None:
    """Returns the text's first number, in digits or else in words, if that has only one reading."""
    digits = _DIGITS.search(text)
    if digits is None:
        return _from_words(text, language) if language else None
    number = _from_digits(digits[0], decimal_mark)
    if number is None:
        return None
    return Numeral(text[: digits.start()], number, _NO_CENTS.sub("", text[digits.end() :]))


def number_in_words(text: str, language: str) -> int | None:
    """Returns the number that all of the text spells out."""
    if len(text) == 1:  # Chinese and Japanese digits are letters.
        number = unicodedata.numeric(text, 0.5)
        return int(number) if text.isalpha() and number.is_integer() else None
    with contextlib.suppress(ValueError):
        return int(text2num(text.lower(), language))
    return None


def _from_digits(digits: str, decimal_mark: str | None) -> Decimal | None:
    if ambiguous := _AMBIGUOUS.fullmatch(digits):
        if decimal_mark is None:
            return None
        return Decimal(digits.replace(ambiguous[1], "." if ambiguous[1] == decimal_mark else ""))
    match = _NUMBER.fullmatch(digits)
    if match is None or (match["mark"] and match["mark"] in (match["group"], match["indian_group"])):
        return None
    whole = re.sub(r"\D", "", match["whole"])
    return Decimal(f"{whole}.{match['fraction']}" if match["mark"] else whole)


def _from_words(text: str, language: str) -> Numeral | None:
    words = text.split()
    for count in range(len(words), 0, -1):
        number = number_in_words(" ".join(words[:count]), language)
        if number is not None:
            is_vague = _is_vague(words[0], language)
            return None if is_vague else Numeral("", Decimal(number), " ".join(words[count:]))
    return None


def _is_vague(first_word: str, language: str) -> bool:
    """text2num reads "hundreds" as 100, and "Millionen" as one million."""
    number = number_in_words(first_word, language)
    is_plural = number in (100, 1000) and first_word.lower().endswith("s")
    return is_plural or number in (10**6, 10**9, 10**12)
