"""Weighs a change by how the same words were labelled in other sentences.

The judges learn little from this, since they soon know their own sentences' words by heart.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from wiser_ext.analysis.audit import Rivals, Weighed
from wiser_ext.documents.document import Document
from wiser_ext.learner.memory import Memory, Words
from wiser_ext.sequences.spans import OUTSIDE, Span

_PRIOR_USES = 0.3  # For and against each span.
_UNMARKED_USE = 0.2  # People overlook mentions, so this says less against a span than another type does.
_WEIGHT = 1.5  # Beside the judge's log-odds.


def with_other_uses(
    changes: Sequence[list[Rivals]], sentences: Sequence[Document], originals: Sequence[int]
) -> Iterator[list[Rivals]]:
    """For each sentence, `originals` has the number of the one that stands for it and all its copies."""
    types_of_strings: dict[Words, dict[str, int]] = defaultdict(dict)
    for sentence, places in zip(sentences, changes, strict=True):
        for change, _ in (option for rivals in places for option in rivals):
            for start, end, label in change.given + change.suggested:
                types_of_strings[tuple(sentence.tokens[start:end])][label] = 1
    finder = Memory(dict(types_of_strings))
    uses: dict[Words, Counter[str]] = defaultdict(Counter)
    for number in set(originals):
        for words, span in finder.uses_in(sentences[number]):
            uses[words][span.label] += 1

    def weighed_again(number: int) -> list[Rivals]:
        own_uses = Counter(
            (words, span.label) for words, span in finder.uses_in(sentences[originals[number]])
        )

        def support(span: Span) -> float:
            words = tuple(sentences[number].tokens[span.start : span.end])
            others = {label: count - own_uses[words, label] for label, count in uses.get(words, {}).items()}
            alike = others.pop(span.label, 0)
            unmarked = others.pop(OUTSIDE, 0)
            against = sum(others.values()) + _UNMARKED_USE * unmarked
            return _WEIGHT * math.log((alike + _PRIOR_USES) / (against + _PRIOR_USES))

        return [
            [
                Weighed(
                    change, log_odds + sum(map(support, change.suggested)) - sum(map(support, change.given))
                )
                for change, log_odds in rivals
            ]
            for rivals in changes[number]
        ]

    return map(weighed_again, range(len(sentences)))
