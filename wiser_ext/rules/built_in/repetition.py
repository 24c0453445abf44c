"""Rules that go by what a document, or the training text, repeats."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from pydantic import validate_call

from wiser_ext.core.config.bounds import Count, Probability
from wiser_ext.documents.terms.hashes import TakenTerm, salt_for, word_hash
from wiser_ext.documents.terms.term_index import TermIndex
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import OUTSIDE, Span


@Rule.register("ngram_link")
class NgramLinker(LinkingRule):
    """Votes SAME within each run of `n` content words that the document has `min_count` times or more.

    Args:
        name: The rule's name in tables and configs.
        n: The number of words.
        min_count: The fewest uses in one document.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = NgramLinker("pairs", min_count=2)
        >>> apply_rules([rule], ["lung cancer is lung cancer"])[0].link_votes[rule.name]
        Links(same=[1, 4], diff=[])
    """

    @validate_call
    def __init__(self, name: str, n: Count = 2, min_count: Count = 6, helper: bool = False) -> None:
        super().__init__(name, helper)
        self._n = n
        self._min_count = min_count

    def apply_instance(self, instance: Instance) -> Iterator[tuple[int, int]]:
        words = _content_words(instance)
        ngrams = [tuple(words[start : start + self._n]) for start in range(len(words) - self._n + 1)]
        counts = Counter(ngrams)
        for start, ngram in enumerate(ngrams):
            if None not in ngram and counts[ngram] >= self._min_count:
                yield start, start + self._n

    def _settings(self) -> list[object]:
        return [self._n, self._min_count]


@Rule.register("mined_phrase_link")
class MinedPhraseLinker(LinkingRule):
    """Votes SAME between two content words that the training text puts together far more than by chance.

    Args:
        name: The rule's name in tables and configs.
        min_count: The fewest uses of the pair.
        min_association: Their normalised pointwise mutual information: 0 by chance, 1 if never apart.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = MinedPhraseLinker("mined", min_count=2)
        >>> apply_rules([rule], ["a hard drive is a hard drive"])[0].link_votes[rule.name]
        Links(same=[2, 6], diff=[])
    """

    @validate_call
    def __init__(
        self, name: str, min_count: Count = 3, min_association: Probability = 0.6, helper: bool = False
    ) -> None:
        super().__init__(name, helper)
        self._min_count = min_count
        self._min_association = min_association
        self._phrases: set[tuple[str | None, str | None]] = set()
        self._hashes: set[str] = set()  # In their place, if the rule was stored.
        self._salt = ""

    def fit(self, corpus: Sequence[Instance]) -> None:
        words: Counter[str | None] = Counter()
        pairs: Counter[tuple[str | None, str | None]] = Counter()
        for document in map(_content_words, corpus):
            words.update(document)
            pairs.update(itertools.pairwise(document))
        total = words.total()
        self._hashes = set()
        self._phrases = {
            pair
            for pair, count in pairs.items()
            if count >= self._min_count
            and None not in pair
            and math.log(count * total / (words[pair[0]] * words[pair[1]]))
            >= self._min_association * math.log(total / count)
        }

    def apply_instance(self, instance: Instance) -> Iterator[tuple[int, int]]:
        pairs = enumerate(itertools.pairwise(_content_words(instance)))
        if self._hashes:
            starts = (
                start
                for start, (first, second) in pairs
                if first and second and word_hash(f"{first} {second}", self._salt) in self._hashes
            )
        else:
            starts = (start for start, pair in pairs if pair in self._phrases)
        return ((start, start + 2) for start in starts)

    def _settings(self) -> list[object]:
        return [self._min_count, self._min_association]

    def _data(self) -> dict[str, Any]:
        if self._hashes:
            return {"salt": self._salt, "hashes": sorted(self._hashes)}
        return hashed_phrases(self._phrases)

    def _set_data(self, data: dict[str, Any]) -> None:
        self._hashes = set(data["hashes"])
        self._salt = data["salt"]


def hashed_phrases(pairs: Iterable[Sequence[str | None]]) -> dict[str, Any]:
    """The pairs of words that a `MinedPhraseLinker` has learned, as they are stored."""
    phrases = [f"{first} {second}" for first, second in pairs]
    salt = salt_for(phrases)
    return {"salt": salt, "hashes": sorted(word_hash(phrase, salt) for phrase in phrases)}


@Rule.register("consistency")
class ConsistencyRule(TaggingRule):
    """Votes on every use of a string that other rules mostly give one type.

    Args:
        name: The rule's name in tables and configs.
        rules: The names of earlier tagging rules.
        scope: Count within each document, or over the training text.
        min_count: The fewest such votes.
        min_share: The smallest share of its uses that has them.
        uncased: Ignore letter case.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> terms = RegexRule("terms", r"Dr (?P<span>[A-Z][a-z]+)", "Person")
        >>> rule = ConsistencyRule("again", ["terms"])
        >>> apply_rules([terms, rule], ["Dr Lee came. Lee left."])[0].tag_votes[rule.name]
        [Span(start=1, end=2, label='Person'), Span(start=4, end=5, label='Person')]
    """

    @validate_call
    def __init__(
        self,
        name: str,
        rules: list[str],
        scope: Literal["document", "corpus"] = "document",
        min_count: Count = 1,
        min_share: Probability = 0.0,
        uncased: bool = False,
        helper: bool = False,
    ) -> None:
        super().__init__(name, helper)
        self._rules = rules
        self._scope = scope
        self._min_count = min_count
        self._min_share = min_share
        self._uncased = uncased
        self._corpus_terms = TermIndex(uncased)
        self._needs_corpus = scope == "corpus"

    def fit(self, corpus: Sequence[Instance]) -> None:
        if self._scope == "corpus":
            self._corpus_terms = self._agreed(corpus)

    def apply_instance(self, instance: Instance) -> list[Span]:
        terms = self._corpus_terms if self._scope == "corpus" else self._agreed([instance])
        return terms.find(instance._atoms)

    def _settings(self) -> list[object]:
        return [self._rules, self._scope, self._min_count, self._min_share, self._uncased]

    def _data(self) -> dict[str, Any]:
        return self._corpus_terms.stored()

    def _set_data(self, data: dict[str, Any]) -> None:
        self._corpus_terms.restore(data)

    def _agreed(self, instances: Sequence[Instance]) -> TermIndex:
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        for instance in instances:
            for span in sorted({span for rule in self._rules for span in instance.spans(rule)}):
                labels[self._string(instance, span)][span.label] += 1
        voted, agreed = TermIndex(self._uncased), TermIndex(self._uncased)
        for string, counts in labels.items():
            if counts.keys() != {OUTSIDE}:
                voted.add([string], "voted")
        uses = Counter(
            self._string(instance, span) for instance in instances for span in voted.find(instance._atoms)
        )
        for string, counts in labels.items():
            label, count = counts.most_common(1)[0]
            is_common = count >= max(self._min_count, self._min_share * uses[string])
            if label != OUTSIDE and is_common and 2 * count > counts.total():
                agreed.add([TakenTerm(string)], label)
        return agreed

    def _string(self, instance: Instance, span: Span) -> str:
        string = " ".join(instance.words[span.start : span.end])
        return string.casefold() if self._uncased else string


def _content_words(instance: Instance) -> list[str | None]:
    columns = zip(*map(instance._column, ("lower_", "is_alpha", "is_stop")), strict=True)
    return [word if is_alpha and not is_stop else None for word, is_alpha, is_stop in columns]
