"""Made-up names, places, numbers and dates in the stead of real ones."""

import importlib.util
import random
import re
import string
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import Any

from wiser_ext.rules.built_in.identifiers import CARD, EMAIL, IBAN, PHONE, find_identifiers, regions_of
from wiser_ext.workflows.redaction.dates import DateMover
from wiser_ext.workflows.redaction.kinds import Kinds
from wiser_ext.workflows.redaction.spreading import stems_of
from wiser_ext.workflows.redaction.surrogate_store import SurrogateStore
from wiser_ext.workflows.redaction.words import (
    WORD,
    folded,
    in_case_of,
    is_unspaced,
    key_of_name,
    spaced_words,
)

Mention = tuple[str, str]  # Its text and its type.

_KINDS_OF_IDENTIFIERS = {EMAIL: "mail", PHONE: "number", IBAN: "number", CARD: "number"}
# Faker's provider and method for each kind that it makes as a whole.
_MADE_BY_FAKER = {
    "street": ("address", "street_address"),
    "city": ("address", "city"),
    "country": ("address", "country"),
    "organisation": ("company", "company"),
}
_FEWEST_DIGITS = 3
_COUNTRY_CODE = re.compile(r"\+\d{1,3}(?=\D)|[A-Z]{2}(?=\d\d(?: ?\w){11})")
_TITLES = frozenset("dr dra prof profa mr mrs ms miss sr sra srta dna herr frau mme mlle dott sig".split())
_ELIDED = re.compile(r"\b\w['’](?=\w)")  # The O of O'Brien is no initial.
_LONGEST_NAME = 6  # In words.
_LONGEST_UNSPACED_SURNAME = 3


class Surrogates:
    """A person's name is replaced word by word, so that a surname alone matches the full name."""

    def __init__(
        self,
        store: SurrogateStore,
        locale: str,
        kinds: Kinds,
        stop_words: Collection[str],
        date_order: str | None,
    ) -> None:
        self.store = store
        self._locale = locale
        self._language = locale.partition("_")[0]
        self._kinds = kinds
        self._stop_words = stop_words
        self._date_order = date_order
        self._hidden_words = set[str]()  # Of the document at hand, folded.
        self._doubtful: Collection[str] = ()
        # The surrogates of that document's given names (True) and surnames, by their stems and initials.
        self._by_stem: dict[tuple[bool, str], str] = {}

    def for_document(
        self, mentions: Sequence[Mention], texts: Sequence[str], doubtful: Collection[str]
    ) -> dict[Mention, str | None]:
        """None stands for a mention that can get no surrogate.

        The `doubtful` words, which are folded, are more likely ordinary ones. A made-up name in their stead
        would make the text say something false, so they get one only if they have had it before.
        """
        self._doubtful = doubtful
        distinct = list(dict.fromkeys(mentions))
        self._hidden_words = {folded(word) for text, _ in distinct for word in spaced_words(text)}
        self._by_stem = {}
        chance = random.Random(self.store.digest("dates", *texts))
        dates = DateMover(self._locale, self._date_order, [text for text, _ in distinct], chance)
        # A full name shows which of its words is the surname, so it goes first.
        distinct.sort(key=lambda mention: _fullness(mention[0]), reverse=True)
        return {mention: self._surrogate(*mention, dates) for mention in distinct}

    def _surrogate(self, text: str, type_name: str, dates: DateMover) -> str | None:
        kind = self._kinds.given.get(type_name) or self._kind_of_identifier(text) or self._kinds.of(type_name)
        keys = list(map(key_of_name, spaced_words(text)))
        is_met_before = all(len(key) > 1 and self.store.known("name", key) for key in keys)
        if is_met_before and type_name not in self._kinds.given:
            return self._person(text)  # The model may give a surname another type where it stands alone.
        if kind == "type":
            return None
        digits = sum(map(str.isdigit, text))
        # Without its type's word for it, "2005" may be a code and "Julio" a person.
        may_be_a_date = kind == "date" or (kind is None and digits and not text.isdigit())
        if may_be_a_date and (moved := dates.moved(text)):
            return moved
        is_code = digits >= _FEWEST_DIGITS and not re.search(r"[^\W\d_]{4}", text)
        if kind == "date":
            return None
        if (kind == "number" and digits) or is_code:
            return self._number(text)
        if kind == "mail":
            return self._mail(text) if "@" in text else None
        if all(folded(word) in self._doubtful for word in WORD.findall(text)):
            return self._person(text) if is_met_before else None
        if kind == "person" or (kind is None and self._is_known_person(text)):
            return None if digits else self._person(text)
        return self._whole(kind, text) if kind in _MADE_BY_FAKER else None

    def _kind_of_identifier(self, text: str) -> str | None:
        for start, end, name in find_identifiers(text, ()):
            if end - start == len(text):
                return _KINDS_OF_IDENTIFIERS[name]
        return None

    def _number(self, text: str) -> str:
        """It keeps the form and the country. The same characters in other groups get the same surrogate."""
        key = key_of_name(text)
        country = _COUNTRY_CODE.match(text)
        kept = country[0] if country and re.search(r"\d", text[country.end() :]) else ""
        chance = random.Random(self.store.digest("number", key))

        def another(character: str) -> str:
            if character.isalpha():
                return in_case_of(character, chance.choice(string.ascii_uppercase))
            return chance.choice(string.digits) if character.isalnum() else character

        while True:
            surrogate = kept + "".join(map(another, text[len(kept) :]))
            if key_of_name(surrogate) != key:
                return surrogate

    def _mail(self, text: str) -> str | None:
        """Its domain is reserved for examples, so it is nobody's."""
        return self._given("mail", folded(text), self._faker.safe_email, "")

    def _whole(self, kind: str, text: str) -> str | None:
        provider, method = _MADE_BY_FAKER[kind]
        is_ordinary_word = text.islower() and " " not in text and kind != "city"
        if not self._is_in_our_language(provider) or is_ordinary_word:
            return None
        draw = getattr(self._faker, method)
        surrogate = self._given(kind, key_of_name(text), lambda: " ".join(draw().split()), "-")
        return surrogate and (surrogate if text[0].isdigit() else in_case_of(text, surrogate))

    def _person(self, text: str) -> str | None:
        text = _ELIDED.sub("", text)
        words = spaced_words(text)
        if not self._is_in_our_language("person") or not 0 < len(words) <= _LONGEST_NAME:
            return None
        has_capitals = text != text.lower()
        names = [
            word for word in words if folded(word) not in _TITLES and not (has_capitals and word.islower())
        ]
        gender = next(filter(None, (self._genders.get(folded(word)) for word in names)), "")
        parts = []
        position = 0
        for word in words:
            start = text.index(word, position)
            parts.append(text[position:start])
            position = start + len(word)
            if word in names:
                is_first = word == names[0] and len(names) > 1 and "," not in text
                surrogate = self._name(word, is_first, gender, names)
            elif folded(word) in _TITLES:
                surrogate = word
            else:
                # A particle such as "von" goes. Any other word in small letters shows that this is no name.
                surrogate = "" if folded(word) in self._stop_words or len(word) <= 3 else None
            if surrogate is None:
                return None
            parts.append(surrogate)
        return " ".join(("".join(parts) + text[position:]).split()) if names else None

    def _name(self, word: str, is_first: bool, gender: str, whole_name: Sequence[str]) -> str | None:
        if is_unspaced(word):
            return self._unspaced_name(word, is_after_surname=word != whole_name[0])
        key = key_of_name(word)
        if len(key) == 1:
            return self._initial(key)
        if is_first:
            is_given = key in self._genders or key not in self._surnames
        else:
            is_given = key in self._genders and word not in whole_name[1:][-1:]
        stems = stems_of(key, self._language)
        # With another ending it is the same name, but Ivanov is no form of the Ivan beside it.
        roles = [is_given] if len(whole_name) > 1 else [False, True]
        forms = (self._by_stem.get((role, stem)) for role in roles for stem in stems)
        if (of_another_form := next(filter(None, forms), None)) and not self.store.known("name", key):
            self.store.note("name", key, of_another_form)
        surrogate = self._given_or_surname(key, is_given, self._genders.get(key, gender))
        if surrogate:
            self._by_stem |= {(is_given, stem): surrogate for stem in [key[0], *stems[:2]]}
        return surrogate and in_case_of(word, surrogate)

    def _initial(self, letter: str) -> str | None:
        """That of the surrogate for a given name with this initial, if the document has one."""
        surrogate = self._by_stem.get((True, letter)) or self._given_or_surname(letter, True, "")
        return surrogate and surrogate[0].upper()

    def _unspaced_name(self, word: str, is_after_surname: bool) -> str | None:
        """A Chinese, Japanese or Korean name starts with its surname."""
        known = self.store.known("name", word)
        if known or is_after_surname or word in self._genders:
            return known or self._given_or_surname(word, True, self._genders.get(word, ""))
        starts = (word[:length] for length in range(_LONGEST_UNSPACED_SURNAME, 0, -1))
        usual = word[:2] if self._language == "ja" else word[:1]
        surname = next(
            (start for start in starts if start in self._surnames or start in self._hidden_words - {word}),
            usual,
        )
        if not "\u3400" <= word[0] <= "\ud7a3":  # It is spelled by its sound, and has no such parts.
            surname = word
        parts = [self._given_or_surname(surname, False, "")]
        if given := word.removeprefix(surname):
            parts.append(self._given_or_surname(given, True, self._genders.get(given, "")))
        return None if None in parts else "".join(map(str, parts))

    def _given_or_surname(self, key: str, is_given: bool, gender: str) -> str | None:
        method = "_".join(filter(None, ["first_name" if is_given else "last_name", gender]))
        make = getattr(self._faker, method)
        return self._given("name", key, lambda: make().split()[0], "" if is_unspaced(key) else "-")

    def _given(self, kind: str, key: str, draw: Callable[[], str], joint: str) -> str | None:
        """The surrogate that this has had, or else a new one. It has no word that its document hides."""

        def is_allowed(surrogate: str) -> bool:
            words = {folded(word) for word in spaced_words(surrogate) if len(word) > 3 or kind == "name"}
            is_like_it = key in key_of_name(surrogate) and len(key) > 1
            is_real = self.store.known(kind, key_of_name(surrogate)) is not None  # In an earlier document.
            return not (is_like_it or is_real) and (kind == "mail" or self._hidden_words.isdisjoint(words))

        if known := self.store.known(kind, key):
            return known
        self._faker.seed_instance(self.store.digest(kind, key))
        return self.store.give(kind, key, draw, is_allowed, joint)

    def _is_known_person(self, text: str) -> bool:
        """For a type whose name tells nothing: a given name with a surname, or names that the run has met."""
        words = spaced_words(text)
        keys = [key_of_name(word) for word in words if not word.islower()]
        if not keys or not self._is_in_our_language("person"):
            return False
        is_full_name = len(keys) == len(words) > 1 and keys[0] in self._genders
        return is_full_name or all(self.store.known("name", key) for key in keys)

    def _is_in_our_language(self, provider: str) -> bool:
        """Faker would fall back to English without a word."""
        return self._faker_locale is not None and _has_provider(provider, self._faker_locale)

    @cached_property
    def _faker_locale(self) -> str | None:
        from faker.config import AVAILABLE_LOCALES

        code = "no" if self._language == "nb" else self._language
        wanted = [self._locale, *(f"{code}_{region}" for region in regions_of(self._locale))]
        others = [name for name in AVAILABLE_LOCALES if name.startswith(f"{code}_")]
        return next(
            (name for name in [*wanted, *others] if name in others and _has_provider("person", name)), None
        )

    @cached_property
    def _faker(self) -> Any:
        from faker import Faker

        # Without weights, a rare name is as likely as a common one, which real people more often have.
        return Faker(self._faker_locale or "en_US", use_weighting=False)

    @cached_property
    def _genders(self) -> dict[str, str]:
        """For each folded given name that Faker knows, "female" or "male"."""
        return {
            folded(name): gender
            for gender in ("female", "male")
            for name in getattr(self._faker.provider("faker.providers.person"), f"first_names_{gender}", ())
        }

    @cached_property
    def _surnames(self) -> frozenset[str]:
        return frozenset(map(folded, self._faker.provider("faker.providers.person").last_names))


def _fullness(text: str) -> tuple[bool, int]:
    """Whether a name is free of initials, and how many words it has."""
    words = WORD.findall(text)
    return not any(len(word) == 1 and word.isupper() for word in words), len(words)


@cache
def _has_provider(provider: str, locale: str) -> bool:
    return importlib.util.find_spec(f"faker.providers.{provider}.{locale}") is not None
