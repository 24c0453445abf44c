"""Every use of a string, and one answer for many of them.

Such an answer is on the string alone, and says nothing of the rest of its sentence.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from wiser_ext.answers.answer import EVERY_USE, Answer
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.parts import key_of
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import outermost_and_inner
from wiser_ext.workflows.reviewing.documents import passages_with_ids
from wiser_ext.workflows.reviewing.few_words import given_on_just
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.marking import Said
from wiser_ext.workflows.reviewing.passages import Passage, Passages
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences
from wiser_ext.workflows.reviewing.session import Session

_USES_AT_ONCE = 200
_CONTEXT_CHARACTERS = 70


def uses(session: Session, annotator: str | None, text: str, any_case: bool, first: int) -> dict[str, Any]:
    """The uses of a string as whole words, in the text's order and from number `first` on."""
    loop = session.loop_for(annotator)
    every_use = list(_uses_of(loop.sentences, text, any_case))
    shown: list[dict[str, Any]] = []
    for row, group in itertools.groupby(every_use[first : first + _USES_AT_ONCE], lambda use: use.row):
        shown += _shown_in_document(loop, row, list(group))
    return {"count": len(every_use), "uses": shown, "isWhole": session.is_whole}


def answer_uses(
    session: Session, annotator: str | None, ids: Sequence[str], label: str | None, types: Sequence[str]
) -> list[Answer]:
    """Marks these uses as `label`. With None, it says that they are none of the `types` that the page had.

    A use is left as it is if its span would change and has relations, which an answer on it cannot hold.
    """
    with session.answers.locked():
        loop = session.loop_for(annotator)
        given = []
        for use in passages_with_ids(session, annotator, ids):
            if use.is_inside_a_mark:
                raise WiserError("Not saved: a use is part of a longer span by now. Find the uses again.")
            marks = _marks_after(use, label, loop.schema)
            if label is not None and _would_lose_a_relation(loop, use, marks):
                continue
            # Where spans nest, to mark the words says nothing of other types inside them.
            checked = [span.label for span in use.marks.spans] if label and loop.schema.is_nested else None
            given.append(given_on_just(use, Said(marks))._replace(types=checked))
        return session.save_all(annotator, given, EVERY_USE, types)


def _marks_after(use: Passage, label: str | None, schema: Schema) -> Marks:
    """The new span takes the attributes of the one that it replaces, and inner spans stay."""
    whole = None if label is None else Span(0, len(use.alone.text), label)
    if not schema.has_structure or whole in use.marks.spans:
        return Marks([*filter(None, [whole]), *(use.marks.spans if schema.is_nested else [])], {}, None)
    replaced, _ = outermost_and_inner(use.marks.spans)
    if whole and schema.is_nested:
        replaced = tuple(span for span in replaced if span[:2] == whole[:2] or span.label == label)
    kept = [span for span in use.marks.spans if span not in replaced]
    if whole is None:
        return Marks(kept, {}, None)
    choices = schema.attributes_of(whole.label)
    attributes = {
        name: choice
        for span in replaced
        for name, choice in use.marks.attributes.get(span, {}).items()
        if choice in choices.get(name, [])
    }
    return Marks([whole, *kept], {whole: attributes}, None)


def _would_lose_a_relation(loop: Loop, use: Passage, marks: Marks) -> bool:
    if not loop.schema.active_relations or set(use.marks.spans) <= set(marks.spans):
        return False
    around = loop.standing.whole_answer(use.sentence, loop.asker.name)
    start = use.sentence.start - around.start
    end = use.sentence.end - around.start
    relations = loop.standing.verdict_on(around, loop.asker.name).relations
    return any(span.start < end and start < span.end for relation in relations for span in relation[:2])


def _uses_of(sentences: Sentences, text: str, any_case: bool) -> Iterator[Sentence]:
    """Uses are found by their letters, so a line break within one makes no difference."""
    wanted = key_of([text])
    if not wanted:
        return
    words = _lower(text, any_case).split()
    wanted = _lower(wanted, any_case)
    for row, letters in enumerate(sentences.letters):
        for start, end in _whole_token_matches(letters, _lower(letters.text, any_case), wanted):
            use = sentences.part(row, start, end)
            # Letters alone would take "a spirin" for "aspirin".
            if len(sentences.text_of(use).split()) == len(words):
                yield use


def _lower(text: str, any_case: bool) -> str:
    """It keeps the length, which lowering the Turkish dotted I would change."""
    return text.replace("İ", "i").lower().replace("ς", "σ") if any_case else text


def _whole_token_matches(letters: Letters, text: str, wanted: str) -> Iterator[tuple[int, int]]:
    """The tokens of each match. No two overlap."""
    start = text.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        is_whole = letters.is_token_bound(start) and letters.is_token_bound(end)
        if is_whole:
            yield letters.tokens_touching(start, end)
        start = text.find(wanted, end if is_whole else start + 1)


def _shown_in_document(loop: Loop, row: int, in_document: Sequence[Sentence]) -> Iterator[dict[str, Any]]:
    passages = Passages(loop, row)
    surrounding: list[Sentence] = []
    numbers = []
    for use in in_document:
        start = passages.sentences[passages.number_at(use.start)].start
        end = passages.sentences[passages.number_at(use.end - 1)].end
        if surrounding and start < surrounding[-1].end:
            start = surrounding.pop().start
        surrounding.append(loop.sentences.part(row, start, end))
        numbers.append(len(surrounding) - 1)
    around = passages.at(surrounding)
    for use, number in zip(in_document, numbers, strict=True):
        yield _shown(loop, use, around[number])


def _shown(loop: Loop, use: Sentence, passage: Passage) -> dict[str, Any]:
    """`marks` and `guesses` are those that touch the use, and count characters from its start."""
    first_token = passage.sentence.start
    start, end = passage.alone.character_range(Span(use.start - first_token, use.end - first_token, ""))
    text = passage.alone.text

    def touching(spans: Sequence[Span]) -> list[tuple[int, int, str, str]]:
        return [
            (first - start, last - start, label, text[first:last])
            for first, last, label in spans
            if first < end and start < last
        ]

    marked = passage.marks.spans
    return {
        "id": loop.sentences.id_of(use),
        "document": passage.alone.id,
        "before": _shortened(text[:start][::-1])[::-1],
        "text": text[start:end],
        "after": _shortened(text[end:]),
        "marks": touching(marked),
        "guesses": touching([span for span in passage.with_quick_guesses().spans if span not in marked]),
    }


def _shortened(context: str) -> str:
    if len(context) <= _CONTEXT_CHARACTERS:
        return context
    return context[:_CONTEXT_CHARACTERS].rsplit(" ", 1)[0] + "…"
