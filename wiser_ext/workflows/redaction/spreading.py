"""Finds a name again wherever else it stands: whole or in part, in another letter case, or with an ending."""

import functools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from wiser_ext.documents.document import Extent
from wiser_ext.workflows.redaction.words import ATOM, folded, is_unspaced, key_of_name, spaced_words

_LONGEST_GAP = 3  # So many characters may lie between two words of a name.
_LONGEST_NAME = 200
_MOST_WORDS_OF_A_NAME = 5
_SHORTEST_NUMBER = 4
_SHORTEST_NUMBER_IN_A_NAME = 6
_USUAL_UNSPACED_PERSON = 4
_LONGEST_UNSPACED_PERSON = 6
_SHORTEST_STEM = 3
_LONGEST_ENDING = 3
_WITH_CASE_ENDINGS = frozenset("be bs cs el et fi hr hu hy is ka la lt lv pl ru sk sl sr uk".split())
_WITH_S_FOR_THE_GENITIVE = frozenset("da de nb nl sv".split())
_WITH_PREFIXES = frozenset("ar fa he".split())
_SPACE_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])[,.;:]?\s+(?=[^\W\d])")
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})


class _Name(NamedTuple):
    type: str
    needs_capital: bool  # In small letters it is an ordinary word, such as "will" or "hospital".
    spaces: int = 0  # It is no use of "Amin" that "am in" has its letters.


def stems_of(key: str, language: str) -> list[str]:
    """What is left of a folded word without each ending that a name may take in this language."""
    if language in _WITH_CASE_ENDINGS:
        stems = [key[: len(key) - ending] for ending in range(_LONGEST_ENDING + 1)]
        return [stem for stem in stems if len(stem) >= _SHORTEST_STEM]
    if language in _WITH_S_FOR_THE_GENITIVE and len(key) > _SHORTEST_STEM:
        return [key.removesuffix("s")]
    return []


class Names:
    """The names of one document, or those that people have marked anywhere."""

    def __init__(self, language: str, stop_words: Collection[str]) -> None:
        self._language = language
        self._stop_words = stop_words  # Folded.
        self._names: dict[str, _Name] = {}
        self._beginnings: set[str] = set()
        self._stems: dict[str, str] = {}  # With their types.

    def __bool__(self) -> bool:
        return bool(self._names)

    def add_whole(self, mention: str, type_name: str) -> None:
        """A mention such as "H" or "36" is passed over, since most of its uses are of something else."""
        key = key_of_name(mention)
        if len(key) < (_SHORTEST_NUMBER if key.isdigit() else 2) or len(key) > _LONGEST_NAME:
            return
        is_common = key in self._stop_words or (len(key) == 2 and mention.lower() != mention.upper())
        if not is_common or _is_capitalised(mention):
            self._add(mention, _Name(type_name, is_common, spaces=len(ATOM.findall(mention)) - 1))

    def add_parts(self, mention: str, type_name: str, kind: str | None) -> None:
        """Each word of a person's name counts in any letter case, and that of another name with a capital."""
        may_be_person = kind in ("person", None)
        has_capitals = mention != mention.lower()
        words = spaced_words(mention)
        # The words of a citation or an address are mostly ordinary ones.
        is_a_name = kind == "person" or (
            len(words) <= _MOST_WORDS_OF_A_NAME and not any(map(str.isdigit, words))
        )
        for word in words:
            key = key_of_name(word)
            if word.isdigit():
                if len(key) >= _SHORTEST_NUMBER_IN_A_NAME:
                    self._add(word, _Name(type_name, needs_capital=False))
            elif not is_a_name or kind in ("date", "mail", "number") or len(key) < 2:
                continue
            elif is_unspaced(word):
                for part in _unspaced_parts(word, kind) if may_be_person else ():
                    self._add(part, _Name(type_name, needs_capital=False))
            elif _is_capitalised(word) and (kind == "person" or key not in self._stop_words):
                is_common = key in self._stop_words or len(key) == 2
                self._add(word, _Name(type_name, needs_capital=is_common or not may_be_person))
                if not is_common:
                    # Of a name such as Anna, the last letter changes too.
                    self._stems |= dict.fromkeys(stems_of(key, self._language)[:2], type_name)
            elif key not in self._stop_words and not has_capitals:
                is_caseless = word.lower() == word.upper()
                if kind == "person" or (may_be_person and is_caseless):
                    self._add(word, _Name(type_name, needs_capital=False))

    def add_doubtful(self, word: str, type_name: str) -> None:
        """For a word that is hidden but in no likely mention. It spreads only if it looks like a name."""
        key = key_of_name(word)
        if _is_capitalised(word) and len(key) > 2 and key not in self._stop_words:
            self._add(word, _Name(type_name, needs_capital=True))
        elif key.isdigit() and len(key) >= _SHORTEST_NUMBER_IN_A_NAME:
            self._add(word, _Name(type_name, needs_capital=False))

    def uses_in(self, text: str) -> Iterator[Extent]:
        """Every use of every name. They may overlap."""
        matches, keys = _atoms_in(text)
        for first in [number for number, key in enumerate(keys) if key in self._beginnings]:
            start = matches[first].start()
            key = keys[first]
            for last in range(first, len(keys)):
                if last > first:
                    key += keys[last]
                    gap = matches[last].start() - matches[last - 1].end()
                    if key not in self._beginnings or gap > _LONGEST_GAP:
                        break
                name = self._names.get(key)
                if name and _may_be(name, text[start : matches[last].end()]):
                    yield Extent(start, matches[last].end(), name.type)
        if self._stems or self._language in _WITH_PREFIXES:
            for match, key in zip(matches, keys, strict=True):
                if type_name := self._type_of_another_form(match[0], key):
                    yield Extent(*match.span(), type_name)

    def _type_of_another_form(self, word: str, key: str) -> str | None:
        if self._language in _WITH_PREFIXES:
            name = self._names.get(key[1:]) if len(key) > _SHORTEST_STEM else None
            return name.type if name else None
        stems = stems_of(key, self._language) if word[0].isupper() else []
        return next((self._stems[stem] for stem in stems if stem in self._stems), None)

    def _add(self, written: str, name: _Name) -> None:
        for key in {key_of_name(written), key_of_name(written.translate(_SPELLED_OUT))}:
            if key not in self._names or (self._names[key].needs_capital and not name.needs_capital):
                self._names[key] = name
                self._beginnings.update(key[:length] for length in range(1, len(key) + 1))


@functools.lru_cache(1)  # A text is searched for the marked names, and then for its own.
def _atoms_in(text: str) -> tuple[list[re.Match[str]], list[str]]:
    """The text's smallest parts that can be a name, and each of them folded."""
    matches = list(ATOM.finditer(text))
    return matches, list(map(folded, map(re.Match.group, matches)))


def _may_be(name: _Name, use: str) -> bool:
    """A number, and a name in capitals, may be spaced in any way."""
    if name.needs_capital and not _is_capitalised(use):
        return False
    return len(_SPACE_BETWEEN_LETTERS.findall(use)) <= name.spaces or use.isupper()


def _is_capitalised(word: str) -> bool:
    return word[0].isupper()


def _unspaced_parts(word: str, kind: str | None) -> list[str]:
    """Nothing shows where the surname of 山田太郎 ends, so each start and each end may be a name."""
    is_spelled_by_sound = not ("\u3400" <= word[0] <= "\u9fff" or "\uac00" <= word[0] <= "\ud7a3")
    longest = _LONGEST_UNSPACED_PERSON if kind == "person" else _USUAL_UNSPACED_PERSON
    if is_spelled_by_sound or len(word) > longest:
        return [word]
    return [part for length in range(2, len(word) + 1) for part in (word[:length], word[-length:])]
