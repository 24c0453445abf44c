"""The same words, answered in ways that cannot all be right unless the words have several senses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.sequences.spans import Span

_Words = tuple[str, ...]
_Way = tuple[Span, ...]  # The marks that touch the words, counted from the first word.


class Use(NamedTuple):
    answer: int  # The position of its sentence among the answers.
    start: int
    end: int


class Contradiction(NamedTuple):
    text: str
    kinds: list[str]  # Of "marked or not", "edges" and "types".
    ways: list[tuple[_Way, list[Use]]]  # The rarest first, since that is the likeliest slip.


def contradictions_in(answers: Sequence[Document]) -> list[Contradiction]:
    """Words are compared without their case. Those whose rarest way stands out most come first."""
    contradictions = []
    for uses_by_way in _uses_of_marked_words(answers).values():
        if len(uses_by_way) > 1 and (ways := _opposed(uses_by_way, answers)):
            use = max(ways, key=lambda way: bool(way[0]))[1][0]
            text = answers[use.answer].text_of(Span(use.start, use.end, ""))
            contradictions.append(Contradiction(text, _kinds([way for way, _ in ways]), ways))
    return sorted(contradictions, key=lambda item: -len(item.ways[-1][1]) / len(item.ways[0][1]))


def _uses_of_marked_words(answers: Sequence[Document]) -> dict[_Words, dict[_Way, list[Use]]]:
    folded = [tuple(token.casefold() for token in answer.tokens) for answer in answers]
    uses: dict[_Words, dict[_Way, list[Use]]] = {}
    lengths = defaultdict(set)  # Of the marked strings, by their first word.
    for answer, words in zip(answers, folded, strict=True):
        for start, end, _ in answer.spans or []:
            uses[words[start:end]] = defaultdict(list)
            lengths[words[start]].add(end - start)
    for number, (answer, words) in enumerate(zip(answers, folded, strict=True)):
        verdict = verdict_on(answer)
        for start, word in enumerate(words):
            for length in lengths.get(word, ()):
                end = start + length
                if end > len(words) or words[start:end] not in uses:
                    continue
                marks = verdict.all_spans_touching(start, end)
                if (
                    verdict.is_nested
                ):  # What lies inside or around these words may differ with their sentence.
                    marks = [mark for mark in marks if mark[:2] == (start, end)] or marks
                way = tuple(Span(mark.start - start, mark.end - start, mark.label) for mark in marks)
                if not _is_inside_a_longer_mark(way, length):
                    uses[words[start:end]][way].append(Use(number, start, end))
    return uses


def _is_inside_a_longer_mark(way: _Way, length: int) -> bool:
    """That "York" is marked does not speak against "New York"."""
    return any(mark.start <= 0 and length <= mark.end and mark.end - mark.start > length for mark in way)


def _opposed(uses_by_way: dict[_Way, list[Use]], answers: Sequence[Document]) -> list[tuple[_Way, list[Use]]]:
    """The uses that deny another, or are denied. An answer denies only marks of types that it has checked."""
    opposed: dict[_Way, set[Use]] = defaultdict(set)
    for way, uses in uses_by_way.items():
        for other_way, other_uses in uses_by_way.items():
            missing_types = {mark.label for mark in other_way if mark not in way}
            if denying := list(_that_checked(uses, missing_types, answers)):
                opposed[way].update(denying)
                opposed[other_way].update(other_uses)
    return sorted(((way, sorted(uses)) for way, uses in opposed.items()), key=lambda way: len(way[1]))


def _that_checked(uses: Sequence[Use], types: set[str], answers: Sequence[Document]) -> Iterator[Use]:
    for use in uses:
        verdict = verdict_on(answers[use.answer])
        if any(verdict.covers(use.start, use.end, [name]) for name in types):
            yield use


def _kinds(ways: Sequence[_Way]) -> list[str]:
    marked = [way for way in ways if way]
    is_of_kind = {
        "marked or not": len(marked) < len(ways),
        "edges": len({tuple(mark[:2] for mark in way) for way in marked}) > 1,
        "types": len({frozenset(mark.label for mark in way) for way in marked}) > 1,
    }
    return [kind for kind, holds in is_of_kind.items() if holds]
