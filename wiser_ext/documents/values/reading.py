"""Gives a document's spans their values, in the document's language."""

import datetime
import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

from wiser_ext.documents.document import Document
from wiser_ext.documents.tokens.languages import ANY_LANGUAGE, ENGLISH
from wiser_ext.documents.values.amounts import Amount, read_amount
from wiser_ext.documents.values.dates import is_in_digits, read_date
from wiser_ext.documents.values.declared import DATE, MONEY, NUMBER, QUANTITY, ValueTypes
from wiser_ext.documents.values.locales import is_sign_of, number_marks
from wiser_ext.documents.values.numbers import ambiguous_mark, shown_decimal_mark
from wiser_ext.documents.values.spelling import plain

Reading = TypeVar("Reading")

_LONGEST_VALUE = 200  # In characters.
_EURO = re.compile("€|eur", re.IGNORECASE)
_SAMPLE_CHARACTERS = 1000
# Differences of log-likelihood between two languages. A few words of either give up to about 4.
_NOISE = 6
_CLEAR_LEAD = 20
_MOST_LANGUAGES = 3  # Each takes time to load.


def values_of(document: Document, value_types: ValueTypes, language: str) -> list[Any]:
    """Returns a value or None for each predicted span, in the form that JSON holds."""
    reader = _Reader(document, value_types, language)
    return [reader.value(text, kind) if kind else None for text, kind in reader.texts_and_kinds]


class _Reader:
    """It finds out about its document's language and decimal mark only once a span needs them."""

    def __init__(self, document: Document, value_types: ValueTypes, language: str) -> None:
        self._text = document.text
        self._declared = value_types
        self._task_language = language
        self.texts_and_kinds = [
            (document.text_of(span), value_types.kinds.get(span.label))
            for span in document.predicted_spans or []
        ]

    def value(self, text: str, kind: str) -> Any:
        if len(text) > _LONGEST_VALUE:
            return None
        if kind == DATE:
            date = self._date(text)
            return date and date.isoformat()
        amount = self._amount(text, kind)
        if amount is None:
            return None
        if kind == NUMBER:
            return amount.number
        if kind != MONEY:
            return {"amount": amount.number, "unit": amount.unit}
        currency = amount.unit or self._currency_of(amount.symbol)
        symbol = {"symbol": amount.symbol} if amount.symbol and not currency else {}
        return {"amount": amount.number, "currency": currency} | symbol

    def _date(self, text: str) -> datetime.date | None:
        read = partial(read_date, text, order=self._declared.date_order)
        if is_in_digits(text):
            # Every language can read digits, so one that finds them ambiguous has a say too.
            dates = {read(None)} - {None} or set(map(read, self._languages))
        elif date := read(self._task_language):
            return date  # Finding the document's language would take longer than a student takes to tag it.
        else:
            # A few words do not overrule the task's language, but a month's name is proof enough.
            dates = set(self._readings(read) or filter(None, map(read, self._likeliest_languages)))
        return dates.pop() if len(dates) == 1 else None

    def _amount(self, text: str, kind: str) -> Amount | None:
        mark = ambiguous_mark(plain(text))
        decimal_mark = self._decimal_mark(mark, bool(_EURO.search(text))) if mark else None
        amounts = self._readings(lambda language: read_amount(text, kind, language, decimal_mark))
        # A unit that only some of the languages know is no disagreement, as the others leave it as written.
        if len({amount.number if kind == QUANTITY else amount for amount in amounts}) != 1:
            return None
        amount = amounts[0]
        # Sums seldom have three decimals. Such a one may as well come from a writer with other habits.
        is_unusual = kind == MONEY and mark and abs(amount.number) < 1000
        return None if is_unusual and not self._given_marks else amount

    def _currency_of(self, symbol: str | None) -> str | None:
        """The task's currency stands for a sign only if that is one of its own: $ is never a euro."""
        code = self._declared.currency
        return code if code and (symbol is None or is_sign_of(symbol, code, self._task_language)) else None

    def _readings(self, read: Callable[[str | None], Reading | None]) -> list[Reading]:
        """Returns what the text means in any language, or else in each that may be the document's."""
        reading = read(None)
        if reading is not None:
            return [reading]
        # A German invoice may well say "3 March 2021".
        for languages in (self._languages, [self._task_language], [ENGLISH]):
            readings = [reading for reading in map(read, languages) if reading is not None]
            if readings:
                return readings
        return []

    def _decimal_mark(self, mark: str, is_in_euros: bool) -> str | None:
        """Returns the decimal mark for a number such as 1,234, if all that bears on it agrees."""
        marks = set(self._given_marks)
        for language in self._languages:
            if self._declared.decimal_mark and language == self._task_language:
                continue
            usual = number_marks(language, is_in_euros)
            if usual is not None:
                marks.add(usual[0])
            # French parts thousands by spaces, so it says nothing of the dot in 1.234.
            if (usual is None or mark not in usual) and not self._given_marks:
                return None
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def _given_marks(self) -> set[str]:
        """These are the task's decimal mark, and those that the document's other amounts show."""
        amounts = (text for text, kind in self.texts_and_kinds if kind and kind != DATE)
        shown = (shown_decimal_mark(plain(text[:_LONGEST_VALUE])) for text in amounts)
        return set(filter(None, [self._declared.decimal_mark, *shown]))

    @cached_property
    def _words(self) -> list[str]:
        words = re.findall(r"[^\W\d_]+", self._text[:_SAMPLE_CHARACTERS])
        return [word.lower() if word.isupper() else word for word in words]

    @cached_property
    def _scores(self) -> dict[str, float]:
        return _language_scores(self._words)

    @cached_property
    def _likeliest_languages(self) -> list[str]:
        best = max(self._scores.values())
        close = [language for language, score in self._scores.items() if best - score < _NOISE]
        return close[:_MOST_LANGUAGES]

    @cached_property
    def _languages(self) -> list[str]:
        """These may be the document's. It is in the task's language unless its words speak against that."""
        task = self._task_language
        likeliest = self._likeliest_languages
        if task not in self._scores:
            # With no language to start from, the likeliest ones must stand out from the rest.
            ranked = list(self._scores.values())
            is_clear = ranked[0] - ranked[_MOST_LANGUAGES] > _NOISE
            return likeliest if is_clear and task == ANY_LANGUAGE else [task]
        lead = self._scores[likeliest[0]] - self._scores[task]
        if lead < _NOISE:
            return [task]
        if lead < _CLEAR_LEAD:
            return [*likeliest, task]
        # Foreign names make a text look foreign, so its words in lower case must not disagree.
        lower_case = [word for word in self._words if word.islower()]
        scores = _language_scores(lower_case)
        return [*likeliest, task] if lower_case and scores[task] >= scores[likeliest[0]] else likeliest


def _language_scores(words: list[str]) -> dict[str, float]:
    """Returns each language's log-likelihood, with the best first."""
    import py3langid

    return dict(py3langid.rank(" ".join(words)))
