"""A model of a person's time. Nobody was timed for it, so its minutes are simulated."""

import re
from collections.abc import Collection, Iterable, Sequence

from wiser_ext.sequences.metrics import errors_in
from wiser_ext.sequences.spans import Span

SECONDS_FOR_A_SCREEN = 1.0
SECONDS_FOR_A_WORD = 0.3
SECONDS_TO_MARK = 3.0  # To add, move or retype a span.
SECONDS_FOR_A_KEY = 1.5  # To remove a span, or to pick an alternative that is shown on a key.
WORDS_AROUND_A_PHRASE = 8
_CHINESE_OR_JAPANESE = re.compile("[\u3000-\u30ff\u3400-\u9fff]")  # Two of these count as a word.


def seconds_to_answer(
    shown: Iterable[str],
    suggested: Collection[Span] = (),
    marked: Collection[Span] = (),
    alternatives: Sequence[Collection[Span]] = (),
) -> float:
    """The time to read one screen with these texts, and to turn the suggested spans into the marked ones."""
    reading = SECONDS_FOR_A_SCREEN + SECONDS_FOR_A_WORD * sum(map(words_in, shown))
    if set(marked) != set(suggested) and set(marked) in map(set, alternatives):
        return reading + SECONDS_FOR_A_KEY
    edits = errors_in(suggested, marked)
    return reading + sum(SECONDS_FOR_A_KEY if edit.gold is None else SECONDS_TO_MARK for edit in edits)


def words_in(text: str) -> float:
    spaced, characters = _CHINESE_OR_JAPANESE.subn(" ", text)
    return len(spaced.split()) + characters / 2
