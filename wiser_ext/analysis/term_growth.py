"""From a few examples of each type to the other terms that a text uses alike."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wiser_ext.analysis.suggestions import suggest_terms
from wiser_ext.analysis.text_classifier import Text
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.service import small_encoder
from wiser_ext.documents.terms.term_lists import Term
from wiser_ext.documents.tokens.languages import stop_words
from wiser_ext.label_models import AdaptiveHMM, Votes
from wiser_ext.rules.applier import apply_rules
from wiser_ext.rules.built_in.abbreviations import AbbreviationRule
from wiser_ext.rules.built_in.dictionaries import DictionaryMatcher
from wiser_ext.sequences.spans import Span

logger = logging.getLogger(__name__)

_MOST_TOKENS = 250_000
_NEIGHBOURS, _NEIGHBOURS_WEIGHT = 100, 0.7  # So many frequent tokens describe where a word stands.
_SHRINKAGE, _L2_PENALTY = 3.0, 30.0
_ROUNDS, _WORDS_PER_ROUND = 4, 30
# Scores are in standard deviations above the mean word. A frequent word needs more, since it does more harm.
_HEAD_SCORE, _MODIFIER_SCORE, _PER_LOG_COUNT = 1.35, 0.3, 0.3
_LISTED_WEIGHT = 0.5  # Of the words that a word is listed with.
_TOPIC_WORD = 0.015  # Uses per sentence. Such a word says what the text is about, as "patients" does.
_NOUN = 0.35  # The share of a noun's uses, at least, that no content word follows.
_NEEDS_MODIFIER = 0.6  # The share of its uses, as of "syndrome", that follow a content word.
_COLLOCATION = 0.15
_LONGEST_TERM = 6
_SUGGESTION_SCORE = 0.3


def grow_terms(
    documents: Sequence[Document], examples: Mapping[str, Sequence[str]], language: str
) -> list[Term]:
    """Terms that end in a word like the examples' last words, and then the best suggestions beside those."""
    sizes = itertools.accumulate(len(document.tokens) for document in documents)
    read = documents[: 1 + sum(size < _MOST_TOKENS for size in sizes)]
    words, heads = _Words(read, language), {}
    for name, terms in examples.items():
        last = ((term.lower().replace("-", " ").split() or [""])[-1] for term in terms)
        if found := sorted({words.numbers[word] for word in last if word in words.numbers}):
            heads[name] = found
        else:
            logger.warning("No example of %s is in the text, so no more are found. Give some that are.", name)
    if not heads:
        return []
    counts = Counter(words.terms(words.scores(list(heads.values())), heads))
    given = [Term(text, name) for name, terms in examples.items() for text in terms]
    alike = [term for term, _ in counts.most_common()]
    by_text: dict[str, Term] = {}
    for term in (*given, *alike, *_suggested(read, given + alike, language)):
        by_text.setdefault(term.text.lower(), term)
    return [term for term in by_text.values() if term not in given]


def _suggested(documents: Sequence[Document], terms: list[Term], language: str) -> list[Term]:
    rules = [DictionaryMatcher("terms", terms, uncased=True), AbbreviationRule("abbreviations", ["terms"])]
    voted = apply_rules(rules, [document.replace(tag_votes={}, link_votes={}) for document in documents])
    if not any(one.tag_votes["terms"] for one in voted):
        return []
    model = AdaptiveHMM().fit(Votes.from_documents(voted))
    found = suggest_terms(model, model.label(voted), len(terms), language)
    return [Term(one.text, one.type) for one in found if one.score >= _SUGGESTION_SCORE]


class _Words:
    """The W distinct content words among T tokens."""

    def __init__(self, documents: Sequence[Document], language: str) -> None:
        self._documents, self._language = documents, language
        self._sentences = [
            document.tokens[start:end] for document in documents for start, end in document.sentences()
        ]
        self._tokens = [token.lower() for sentence in self._sentences for token in sentence]
        content = {token for token in self._tokens if len(token) > 2 and token[0].isalpha()} - stop_words(
            language
        )
        self.numbers = {word: number for number, word in enumerate(sorted(content))}
        self._ids = np.array([self.numbers.get(token, -1) for token in self._tokens], np.int64)
        is_word = self._ids >= 0
        self._counts = np.bincount(self._ids[is_word])
        self._is_noun = self._share(~np.roll(is_word, -1)) > _NOUN
        self._pairs = Counter(itertools.pairwise(self._tokens))

    def scores(self, examples: list[list[int]]) -> np.ndarray:
        """(W, K) by a linear discriminant, in which each round's best words join the examples."""
        features = self._features()
        weights = np.sqrt(self._counts, dtype=np.float32)[:, None] / np.float32(np.sqrt(self._counts).mean())
        mean, scatter = (features * weights).mean(axis=0), features.T @ (features * weights)
        inverse = np.linalg.inv(scatter + _L2_PENALTY * np.eye(len(scatter), dtype=np.float32))
        given = grown = np.stack([features[own].mean(axis=0) for own in examples])
        for number in range(1, _ROUNDS + 2):
            scores = _standardised(features @ (inverse @ ((given + grown) / 2 - mean).T))
            eligible = scores * (scores == scores.max(axis=1, keepdims=True))
            eligible *= (self._is_noun & (self._counts > 1))[:, None]
            size = min(number * _WORDS_PER_ROUND, len(scores) // 20) + 1
            grown = features[np.argsort(-eligible, axis=0)[:size]].mean(axis=0)
        sums, counts = np.zeros_like(scores), np.full((len(scores), 1), 2.0)
        for word, other in set(self._listed_together()):
            sums[word] += scores[other]
            counts[word] += 1
        return _standardised(scores + _LISTED_WEIGHT * sums / counts)

    def _listed_together(self) -> Iterator[tuple[int, int]]:
        """The heads on each side of a comma, "and" or "or", in both orders."""
        tokens, ids = [*self._tokens, ""], [*self._ids.tolist(), -1]
        for at in range(1, len(self._tokens)):
            if tokens[at] in (",", "and", "or") and (first := ids[at - 1]) >= 0:
                last = at + 1
                while last < at + 3 and tokens[last] in ("and", "or", "the", "a"):
                    last += 1
                if ids[last] < 0:
                    continue
                while ids[last + 1] >= 0 and (self._is_noun[ids[last + 1]] or not self._is_noun[ids[last]]):
                    last += 1
                if ids[last] != first:
                    yield from ((first, ids[last]), (ids[last], first))

    def terms(self, scores: np.ndarray, examples: Mapping[str, list[int]]) -> Iterator[Term]:
        """Each use of a head word, with the modifiers that belong to it."""
        handicap = _PER_LOG_COUNT * np.log(np.maximum(self._counts / 10, 1))
        is_head, types = (scores.max(axis=1) - handicap > _HEAD_SCORE) & self._is_noun, scores.argmax(axis=1)
        for number, own in enumerate(examples.values()):
            is_head[own], types[own] = True, number
        is_topic = self._counts > max(_TOPIC_WORD * len(self._sentences), 10)
        stands_alone = (self._share(np.roll(self._ids >= 0, 1)) < _NEEDS_MODIFIER) & ~is_topic
        at_head, names, first = (self._ids >= 0) & is_head[self._ids], list(examples), 0
        for document in self._documents:
            for start, end in document.sentences():
                for last in (first + start + np.flatnonzero(at_head[first + start : first + end])).tolist():
                    if last + 1 < first + end and at_head[last + 1]:
                        continue
                    word, earliest = self._ids[last], max(first + start, last + 1 - _LONGEST_TERM)
                    begin = self._beginning(last, earliest, scores[:, types[word]])
                    if begin < last or stands_alone[word]:
                        span = Span(begin - first, last + 1 - first, "")
                        yield Term(" ".join(document.text_of(span).split()), names[types[word]])
            first += len(document.tokens)

    def _beginning(self, at: int, earliest: int, scores: np.ndarray) -> int:
        tokens, ids = self._tokens, self._ids
        while at > earliest:
            if tokens[at - 1] == "-" and at - 1 > earliest and self._is_compound(at):
                at -= 2
                continue
            word, together = ids[at - 1], self._pairs[tokens[at - 1], tokens[at]]
            if word < 0 or tokens[at - 1].endswith(("ed", "ly")):
                break
            if scores[word] < _MODIFIER_SCORE and together <= max(_COLLOCATION * self._counts[word], 1):
                break
            at -= 1
        return at

    def _is_compound(self, at: int) -> bool:
        """Whether the word mostly follows a hyphen, as the second name in "Tay-Sachs" does."""
        return (
            self._tokens[at - 2].isalnum()
            and 2 * self._pairs["-", self._tokens[at]] > self._counts[self._ids[at]]
        )

    def _features(self) -> np.ndarray:
        """A word's mean vector in the text, its vector alone, and the tokens around it."""
        encoder = small_encoder(self._language)
        alone = np.stack(
            [own[0, 0] for own in encoder.encode([[word] for word in self.numbers], stores=False)]
        )
        sums = np.zeros((len(alone) + 1, alone.shape[1]), np.float32)  # The last row takes the other tokens.
        for place, vectors in Text(self._sentences, encoder).vectors():
            np.add.at(sums, self._ids[place], vectors.astype(np.float32))
        frequent = {token: i for i, (token, _) in enumerate(Counter(self._tokens).most_common(_NEIGHBOURS))}
        columns = np.array([frequent.get(token, _NEIGHBOURS) for token in self._tokens])
        around = np.zeros((len(sums), 3, _NEIGHBOURS + 1))
        for side, shift in enumerate((1, -1, -2)):
            np.add.at(around[:, side], (self._ids, np.roll(columns, shift)), 1)
        counts = self._counts[:, None]
        shares, trust = (
            np.sqrt(around[:-1].reshape(len(alone), -1) / (counts + 2)),
            np.sqrt(counts / (counts + 2)),
        )
        shares -= trust * (shares * trust).sum(axis=0) / (trust**2).sum()
        parts = [_whitened(sums[:-1] / counts), _whitened(alone), _NEIGHBOURS_WEIGHT * shares]
        return np.hstack([*parts, np.ones_like(counts)], dtype=np.float32)

    def _share(self, at_tokens: np.ndarray) -> np.ndarray:
        is_word = self._ids >= 0
        return (np.bincount(self._ids[is_word], at_tokens[is_word]) + 0.5) / (self._counts + 1)


def _standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)


def _whitened(vectors: np.ndarray) -> np.ndarray:
    centred = vectors.astype(np.float32) - vectors.mean(axis=0, dtype=np.float32)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    white = centred @ (axes / np.sqrt(np.abs(variances) + _SHRINKAGE * variances.mean() + 1e-9))
    return white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-9)
