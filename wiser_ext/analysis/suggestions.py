"""Terms that no rule covers, but that the text uses like entities."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wiser_ext.analysis.text_classifier import Sample, Text, TextClassifier
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.documents.encoders.service import small_encoder
from wiser_ext.documents.tokens.languages import stop_words
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.votes.dense import any_in_row
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

_LONGEST_TERM = 6
_INSIDE_NAMES = frozenset("of the a in to 's & :".split())
_EXAMPLES = 3
_WORDS_AROUND = 10
# A word goes on a term if it reads this much like an entity, beside the term's best word.
_LOWEST_PROBABILITY, _JOINING_SHARE = 0.2, 0.6
# The log odds that a term is an entity, fitted once to four corpora together.
_IS_ENTITY = {
    "bias": -0.3,
    "text": 0.85,
    "uses": -0.35,
    "share": 0.4,
    "word before": 0.5,
    "word after": 0.4,
    "abbreviation": -0.5,
    "defined": 1.4,
    "known head": 0.4,
}

_Words = tuple[str, ...]


@dataclass(frozen=True)
class Suggestion:
    text: str
    type: str
    count: int
    score: float
    examples: list[str]


class _Use(NamedTuple):
    document: Document
    span: Span
    probability: float


def suggest_terms(
    model: LabelModel,
    documents: Sequence[Document],
    limit: int,
    language: str,
    rejected: Collection[str] = (),
    answered: Sequence[Document] = (),
) -> list[Suggestion]:
    """The best terms first, for `documents` that have the labels' spans.

    It leaves out the `rejected` terms, which are in lower case, and what the `answered` sentences refute.
    """
    if not any(document.predicted_spans for document in documents):
        return []
    votes = Votes.from_documents(documents, model.tag_set.entity_types)
    votes = model.counted(votes)
    terms = ranked_terms(documents, votes, _text_probabilities(documents, votes, language), language)
    terms = [term for term in terms if " ".join(term.text.lower().split()) not in rejected]
    return without_refuted(terms, answered)[:limit]


def without_refuted(terms: Sequence[Suggestion], answered: Sequence[Document]) -> list[Suggestion]:
    """Leaves out each term that stands unmarked in a sentence that was checked for its type."""
    by_spelling = defaultdict(list)
    for term in terms:
        by_spelling["".join(term.text.lower().split())].append(term)
    refuted = set()
    for sentence in answered:
        verdict = verdict_on(sentence)
        words = [token.lower() for token in sentence.tokens]
        for start in range(len(words)):
            spellings = itertools.accumulate(words[start : start + _LONGEST_TERM])
            for end, spelling in enumerate(spellings, start + 1):
                for term in by_spelling.get(spelling, ()):
                    if verdict.covers(start, end, [term.type]) and not verdict.spans_touching(start, end):
                        refuted.add(term.text)
    return [term for term in terms if term.text not in refuted]


def _text_probabilities(documents: Sequence[Document], votes: Votes, language: str) -> np.ndarray:
    """(T, K) each token's IO tag by the text alone, as learned from the documents' spans."""
    sentences = [document.tokens[start:end] for document in documents for start, end in document.sentences()]
    text, tag_set = Text(sentences, small_encoder(language)), TagSet(votes.entity_types, "IO")
    tags = np.concatenate(
        [tag_set.encode(document.predicted_spans or [], len(document.tokens)) for document in documents]
    )
    return TextClassifier.fit(text, Sample.of(text), tags, len(tag_set)).probabilities(text)


def ranked_terms(
    documents: Sequence[Document], votes: Votes, by_text: np.ndarray, language: str
) -> list[Suggestion]:
    """`by_text` is (T, K), each token's IO tag by the text alone."""
    uses: defaultdict[_Words, list[_Use]] = defaultdict(list)
    for use in _uses(documents, votes, by_text, language):
        uses[_words(use.document, use.span)].append(use)
    entities, counts = _Entities(documents), _counts(documents, set(uses))
    found = (
        _suggestion(own, counts[words], entities.score(own, counts[words]))
        for words, own in uses.items()
        if words not in entities.terms
    )
    return sorted(found, key=lambda one: (-one.score, one.text))


class _Entities:
    """What the label model's spans are made of, and which words stand beside them."""

    def __init__(self, documents: Sequence[Document]) -> None:
        spans = [(document, span) for document in documents for span in document.predicted_spans or []]
        self.terms = {_words(*pair) for pair in spans}
        self._parts = Counter(word for term in self.terms for word in term)
        self._beside = Counter(
            side for document, (start, end, _) in spans for side in _sides(document, start, end)
        )
        self._beside_any_word = Counter(
            side
            for document in documents
            for i, word in enumerate(document.tokens)
            if len(word) > 3 and word[0].isalpha()
            for side in _sides(document, i, i + 1)
        )
        self._rate = self._beside.total() / max(self._beside_any_word.total(), 1)

    def score(self, uses: list[_Use], count: int) -> float:
        document, span, _ = uses[0]
        text, last = document.text_of(span), document.tokens[span.end - 1].lower()
        is_short = len(text) < 7 and sum(map(str.isupper, text)) > 1
        before, after = np.mean(
            [list(map(self._odds, _sides(u.document, *u.span[:2]))) for u in uses], axis=0
        )
        features = {
            "bias": 1,
            "text": math.log(statistics.fmean(use.probability for use in uses)),
            "uses": math.log(len(uses)),
            "share": math.log(len(uses) / count),
            "word before": before,
            "word after": after,
            "abbreviation": is_short,
            "defined": is_short and any(map(_follows_an_entity_in_brackets, uses)),
            "known head": math.log1p(self._parts[last]),
        }
        return 1 / (1 + math.exp(-sum(weight * features[name] for name, weight in _IS_ENTITY.items())))

    def _odds(self, side: tuple[str, str]) -> float:
        return math.log((self._beside[side] + 0.3) / (self._beside_any_word[side] * self._rate + 1))


def _sides(document: Document, start: int, end: int) -> tuple[tuple[str, str], ...]:
    before, after = document.tokens[max(start - 1, 0) : start], document.tokens[end : end + 1]
    return ("before", "".join(before).lower()), ("after", "".join(after).lower())


def _follows_an_entity_in_brackets(use: _Use) -> bool:
    bracket = use.span.start - 1
    return use.document.tokens[bracket] == "(" and any(
        s.end == bracket for s in use.document.predicted_spans or []
    )


def _uses(documents: Sequence[Document], votes: Votes, by_text: np.ndarray, language: str) -> Iterator[_Use]:
    """Runs of words that have no vote, around each word that reads like an entity."""
    best, types = by_text[:, 1:].max(axis=1), by_text[:, 1:].argmax(axis=1)
    has_vote = any_in_row(votes.tags > 0)
    for document, first in zip(documents, votes.offsets.tolist(), strict=False):
        own, words = slice(first, first + len(document.tokens)), document.tokens
        is_taken = votes.has_entity_vote[own].copy()
        for start, end, _ in document.predicted_spans or []:
            is_taken[start:end] = True
        is_word = [
            (len(word) > 1 or not word.isascii())
            and any(map(str.isalpha, word))
            and word.lower() not in stop_words(language)
            for word in words
        ]
        scores, is_joined = (
            best[own] * is_word * ~is_taken * ~has_vote[own],
            _joined(document) | votes.is_linked[own],
        )
        breaks = {*document.sentence_starts, len(words)}
        for peak in sorted(np.flatnonzero(scores > _LOWEST_PROBABILITY).tolist(), key=lambda i: -scores[i]):
            if not (probability := float(scores[peak])):
                continue
            start, end, bar = peak, peak + 1, _JOINING_SHARE * probability
            while start not in breaks and (is_joined[start] or scores[start - 1] > bar):
                start -= 1
            while end not in breaks and (is_joined[end] or scores[end] > bar):
                end += 1
            # Beside a known entity, it would be the rest of that and no term of its own.
            if end - start <= _LONGEST_TERM and not is_taken[max(start - 1, 0) : end + 1].any():
                yield _Use(document, Span(start, end, votes.entity_types[types[first + peak]]), probability)
            scores[start:end] = 0


def _joined(document: Document) -> np.ndarray:
    """(T,) where a word goes on from the one before: over a hyphen, or in a name with capitals."""
    words, joined = document.tokens, np.zeros(len(document.tokens), bool)
    for start, end in document.sentences():
        capitals = [i for i in range(start + 1, end) if words[i].istitle() and words[i] != "I"]
        is_heading = 2 * len(capitals) > end - start
        for one, other in itertools.pairwise([] if is_heading else capitals):
            joined[one + 1 : other + 1] = other - one < 4 and _INSIDE_NAMES.issuperset(words[one + 1 : other])
        for i in range(start + 1, end - 1):
            if words[i] == "-" and words[i - 1][-1:].isalnum() and words[i + 1][:1].isalnum():
                joined[i : i + 2] = True
    return joined


def _words(document: Document, span: Span) -> _Words:
    return tuple(word.lower() for word in document.tokens[span.start : span.end])


def _counts(documents: Sequence[Document], terms: set[_Words]) -> Counter[_Words]:
    counts: Counter[_Words] = Counter()
    for document in documents:
        words = [word.lower() for word in document.tokens]
        for length in range(1, _LONGEST_TERM + 1):
            counts.update(filter(terms.__contains__, zip(*(words[i:] for i in range(length)), strict=False)))
    return counts


def _suggestion(uses: list[_Use], count: int, score: float) -> Suggestion:
    def example(use: _Use) -> str:
        start, end = next(bounds for bounds in use.document.sentences() if bounds[1] > use.span.start)
        around = Span(max(start, use.span.start - _WORDS_AROUND), min(end, use.span.end + _WORDS_AROUND), "")
        return use.document.text_of(around)

    return Suggestion(
        Counter(use.document.text_of(use.span) for use in uses).most_common(1)[0][0],
        Counter(use.span.label for use in uses).most_common(1)[0][0],
        count,
        round(score, 4),
        list(dict.fromkeys(map(example, sorted(uses, key=lambda use: -use.probability)[:_EXAMPLES]))),
    )
