"""A model of a person's time. Nobody was timed for it, so its minutes are simulated."""

import re
from collections.abc import Iterable

from wiser_ext.answers.answer import Answer
from wiser_ext.sequences.metrics import errors_in

_SECONDS_FOR_A_SCREEN = 1.0
_SECONDS_FOR_A_WORD = 0.3
_SECONDS_TO_MARK = 3.0  # To add, move or retype a span.
_SECONDS_TO_REMOVE = 1.5
_CHINESE_OR_JAPANESE = re.compile("[\u3000-\u30ff\u3400-\u9fff]")  # Two of these count as a word.


def simulated_minutes(answers: Iterable[Answer]) -> float:
    """The time to read these sentences, and to turn the suggested spans into the marked ones."""
    seconds = 0.0
    for answer in answers:
        spaced, characters = _CHINESE_OR_JAPANESE.subn(" ", answer.passage.text)
        words = len(spaced.split()) + characters / 2
        seconds += _SECONDS_FOR_A_SCREEN + _SECONDS_FOR_A_WORD * words
        for error in errors_in(answer.suggested or [], answer.spans):
            seconds += _SECONDS_TO_REMOVE if error.gold is None else _SECONDS_TO_MARK
    return seconds / 60
