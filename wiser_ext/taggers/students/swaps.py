"""More lessons from little text: the same sentences with other mentions of the same types."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.students.lessons import Lesson

_CHANCE_OF_A_SWAP = 0.5
_ENOUGH_CHARACTERS = 1_000_000
_MOST_COPIES = 2


def with_swapped_mentions(lessons: Sequence[Lesson]) -> list[Lesson]:
    """They teach a student to read a name's surroundings, where it would learn the names by heart."""
    mentions: dict[str, dict[str, None]] = defaultdict(dict)
    for lesson in lessons:
        for span in lesson.spans:
            mentions[span.label][lesson.text[span.start : span.end]] = None
    by_type = {name: list(strings) for name, strings in mentions.items()}
    characters = sum(len(lesson.text) for lesson in lessons)
    copies = min(_ENOUGH_CHARACTERS // max(characters, 1), _MOST_COPIES)
    choice = random.Random(0)
    pairs = ((lesson, _swapped(lesson, by_type, choice)) for lesson in list(lessons) * copies)
    return [swapped for lesson, swapped in pairs if swapped.text != lesson.text]


def _swapped(lesson: Lesson, by_type: Mapping[str, Sequence[str]], choice: random.Random) -> Lesson:
    text = ""
    spans = []
    copied = 0
    for start, end, name in sorted(lesson.spans):
        text += lesson.text[copied:start]
        is_swapped = choice.random() < _CHANCE_OF_A_SWAP
        mention = choice.choice(by_type[name]) if is_swapped else lesson.text[start:end]
        spans.append(Span(len(text), len(text) + len(mention), name))
        text += mention
        copied = end
    return Lesson(text + lesson.text[copied:], spans, [])
