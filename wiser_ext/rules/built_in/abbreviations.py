"""Abbreviations that a document defines, found by the method of Schwartz and Hearst (2003)."""

import bisect
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from wiser_ext.documents.terms.term_index import TermIndex
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import OUTSIDE, Span

_BRACKETED = re.compile(r"[(\[]\s*(\w(?:[\w,'-]| - ){0,9}\w|[A-Z])\s*(?:[)\]]|[;,]\s)")
_SPELT_OUT = re.compile(r"(?<![\w-])(\w[\w-]{1,9}+)(?<!-)\s*+[(\[]\s*([^()\[\];]{6,300}?)\s*[)\];]")
_WORD = re.compile(r"[^\W_]+")
_CLAUSE_END = re.compile(r".*(?:[;:()]|\.\s)", re.DOTALL)
_LONGEST_DEFINITION = 300
_PREPOSITIONS = frozenset("against by for from in of to with".split())


class Definition(NamedTuple):
    short_form: str
    start: int  # Of the long form, in tokens.
    end: int


def find_definitions(
    text: str, offsets: Sequence[tuple[int, int]], among: Container[str] | None = None
) -> Iterator[Definition]:
    """Each "long form (short form)", or the reverse, whose long form has the short form's letters in order.

    Other capitals in brackets, as in "myotonic dystrophy (DM)", are given with an empty long form.
    `among` limits the short forms.
    """
    starts = [start for start, _ in offsets]
    for match in _BRACKETED.finditer(text):
        if among is not None and match[1] not in among:
            continue
        before = text[max(match.start() - _LONGEST_DEFINITION, 0) : match.start()]
        clause = before[found.end() :] if (found := _CLAUSE_END.match(before)) else before
        length = _long_form_length(match[1], clause) if not match[1].islower() or len(match[1]) < 5 else None
        end = bisect.bisect_left(starts, match.start())
        if length is not None and any(map(str.isalpha, match[1])):
            yield Definition(match[1], bisect.bisect_right(starts, match.start() - length) - 1, end)
        elif sum(map(str.isupper, match[1])) > 1:
            yield Definition(match[1], end, end)
    for match in _SPELT_OUT.finditer(text):
        short_form, long_form = match.groups()
        is_pair = sum(map(str.isupper, short_form)) > 1 and len(long_form) > 2 * len(short_form)
        is_wanted = among is None or short_form in among
        if is_wanted and is_pair and short_form not in long_form and _spells_out(long_form, short_form):
            first = bisect.bisect_right(starts, match.start(2)) - 1
            yield Definition(short_form, first, bisect.bisect_left(starts, match.end(2)))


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


@Rule.register("abbreviation")
class AbbreviationRule(TaggingRule):
    """Gives an abbreviation, wherever its document uses it, the type that other rules give its long form's
    end.

    Args:
        name: The rule's name in tables and configs.
        rules: The names of earlier tagging rules.
        long_forms: Also vote for the whole long form.
        others_outside: Vote O on abbreviations of other things.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> terms = RegexRule("terms", r"heart failure", "Disease")
        >>> rule = AbbreviationRule("short", ["terms"], long_forms=False)
        >>> apply_rules([terms, rule], ["heart failure (HF)"])[0].tag_votes[rule.name]
        [Span(start=3, end=4, label='Disease')]
    """

    def __init__(
        self,
        name: str,
        rules: list[str],
        long_forms: bool = True,
        others_outside: bool = True,
        helper: bool = False,
    ) -> None:
        super().__init__(name, helper)
        self._rules = rules
        self._long_forms = long_forms
        self._others_outside = others_outside

    def apply_instance(self, instance: Instance) -> list[Span]:
        spans = [span for rule in reversed(self._rules) for span in instance.spans(rule)]
        ending_at = {span.end: span for span in spans if span.label != OUTSIDE}
        forms, defined = TermIndex(uncased=False), set()
        for short_form, start, end in find_definitions(instance.text, instance.offsets):
            voted_from, _, label = ending_at.get(end, Span(start, end, OUTSIDE))
            if _PREPOSITIONS.intersection(instance.words[start:voted_from]):
                continue  # The last words do not name the thing, as in "response to chemotherapy".
            if short_form in defined or (label == OUTSIDE and not (self._others_outside and start < end)):
                continue
            defined.add(short_form)
            forms.add([short_form], label)
            if self._long_forms and label != OUTSIDE and start < end:
                forms.add([instance.text[instance.offsets[start][0] : instance.offsets[end - 1][1]]], label)
        return forms.find(instance._atoms) if defined else []

    def _settings(self) -> list[object]:
        return [self._rules, self._long_forms, self._others_outside]
