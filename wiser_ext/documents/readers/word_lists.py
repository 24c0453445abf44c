"""The numbers of a Word file's lists and headings, which the file does not store."""

import re
from collections import Counter
from typing import NamedTuple

from wiser_ext.documents.readers.word_parts import Element, W, is_on, value_of
from wiser_ext.documents.readers.word_styles import Styles

_PLACEHOLDER = re.compile(r"%([1-9])")
_LARGEST_IN_LETTERS = 3999
_ROMAN_DIGITS = ("", "a", "aa", "aaa", "ab", "b", "ba", "baa", "baaa", "ac")


class _Level(NamedTuple):
    start: int
    format: str
    pattern: str  # As in "%1.%2", which stands for the numbers of the first two levels.
    style: str
    is_all_decimal: bool
    restarts_after: int  # It starts again after an item of one of so many outer levels.


class _List(NamedTuple):
    levels: dict[int, _Level]
    counts: dict[int, int]  # Lists with one definition share these, and so go on from each other.
    restarts: dict[int, int]  # The numbers that this list starts its levels with, until it has.


class ListNumbers:
    """Counts a file's numbered paragraphs, which it must be given in order."""

    def __init__(self, root: Element | None, styles: Styles, notes: Counter[str]) -> None:
        self._styles = styles
        self._notes = notes
        self._lists = {} if root is None else _lists_of(root)
        self._places_of_styles: dict[str, tuple[str, str]] = {}

    def next_label(self, style_id: str, numbering: Element | None) -> str:
        """Returns the number before a paragraph, as in "2.1 " or "(b) ". A bullet gives none."""
        if style_id not in self._places_of_styles:
            self._places_of_styles[style_id] = self._place_of_style(style_id)
        list_id, level_id = self._places_of_styles[style_id]
        if numbering is not None:
            list_id = value_of(numbering, "numId", list_id)
            level_id = value_of(numbering, "ilvl", level_id)
        if list_id not in self._lists:
            return ""
        levels, counts, restarts = self._lists[list_id]
        depth = int(level_id or 0)
        if (level := levels.get(depth)) is None:
            return ""
        counts[depth] = restarts.pop(depth, counts.get(depth, level.start - 1) + 1)
        for other_depth, other_level in levels.items():
            if other_depth < depth:
                counts.setdefault(other_depth, other_level.start)
            elif other_depth > depth and depth < other_level.restarts_after:
                counts.pop(other_depth, None)
        if level.format == "bullet":
            return ""

        def number_of(placeholder: re.Match[str]) -> str:
            shown_depth = int(placeholder[1]) - 1
            if shown_depth not in counts or shown_depth not in levels:
                return ""
            format = "decimal" if level.is_all_decimal else levels[shown_depth].format
            return self._written(counts[shown_depth], format)

        label = _PLACEHOLDER.sub(number_of, level.pattern)
        return f"{label} " if label else ""

    def _place_of_style(self, style_id: str) -> tuple[str, str]:
        """Returns the ids of the list and of the level that a style puts its paragraphs in."""
        list_id = level_id = ""
        for style in self._styles.lineage(style_id):
            for numbering in style.iterfind(f"{W}pPr/{W}numPr"):
                list_id = list_id or value_of(numbering, "numId")
                level_id = level_id or value_of(numbering, "ilvl")
        if list_id in self._lists:
            for depth, level in self._lists[list_id].levels.items():
                if level.style and level.style == style_id:
                    return list_id, str(depth)
        return list_id, level_id

    def _written(self, number: int, format: str) -> str:
        if format in ("none", "bullet"):
            return ""
        if format == "decimalZero":
            return f"{number:02}"
        if format.endswith(("Letter", "Roman")) and 0 < number <= _LARGEST_IN_LETTERS:
            letters = _roman(number) if format.endswith("Roman") else _lettered(number)
            return letters.upper() if format.startswith("upper") else letters
        if not format.startswith("decimal"):
            self._notes[f"list numbers in the format '{format}' are read as plain digits."] += 1
        return str(number)


def _lists_of(root: Element) -> dict[str, _List]:
    definitions = {element.get(f"{W}abstractNumId"): element for element in root.iterfind(f"{W}abstractNum")}
    # A definition may only name a list style, whose levels another definition holds.
    by_style = {value_of(element, "styleLink"): element for element in definitions.values()}
    counts: dict[Element, dict[int, int]] = {}
    lists = {}
    for element in root.iterfind(f"{W}num"):
        if (definition := definitions.get(value_of(element, "abstractNumId"))) is None:
            continue
        if style := value_of(definition, "numStyleLink"):
            definition = by_style.get(style, definition)
        all_levels = [*definition.iterfind(f"{W}lvl"), *element.iterfind(f"{W}lvlOverride/{W}lvl")]
        levels = {_depth(level): _level_of(level) for level in all_levels}
        restarts = {
            _depth(override): int(start)
            for override in element.iterfind(f"{W}lvlOverride")
            if (start := value_of(override, "startOverride"))
        }
        lists[element.get(f"{W}numId")] = _List(levels, counts.setdefault(definition, {}), restarts)
    return lists


def _depth(element: Element) -> int:
    return int(element.get(f"{W}ilvl", "0"))


def _level_of(element: Element) -> _Level:
    is_hidden = is_on(element.find(f"{W}rPr/{W}vanish"))
    return _Level(
        start=int(value_of(element, "start", "0")),
        format=value_of(element, "numFmt", "decimal"),
        pattern="" if is_hidden else value_of(element, "lvlText"),
        style=value_of(element, "pStyle"),
        is_all_decimal=is_on(element.find(f"{W}isLgl")),
        restarts_after=int(value_of(element, "lvlRestart", "9")),
    )


def _lettered(number: int) -> str:
    """After "z", Word counts "aa", "bb" and so on."""
    rounds, place = divmod(number - 1, 26)
    return chr(ord("a") + place) * (rounds + 1)


def _roman(number: int) -> str:
    digits = zip(f"{number:04}", ("m??", "cdm", "xlc", "ivx"), strict=True)
    return "".join(
        _ROMAN_DIGITS[int(digit)].translate(str.maketrans("abc", signs)) for digit, signs in digits
    )
