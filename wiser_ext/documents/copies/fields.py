"""Decides what becomes of the cells of a row, the values of a record, and the names of both.

A sentence is redacted like any text. A short value, such as a name alone in its cell, gives the model nothing
to go by. It stays only if it cannot name anyone, or if the user keeps its column.
"""

import enum
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from wiser_ext.documents.copies.base import LEFT_OUT, Choices, Copier, Edit, Passage, edited
from wiser_ext.documents.copies.labels import FIELD_WORDS, cleaned, hidden_in, keys_of
from wiser_ext.documents.readers.base import check_length
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.table import TEXT_HEADERS, TableReader
from wiser_ext.documents.tokens.finer_tokens import UNSPACED

_HARMLESS = re.compile(
    r"(?i)\s*(?:[-+]?\d{1,3}(?:[.,]\d{1,2})? ?%?|true|false|yes|no|null|none|nan|n/?a|\W*)\s*"
)
_UNSPACED_SENTENCE = re.compile(rf"[{UNSPACED}]{{2}}[。！？]|[\u0e00-\u0eff]{{40}}")
_SERIALISED = re.compile(r"""\s*(?:\{|\[\s*["'{\[]|<\w)""")
_LONG_NUMBER_OR_MAIL = re.compile(r"(?:\d\W?){5}|@")
_LETTERS = re.compile(r"[^\W\d_]+")
_COUNTER_NAMES = ("", "#", "id", "index", "no", "nr", "row")
_LONGEST_TAGGED_VALUE = 200
_MOST_NAMED_FIELDS = 50


class Kind(enum.Enum):
    TEXT = enum.auto()  # The model reads it, and what it finds is replaced.
    SHORT = enum.auto()  # The model reads it, and it is left out unless all of it is replaced.
    PLAIN = enum.auto()  # Only what is hidden elsewhere is replaced in it.


class Field:
    """One value or name. After `FieldCopier.fill`, `text` is what the copy may show, or else None."""

    def __init__(self, text: str, kind: Kind, name: str = "") -> None:
        self.original = text
        self.kind = kind
        self.name = name  # That of its column or key.
        self.text: str | None = None

    @property
    def shown(self) -> str:
        return LEFT_OUT if self.text is None else self.text

    @property
    def is_tagged(self) -> bool:
        is_short = self.kind is Kind.SHORT and len(self.original) <= _LONGEST_TAGGED_VALUE
        return is_short or self.kind is Kind.TEXT


class FieldCopier(Copier):
    """A copier of rows or records."""

    noun = "column"

    def __init__(self, source: Source, choices: Choices) -> None:
        super().__init__(source, choices)
        self.text_names = choices.reader.wanted if isinstance(choices.reader, TableReader) else TEXT_HEADERS
        self._dropped = {name.strip().casefold() for name in choices.drop}
        self._kept = {name.strip().casefold() for name in choices.keep}
        self._short_names: dict[str, None] = {}  # Of the columns or keys that have lost a value.

    def is_dropped(self, name: str) -> bool:
        is_dropped = self._is_among(name, self._dropped)
        if is_dropped:
            self.left_out[f"the {self.noun} '{name}', as asked"] = 0
        return is_dropped

    def is_kept(self, name: str) -> bool:
        return self._is_among(name, self._kept)

    def _is_among(self, name: str, chosen: set[str]) -> bool:
        is_chosen = bool(chosen) and name.strip().casefold() in chosen
        if is_chosen:
            self.choices.names_met.add(name.strip().casefold())
        return is_chosen

    @staticmethod
    def is_row_number(text: str, name: str, number: int) -> bool:
        """An id that only counts the rows, from 0 or from 1, tells nothing."""
        return name.strip().casefold() in _COUNTER_NAMES and text in (str(number), str(number - 1))

    def value(self, text: str, name: str, is_kept: bool) -> Field:
        if _HARMLESS.fullmatch(text):
            return Field(text, Kind.PLAIN, name)
        is_text = is_kept or name.strip().casefold() in self.text_names or is_sentence(text)
        return Field(text, Kind.TEXT if is_text else Kind.SHORT, name)

    def label(self, text: str) -> Field:
        """A header, a key or a sheet's name. Most say what a field holds, but some are data."""
        is_known = self.is_kept(text) or text.strip().casefold() in self.text_names
        return Field(text, Kind.PLAIN if is_known else _kind_of_label(text), text)

    def labels(self, texts: Sequence[str]) -> list[Field]:
        """A header or a record's keys. Where most are plain, so is "Ward", which a model takes for a name."""
        labels = list(map(self.label, texts))
        if 2 * sum(label.kind is Kind.PLAIN for label in labels if label.original) > sum(map(bool, texts)):
            for label in labels:
                if label.kind is Kind.TEXT and label.original.strip().isalpha():
                    label.kind = Kind.PLAIN
        return labels

    def passage(self, fields: list[Field], layout: Any, line: int) -> Passage:
        texts = [field.original for field in fields if field.is_tagged]
        check_length(max(map(len, texts), default=0), self.source, line)
        return Passage(texts, (fields, layout), line)

    def fill(self, passage: Passage, edits: Sequence[Sequence[Edit]]) -> Any:
        """Sets the text of the passage's fields, and returns the layout that it was made with."""
        fields, layout = passage.layout
        plain = []
        edits_of_fields = iter(edits)
        for field in fields:
            field_edits = next(edits_of_fields) if field.is_tagged else ()
            if field.kind is Kind.PLAIN:
                plain.append(field)
            elif field.kind is Kind.TEXT or _is_all_replaced(field.original, field_edits):
                field.text = self.redacted(field.original, field_edits)
            elif field.name in self._short_names or len(self._short_names) < _MOST_NAMED_FIELDS:
                self._short_names[field.name] = None
        keys = keys_of(field.original for field in plain)
        all_hidden = hidden_in(self.hidden_parts(passage, edits), keys) if keys else ()
        new_texts = {hidden.key: hidden.new_text for hidden in all_hidden}
        for field in plain:
            field.text = cleaned(field.original, new_texts)
        return layout

    def hidden_parts(self, passage: Passage, edits: Sequence[Sequence[Edit]]) -> Iterator[tuple[str, Edit]]:
        """A short value that was left out counts too, if it looks like a name or a number."""
        for field in passage.layout[0]:
            is_left_out = field.kind is Kind.SHORT and field.is_tagged and field.text is None
            if is_left_out and _kind_of_label(field.original) is Kind.SHORT:
                yield field.original, Edit(0, len(field.original), LEFT_OUT, "")
        yield from super().hidden_parts(passage, edits)

    def listed_left_out(self) -> list[str]:
        names = ", ".join(map(repr, self._short_names))
        if len(self._short_names) == _MOST_NAMED_FIELDS:
            names += " and more"
        short_values = f"short values under {names}, which --keep NAME would redact instead"
        return [*([short_values] if names else []), *super().listed_left_out()]


def is_sentence(text: str) -> bool:
    """Tells prose from a name, an address or a code. In doubt it is no sentence."""
    if _SERIALISED.match(text):
        return False
    words = text.split()
    small_words = sum(word[0].islower() for word in words)
    has_full_stop = text.rstrip().endswith((".", "!", "?", "।", "؟"))
    if small_words >= 4 or (has_full_stop and small_words >= 2):
        return True
    has_no_case = text.lower() == text.upper() and any(map(str.isalpha, text))
    return has_no_case and (
        len(words) >= (4 if has_full_stop else 10) or bool(_UNSPACED_SENTENCE.search(text))
    )


@functools.lru_cache(2**12)
def _kind_of_label(label: str) -> Kind:
    """The label "Eva Lind" is a short value, "Lind" or "Dosage" is text, and "heart_rate" is plain."""
    if _LONG_NUMBER_OR_MAIL.search(label):
        return Kind.SHORT
    words = _LETTERS.findall(label)
    unknown = [word for word in words if word.casefold() not in FIELD_WORDS]
    capitalised = [
        word for word in unknown if len(word) > 1 and (word.istitle() or (word.isupper() and " " in label))
    ]
    if len(capitalised) > 1:
        return Kind.SHORT
    is_in_code_style = label[:1].islower() and " " not in label
    return Kind.PLAIN if not unknown or is_in_code_style else Kind.TEXT


def _is_all_replaced(text: str, edits: Sequence[Edit]) -> bool:
    rest = edited(text, [edit._replace(new_text="") for edit in edits])
    return not any(map(str.isalnum, rest))
