"""Rules made from a list of terms or from a regular expression."""

import bisect
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from wiser_ext.core.errors import ConfigError
from wiser_ext.core.spans import OUTSIDE, Span
from wiser_ext.data.document import Document
from wiser_ext.data.term_lists import Term, read_terms
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule
from wiser_ext.rules.instance import ABS, Instance
from wiser_ext.rules.outputs import OrderedSpans
from wiser_ext.rules.term_index import Atoms, TermIndex

# Strings, lists of tokens or `Term`s, or else the path of a file of terms.
Terms = Iterable[str | Sequence[str] | Term] | str | os.PathLike[str]


def _index(terms: Terms, uncased: bool, label: str | None) -> TermIndex:
    index = TermIndex(uncased)
    listed = list(read_terms(terms) if isinstance(terms, str | os.PathLike) else terms)
    index.add((term for term in listed if isinstance(term, str)), label or "I")
    for term in listed:
        if isinstance(term, Term):
            index.add([term.text], label or term.label or "I")
        elif not isinstance(term, str):
            index.add([" ".join(term)], label or "I")
    return index


@Rule.register("dictionary")
class DictionaryMatcher(TaggingRule):
    """Votes on the longest matches of `terms`: for `i_label`, or else for each term's own type.

    `abs_label="O"` also votes O on every other token.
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
        self._terms = _index(terms, uncased, i_label)
        self._match_lemmas = match_lemmas
        self._votes_outside = abs_label == OUTSIDE

    def apply_instance(self, instance: Instance) -> list[Span]:
        atoms = instance._atoms
        if self._match_lemmas:
            lemmas = Document(instance.id, [token.lemma_ for token in instance.tokens])
            atoms = Atoms(lemmas.text, lemmas.token_offsets)
        spans = self._terms.find(atoms)
        if self._votes_outside:
            gaps = zip(
                [0, *(span.end for span in spans)],
                [*(span.start for span in spans), len(instance)],
                strict=True,
            )
            spans = sorted([*spans, *(Span(start, end, OUTSIDE) for start, end in gaps if start < end)])
        return OrderedSpans(spans)


@Rule.register("phrase_link")
class PhraseLinker(LinkingRule):
    """Votes SAME between the tokens of each longest match of `terms`."""

    def __init__(self, name: str, terms: Terms, uncased: bool = False, helper: bool = False) -> None:
        super().__init__(name, helper)
        self._terms = _index(terms, uncased, None)

    def apply_instance(self, instance: Instance) -> list[Span]:
        return self._terms.find(instance._atoms)


@Rule.register("regex")
class RegexRule(TaggingRule):
    """Votes `label` on each match in the text that covers whole tokens, or on its group named `span`."""

    def __init__(
        self, name: str, pattern: str, label: str, uncased: bool = False, helper: bool = False
    ) -> None:
        super().__init__(name, helper)
        try:
            self._pattern = re.compile(pattern, re.IGNORECASE if uncased else 0)
        except re.error as error:
            raise ConfigError(f"{pattern!r} is not a regular expression: {error}.", "pattern") from None
        self._label = label

    def apply_instance(self, instance: Instance) -> Iterator[Span]:
        starts = [start for start, _ in instance.offsets]
        group = self._pattern.groupindex.get("span", 0)
        for match in self._pattern.finditer(instance.text):
            matched = match[group] or ""
            start = match.start(group) + len(matched) - len(matched.lstrip())
            end = start + len(matched.strip())
            first, after = bisect.bisect_left(starts, start), bisect.bisect_left(starts, end)
            if first < after and starts[first] == start and instance.offsets[after - 1][1] == end:
                yield Span(first, after, self._label)
