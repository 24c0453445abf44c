"""The rule that gives an abbreviation the type of its long form."""

from wiser_ext.documents.abbreviations import definitions_in_tokens
from wiser_ext.documents.terms.term_index import TermIndex
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import OUTSIDE, Span

_PREPOSITIONS = frozenset("against by for from in of to with".split())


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
        for short_form, start, end in definitions_in_tokens(instance.text, instance.offsets):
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
