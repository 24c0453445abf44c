"""Terms that the answers suggest for the task's dictionary: frequent ones that the learner is unsure of."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from wiser_ext.analysis.suggestions import Suggestion
from wiser_ext.documents.document import Document
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.memory import Words, words_of
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.minutes import WORDS_AROUND_A_PHRASE

_FEWEST_USES = 2
_LEAST_SHARE = 0.8  # Of a string's uses that the learner marks. A term votes wherever it stands.
_LEAST_DOUBT = 0.3  # In errors that the learner expects to make on it.


class _Use(NamedTuple):
    sentence: Document
    span: Span
    confidence: float


def proposed_terms(learner: Learner, sentences: Sequence[Evidence]) -> list[Suggestion]:
    """The one that would spare the most errors comes first. Each is shown with its most doubtful use."""
    if not learner.memory.types or not sentences:
        return []
    uses: dict[tuple[Words, str], list[_Use]] = defaultdict(list)
    for evidence, tagged in zip(sentences, learner.with_spans(sentences), strict=True):
        sentence = tagged.sentence
        for span, confidence in zip(
            sentence.predicted_spans or [], sentence.predicted_confidences, strict=True
        ):
            words = words_of(sentence, span)
            if words not in learner.memory.counts and span not in (evidence.sentence.predicted_spans or []):
                uses[_uncased(words), span.label].append(_Use(sentence, span, confidence))
    frequent = {key: marked for key, marked in uses.items() if len(marked) >= _FEWEST_USES}
    counts = _counts_of({words for words, _ in frequent}, sentences)
    terms = [
        _term(marked, counts[words])
        for (words, _), marked in frequent.items()
        if len(marked) >= _LEAST_SHARE * counts[words]
    ]
    return sorted((term for term in terms if term.score >= _LEAST_DOUBT), key=lambda term: -term.score)


def _term(uses: Sequence[_Use], count: int) -> Suggestion:
    sentence, span, _ = min(uses, key=lambda use: use.confidence)
    reach = WORDS_AROUND_A_PHRASE // 2
    around = Span(max(span.start - reach, 0), min(span.end + reach, len(sentence.tokens)), span.label)
    doubt = sum(1 - use.confidence for use in uses)
    return Suggestion(sentence.text_of(span), span.label, count, doubt, [sentence.text_of(around)])


def _counts_of(strings: set[Words], sentences: Sequence[Evidence]) -> Counter[Words]:
    lengths = defaultdict(set)
    for words in strings:
        lengths[words[0]].add(len(words))
    counts = Counter[Words]()
    for evidence in sentences:
        tokens = _uncased(evidence.sentence.tokens)
        for start, token in enumerate(tokens):
            counts.update({tokens[start : start + length] for length in lengths.get(token, ())})
    return counts


def _uncased(words: Sequence[str]) -> Words:
    return tuple(word.lower() for word in words)
