"""Word's fields. Most store the text that they show, and the others are worked out from their code."""

import re
from collections import Counter
from dataclasses import dataclass

from wiser_ext.documents.readers.symbol_fonts import sign_at
from wiser_ext.documents.readers.word_parts import VALUE, Element, W, is_on, value_of

_SYMBOL = re.compile(r'(?i)\s*SYMBOL\s+(?:0x([0-9a-f]+)|(\d+))(?:.*\\f\s*"([^"]*)")?')
_BUTTON = re.compile(r"(?i)\s*(?:MACRO|GOTO)BUTTON\s+\S+\s+(.*\S)")
# Older Japanese and Chinese files write a word and its reading as an equation.
_RUBY = re.compile(r"(?i)\s*EQ\s.*\\o(?:\\a\w)?\s*\(\\s\\up\s*\d+\s*\([^()]*\)[,;]([^()]*)\)")
_NOT_STORED = re.compile(r"(?i)\s*(EQ|AUTONUM\w*|LISTNUM)\b")


@dataclass
class Field:
    """A field whose end has not been reached."""

    form: Element | None = None
    code: str = ""
    is_in_code: bool = True

    def unstored_text(self, notes: Counter[str]) -> str:
        """Returns what the field shows beside its stored result."""
        if self.form is not None:
            return _form_value(self.form)
        if not self.is_in_code:
            return ""
        if symbol := _SYMBOL.match(self.code):
            code = int(symbol[1], 16) if symbol[1] else int(symbol[2])
            return sign_at(code, symbol[3] or "", notes)
        if shown := _BUTTON.match(self.code) or _RUBY.match(self.code):
            return shown[1]
        if kind := _NOT_STORED.match(self.code):
            notes[f"{kind[1].upper()} fields store no text, and are left out."] += 1
        return ""


def _form_value(form: Element) -> str:
    if (box := form.find(f"{W}checkBox")) is not None:
        state = box.find(f"{W}checked")
        return "☒ " if is_on(box.find(f"{W}default") if state is None else state) else "☐ "
    if (menu := form.find(f"{W}ddList")) is not None:
        entries = [entry.get(VALUE, "") for entry in menu.iterfind(f"{W}listEntry")]
        chosen = int(value_of(menu, "result") or value_of(menu, "default", "0"))
        return entries[chosen] if 0 <= chosen < len(entries) else ""
    return ""
