"""Abbreviations that a document defines, found by the method of Schwartz and Hearst (2003)."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from wiser_ext.documents.mentions import tokens_touching

_BRACKETED = re.compile(r"[(\[]\s*(\w(?:[\w,'-]| - ){0,9}\w|[A-Z])\s*(?:[)\]]|[;,]\s)")
_SPELT_OUT = re.compile(r"(?<![\w-])(\w[\w-]{1,9}+)(?<!-)\s*+[(\[]\s*([^()\[\];]{6,300}?)\s*[)\];]")
_WORD = re.compile(r"[^\W_]+")
_CLAUSE_END = re.compile(r".*(?:[;:()]|\.\s)", re.DOTALL)
_LONGEST_DEFINITION = 300


class Definition(NamedTuple):
    """Positions count characters."""

    short_form: str
    short_start: int
    start: int  # Of the long form.
    end: int  # Of the long form, with the spaces after it.


def find_definitions(text: str, among: Container[str] | None = None) -> Iterator[Definition]:
    """Each "long form (short form)", or the reverse, whose long form has the short form's letters in order.

    Other capitals in brackets, as in "myotonic dystrophy (DM)", are given with an empty long form.
    `among` limits the short forms.
    """
    for match in _BRACKETED.finditer(text):
        short_form = match[1]
        if among is not None and short_form not in among:
            continue
        before = text[max(match.start() - _LONGEST_DEFINITION, 0) : match.start()]
        earlier_clauses = _CLAUSE_END.match(before)
        clause = before[earlier_clauses.end() :] if earlier_clauses else before
        is_a_word = short_form.islower() and len(short_form) >= 5
        length = None if is_a_word else _long_form_length(short_form, clause)
        if length is not None and any(map(str.isalpha, short_form)):
            yield Definition(short_form, match.start(1), match.start() - length, match.start())
        elif sum(map(str.isupper, short_form)) > 1:
            yield Definition(short_form, match.start(1), match.start(), match.start())
    for match in _SPELT_OUT.finditer(text):
        short_form, long_form = match.groups()
        is_pair = sum(map(str.isupper, short_form)) > 1 and len(long_form) > 2 * len(short_form)
        is_wanted = among is None or short_form in among
        if is_wanted and is_pair and short_form not in long_form and _spells_out(long_form, short_form):
            yield Definition(short_form, match.start(1), *match.span(2))


def definitions_in_tokens(
    text: str, offsets: Sequence[tuple[int, int]], among: Container[str] | None = None
) -> Iterator[tuple[str, int, int]]:
    """Each short form, with the tokens of its long form."""
    for short_form, _, start, end in find_definitions(text, among):
        first, after = tokens_touching(offsets, start, end)
        yield short_form, first if start < end else after, after


def _spells_out(long_form: str, short_form: str) -> bool:
    """From its very first letter, and in few enough words."""
    letters, rest = [c for c in short_form.lower() if c.isalnum()], iter(long_form.lower())
    is_short = len(_WORD.findall(long_form)) <= min(len(letters) + 5, 2 * len(letters))
    return is_short and long_form[0].lower() == letters[0] and all(letter in rest for letter in letters)


def _long_form_length(short_form: str, clause: str) -> int | None:
    """How many of the clause's last characters spell out the short form. Its first letter starts a word."""
    letters = [letter.lower() for letter in short_form if letter.isalnum()]
    word_starts = [word.start() for word in _WORD.finditer(clause)]
    word_starts = word_starts[-min(len(letters) + 5, 2 * len(letters)) :] if letters else []
    position = len(clause)
    for index, letter in reversed(list(enumerate(letters))):
        places = range(position - 1, -1, -1) if index else reversed(word_starts)
        position = next((i for i in places if i < position and clause[i].lower() == letter), -1)
        if position < 0:
            return None
    return len(clause) - position if letters else None
