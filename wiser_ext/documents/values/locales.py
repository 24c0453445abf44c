"""What a language calls its currencies, units and large numbers, from Unicode's locale data in Babel."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from wiser_ext.documents.values.spelling import plain

# Regions whose words differ from those of the language's main region, as "bn" and "litre" do.
_OTHER_REGIONS = {"en": ["en_GB"], "pt": ["pt_PT"], "zh": ["zh_Hant"]}
# Mexico writes 1,234.5, and Spain 1.234,5. Egypt and Morocco differ in the same way.
_WITHOUT_ONE_DECIMAL_MARK = ("es", "ar")
# The locale data gives each of these to one currency, which is a guess at the writer's country.
_SHARED_SIGNS = ("$", "¥", "kr", "rs", "fr", "元", "원", "руб")
# Names of other units mean different sizes from place to place: a German Pfund is no pound.
_EXACT_UNITS = re.compile(
    r"(?!consumption|concentr|pressure|graphics|force)\w+-.*"
    r"(gram|meter|liter|watt|volt|ampere|hertz|byte|celsius|fahrenheit|hectare).*|concentr-percent"
)
_DURATION = re.compile(r"duration-(year|month|week|day|hour|minute|second)")


def key_of(name: str) -> str:
    """Returns the form in which a name is looked up."""
    return plain(name).casefold().rstrip(".")


@functools.cache
def _locales(language: str) -> list[Locale]:
    try:
        return [Locale.parse(name) for name in (language, *_OTHER_REGIONS.get(language, ()))]
    except (UnknownLocaleError, ValueError):
        return []


def number_marks(language: str, is_in_euros: bool) -> tuple[str, str] | None:
    """Returns the decimal mark and the separator of thousands, if the language settles them."""
    is_of_spain = language == "es" and is_in_euros
    if (language in _WITHOUT_ONE_DECIMAL_MARK and not is_of_spain) or not _locales(language):
        return None
    symbols = _locales(language)[0].number_symbols["latn"]
    return symbols["decimal"], symbols["group"]


def short_date_pattern(language: str) -> str:
    """Returns a pattern such as dd.MM.yy, or nothing for an unknown language."""
    return "".join(locale.date_formats["short"].pattern for locale in _locales(language)[:1])


@functools.cache
def multipliers(language: str) -> dict[str, int]:
    """Returns the factor of words such as "million", "Mio." and "万"."""
    factors = {}
    for locale in reversed(_locales(language)):
        for by_plural in locale.compact_decimal_formats.values():
            for patterns in by_plural.values():
                for size, pattern in patterns.items():
                    match = re.fullmatch(r"(0+)([^0]+)", pattern.pattern)
                    if match:
                        factors[key_of(match[2].replace("'", ""))] = int(size) // 10 ** (len(match[1]) - 1)
    return factors


@functools.cache
def currency_codes() -> frozenset[str]:
    return frozenset(get_global("all_currencies"))


@functools.cache
def currencies(language: str) -> dict[str, str | None]:
    """Returns the code of each sign and name, or None for one that several share, such as "dollars"."""
    whole_names = []
    single_words = []
    for locale in _locales(language):
        for code, name in _currency_names(locale):
            key = key_of(name)
            whole_names.append((key, code))
            words = key.split()
            single_words += [(word, code) for word in (words[0], words[-1]) if len(word) > 2]
        signs = locale.currency_symbols.items()
        whole_names += [(key_of(sign), code) for code, sign in signs if sign != code]
    return _unless_shared(single_words) | _unless_shared(whole_names) | dict.fromkeys(_SHARED_SIGNS)


@functools.cache
def is_sign_of(symbol: str, code: str, language: str) -> bool:
    """Tells whether a currency may be written so, in this language, in English or in its own country."""
    locales = [*_locales(language), *_locales("en")]
    home = get_global("likely_subtags").get(f"und_{code[:2]}")  # A code starts with its country's.
    locales += _locales(home) if home else []
    names = [locale.currency_symbols.get(code, "") for locale in locales]
    names += [name for locale in locales for named, name in _currency_names(locale) if named == code]
    return any(key_of(symbol) in key_of(name) for name in names)


def _currency_names(locale: Locale) -> Iterator[tuple[str, str]]:
    yield from locale.currencies.items()
    # Babel has no public name for the plural forms, nor for the patterns of units.
    for code, forms in locale._data["currency_names_plural"].items():
        yield from ((code, name) for name in forms.values())


@functools.cache
def units(language: str) -> dict[str, str | None]:
    """Returns one symbol for all spellings of a unit. Names are in lower case, and symbols as written."""
    british = Locale.parse("en_GB")._data["unit_patterns"]
    spellings = []
    for unit in british:
        if duration := _DURATION.fullmatch(unit):
            symbol = duration[1]
        elif _EXACT_UNITS.fullmatch(unit):
            symbol = _without_number(british[unit]["short"]["other"])
        else:
            continue
        for locale in _locales(language):
            patterns = locale._data["unit_patterns"].get(unit, {})
            spellings += [(_without_number(form), symbol) for form in patterns.get("short", {}).values()]
            spellings += [
                (key_of(_without_number(form)), symbol) for form in patterns.get("long", {}).values()
            ]
    return _unless_shared(spellings)


def _without_number(pattern: str) -> str:
    return plain(pattern.replace("{0}", "")).rstrip(".")


def _unless_shared(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    meanings = defaultdict(set)
    for name, meaning in pairs:
        meanings[name].add(meaning)
    return {name: min(meant) if len(meant) == 1 else None for name, meant in meanings.items()}
