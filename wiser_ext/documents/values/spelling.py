"""Brings the many ways to type a digit, a space or a dash to one."""

import re
import unicodedata

_UNUSUAL = re.compile(r"[^ -~]")
_PLAIN_FORMS = {
    **dict.fromkeys("‐‑‒–—−", "-"),
    **dict.fromkeys("’ʼ٬", "'"),  # Each parts thousands, and is never a decimal mark.
    "٫": "·",  # The Arabic decimal mark. As a raised dot, it cannot be taken for a separator of thousands.
    "µ": "μ",
}


def plain(text: str) -> str:
    """Unlike NFKC, this leaves raised digits alone, so that 10² does not become 102."""
    composed = unicodedata.normalize("NFC", text)
    return " ".join(_UNUSUAL.sub(_plain_form, composed).split())


def _plain_form(match: re.Match[str]) -> str:
    character = match[0]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.category(character) == "Cf":  # Soft hyphens and marks of direction are invisible.
        return ""
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)
    return _PLAIN_FORMS.get(character, character)
