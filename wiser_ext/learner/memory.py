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
        self.types = {label for by_type in counts.values() for label in by_type} - {OUTSIDE}
        lengths = defaultdict(set)
        for words in counts:
            lengths[words[0]].add(len(words))
        self._lengths = {word: sorted(own, reverse=True) for word, own in lengths.items()}

    @classmethod
    def of(cls, answers: Sequence[Document]) -> "Memory":
        types_of_strings: dict[Words, dict[str, int]] = defaultdict(dict)
        for answer in answers:
            for span in answer.spans or []:
                types_of_strings[words_of(answer, span)][span.label] = 1
        marked = cls(dict(types_of_strings))
        counts: dict[Words, dict[str, int]] = defaultdict(dict)
        for answer in answers:
            for words, span in marked.uses_in(answer):
                counts[words][span.label] = counts[words].get(span.label, 0) + 1
        return cls(dict(counts))

    def extended(self, earlier: Sequence[Document], new: Sequence[Document]) -> "Memory":
        """The same as `Memory.of` all the answers, if this one is of the `earlier`. It reads few of those."""
        marked = {words_of(answer, span) for answer in new for span in answer.spans or []}
        first_words = {words[0] for words in marked}
        touched = [
            answer
            for answer in earlier
            if not first_words.isdisjoint(answer.tokens) or answer.tokens[0].lower() in first_words
        ]
        recounted = Memory.of([*touched, *new]).counts
        counts = {**self.counts, **{words: recounted[words] for words in marked}}
        for answer in new:
            for words, span in self.uses_in(answer):
                if words not in marked:
                    counts[words] = {**counts[words], span.label: counts[words].get(span.label, 0) + 1}
        return Memory(counts)

    def uses_in(self, answer: Document) -> Iterator[tuple[Words, Span]]:
        """A string counts where it is a whole span, or touches none and was checked for its types."""
        spans = answer.spans or []
        yield from ((words_of(answer, span), span) for span in spans)
        marked = {token for span in spans for token in range(span.start, span.end)}
        for start, word in enumerate(answer.tokens):
            if start in marked or (start and word not in self._lengths):
                continue
            for words in self._starting_at(answer.tokens, start):
                end = start + len(words)
                types = self.counts[words].keys() - {OUTSIDE}
                is_checked = answer.verdict is None or answer.verdict.covers(start, end, types)
                if is_checked and marked.isdisjoint(range(start, end)):
                    yield words, Span(start, end, OUTSIDE)

    def recall(self, sentence: Document, is_counted: bool = False) -> list[Recalled]:
        """The longest strings that were mostly marked. `is_counted` leaves out the sentence's own answer."""
        left_out = Counter[tuple[Words, str]]()
        if is_counted:
            left_out.update((words, span.label) for words, span in self.uses_in(sentence))
        recalled = []
        end = 0
        for start in range(len(sentence.tokens)):
            if start < end:
                continue
            for words in self._starting_at(sentence.tokens, start):
                counts = Counter(
                    {label: n - left_out[words, label] for label, n in self.counts[words].items()}
                )
                unmarked = counts.pop(OUTSIDE, 0)
                if counts.total() > unmarked:
                    end = start + len(words)
                    label = max(sorted(counts), key=counts.__getitem__)
                    is_undisputed = not unmarked and len("".join(words)) > 1
                    recalled.append(Recalled(Span(start, end, label), is_undisputed))
                    break
        return recalled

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


def words_of(sentence: Document, span: Span) -> Words:
    return tuple(sentence.tokens[span.start : span.end])
