"""Rules that go by what a document repeats."""

from collections import Counter
from collections.abc import Iterator

from pydantic import validate_call

from wiser_ext.core.bounds import Count
from wiser_ext.rules.base import LinkingRule, Rule
from wiser_ext.rules.instance import Instance


@Rule.register("ngram_link")
class NgramLinker(LinkingRule):
    """Votes SAME within each run of `n` content words that the document has `min_count` times or more."""

    @validate_call
    def __init__(self, name: str, n: Count = 2, min_count: Count = 6, helper: bool = False) -> None:
        super().__init__(name, helper)
        self._n = n
        self._min_count = min_count

    def apply_instance(self, instance: Instance) -> Iterator[tuple[int, int]]:
        words = [token.lower_ if token.is_alpha and not token.is_stop else None for token in instance.tokens]
        ngrams = [tuple(words[start : start + self._n]) for start in range(len(words) - self._n + 1)]
        counts = Counter(ngrams)
        for start, ngram in enumerate(ngrams):
            if None not in ngram and counts[ngram] >= self._min_count:
                yield start, start + self._n
