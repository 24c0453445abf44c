"""Moves all dates of a document by the same number of days, and writes each as it was written."""

import datetime
import functools
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wiser_ext.documents.values.dates import read_date
from wiser_ext.rules.built_in.identifiers import regions_of
from wiser_ext.workflows.redaction.words import folded, in_case_of

_ORDERS = ("DMY", "MDY", "YMD")
# A move changes the year, the month and the day: it is of whole years and a part of one.
_YEARS = (1, 2)
_DAYS = [day for day in range(40, 326) if 3 < day % 30.44 < 27]
_PART = re.compile(r"\d+|[年月日년월일]|[^\W\d_]+")
_TIME = re.compile(r"(?:T|,? )\d\d?:\d\d(?::\d\d)?\S{0,6}(?: ?[ap]m|h| Uhr)?\Z", re.IGNORECASE)
_ROLES_OF_SIGNS = {"年": "Y", "년": "Y", "月": "M", "월": "M", "日": "D", "일": "D"}
_ENGLISH_ORDINALS = ("st", "nd", "rd", "th")
_LONGEST_FILLER = 4  # Such as "of", "del" or "года".
_LEAP_YEAR = 2000
_MIDDLE = {"M": 7, "D": 15}  # Of a year or a month, for a date that names no more.
_YEARS_WRITTEN = range(1800, 2200)


class _Name(NamedTuple):
    """A month's or a weekday's name, with the others of its form."""

    role: str  # "M" or "W".
    number: int
    names: Sequence[str]  # By their numbers, from 0.


class DateMover:
    def __init__(
        self, locale: str, order: str | None, mentions: Iterable[str], chance: random.Random
    ) -> None:
        """`mentions` are the document's. Unless the task has said the `order`, theirs show it."""
        self._language = locale.partition("_")[0]
        self._order = order or _order_shown_by(mentions) or _usual_order(locale)
        self._move = datetime.timedelta(days=365 * chance.choice(_YEARS) + chance.choice(_DAYS))

    def moved(self, text: str) -> str | None:
        """None if the text is not a date alone. It may lack its day, or its year."""
        time = _TIME.search(text)
        parts = list(_PART.finditer(text, 0, time.start() if time else len(text)))
        words = [part[0] for part in parts]
        names = self._names_among(words)
        roles = self._roles(words, names)
        if roles is None:
            return None
        values = {
            role: names[place].number + 1 if place in names else int(words[place])
            for place, role in roles.items()
        }
        year = values.get("Y", _LEAP_YEAR)
        try:
            year = year + _LEAP_YEAR if year < 100 else year
            date = datetime.date(year, (_MIDDLE | values)["M"], (_MIDDLE | values)["D"]) - self._move
        except (ValueError, OverflowError):
            return None
        return self._written(text, parts, roles, names, date) if year in _YEARS_WRITTEN else None

    def _names_among(self, words: Sequence[str]) -> dict[int, _Name]:
        """In Spanish, "mar" is both a day and a month. Before another month's name, it is the day."""
        months, weekdays = _calendar_names(self._language)
        keys = list(map(folded, words))
        places = [place for place, key in enumerate(keys) if key in months]
        names = {place: weekdays[key] for place, key in enumerate(keys) if key in weekdays}
        return names | {place: months[keys[place]] for place in places[-1:]}

    def _roles(self, words: Sequence[str], names: dict[int, _Name]) -> dict[int, str] | None:
        """Which word is the day, which the month and which the year."""
        numbers = [place for place, word in enumerate(words) if word.isdecimal()]
        others = [word for place, word in enumerate(words) if place not in numbers and place not in names]
        if any(
            len(word) > _LONGEST_FILLER or word.istitle() for word in others if word not in _ROLES_OF_SIGNS
        ):
            return None
        if any(folded(word) in _calendar_names(self._language)[0] for word in others):
            return None  # It names two months.
        roles = {place: "M" for place, name in names.items() if name.role == "M"}
        digits = [words[place] for place in numbers]
        signs = [_ROLES_OF_SIGNS.get("".join(words[place + 1 : place + 2])) for place in numbers]
        if digits and all(signs):
            of_numbers = "".join(map(str, signs))
        elif roles:
            of_numbers = "".join(
                "Y" if len(number) == 4 or int(number[:4]) > 31 else "D" for number in digits
            )
            of_numbers = "DY" if of_numbers == "DD" and numbers[1] > min(roles) else of_numbers
        else:
            of_numbers = self._order_of(digits)
        roles |= dict(zip(numbers, of_numbers, strict=False))
        shape = "".join(sorted(roles.values()))
        is_whole = len(of_numbers) == len(numbers) and all(len(number) <= 4 for number in digits)
        return roles if is_whole and shape in ("DMY", "MY", "DM", "Y", "M") else None

    def _order_of(self, digits: Sequence[str]) -> str:
        if len(digits) == 3:
            possible = [order for order in (self._order, *_ORDERS) if _is_date_in(order, digits)]
            return possible[0] if possible else ""
        lengths = [len(number) for number in digits]
        if 4 in lengths:
            return "".join("Y" if length == 4 else "M" for length in lengths)
        return self._order.replace("Y", "") if lengths == [2, 2] else ""

    def _written(
        self,
        text: str,
        parts: Sequence[re.Match[str]],
        roles: dict[int, str],
        names: dict[int, _Name],
        date: datetime.date,
    ) -> str:
        values = {"Y": date.year, "M": date.month, "D": date.day}
        short = [parts[place][0] for place, role in roles.items() if role != "Y" and place not in names]
        is_all_digits = not any(part[0].isalpha() for part in parts)
        is_padded = any(number[0] == "0" for number in short) or (
            is_all_digits and min(map(len, short), default=0) > 1
        )
        written = []
        position = 0
        for place, part in enumerate(parts):
            word = part[0]
            if place in names:
                number = date.month - 1 if names[place].role == "M" else date.weekday()
                word = in_case_of(word, names[place].names[number])
            elif roles.get(place) == "Y":
                word = f"{date.year:04}"[-max(len(word), 2) :]
            elif place in roles:
                word = str(values[roles[place]]).zfill(2 if is_padded else 1)
            elif roles.get(place - 1) == "D" and part.start() == position:
                word = _ordinal_ending(word, date.day)
            written += [text[position : part.start()], word]
            position = part.end()
        return "".join(written) + text[position:]


def _ordinal_ending(ending: str, day: int) -> str:
    """That of English changes with the day. The French "1er" and the Spanish "1º" are for the first alone."""
    if ending.lower() in _ENGLISH_ORDINALS:
        has_its_own = day % 10 in (1, 2, 3) and day // 10 != 1
        return in_case_of(ending, _ENGLISH_ORDINALS[day % 10 - 1 if has_its_own else -1])
    return "" if ending in ("er", "º") and day != 1 else ending


def _is_date_in(order: str, digits: Sequence[str]) -> bool:
    by_role = dict(zip(order, digits, strict=True))
    year = by_role["Y"] if len(by_role["Y"]) != 2 else f"20{by_role['Y']}"
    return len(year) == 4 and read_date(f"{year}-{by_role['M']}-{by_role['D']}") is not None


def _order_shown_by(mentions: Iterable[str]) -> str | None:
    """A date such as 13/04/2021 shows that 03/04/2021 beside it has the day first too."""
    shown = Counter[str]()
    for mention in mentions:
        digits = re.findall(r"\d+", mention)
        orders = [order for order in _ORDERS[:2] if len(digits) == 3 and _is_date_in(order, digits)]
        shown.update(orders if len(orders) == 1 else [])
    return max(shown, key=shown.__getitem__, default=None)


@functools.cache
def _usual_order(locale: str) -> str:
    from babel import Locale, UnknownLocaleError

    try:
        pattern = (
            Locale.parse(f"{locale.partition('_')[0]}_{regions_of(locale)[0]}").date_formats["short"].pattern
        )
    except (UnknownLocaleError, ValueError):
        return _ORDERS[0]
    order = "".join(dict.fromkeys(re.findall("[DMY]", pattern.upper())))
    return order if order in _ORDERS else _ORDERS[0]


@functools.cache
def _calendar_names(language: str) -> tuple[dict[str, _Name], dict[str, _Name]]:
    """The months and the weekdays, by their folded names in this language and in English."""
    from babel import Locale, localedata

    months: dict[str, _Name] = {}
    weekdays: dict[str, _Name] = {}
    for locale in map(Locale, filter(localedata.exists, (language, "en"))):
        for role, known, forms in (("M", months, locale.months), ("W", weekdays, locale.days)):
            lists = [
                [name.rstrip(".") for _, name in sorted(forms[context][width].items())]
                for width in ("wide", "abbreviated")
                for context in ("format", "stand-alone")
            ]
            # People shorten names in more ways than the standard does, as in "Sept" or "Okt".
            lists += [[name[:length] for name in lists[0]] for length in (3, 4) if role == "M"]
            for names in lists:
                for number, name in enumerate(names if len(set(names)) == len(names) else []):
                    if name.isalpha() and len(name) > 2:
                        known.setdefault(folded(name), _Name(role, number, names))
    return months, weekdays
