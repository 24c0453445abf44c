"""The strings that a person has marked, and how each was answered wherever it stood."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.documents.document import Document
from wiser_ext.sequences.spans import OUTSIDE, Span

Words = tuple[str, ...]


class Recalled(NamedTuple):
    span: Span
    is_undisputed: bool  # Whether it was always marked, and so cannot be passed over.


class Memory:
    def __init__(self, counts: Mapping[Words, Mapping[str, int]]) -> None:
        self.counts = counts  # Of each string's types, with O where it was left unmarked.
        lengths = defaultdict(set)
        for words in counts:
            lengths[words[0]].add(len(words))
        self._lengths = {word: sorted(own, reverse=True) for word, own in lengths.items()}

    @classmethod
    def of(cls, answers: Sequence[Document]) -> "Memory":
        marked = cls({_words(one, span): {} for one in answers for span in one.spans or []})
        counts: dict[Words, dict[str, int]] = defaultdict(dict)
        for answer in answers:
            for words, span in marked.uses_in(answer):
                counts[words][span.label] = counts[words].get(span.label, 0) + 1
        return cls(dict(counts))

    def uses_in(self, answer: Document) -> Iterator[tuple[Words, Span]]:
        """A string counts where it is a whole span, or touches none."""
        spans = answer.spans or []
        yield from ((_words(answer, span), span) for span in spans)
        marked = {token for span in spans for token in range(span.start, span.end)}
        starts = [
            i for i, word in enumerate(answer.tokens) if (word in self._lengths or not i) and i not in marked
        ]
        for start in starts:
            for words in self._starting_at(answer.tokens, start):
                if marked.isdisjoint(range(start, end := start + len(words))):
                    yield words, Span(start, end, OUTSIDE)

    def recall(self, sentence: Document, is_counted: bool = False) -> list[Recalled]:
        """The longest strings that were mostly marked. `is_counted` leaves out the sentence's own answer."""
        own = (
            Counter((words, span.label) for words, span in self.uses_in(sentence))
            if is_counted
            else Counter()
        )
        found, done = [], 0
        for start in range(len(sentence.tokens)):
            for words in self._starting_at(sentence.tokens, start) if start >= done else ():
                counts = Counter({label: n - own[words, label] for label, n in self.counts[words].items()})
                unmarked = counts.pop(OUTSIDE, 0)
                if counts.total() > unmarked:
                    done, label = start + len(words), max(sorted(counts), key=counts.__getitem__)
                    found.append(Recalled(Span(start, done, label), not unmarked and len("".join(words)) > 1))
                    break
        return found

    def _starting_at(self, tokens: Sequence[str], start: int) -> Iterator[Words]:
        first = tokens[start]
        # A sentence's first word has a capital for no other reason.
        for word in (first,) if start or not first.istitle() else (first, first.lower()):
            for length in self._lengths.get(word, ()):
                if (
                    len(words := (word, *tokens[start + 1 : start + length])) == length
                    and words in self.counts
                ):
                    yield words


def _words(sentence: Document, span: Span) -> Words:
    return tuple(sentence.tokens[span.start : span.end])
