"""Reads a number, a sum of money or a quantity. Any word that is not understood leaves it unread.

price-parser is not used, since it reads "(1,200.00)" as positive, "$2.5 million" as 2.5 and "5-10 €" as 5.
"""

import functools
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from wiser_ext.documents.values.declared import MONEY, NUMBER, QUANTITY
from wiser_ext.documents.values.locales import currencies, currency_codes, key_of, multipliers, units
from wiser_ext.documents.values.numbers import Numeral, find_numeral, number_in_words
from wiser_ext.documents.values.spelling import plain

_BRACKETED = re.compile(r"([^()\d]*)\(([^()]*\d[^()]*)\)([^()\d]*)")
# One word, or words with slashes, as in mg/kg/day. Its only digits are the powers of m2 and m3.
_UNIT = re.compile(r"(?:m[23]|[^\W\d_]|[%‰°℃℉/])+")
_EXACT_DIGITS = 15  # That a float holds.


class Amount(NamedTuple):
    """A number with its unit or its currency's code. `symbol` is a sign that several currencies share."""

    number: int | float
    unit: str | None = None
    symbol: str | None = None


@functools.lru_cache(maxsize=2**16)
def read_amount(
    text: str, kind: str, language: str | None = None, decimal_mark: str | None = None
) -> Amount | None:
    """Returns the one amount that the text can mean, or None.

    Args:
        text: The text of a span.
        kind: "number", "money" or "quantity".
        language: The language of its words. Without one, only what all languages write alike is read.
        decimal_mark: It decides whether 1,234 is about a thousand or about one.
    """
    text = plain(text).rstrip(" .,;:")
    bracketed = _BRACKETED.fullmatch(text)
    if bracketed:
        text = " ".join(bracketed.groups()).strip()
        # Accounts put a loss in brackets, but prose puts a count or a dose in them too.
        if kind == QUANTITY or (kind == NUMBER and text.isdecimal()):
            return None
    numeral = find_numeral(text, language, decimal_mark)
    numeral = numeral and _with_sign(numeral, bool(bracketed), kind)
    if numeral is None:
        return None
    number, after = _multiplied(numeral, kind, language)
    if number != int(number) and len(number.normalize().as_tuple().digits) > _EXACT_DIGITS:
        return None
    amount = Amount(int(number) if number == int(number) else float(number))
    if kind == MONEY:
        return _with_currency(amount, numeral.before, after, language)
    if numeral.before and not (kind == QUANTITY and numeral.before == "%" and not after):  # Turkish has %5.
        return None
    unit = numeral.before or after
    if kind == QUANTITY and unit:
        return _with_unit(amount, unit, language)
    return None if unit else amount


def _with_sign(numeral: Numeral, is_bracketed: bool, kind: str) -> Numeral | None:
    before = numeral.before.strip()
    after = numeral.after.rstrip()
    minus_signs = before.count("-") + is_bracketed
    if after.startswith("-") and after[1:2].isalpha() and kind == QUANTITY:  # As in "a 30-day term".
        after = after[1:]
    elif after == "-" or after.startswith("- "):  # Bookkeeping programs print the minus last.
        minus_signs += 1
        after = after[1:]
    if minus_signs > 1 or numeral.before.endswith(" - "):  # A dash between spaces may be no minus.
        return None
    number = -numeral.number if minus_signs else numeral.number
    return Numeral(before.strip("+- "), number, after.strip())


def _multiplied(numeral: Numeral, kind: str, language: str | None) -> tuple[Decimal, str]:
    """Returns the number times a word such as "million" that follows it, and the text after that."""
    factors = multipliers(language) if language else {}
    for name in sorted(factors, key=len, reverse=True) if numeral.after else []:
        written = numeral.after[: len(name)]
        rest = numeral.after[len(name) :]
        is_whole_word = not rest[:1].isalpha() or unicodedata.east_asian_width(name[-1]) == "W"
        # Outside a sum of money, 5 m may be metres, and 5 K a temperature.
        is_letter = len(name) == 1 and name.isascii()
        may_be_unit = is_letter and (kind == QUANTITY or (kind == NUMBER and written not in "kKM"))
        may_be_thousand = name == "t" and not numeral.before  # $5T is a trillion, but 5 T€ is German.
        if written.casefold() == name and is_whole_word and not (may_be_unit or may_be_thousand):
            # The word after it is in "2 millions d'euros" and "2 millones de euros".
            return numeral.number * factors[name], re.sub(r"^\.? *(d[ei] |d')?", "", rest)
    return numeral.number, numeral.after


def _with_currency(amount: Amount, before: str, after: str, language: str | None) -> Amount | None:
    names = [name for name in (before, after) if name]
    codes = set()
    for name in names:
        if name in currency_codes():
            codes.add(name)
            continue
        known = _known_currencies(language)
        key = key_of(name)
        if key in known and (language or not any(map(str.isalpha, key))):
            codes.add(known[key] or "")
        elif language is None or not _is_sign(name):
            return None
    codes.discard("")
    if len(codes) > 1:
        return None
    if codes:
        return amount._replace(unit=codes.pop())
    return amount._replace(symbol=names[0] if names else None)


def _is_sign(name: str) -> bool:
    """Tells whether it is a sign such as ₽ or C$, even if the language has no currency for it."""
    return unicodedata.category(name[-1]) == "Sc" and name[:-1] in ("", "C", "S", "AU", "CAN", "SG")


@functools.cache
def _known_currencies(language: str | None) -> dict[str, str | None]:
    """Every language also uses the English signs, and some codes in lower case."""
    common_codes = {code.lower(): code for code in ("EUR", "USD", "GBP", "CHF")}
    return currencies("en") | common_codes | currencies(language or "en")


def _with_unit(amount: Amount, unit: str, language: str | None) -> Amount | None:
    """A unit that the language does not know stays as it is written."""
    if language is None:
        return amount._replace(unit=unit) if units("en").get(unit) == unit else None
    name = key_of(unit) if len(unit) > 3 else unit  # The case of a symbol matters: Mg is not mg.
    symbol = units(language).get(name) or units("en").get(name)
    if symbol is None:
        is_fraction = any(unicodedata.category(letter) == "No" and letter not in "²³" for letter in unit)
        is_word = _UNIT.fullmatch(unit) and not is_fraction and unit[0] not in "²³"
        if not is_word or number_in_words(unit, language) is not None:
            return None
    return amount._replace(unit=symbol or unit)
