"""Writes a Word equation on one line, as in "(a+b)/2" or "x²"."""

from wiser_ext.documents.readers.raised_text import as_power
from wiser_ext.documents.readers.word_parts import MATH, Element, W, is_on

_UNSEEN = (f"{W}del", f"{W}moveFrom")
_SEPARATORS = {"m": "; ", "mr": ", ", "eqArr": "; ", "func": " ", "limLow": " ", "limUpp": " "}


def equation_text(element: Element) -> str:
    def part(name: str) -> str:
        return "".join(map(equation_text, element.iterfind(MATH + name)))

    def sign(name: str, default: str) -> str:
        setting = element.find(f"{element.tag}Pr/{MATH}{name}")
        return default if setting is None else setting.get(f"{MATH}val", "")

    if element.tag in _UNSEEN or is_on(element.find(f"{W}rPr/{W}vanish")):
        return ""
    name = element.tag.rpartition("}")[2]
    match name:
        case "t":
            return element.text or ""
        case "f":
            return f"{_grouped(part('num'))}/{_grouped(part('den'))}"
        case "sSup" | "sSub" | "sSubSup":
            return part("e") + part("sub") + as_power(part("sup"))
        case "rad":
            return f"{as_power(part('deg'))}√{_grouped(part('e'))}"
        case "nary":
            lower_limit = part("sub")
            limits = (f"_{_grouped(lower_limit)}" if lower_limit else "") + as_power(part("sup"))
            return f"{sign('chr', '∫')}{limits} {part('e')}"
        case "d":
            items = map(equation_text, element.iterfind(f"{MATH}e"))
            return sign("begChr", "(") + sign("sepChr", "|").join(items) + sign("endChr", ")")
        case "acc":
            return part("e") + sign("chr", "\u0302")
    return _SEPARATORS.get(name, "").join(filter(None, map(equation_text, element)))


def _grouped(text: str) -> str:
    return text if text.isalnum() else f"({text})"
