"""Which kind of question comes next. Kinds come in short runs, so that a person keeps a rhythm."""

import itertools
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from wiser_ext.answers.answer import DISPUTED, EVERY_USE, PHRASE, RANDOM, RARE_TYPE, Answer
from wiser_ext.workflows.reviewing.minutes import seconds_to_answer

# What a person may choose, beside one kind of question.
MIXED = "mixed"
SENTENCES = "sentences"  # By turns a disputed one and a random one.

ON_A_FEW_WORDS = (PHRASE, RARE_TYPE, EVERY_USE)

_SHARE_AT_RANDOM = 0.25  # Of the time. Only random sentences count in the score.
_SECONDS_OF_A_RANDOM_RUN = 8.0
_RUNS = {PHRASE: 8, DISPUTED: 2, RARE_TYPE: 3}
_QUESTIONS_BETWEEN_RARE_RUNS = 40
_LIKELY_ENOUGH = 0.3  # That a phrase is of a rare type, for a run of such questions.

_seconds: WeakKeyDictionary[Answer, float] = WeakKeyDictionary()


def next_kind(own_answers: Sequence[Answer], worth: Mapping[str, float]) -> str:
    """`worth` is that of the best question of each kind that has one."""
    asked = [answer for answer in own_answers if answer.notes.get("chosen") in (RANDOM, *_RUNS)]
    kinds = [answer.notes["chosen"] for answer in asked]
    at_random = sum(seconds_of(answer) for answer in asked if answer.is_random)
    owed = _SHARE_AT_RANDOM * sum(map(seconds_of, asked)) - at_random
    last = kinds[-1] if kinds else None
    run = sum(1 for _ in itertools.takewhile(lambda kind: kind == last, reversed(kinds)))
    if last is not None and last in worth and run % _RUNS[last]:
        return last
    if owed > (0 if last == RANDOM else _SECONDS_OF_A_RANDOM_RUN):
        return RANDOM
    if worth.get(RARE_TYPE, 0) >= _LIKELY_ENOUGH and RARE_TYPE not in kinds[-_QUESTIONS_BETWEEN_RARE_RUNS:]:
        return RARE_TYPE
    others = [kind for kind in worth if kind != RARE_TYPE]
    return max(others, key=worth.__getitem__, default=SENTENCES)


def seconds_of(answer: Answer) -> float:
    """By the model of a person's time. It leaves out context and alternatives, which no answer keeps."""
    if answer not in _seconds:
        _seconds[answer] = seconds_to_answer([answer.passage.text], answer.suggested or [], answer.spans)
    return _seconds[answer]
