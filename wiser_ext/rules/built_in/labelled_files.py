"""A rule that passes on a labelled file as one fallible voter."""

import bisect
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, in_tokens
from wiser_ext.documents.parts import bounds_without_spaces, key_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.rules.base import Rule, TaggingRule
from wiser_ext.rules.instance import Instance
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps

_OPENING = 16  # So many letters file a place in the index. A shorter sentence must be a whole one in both.
_MOST_PLACES = 20  # That are tried for an opening. A text may repeat a phrase very often.


@Rule.register("labelled_file")
class LabelledFile(TaggingRule):
    """Votes as a labelled file does, on the sentences of the training text that the file has too.

    It may be wrong, like any rule. Where it covers the text, an unmarked token counts against its types.
    Spaces, tokens and the bounds of documents need not be the same. The learner also learns from its
    sentences, so that it can tag text which the file does not cover.

    Args:
        name: The rule's name in tables and configs.
        path: A file with predictions or else with gold, in any format.
        type_map: If given, only these types are voted for, under their new names.
        helper: Cast no vote, and only let later rules read the output.
        format: The file's reader, if it is not detected.

    Examples:
        >>> write_documents([Document("1", ["Take", "aspirin"], spans=[Span(1, 2, "Drug")])], "old.jsonl")
        >>> apply_rules([LabelledFile("old", "old.jsonl")], ["Take aspirin"])[0].tag_votes["old"]
        [Span(start=0, end=1, label='O'), Span(start=1, end=2, label='Drug')]
    """

    _votes_on_new_text = False

    def __init__(
        self,
        name: str,
        path: str,
        type_map: dict[str, str] | None = None,
        helper: bool = False,
        format: str | None = None,
    ) -> None:
        super().__init__(name, helper)
        documents = read_documents(path, format)
        has_predictions = any(document.predicted_spans is not None for document in documents)
        self.documents: list[Document] = []  # With the file's labels as their spans, and nothing else.
        for document in documents:
            spans = document.predicted_spans if has_predictions else _gold_on_tokens(document)
            if spans is not None:
                if type_map is not None:
                    spans = [
                        span._replace(label=type_map[span.label]) for span in spans if span.label in type_map
                    ]
                layout = document.text, document.token_offsets, document.sentence_starts
                bare = Document(document.id, document.tokens, *layout, spans=without_overlaps(spans))
                self.documents.append(bare)
        self.types = sorted({span.label for document in self.documents for span in document.spans or []})
        if not self.types:
            fix = (
                "Give a file with gold or predictions" if type_map is None else "Check the names in type_map"
            )
            raise DataError(f"{path} marks no entity, so it cannot vote. {fix}.")

    def apply_instance(self, instance: Instance) -> Iterator[Span]:
        # On dev or test its labels would pass for what the task can do on new text.
        if not instance._is_training:
            return
        text = _Text.of(instance.words, instance.sentences)
        offsets = list(itertools.pairwise(text.token_bounds))
        marks: list[Span] = []
        is_covered = np.zeros(len(instance), bool)
        for start, end, shift in self._index.shared_with(text, instance.id):
            marks += self._index.marks_within(start + shift, end + shift, shift)
            is_covered[text.token_at(start) : bisect.bisect_left(text.token_bounds, end)] = True
        spans = without_overlaps(in_tokens(marks, offsets))
        for start, end, _ in spans:
            is_covered[start:end] = False
        edges = np.flatnonzero(np.diff(is_covered, prepend=False, append=False))
        unmarked = [Span(start, end, OUTSIDE) for start, end in edges.reshape(-1, 2).tolist()]
        yield from sorted([*spans, *unmarked])

    @cached_property
    def _index(self) -> "_Index":
        return _Index(self.documents)


def _gold_on_tokens(document: Document) -> list[Span] | None:
    """A mention that cuts a token takes all of it, or else it would count as unmarked."""
    if not document.unaligned_spans:
        return document.spans
    return in_tokens(gold_in_characters(document), document.token_offsets)


class _Text(NamedTuple):
    """Positions count its letters, which are all but the spaces."""

    letters: str
    token_bounds: list[int]
    sentence_bounds: list[int]

    @classmethod
    def of(cls, words: Sequence[str], sentences: Sequence[tuple[int, int]]) -> "_Text":
        bounds = bounds_without_spaces(words)
        return cls(key_of(words), bounds, sorted({0, *(bounds[end] for _, end in sentences)}))

    def token_at(self, position: int) -> int:
        return bisect.bisect_right(self.token_bounds, position) - 1

    def openings(self) -> np.ndarray:
        """For each token, a hash of the letters that start there."""
        openings = (self.letters[start : start + _OPENING] for start in self.token_bounds[:-1])
        return np.array([zlib.crc32(opening.encode(errors="replace")) for opening in openings], np.int64)

    def whole_sentences(self, start: int, end: int) -> tuple[int, int] | None:
        """The part of this range that whole sentences fill."""
        first = bisect.bisect_left(self.sentence_bounds, start)
        last = bisect.bisect_right(self.sentence_bounds, end) - 1
        return (self.sentence_bounds[first], self.sentence_bounds[last]) if first < last else None


class _Shared(NamedTuple):
    """Letters of a text that the file has too, where they stand `shift` later."""

    start: int
    end: int
    shift: int


class _Index:
    """A file's documents, end to end."""

    def __init__(self, documents: Sequence[Document]) -> None:
        firsts = list(itertools.accumulate((len(document.tokens) for document in documents), initial=0))
        placed = list(zip(documents, firsts, strict=False))
        words = [word for document in documents for word in document.tokens]
        sentences = [
            (first + start, first + end) for document, first in placed for start, end in document.sentences()
        ]
        self._text = _Text.of(words, sentences)
        bounds = self._text.token_bounds
        self._marks = [
            Span(bounds[first + start], bounds[first + end], label)
            for document, first in placed
            for start, end, label in document.spans or []
        ]
        openings = self._text.openings()
        self._tokens_in_order = np.argsort(openings, kind="stable")
        self._openings = openings[self._tokens_in_order]
        # Where each whole document and each sentence starts, by its letters. A document is under its id.
        self._documents: dict[str, dict[str, int]] = defaultdict(dict)
        for document, first in placed:
            self._documents[key_of(document.tokens)].setdefault(document.id, bounds[first])
        self._sentences = {
            self._text.letters[start:end]: start
            for start, end in itertools.pairwise(self._text.sentence_bounds)
        }

    def shared_with(self, text: _Text, document_id: str) -> Iterator[_Shared]:
        """The runs of letters that both have, and that are whole sentences in one of the two."""
        if copies := self._documents.get(text.letters):
            yield _Shared(0, len(text.letters), copies.get(document_id, next(iter(copies.values()))))
            return
        openings = text.openings()
        firsts = np.searchsorted(self._openings, openings).tolist()
        afters = np.searchsorted(self._openings, openings, side="right").tolist()
        sentence_ends = dict(itertools.pairwise(text.sentence_bounds))
        done = 0
        for start, first, after in zip(text.token_bounds, firsts, afters, strict=False):
            if start < done:
                continue
            runs = []
            for token in self._tokens_in_order[first : min(after, first + _MOST_PLACES)].tolist():
                if run := self._run_from(text, start, self._text.token_bounds[token] - start):
                    runs.append(run)
            sentence = text.letters[start : sentence_ends.get(start, start)]
            if sentence in self._sentences:
                runs.append(_Shared(start, start + len(sentence), self._sentences[sentence] - start))
            if runs:
                longest = max(runs, key=lambda run: run.end - run.start)
                done = longest.end
                yield longest

    def marks_within(self, start: int, end: int, shift: int) -> Iterator[Span]:
        """The file's spans in this range of its letters, cut to it, and moved back by `shift`."""
        first = bisect.bisect_right(self._marks, start, key=lambda mark: mark.end)
        after = bisect.bisect_left(self._marks, end, key=lambda mark: mark.start)
        for mark in self._marks[first:after]:
            yield Span(max(mark.start, start) - shift, min(mark.end, end) - shift, mark.label)

    def _run_from(self, text: _Text, start: int, shift: int) -> _Shared | None:
        end = start + _equal_letters(text.letters, start, self._text.letters, start + shift)
        edges = list(text.whole_sentences(start, end) or ())
        edges += [edge - shift for edge in self._text.whole_sentences(start + shift, end + shift) or ()]
        return (
            _Shared(min(edges), max(edges), shift) if edges and max(edges) - min(edges) >= _OPENING else None
        )


def _equal_letters(first: str, first_start: int, second: str, second_start: int) -> int:
    """For how many letters the two texts agree from these positions on."""
    length = 0
    step = _OPENING
    while step:
        piece = first[first_start + length : first_start + length + step]
        if len(piece) == step and second.startswith(piece, second_start + length):
            length += step
            step *= 2
        else:
            step //= 2
    return length
