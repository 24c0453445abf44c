"""A question about a few words, with the learner's best guess and the alternatives that are worth reading."""

from collections.abc import Sequence
from typing import NamedTuple

from wiser_ext.learner.doubts import Doubt
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.minutes import (
    SECONDS_FOR_A_KEY,
    SECONDS_FOR_A_WORD,
    SECONDS_TO_MARK,
    WORDS_AROUND_A_PHRASE,
    words_in,
)
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

_MOST_ALTERNATIVES = 3


class Alternative(NamedTuple):
    spans: list[Span]  # All that are marked if it is picked.
    caption: str  # The type of its new span, after the words if those are not the suggested ones.


class Phrase(NamedTuple):
    """Its spans count the tokens of `words`."""

    sentence: Sentence  # The one that it lies in.
    words: Sentence  # Those that are asked about. An answer says nothing of the others.
    context: Sentence  # All that is shown.
    suggested: list[Span]
    alternatives: Sequence[Alternative] = ()
    doubt: Doubt | None = None  # The one that it is asked for. That counts the sentence's tokens.


def phrase_for(
    doubt: Doubt, sentence: Sentence, suggested: Sequence[Span], verdict: Verdict, sentences: Sentences
) -> Phrase:
    """The doubt with the words around it, as far as nobody has answered those.

    Those words are read anyway, so their answer costs next to nothing. The outermost are only context, since
    the person cannot see whether a span goes on beyond them. The arguments count the sentence's tokens.
    """
    length = sentence.end - sentence.start
    first, last = _with_words_around(doubt.start, doubt.end, sentence, sentences)
    start = min(first + (first > 0), doubt.start)
    end = max(last - (last < length), doubt.end)
    start = max([start, *(part.end for part in verdict.ranges_touching(start, doubt.start))])
    end = min([end, *(part.start for part in verdict.ranges_touching(doubt.end, end))])
    spans = [span for span in suggested if span.start < end and start < span.end]
    start = min([start, *(span.start for span in spans)])
    end = max([end, *(span.end for span in spans)])
    context = _part_of(sentence, min(first, max(start - 1, 0)), max(last, min(end + 1, length)), sentences)
    alternatives = [
        Alternative(_moved(alternative.spans, start), alternative.caption)
        for alternative in _alternatives(doubt, spans, sentence, sentences)
        if all(start <= span.start and span.end <= end for span in alternative.spans)
    ]
    words = _part_of(sentence, start, end, sentences)
    return Phrase(sentence, words, context, _moved(spans, start), alternatives[:_MOST_ALTERNATIVES], doubt)


def use_for(span: Span, sentence: Sentence, sentences: Sentences) -> Phrase:
    """One of many uses of a string, whose answer is on the string alone."""
    context = _part_of(sentence, *_with_words_around(span.start, span.end, sentence, sentences), sentences)
    words = _part_of(sentence, span.start, span.end, sentences)
    return Phrase(sentence, words, context, _moved([span], span.start))


def _alternatives(
    doubt: Doubt, suggested: Sequence[Span], sentence: Sentence, sentences: Sentences
) -> list[Alternative]:
    """One is offered if the time that its key is likely to save is more than that of reading it."""
    total = sum(reading.chance for reading in doubt.readings)
    alternatives = []
    for span, chance in doubt.readings:
        if span is None or span in suggested:
            continue
        kept = [other for other in suggested if other.end <= span.start or span.end <= other.start]
        caption = span.label
        if not any(other[:2] == span[:2] for other in suggested):
            caption = f"{sentences.text_of(_part_of(sentence, span.start, span.end, sentences))} {span.label}"
        if chance / total * (SECONDS_TO_MARK - SECONDS_FOR_A_KEY) > SECONDS_FOR_A_WORD * words_in(caption):
            alternatives.append(Alternative(sorted([*kept, span]), caption))
    return alternatives


def _with_words_around(start: int, end: int, sentence: Sentence, sentences: Sentences) -> tuple[int, int]:
    """The range grows to both sides by turns, and not beyond the sentence."""

    def words_within(first: int, last: int) -> float:
        return words_in(
            sentences.text_of(sentence._replace(start=sentence.start + first, end=sentence.start + last))
        )

    length = sentence.end - sentence.start
    wanted = words_within(start, end) + WORDS_AROUND_A_PHRASE
    first = start
    last = end
    while last - first < length and words_within(first, last) < wanted:
        if last == length or (first > 0 and start - first <= last - end):
            first -= 1
        else:
            last += 1
    return first, last


def _part_of(sentence: Sentence, start: int, end: int, sentences: Sentences) -> Sentence:
    return sentences.part(sentence.row, sentence.start + start, sentence.start + end)


def _moved(spans: Sequence[Span], first: int) -> list[Span]:
    return [Span(start - first, end - first, label) for start, end, label in spans]
