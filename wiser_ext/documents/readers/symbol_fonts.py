"""Fonts that draw other signs than their characters name: in Symbol, "a" is an alpha and "m" is a micro."""

import re
from collections import Counter

UNKNOWN = "\ufffd"
# Word may store a symbol's code with this added, which puts it among Unicode's private characters.
_PRIVATE_START = 0xF000
_CODE = re.compile("[\x21-\x7e\xa1-\xff\uf020-\uf0ff]")


def _signs(rows: dict[int, str]) -> dict[int, str]:
    """Each row lists the signs from its code on."""
    return {code: sign for first, row in rows.items() for code, sign in enumerate(row, start=first)}


# Of the picture fonts, only the signs that carry meaning in a text: boxes, ticks, arrows and bullets.
_FONTS = {
    "symbol": _signs(
        {
            0x20: " !∀#∃%&∋()*+,−./0123456789:;<=>?",
            0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
            0x60: "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}~",
            0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
            0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
            0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
            0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        }
    ),
    "wingdings": _signs(
        {
            0x20: " ✏✂✁",
            0x28: "☎✆✉✉",
            0x45: "☜☞☝☟",
            0x4A: "☺😐☹",
            0x6C: "●○■☐☐☐☐⬧⧫◆❖⬩☒",
            0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
            0x9E: "·•▪○○○◉◎○▪☐",
            0xAB: "★",
            0xD8: "➢",
            0xDF: "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⇔⇕",
            0xFB: "✗✓☒☑",
        }
    ),
    "wingdings 2": _signs(
        {0x20: " ", 0x4F: "✗✓☒☑☒☒", 0x69: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿", 0x97: "•●○", 0xA2: "■☐"}
    ),
    "wingdings 3": _signs({0x20: " ←→↑↓↖↗↙↘", 0x70: "▲▼△▽◀▶◁▷"}),
    "webdings": _signs({0x20: " ", 0x33: "◀▶▲▼", 0x61: "✓", 0x63: "☐", 0x67: "■", 0x6E: "●"}),
}


def symbol_font(name: str) -> str | None:
    """Returns the name that `as_drawn` knows the font by, or None for an ordinary font."""
    name = name.lower().removesuffix("mt").strip()
    return name if name in _FONTS else None


def as_drawn(text: str, font: str | None, notes: Counter[str]) -> str:
    """Returns the signs that a symbol font draws. One that is not known is counted, and leaves a mark."""
    signs = _FONTS.get(font or "", {})

    def sign_of(match: re.Match[str]) -> str:
        if font == "symbol" and match[0] == "µ":  # Whoever typed it meant a micro.
            return match[0]
        sign = signs.get(ord(match[0]) % _PRIVATE_START, UNKNOWN)
        if sign == UNKNOWN:
            notes[f"signs of a symbol font are not known, and are read as {UNKNOWN}."] += 1
        return sign

    return _CODE.sub(sign_of, text)


def sign_at(code: int, font_name: str, notes: Counter[str]) -> str:
    """Returns the sign that a font of any kind draws for a code."""
    font = symbol_font(font_name)
    is_private = _PRIVATE_START <= code <= _PRIVATE_START + 0xFF
    if is_private or (font and code <= 0xFF):
        return as_drawn(chr(_PRIVATE_START + code % _PRIVATE_START), font, notes)
    return chr(code) if 0x20 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF else UNKNOWN
