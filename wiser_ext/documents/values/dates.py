"""Reads a whole date. dateparser knows each language's words, and the numbers are placed here.

Its own parser guesses even when it is set to be strict: it reads "3-5 March 2021" as 3 March.
"""

import datetime
import functools
import re

from wiser_ext.documents.values.locales import short_date_pattern
from wiser_ext.documents.values.spelling import plain

_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_YEARS = range(1500, 2400)  # Others are of another calendar, such as the Thai or the Persian one.
_YEARS_AHEAD = 20  # A year of two digits lies at most so far in the future, as in Unicode's own libraries.

_TIME = re.compile(
    r"(?:T|,? )\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]\.?m\.?)?| ?[ap]m)"
    r"(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?$",
    re.IGNORECASE,
)
_UNKNOWN_FILLERS = re.compile(r"(?<=\d)\.?º|\b(?:am|den|dem|vom) (?=\d)", re.IGNORECASE)  # To dateparser.
_IN_DIGITS = re.compile(r"(\d{1,4}) ?([-./]) ?(\d\d?) ?\2 ?(\d{1,4})")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日号號일]|(19\d\d|20\d\d)(\d\d)(\d\d)")
# A date with a month's name, with D for a day, M for the name, Y for a whole year and y for a short one.
_NAMED_SHAPES = ("DMY", "MDY", "YMD", "DMy")


@functools.lru_cache(maxsize=2**16)
def read_date(text: str, language: str | None = None, order: str | None = None) -> datetime.date | None:
    """Returns the one day that the text can mean, or None.

    Args:
        text: A date with its day, month and year. A time after it is passed over.
        language: The language of its words. Without one, only digits are read.
        order: DMY, MDY or YMD, for digits that do not show their order.
    """
    text = _without_time(text)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(None, match.groups())
        return _date(year, month, day)
    if _IN_DIGITS.fullmatch(text) or language is None:
        return _from_digits(text, language, order)
    return _from_words(text, language, order)


def is_in_digits(text: str) -> bool:
    """Tells whether the text has the form of 03/04/21."""
    return _IN_DIGITS.fullmatch(_without_time(text)) is not None


def lacks_order(text: str) -> bool:
    """Tells whether the text would be a date, if only the order of its parts were known."""
    return any(read_date(text, "en", order) for order in ("DMY", "MDY", "YMD"))


def _without_time(text: str) -> str:
    return _TIME.sub("", plain(text)).strip(" .,;:()")


def _from_digits(text: str, language: str | None, order: str | None) -> datetime.date | None:
    match = _IN_DIGITS.fullmatch(text)
    if match is None:
        return None
    first, separator, second, third = match.groups()
    readings = {
        "DMY": _date(third, second, first),
        "MDY": _date(third, first, second),
        "YMD": _date(first, second, third),
    }
    if len(first) == 4:
        return readings["YMD"]
    possible = set(filter(None, readings.values()))
    if len(third) == 4 and len(possible) == 1:
        return possible.pop()
    if separator == ".":
        if language is None:
            return None
        # Where dates have dots, as in German, the day comes first in every country.
        if re.match(r"d+\. ?M", short_date_pattern(language)):
            return readings["DMY"] if order in (None, "DMY") else None
    if order is not None:
        return readings[order]
    # 31/02/21 is more likely a typing error than a day in 2031.
    return possible.pop() if len(possible) == 1 and not readings["YMD"] else None


def _from_words(text: str, language: str, order: str | None) -> datetime.date | None:
    if len(re.findall(r"\d+", text)) < 2:  # dateparser makes a 1 of the article in "a March 2021".
        return None
    english = _TIME.sub("", _in_english(_UNKNOWN_FILLERS.sub("", text), language))
    english = re.sub(r"(?<=\d{4}) year\W*$", "", english)  # As in the Russian "2021 года".
    weekdays = [name for name in _WEEKDAYS if name in english]
    for name in weekdays:
        english = english.replace(name, "")
    english = english.strip(" .,-")
    date = _from_digits(english, language, order) or _with_named_month(english, language, order)
    return date if date and weekdays in ([], [_WEEKDAYS[date.weekday()]]) else None


def _in_english(text: str, language: str) -> str:
    from dateparser.conf import settings
    from dateparser.languages.loader import default_loader

    try:
        locale = default_loader.get_locale(language)
    except ValueError:  # dateparser does not know the language.
        return ""
    return " ".join(locale.translate(text.lower(), settings=settings).split())


def _with_named_month(english: str, language: str, order: str | None) -> datetime.date | None:
    parts: dict[str, str] = {}
    for word in re.findall(r"\d+|[^\W\d]+|[^\w\s.,/'-]", english):
        if word in _MONTHS:
            role = "M"
            word = str(_MONTHS.index(word) + 1)
        elif word.isdecimal():
            role = "Y" if len(word) == 4 else "y" if "D" in parts else "D"
        else:
            return None
        if role in parts:
            return None
        parts[role] = word
    if "".join(parts) not in _NAMED_SHAPES:
        return None
    if "y" in parts and (order == "YMD" or short_date_pattern(language).startswith("y")):
        return None
    return _date(parts.get("Y") or parts["y"], parts["M"], parts["D"])


def _date(year: str, month: str, day: str) -> datetime.date | None:
    whole_year = int(year)
    if len(year) == 2:
        latest = datetime.date.today().year + _YEARS_AHEAD
        whole_year = latest - (latest - whole_year) % 100
    if whole_year not in _YEARS or len(day) > 2 or len(month) > 2:
        return None
    try:
        return datetime.date(whole_year, int(month), int(day))
    except ValueError:
        return None
