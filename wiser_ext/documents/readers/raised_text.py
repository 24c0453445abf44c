"""Writes superscripts and subscripts as plain text, so that a citation's number is no part of a word.

A reader puts the marks below around such text, and calls `flatten` on the whole.
"""

import re

# Unicode sets these code points aside for a program's own use, so no document holds them.
RAISED = "\ufdd0"
LOWERED = "\ufdd1"
END = "\ufdd2"

_MARKED = re.compile(f"([{RAISED}{LOWERED}])([^{RAISED}{LOWERED}{END}]*){END}")
_NEIGHBOURS = re.compile(f"{RAISED}[^{RAISED}{LOWERED}{END}]*+(?:{END}{RAISED}[^{RAISED}{LOWERED}{END}]*+)+")
_RAISED_FORMS = str.maketrans("0123456789+-−–()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾ⁿ")
_LOWERED_FORMS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LOOKS_BACK = 24

_NUMBERS = re.compile(r"[-−–+]?\d[-−–\d,;. ]*")
_SIGNS = re.compile(r"[-−–+±/'′’°º®™©]+")
_CHARGE = re.compile(r"\d[-−–+]")
_NEGATIVE = re.compile(r"[-−–]\d+")
_POWER = re.compile(r"\+?\d+|n")
_MASS_NUMBER = re.compile(r"\d{1,3}m?")
_ELEMENT = re.compile(r"[A-Z][a-z]?(?![^\W\d])")
_ORDINAL_ENDING = re.compile(r"(?i)st|nd|rd|th|[èe]?res?|ers?|[èe]?mes?|es?|nde|d[eao]|[oa]s?|ste|te")
_ORDINAL_START = re.compile(r"(?<!\w)(?:\d{1,3}\.?|[IVX]+)\Z")
_TITLE = re.compile(r"M(?:c|e|mes?|lles?|gr|rs?)|[DP]re?|Ste?|Sra|Dra|Cie|[Nn]os?")
_LAST_WORD = re.compile(r"[^\W\d_]*\Z")
# A year is no base, and neither is the number in a name such as "IL-6".
_BASE_NUMBER = re.compile(r"(?:(?<![\w.,])(?<![^\W\d][-‐‑–])\d{1,3}(?:[.,]\d+)?|\d[x×]10)\Z")
_SQUARED = re.compile(r"[kcdmnµμ]?m|ft|in|yd|mi|sec|[a-zα-ωRI]|[Cc]hi|sin|cos|tan")


def flatten(text: str) -> str:
    """Returns the text without marks: "m²", "10⁶", "1st", "CO2" and "Ca2+", but "warfarin ¹²"."""
    if END not in text:
        return text
    # One superscript may be made of several runs or elements.
    text = _NEIGHBOURS.sub(lambda match: match[0].replace(END + RAISED, ""), text)
    return _without_marks(_MARKED.sub(_flattened, text))


def as_power(exponent: str) -> str:
    """Writes what is known to be an exponent, as in an equation."""
    if re.fullmatch(r"[-−+\dn]*", exponent):
        return exponent.translate(_RAISED_FORMS)
    return f"^{exponent}" if len(exponent) == 1 else f"^({exponent})"


def _without_marks(text: str) -> str:
    return text.replace(RAISED, "").replace(LOWERED, "").replace(END, "")


def _flattened(match: re.Match[str]) -> str:
    mark, content = match.groups()
    before = _without_marks(match.string[max(match.start() - _LOOKS_BACK, 0) : match.start()])
    after = match.string[match.end() : match.end() + 3]
    if mark == LOWERED:
        return content.translate(_LOWERED_FORMS) if before[-1:].isdigit() else content
    if not (raised := content.strip()):
        return content
    before += content[: len(content) - len(content.lstrip())]
    after = content[len(content.rstrip()) :] + after
    return content.replace(raised, _superscript(before, raised, after), 1)


def _superscript(before: str, raised: str, after: str) -> str:
    if _SIGNS.fullmatch(raised) or _ends_word(before, raised):
        return raised
    if _CHARGE.fullmatch(raised):
        # The 2 of a sulphate's charge must not join the 4 before it.
        return raised.translate(_RAISED_FORMS) if before[-1:].isdigit() else raised
    if _is_exponent(before, raised):
        return raised.translate(_RAISED_FORMS) + (" " if after[:1].isalpha() else "")
    starts_word = not before or before[-1].isspace() or before[-1] in "([-/"
    if starts_word and _MASS_NUMBER.fullmatch(raised) and _ELEMENT.match(after):
        return raised
    if _NUMBERS.fullmatch(raised):
        raised = raised.translate(_RAISED_FORMS)
    return ("" if starts_word else " ") + raised + (" " if after[:1].isalnum() else "")


def _ends_word(before: str, raised: str) -> bool:
    """Tells whether the raised letters end an ordinal or a title, as in "1st" or "Mme"."""
    if not raised.isalpha():
        return False
    if _ORDINAL_ENDING.fullmatch(raised) and _ORDINAL_START.search(before):
        return True
    if raised in ("st", "nd", "rd", "th") and before[-1:].isdigit():
        return True
    return bool(_TITLE.fullmatch(_last_word(before) + raised))


def _is_exponent(before: str, raised: str) -> bool:
    if _NEGATIVE.fullmatch(raised):
        return True
    if _POWER.fullmatch(raised) and _BASE_NUMBER.search(before):
        return True
    return raised in ("2", "3", "4", "n") and bool(_SQUARED.fullmatch(_last_word(before)))


def _last_word(text: str) -> str:
    match = _LAST_WORD.search(text)
    return match[0] if match else ""
