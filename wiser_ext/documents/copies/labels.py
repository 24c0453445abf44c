"""Finds hidden names and numbers in labels: the names of files, folders, sheets, columns and keys.

A label gives a model no context. So its words are compared with those that were hidden in real text.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.documents.copies.base import LEFT_OUT, Edit, edited
from wiser_ext.documents.tokens.finer_tokens import UNSPACED

# They say what a column or a file holds, and are no one's name, as Page or Ward may be.
FIELD_WORDS = frozenset(
    """abstract account address admission age amount answer author balance birth blood body born card case
    category city client clinic code column comment comments company content contract copy cost count
    country created customer data date department description details diagnosis discharge doc doctor
    document dose draft due email employee end entry event file first form full gender group height history
    hospital id index info invoice item key kind label language last letter level limit line list location
    mail message meta metadata method month name names no note notes number of order owner patient patients
    payment period person phone place plan postal pressure product quantity question rate rating reason
    record records reference region report reports result review role room row score sentence sex sheet size
    source start state status subject sum summary table tag tags term test text time title total type unit
    updated user value visit weight year zip
    apellido apellidos fecha hoja informe nombre nota paciente texto datum nummer notiz tabelle vorname
    nachname feuille nom prenom texte folha nome planilha foglio testo""".split()
)
_WORD = re.compile(rf"[{UNSPACED}]|\d+|(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+")
_CAMEL_HUMP = re.compile(r"(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z])(?=[A-Z][a-z])")
_MOST_WORDS = 10
_SHORTEST_JOINED_KEY = 4  # The 12 of "note12" is no whole word, but the number of "MRN48213" is.
_SHORTEST_TELLING_MENTION = 5  # In bytes, so that a Chinese name of two signs counts.
# Spellings that differ only in these are the same word.
_RESPELT = str.maketrans({"ø": "o", "ł": "l", "ı": "i", "đ": "d", "æ": "ae"})
_SPELT_OUT_UMLAUT = re.compile(r"(?<=[aou])e")


class Word(NamedTuple):
    start: int
    end: int
    key: str


class Hidden(NamedTuple):
    """Something that was hidden, and what stands for it."""

    key: str
    new_text: str
    is_telling: bool  # Whether it is a whole mention that would hardly be in another file's name by chance.


def words_of(text: str) -> list[Word]:
    """Words end at any sign, between letters and digits, and before the capital in "anaGarcia"."""
    words = []
    for match in _WORD.finditer(text):
        start = match.start()
        for part in _CAMEL_HUMP.split(match[0]):
            words.append(Word(start, start + len(part), _folded(part)))
            start += len(part)
    return words


@functools.lru_cache(2**14)
def _folded(word: str) -> str:
    """García, GARCIA and garcia are one word, and so are Müller and Mueller."""
    letters = word.casefold()
    if not letters.isascii():
        letters = unicodedata.normalize("NFKD", word).casefold().translate(_RESPELT)
        letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _SPELT_OUT_UMLAUT.sub("", letters)


def _keys(words: Sequence[Word]) -> tuple[str, str]:
    """One key ignores where the words are parted, and one their order, as in "Garcia_Ana" or in a date."""
    in_any_order = " ".join(sorted(word.key.lstrip("0") for word in words))
    joined = "".join(word.key for word in words)
    return joined, in_any_order if len(words) > 1 else joined


@functools.lru_cache(2**12)
def _phrases(label: str) -> list[Word]:
    """Returns each run of words with its keys, the longest first."""
    words = words_of(label)
    phrases = []
    for length in range(min(len(words), _MOST_WORDS), 0, -1):
        for first in range(len(words) - length + 1):
            run = words[first : first + length]
            start = run[0].start
            end = run[-1].end
            is_joined = label[start - 1 : start].isalnum() or label[end : end + 1].isalnum()
            if is_joined and end - start < _SHORTEST_JOINED_KEY and label[start:end].isdigit():
                continue
            if label[start:end].casefold() not in FIELD_WORDS:
                phrases += [Word(start, end, key) for key in dict.fromkeys(_keys(run))]
    return phrases


def keys_of(labels: Iterable[str]) -> set[str]:
    """Returns all keys by which something hidden could be found in these labels."""
    return {phrase.key for label in labels for phrase in _phrases(label)}


def hidden_in(parts: Iterable[tuple[str, Edit]], keys: Container[str] | None = None) -> Iterator[Hidden]:
    """Yields the hidden mentions and their names and numbers, or only those with one of these keys."""
    for text, (start, end, new_text, type_name) in parts:
        mention = text[start:end]
        if keys is not None and not any(key in keys for key in _all_keys(mention)):
            continue  # Nearly all end here.
        for hidden in _hidden(mention, new_text, type_name):
            if keys is None or hidden.key in keys:
                yield hidden


@functools.lru_cache(2**14)
def _all_keys(mention: str) -> set[str]:
    words = words_of(mention)
    return {*_keys(words), *(word.key for word in words)}


@functools.lru_cache(2**12)
def _hidden(mention: str, new_text: str, type_name: str) -> list[Hidden]:
    words = words_of(mention)
    is_common_word = len(words) == 1 and mention.islower()
    keys = _keys(words)
    is_telling = len(keys[0].encode()) >= _SHORTEST_TELLING_MENTION and not is_common_word
    hidden = [Hidden(key, new_text, is_telling) for key in keys if len(key) > 1]
    new_words = words_of(new_text)
    for position, word in enumerate(words):
        spelling = mention[word.start : word.end]
        is_particle = spelling.islower() and not mention.islower() and "@" not in mention
        # The year of a date that is left out of a table may well be in the table's name.
        is_year_or_the_like = new_text == LEFT_OUT and spelling.isdigit() and len(spelling) <= 4
        if is_particle or is_year_or_the_like or len(spelling) < (2 if spelling.istitle() else 3):
            continue
        if "[" in new_text:
            new_word = new_text
        elif not new_words:  # A mask.
            new_word = new_text[:1] * len(spelling)
        elif len(new_words) == len(words):  # A surrogate that has a word for each word.
            new_word = new_text[new_words[position].start : new_words[position].end]
        else:
            new_word = f"[{type_name}]"
        if _folded(new_word) != word.key:
            hidden.append(Hidden(word.key, new_word, False))
    return hidden


def edits_in(label: str, new_texts: Mapping[str, str]) -> list[Edit]:
    """`new_texts` says what stands for each hidden key."""
    edits: list[Edit] = []
    for start, end, key in _phrases(label) if new_texts else ():
        if key in new_texts and not any(start < edit.end and edit.start < end for edit in edits):
            edits.append(Edit(start, end, new_texts[key], ""))
    return sorted(edits)


def cleaned(label: str, new_texts: Mapping[str, str]) -> str:
    return edited(label, edits_in(label, new_texts))


def distinct(stem: str, is_taken: Callable[[str], bool], suffix: str = "") -> str:
    """Returns the name, with a number if it is taken. Two names that are hidden alike must still differ."""
    numbered = (f"{stem} ({number}){suffix}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem + suffix], numbered) if not is_taken(name))
