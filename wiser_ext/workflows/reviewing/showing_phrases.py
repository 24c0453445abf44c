"""A phrase, or the uses of a string, as the page shows them. Spans count the characters of the words."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from wiser_ext.answers.answer import EVERY_USE, PHRASE, RARE_TYPE
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing.loop import Loop, Question
from wiser_ext.workflows.reviewing.minutes import WORDS_AROUND_A_PHRASE, words_in
from wiser_ext.workflows.reviewing.phrases import Phrase, use_for
from wiser_ext.workflows.reviewing.sentences import USES_ID, Sentence, Sentences
from wiser_ext.workflows.reviewing.showing import colleagues_on, shown, version_of


def asked(loop: Loop, question: Question) -> dict[str, Any]:
    """A question that has phrases, for the loop's asker."""
    if question.chosen == EVERY_USE:
        in_text_order = sorted(question.phrases, key=lambda use: (use.words.row, use.words.start))
        first = _as_asked(loop, in_text_order[0], EVERY_USE)
        return _as_uses(loop, first, in_text_order) | {"guess": first["suggested"]}
    (phrase,) = question.phrases
    sought = _rarest_type(loop, phrase) if question.chosen == RARE_TYPE else None
    return _as_asked(loop, phrase, question.chosen) | {"sought": sought}


def opened_phrase(loop: Loop, words: Sentence) -> dict[str, Any]:
    """These words as they stand now."""
    phrase = _as_a_use(loop.sentences, words)
    if words_in(loop.sentences.text_of(words)) >= WORDS_AROUND_A_PHRASE / 2:  # They need only their edges.
        phrase = phrase._replace(context=words)
    return _cut_from(shown(loop, Question(phrase.sentence, PHRASE), may_encode=True), loop, phrase)


def opened_uses(loop: Loop, uses: Sequence[Sentence]) -> dict[str, Any]:
    first = opened_phrase(loop, max(uses, key=lambda use: bool(version_of(loop, use))))
    return _as_uses(loop, first, [_as_a_use(loop.sentences, use) for use in uses])


def with_whole_spans(loop: Loop, words: Sentence) -> Sentence:
    """The words, widened until they cut no span that is marked or suggested."""
    sentence = loop.sentences.around(words.row, words.start, words.end)
    start = words.start - sentence.start
    end = words.end - sentence.start
    for span in loop.suggested_by(*loop.learner_and_evidence(sentence, may_encode=True)):
        if span.start < end and start < span.end:
            start = min(start, span.start)
            end = max(end, span.end)
    return loop.sentences.part(words.row, sentence.start + start, sentence.start + end)


def _as_a_use(sentences: Sentences, words: Sentence) -> Phrase:
    sentence = sentences.around(words.row, words.start, words.end)
    return use_for(Span(words.start - sentence.start, words.end - sentence.start, ""), sentence, sentences)


def _as_asked(loop: Loop, phrase: Phrase, chosen: str) -> dict[str, Any]:
    whole = shown(loop, Question(phrase.sentence, chosen))
    cut = _cut_from(whole, loop, phrase)
    offsets = whole["offsets"]
    first, last = _characters_of(loop.sentences, phrase, offsets)
    shift = phrase.words.start - phrase.sentence.start

    def in_characters(spans: Sequence[Span]) -> list[list[Any]]:
        extents = [
            (offsets[shift + start][0], offsets[shift + end - 1][1], label) for start, end, label in spans
        ]
        return _inside(extents, first, last)

    cut["suggested"] = in_characters(phrase.suggested)
    cut["phrase"]["alternatives"] = [
        {
            "caption": caption,
            "added": in_characters([span for span in spans if span not in phrase.suggested]),
            "removed": in_characters([span for span in phrase.suggested if span not in spans]),
        }
        for spans, caption in phrase.alternatives
    ]
    if doubt := phrase.doubt:
        cut["phrase"]["focus"] = (offsets[doubt.start][0] + offsets[doubt.end - 1][1]) // 2 - first
    return cut


def _as_uses(loop: Loop, first: dict[str, Any], uses: Sequence[Phrase]) -> dict[str, Any]:
    """The string is shown once for marking, as its `first` use has it."""
    sentences = loop.sentences
    listed = []
    for use in uses:
        before, after = _edges_of(sentences, _trimmed(sentences, use.words), use.context)
        listed.append({"id": sentences.phrase_id_of(use.words), "before": before, "after": after})
    return first | {
        "id": USES_ID + ",".join(sentences.id_of(use.words) for use in uses),
        "chosen": EVERY_USE,
        "version": version_of(loop, *(use.words for use in uses)),
        "phrase": None,
        "uses": listed,
    }


def _cut_from(whole: dict[str, Any], loop: Loop, phrase: Phrase) -> dict[str, Any]:
    """`whole` is the phrase's sentence as the page would show it."""
    sentences = loop.sentences
    sentence = phrase.sentence
    words = _trimmed(sentences, phrase.words)
    context = _with_an_edge(sentences, words, phrase)
    first, last = _characters_of(sentences, phrase, whole["offsets"])
    before, after = _edges_of(sentences, words, context)
    suggested = _inside(whole["suggested"], first, last)
    version = version_of(loop, words)
    is_answered = version and loop.standing.verdict_on(words, loop.asker.name).covers(
        0, words.end - words.start
    )
    return {key: whole[key] for key in ("document", "chosen", "types", "details")} | {
        "id": sentences.phrase_id_of(words),
        "text": whole["text"][first:last],
        "offsets": _inside(whole["offsets"], first, last),
        "before": None,
        "after": None,
        "suggested": suggested,
        "reasons": _inside(whole["reasons"], first, last),
        "answer": suggested if is_answered else None,
        "version": version,
        "colleagues": colleagues_on(loop, words),
        "phrase": {
            "before": before,
            "after": after,
            "startsLate": sentences.letter_range(sentence)[0] < sentences.letter_range(context)[0],
            "endsEarly": sentences.letter_range(context)[1] < sentences.letter_range(sentence)[1],
            "wider": {
                "before": sentences.phrase_id_of(words._replace(start=context.start)),
                "after": sentences.phrase_id_of(words._replace(end=context.end)),
                "sentence": whole["id"],
            },
            "alternatives": [],
            "focus": (last - first) // 2,
        },
    }


def _trimmed(sentences: Sentences, words: Sentence) -> Sentence:
    """As their id does, they leave out the tokens without letters at their ends."""
    return sentences.part(
        words.row, *sentences.letters[words.row].tokens_touching(*sentences.letter_range(words))
    )


def _with_an_edge(sentences: Sentences, words: Sentence, phrase: Phrase) -> Sentence:
    """The context, with at least one more letter than the words on each side where the sentence has one."""
    start, end = sentences.letter_range(words)
    first, last = sentences.letter_range(phrase.context)
    earliest, latest = sentences.letter_range(phrase.sentence)
    wanted = max(min(first, start - 1), earliest), min(max(last, end + 1), latest)
    return sentences.part(words.row, *sentences.letters[words.row].tokens_touching(*wanted))


def _characters_of(sentences: Sentences, phrase: Phrase, offsets: Sequence[Sequence[int]]) -> tuple[int, int]:
    """Where its words start and end in its sentence, which has these offsets."""
    words = _trimmed(sentences, phrase.words)
    return offsets[words.start - phrase.sentence.start][0], offsets[words.end - 1 - phrase.sentence.start][1]


def _edges_of(sentences: Sentences, words: Sentence, context: Sentence) -> tuple[str, str]:
    """The context's text before and after the words, with the spaces next to them."""
    text = sentences.text_of(words)
    before = sentences.text_of(words._replace(start=context.start)).removesuffix(text)
    after = sentences.text_of(words._replace(end=context.end)).removeprefix(text)
    return before, after


def _inside(ranges: Sequence[Sequence[Any]], first: int, last: int) -> list[list[Any]]:
    """Those within these characters, counted from the first, as are the spans that they are related to."""
    kept = [
        [start - first, end - first, *rest] for start, end, *rest in ranges if first <= start and end <= last
    ]
    for entry in kept:
        if isinstance(details := entry[-1], dict) and "links" in details:
            entry[-1] = details | {"links": _inside(details["links"], first, last)}
    return kept


def _rarest_type(loop: Loop, phrase: Phrase) -> str | None:
    """Of those that the learner thinks possible there, the one that has been marked least often."""
    mentions = Counter(span.label for answered in loop.answers for span in answered.sentence.spans or [])
    possible = [span.label for span, _ in phrase.doubt.readings if span] if phrase.doubt else []
    return min(possible, key=mentions.__getitem__, default=None)
