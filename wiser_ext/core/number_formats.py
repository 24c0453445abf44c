"""A number as a spreadsheet shows it under a format such as `000000`, `0.0%` or `#,##0.00 "kg"`."""

import decimal
import functools
import operator
import re
from typing import NamedTuple

_PART = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}
_DIGIT_PLACES = ("0", "#", "?")
_SIGNIFICANT_DIGITS = 15  # A spreadsheet keeps no more.
_ROUNDING = decimal.Context(prec=1000, rounding=decimal.ROUND_HALF_UP)


class _Section(NamedTuple):
    """The format of some numbers, such as the negative ones."""

    condition: re.Match[str] | None
    whole: list[str]  # The parts before the decimal point.
    fraction: list[str]
    has_separators: bool
    power_of_ten: int


def shown_number(number: float, format: str = "General") -> str:
    """Fractions, exponents and formats without digits give the plain number."""
    plain = str(int(number)) if number == int(number) else f"{number:.{_SIGNIFICANT_DIGITS}g}"
    sections = _sections(format)
    if not sections:
        return plain
    position = _section_for(number, sections)
    section = sections[position]
    places = sum(part in _DIGIT_PLACES for part in section.fraction)
    scaled = decimal.Decimal(plain).copy_abs().scaleb(section.power_of_ten, _ROUNDING)
    rounded = scaled.quantize(decimal.Decimal(1).scaleb(-places), context=_ROUNDING)
    whole, _, fraction = f"{rounded:f}".partition(".")
    # The section for negative numbers has a sign of its own, or brackets.
    has_sign = number < 0 and rounded != 0 and (position == 0 or sections[0].condition is not None)
    shown = _whole_part(whole.lstrip("0"), section) + _fraction_part(fraction.rstrip("0"), section)
    return (("-" if has_sign else "") + shown).strip() or plain


def _section_for(number: float, sections: list[_Section]) -> int:
    if sections[0].condition is None:
        position = 0 if number > 0 else 1 if number < 0 else 2
        return position if position < len(sections) else 0
    for position, section in enumerate(sections):
        if section.condition is None:
            return position
        if _COMPARISONS[section.condition[1]](number, float(section.condition[2])):
            return position
    return len(sections) - 1


def _whole_part(digits: str, section: _Section) -> str:
    """Digits fill their places from the right, and the first place takes all that are left."""
    places = [position for position, part in enumerate(section.whole) if part in _DIGIT_PLACES]
    shown = [_literal(part) for part in section.whole]
    if not places:
        return "".join(shown) + (digits if section.fraction else "")
    digits = digits.zfill(section.whole.count("0"))
    if section.has_separators:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    for position in reversed(places[1:]):
        shown[position] = digits[-1:]
        digits = digits[:-1]
    shown[places[0]] = digits
    return "".join(shown)


def _fraction_part(digits: str, section: _Section) -> str:
    remaining = iter(digits)
    shown = [
        next(remaining, "0" if part == "0" else "") if part in _DIGIT_PLACES else _literal(part)
        for part in section.fraction
    ]
    return ("." if digits or "0" in section.fraction else "") + "".join(shown)


def _literal(part: str) -> str:
    if part.startswith("[$"):  # A currency with its locale, as in [$€-407].
        return part[2:-1].partition("-")[0]
    if part[0] in "[_*,":  # Colours, conditions and padding show no text.
        return ""
    return part[1:-1] if part[0] == '"' else part[-1]


@functools.lru_cache(1000)
def _sections(format: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    for part in _PART.findall(format):
        if part == ";":
            groups.append([])
        else:
            groups[-1].append(part)
    groups = [parts for parts in groups[:3] if "@" not in parts]  # The last may be for text.
    if not groups or not any(part in _DIGIT_PLACES for part in groups[0]):
        return []
    if any(part in ("E", "e", "/") for parts in groups for part in parts):
        return []
    return list(map(_section, groups))


def _section(parts: list[str]) -> _Section:
    point = parts.index(".") if "." in parts else len(parts)
    signs = "".join(part for part in parts if len(part) == 1)
    thousands = re.search(r"[0#?](,+)[^0#?]*$", signs)  # Each comma after the digits divides by 1,000.
    return _Section(
        condition=next(filter(None, map(_CONDITION.fullmatch, parts)), None),
        whole=parts[:point],
        fraction=parts[point + 1 :],
        has_separators=re.search(r"[0#?],[0#?]", signs) is not None,
        power_of_ten=2 * signs.count("%") - (3 * len(thousands[1]) if thousands else 0),
    )
