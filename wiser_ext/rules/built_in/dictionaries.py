"""Rules made from a list of terms or from a regular expression."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.documents.terms.prefixes import after_prefixes
from wiser_ext.documents.terms.term_index import Atoms, TermIndex, without_marks
from wiser_ext.documents.terms.term_lists import ACCEPTED_TERMS, Term, as_taken, read_terms
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule
from wiser_ext.rules.instance import ABS, Instance
from wiser_ext.rules.outputs import OrderedSpans
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps

# Strings, lists of tokens or `Term`s, or else the path of a file of terms.
Terms = Iterable[str | Sequence[str] | Term] | str | os.PathLike[str]
_IN_A_WORD = re.compile(r"[^\W\d_][^\W\d_]|\d\d|.[\u0300-\u036f\u0900-\u0dff\u064b-\u065f]")


def term_index(name: str, terms: Terms, uncased: bool, label: str | None) -> TermIndex:
    index = TermIndex(uncased)
    listed = list(read_terms(terms) if isinstance(terms, str | os.PathLike) else terms)
    if name == ACCEPTED_TERMS:
        listed = [as_taken(_as_term(term)) for term in listed]
    index.add((term for term in listed if isinstance(term, str)), label or "I")
    for term in listed:
        if not isinstance(term, str):
            text, own_label = _as_term(term)
            index.add([text], label or own_label or "I")
    return index


def _as_term(term: str | Sequence[str] | Term) -> Term:
    if isinstance(term, Term):
        return term
    return Term(term if isinstance(term, str) else " ".join(term), None)


class _TermRule(Rule):
    _terms: TermIndex

    def _find(self, instance: Instance) -> list[Span]:
        spans, running = self._terms.find(instance._atoms), instance._running_atoms
        return spans if running is None else _widened(spans, self._terms.find(running))

    def _cuts(self, document: Document) -> Iterator[int]:
        return after_prefixes(document, self._terms)

    def _data(self) -> dict[str, Any]:
        return self._terms.stored()

    def _set_data(self, data: dict[str, Any]) -> None:
        self._terms.restore(data)


@Rule.register("dictionary")
class DictionaryMatcher(_TermRule, TaggingRule):
    """Votes on the longest matches of a list of terms.

    Args:
        name: The rule's name in tables and configs.
        terms: Strings or lists of tokens, or the path of a file of terms.
        uncased: Ignore letter case.
        match_lemmas: Also match the text's lemmas, so that "tumor" finds "tumors".
        i_label: The type to vote for. The default is each term's own, from its file.
        abs_label: "O" also votes O on every other token.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = DictionaryMatcher("drugs", ["vitamin D"], i_label="Drug")
        >>> apply_rules([rule], ["She takes vitamin D."])[0].tag_votes[rule.name]
        [Span(start=2, end=4, label='Drug')]
    """

    def __init__(
        self,
        name: str,
        terms: Terms,
        uncased: bool = False,
        match_lemmas: bool = False,
        i_label: str | None = None,
        abs_label: str = ABS,
        helper: bool = False,
    ) -> None:
        super().__init__(name, helper)
        if abs_label not in (ABS, OUTSIDE):
            raise ConfigError(f"should be 'ABS' or 'O'; got '{abs_label}'.", "abs_label")
        self._terms = term_index(name, terms, uncased, i_label)
        self._match_lemmas = match_lemmas
        self._votes_outside = abs_label == OUTSIDE

    def apply_instance(self, instance: Instance) -> list[Span]:
        spans = self._find(instance)
        if self._match_lemmas:
            lemmas = Document(instance.id, instance._column("lemma_"))
            spans = _widened(spans, self._terms.find(Atoms(lemmas.text, lemmas.token_offsets)))
        if self._votes_outside:
            gaps = zip(
                [0, *(span.end for span in spans)],
                [*(span.start for span in spans), len(instance)],
                strict=True,
            )
            spans = sorted([*spans, *(Span(start, end, OUTSIDE) for start, end in gaps if start < end)])
        return OrderedSpans(spans)

    @property
    def labels(self) -> list[str]:
        """The types of its terms, as they were given."""
        return [label for label, terms in self._terms.by_label().items() if terms]

    def all_matches(self, document: Document) -> set[Span]:
        """Every term in the text, also within a longer one or across it. A nested task weighs these too."""
        instance = Instance(document)
        readings = filter(None, (instance._atoms, instance._running_atoms))
        return {span for atoms in readings for span in self._terms.find(atoms, overlapping=True)}

    def _settings(self) -> list[object]:
        return [self._terms.digest(), self._match_lemmas, self._votes_outside]


def concepts_of(rules: Iterable[Rule]) -> Concepts:
    concepts = Concepts()
    for rule in rules:
        if isinstance(rule, DictionaryMatcher):
            concepts.add(rule._terms.by_label())
    return concepts


def _widened(spans: list[Span], others: list[Span]) -> list[Span]:
    """`spans`, and those of `others` that cut none of them. One that holds some takes their place."""
    inside = {position for start, end, _ in spans for position in range(start + 1, end)}
    return without_overlaps([*spans, *(span for span in others if inside.isdisjoint(span[:2]))])


@Rule.register("phrase_link")
class PhraseLinker(_TermRule, LinkingRule):
    """Votes SAME between the tokens of each longest match of `terms`.

    Args:
        name: The rule's name in tables and configs.
        terms: Strings or lists of tokens, or the path of a file of terms.
        uncased: Ignore letter case.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = PhraseLinker("phrases", ["heart failure"])
        >>> apply_rules([rule], ["acute heart failure"])[0].link_votes[rule.name]
        Links(same=[2], diff=[])
    """

    def __init__(self, name: str, terms: Terms, uncased: bool = False, helper: bool = False) -> None:
        super().__init__(name, helper)
        self._terms = term_index(name, terms, uncased, None)

    def apply_instance(self, instance: Instance) -> list[Span]:
        return self._find(instance)

    def _settings(self) -> list[object]:
        return [self._terms.digest()]


@Rule.register("regex")
class RegexRule(TaggingRule):
    """Votes `label` on each match, or on its group named `span`, unless that cuts a run of letters or digits.

    Args:
        name: The rule's name in tables and configs.
        pattern: A Python regular expression.
        label: The type to vote for, or "O".
        uncased: Ignore letter case.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = RegexRule("after_on", r"on (?P<span>[a-z]+in)", "Drug")
        >>> apply_rules([rule], ["She is on warfarin."])[0].tag_votes[rule.name]
        [Span(start=3, end=4, label='Drug')]
    """

    def __init__(
        self, name: str, pattern: str, label: str, uncased: bool = False, helper: bool = False
    ) -> None:
        super().__init__(name, helper)
        try:
            self._pattern = re.compile(pattern, re.IGNORECASE if uncased else 0)
        except re.error as error:
            raise ConfigError(f"{pattern!r} is not a regular expression: {error}.", "pattern") from None
        self._label = label

    def apply_instance(self, instance: Instance) -> list[Span]:
        spans = list(self._spans(instance._document))
        return spans if instance._running is None else _widened(spans, list(self._spans(instance._running)))

    def _cuts(self, document: Document) -> Iterator[int]:
        text = document.text
        for bounds in self._matches(text):
            if not any(0 < i < len(text) and _IN_A_WORD.match(text, i - 1) for i in bounds):
                yield from bounds

    def _matches(self, text: str) -> Iterator[tuple[int, int]]:
        group = self._pattern.groupindex.get("span", 0)
        for match in self._pattern.finditer(text):
            if stripped := (matched := match[group] or "").strip():
                start = match.start(group) + len(matched) - len(matched.lstrip())
                yield start, start + len(stripped)

    def _spans(self, document: Document) -> Iterator[Span]:
        text, offsets = document.text, document.token_offsets
        for start, end in self._matches(text):
            first, after = tokens_touching(offsets, start, end)
            if first < after:
                left, right = offsets[first], offsets[after - 1]
                starts_well = left[0] <= start <= without_marks(text, *left)[0]
                if starts_well and without_marks(text, *right)[1] <= end <= right[1]:
                    yield Span(first, after, self._label)

    def _settings(self) -> list[object]:
        return [self._pattern.pattern, self._pattern.flags, self._label]
